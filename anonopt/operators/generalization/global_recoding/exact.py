"""The proven optimum of `levels`, by bounds over the lattice of plans.

Only what is really monotonic is used. A row that k, k-map, individual risk or distinct l-diversity
suppresses in one plan is suppressed in every finer one, and a suppressed cell loses at least as
much as any label. So what those rows cost in a scored plan, beyond their labels' loss, bounds every
finer plan from below.
Other models, and the measures themselves, can go either way, and are never used to prune.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from anonopt.engine.operator import Exact, Spread
from anonopt.errors import InputError
from anonopt.operators.generalization.global_recoding.decoding import LEAVES
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.generalization.global_recoding.scoring import (
    DISCERNIBILITY,
    LOSS,
    SUPPRESSED,
)
from anonopt.operators.generalization.rules import is_monotone, monotone_part
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.utility.features import Floats

MOST_PLANS = 5_000_000
TASKS = 4
# Bounds are sums of rounded numbers, so a plan is pruned only when it is clearly no better.
ROUNDING = 1e-12


def search_exactly(
    levels: GlobalRecoding, spread: Spread, should_stop: Callable[[int], bool]
) -> Exact:
    lattice = _Lattice(levels)
    best, best_scores = levels.space.high, Scores([math.inf], [math.inf])
    evaluations, limit = 0, math.inf
    while len(plans := lattice.next_plans(limit, 1 if evaluations == 0 else None)):
        while evaluations and len(plans) and should_stop(evaluations + len(plans) - 1):
            plans = plans[:-1]
        if len(plans) == 0:
            return Exact(best, best_scores, evaluations, proven=False)
        genomes = lattice.genomes(plans)
        tasks = np.array_split(genomes, math.ceil(len(genomes) / lattice.task_size))
        costs, certain = map(np.concatenate, zip(*spread(_score, tasks), strict=True))
        evaluations += len(plans)
        lattice.record(plans, certain)
        scores = levels.scores(costs, levels.ks(genomes))
        if (leader := scores[scores.order()[:1]]).beats(best_scores)[0]:
            best, best_scores = genomes[scores.order()[0]], leader
            limit = leader.objectives[0, 0] if leader.feasible[0] else math.inf
    return Exact(best, best_scores, evaluations, proven=True)


def _score(levels: GlobalRecoding, genomes: Genomes) -> tuple[Floats, Floats]:
    """The costs, and the costs if only the monotone rules suppressed."""
    costs, rules = levels.costs(genomes), monotone_part(levels.rules)
    return costs, costs if is_monotone(levels.rules) and not levels.risk_limits else levels.costs(
        genomes, rules
    )


class _Lattice:
    def __init__(self, levels: GlobalRecoding) -> None:
        self.levels = levels
        floors, ceilings = levels.coding.levels.T
        self.free = np.flatnonzero(ceilings > floors)
        self.shape = tuple((ceilings - floors + 1)[self.free].tolist()) or (1,)
        if (size := math.prod(self.shape)) > MOST_PLANS:
            raise InputError(
                f"These hierarchies allow {size:,} plans, and the exact search takes at most "
                f"{MOST_PLANS:,}. Use the hybrid search, or set min_level and max_level."
            )
        losses = [self._label_losses(column) for column in range(len(floors))]
        self.label_loss = reduce(np.add.outer, [losses[c] for c in self.free], np.zeros(1)).ravel()
        self.label_loss += sum(loss[0] for loss in losses if len(loss) == 1)
        self.surcharge = np.zeros(self.shape)
        height = reduce(np.add.outer, [np.linspace(0, 1, n) for n in self.shape]).ravel()
        self.open = np.lexsort((-self.label_loss, -height))
        self.scored = np.zeros(size, dtype=bool)
        self.task_size = 8 + int(math.sqrt(size) / 64)
        self.descending = True
        self.last_limit = math.inf

    def genomes(self, plans: np.ndarray) -> Genomes:
        genomes = np.tile(self.levels.space.low, (len(plans), 1))
        steps = np.column_stack(np.unravel_index(plans, self.shape))
        genomes[:, self.free] += steps[:, : len(self.free)]
        return genomes

    def next_plans(self, limit: float, count: int | None) -> np.ndarray:
        """Plans whose bound is below `limit`. Coarse ones come first, since they bound the most."""
        plans = self.open[~self.scored[self.open]]
        bounds = self.levels.weights[LOSS] * self.label_loss[plans] + self.surcharge.ravel()[plans]
        self.open = plans[bounds < limit + ROUNDING]
        if count is not None:
            return self.open[:count]
        count = TASKS * self.task_size
        self.descending, self.last_limit = limit < self.last_limit, limit
        if self.descending and len(self.open) > count:
            # While the best plan keeps improving, a sample of all heights finds a good one sooner.
            return self.open[np.linspace(0, len(self.open) - 1, count).astype(int)]
        return self.open[:count]

    def record(self, plans: np.ndarray, costs: Floats) -> None:
        self.scored[plans] = True
        weights, suppressed = self.levels.weights, costs[:, SUPPRESSED]
        surcharges = weights[LOSS] * (costs[:, LOSS] - self.label_loss[plans])
        surcharges += weights[DISCERNIBILITY] * suppressed / self.levels.problem.total
        surcharges[suppressed > self.levels.suppressible] = math.inf
        corners = np.column_stack(np.unravel_index(plans, self.shape)) + 1
        for corner, surcharge in zip(corners.tolist(), surcharges, strict=True):
            finer = self.surcharge[tuple(map(slice, corner))]
            np.maximum(finer, surcharge, out=finer)

    def _label_losses(self, column: int) -> Floats:
        """Per level, the column's loss if no row were suppressed."""
        coding, rows = self.levels.coding, self.levels.rows
        atoms = slice(*coding.first_atom[column : column + 2])
        floor, ceiling = coding.levels[column]
        covered = coding.nodes[floor : ceiling + 1, atoms, LEAVES]
        worth = np.bincount(rows.codes[column], rows.worth if len(rows.worth) else rows.weight)
        return (covered - 1) @ worth / worth.sum() * coding.loss[column, 0]
