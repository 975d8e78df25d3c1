"""Score a plan under the limits on risk that no class meets or fails alone.

The kernels form the classes, the riskiest are barred, and the kernels score what is left. So a plan
that would be too risky shows as one that suppresses too much, by as much as it is too risky.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anonopt.operators.generalization.global_recoding import scoring
from anonopt.operators.generalization.global_recoding.genes import Coding, Integers
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.surveys.limiting import too_risky
from anonopt.privacy.surveys.individual import risk_in_class
from anonopt.privacy.surveys.limits import OF_UNIQUE_ROWS
from anonopt.utility.features import Floats

Scored = tuple[Floats, scoring.Workspace]
#: A guide's limits stray from the plan's own by about this share, so that annealing can move on.
_SPREAD = 0.2


@dataclass(frozen=True)
class RiskLimits:
    """`merged_row` has, for each row of the table, its row of `rows`."""

    problem: Problem
    coding: Coding
    rows: Rows
    merged_row: Integers

    @classmethod
    def of(
        cls, problem: Problem, coding: Coding, rows: Rows, merged_row: Integers
    ) -> RiskLimits | None:
        """None where the kernels see to all limits by themselves."""
        names, k = set(problem.requirement.max_risk), problem.requirement.k
        is_needed = bool(names if k == 1 else names - {"individual_risk", *OF_UNIQUE_ROWS})
        return cls(problem, coding, rows, merged_row) if is_needed else None

    def scored(self, score: Callable[[Rows], Scored]) -> Scored:
        """`score` scores one plan on these rows."""
        requirement, survey = self.problem.requirement, self.problem.survey
        assert survey
        rows = self.rows._replace(stands_for=self.rows.stands_for.copy())
        while True:
            costs, space = score(rows)
            if costs[0, scoring.SUPPRESSED] > requirement.suppressible(self.problem.total):
                return costs, space
            kept = space.passes[space.classes.of_row][self.merged_row]
            places = self.merged_row[kept]
            keys = [
                space.mapping.label[first:][codes[places]].astype(np.intp)
                for first, codes in zip(self.coding.first_atom, rows.codes, strict=False)
            ]
            barred = too_risky(keys, survey.sample.part(kept), requirement.max_risk)
            if not barred.any():
                return costs, space
            rows.stands_for[places[barred]] = 0.0  # A class that stands for nobody always fails.

    def guide(self, space: scoring.Workspace, seed: int) -> tuple[float, int]:
        """For annealing, which judges each class alone: the limits that a scored plan keeps to.

        They are its greatest individual risk, and how many unique rows it publishes.
        """
        count, names = int(space.classes.of_row.max()) + 1, set(self.problem.requirement.max_risk)
        sizes, people = space.figures[[scoring.SIZE, scoring.STANDS_FOR], :count]
        sizes, people = sizes[space.passes[:count]], people[space.passes[:count]]
        strays = np.exp(np.random.default_rng(seed).normal(0, _SPREAD, 2))
        uniques = round((sizes == 1).sum() * strays[0])
        risks = risk_in_class(sizes, people)[sizes > 1]
        most = self.problem.requirement.max_risk.get("individual_risk", 1.0)
        if len(risks) and names - {"individual_risk", *OF_UNIQUE_ROWS}:
            most = min(float(risks.max() * strays[1]), most)
        return most, uniques
