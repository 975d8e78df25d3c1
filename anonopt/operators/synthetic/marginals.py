"""Tables of counts over one to three columns, each seen through bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anonopt.operators.synthetic import kernels

#: One line for each column, and one entry in it for each row.
Codes = NDArray[np.uint16]
AXES = 3


class Binning:
    """The bin of each of a column's codes. Bins are numbered from 0, and none is empty."""

    def __init__(self, column: int, bins: ArrayLike) -> None:
        self.column, self.bins = column, np.asarray(bins, np.uint32)
        self.size = int(self.bins.max()) + 1


Marginal = tuple[Binning, ...]


def cells(marginal: Marginal) -> int:
    return math.prod(axis.size for axis in marginal)


def holds(marginal: Marginal, column: int | None) -> bool:
    return any(axis.column == column for axis in marginal)


@dataclass(frozen=True)
class Measurement:
    """A marginal's noisy counts, and the standard deviation of the noise on each."""

    marginal: Marginal
    counts: NDArray[np.float64]
    sigma: float

    def joined(self, other: Measurement) -> Measurement:
        """What two measurements of one marginal say together."""
        weights = np.array([self.sigma, other.sigma]) ** -2
        counts = np.average([self.counts, other.counts], axis=0, weights=weights)
        return Measurement(self.marginal, counts, weights.sum() ** -0.5)


class Layout:
    """Several marginals' cells in one array, with the look-ups that the kernels take."""

    def __init__(self, marginals: Sequence[Marginal]) -> None:
        self.marginals = marginals
        self.sizes = np.array([cells(marginal) for marginal in marginals])
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.columns = np.zeros((len(marginals), AXES), np.uint32)
        self.starts = np.zeros((len(marginals), AXES), np.uint32)
        # An idle axis reads the zeros at the start, with the codes of the marginal's first column.
        start = max(len(marginal[0].bins) for marginal in marginals)
        stretches = [np.zeros(start, np.uint32)]
        for place, marginal in enumerate(marginals):
            self.columns[place] = marginal[0].column
            stride, first = int(self.sizes[place]), int(self.firsts[place])
            for number, axis in enumerate(marginal):
                stride //= axis.size
                self.columns[place, number], self.starts[place, number] = axis.column, start
                stretches.append(axis.bins * stride + first)
                start, first = start + len(axis.bins), 0
        self.offsets = np.concatenate(stretches)

    def count(self, table: Codes) -> NDArray[np.int64]:
        counts = np.zeros(self.sizes.sum(), np.int64)
        kernels.count(table, self.columns, self.starts, self.offsets, counts)
        return counts

    def sums(self, by_cell: np.ndarray) -> np.ndarray:
        return np.add.reduceat(by_cell, self.firsts)

    def split(self, by_cell: np.ndarray) -> dict[Marginal, np.ndarray]:
        return dict(zip(self.marginals, np.split(by_cell, self.firsts[1:]), strict=True))

    def around(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """`columns` and `starts` of the marginals that hold this column, with its axis first."""
        places, axes = np.nonzero((self.columns == column) & (self.starts > 0))
        turned = places[:, None], (axes[:, None] + np.arange(AXES)) % AXES
        return self.columns[turned], self.starts[turned]
