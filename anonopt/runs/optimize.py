"""The one loop that tunes every operator: search, then confirm the finalists, then improve."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np

from anonopt.errors import InputError, RequirementError
from anonopt.operators.base import Operator, Plan
from anonopt.runs.backends import Backend, threads
from anonopt.runs.budget import Budget
from anonopt.search.base import Search
from anonopt.search.catalogue import make_search
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes

# A task longer than this would let a dear operator overrun its time.
TASK_SECONDS = 0.1
# A gain smaller than this share does not keep a search without a budget going.
WORTHWHILE_GAIN = 1e-3
IMPROVE_ROUNDS = 100


@dataclass(frozen=True)
class Progress:
    """`best` is the first objective of the best feasible plan; `used` is None without a budget."""

    evaluations: int
    seconds: float
    best: float | None
    used: float | None = None


@dataclass(frozen=True)
class Outcome:
    """The winner, and how it was found.

    `front` holds the feasible genomes that no other beats; with one objective, the winner alone.
    """

    plan: Plan
    scores: Scores
    evaluations: int
    seconds: float
    history: tuple[Progress, ...]
    front: Genomes
    front_scores: Scores
    proven_optimal: bool = False
    interrupted: bool = False


def optimize(
    operator: Operator,
    *,
    search: str = "hybrid",
    preset: str | None = None,
    time: float | None = None,
    evaluations: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    watch: Callable[[Progress], None] | None = None,
) -> Outcome:
    """Find the best plan that meets the operator's requirement, or raise RequirementError."""
    operator.warm_up()
    with threads(operator, jobs) as backend:
        loop = Loop(operator, backend, Budget(time, evaluations), seed, watch)
        with loop.budget.ended_by_ctrl_c():
            return loop.exact() if search == "exact" else loop.run(search, preset)


