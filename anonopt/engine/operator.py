"""The seam between the search and a privacy mechanism."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Space
from anonopt.search.swarm import Outlines

# `spread(function, tasks)` gives `[function(operator, task) for task in tasks]`, computed on the
# run's threads or workers. The function must be importable, and must not change the operator.
Spread = Callable[[Callable[[Any, Any], Any], Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Plan:
    """The chosen genome, and whatever `Operator.improve` has worked out beyond it."""

    genome: Genomes
    detail: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Improvement:
    """One round of `Operator.improve`. `scores` has one row, and is the score of `plan`."""

    plan: Plan
    scores: Scores
    evaluations: int


class Operator(ABC):
    """A privacy mechanism with a search space.

    Set `space` and write `evaluate` and `release`; the rest is optional. Scoring methods are called
    from several threads at once, or on copies in other processes, so they must not depend on what
    was scored before or beside a plan. That is why one seed gives one result at any `jobs`.
    """

    space: Space
    #: What the first objective is called in the progress bar and the report.
    objective_name: str = "objective"
    #: How many of the best plans `confirm` ranks again. With 0 it is never called.
    finalists: int = 0
    #: Whether `confirm` may refuse a plan that `evaluate` passed. If not, Ctrl-C skips it.
    confirm_may_refuse: bool = True
    #: The evaluations that one call of `refine` may spend. With 0 it is never called.
    refine_effort: int = 0
    #: With `refine`: how to draw a plan from the detail of each block, for the hybrid to fly over.
    outlines: Outlines | None = None
    #: The share of the budget that is left for `improve`. With 0 it is never called.
    improve_share: float = 0.0
    #: The calls of `improve` where there is no budget.
    improve_rounds: int = 100
    #: The most calls of `steer`, and the evaluations that each counts as.
    steer_rounds: int = 0
    steer_effort: int = 1
    #: Whether scoring a few plans takes less time than breeding them. Generations are then larger.
    scores_quickly: bool = False
    #: With no budget given: evaluations without progress after which the search has converged.
    patience: int = 1000
    #: Whether a plug-in's plan depends on the private rows. Under ε its release then says so.
    tunes_on_private: bool = True

    @abstractmethod
    def evaluate(self, genomes: Genomes) -> Scores:
        """Objectives to minimize, and how far each plan is from meeting the requirement."""

    @abstractmethod
    def release(self, plan: Plan) -> Release:
        """Carry out a feasible plan. Called once; privacy noise is drawn here and nowhere else."""

    def warm_up(self) -> None:
        """Compile and load what scoring needs. This is not counted against the time budget."""
        return

    def starts(self) -> Genomes:
        """Genomes that the search scores first. One that is surely feasible belongs here."""
        return np.empty((0, len(self.space)))

    def repair(self, genomes: Genomes) -> Genomes:
        """One spelling for all genomes that mean the same plan, so that none is scored twice."""
        return genomes

    def refine(self, genome: Genomes, effort: int, seed: int) -> Genomes:
        """A promising genome near this one, for the work of at most `effort` evaluations."""
        return genome

    def confirm(self, genomes: Genomes) -> Scores:
        """A dearer and truer score, which picks the winner among the finalists."""
        return self.evaluate(genomes)

    def safer(self, genome: Genomes) -> Genomes:
        """Plans to confirm if `confirm` refuses the search's best: like it, with more room."""
        return np.empty((0, len(self.space)))

    def steer(self, plan: Plan, seed: int, spread: Spread) -> tuple[Plan, Scores]:
        """One round of correcting the cheap score by a dearer one, after the search.

        It gives a feasible plan that is no worse by the dearer score, and its scores as `improve`
        would give them. The next round gets that plan, whose detail is all that is remembered. If
        the budget allows any round, the last plan goes to `improve`, and `confirm` is skipped.
        """
        raise NotImplementedError

    def improve(self, plan: Plan, progress: float, seed: int, spread: Spread) -> Improvement:
        """One short round of work on the winner, called until `progress` has gone from 0 to 1.

        The next round gets this round's plan, even if it is worse; the best one is released.
        """
        raise NotImplementedError

    def exact(self, spread: Spread, should_stop: Callable[[int], bool]) -> Exact | None:
        """Search exhaustively, or return None where the space does not allow it.

        `should_stop` takes the evaluations made so far and is asked between batches.
        """
        return None

    def challenge(
        self, best: Scores, effort: int, spread: Spread, should_stop: Callable[[int], bool]
    ) -> Exact | None:
        """Search a simpler family of plans exhaustively, for one that beats the hybrid's `best`.

        It is called once, part of the way through, and is stopped after `effort` evaluations.
        """
        return None

    def forecast(self, plan: Plan) -> str | None:
        """What to expect of the winner, said before any noise is drawn.

        It may raise RequirementError, so that no ε is spent on a useless release.
        """
        return None

    def why_infeasible(self, closest: Genomes) -> str:
        """What to relax, given the plan that came closest to the requirement."""
        return "No plan meets the requirement. Relax it, or give the search a larger budget."


@dataclass(frozen=True)
class Exact:
    """The best plan of an exhaustive search; `proven` is false if it was stopped early."""

    genome: Genomes
    scores: Scores
    evaluations: int
    proven: bool
