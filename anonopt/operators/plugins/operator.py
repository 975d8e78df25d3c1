"""An operator that only says what a plan does to rows. The stock objectives score the result."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from anonopt.engine.operator import Operator, Plan
from anonopt.operators.plugins.judge import Judge
from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes

FINALISTS = 4


class TableOperator(Operator):
    """Set `space`, and write `simulate` and `publish`. `genes` holds a plan's values by name.

    Given a public table, it is built on that, and sees the private rows in `publish` alone.
    """

    confirm_may_refuse = False
    patience = 200
    #: Whether the rows that it gives are made up, and stand for no rows of the input.
    artificial = False

    @abstractmethod
    def simulate(
        self, genes: dict[str, Any], rows: pd.DataFrame, rng: np.random.Generator
    ) -> pd.DataFrame:
        """What the plan would publish of a sample of rows, under their index, with seeded noise."""

    @abstractmethod
    def publish(self, genes: dict[str, Any], rows: pd.DataFrame) -> Release:
        """Carry the plan out on the private table. Privacy noise is drawn here and nowhere else."""

    def violation(self, genes: dict[str, Any]) -> float:
        """How far the plan is from meeting the requirement; 0 or less if it does."""
        return 0.0

    def prepare(self, judge: Judge, private: pd.DataFrame) -> None:
        """anonopt calls this before the search."""
        self._judge, self._private = judge, private
        self.objective_name = " + ".join(judge.objective) + " cost"
        self.finalists = FINALISTS if "accuracy" in judge.objective else 0

    def evaluate(self, genomes: Genomes) -> Scores:
        return self._scores(genomes, thorough=False)

    def confirm(self, genomes: Genomes) -> Scores:
        return self._scores(genomes, thorough=True)

    def release(self, plan: Plan) -> Release:
        self.genes = self.space.decode(plan.genome)
        return self.publish(self.genes, self._private)

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's workers only score plans, so they are not sent the private table twice."""
        return {name: value for name, value in vars(self).items() if name != "_private"}

    def _scores(self, genomes: Genomes, *, thorough: bool) -> Scores:
        plans = [self.space.decode(genome) for genome in genomes]
        costs = [
            self._judge.cost(partial(self.simulate, genes), self.artificial, thorough)
            for genes in plans
        ]
        return Scores(costs, [self.violation(genes) for genes in plans])
