"""The recoding `levels`: one hierarchy level per column."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from anonopt.engine.operator import Exact, Spread
from anonopt.operators.generalization.counting import classify_plan, new_classes
from anonopt.operators.generalization.global_recoding import scoring
from anonopt.operators.generalization.global_recoding.decoding import new_mapping
from anonopt.operators.generalization.global_recoding.exact import search_exactly
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.rows import Rows, merged
from anonopt.operators.generalization.rules import Rules
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Floats

# Each roll-up costs memory, and a call of its own in every batch, which a small table cannot repay.
MOST_ROLL_UPS = 32
ROWS_PER_ROLL_UP = 3_000
# With fewer cells than this, a plan is scored in about the time that the search takes to make it.
QUICK_CELLS = 300_000


class Levels(GlobalRecoding):
    """A plan is scored on a roll-up: the rows merged by its levels of the widest columns."""

    recoding = "levels"
    patience = 2_000

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.scores_quickly = self.rows.codes.size < QUICK_CELLS
        floors, ceilings = self.coding.levels.T
        widest = np.argsort(-np.diff(self.coding.first_atom), kind="stable")
        most = min(len(self.rows.weight) // ROWS_PER_ROLL_UP, MOST_ROLL_UPS)
        affordable = np.cumprod((ceilings - floors + 1.0)[widest]) <= most
        # The cosine needs each row's own values, and limits on risk its weight and household.
        may_merge = "cosine" not in problem.objective and not self.risk_limits
        self._rolled = widest[affordable & may_merge]
        self._roll_ups = {tuple(floors[self._rolled].tolist()): self.rows}

    def warm_up(self) -> None:
        self.score_on(self.rows, self.rules, self.starts())
        if len(self._rolled):
            self._merge(self.rows, ())

    def repair(self, genomes: Genomes) -> Genomes:
        """Each plan of levels has just one genome."""
        return genomes

    def costs(self, genomes: Genomes, rules: Rules | None = None) -> Floats:
        costs = np.empty((len(genomes), scoring.RISK + 1))
        plans: dict[tuple[int, ...], list[int]] = {}
        for row, levels in enumerate(genomes[:, self._rolled].astype(int).tolist()):
            plans.setdefault(tuple(levels), []).append(row)
        for levels, rows in plans.items():
            costs[rows] = self.score_on(self._roll_up(levels), rules or self.rules, genomes[rows])[
                0
            ]
        return costs

    def exact(self, spread: Spread, should_stop: Callable[[int], bool]) -> Exact | None:
        if self.problem.greatest_k:
            return None
        genes = [np.arange(floor, top + 1.0)[:, None] for floor, top in self.coding.levels]
        return search_exactly(self, genes, spread, should_stop, Scores([math.inf], [math.inf]))

    def _roll_up(self, levels: tuple[int, ...]) -> Rows:
        """Always built from the same finer one, so it does not matter which thread gets here."""
        if levels not in self._roll_ups:
            last = np.flatnonzero(levels > self.coding.levels[self._rolled, 0])[-1]
            finer = self._roll_up((*levels[:last], levels[last] - 1, *levels[last + 1 :]))
            self._roll_ups[levels] = self._merge(finer, levels)
        return self._roll_ups[levels]

    def _merge(self, rows: Rows, levels: tuple[int, ...]) -> Rows:
        genome, mapping = self.space.low.copy(), new_mapping(self.coding)
        genome[self._rolled[: len(levels)]] = levels
        classes = new_classes(len(rows.weight))
        count = classify_plan(self.coding, rows, genome, mapping, classes)
        if count > 0.8 * len(rows.weight):
            return rows  # Not worth its memory.
        return merged(rows, number_rows([classes.of_row, *rows.tallied], len(rows.weight)))
