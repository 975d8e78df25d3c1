"""A swarm that flies over outlines: plans that say only how much detail each block gets."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from anonopt.search.flight import Flight
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Real, Space

#: [plan, part] -> its detail, in nats.
Details = NDArray[np.float64]

#: A swarm has settled after this many flights without a better outline.
SETTLED_AFTER = 6
# The deviation of a particle's total detail from the leader's.
_TOTAL_SPREAD = 0.3


class Outlines(Protocol):
    """Between genomes and their details. A part is one block of genes, such as a column's."""

    #: How many genes, from the first on, belong to the parts.
    width: int
    #: Each part's greatest detail.
    finest: Details
    #: About the most detail that the parts of a feasible plan have between them.
    room: float

    def details(self, genomes: Genomes) -> Details: ...

    def drawn(
        self, details: Details, genome: Genomes, parts: Collection[int] | None = None
    ) -> Genomes:
        """Legal copies of `genome`, with these parts (or all) drawn anew to about those details."""


class Swarm:
    def __init__(self, outlines: Outlines, size: int, rng: np.random.Generator) -> None:
        self.size, self.rng, self._room = size, rng, outlines.room
        self._space = Space(Real(str(part), 0, top) for part, top in enumerate(outlines.finest))
        self._flight = Flight(self._space, rng)
        self.scatter()

    def scatter(self) -> None:
        """Forget everything, so that the next flight starts at random."""
        self.positions = self.velocities = self.bests = np.empty((0, len(self._space)))
        self.best_scores, self.idle = Scores([]), 0

    @property
    def has_settled(self) -> bool:
        return self.idle >= SETTLED_AFTER

    @property
    def leader(self) -> Details:
        return self.bests[self.best_scores.order()[:1]]

    def fly(self) -> Details:
        if len(self.bests) == 0:
            self.positions = self._at_random()
            self.velocities = (self._at_random() - self.positions) / 2
            return self.positions
        leader = self.leader
        moved, self.velocities = self._flight.move(
            self.positions, self.velocities, self.bests, leader, w=0.8, c1=1.5, c2=1.5
        )
        # Good plans lie along the edge of the feasible region, where the total is much the same.
        totals = leader.sum() + self.rng.normal(0, _TOTAL_SPREAD, (len(moved), 1))
        shares = moved / np.maximum(moved.sum(axis=1, keepdims=True), 1e-9)
        self.positions = self._space.snap(shares * totals)
        return self.positions

    def learn(self, scores: Scores) -> None:
        """Take in the scores of the last flight."""
        if len(self.bests) == 0:
            self.bests, self.best_scores = self.positions, scores
            return
        has_gained = scores.beats(self.best_scores[self.best_scores.order()[:1]]).any()
        self.idle = 0 if has_gained else self.idle + 1
        better = scores.beats(self.best_scores)[:, None]
        self.bests = np.where(better, self.positions, self.bests)
        packed = np.where(better, scores.packed(), self.best_scores.packed())
        self.best_scores = Scores.unpacked(packed)

    def state(self) -> dict[str, NDArray[Any]]:
        return {
            "swarm.positions": self.positions,
            "swarm.velocities": self.velocities,
            "swarm.bests": self.bests,
            "swarm.best_scores": self.best_scores.packed(),
            "swarm.idle": np.array(self.idle),
        }

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.positions, self.velocities = state["swarm.positions"], state["swarm.velocities"]
        self.bests, self.idle = state["swarm.bests"], state["swarm.idle"].item()
        self.best_scores = Scores.unpacked(state["swarm.best_scores"])

    def _at_random(self) -> Details:
        shares = self.rng.dirichlet(np.full(len(self._space), 2.0), self.size)
        return self._space.snap(shares * self._room * self.rng.uniform(0.6, 1.3, (self.size, 1)))
