"""The columns in which a release is still true of its members, when others were swapped."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from anonopt.attacks.rates import Contrast
from anonopt.attacks.scene import TRUE_SHARE, Scene
from anonopt.tables.distinct import first_rows, number_rows

_SAMPLED_ROWS = 256
#: Many sets are tried, so one must pass chance by this many times the margin of a 95% interval.
_MARGINS = 1.7


def true_parts(
    scene: Scene, release: pd.DataFrame, staged: Callable[[pd.DataFrame], Scene]
) -> list[Scene]:
    """The greatest parts that fit the members and clearly fewer others, the most telling first."""
    found = []
    for places in _true_sets(scene):
        part = staged(release[[scene.columns[place].domain.name for place in sorted(places)]])
        is_covered = (part.by_record() > 0)[part.record_of]
        harm = Contrast.of(is_covered[part.is_scored], part.is_member[part.is_scored]).harm
        # A part that fits everybody tells nothing, and would only add to the best of many tries.
        if part.covered_share >= TRUE_SHARE and harm.value > _MARGINS * (harm.value - harm.low):
            found.append((harm.value, part))
    return [part for _, part in sorted(found, key=lambda own: -own[0])]


def _true_sets(scene: Scene) -> list[frozenset[int]]:
    """All columns but one, and sets that are grown greedily from each column that is in none yet.

    Dropping columns one by one would not do: while one fine column is swapped, no row fits anybody.
    """
    share = cache(lambda places: _covered_share(scene, places))
    order = sorted(range(len(scene.columns)), key=lambda place: -len(scene.columns[place].is_wide))
    found = [frozenset(order) - {place} for place in order]
    found = [own for own in found if own and share(own) >= TRUE_SHARE]
    for seed in order:
        if any(seed in own for own in found) or share(grown := frozenset([seed])) < TRUE_SHARE:
            continue
        # Beside a swapped column the counts are a little off, however coarse both columns are.
        beside = {place: share(grown | {place}) for place in order}
        for place in sorted(order, key=beside.__getitem__, reverse=True):
            if beside[place] >= TRUE_SHARE and share(grown | {place}) >= TRUE_SHARE:
                grown |= {place}
        found.append(grown)
    return [own for own in found if not any(own < other for other in found)]


def _covered_share(scene: Scene, places: frozenset[int]) -> float:
    """`Scene.covered_share` in these columns alone, from a sample of the rows."""
    columns, held = [scene.columns[place] for place in places], np.flatnonzero(scene.members)
    class_of = number_rows([own.labels for own in columns], len(scene.sizes))
    record_of = number_rows([own.values[held] for own in columns], len(held))
    rows = np.linspace(0, len(scene.class_of) - 1, _SAMPLED_ROWS).astype(np.intp)
    asked = class_of[scene.class_of[rows]]
    classes, records = first_rows(class_of)[asked], held[first_rows(record_of)]
    bits = np.bitwise_and.reduce([own.bits(own.values[records], classes) for own in columns])
    fit = np.flatnonzero(bits.any(axis=1))
    covers = np.unpackbits(bits[fit].astype("<u8").view(np.uint8), axis=1, bitorder="little")
    covered = np.einsum("r,rc->c", np.bincount(record_of, scene.members[held])[fit], covers)
    return float(np.minimum(covered / np.bincount(class_of, scene.sizes)[asked], 1).mean())
