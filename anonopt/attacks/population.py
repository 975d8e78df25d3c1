"""A smooth model of the population, learnt from the release alone.

It is a mixture in which each component draws the columns independently. A label is an observation
that says only where its value lies, so expectation-maximization fits the model without guessing
any value, and the share of the population that a class covers has a closed form.
"""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from anonopt.attacks.scene import Column, Scene
from anonopt.tables.vectors import Floats, Rows

_MOST_BINS, _MOST_COMPONENTS, _ROWS_PER_COMPONENT, _ROUNDS = 100, 40, 400, 40
#: Each component starts with this many rows of the whole table's shares.
_PRIOR_ROWS = 3.0


class Population:
    """shares:   for each column, each value's share of the population
    classes:  the logarithm of each class's share of the population
    records:  the logarithm of each record's share
    """

    def __init__(self, scene: Scene, rng: np.random.Generator) -> None:
        sizes = scene.sizes
        count = int(np.clip(sizes.sum() // _ROWS_PER_COMPONENT, 2, _MOST_COMPONENTS))
        columns = [_Binned(column, sizes, count, rng) for column in scene.columns]
        weights = np.full(count, -np.log(count))
        for _ in range(_ROUNDS):
            joint = sum((own.of_classes() for own in columns), weights[None])
            rows = np.exp(joint - joint.max(axis=1, keepdims=True))
            rows *= (sizes / rows.sum(axis=1))[:, None]
            weights = np.log((rows.sum(axis=0) + 1) / (sizes.sum() + count))
            for own in columns:
                own.refit(rows)
        self.shares = [own.overall[own.bins] / own.widths[own.bins] for own in columns]
        self.classes = logsumexp(sum((own.of_classes() for own in columns), weights[None]), axis=1)
        self.records = logsumexp(sum((own.of_records() for own in columns), weights[None]), axis=1)


class _Binned:
    """One column's shares in each component. Neighbours among many values share a bin."""

    def __init__(self, column: Column, sizes: Rows, count: int, rng: np.random.Generator) -> None:
        self._column, size = column, column.domain.size
        self.bins = column.bins(sizes, _MOST_BINS)
        self.widths = np.bincount(self.bins)
        self._cover = column.cover(np.arange(len(column.is_wide)), self.bins)
        classes = np.arange(len(sizes))
        self._by_label = csr_array((np.ones(len(sizes)), (column.labels, classes)))
        rows, self.overall = self._by_label @ sizes, self.widths / size
        for _ in range(_ROUNDS // 2):
            expected = self.overall * (rows / (self._cover @ self.overall) @ self._cover)
            self.overall = (expected + 0.5) / (expected + 0.5).sum()
        self._blur = _blur(
            len(np.unique(self.bins[: len(column.domain.positions)])), len(self.widths)
        )
        self._shares = self.overall[:, None] * rng.gamma(2.0, size=(len(self.widths), count))
        self._shares /= self._shares.sum(axis=0)

    def of_classes(self) -> Floats:
        self._of_labels = self._cover @ self._shares
        return np.log(self._of_labels)[self._column.labels]

    def of_records(self) -> Floats:
        return np.log(self._shares / self.widths[:, None])[self.bins[self._column.values]]

    def refit(self, rows: Floats) -> None:
        """`rows` says how many of each class's rows each component drew."""
        expected = self._shares * (self._cover.T @ (self._by_label @ rows / self._of_labels))
        overall = self.overall[:, None]
        shares = overall * (self._blur @ expected / (self._blur @ overall) + _PRIOR_ROWS)
        self._shares = shares / shares.sum(axis=0)


def _blur(ordered: int, bins: int) -> Floats:
    """Spreads a component over neighbouring numbers, so that it cannot learn the rows by heart."""
    blur, places = np.eye(bins), np.arange(ordered)
    if ordered > 20:
        blur[:ordered, :ordered] = np.exp(
            -0.5 * (np.subtract.outer(places, places) * 50 / ordered) ** 2
        )
    return blur
