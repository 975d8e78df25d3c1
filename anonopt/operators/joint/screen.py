"""The search's cheap estimate of what vectors add about one generalized column."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from anonopt.operators.projection.leak import share
from anonopt.tables.vectors import Floats, Rows

#: A numerical guard only: an error under this share of a column's variance is rounding.
LEAST_HIDDEN = 1e-12
CELLS = 40
_ROWS_PER_INPUT = 8
# The search picks the plans whose estimate is too low by chance, and the last test has its own.
_ERRORS_OF_ROOM = 2.5

Codes = NDArray[np.integer]


class ColumnScreen:
    """One quasi-identifier in the trial's rows: which value each has, and each value's secrets."""

    def __init__(self, codes: Rows, secrets: Floats, classes: Rows, luck: float) -> None:
        self._classes, self._luck = classes, luck
        self._present, firsts, self._values = np.unique(
            codes, return_index=True, return_inverse=True
        )
        self._counts, self._table = np.bincount(self._values), secrets[firsts]
        self._totals = secrets.var(axis=0) * len(secrets)
        entries = np.ones(len(codes), dtype=np.float32), (self._values, np.arange(len(codes)))
        self._by_value = csr_array(entries)

    def by_regression(self, label_of_value: Codes, inputs: Floats, base: int) -> float:
        """A regression for each label, corrected for chance. Small labels share one.

        The first `base` inputs are known without the vectors.
        """
        labels, hidden = self._hidden(label_of_value)
        sizes, width = np.bincount(labels, self._counts), inputs.shape[1]
        parts = np.where(sizes < _ROWS_PER_INPUT * width, len(sizes), np.arange(len(sizes)))
        parts = np.where(np.bincount(labels) > 1, parts, -1)[labels]
        by_value, before, after = self._by_value @ inputs, 0 * self._totals, 0 * self._totals
        # Beside narrow labels, what is hidden shows only in how the inputs vary within a label.
        sums = np.zeros((len(sizes), width))
        np.add.at(sums, labels, by_value)
        inputs = inputs - (sums / sizes[:, None]).astype(inputs.dtype)[labels[self._values]]
        for part in np.unique(parts[parts >= 0]):
            inside = parts == part
            own = inputs.compress(inside[self._values], axis=0)
            free = len(own) + 1 - len(np.unique(labels[inside]))
            if free <= 2 * width:
                continue
            gram = (own.T @ own).astype(float)
            root = np.linalg.cholesky(gram + 1e-4 * np.diag(np.diag(gram) + 1e-3 * len(own)))
            explained = np.linalg.solve(root, by_value[inside].T @ hidden[inside]) ** 2
            left = self._counts[inside] @ hidden[inside] ** 2 - explained[:base].sum(axis=0)
            before += left
            after += (left - explained[base:].sum(axis=0)) * (free - base) / (free - width)
        return self._leak(before, after, hidden)

    def by_cells(self, label_of_value: Codes, places: Rows) -> float:
        """A mean for each label, class and cell, corrected for chance."""
        labels, hidden = self._hidden(label_of_value)
        return self._leak(
            self._within(labels, hidden, self._classes),
            self._within(labels, hidden, self._classes * CELLS + places),
            hidden,
        )

    def _within(self, labels: Rows, hidden: Floats, places: Rows) -> Floats:
        """The squared error of knowing a row's label and place, given unlimited data."""
        width = places.max() + 1
        counts = np.bincount(self._values * width + places, minlength=len(labels) * width)
        counts, errors = counts.reshape(-1, width).astype(float), 0 * self._totals
        for label in np.flatnonzero(np.bincount(labels) > 1):
            own, wanted = counts[labels == label], hidden[labels == label]
            sizes, total = own.sum(axis=0), own.sum(axis=1) @ wanted**2
            freedom = sizes.sum() - np.count_nonzero(sizes)
            if freedom < _ROWS_PER_INPUT:
                errors += total
                continue
            explained = 1 / np.maximum(sizes, 1) @ (own.T @ wanted) ** 2
            errors += (total - explained) * (sizes.sum() - 1) / freedom
        return errors

    def _hidden(self, label_of_value: Codes) -> tuple[Rows, Floats]:
        """Each value's label, and its secrets less their mean in that label."""
        labels = np.unique(label_of_value[self._present], return_inverse=True)[1]
        sums = np.zeros((labels.max() + 1, self._table.shape[1]))
        np.add.at(sums, labels, self._counts[:, None] * self._table)
        return labels, self._table - (sums / np.bincount(labels, self._counts)[:, None])[labels]

    def _leak(self, before: Floats, after: Floats, hidden: Floats) -> float:
        """With room for chance, which is large where only a few rows have anything hidden."""
        least = max(before.sum(), LEAST_HIDDEN * self._totals.sum(), 1e-12)
        pooled, sizes = max((before - after).sum() / least, 0.0), (hidden**2).sum(axis=1)
        telling_rows = (self._counts @ sizes) ** 2 / max(self._counts @ sizes**2, 1e-24)
        # Rounding can leave an error that is all explained just under 0.
        error = 2 * np.sqrt(pooled * max(before.sum(), 0.0) / least / max(telling_rows, 1.0))
        of_one_value = share(before - after, self._totals).max() - self._luck
        return float(max(pooled + _ERRORS_OF_ROOM * error, of_one_value))
