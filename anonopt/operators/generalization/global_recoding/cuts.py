"""The recoding `cuts`: any cut through each tree, or any intervals and sets."""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np

from anonopt.engine.operator import Exact, Plan, Spread
from anonopt.kernels.waiting import warm_up_together
from anonopt.operators.generalization.global_recoding import annealing, scoring
from anonopt.operators.generalization.global_recoding.exact import MOST_PLANS, search_exactly
from anonopt.operators.generalization.global_recoding.genes import weighted_loss
from anonopt.operators.generalization.global_recoding.incremental_score import (
    LabelPrices,
    new_incremental_score,
)
from anonopt.operators.generalization.global_recoding.level_plans import level_genes
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.generalization.global_recoding.outlines import ColumnOutlines
from anonopt.operators.generalization.modelling.steering import Correction
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.rules import compares_with_whole, if_any
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.utility.features import Floats

REFINE_EFFORT = 200
#: The exact search scores about one plan in so many: for loss, and for measures that bound less.
PLANS_PER_EVALUATION = 100, 6
#: A trial of steering anneals this often with this effort. With its fit, it takes about as long as
#: `TRIAL_EFFORT` evaluations.
POLISHES, POLISH_EFFORT, TRIAL_EFFORT = 3, 300, 2500
# The incremental score keeps every sensitive value's count per class. Past these sizes it costs
# more than it saves, and the search goes without refinement.
MOST_FIGURES = 128
MOST_LEDGER_NUMBERS = 20_000_000
#: Each refinement draws its first temperature, as a share of the cost, between these powers of 10.
HEAT = (-4.0, -2.3)
# Near the plans that matter, a row's cosine is about 0.4 + 0.6 × the share of variance it keeps.
COSINE_SLOPE = 0.6