@dataclass
class Loop:
    operator: Operator
    backend: Backend
    budget: Budget
    seed: int
    watch: Callable[[Progress], None] | None = None
    history: list[Progress] = field(default_factory=list)
    #: Each genome that has been the best, in turn.
    milestones: list[Genomes] = field(default_factory=list)
    last_gain: int = 0
    _gain_mark: Scores | None = None
    _seconds_per_plan: float = math.inf

    def run(self, name: str, preset: str | None) -> Outcome:
        operator = self.operator
        starts = operator.starts()
        search = make_search(
            name, operator.space, self.seed, preset=preset, starts=starts, repair=operator.repair
        )
        while (len(search.archive) == 0 or not self._search_is_over()) and self._generation(search):
            self._note(search)
        if not search.archive_scores.feasible[0]:
            raise RequirementError(self._stopped_early() + self._why(search.archive[0]))
        is_front = search.archive_scores.objectives.shape[1] > 1
        on_front = search.archive_scores.fronts() == 0 if is_front else slice(1)
        front, scores = search.archive[on_front], search.archive_scores[on_front]
        plan, best = Plan(front[0]), scores[:1]
        if operator.improve_share and not is_front:
            plan, best = self._improve(plan, best)
        seconds = self.budget.seconds
        if operator.finalists and not is_front:
            plan, best = self._confirm(search, starts)
        return self._outcome(plan, best, seconds, front, scores)

    def exact(self) -> Outcome:
        def should_stop(evaluations: int) -> bool:
            self.budget.spent = evaluations
            self._report(None)
            return self.budget.used() >= 1

        found = self.operator.exact(self.backend.spread, should_stop)
        if found is None:
            raise InputError(
                "The exact search covers only the recoding 'levels' with a single k; "
                "use that, or another search."
            )
        self.budget.spent = found.evaluations
        if not found.scores.feasible[0]:
            prefix = "" if found.proven else self._stopped_early()
            raise RequirementError(prefix + self._why(found.genome))
        self._report(found.scores)
        genomes, scores = found.genome[None], found.scores
        plan, seconds = Plan(found.genome), self.budget.seconds
        return self._outcome(plan, scores, seconds, genomes, scores, proven=found.proven)

    def score(self, genomes: Genomes) -> Scores:
        """Scores for as many of the genomes, from the first on, as the budget allows."""
        genomes = genomes[: self.budget.affordable(len(genomes))]
        parts: list[Scores] = []
        while len(genomes) and not (parts and self.budget.used() >= 1):
            per_task = max(int(TASK_SECONDS / self._seconds_per_plan), 1)
            batch, genomes = np.split(genomes, [per_task * self.backend.width])
            tasks = np.array_split(batch, min(self.backend.width, len(batch)))
            before = perf_counter()
            parts += self.backend.spread(_evaluate, tasks)
            self._seconds_per_plan = max(perf_counter() - before, 1e-6) / len(tasks[0])
            self.budget.spent += len(batch)
        return Scores.join(parts)

    def _generation(self, search: Search) -> bool:
        genomes = search.ask()
        if len(genomes) == 0:
            return False
        search.tell(self.score(genomes))
        if self.operator.refine_effort and self.budget.used() < 1:
            self._refine(search)
        return True

    def _refine(self, search: Search) -> None:
        genomes = search.worth_refining()
        if len(genomes) == 0:
            return
        # Short at first, so that a small budget still sees several generations.
        effort = min(self.operator.refine_effort, 4 + self.budget.spent // 16)
        effort = self.budget.affordable((effort + 1) * len(genomes)) // len(genomes) - 1
        if effort < 1:
            return
        seeds = search.rng.integers(2**63, size=len(genomes)).tolist()
        tasks = [(genome, effort, seed) for genome, seed in zip(genomes, seeds, strict=True)]
        refined, scores = zip(*self.backend.spread(_refine, tasks), strict=True)
        self.budget.spent += (effort + 1) * len(genomes)
        search.adopt(np.vstack(refined), Scores.join(scores))

    def _search_is_over(self) -> bool:
        if self.budget.is_set or self.budget.interrupted:
            return self.budget.used() >= 1 - self.operator.improve_share
        return self.budget.spent - self.last_gain >= self.operator.patience

    def _note(self, search: Search) -> None:
        best, scores = search.archive[0], search.archive_scores
        if not self.milestones or not np.array_equal(best, self.milestones[-1]):
            self.milestones.append(best)
        if scores.objectives.shape[1] > 1 and scores.feasible[0]:
            scores = scores[scores.fronts() == 0]
        else:
            scores = scores[:1]
        if self._gain_mark is None or _gains_on(scores, self._gain_mark):
            self._gain_mark, self.last_gain = scores, self.budget.spent
        self._report(scores)

    def _report(self, scores: Scores | None, used: float | None = None) -> None:
        best = None
        if scores is not None and scores.feasible[0]:
            best = float(scores.objectives[:, 0].min())
        used = self.budget.used() if self.budget.is_set else used
        progress = Progress(self.budget.spent, self.budget.seconds, best, used)
        if best is not None and (not self.history or best != self.history[-1].best):
            self.history.append(progress)
        if self.watch:
            self.watch(progress)

    def _confirm(self, search: Search, starts: Genomes) -> tuple[Plan, Scores]:
        """The best few, and earlier bests in case the cheap score has been overfitted."""
        count = self.operator.finalists
        leaders = search.archive[search.archive_scores.feasible][: (count + 1) // 2]
        earlier = np.linspace(len(self.milestones) // 2, len(self.milestones) - 1, count // 2 + 1)
        candidates = np.vstack([leaders, *(self.milestones[int(turn)] for turn in earlier)])
        # The rest of the archive, and the starts, are the reserve if no finalist passes.
        reserves = (search.archive[count : 2 * count], search.legal(starts))
        for genomes in filter(len, (candidates, *reserves)):
            genomes = genomes[np.sort(np.unique(genomes, axis=0, return_index=True)[1])]
            scores = Scores.join(self.backend.spread(_confirm, np.split(genomes, len(genomes))))
            winner = scores.order()[0]
            if scores.feasible[winner]:
                return Plan(genomes[winner]), scores[[winner]]
        raise RequirementError(self._why(genomes[winner]))

    def _improve(self, plan: Plan, scores: Scores) -> tuple[Plan, Scores]:
        budget, best, turn = self.budget, plan, 0
        start = budget.used()
        while budget.used() < 1 and (budget.is_set or turn < IMPROVE_ROUNDS):
            done = (budget.used() - start) / (1 - start) if budget.is_set else turn / IMPROVE_ROUNDS
            seed = int(np.random.SeedSequence([self.seed, turn]).generate_state(1)[0])
            step = self.operator.improve(plan, done, seed, self.backend.spread)
            if budget.affordable(step.evaluations) < step.evaluations:
                break
            plan, turn = step.plan, turn + 1
            budget.spent += step.evaluations
            if step.scores.beats(scores)[0]:
                best, scores = plan, step.scores
            self._report(scores, done)
        return best, scores

    def _why(self, closest: Genomes) -> str:
        return self.operator.why_infeasible(closest)

    def _stopped_early(self) -> str:
        stopped = "The search was stopped before it found a plan that meets the requirement. "
        return stopped if self.budget.interrupted else ""

    def _outcome(
        self,
        plan: Plan,
        scores: Scores,
        seconds: float,
        front: Genomes,
        front_scores: Scores,
        proven: bool = False,
    ) -> Outcome:
        spent, history, interrupted = self.budget.spent, self.history, self.budget.interrupted
        return Outcome(
            plan, scores, spent, seconds, tuple(history), front, front_scores, proven, interrupted
        )


def _gains_on(scores: Scores, mark: Scores) -> bool:
    """Whether some plan is clearly better, in some respect, than each of the mark's."""
    if scores.violations[0] != mark.violations[0]:
        return bool(scores.violations[0] < mark.violations[0] * (1 - WORTHWHILE_GAIN))
    bar = mark.objectives - WORTHWHILE_GAIN * np.abs(np.nan_to_num(mark.objectives))
    return bool((scores.objectives[:, None] < bar[None]).any(axis=2).all(axis=1).any())


def _checked(scores: Scores, genomes: Genomes) -> Scores:
    if len(scores) != len(genomes):
        raise ValueError(f"the operator gave {len(scores)} scores for {len(genomes)} plans")
    return scores


def _evaluate(operator: Operator, genomes: Genomes) -> Scores:
    return _checked(operator.evaluate(genomes), genomes)


def _confirm(operator: Operator, genomes: Genomes) -> Scores:
    return _checked(operator.confirm(genomes), genomes)


def _refine(operator: Operator, task: tuple[Any, int, int]) -> tuple[Genomes, Scores]:
    refined = operator.repair(operator.space.snap(operator.refine(*task)[None]))
    return refined, _evaluate(operator, refined)
