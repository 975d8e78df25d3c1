"""The proven optimum of `levels`, by bounds over the lattice of plans.

Only what is really monotonic is used. A row that k, k-map, individual risk or distinct l-diversity
suppresses in one plan is suppressed in every finer one, and a suppressed cell loses at least as
much as any label. So what those rows cost in a scored plan, beyond their labels' loss, bounds every
finer plan from below.
Other models, and the measures themselves, can go either way, and are never used to prune.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from anonopt.engine.operator import Exact, Spread
from anonopt.errors import InputError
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
    levels: GlobalRecoding,
    genes: Sequence[Genomes],
    spread: Spread,
    should_stop: Callable[[int], bool],
    to_beat: Scores,
) -> Exact:
    """`genes` has each column's genes on each level. If no plan wins, the scores are `to_beat`."""
    lattice = _Lattice(levels, genes)
    best, best_scores, evaluations = levels.space.high, to_beat, 0
    limit = to_beat.objectives[0, 0] if to_beat.feasible[0] else math.inf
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
    def __init__(self, levels: GlobalRecoding, genes: Sequence[Genomes]) -> None:
        self.levels, self.genes = levels, genes
        self.free = [column for column, own in enumerate(genes) if len(own) > 1]
        self.shape = tuple(len(genes[column]) for column in self.free) or (1,)
        if (size := math.prod(self.shape)) > MOST_PLANS:
            raise InputError(
                f"These hierarchies allow {size:,} plans, and the exact search takes at most "
                f"{MOST_PLANS:,}. Use the hybrid search, or set min_level and max_level."
            )
        losses = self._label_losses()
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
        steps = np.zeros((len(self.genes), len(plans)), dtype=np.intp)
        steps[self.free] = np.unravel_index(plans, self.shape)
        return np.hstack([own[step] for own, step in zip(self.genes, steps, strict=True)])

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

    def _label_losses(self) -> list[Floats]:
        """Per column and level, the loss if no row were suppressed."""
        levels, rows = self.levels, self.levels.rows
        worth = rows.worth if len(rows.worth) else rows.weight
        shares = [np.bincount(codes, worth) / worth.sum() for codes in rows.codes]
        losses = [np.empty(len(own)) for own in self.genes]
        for step in range(max(self.shape)):
            genome = np.hstack([own[min(step, len(own) - 1)] for own in self.genes])
            mapping = levels.score_on(rows, levels.rules, genome[None])[1].mapping
            for first, own, loss in zip(levels.coding.first_atom, shares, losses, strict=False):
                labels = mapping.label[first : first + len(own)]
                loss[step : step + 1] = mapping.loss[first + labels] @ own
        return losses
