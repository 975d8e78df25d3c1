"""The adapter to deap: its operators, drawing on one run's generator instead of the global one."""

from __future__ import annotations

import random
from types import FunctionType
from typing import Any

import numpy as np
from deap import tools
from numpy.typing import NDArray

from anonopt.search.space import Genomes, Space


def rebound(function: Any, **names: Any) -> Any:
    """A copy of `function` that sees `names` in place of its module's globals."""
    scope = function.__globals__ | names
    return FunctionType(function.__code__, scope, function.__name__, function.__defaults__)


class Genetics:
    """Selection, crossover and mutation. deap gets lists: it corrupts slices of arrays."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._random = random.Random()
        self._draw = rebound(tools.selRandom, random=self._random)
        self._roulette = rebound(tools.selRoulette, random=self._random)
        self._one_point = rebound(tools.cxOnePoint, random=self._random)
        self._uniform = rebound(tools.cxUniform, random=self._random)
        self._redraw = rebound(tools.mutUniformInt, random=self._random)

    def reseed(self, rng: np.random.Generator) -> None:
        """Follow `rng`, so that a checkpoint has only that one generator to keep."""
        self._random.seed(int(rng.integers(2**63)))

    def tournament(self, size: int, count: int, fitter_wins: float) -> list[int]:
        """Winners of tournaments of two, in a population that is sorted best first."""
        pairs = (self._draw(range(size), 2) for _ in range(count))
        return [min(pair) if self._random.random() < fitter_wins else max(pair) for pair in pairs]

    def roulette(self, weights: NDArray[np.float64], count: int) -> list[int]:
        """Positions drawn in proportion to `weights`."""
        wheel = [_Slot(position, weight) for position, weight in enumerate(weights.tolist())]
        return [slot.position for slot in self._roulette(wheel, count, fit_attr="slot")]

    def cross_at_one_point(self, mother: Genomes, father: Genomes) -> Genomes:
        if len(mother) < 2:
            return mother.copy()
        return np.array(self._one_point(mother.tolist(), father.tolist())[0])

    def cross_by_blocks(self, mother: Genomes, father: Genomes) -> Genomes:
        """Uniform crossover that keeps each block of genes together."""
        count = self.space.block_count
        from_father, _ = self._uniform([False] * count, [True] * count, 0.5)
        return np.where(np.array(from_father)[self.space.blocks], father, mother)

    def mutate(self, genome: Genomes, rate: float | None = None) -> Genomes:
        """Redraw each gene uniformly with probability `rate`; by default, one gene on average."""
        rate = rate or 1 / max(len(genome), 1)
        # deap draws integers, so each gene gets a point on a fine grid across its range.
        grid = 2**30
        (draws,) = self._redraw([-1] * len(genome), 0, grid - 1, rate)
        shares = np.array(draws) / grid
        return np.where(shares < 0, genome, self.space.at(shares))


class _Slot:
    """What deap's roulette needs of an individual: a sortable fitness with `values`."""

    def __init__(self, position: int, weight: float) -> None:
        self.position, self.values, self.slot = position, (weight,), self

    def __lt__(self, other: _Slot) -> bool:
        return self.values < other.values
