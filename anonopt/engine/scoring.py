"""Hand plans to a back end in batches, and count them against the budget."""

from __future__ import annotations

import math
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from anonopt.engine.backends import Backend
from anonopt.engine.budget import Budget
from anonopt.engine.operator import Operator
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes


@dataclass
class Scorer:
    backend: Backend
    budget: Budget
    _seconds_per_plan: float = math.inf

    def evaluate(self, genomes: Genomes) -> Scores:
        """Scores for as many of the genomes, from the first on, as the budget allows."""
        genomes = genomes[: self.budget.affordable(len(genomes))]
        parts: list[Scores] = []
        while len(genomes) and not (parts and self.budget.used() >= 1):
            per_task = max(int(self.backend.task_seconds / self._seconds_per_plan), 1)
            width = self.backend.width
            batch, genomes = genomes[: per_task * width], genomes[per_task * width :]
            tasks = np.array_split(batch, min(width, len(batch)))
            scores, seconds = zip(*self.backend.spread(_timed_evaluate, tasks), strict=True)
            parts += scores
            self._seconds_per_plan = max(sum(seconds), 1e-6) / len(batch)
            self.budget.spent += len(batch)
        return Scores.join(parts)

    def refine(self, genomes: Genomes, effort: int, seeds: list[int]) -> tuple[Genomes, Scores]:
        tasks = [(genome, effort, seed) for genome, seed in zip(genomes, seeds, strict=True)]
        refined, scores = zip(*self.backend.spread(_refine, tasks), strict=True)
        self.budget.spent += (effort + 1) * len(genomes)
        return np.vstack(refined), Scores.join(scores)

    def confirm(self, genomes: Genomes) -> Scores:
        """The dearer scores, from the first genome on. After Ctrl-C, only until one passes."""
        parts: list[Scores] = []
        while len(genomes) and not (self.budget.interrupted and any(s.feasible[0] for s in parts)):
            batch, genomes = np.split(genomes, [self.backend.width])
            parts += self.backend.spread(_confirm, np.split(batch, len(batch)))
        return Scores.join(parts)


def _checked(scores: Scores, genomes: Genomes) -> Scores:
    if len(scores) != len(genomes):
        raise ValueError(f"the operator gave {len(scores)} scores for {len(genomes)} plans")
    return scores


def _evaluate(operator: Operator, genomes: Genomes) -> Scores:
    return _checked(operator.evaluate(genomes), genomes)


def _timed_evaluate(operator: Operator, genomes: Genomes) -> tuple[Scores, float]:
    """Timed where it runs: a slow network should not make the batches smaller."""
    before = perf_counter()
    return _evaluate(operator, genomes), perf_counter() - before


def _confirm(operator: Operator, genomes: Genomes) -> Scores:
    return _checked(operator.confirm(genomes), genomes)


def _refine(operator: Operator, task: tuple[Genomes, int, int]) -> tuple[Genomes, Scores]:
    refined = operator.repair(operator.space.snap(operator.refine(*task)[None]))
    return refined, _evaluate(operator, refined)
