"""The projected columns of a joint plan, as an operator of their own."""

from __future__ import annotations

import numpy as np

from anonopt.engine.operator import Operator, Plan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.projection.accuracy import quick_score
from anonopt.operators.projection.design import Designer
from anonopt.operators.projection.records import Records
from anonopt.operators.projection.requirement import Limits
from anonopt.operators.projection.trial import Batch, Trial
from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.tables.vectors import Floats
from anonopt.utility.objective import NEED_TARGET

# How often a refinement starts afresh rather than from the projection that it has.
_FRESH_SHARE = 0.25


class Vectors(Operator):
    """The projection's own part: its floor, and its cost, from 0 (raw columns) to 1 (nothing)."""

    def __init__(self, records: Records, requirement: Limits, problem: Problem) -> None:
        self.records, self.requirement = records, requirement
        self.trial = Trial(records, "mean", problem.seed)
        self.designer = Designer(records, requirement, problem.seed)
        self.space = self.designer.space
        self._bold = self.designer.unmasked()
        self._for_accuracy = sum(problem.objective.get(name, 0.0) for name in NEED_TARGET)
        self._raw_lift = self._lift(self.trial.features) if records.classes else 0.0

    def starts(self) -> Genomes:
        return self.designer.starts()

    def another(self, genome: Genomes, rng: np.random.Generator) -> Genomes:
        """Mostly a neighbour. Finer labels hide less, and so may allow quite another projection."""
        if rng.random() < _FRESH_SHARE:
            genome = self._bold[rng.integers(len(self._bold))]
        return self.designer.neighbour(genome, rng)

    def batch(self, genome: Genomes) -> Batch:
        return self.trial.quick(self.designer.mechanism(genome))

    def cost(self, batch: Batch) -> float:
        cost = 1 - float(batch.sent.cosine.mean())
        # Columns that hardly predict the target have no accuracy to lose.
        if not self._for_accuracy or self._raw_lift < 0.02:
            return cost
        lost = np.clip(1 - self._lift(batch.sent.vectors) / self._raw_lift, 0, 1)
        return self._for_accuracy * lost + (1 - self._for_accuracy) * cost

    def evaluate(self, genomes: Genomes) -> Scores:
        batches = [self.batch(genome) for genome in genomes]
        return Scores(
            list(map(self.cost, batches)), list(map(self.trial.utility_shortfall, batches))
        )

    def release(self, plan: Plan) -> Release:
        raise NotImplementedError("projected columns are released with the generalized ones")

    def _lift(self, vectors: Floats) -> float:
        labels, fitted = self.records.truth[self.trial.rows], self.trial.fit_count
        train, test = (vectors[:fitted], labels[:fitted]), (vectors[fitted:], labels[fitted:])
        return quick_score(train, test) - self.records.chance