class Cuts(GlobalRecoding):
    recoding = "cuts"
    patience = 20_000

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        tallied = np.arange(len(self.rules.values)) != self.rules.person
        width = 2 + self.rows.signal.shape[1] + self.rules.values[tallied].sum()
        fits = width <= MOST_FIGURES and width * len(self.rows.weight) <= MOST_LEDGER_NUMBERS
        if fits and self.coding.first_gene[-1] > 0:
            self.refine_effort, self._prices = REFINE_EFFORT, self._make_prices()
            self.outlines = ColumnOutlines(
                self.coding, math.log(problem.total / problem.requirement.k)
            )
            self.allow_steering(TRIAL_EFFORT)
        else:
            self.patience = 3_000
        self._level_genes = [level_genes(self, place) for place in range(len(problem.columns))]

    def warm_up(self) -> None:
        starts = self.starts()[:1]
        refining = partial(self.refine, starts[0], min(self.refine_effort, 1), 0)
        warm_up_together(refining, partial(self.evaluate, starts), partial(self.repair, starts))

    def refine(self, genome: Genomes, effort: int, seed: int) -> Genomes:
        if effort < 1:
            return genome
        if compares_with_whole(self.rules) or self.risk_limits:
            space, effort = self.score_on(self.rows, self.rules, genome[None])[1], effort - 1
        else:
            space = scoring.new_workspace(self.coding, self.rows, self.rules)
        prices = self._prices._replace(k=float(self.ks(genome[None])[0]))
        (rows, width), atoms = prices.sums.shape, int(self.coding.first_atom[-1])
        running = new_incremental_score(rows, atoms, width, 4 * rows + 4096)
        heat = 10 ** np.random.default_rng(seed).uniform(*HEAT)
        desk = annealing.new_desk(genome, atoms, effort, heat, seed)
        risk = self.problem.requirement.max_average_risk or math.inf
        counted = float(prices.sums[:, prices.counted].sum())
        risk *= self.problem.total / counted
        # Annealing cannot tell when suppression gives presence away, so at times it goes without.
        goes_without = self.rules.most_presence < 1 and seed % 4 > 1
        limits = annealing.Limits(counted, 0.0 if goes_without else float(self.suppressible), risk)
        rules = if_any(self.rules)
        if self.risk_limits:  # Unique rows are taken for suppressed, with that much more room.
            most_risk, uniques = self.risk_limits.guide(space, seed)
            rules, prices = (
                self.rules._replace(most_risk=most_risk),
                prices._replace(k=max(prices.k, 2.0)),
            )
            limits = limits._replace(suppressible=limits.suppressible + uniques)
        annealing.anneal(self.coding, self.rows, rules, prices, limits, space, running, desk)
        return self.repair(desk.best[None])[0]

    def challenge(
        self, best: Scores, effort: int, spread: Spread, should_stop: Callable[[int], bool]
    ) -> Exact | None:
        """The best plan of `levels`. Bounds pass over nearly all of them once `best` is good."""
        plans = math.prod(map(len, self._level_genes))
        for_loss, otherwise = PLANS_PER_EVALUATION
        reach = effort * (for_loss if self.weights[scoring.LOSS] > 0.99 else otherwise)
        if self.problem.greatest_k or plans > min(reach, MOST_PLANS):
            return None
        return search_exactly(self, self._level_genes, spread, should_stop, best)

    def polished(self, plan: Plan, correction: Correction, seed: int) -> tuple[Plan, Scores]:
        """A column's blur is its loss, so the correction is a new mix of the kernels' measures."""
        loss, discernibility, classification, accuracy, cosine = self.weights.tolist()
        own = loss * self.problem.column_weights
        prices = own + accuracy * correction.prices
        weights = [
            prices.sum(),
            discernibility,
            classification,
            accuracy * correction.trust,
            cosine,
        ]
        corrected, genome = copy(self), plan.genome
        corrected.weights = np.array(weights) / sum(weights)
        shares = prices / (prices.sum() or 1.0)
        corrected.coding = self.coding._replace(
            loss=weighted_loss(self.problem.columns, shares),
            by_kin=self.coding.by_kin * own / np.maximum(prices, 1e-300),
        )
        corrected._prices = corrected._make_prices()
        for turn in range(POLISHES):
            genome = corrected.refine(genome, POLISH_EFFORT, seed + turn)
        return Plan(genome), self.evaluate(genome[None])

    def _make_prices(self) -> LabelPrices:
        loss, discernibility, classification, accuracy, cosine = self.weights.tolist()
        rows, coding, total = self.rows, self.coding, self.problem.total
        everything = float(coding.loss[:, 1].sum())
        labelled = 1.0
        if self.rules.target >= 0:
            labelled = max(rows.weight[rows.tallied[self.rules.target] >= 0].sum(), 1.0)
        sums = self._sums()
        stands_for = sums.shape[1] - 1 if len(rows.stands_for) else 0
        return LabelPrices(
            sums=sums,
            base=1 - loss + loss * everything,
            row=-(loss * everything + discernibility + cosine * (1 - COSINE_SLOPE)) / total,
            loss=loss / total,
            variance=-cosine * COSINE_SLOPE / (total * max(self._variance(), 1e-12)),
            square=discernibility / total**2,
            majority=-classification / labelled,
            signal=-accuracy,
            signal_width=rows.signal.shape[1],
            k=0.0,
            worth=(stands_for or sums.shape[1]) - 1 if len(rows.worth) else 0,
            stands_for=stands_for,
            counted=stands_for if self.rules.least_presence else 0,
        )

    def _variance(self) -> float:
        """The weighted variance of a row's code."""
        variance = 0.0
        for column, moments in enumerate(
            np.split(self.coding.moments, self.coding.first_atom[1:-1])
        ):
            shares, numbers = moments.T
            own = shares @ numbers**2 if self.coding.is_numeric[column] else 1 - shares @ shares
            variance += self.coding.weight[column] * own
        return float(variance)

    def _sums(self) -> Floats:
        rows, rules = self.rows, self.rules
        figures, counts = [rows.weight], []
        for column, slots in enumerate(rows.tallied):
            if column == rules.person:
                # Each person is shared out over their rows, so a class's sum is at most its people.
                figures.append((slots >= 0) / np.bincount(slots + 1)[slots + 1])
            else:
                values = rules.first_slot[column] + np.arange(rules.values[column])
                counts.append((slots[:, None] == values) * rows.weight[:, None])
        optional = [own for own in (rows.worth, rows.stands_for) if len(own)]
        return np.ascontiguousarray(np.column_stack([*figures, rows.signal, *counts, *optional]))
