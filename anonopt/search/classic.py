"""The textbook searches, and the paper's hybrid of them.

The paper is "A Hybrid Algorithm for Privacy Preserving in Data Mining" (IJISA 2013,
doi 10.5815/ijisa.2013.08.06).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from anonopt.search.base import Search
from anonopt.search.flight import Flight
from anonopt.search.genetics import Genetics
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Space

# A population that has brought nothing new for this many generations has collapsed.
COLLAPSED_AFTER = 10


@dataclass(frozen=True)
class Settings:
    population: int = 25
    elites: int = 2
    selection: Literal["tournament", "roulette", "rank"] = "tournament"
    fitter_wins: float = 0.9
    crossover: float = 0.9
    #: Per gene. None is one gene per genome, on average.
    mutation: float | None = None
    inertia: float = 0.7298
    attraction: float = 1.49618
    #: None leaves the end to the caller's budget.
    generations: int | None = None


PAPER = Settings(mutation=0.01, generations=20)


class RandomSearch(Search):
    def propose(self) -> Genomes:
        return self.founders(Settings.population)

    def learn(self, genomes: Genomes, scores: Scores) -> None:
        return


class Population(Search):
    """Individuals that are both chromosomes and particles, kept sorted from the fittest down."""

    kept = ("positions", "velocities", "scores", "bests", "best_scores", "barren")

    def __init__(
        self, space: Space, seed: int = 0, *, settings: Settings | None = None, **options: Any
    ) -> None:
        super().__init__(space, seed, **options)
        self.settings = settings or Settings()
        self.genetics, self.flight = Genetics(space), Flight(space, self.rng)
        self.positions = self.velocities = self.bests = self.nobody
        self.scores = self.best_scores = Scores([])
        self.barren = 0

    def step(self) -> None:
        """Change `positions` and `velocities` into the next generation's."""
        raise NotImplementedError

    def ask(self) -> Genomes:
        limit = self.settings.generations
        return self.nobody if limit is not None and self.generation > limit else super().ask()

    def propose(self) -> Genomes:
        if len(self.positions) == 0 or self.barren >= COLLAPSED_AFTER:
            self.positions = self.founders(self.settings.population)
            aims = self.space.sample(self.rng, len(self.positions))
            self.velocities, self.bests = (aims - self.positions) / 2, self.nobody
        else:
            self.genetics.reseed(self.rng)
            self.step()
        self.barren = 0 if self.is_new(self.legal(self.positions)).any() else self.barren + 1
        return self.positions

    def learn(self, genomes: Genomes, scores: Scores) -> None:
        if len(self.bests) == 0:
            self.bests, self.best_scores = genomes, scores
        better = scores.beats(self.best_scores)[:, None]
        bests = np.where(better, genomes, self.bests)
        best_scores = Scores.unpacked(np.where(better, scores.packed(), self.best_scores.packed()))
        order = scores.order()
        self.positions, self.velocities = self.positions[order], self.velocities[order]
        self.scores, self.bests, self.best_scores = scores[order], bests[order], best_scores[order]

    def enhance(self, rows: NDArray[np.intp], *, comprehensive: bool) -> None:
        """Move these individuals as particles."""
        order = self.best_scores.order()
        guides, pull = self.bests[rows], self.settings.attraction
        if comprehensive:
            each_gene = np.arange(len(self.space))
            guides = self.flight.exemplars(self.bests[order], np.argsort(order)[rows], each_gene)
        self.positions[rows], self.velocities[rows] = self.flight.move(
            self.positions[rows],
            self.velocities[rows],
            guides,
            self.bests[order[0]],
            w=self.settings.inertia,
            c1=pull,
            c2=0.0 if comprehensive else pull,
        )

    def breed(self, rows: NDArray[np.intp], parents: int) -> None:
        """Replace these individuals by offspring of the first `parents`."""
        rate = self.settings.mutation
        pool = self.space.snap(self.positions[:parents])
        couples = zip(rows, *(self._select(parents, len(rows)) for _ in range(2)), strict=True)
        for row, mother, father in couples:
            child = pool[mother]
            if self.rng.random() < self.settings.crossover:
                child = self.genetics.cross_at_one_point(child, pool[father])
            self.positions[row], self.velocities[row] = self.genetics.mutate(child, rate), 0.0

    def _select(self, size: int, count: int) -> list[int]:
        if self.settings.selection == "tournament":
            return self.genetics.tournament(size, count, self.settings.fitter_wins)
        if self.settings.selection == "rank":
            return self.genetics.roulette(np.arange(size, 0.0, -1), count)
        scores = self.scores[:size]
        costs = np.where(scores.feasible, scores.objectives[:, 0], np.inf)
        lead = costs - costs.min() if np.isfinite(costs.min()) else np.zeros(size)
        return self.genetics.roulette(1 / (1 + lead), count)


class GeneticSearch(Population):
    def step(self) -> None:
        size = len(self.positions)
        self.breed(np.arange(self.settings.elites, size), parents=size)


class SwarmSearch(Population):
    def step(self) -> None:
        self.enhance(np.arange(len(self.positions)), comprehensive=False)


class ComprehensiveSwarmSearch(Population):
    def step(self) -> None:
        self.enhance(np.arange(len(self.positions)), comprehensive=True)


class PaperHybrid(Population):
    """The fitter half is enhanced and survives; its offspring replace the other half."""

    def step(self) -> None:
        size = len(self.positions)
        half = (size + 1) // 2
        self.enhance(np.arange(self.settings.elites, half), comprehensive=True)
        self.breed(np.arange(half, size), parents=half)
