"""A second model of the population, for what the mixture cannot learn from a release.

It is a Chow-Liu tree: each column depends on one other, value by value, so it learns which clinics
lie in which county. Nor does it take a label to hide values at random. A row gets the narrowest
label that is safe, so the rows under a wide one are mostly those that no narrower class covers.
Each round draws rows from under the labels, weighs them by that rule, and fits the tree to them.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np
from scipy.special import gammaln

from anonopt.attacks.scene import Column, Pairs, Scene
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.vectors import Floats, Rows

_MOST_BINS, _ROUNDS, _DRAWS = 400, 4, 20_000
#: Classes times bins that are held at once.
_BLOCK = 2**21
#: A class is also filled up with rows that a narrower one could have taken. So every draw keeps
#: some weight in the fit, and every class some share of the people whom it covers.
_STRAYS, _LEAST_TAKEN = 0.02, 0.2
#: The weights, in rows, that a prior may have. The last leaves nothing to the counts.
_PRIOR_ROWS = 10.0 ** np.r_[-1.5:3.6:0.5, 7]
_TINY = 1e-250


class Dependence:
    """seats:     for each of the scene's pairs, the chance that such a member is in that class
    crowding:  each class's rows, over those that the population would seat in it
    """

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        sizes, columns = scene.sizes, scene.columns
        self._scene, self._rng = scene, rng
        self._bins = [column.bins(sizes, _MOST_BINS) for column in columns]
        self._shares = [
            _smoothed(np.bincount(bins, column.spread(sizes)), column, bins)
            for column, bins in zip(columns, self._bins, strict=True)
        ]
        # Each edge is a parent, its child, and the child's shares for each bin of the parent.
        self._edges = [(0, n, own[None]) for n, own in enumerate(self._shares) if n]
        is_wide = np.any([own.is_wide[own.labels] for own in columns], axis=0)
        draws = np.where(is_wide, np.ceil(sizes * _DRAWS / sizes.sum()).astype(int), 1)
        for _ in range(_ROUNDS if is_wide.any() else 1):
            self._classes, owners, values = self._under_labels(draws)
            numbers = number_rows([owners, *values], len(owners))
            firsts, times = first_rows(numbers), np.bincount(numbers)
            owners, values = owners[firsts], values[:, firsts]
            pairs = scene.covering(values)
            is_own = pairs.classes == owners[pairs.records]
            kept = np.bincount(pairs.records, self._seats(pairs, 4) * is_own, len(owners))
            rows = times * (kept + _STRAYS)
            self._refit(values, rows * (sizes / np.bincount(owners, rows))[owners])
        self._classes = self._under_labels(0 * draws)[0]
        self.seats = self._seats(scene.pairs, 1)
        seated = times[pairs.records] * self._seats(pairs, 1) * is_own
        taken = np.bincount(pairs.classes, seated, len(sizes)) / draws + _LEAST_TAKEN
        self.crowding = sizes / (sizes.sum() * self._classes * taken)

    def _seats(self, pairs: Pairs, strictness: int) -> Floats:
        """The narrowest of the classes that cover a record has the greatest claim to it."""
        return pairs.shared((np.maximum(self._classes, 1e-60) ** -strictness)[pairs.classes])

    def _under_labels(self, draws: Rows) -> tuple[Floats, Rows, Rows]:
        """Each class's share; and so many `draws` from each, as their classes and their values."""
        step = _BLOCK // sum(map(len, self._shares)) + 1
        blocks = np.split(np.arange(len(draws)), range(step, len(draws), step))
        shares, values = zip(*(self._under_block(own, draws[own]) for own in blocks), strict=True)
        owners = np.arange(len(draws)).repeat(draws)
        return np.maximum(np.concatenate(shares), _TINY), owners, np.hstack(values)

    def _under_block(self, classes: Rows, draws: Rows) -> tuple[Floats, Rows]:
        columns, owners = self._scene.columns, np.arange(len(classes)).repeat(draws)
        # For each class and bin, the chance that the labels fit this column and those below it.
        fits = [
            column.cover(column.labels[classes], bins)
            for column, bins in zip(columns, self._bins, strict=True)
        ]
        for parent, child, table in reversed(self._edges):
            fits[parent] *= fits[child] @ table.T
        drawn = np.zeros((len(columns), len(owners)), dtype=np.intp)
        for parent, child, table in [(0, 0, self._shares[0][None]), *self._edges]:
            given = np.minimum(drawn[parent], len(table) - 1)
            cases = number_rows([owners, given], len(owners))
            firsts = first_rows(cases)
            drawn[child] = self._pick(fits[child][owners[firsts]] * table[given[firsts]], cases)
        for column, bins, own in zip(columns, self._bins, drawn, strict=True):
            if bins[-1] + 1 < len(bins):
                own[:] = column.draw_in(column.labels[classes[owners]], bins, own, self._rng)
        return fits[0] @ self._shares[0], drawn

    def _pick(self, weights: Floats, cases: Rows) -> Rows:
        """For each of the cases, a bin that is drawn by its row of weights."""
        weights += _TINY
        passed = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
        places = passed.searchsorted(cases + self._rng.random(len(cases)))
        return np.clip(places - cases * weights.shape[1], 0, weights.shape[1] - 1)

    def _refit(self, values: Rows, rows: Floats) -> None:
        coded = [bins[own] for bins, own in zip(self._bins, values, strict=True)]
        self._shares = shares = [
            _smoothed(np.bincount(own, rows, bins[-1] + 1), column, bins)
            for own, column, bins in zip(coded, self._scene.columns, self._bins, strict=True)
        ]
        gains, joints = np.zeros((len(coded), len(coded))), {}
        for fine, coarse in combinations(np.argsort([-len(own) for own in shares]).tolist(), 2):
            shape = len(shares[fine]), len(shares[coarse])
            counts = np.bincount(coded[fine] * shape[1] + coded[coarse], rows, np.prod(shape))
            table, gain = _shrunk(counts.reshape(shape), shares[coarse])
            joints[fine, coarse] = table * shares[fine][:, None]
            joints[coarse, fine] = joints[fine, coarse].T
            gains[fine, coarse] = gains[coarse, fine] = gain
        self._edges, is_joined = [], np.arange(len(coded)) == 0
        while not is_joined.all():
            open_gains = np.where(np.outer(is_joined, ~is_joined), gains, -1)
            parent, child = divmod(int(open_gains.argmax()), len(coded))
            joint, is_joined[child] = joints[parent, child], True
            for _ in range(5):  # Shrinking a table moves its margins off the columns' own shares.
                joint = joint * (shares[child] / joint.sum(axis=0))
                joint *= (shares[parent] / joint.sum(axis=1))[:, None]
            self._edges.append((parent, child, joint / shares[parent][:, None]))


