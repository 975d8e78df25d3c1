"""The default search: one elitist population whose members fly, breed and take small steps."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anonopt.search.base import Search
from anonopt.search.flight import Flight
from anonopt.search.genetics import Genetics
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Space
from anonopt.search.steps import Stepper

POPULATION = 16
FRONT_POPULATION = 64
OFFSPRING = 16
REFINED_PER_GENERATION = 4
LEAST_SHARE = 0.1
FLY, BREED, STEP = range(3)


class HybridSearch(Search):
    """Each generation is made three ways, in shares that follow what has lately paid.

    Flying is PSO: a member keeps its velocity, learns each block from an exemplar, and is drawn to
    the leader. Breeding is the GA: tournament, crossover by blocks, mutation. Stepping tries close
    neighbours of the elite. Parents and offspring compete to survive, and near copies give way.
    A population that stalls first meets the champions of earlier ones, and then starts afresh.
    """

    kept = (
        *("members", "velocities", "scores", "credit", "stalled"),
        *("champions", "champion_scores", "met_champions"),
    )

    def __init__(self, space: Space, seed: int = 0, **options: Any) -> None:
        super().__init__(space, seed, **options)
        self.genetics, self.flight = Genetics(space), Flight(space, self.rng)
        self.stepper = Stepper(space, self.rng)
        self.members = self.velocities = self.champions = self.nobody
        self.scores = self.champion_scores = Scores([])
        self.credit = np.ones(3)
        self.stalled, self.met_champions = 0, False
        self._stall_limit = 12 + 2 * min(space.block_count, 30)
        self._block_share = 1 / (np.bincount(space.blocks)[space.blocks] * space.block_count)
        self._ways = np.empty(0, dtype=int)
        self._new_velocities = self._offspring = self.nobody

    def propose(self) -> Genomes:
        if self.stalled >= self._stall_limit:
            self._shake()
        if len(self.members) == 0:
            founders = self.founders(POPULATION)
            self._ways, self._new_velocities = np.empty(0, dtype=int), np.zeros_like(founders)
            return founders
        self.genetics.reseed(self.rng)
        counts = self.rng.multinomial(OFFSPRING, self.shares())
        self._ways = np.repeat([FLY, BREED, STEP], counts)
        flown, velocities = self._fly(counts[FLY])
        stepped = self.stepper.step(self.members[self._elite(counts[STEP])])
        genomes = self.legal(np.vstack([flown, self._breed(counts[BREED]), stepped]))
        for _ in range(2):
            if (stale := ~self.is_new(genomes)).any():
                genomes[stale] = self.legal(self.stepper.step(genomes[stale]))
        self._new_velocities = np.zeros_like(genomes)
        self._new_velocities[: len(flown)] = velocities
        return genomes

    def shares(self) -> NDArray[np.float64]:
        """How much of the next generation is made by flying, breeding and stepping."""
        return LEAST_SHARE + (1 - 3 * LEAST_SHARE) * self.credit / self.credit.sum()

    def learn(self, genomes: Genomes, scores: Scores) -> None:
        self.stalled += 1
        self._offspring = genomes[scores.order()]
        ranks = self._admit(genomes, scores, self._new_velocities)
        if len(self._ways):
            rewards = np.bincount(self._ways, weights=1 / (1 + ranks), minlength=3)
            tries = np.bincount(self._ways, minlength=3)
            self.credit = 0.8 * self.credit + 1e-4 + rewards / np.maximum(tries, 1)

    def worth_refining(self) -> Genomes:
        """The best child, two others, and a member thrown far enough to land somewhere new."""
        others = self.rng.integers(len(self._offspring), size=REFINED_PER_GENERATION - 2)
        thrown = self.legal(self.stepper.leap(self.members[self._elite(1)]))
        return np.vstack([self._offspring[:1], self._offspring[others], thrown])

    def adopt(self, genomes: Genomes, scores: Scores) -> None:
        super().adopt(genomes, scores)
        self._admit(genomes, scores, np.zeros_like(genomes))

    def _elite(self, count: int) -> NDArray[np.intp]:
        """Members drawn with a strong lean to the best; on a front, every point is the best."""
        lean = 3 if self.scores.objectives.shape[1] == 1 else 1
        return (len(self.members) * self.rng.random(count) ** lean).astype(np.intp)

    def _fly(self, count: int) -> tuple[Genomes, Genomes]:
        if count == 0:
            return self.nobody, self.nobody
        rows = self.rng.integers((len(self.members) + 1) // 2, size=count)
        here, leaders = self.members[rows], self.members[self._elite(count) // 2]
        guides = self.flight.exemplars(self.members, rows, self.space.blocks)
        there, velocities = self.flight.move(
            here, self.velocities[rows], guides, leaders, w=0.6, c1=1.2, c2=1.2
        )
        # Nothing lies between two choices, so one that moves at all goes all the way to a guide.
        followed = np.where(guides != here, guides, leaders)
        chosen = np.where(np.abs(there - here) > np.abs(followed - here) / 2, followed, here)
        return np.where(self.space.is_choice, chosen, there), velocities * ~self.space.is_choice

    def _breed(self, count: int) -> Genomes:
        parents = self.members[self.genetics.tournament(len(self.members), 2 * count, 0.9)]
        children = np.empty((count, len(self.space)))
        for row in range(count):
            children[row] = self.genetics.cross_by_blocks(parents[2 * row], parents[2 * row + 1])
            if self.rng.random() < 0.3:
                children[row] = self.genetics.mutate(children[row], 1 / len(self.space))
        return children

    def _admit(self, genomes: Genomes, scores: Scores, velocities: Genomes) -> NDArray[np.float64]:
        """Choose the survivors; return each newcomer's place among them, or infinity."""
        veterans = len(self.members)
        if veterans:
            genomes = np.vstack([self.members, genomes])
            velocities = np.vstack([self.velocities, velocities])
            scores = Scores.join([self.scores, scores])
        single = scores.objectives.shape[1] == 1
        order = scores.order()
        chosen = self._spread(genomes, order)[:POPULATION] if single else order[:FRONT_POPULATION]
        if veterans == 0 or scores[veterans:].beats(scores[:1]).any() or not single:
            self.stalled = 0
        self.members, self.velocities = genomes[chosen], velocities[chosen]
        self.scores = scores[chosen]
        places = np.full(len(genomes), np.inf)
        places[chosen] = np.arange(len(chosen))
        return places[veterans:]

    def _spread(self, genomes: Genomes, order: NDArray[np.intp]) -> NDArray[np.intp]:
        """The same order, with each near copy of a better genome moved to the end."""
        ranked = genomes[order]
        varied = np.flatnonzero((ranked != ranked[0]).any(axis=0))
        gaps = np.abs(ranked[:, None, varied] - ranked[None, :, varied])
        differs = gaps > np.where(self.space.is_real, 1e-3 * self.stepper.span, 0)[varied]
        near = differs @ self._block_share[varied] < 0.5 / self.space.block_count
        is_copy = np.tril(near, -1).any(axis=1)
        return order[np.argsort(is_copy, kind="stable")]

    def _shake(self) -> None:
        if len(self.champions) and not self.met_champions:
            self._admit(self.champions, self.champion_scores, np.zeros_like(self.champions))
            self.met_champions = True
        else:
            scores = self.scores[:1]
            if len(self.champions):
                scores = Scores.join([self.champion_scores, scores])
            best = scores.order()[: POPULATION // 2]
            self.champions = np.vstack([self.champions, self.members[:1]])[best]
            self.champion_scores = scores[best]
            self.members, self.met_champions = self.nobody, False
        self.stalled = 0
