"""What attackers could not read in a release's columns, so that their figures are too low."""

from __future__ import annotations

from collections.abc import Iterator

from anonopt.attacks.scene import TRUE_SHARE, Scene
from anonopt.tables.columns import a_few

#: What a synthetic table has in place of any rare value. No hierarchy could tell more of it.
_RARE_VALUES = "(other)"


def misread_columns(scene: Scene) -> Iterator[str]:
    for column in scene.columns:
        if scene.covered_share < TRUE_SHARE and column.is_off_scale(scene.sizes):
            yield (
                f"In {column.domain.name}, the release's numbers lie far from the people's. If "
                "they were shifted or put in other units, the attacks understate the risk: "
                "give both in the same units."
            )
        if column.domain.is_blurred:
            yield (
                f"In {column.domain.name}, some numbers differ only after their 15th digit. "
                "The attacks take those for one, and understate the risk: if they are codes, "
                "say so with --kind, and otherwise subtract a constant."
            )
        if column.unread == [_RARE_VALUES]:
            continue
        if scene.sizes[column.is_unread[column.labels]].sum() > 0.01 * scene.sizes.sum():
            yield (
                f"In {column.domain.name}, {a_few(column.unread)} is no value of anybody's, "
                "and no label that can be read, so it was taken to cover everyone. If it is a "
                "label, the attacks understate the risk: give its hierarchy with --hierarchies."
            ) + (f" {doubt.message}" if (doubt := column.domain.schema.doubt) else "")


def untrue_labels(scene: Scene) -> Iterator[str]:
    # Means and noisy numbers are not meant to be true; some of them are nobody's value.
    is_changed = any((~own.is_wide & (own.stops == 0)).any() for own in scene.columns)
    if not is_changed and scene.covered_share < TRUE_SHARE:
        yield (
            f"The members account for only {scene.covered_share:.0%} of the release's rows. "
            "If it should be true of them, the attacks understate the risk: give all of its "
            "members, and the hierarchies that it was made with."
        )
