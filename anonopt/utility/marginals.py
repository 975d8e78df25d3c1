"""How far the tables of shares that an analyst would make from a release are from the true ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from anonopt.utility.features import Codes, Feature

# With finer cells than these, the error of a triple would be little but sampling noise.
MOST_BANDS, MOST_CATEGORIES = 20, 50
MOST_SETS = 300


def coarse_cells(feature: Feature) -> Codes:
    """For each value, its cell: numbers in bands of about equal counts, rare categories pooled."""
    counts = feature.counts
    is_number = (
        np.zeros(len(counts), bool) if feature.numbers is None else ~np.isnan(feature.numbers)
    )
    cells = np.zeros(len(counts), dtype=np.int64)
    if is_number.sum() > MOST_BANDS:
        own = counts[is_number]
        cells[is_number] = MOST_BANDS * (np.cumsum(own) - own / 2) // own.sum()
    else:
        cells[is_number] = np.arange(is_number.sum())
    by_frequency = np.argsort(np.argsort(-counts[~is_number], kind="stable"))
    cells[~is_number] = MOST_BANDS + np.minimum(by_frequency, MOST_CATEGORIES - 1)
    return np.unique(cells, return_inverse=True)[1].astype(np.int32)


def marginal_error(real: Sequence[Codes], published: Sequence[Codes], order: int) -> float:
    """The total-variation distance, averaged over the sets of `order` columns (or of all)."""
    sizes = [
        int(max(ours.max(), theirs.max())) + 1 for ours, theirs in zip(real, published, strict=True)
    ]

    def shares(table: Sequence[Codes], chosen: tuple[int, ...]) -> np.ndarray:
        shape = [sizes[column] for column in chosen]
        cells = np.ravel_multi_index([table[column] for column in chosen], shape)
        return np.bincount(cells, minlength=math.prod(shape)) / len(table[0])

    sets = _sets(len(sizes), min(order, len(sizes)))
    return float(
        np.mean([np.abs(shares(real, own) - shares(published, own)).sum() for own in sets]) / 2
    )


def _sets(columns: int, order: int) -> list[tuple[int, ...]]:
    """Where there are many, a sample that is the same for every release."""
    if math.comb(columns, order) <= MOST_SETS:
        return list(combinations(range(columns), order))
    rng = np.random.default_rng(0)
    return [tuple(rng.choice(columns, order, replace=False)) for _ in range(MOST_SETS)]
