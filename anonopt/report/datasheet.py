"""`release/datasheet.md`. It is published, so it says only what the release itself may say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.risk import percent
from anonopt.privacy.synthetic import SyntheticRows
from anonopt.release.attack_limit import AttackLimit
from anonopt.release.release import Release
from anonopt.report.summary import unchecked_columns
from anonopt.report.text import printable


@dataclass(frozen=True)
class TableFacts:
    """`guarded` counts the cells that have the guard against formulas."""

    rows: int
    removed: int | None
    guarded: int
    typed: bool


def datasheet(release: Release, checksums: Mapping[str, str], table: TableFacts | None) -> str:
    unchecked = unchecked_columns(release)
    lines = ["# Datasheet", "", *_guarantee(release.guarantee, "## Guarantee", unchecked)]
    if table:
        lines += ["## Rows", "", _rows(release, table), ""]
    if release.columns:
        lines += ["## Columns", "", "| Column | What was done |", "| --- | --- |"]
        lines += [f"| {_text(name)} | {_text(what)} |" for name, what in release.columns.items()]
        lines.append("")
    lines += ["## Files", ""]
    lines += [f"- `{name}`: SHA-256 `{checksum}`" for name, checksum in checksums.items()]
    for paragraph in _cells(release, table) if table else ():
        lines += ["", paragraph]
    return "\n".join(lines) + "\n"


def _rows(release: Release, table: TableFacts) -> str:
    if any(type(claim) is SyntheticRows for claim in release.claims):
        return f"The {table.rows:,} rows are artificial: none is a person's record."
    if release.artificial:
        return (
            f"The operator states that the {table.rows:,} rows are artificial. That was not "
            "verified: they may be copies of people's records."
        )
    if table.removed is None:
        return f"{table.rows:,} rows are published. How many the input has is not told."
    total, whole, drawn = table.rows + table.removed, "input", ""
    if release.undrawn:
        whole, rows = "sample", total + release.undrawn
        drawn = f"A random sample of {total:,} of the input's {rows:,} rows was drawn. "
    if not table.removed:
        return f"{drawn}All {table.rows:,} rows of the {whole} are published."
    which = "They are not a random sample: as a rule they are"
    if any(type(claim) is AttackLimit for claim in release.claims):
        which = "A fifth of the rows were held out by lot, for the attack. Any others may be"
    share = percent(table.removed / total)
    return (
        f"{drawn}{table.removed:,} of the {whole}'s {total:,} rows ({share}) "
        f"were removed. {which} the most unusual people, "
        "so rare groups and extreme values may be undercounted or absent."
    )


def _cells(release: Release, table: TableFacts) -> Iterator[str]:
    yield "`datapackage.json` gives each column's type, missing values and labels' meanings."
    if release.short_names:
        names = _text(", ".join(release.short_names))
        yield f"In {names}, it lists the members of each `{{set N}}`."
    yield "Rows are sorted by their published values, so their order tells nothing."
    yield (
        "Cells were tidied on reading: padding is trimmed, and amounts with a decimal comma or "
        "thousands separators are plain numbers."
    )
    if table.typed:
        yield "Numbers, dates and times have real types, and every missing marker is a null."
    if table.guarded:
        yield (
            f"Cells that a spreadsheet could run as a formula ({table.guarded:,} of them) have an "
            "apostrophe in front, which is not part of the value."
        )


def _guarantee(guarantee: Guarantee, heading: str, unchecked: str = "") -> list[str]:
    lines = [f"{heading} ({guarantee.kind})", "", _text(str(guarantee)), ""]
    for title, names in (("Covers", guarantee.covers), ("Does not cover", guarantee.not_covered)):
        if names:
            lines += [f"**{title}:** {_text(', '.join(names))}.", ""]
    if unchecked:
        lines += [unchecked, ""]
    lines += _bullets("It assumes", guarantee.assumptions)
    lines += _bullets("Its limits", guarantee.limits)
    for number, part in enumerate(guarantee.parts, start=1):
        lines += _guarantee(part, f"### Part {number}")
    return lines


def _bullets(title: str, sentences: Iterable[str]) -> list[str]:
    items = [f"- {_text(sentence)}" for sentence in sentences]
    return [f"**{title}:**", "", *items, ""] if items else []


def _text(text: str) -> str:
    """Text that Markdown shows as it is: column names come from the user."""
    text = re.sub(r"([\\`*_\[\]|~])", r"\\\1", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;")
