"""Search a range of k: first all of it at once, and then each round k from what that found."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anonopt.errors import RequirementError
from anonopt.operators.base import Improvement, Operator, Plan, Spread
from anonopt.operators.release import Release
from anonopt.runs.job import Job
from anonopt.runs.optimize import optimize
from anonopt.runs.outcome import Outcome, Progress, Watch
from anonopt.runs.run import search_options
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Integer, Space

MOST_POINTS = 100
#: The share of the budget for the search over all k. It spreads itself too thinly to finish.
SURVEY_SHARE = 0.2
#: With no budget, the evaluations for each round k, as a share of the operator's patience.
PATIENCE_SHARE = 0.3
NEIGHBOURS = 8
_ROUND_KS = (1, 1.5, 2, 2.5, 3, 4, 5, 7.5)


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    k: int
    cost: float


class AtOneK(Operator):
    """A front's operator with its gene for k held still, so that one objective is left."""

    def __init__(self, inner: Operator, gene: int, k: int, known: Sequence[Candidate]) -> None:
        genes = list(inner.space.genes)
        genes[gene] = Integer(genes[gene].name, k, k)
        self.inner, self.space = inner, Space(genes)
        self.refine_effort, self.improve_share = inner.refine_effort, inner.improve_share
        # First a plan that meets a greater k, and so most likely this one.
        safe = min((c for c in known if c.k >= k), key=lambda c: c.cost, default=known[-1])
        nearest = sorted(known, key=lambda c: abs(np.log(c.k / k)))[:NEIGHBOURS]
        self._starts = self.space.snap(np.array([c.plan.genome for c in (safe, *nearest)]))

    def starts(self) -> Genomes:
        return self._starts

    def evaluate(self, genomes: Genomes) -> Scores:
        return _first_objective(self.inner.evaluate(genomes))

    def repair(self, genomes: Genomes) -> Genomes:
        return self.inner.repair(genomes)

    def refine(self, genome: Genomes, effort: int, seed: int) -> Genomes:
        return self.inner.refine(genome, effort, seed)

    def improve(self, plan: Plan, progress: float, seed: int, spread: Spread) -> Improvement:
        def on_inner(function: Callable[..., object], tasks: Sequence[object]) -> list[object]:
            return spread(_on_inner, [(function, task) for task in tasks])

        step = self.inner.improve(plan, progress, seed, on_inner)
        return replace(step, scores=_first_objective(step.scores))

    def release(self, plan: Plan) -> Release:
        return self.inner.release(plan)


def search_front(
    job: Job, operator: Operator, gene: int, watch: Watch | None = None
) -> tuple[list[Candidate], Outcome]:
    """Feasible plans, and the whole search's figures. `gene` is the place of k in the genome."""
    ks = round_ks(int(operator.space.low[gene]), int(operator.space.high[gene]))
    if not (job.time or job.evaluations):
        default = math.ceil(PATIENCE_SHARE * operator.patience * len(ks))
        job = job.model_copy(update={"evaluations": default})
    # The loop keeps back the operator's share for `improve`, which it does not call for a front.
    share = min(SURVEY_SHARE / (1 - operator.improve_share), 1.0)
    total = _stage(job, operator, share, None, watch)
    found = _surveyed(total)
    while ks and not total.interrupted and _used(job, total.evaluations, total.seconds) < 1:
        share, k = 1 / len(ks), ks.pop()
        try:
            own = _stage(job, AtOneK(operator, gene, k, found), share, total, watch)
        except RequirementError:
            continue
        found.append(Candidate(own.plan, k, float(own.scores.objectives[0, 0])))
        evaluations, seconds = total.evaluations + own.evaluations, total.seconds + own.seconds
        history = total.history
        if found[-1].cost < (history[-1].best or 0.0):
            history += (Progress(evaluations, seconds, found[-1].cost),)
        total = replace(
            own, evaluations=evaluations, seconds=seconds, history=history, front=total.front
        )
    return found, total


def round_ks(least: int, greatest: int) -> list[int]:
    """The ends, and between them the ks that people ask for: 2, 3, 4, 5, 10, 15, 20, 25, 30, …"""
    steps = (step * 10**power for power in range(len(str(greatest))) for step in _ROUND_KS)
    inner = (int(k) for k in steps if k % 1 == 0 and least < k < greatest)
    return sorted({least, greatest, *inner})


def _stage(
    job: Job, operator: Operator, share: float, before: Outcome | None, watch: Watch | None
) -> Outcome:
    """A search on this share of what is left of the job's budget."""
    spent, seconds = (before.evaluations, before.seconds) if before else (0, 0.0)

    def overall(now: Progress) -> None:
        evaluations, elapsed = spent + now.evaluations, seconds + now.seconds
        used = _used(job, evaluations, elapsed)
        if watch:
            watch(Progress(evaluations, elapsed, now.best, used))

    limits: dict[str, Any] = {
        "time": job.time and share * (job.time - seconds),
        "evaluations": job.evaluations and max(int(share * (job.evaluations - spent)), 1),
    }
    return optimize(operator, **search_options(job) | limits, watch=overall)


def _used(job: Job, evaluations: int, seconds: float) -> float:
    return max(evaluations / (job.evaluations or np.inf), seconds / (job.time or np.inf))


def _surveyed(outcome: Outcome) -> list[Candidate]:
    """The front in order of k, thinned evenly."""
    costs, log_ks = outcome.front_scores.objectives.T
    ks = np.rint(np.exp(-log_ks)).astype(int)
    places = np.unique(ks, return_index=True)[1]
    places = places[np.unique(np.linspace(0, len(places) - 1, MOST_POINTS).round().astype(int))]
    return [Candidate(Plan(outcome.front[at]), int(ks[at]), float(costs[at])) for at in places]


def _first_objective(scores: Scores) -> Scores:
    return Scores(scores.objectives[:, 0], scores.violations)


def _on_inner(operator: AtOneK, task: tuple[Callable[..., object], object]) -> object:
    return task[0](operator.inner, task[1])
