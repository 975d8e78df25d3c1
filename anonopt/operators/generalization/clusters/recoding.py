"""The operator `clusters`: the search picks a construction, and annealing refines it."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

import numpy as np

from anonopt.engine.operator import Improvement, Plan, Spread
from anonopt.kernels.waiting import warm_up_together
from anonopt.operators.generalization import checks
from anonopt.operators.generalization.averages import group_means
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.clusters.axes import Axes, with_gaps
from anonopt.operators.generalization.clusters.grouping import TURNS, Block, Grouping, plain_gate
from anonopt.operators.generalization.clusters.strata import by_gaps, people_in
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.local.building import line_up, trim_roots
from anonopt.operators.generalization.local.gate import make_gate
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.models import TOLERANCE
from anonopt.search.space import Choice, Genomes
from anonopt.utility.features import Codes, Floats
from anonopt.utility.objective import MEASURES, NEED_TARGET

#: The most moves for each row in one cooling.
LONGEST_COOLING = 25_000


class Clusters(Generalization):
    """`improve` keeps each row's group in `Plan.detail["classes"]`. A round is one evaluation."""

    recoding = "clusters"
    improve_share = 0.98

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, [Choice("turns", (TURNS, 4 * TURNS))])
        self.finalists, requirement = 0, problem.requirement
        predicting = sum(problem.objective.get(measure, 0.0) for measure in NEED_TARGET)
        # The target's labels are left out: groups follow the teacher's predictions alone.
        objective = {"accuracy" if predicting else "loss": 1.0}
        rows, rules = replace(problem, objective=objective, person=problem.owner).coded()
        # Each group alone is then within the limit on the average risk.
        k = max(requirement.k, math.ceil(1 / ((requirement.max_average_risk or 1) + TOLERANCE / 4)))
        gate = make_gate(k, rules, rows, checks.new_tally(rules, rows).whole)
        kept = np.zeros(len(problem.frame), dtype=bool)
        kept[trim_roots(gate, *line_up((), rows, rules, problem.seed))[0]] = True

        axes = Axes.of(problem, problem.qi)
        points, gaps = axes.standardized(axes.numbers), axes.gaps(axes.numbers)
        if rows.signal.any():
            signal = rows.signal * math.sqrt(predicting * len(points))
            points = np.hstack([points * math.sqrt(1 - predicting), signal])
        self.grouping = Grouping(with_gaps(points, gaps), by_gaps(gaps, kept, gate), gate)
        self._built: dict[int, Codes] = {}

    def warm_up(self) -> None:
        few = Grouping(np.eye(2), np.zeros(2, np.int32), plain_gate(1, 2))
        block = Block(np.arange(2), few.strata, 0.0, 0)
        warm_up_together(partial(few.refined, block), partial(few.built, TURNS, 0))

    def starts(self) -> Genomes:
        return np.zeros((1, 1))

    def costs(self, genomes: Genomes) -> Floats:
        costs = [self._costs(self.classes(Plan(genome))) for genome in genomes]
        return np.reshape(costs, (-1, len(MEASURES) + 2))

    def improve(self, plan: Plan, progress: float, seed: int, spread: Spread) -> Improvement:
        """A long budget is spent on several coolings, of which the loop keeps the best. One that
        is slower gains little, and may still settle a few outliers badly, which cost the most."""
        classes, (began, cooled) = self.classes(plan), plan.detail.get("cooling", (0.0, 0.0))
        if cooled >= 1:
            classes, began, cooled = self.grouping.built(TURNS, seed), progress, 0.0
        step = self.grouping.moves_per_row / LONGEST_COOLING
        cooled = max(cooled + step, (progress - began) / (1 - began))
        classes = self.grouping.improved(classes, cooled, seed, partial(spread, _refined))
        scores = self.scores(self._costs(classes)[None], self.ks(plan.genome[None]))
        detail = {"classes": classes, "cooling": np.array([began, cooled])}
        return Improvement(Plan(plan.genome, detail), scores, 1)

    def recode(self, plan: Plan) -> Recoded:
        classes = self.classes(plan)
        return Recoded(classes >= 0, {}, (group_means(self.problem, self.problem.qi, classes),))

    def classes(self, plan: Plan) -> Codes:
        if "classes" in plan.detail:
            return plan.detail["classes"]
        turns = self.space.decode(plan.genome)["turns"]
        if turns not in self._built:
            self._built[turns] = self.grouping.built(turns, self.problem.seed)
        return self._built[turns]

    def _costs(self, classes: Codes) -> Floats:
        """Every measure has the same figure, since the points already mix them."""
        sizes = np.bincount(classes + 1)
        suppressed, rows = sizes[0], len(classes)
        if suppressed == rows:
            return np.array([*np.ones(len(MEASURES)), suppressed, 0.0])
        cost = (self.grouping.scatter(classes) + suppressed) / rows
        people = people_in(self.grouping.gate_for(None), classes, len(sizes) - 1)
        risk = (sizes[1:] / people).sum() / (rows - suppressed)
        return np.array([*np.full(len(MEASURES), cost), suppressed, risk])


def _refined(operator: Clusters, block: Block) -> Codes:
    return operator.grouping.refined(block)
