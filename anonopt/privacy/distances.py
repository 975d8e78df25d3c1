"""The earth mover's distance from each class to the whole table, for t-closeness.

Each costs time in proportion to the (class, value) pairs that occur, not to classes × values.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.privacy.counts import ValueCounts, tally
from anonopt.tables.schema import ColumnSchema, guess_column

if TYPE_CHECKING:
    from anonopt.hierarchy import Hierarchy


def distance(
    kind: str,
    column: str,
    counts: ValueCounts,
    whole: pd.Series,
    hierarchies: Mapping[str, Hierarchy],
) -> np.ndarray:
    """One distance per class. `whole` counts each known value, those of the classes included."""
    values = pd.Series(whole.index, dtype=object)
    counts, totals = counts.merged(whole.index.get_indexer(counts.values), values), whole.to_numpy()
    if kind == "equal":
        return _equal(counts, totals)
    if kind == "ordered":
        return _ordered(*_recoded(counts, totals, _numbers(column, values, counts.schema)))
    # A tree's distance is the mean, over the levels below its top, of the equal distance there.
    levels = _levels(column, values, hierarchies.get(column))
    return sum(
        (_equal(*_recoded(counts, totals, labels)) / len(levels) for labels in levels),
        start=np.zeros(counts.classes),
    )


def _recoded(
    counts: ValueCounts, totals: np.ndarray, labels: np.ndarray
) -> tuple[ValueCounts, np.ndarray]:
    merged, codes = np.unique(labels, return_inverse=True)
    return counts.merged(codes, pd.Series(merged)), tally(codes, totals)


def _equal(counts: ValueCounts, totals: np.ndarray) -> np.ndarray:
    """Half of Σ |q - p|, which is the sum of the excesses: only values in the class have one."""
    prior = totals[counts.value] / totals.sum()
    return counts.sum_by_class(np.maximum(counts.share - prior, 0))


def _ordered(counts: ValueCounts, totals: np.ndarray) -> np.ndarray:
    """Σ |Q(i) - P(i)| / (m - 1), over the two cumulative shares.

    Q is flat from one of the class's values to its next, while P rises. So each such stretch splits
    where P passes Q, and both parts come from running sums of P.
    """
    m, rows = len(totals), totals.sum()
    below = np.cumsum(totals)
    area = np.concatenate([[0], np.cumsum(below)])  # In whole rows, so that differences are exact.
    earlier_classes = np.cumsum(counts.known) - counts.known
    level = (np.cumsum(counts.count) - earlier_classes[counts.group]) / counts.known[counts.group]

    first = np.diff(counts.group, prepend=-1) != 0
    start = counts.value
    stop = np.where(np.roll(first, -1), m, np.roll(start, -1))
    split = np.clip(np.searchsorted(below / rows, level), start, stop)
    under = level * (split - start) - (area[split] - area[start]) / rows
    over = (area[stop] - area[split]) / rows - level * (stop - split)
    return counts.sum_by_class(first * area[start] / rows + under + over) / max(m - 1, 1)


def _numbers(column: str, values: pd.Series, schema: ColumnSchema) -> np.ndarray:
    numbers = (schema if schema.kind else guess_column(column, values)).numbers(values)
    if numbers is None or np.isnan(numbers).any():
        raise InputError(
            f"Ordered t-closeness needs numbers or an order, and {column!r} holds other values. "
            f"Give --order {column}=a,b,c, or use the equal or the hierarchical distance."
        )
    return numbers


def _levels(column: str, values: pd.Series, hierarchy: Hierarchy | None) -> list[np.ndarray]:
    """For each level below the top, the node that each value lies under."""
    if hierarchy is None:
        raise InputError(
            f"Hierarchical t-closeness needs a hierarchy for {column!r}: give one with "
            "--hierarchies, or use the equal distance."
        )
    lines = {chain[0]: chain for chain in hierarchy.chains}
    if uncovered := sum(value not in lines for value in values):
        raise InputError(f"The hierarchy of {column!r} lacks {uncovered:,} of its values.")
    chains = pd.DataFrame([lines[value] for value in values])
    return [pd.factorize(chains[level])[0] for level in chains.columns[:-1]]