def _smoothed(counts: Floats, column: Column, bins: Rows) -> Floats:
    """A column's shares. Among many numbers the prior follows the neighbours; else it is even."""
    prior = np.bincount(bins).astype(float)
    places = np.unique(bins[: len(column.domain.positions)])
    if len(places) > 20:
        blur = np.exp(-0.5 * (np.subtract.outer(places, places) * 20 / len(places)) ** 2)
        rows = counts + 0.5
        prior = np.r_[
            prior[places] * (blur @ rows[places]) / (blur @ prior[places]), rows[len(places) :]
        ]
    return _shrunk(counts[None], prior / prior.sum())[0][0]


def _shrunk(counts: Floats, prior: Floats) -> tuple[Floats, float]:
    """Each row's shares, drawn towards the prior by the weight that explains the counts best, so
    that chance is not learnt by heart; and how much likelier the counts are than by the prior."""
    totals, weights = counts.sum(axis=1), _PRIOR_ROWS[:, None]
    rows, bins = np.nonzero(counts)
    evidence = gammaln(counts[rows, bins] + weights * prior[bins]).sum(axis=1)
    evidence -= gammaln(weights * prior) @ np.bincount(bins, minlength=len(prior))
    evidence -= (gammaln(totals + weights) - gammaln(weights)).sum(axis=1)
    weight = _PRIOR_ROWS[evidence.argmax()]
    shares = (counts + weight * prior) / (totals + weight)[:, None]
    return shares, float(evidence.max() - evidence[-1])
