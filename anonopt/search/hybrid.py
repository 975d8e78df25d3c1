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

FOUNDERS, POPULATION, FRONT_POPULATION = 8, 12, 64
# Small generations learn fastest per evaluation; large ones cost less per plan and fill threads.
# So they grow: the fewest offspring, the plans scored for each one more, and the most offspring.
GROWTH, GROWTH_IF_QUICK = (4, 48, 48), (8, 12, 192)
REFINED_PER_GENERATION = 4
SCOUTS, SCOUTS_SHARE = 3, 0.3
LEAST_SHARE = 0.1
# Copies are told apart on a sample of this many genes.
MOST_GENES_COMPARED = 256
FLY, BREED, STEP = range(3)


class HybridSearch(Search):
    """Each generation is made three ways, in shares that follow what has lately paid.

    Flying is PSO: a member keeps its velocity, learns each block from an exemplar, and is drawn to
    the leader. Breeding is the GA: tournament, crossover by blocks, mutation. Stepping tries close
    neighbours of the elite, and of a few scouts: plans that would lead if they were not just
    infeasible. Parents and offspring compete to survive, and near copies give way. A population
    that stalls first meets the champions of earlier ones, and then starts afresh.
    """

    kept = (
        *("members", "velocities", "scores", "scouts", "scout_scores", "credit", "told", "stalled"),
        *("champions", "champion_scores", "met_champions"),
    )

    def __init__(self, space: Space, seed: int = 0, *, quick: bool = False, **options: Any) -> None:
        super().__init__(space, seed, **options)
        self._growth = GROWTH_IF_QUICK if quick else GROWTH
        self.genetics, self.flight = Genetics(space), Flight(space, self.rng)
        self.stepper = Stepper(space, self.rng)
        self.members = self.velocities = self.champions = self.scouts = self.nobody
        self.scores = self.champion_scores = self.scout_scores = Scores([])
        self.credit = np.ones(3)
        self.told, self.stalled, self.met_champions = 0, 0, False
        self._stall_limit = 600 + 10 * min(len(space), 140)
        self._block_share = (1 / np.bincount(space.blocks)[space.blocks]).astype(np.float32)
        self._grain = np.where(space.is_real, 1e-3 * self.stepper.span, 1.0)
        self._ways = np.empty(0, dtype=int)
        self._new_velocities = self._offspring = self.nobody

    def propose(self) -> Genomes:
        if self.stalled >= self._stall_limit:
            self._shake()
        if len(self.members) == 0:
            founders = np.vstack([self.starts, self.space.sample(self.rng, FOUNDERS)])
            founders = founders[: max(FOUNDERS, len(self.starts) + 2)]
            self._ways, self._new_velocities = np.empty(0, dtype=int), np.zeros_like(founders)
            return self.legal(founders)
        self.genetics.reseed(self.rng)
        fewest, pace, most = self._growth
        size = min(max(self.told // pace, fewest), most)
        counts = self.rng.multinomial(size, self.shares())
        self._ways = np.repeat([FLY, BREED, STEP], counts)
        flown, velocities = self._fly(counts[FLY])
        walkers = self._walkers(counts[STEP])
        bred = self._breed(counts[BREED])
        genomes = self.legal(np.vstack([flown, bred, self.stepper.step(walkers)]))
        for _ in range(2):
            if (stale := ~self.is_new(genomes)).any():
                genomes[stale] = self.legal(self.stepper.step(genomes[stale]))
        # A step becomes a velocity, so that a later flight carries on in a direction that paid.
        steps = genomes[size - len(walkers) :] - walkers
        self._new_velocities = np.vstack([velocities, 0 * bred, steps]) * ~self.space.is_choice
        return genomes

    def legal_proposal(self) -> Genomes:
        return self.propose()

    def shares(self) -> NDArray[np.float64]:
        """How much of the next generation is made by flying, breeding and stepping."""
        return LEAST_SHARE + (1 - 3 * LEAST_SHARE) * self.credit / self.credit.sum()

    def learn(self, genomes: Genomes, scores: Scores) -> None:
        self.told, self.stalled = self.told + len(genomes), self.stalled + len(genomes)
        self._offspring = genomes[scores.order()]
        ranks = self._admit(genomes, scores, self._new_velocities)
        self._scout(genomes, scores)
        if len(self._ways):
            rewards = np.bincount(self._ways, weights=(1 + ranks) ** -2, minlength=3)
            tries = np.bincount(self._ways, minlength=3)
            self.credit = 0.9 * self.credit + 1e-4 + rewards / np.maximum(tries, 1)

    def worth_refining(self) -> Genomes:
        """The best child, two others, and a member thrown far enough to land somewhere new."""
        others = self.rng.integers(len(self._offspring), size=REFINED_PER_GENERATION - 2)
        thrown = self.legal(self.stepper.leap(self.members[self._elite(1)]))
        return np.vstack([self._offspring[:1], self._offspring[others], thrown])

    def adopt(self, genomes: Genomes, scores: Scores) -> None:
        super().adopt(genomes, scores)
        # A refinement that fails says more than a child that does.
        self.stalled += 8 * len(genomes)
        self._admit(genomes, scores, np.zeros_like(genomes))

    def _elite(self, count: int) -> NDArray[np.intp]:
        """Members drawn with a strong lean to the best; on a front, every point is the best."""
        lean = 4 if self.scores.objectives.shape[1] == 1 else 1
        return (len(self.members) * self.rng.random(count) ** lean).astype(np.intp)

    def _walkers(self, count: int) -> Genomes:
        walkers = self.members[self._elite(count)]
        if len(self.scouts):
            scouts = self.scouts[self.rng.integers(len(self.scouts), size=count)]
            return np.where(self.rng.random((count, 1)) < SCOUTS_SHARE, scouts, walkers)
        return walkers

    def _scout(self, genomes: Genomes, scores: Scores) -> None:
        if len(self.scouts):
            genomes = np.vstack([self.scouts, genomes])
            scores = Scores.join([self.scout_scores, scores])
        ahead = (scores.objectives < self.scores.objectives[0]).all(axis=1)
        tempting = np.flatnonzero(ahead & ~scores.feasible)
        nearest = tempting[np.argsort(scores.violations[tempting], kind="stable")[:SCOUTS]]
        self.scouts, self.scout_scores = genomes[nearest], scores[nearest]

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
        return np.where(self.space.is_choice, chosen, there), velocities

    def _breed(self, count: int) -> Genomes:
        parents = self.members[self.genetics.tournament(len(self.members), 2 * count, 0.9)]
        children = np.empty((count, len(self.space)))
        for row in range(count):
            children[row] = self.genetics.cross_by_blocks(parents[2 * row], parents[2 * row + 1])
            if self.rng.random() < 0.3:
                children[row] = self.genetics.mutate(children[row])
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
        stride = 1 + len(varied) // MOST_GENES_COMPARED
        varied = varied[::stride]
        grid = (ranked[:, varied] / self._grain[varied]).round().astype(np.float32)
        blocks_apart = np.einsum("abg,g->ab", grid[:, None] != grid, self._block_share[varied])
        near = stride * blocks_apart < 0.4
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
            self.members, self.scouts, self.met_champions = self.nobody, self.nobody, False
        self.stalled = 0
