"""A margin round tight intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from anonopt.hierarchy.covers import Domain, Reading
from anonopt.hierarchy.labels import interval_label
from anonopt.release.undoing.columns import (
    LEAST_EVIDENCE,
    STRETCH,
    true_numbers,
)
from anonopt.release.undoing.linear import by_lines
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Floats, Rows

#: Intervals are drawn in if that leaves less than this share of their margins.
_OF_MARGIN = 0.6
#: Ends stand for values if this share of those that two runs show have the same one behind them.
_SAME_VALUE = 0.7


def tightened_columns(
    table: pd.DataFrame,
    members: pd.DataFrame,
    names: Sequence[str],
    schema: Schema,
    remade: Callable[[], list[pd.DataFrame]],
) -> dict[str, pd.Series]:
    """Intervals less a margin that follows from their ends. Such labels are true, and seem to name
    nobody, yet whoever knows the margin has each class's least and greatest value.

    `remade` gives what the same code makes of several halves of the members, by their places.
    """
    shared, found = [name for name in names if name in table and name in members], {}
    for name in shared:
        domain = Domain(name, members[name].astype(str), schema.get(name, UNKNOWN))
        classes, wide, ends, held = _intervals(table[shared], domain)
        if len(np.unique(ends, axis=0)) < 2 * LEAST_EVIDENCE or (ends == held).all():
            continue
        guessed = np.c_[_least_held(ends, held[:, 0]), -_least_held(-ends[:, ::-1], -held[:, 1])]
        # People whom one run left out get their rows from the next, and so show parts of classes.
        least, runs = np.bincount(classes)[wide].min(), []
        for own in (own for own in remade() if {*shared} <= {*own}):
            theirs, chosen, shown, true = _intervals(own[shared], domain)
            is_whole = np.bincount(theirs)[chosen] >= least
            runs.append((shown[is_whole], true[is_whole]))
        for side in (0, 1):
            first, *others = (
                {*zip(shown[:, side], true[:, side], strict=True)}
                for shown, true in [(ends, held), *runs]
            )
            if _stand_for_values(first, others):
                guessed[:, side] = held[:, side]
        if np.abs(guessed - held).mean() < _OF_MARGIN * np.abs(ends - held).mean():
            labels = [interval_label(*map(domain.schema.spell, own)) for own in guessed]
            cells = pd.Series(labels, wide).reindex(classes).set_axis(table.index)
            found[name] = cells.fillna(table[name].astype(str))
    return found


def _intervals(table: pd.DataFrame, domain: Domain) -> tuple[Rows, Rows, Floats, Floats]:
    """Each row's class; the classes that show an interval; its ends; and their people's ends."""
    classes = table.groupby([*table], dropna=False).ngroup().to_numpy()
    labels = table[domain.name].astype(str).iloc[np.unique(classes, return_index=True)[1]]
    read = {label: (domain.read(label, {}) or Reading()).ends for label in set(labels)}
    ends = np.array([read[label] for label in labels])
    true = pd.Series(true_numbers(domain)[table.index])
    held = true.groupby(classes).agg(["min", "max"]).to_numpy()
    wide = np.flatnonzero(np.isfinite(np.c_[ends, held]).all(axis=1))
    return classes, wide, ends[wide], held[wide]


def _stand_for_values(
    first: set[tuple[float, float]], others: Sequence[set[tuple[float, float]]]
) -> bool:
    """Whether an end that two runs both show has the same outermost value behind it, as under any
    margin that depends on that value alone. Behind a fixed border, half the people change it."""
    ends = {end for end, _ in first}
    recurring = sum(len(ends & {end for end, _ in own}) for own in others)
    same = sum(end != value for own in others for end, value in first & own)
    return same >= max(LEAST_EVIDENCE, _SAME_VALUE * recurring)


def _least_held(ends: Floats, least: Floats) -> Floats:
    """A bound on each class's least value, by a line through the classes that start nearby."""
    ranks = np.argsort(np.argsort(ends[:, 0], kind="stable"))
    stretches = ranks * max(len(ranks) // STRETCH, 1) // len(ranks)
    guesses = by_lines(ends, least, stretches)
    # A few classes, such as those at a floor of 0, may follow no rule.
    errors = pd.Series(least - guesses).groupby(stretches).transform("quantile", 0.02).to_numpy()
    scale = 10.0 ** next((d for d in range(9) if (least.round(d) == least).all()), 9)
    bounds = np.ceil(np.maximum(guesses + errors, ends[:, 0]) * scale - 0.05) / scale
    return np.where(bounds <= least, bounds, ends[:, 0])
