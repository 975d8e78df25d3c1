"""Scores, and the one order on them: feasible before infeasible, then by the objectives."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Scores:
    """One row per plan. Objectives are minimized; a violation of zero means feasible.

    `objectives` has one entry per plan, or one column per objective for a Pareto search.
    A plan with a NaN in either is taken to be infinitely infeasible.
    """

    def __init__(self, objectives: ArrayLike, violations: ArrayLike | None = None) -> None:
        values = np.asarray(objectives, dtype=float)
        values = values[:, None] if values.ndim == 1 else values
        excess = np.zeros(len(values)) if violations is None else np.asarray(violations, float)
        if values.ndim != 2 or excess.shape != (len(values),):
            raise ValueError("scores need one row of objectives and one violation per plan")
        broken = np.isnan(values).any(axis=1) | np.isnan(excess)
        self.objectives: NDArray[np.float64] = np.where(broken[:, None], np.inf, values)
        self.violations: NDArray[np.float64] = np.where(broken, np.inf, np.maximum(excess, 0.0))

    def __len__(self) -> int:
        return len(self.violations)

    def __getitem__(self, rows: Any) -> Scores:
        """The scores of the plans picked by a slice, a mask or a list of positions."""
        return Scores.unpacked(self.packed()[rows])

    @classmethod
    def join(cls, parts: Sequence[Scores]) -> Scores:
        return cls.unpacked(np.concatenate([part.packed() for part in parts]))

    def packed(self) -> NDArray[np.float64]:
        """One matrix, whose first column is the violation."""
        return np.concatenate([self.violations[:, None], self.objectives], axis=1)

    @classmethod
    def unpacked(cls, packed: NDArray[np.float64]) -> Scores:
        scores = cls.__new__(cls)  # Checked once already, and this is on the search's hot path.
        scores.violations, scores.objectives = packed[:, 0], packed[:, 1:]
        return scores

    @property
    def feasible(self) -> NDArray[np.bool_]:
        return self.violations == 0

    def beats(self, other: Scores) -> NDArray[np.bool_]:
        """Row by row: less violation or, at equal violation, Pareto dominance."""
        no_worse = (self.objectives <= other.objectives).all(axis=1)
        dominates = no_worse & (self.objectives < other.objectives).any(axis=1)
        tied = self.violations == other.violations
        return (self.violations < other.violations) | (tied & dominates)

    def order(self) -> NDArray[np.intp]:
        """Positions from best to worst; for several objectives, by front and then by crowding."""
        if self.objectives.shape[1] == 1:
            return np.lexsort((self.objectives[:, 0], self.violations))
        fronts = self.fronts()
        room = np.zeros(len(self))
        for front in np.unique(fronts[self.feasible]):
            members = np.flatnonzero(self.feasible & (fronts == front))
            room[members] = _crowding_distance(self.objectives[members])
        return np.lexsort((-room, fronts, self.violations))

    def fronts(self) -> NDArray[np.intp]:
        """The Pareto front of each feasible plan, from 0; infeasible plans come after them all."""
        import moocore

        fronts = np.full(len(self), len(self), dtype=np.intp)
        if self.feasible.any():
            ranks = moocore.pareto_rank(self.objectives[self.feasible])
            fronts[self.feasible] = ranks - ranks.min()
        return fronts


def _crowding_distance(points: NDArray[np.float64]) -> NDArray[np.float64]:
    room = np.zeros(len(points))
    for column in points.T:
        order = np.argsort(column, kind="stable")
        span = column[order[-1]] - column[order[0]]
        if 0 < span < np.inf:
            room[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / span
        room[order[[0, -1]]] = np.inf
    return room
