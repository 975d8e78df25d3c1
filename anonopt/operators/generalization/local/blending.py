"""A price on how far a class stands out from the population, which is what shows its members.

Someone who is covered by a class with more rows than the population would put there is probably
one of them. So the search is charged for each class by that ratio, under a smooth model of the
table. It then gives up detail where that is cheap, and prefers labels that chance would fill too.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array

from anonopt.kernels.compiling import helper, inner
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.local.boxes import price_box
from anonopt.operators.generalization.local.prices import Prices
from anonopt.utility.features import Codes, Floats

#: The charge is 1 for a class of the expected size, and levels off at 1 more than this.
_LEVELLING = 6.0
_MOST_COMPONENTS, _ROWS_PER_COMPONENT, _MOST_ENTRIES = 32, 500, 2**23
_MOST_BINS, _MOST_ROWS, _ROUNDS, _PRIOR_ROWS = 100, 50_000, 40, 3.0


def population(columns: Sequence[Column], seed: int) -> Floats:
    """A mixture whose components draw the columns independently, for `Prices.population`."""
    rng, rows = np.random.default_rng(seed), len(columns[0].feature.codes)
    values = sum(len(column.feature.values) + 1 for column in columns) + 1
    count = int(
        np.clip(min(rows // _ROWS_PER_COMPONENT, _MOST_ENTRIES // values), 1, _MOST_COMPONENTS)
    )
    sample, bins = rng.permutation(rows)[:_MOST_ROWS], [_bins(column) for column in columns]
    cells = [own[column.feature.codes[sample]] for own, column in zip(bins, columns, strict=True)]
    records, weights = np.unique(np.array(cells), axis=1, return_counts=True)
    entries = [(weights, (own, np.arange(len(weights)))) for own in records]
    tallies = [
        csr_array(own, (b.max() + 1, len(weights))) for own, b in zip(entries, bins, strict=True)
    ]
    overall = [(own.sum(axis=1)[:, None] + 0.5) / len(sample) for own in tallies]
    shares = [own * rng.gamma(2.0, size=(len(own), count)) for own in overall]
    sizes = np.ones(count)
    for _ in range(_ROUNDS):
        logs = sum(
            np.log(own / own.sum(axis=0))[at] for own, at in zip(shares, records, strict=True)
        )
        belonging = np.exp(logs - np.max(logs, axis=1, keepdims=True)) * (sizes + 1e-9)
        belonging /= belonging.sum(axis=1, keepdims=True)
        sizes = weights @ belonging
        for place, column in enumerate(columns):
            counts = tallies[place] @ belonging
            if column.feature.numbers is not None and len(counts) > 20:
                counts = gaussian_filter1d(counts, len(counts) / 50, axis=0)
            shares[place] = counts + _PRIOR_ROWS * overall[place]
    by_value = [
        (own / own.sum(axis=0))[at] / np.bincount(at)[at, None]
        for own, at in zip(shares, bins, strict=True)
    ]
    below = [np.vstack([np.zeros(count), np.cumsum(own, axis=0)]) for own in by_value]
    return np.vstack([*below, sizes * rows / len(sample)])


def _bins(column: Column) -> Slots:
    """Many values share bins, so that the model cannot learn single rows."""
    counts = column.feature.counts
    if len(counts) <= _MOST_BINS:
        return np.arange(len(counts))
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    return np.unique((middles * _MOST_BINS).astype(int), return_inverse=True)[1]


@helper
def standing_out(prices: Prices, box: Codes, rows: int) -> float:
    """The charge for a class. With no model of the population, all classes are charged alike."""
    model = prices.population
    if len(model) == 0:
        return 1.0
    expected = 0.0
    for component in range(model.shape[1]):
        own = model[-1, component]
        for place in range(prices.trees):
            start = prices.columns[place].start + place
            first, stop = start + box[place], start + box[prices.ranges + place] + 1
            own *= model[stop, component] - model[first, component]
        expected += own
    return (1 + _LEVELLING) * rows / (rows + _LEVELLING * expected)


def total_standing_out(prices: Prices, codes: np.ndarray, starts: Slots, members: Slots) -> float:
    """The sum over the classes, whose rows `gather` has listed."""
    if len(prices.population) == 0 or len(starts) < 2:
        return len(starts) - 1.0
    cells = codes[:, members].astype(np.int32)
    ends = [own.reduceat(cells, starts[:-1], axis=1) for own in (np.minimum, np.maximum)]
    return _total(prices, np.ascontiguousarray(np.vstack(ends).T), np.diff(starts))


@inner
def _total(prices: Prices, boxes: Codes, sizes: Slots) -> float:
    total = 0.0
    for number in range(len(sizes)):
        price_box(prices, boxes[number])
        total += standing_out(prices, boxes[number], sizes[number])
    return total
