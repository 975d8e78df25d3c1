"""The operators `levels` and `cuts`, which give each value of a column one label."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anonopt.engine.operator import Plan
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.global_recoding import scoring
from anonopt.operators.generalization.global_recoding.decoding import canonical
from anonopt.operators.generalization.global_recoding.deduction import telling_rows, widenings
from anonopt.operators.generalization.global_recoding.genes import make_coding
from anonopt.operators.generalization.global_recoding.risk_limits import RiskLimits
from anonopt.operators.generalization.labelling import Recoded, label_groups
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.rows import Rows, merged
from anonopt.operators.generalization.rules import Rules, if_any
from anonopt.operators.generalization.surveys.population import labels_as_planned
from anonopt.search.space import Genomes
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Floats


class GlobalRecoding(Generalization):
    """Rows in classes that fail the requirement are suppressed."""

    def __init__(self, problem: Problem) -> None:
        by_levels = self.recoding == "levels"
        columns = [replace(c, holders=None) if problem.any_borders else c for c in problem.columns]
        self.coding, genes, self.atom_of = make_coding(
            columns, problem.column_weights, by_levels, problem.meaning_share
        )
        super().__init__(problem, genes)
        rows, self.rules = problem.coded()
        for codes, atom_of in zip(rows.codes, self.atom_of, strict=True):
            codes[:] = atom_of[codes]
        numbers = number_rows([*rows.codes, *rows.tallied], len(rows.weight))
        self.rows, self.merged_row = merged(rows, numbers), numbers[: len(problem.frame)]
        self.risk_limits = RiskLimits.of(problem, self.coding, self.rows, self.merged_row)

    def starts(self) -> Genomes:
        """The coarsest plan, which is feasible if any is, and the finest."""
        ends = [self.space.low, self.space.high]
        starts = np.array(ends[::-1] if self.recoding == "levels" else ends)
        if self.problem.greatest_k is not None:
            starts[:, -1] = self.problem.greatest_k, self.problem.requirement.k
        return starts

    def repair(self, genomes: Genomes) -> Genomes:
        return canonical(self.coding, genomes)

    def costs(self, genomes: Genomes, rules: Rules | None = None) -> Floats:
        return self.score_on(self.rows, rules or self.rules, genomes)[0]

    def score_on(
        self, rows: Rows, rules: Rules, genomes: Genomes
    ) -> tuple[Floats, scoring.Workspace]:
        """The genomes' costs, and a workspace that describes the last one's classes."""
        if self.risk_limits is None or rules is not self.rules or not len(genomes):
            return self._by_kernels(rules, genomes, rows)
        costs = []
        for genome in genomes:
            own, space = self.risk_limits.scored(partial(self._by_kernels, rules, genome[None]))
            costs.append(own)
        return np.concatenate(costs), space

    def _by_kernels(
        self, rules: Rules, genomes: Genomes, rows: Rows
    ) -> tuple[Floats, scoring.Workspace]:
        space = scoring.new_workspace(self.coding, rows, rules)
        costs = np.empty((len(genomes), scoring.RISK + 1))
        genomes, with_cosine = np.ascontiguousarray(genomes), "cosine" in self.problem.objective
        ks = self.ks(genomes)
        scoring.score_plans(
            self.coding, rows, if_any(rules), genomes, ks, with_cosine, space, costs
        )
        return costs, space

    def recode(self, plan: Plan) -> Recoded:
        """The plan's table, widened until no class spells out a record of fewer than k people."""
        k = self._naming_k(plan)
        if self.problem.requirement.counts_population:  # Its labels are not drawn round rows.
            return self._as_planned(plan)
        while True:
            recoded = self._as_planned(plan)
            wider = (self._widened(plan, row) for row in telling_rows(self.problem, recoded, k))
            if (found := next(filter(None, wider), None)) is None:
                return recoded
            plan = found

    def _naming_k(self, plan: Plan) -> int:
        return max(int(self.ks(plan.genome[None])[0]), self.problem.requirement.naming_k)

    def _widened(self, plan: Plan, row: int) -> Plan | None:
        """The best feasible plan in which this row has one wider label, if there is any."""
        atoms = self.rows.codes[:, self.merged_row[row]]
        genomes = np.array([*widenings(self.coding, self.repair(plan.genome[None])[0], atoms)])
        if not len(genomes):
            return None
        costs = self.costs(genomes)
        feasible = np.flatnonzero(self.scores(costs, self.ks(genomes)).feasible)
        objective = costs[feasible, : len(self.weights)] @ self.weights
        return Plan(genomes[feasible[objective.argmin()]]) if len(feasible) else None

    def _as_planned(self, plan: Plan) -> Recoded:
        _, space = self.score_on(self.rows, self.rules, plan.genome[None])
        kept, labels = space.passes[space.classes.of_row][self.merged_row], {}
        k = self._naming_k(plan)
        for number, column in enumerate(self.problem.columns):
            group_of_value = space.mapping.label[self.coding.first_atom[number] :][
                self.atom_of[number]
            ].astype(np.int32)
            level = self.level(plan, number)
            if column.everyone:
                own = labels_as_planned(column, group_of_value, kept, k, level)
            else:
                own = label_groups(column, group_of_value[column.feature.codes], kept, k, level)
            labels[column.name] = own
        return Recoded(kept, labels)

    def level(self, plan: Plan, column: int) -> int | None:
        return int(plan.genome[column]) if self.recoding == "levels" else None

    def describe(self, plan: Plan, recoded: Recoded) -> dict[str, dict[str, Any]]:
        """Each label with the values that it stands for."""
        notes: dict[str, dict[str, Any]] = {}
        for number, column in enumerate(self.problem.columns):
            labels, values = recoded.labels[column.name], column.feature.values
            level = self.level(plan, number)
            notes[column.name] = {"safe": True} | ({} if level is None else {"level": level})
            groups: dict[str, list[str]] = {text: [] for text in labels.texts}
            pairs = labels.codes.astype(np.int64) * len(values) + column.feature.codes[recoded.kept]
            for label, value in zip(*np.divmod(np.unique(pairs), len(values)), strict=True):
                groups[labels.texts[label]].append(values[value])
            notes[column.name]["groups"] = groups
        return notes
