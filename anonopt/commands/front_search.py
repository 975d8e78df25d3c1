"""Search a range of k: first all of it at once, and then each round k from what that found."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from anonopt.engine.operator import Improvement, Operator, Plan, Spread
from anonopt.engine.outcome import Outcome, Progress, Watch
from anonopt.engine.tuner import Tuner
from anonopt.errors import RequirementError
from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Integer, Space

MOST_POINTS = 100
#: The share of the budget for the search over all k. It spreads itself too thinly to finish.
SURVEY_SHARE = 0.2
#: With no budget, the evaluations for each round k, as a share of the operator's patience.
PATIENCE_SHARE = 0.3
NEIGHBOURS = 8
_LEAST_SECONDS = 1e-3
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
        self.outlines = inner.outlines
        # First a plan that meets a greater k, and so most likely this one.
        safe = min((c for c in known if c.k >= k), key=lambda c: c.cost, default=None)
        first = inner.starts() if safe is None else [safe.plan.genome]
        nearest = sorted(known, key=lambda c: abs(np.log(c.k / k)))[:NEIGHBOURS]
        self._starts = self.space.snap(np.array([*first, *(c.plan.genome for c in nearest)]))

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

    def why_infeasible(self, closest: Genomes) -> str:
        return self.inner.why_infeasible(closest)


def search_front(
    tuner: Tuner, operator: Operator, gene: int, watch: Watch | None = None
) -> tuple[list[Candidate], Outcome]:
    """Feasible plans, and the whole search's figures. `gene` is the place of k in the genome."""
    ks = round_ks(int(operator.space.low[gene]), int(operator.space.high[gene]))
    if not (tuner.options.time or tuner.options.evaluations):
        default = math.ceil(PATIENCE_SHARE * operator.patience * len(ks))
        tuner = replace(tuner, options=tuner.options.model_copy(update={"evaluations": default}))
    # The loop keeps back the operator's share for `improve`, which it does not call for a front.
    share = min(SURVEY_SHARE / (1 - operator.improve_share), 1.0)
    stages = _Stages(tuner, watch)
    try:
        first = stages.run(operator, share)
        found, history = _surveyed(first), [*first.history]
    except RequirementError:
        if tuner.stop.is_set():
            raise
        # Where most of the range is out of reach, the survey can miss the ks that are not.
        first = stages.run(AtOneK(operator, gene, ks[0], []), 1 / len(ks))
        found = [Candidate(first.plan, ks[0], float(first.scores.objectives[0, 0]))]
        history = [Progress(stages.evaluations, stages.seconds, found[0].cost)]
    while ks and not tuner.stop.is_set() and stages.used() < 1:
        share, k = 1 / len(ks), ks.pop()
        try:
            own = stages.run(AtOneK(operator, gene, k, found), share)
        except RequirementError:
            continue
        found.append(Candidate(own.plan, k, float(own.scores.objectives[0, 0])))
        if found[-1].cost < (history[-1].best or 0.0):
            history.append(Progress(stages.evaluations, stages.seconds, found[-1].cost))
    return found, replace(
        first,
        evaluations=stages.evaluations,
        seconds=stages.seconds,
        history=tuple(history),
        interrupted=tuner.stop.is_set(),
    )


def round_ks(least: int, greatest: int) -> list[int]:
    """The ends, and between them the ks that people ask for: 2, 3, 4, 5, 10, 15, 20, 25, 30, …"""
    steps = (step * 10**power for power in range(len(str(greatest))) for step in _ROUND_KS)
    inner = (int(k) for k in steps if k % 1 == 0 and least < k < greatest)
    return sorted({least, greatest, *inner})


class _Stages:
    """Searches that draw on one budget, whether or not they find a plan."""

    def __init__(self, tuner: Tuner, watch: Watch | None) -> None:
        self.tuner, self.watch = tuner, watch
        self.evaluations, self.seconds, self._charged = 0, 0.0, 0

    def used(self, evaluations: int = 0, seconds: float = 0.0) -> float:
        """The share of the budget that is gone, with this much more."""
        limits = self.tuner.options
        by_count = (self._charged + evaluations) / (limits.evaluations or np.inf)
        return max(by_count, (self.seconds + seconds) / (limits.time or np.inf))

    def run(self, operator: Operator, share: float) -> Outcome:
        """A search on this share of what is left."""
        limits, last = self.tuner.options, Progress(0, 0.0, None)
        time = limits.time and max(share * (limits.time - self.seconds), _LEAST_SECONDS)
        most = limits.evaluations and max(int(share * (limits.evaluations - self._charged)), 1)

        def overall(now: Progress) -> None:
            nonlocal last
            last, used = now, self.used(now.evaluations, now.seconds)
            if self.watch:
                spent = self.evaluations + now.evaluations, self.seconds + now.seconds
                self.watch(Progress(*spent, now.best, used))

        try:
            outcome = self.tuner.optimize(operator, time=time, evaluations=most, watch=overall)
        except RequirementError:
            # All of its share: resumed, it may fail without a report, and must leave as much.
            self._spend(last, most or 0)
            raise
        self._spend(outcome, outcome.evaluations)
        return outcome

    def _spend(self, effort: Progress | Outcome, charged: int) -> None:
        self.evaluations += effort.evaluations
        self.seconds += effort.seconds
        self._charged += charged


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
