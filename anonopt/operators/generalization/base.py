"""What the generalization operators do alike, once a plan has become a recoded table."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import numpy as np

from anonopt.engine.operator import Operator, Plan, Spread
from anonopt.operators.generalization.advice import what_to_relax
from anonopt.operators.generalization.clusters.wording import with_means
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.measures import draws
from anonopt.operators.generalization.modelling.steering import (
    LEAST_ROWS,
    TRIALS,
    Correction,
    steer,
)
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.publishing import make_release
from anonopt.operators.generalization.surveys.households import as_asked, in_whole_households
from anonopt.operators.generalization.surveys.remaking import remade
from anonopt.privacy.models import TOLERANCE
from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Gene, Genomes, Integer, Space
from anonopt.utility.features import Floats
from anonopt.utility.objective import MEASURES

FINALISTS = 4
STEER_ROUNDS = 4


class Generalization(Operator):
    """For a front, k is the last gene and -ln k is a second objective."""

    recoding: str
    confirm_may_refuse = False

    def __init__(self, problem: Problem, genes: list[Gene]) -> None:
        self.problem = problem
        if problem.greatest_k is not None:
            genes = [*genes, Integer("k", problem.requirement.k, problem.greatest_k)]
        self.space = Space(genes)
        self.objective_name = " + ".join(problem.objective)
        if set(problem.objective) - {"loss", "discernibility", "classification"}:
            self.objective_name += " cost"
        self.finalists = FINALISTS if "accuracy" in problem.objective else 0
        self.weights = problem.measure_weights
        self.suppressible = problem.requirement.suppressible(problem.total)

    @abstractmethod
    def costs(self, genomes: Genomes) -> Floats:
        """Per genome: the five measures' costs, the suppressed rows, and the average risk."""

    @abstractmethod
    def recode(self, plan: Plan) -> Recoded:
        """The table that a plan makes."""

    def describe(self, plan: Plan, recoded: Recoded) -> dict[str, dict[str, Any]]:
        """Anything more that plan.json should say of each column."""
        return {}

    def ks(self, genomes: Genomes) -> Floats:
        if self.problem.greatest_k is not None:
            return genomes[:, -1].copy()
        return np.full(len(genomes), float(self.problem.requirement.k))

    def evaluate(self, genomes: Genomes) -> Scores:
        return self.scores(self.costs(genomes), self.ks(genomes))

    def scores(self, costs: Floats, ks: Floats) -> Scores:
        suppressed, risk = costs[:, len(MEASURES) :].T
        violations = np.maximum(suppressed - self.suppressible, 0) / self.problem.total
        limit = self.problem.requirement.max_average_risk or math.inf
        violations += np.maximum(risk - limit - TOLERANCE / 2, 0)
        # Not a matrix product, whose rounding would depend on the size of the batch.
        objective = (costs[:, : len(MEASURES)] * self.weights).sum(axis=1)
        if self.problem.greatest_k is None:
            return Scores(objective, violations)
        return Scores(np.column_stack([objective, -np.log(ks)]), violations)

    def confirm(self, genomes: Genomes) -> Scores:
        """The same objective, with the real classifier in place of the cheap accuracy score."""
        costs, prediction = self.costs(genomes), self.problem.prediction
        if prediction and "accuracy" in self.problem.objective:
            for row in np.flatnonzero(self.scores(costs, self.ks(genomes)).feasible):
                recoded = self.recode(Plan(genomes[row]))
                cost = prediction.validation_cost(draws(self.problem, recoded), recoded.kept)
                costs[row, MEASURES.index("accuracy")] = cost
        return self.scores(costs, self.ks(genomes))

    def allow_steering(self, effort: int) -> None:
        """For a recoding that has `polished`. `effort` is one trial's work, in evaluations."""
        problem = self.problem
        by_accuracy = "accuracy" in problem.objective and "classification" not in problem.objective
        rows = len(problem.prediction.tuning) if problem.prediction else 0
        if by_accuracy and rows >= LEAST_ROWS and problem.greatest_k is None:
            self.steer_rounds, self.steer_effort = STEER_ROUNDS, TRIALS * effort

    def polished(self, plan: Plan, correction: Correction, seed: int) -> tuple[Plan, Scores]:
        """A plan near this one that is good by the corrected score, and its scores."""
        raise NotImplementedError

    def steer(self, plan: Plan, seed: int, spread: Spread) -> tuple[Plan, Scores]:
        return steer(self, plan, seed, spread)

    def release(self, plan: Plan) -> Release:
        problem = as_asked(self.problem, int(self.ks(plan.genome[None])[0]))
        recoded = in_whole_households(problem, self.recode(plan))
        if problem.microaggregated:
            # Here, so that other jobs do not load its kernels.
            from anonopt.operators.generalization.clusters.apart import with_blocks

            recoded = with_blocks(problem, recoded)
        release = make_release(problem, recoded, self.recoding, self.describe(plan, recoded))
        if problem.clustered:
            release = with_means(release, problem, recoded)
        return remade(release, problem, recoded)

    def why_infeasible(self, closest: Genomes) -> str:
        suppressed, risk = self.costs(closest[None])[0, len(MEASURES) :]
        return what_to_relax(self.problem, int(suppressed), risk)
