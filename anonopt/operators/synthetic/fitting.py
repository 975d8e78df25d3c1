"""Rows that are fitted to noisy counts. They see nothing else, so fitting costs no privacy.

The rows wander as in annealing, at a fixed temperature. Left alone they would settle on
independent columns; each measured cell pulls its count towards what was measured. What they reach
is the table of greatest entropy that is as near the counts as the noise warrants, so columns that
no measurement links stay unlinked.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from anonopt.operators.synthetic import kernels
from anonopt.operators.synthetic.marginals import Codes, Layout, Marginal, Measurement

#: The stiffest spring that rows still move past freely. A cell of few rows bears a stiffer one.
_STIFFEST, _FEW_ROWS = 0.05, 100
_SNAPSHOTS, _PASSES_BETWEEN, _SETTLING_PASSES, _SETTLING_STIFFNESS = 4, 2, 4, 2.0


class Rows:
    """
    shares:  for each column, the share of each code; offers of new codes are drawn from these
    total:   how many real rows the counts are of, by the noisy estimate
    """

    def __init__(
        self,
        shares: Sequence[NDArray[np.float64]],
        size: int,
        total: float,
        temperature: float,
        rng: np.random.Generator,
    ) -> None:
        self.shares, self.total, self.temperature, self.rng = shares, total, temperature, rng
        self.measurements: dict[Marginal, Measurement] = {}
        self._forces: dict[Marginal, NDArray[np.float64]] = {}
        self._take(np.array([rng.permutation(apportioned(s, size)) for s in shares]))

    def _take(self, table: Codes) -> None:
        self.table = table
        size = table.shape[1]
        # Each sweep reads these from a random place, which is far quicker than drawing afresh.
        self._offers = [self.rng.permutation(apportioned(s, 2 * size)) for s in self.shares]
        self._allowances = self.rng.standard_exponential(2 * size, np.float32)

    @property
    def scale(self) -> float:
        """How many real rows each of these stands for."""
        return self.total / self.table.shape[1]

    def add(self, measured: Measurement) -> None:
        earlier = self.measurements.get(measured.marginal)
        self.measurements[measured.marginal] = earlier.joined(measured) if earlier else measured
        self._forces.setdefault(measured.marginal, np.zeros(len(measured.counts)))

    def resize(self, size: int) -> None:
        """Drop rows, or copy them. Copies grow apart as they are fitted."""
        self._take(self.table.take(np.resize(self.rng.permutation(self.table.shape[1]), size), 1))

    def fit(self, passes: Iterable[Sequence[int]]) -> None:
        """Each pass offers every row a new code in each of its columns."""
        layout, measured = Layout(list(self.measurements)), list(self.measurements.values())
        wanted = np.concatenate([m.counts for m in measured]) / self.scale
        sigma = np.repeat([m.sigma for m in measured], layout.sizes) / self.scale
        forces = np.concatenate(list(self._forces.values()))
        counts = layout.count(self.table)
        # A large cell is measured more exactly for its size, so it is held more firmly.
        size = np.maximum((counts + wanted) / 2, sigma)
        firmness = np.sqrt(size / sigma) / (sigma * self.temperature)
        # Rows cannot move past a stiff spring, so a softer one is used, and a steady force that
        # grows from pass to pass makes up the rest (the method of multipliers).
        stiffness = np.minimum(
            firmness, _STIFFEST * np.sqrt(np.clip(_FEW_ROWS / size, 1, _FEW_ROWS))
        )
        springs = np.column_stack([forces + stiffness * (counts - wanted), stiffness])
        for columns in passes:
            self._sweep(layout, springs, columns)
            renewed = (1 - stiffness / firmness) * springs[:, 0]
            springs[:, 0] += renewed - forces
            forces = renewed
        self._forces = layout.split(forces)

    def expected(self, layout: Layout) -> NDArray[np.float64]:
        """Each cell's share of the rows, averaged over their wandering."""
        counts = np.zeros(layout.sizes.sum())
        for _ in range(_SNAPSHOTS):
            self.fit([range(len(self.table))] * _PASSES_BETWEEN)
            counts += layout.count(self.table)
        return counts / (_SNAPSHOTS * self.table.shape[1])

    def settle(self, marginals: Sequence[Marginal], size: int) -> None:
        """End with `size` rows, which hold in these marginals just what is expected of them.

        At any one moment the counts also hold the scatter of a random sample, which this removes.
        """
        layout = Layout(marginals)
        wanted = self.expected(layout) * size
        self.resize(size)
        stiffness = _SETTLING_STIFFNESS / np.sqrt(wanted + 1)
        springs = np.column_stack([stiffness * (layout.count(self.table) - wanted), stiffness])
        for _ in range(_SETTLING_PASSES):
            self._sweep(layout, springs, range(len(self.table)))

    def _sweep(self, layout: Layout, springs: np.ndarray, columns: Sequence[int]) -> None:
        size = self.table.shape[1]
        for column in columns:
            axes, starts = layout.around(column)
            offer, allowance, first_row = self.rng.integers(size, size=3)
            kernels.sweep(
                self.table,
                column,
                axes,
                starts,
                layout.offsets,
                springs,
                self._offers[column][offer:],
                self._allowances[allowance:],
                first_row,
                np.empty((len(axes), 2), np.uint32),
            )


def apportioned(shares: NDArray[np.float64], size: int) -> Codes:
    """`size` codes in order, each as often as its share says."""
    ends = np.cumsum(shares)[:-1]
    return np.searchsorted(ends, (np.arange(size) + 0.5) / size).astype(np.uint16)
