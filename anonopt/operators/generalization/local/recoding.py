"""The operator `local`: genes steer a top-down construction, and annealing refines the winner."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anonopt.engine.operator import Improvement, Plan, Spread
from anonopt.kernels.waiting import warm_up_together
from anonopt.operators.generalization import checks
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.local import blocks
from anonopt.operators.generalization.local.blending import population, total_standing_out
from anonopt.operators.generalization.local.building import line_up, split_roots, trim_roots
from anonopt.operators.generalization.local.deduction import label_classes
from anonopt.operators.generalization.local.gate import Gate, make_gate
from anonopt.operators.generalization.local.label_costs import (
    accuracy_costs,
    additive_effects,
    blur_costs,
)
from anonopt.operators.generalization.local.partition import STATE
from anonopt.operators.generalization.local.partition_score import (
    PartitionScore,
    gather,
    score_partition,
)
from anonopt.operators.generalization.local.prices import (
    ACCURACY_BY_LABELS,
    Prices,
    Rates,
    by_kind,
    label_shares,
    make_prices,
)
from anonopt.operators.generalization.local.splitting import BORROWING, THRIFT
from anonopt.operators.generalization.local.tactics import BROAD, NIMBLE
from anonopt.operators.generalization.modelling.steering import Correction
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules, compares_with_whole
from anonopt.search.scores import Scores
from anonopt.search.space import Gene, Genomes, Real
from anonopt.utility.features import Codes, Floats

#: Where no measure pays for labels, loss breaks ties in refining, with about this weight.
TIE_BREAK = 0.1
#: The work of one `evaluate` per cell, in the units of `Block.effort`.
EVALUATION_WORK = 64
#: A plan's first round has this much work per cell, and each later one more by this factor. Short
#: rounds suit a small budget; in long ones, threads wait less for the dealing and the score.
FIRST_EFFORT, LENGTHENING = 128, 1.12
#: Rounds grow no longer than this in all, so that a time limit is kept.
ROUND_WORK = 2 * 10**8
#: Blending is worth this much of a row's price even where classes cost nothing as they are.
LEAST_BLENDED_PRICE = 0.01
#: A trial of steering refines a new construction this often. With its fit, it takes about as long
#: as `TRIAL_EFFORT` evaluations.
POLISHES, TRIAL_EFFORT = 6, 40


class LocalRecoding(Generalization):
    """`improve` keeps each row's class, or -1 if it is suppressed, in `Plan.detail["classes"]`."""

    recoding = "local"
    improve_share = 0.9
    patience = 48
    #: The classes in a block, and the most work that a round spends on a cell.
    block_classes, most_effort = 64, 384
    #: The first temperature, as a share of a row's typical cost times √k, and how far it falls.
    hot, cooling = 0.12, 0.08

    def __init__(self, problem: Problem) -> None:
        order = by_kind(problem.columns)
        genes: list[Gene] = [Real(f"{problem.qi[place]}#0", 0.2, 5, log=True) for place in order]
        genes += [Real("thrift", 0, 2), Real("borrowing", 2, 200, log=True)]
        self._style_genes = len(genes)
        if problem.requirement.max_average_risk is not None:
            genes.append(Real("caution", 0, 1))
        super().__init__(problem, genes)
        self.finalists = 0  # They would be ranked as built. Steering ranks refined plans.
        if problem.greatest_k is not None:
            self.patience = 400
        self.rows, self.rules = _coded(problem, order)
        self._accuracy_costs: list[Floats] = []
        if "accuracy" in problem.objective:
            effects = additive_effects(problem.columns, self.rows.signal / problem.worth[:, None])
            self._accuracy_costs = [*map(accuracy_costs, problem.columns, effects)]
        self.prices = make_prices(problem, self._accuracy_costs)
        self.allow_steering(TRIAL_EFFORT)
        self.rates = self._rates()
        is_plain = len(self.rules.values) == 0 and not self.rates.crowding
        self.tactics = NIMBLE if is_plain else BROAD
        affordable = max(ROUND_WORK // self.rows.codes.size, FIRST_EFFORT)
        self.most_effort = min(self.most_effort, affordable)
        if self.most_effort > 2 * FIRST_EFFORT:
            self.improve_rounds //= 2
        self.whole = checks.new_tally(self.rules, self.rows).whole
        self.order, self.root_sizes = trim_roots(
            make_gate(problem.requirement.k, self.rules, self.rows, self.whole),
            *line_up(problem.columns, self.rows, self.rules, problem.seed),
        )
        # Suppressing a row would move the shares with which every class is compared.
        self.frozen = compares_with_whole(self.rules)
        self.shares = _shares(self.rows, self.rules)
        self.blending = 0.0
        if problem.blending:
            self._blend([problem.columns[place] for place in order])

    def _blend(self, columns: list[Column]) -> None:
        """The charge is scaled by what a class of k rows, or five, costs without it."""
        plain = self._typical(self._build(self.starts()[0]))[0]
        least = LEAST_BLENDED_PRICE * self.rates.label
        self.blending = (
            self.problem.blending * max(self.problem.requirement.k, 5) * max(plain, least)
        )
        self.objective_name += ", with blending"
        if self.prices.trees == len(columns):
            self.prices = self.prices._replace(population=population(columns, self.problem.seed))

    def warm_up(self) -> None:
        """Take one row through every kernel."""
        row, home = np.zeros(1, np.int64), np.ones(1, np.int32)
        gate = make_gate(1, self.rules, blocks.part_of(self.rows, row), self.whole.copy())
        score = PartitionScore(home - 1, 0, 0.0, 1.0, 0.0, 0, 0.0)
        state = self._states(score, [(row, home)], 1, 0.0, np.random.default_rng(0))
        warm_up_together(
            partial(_refine, self, blocks.Block(row, home, state, self.whole, 1), self.prices),
            partial(split_roots, self.prices, gate, np.ones(self._style_genes), row, row + 1),
            partial(score_partition, self.prices, gate, score.classes),
        )

    def starts(self) -> Genomes:
        """Plain styles. With all caution, each class alone is within the limit on average risk."""
        starts = np.tile(self.space.high, (3, 1))
        starts[:, : self._style_genes] = 0.0
        starts[:, self._style_genes + THRIFT] = 1.0, 0.5, 1.5
        starts[:, self._style_genes + BORROWING] = np.log([8, 4, 30])
        if self.problem.greatest_k is not None:
            starts[0, -1] = self.problem.requirement.k
        return starts

    def costs(self, genomes: Genomes) -> Floats:
        return np.array([self._costs(self._build(genome)) for genome in genomes]).reshape(-1, 7)

    def polished(self, plan: Plan, correction: Correction, seed: int) -> tuple[Plan, Scores]:
        """Built anew: refining alone is slow to trade one column's detail for another's."""
        corrected, plan = self._corrected(correction), Plan(plan.genome)

        def in_turn(function: Callable[[Any, Any], Any], tasks: Sequence[Any]) -> list[Any]:
            return [function(corrected, task) for task in tasks]

        for turn in range(POLISHES):
            step = corrected._round(plan, (turn + 1) / POLISHES, seed + turn, in_turn)
            plan = step.plan
        return plan, step.scores

    def improve(self, plan: Plan, progress: float, seed: int, spread: Spread) -> Improvement:
        if (correction := Correction.of(plan)) is None:
            return self._round(plan, progress, seed, spread)
        step = self._corrected(correction)._round(plan, progress, seed, spread)
        return replace(step, plan=Plan(plan.genome, {**plan.detail, **step.plan.detail}))

    def _corrected(self, correction: Correction) -> LocalRecoding:
        parts = zip(self.problem.columns, self._accuracy_costs, correction.prices, strict=True)
        costs = [correction.trust * own + price * blur_costs(c, own) for c, own, price in parts]
        corrected, new = copy(self), make_prices(self.problem, costs)
        corrected.prices = self.prices._replace(
            columns=new.columns, nodes=new.nodes, label_cost=new.label_cost, widest=new.widest
        )
        corrected.rates = corrected._rates()
        # Dearer labels must not make it cheaper, beside them, for a class to stand out.
        corrected.blending *= max(corrected._suppressed_price / (self._suppressed_price or 1), 1)
        return corrected

    def _round(self, plan: Plan, progress: float, seed: int, spread: Spread) -> Improvement:
        rng, ks = np.random.default_rng(seed), self.ks(plan.genome[None])
        classes = self.classes(plan)
        gate = self._gate(int(ks[0]), classes)
        figures = plan.detail.get("figures")
        score = (
            score_partition(self.prices, gate, classes)
            if figures is None
            else PartitionScore(classes, *figures)
        )
        effort = int(plan.detail.get("effort", FIRST_EFFORT))
        dealt = self._deal(score.classes, gate.k, rng)
        states = self._states(score, dealt, gate.k, progress, rng)
        tasks = [
            blocks.Block(members, homes, states[number : number + 1], gate.tally.whole, effort)
            for number, (members, homes) in enumerate(dealt)
        ]
        tasks.sort(key=lambda task: -len(task.members))  # So that the threads finish together.
        classes, first, work = score.classes.copy(), int(score.classes.max()), 0
        refined = spread(partial(_refine, prices=self.prices), tasks)
        for task, (homes, spent) in zip(tasks, refined, strict=True):
            classes[task.members] = np.where(homes > 0, homes + first, -1)
            first, work = first + int(homes.max()), work + spent
        score = score_partition(self.prices, gate, classes)
        detail = {"classes": score.classes, "figures": np.array(score[1:])}
        detail["effort"] = np.array(min(round(effort * LENGTHENING), self.most_effort))
        # Dealing, seating and the score together take about as long as one evaluation.
        evaluations = 1 + math.ceil(
            work / max(EVALUATION_WORK * self.rows.codes.size, blocks.LEAST_EFFORT)
        )
        scores = self.scores(self._costs(score)[None], ks)
        return Improvement(Plan(plan.genome, detail), scores, evaluations)

    def _deal(self, classes: Codes, k: int, rng: np.random.Generator) -> list[tuple[Slots, Codes]]:
        """A row that is in no block stays in its class."""
        return blocks.deal(self.prices, self.rows, classes, self.block_classes, rng)

    def recode(self, plan: Plan) -> Recoded:
        classes = self.classes(plan)
        return label_classes(
            self.problem, classes, classes >= 0, int(self.ks(plan.genome[None])[0])
        )

    def classes(self, plan: Plan) -> Codes:
        if "classes" in plan.detail:
            return plan.detail["classes"]
        return self._build(plan.genome).classes

    def _gate(self, k: int, classes: Codes) -> Gate:
        whole = self.whole
        if self.frozen and classes.min() < 0:
            whole = whole.copy()
            checks.describe_whole(self.rules, self.rows, classes >= 0, whole[checks.PUBLISHED])
        return make_gate(k, self.rules, self.rows, whole)

    def _build(self, genome: Genomes) -> PartitionScore:
        k, limit = int(self.ks(genome[None])[0]), self.problem.requirement.max_average_risk
        gate = make_gate(k, self.rules, self.rows, self.whole.copy())
        order, sizes = trim_roots(gate, self.order, self.root_sizes)
        style = np.exp(genome[: self._style_genes])
        style[THRIFT] = genome[self._style_genes + THRIFT]
        least = k if limit is None else max(k, math.ceil(genome[self._style_genes] / limit))
        classes = split_roots(self.prices, gate._replace(k=least), style, order, sizes)
        return score_partition(self.prices, gate, classes)

    def _costs(self, score: PartitionScore) -> Floats:
        """Loss, cosine and part of accuracy share one figure: their mixed price of labels."""
        rows, suppressed = len(score.classes), score.suppressed
        lost = self.rows.worth[score.classes < 0].sum() if len(self.rows.worth) else suppressed
        price = (score.price + lost * self._suppressed_price) / rows
        mixing = 1 - score.explained if self.problem.prediction else price
        accuracy = ACCURACY_BY_LABELS * price + (1 - ACCURACY_BY_LABELS) * mixing
        crowding = (score.squares + (suppressed + score.blank) * rows) / rows**2
        # Blank rows are suppressed in all but name. They may pass the limit only as a last resort.
        excess = max(score.blank + suppressed - max(self.suppressible, suppressed), 0) / rows
        if self.blending:
            standing = total_standing_out(self.prices, self.rows.codes, *gather(score.classes))
            excess += self.blending * standing / rows
        measures = np.array([price, crowding, mixing, accuracy, price]) + excess
        return np.array([*measures, suppressed, score.risk / max(rows - suppressed, 1)])

    @property
    def _suppressed_price(self) -> float:
        varies = [column.domain > 1 for column in self.problem.columns]
        return max(self.prices.widest, float(self.problem.column_weights[varies].sum()))

    def _rates(self) -> Rates:
        """The objective times the number of rows, so that a row's cost is about its price."""
        objective, rows = self.problem.objective, len(self.problem.frame)
        crowding = objective.get("discernibility", 0.0)
        mixing = (1 - ACCURACY_BY_LABELS) * objective.get("accuracy", 0.0)
        mixing += objective.get("classification", 0.0) if self.problem.prediction else 0.0
        label = sum(label_shares(self.problem).values())
        label = label or TIE_BREAK * (crowding * self.problem.requirement.k / rows + mixing)
        return Rates(
            label,
            crowding / rows,
            mixing * rows,
            label * self._suppressed_price + crowding + mixing,
        )

    def _typical(self, score: PartitionScore) -> tuple[float, float]:
        """A published row's mean cost, and the part of it that is for mixing."""
        rates, kept = self.rates, max(len(score.classes) - score.suppressed, 1)
        cost = rates.label * score.price + rates.crowding * score.squares
        mixing = rates.mixing * max(1 - score.explained, 0.0) / kept
        return max(cost / kept + mixing, 1e-12), mixing

    def _states(
        self,
        score: PartitionScore,
        dealt: list[tuple[Slots, Codes]],
        k: int,
        progress: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Each block's settings, with its share of the room for suppression and risk."""
        kept, states = len(score.classes) - score.suppressed, np.zeros(len(dealt), STATE)
        for name, setting in (self.rates._asdict() | self.tactics._asdict()).items():
            states[name] = setting
        (typical, mixing), states["blending"] = self._typical(score), self.blending
        states["k"], states["typical"], states["typical_mixing"] = k, typical, mixing
        states["heat"] = typical * self.hot * math.sqrt(k) * self.cooling**progress
        states["seed"] = rng.integers(2**63, size=len(dealt))
        states["frozen"] = self.frozen
        evenly = np.full(len(dealt), 1 / len(dealt))
        room = max(self.suppressible - score.suppressed - score.blank, 0)
        states["room"] = rng.multinomial(room, evenly) + [(homes == 0).sum() for _, homes in dealt]
        limit = self.problem.requirement.max_average_risk
        states["risk_limit"] = limit or 0.0
        risk_room = math.inf if limit is None else max(limit * kept - score.risk, 0.0)
        states["risk_room"] = risk_room / len(dealt)
        return states


def _refine(operator: LocalRecoding, block: blocks.Block, prices: Prices) -> tuple[Codes, int]:
    """The prices come with the task, since steering changes them."""
    return blocks.refine(prices, operator.rows, operator.rules, operator.shares, block)


def _coded(problem: Problem, order: list[int]) -> tuple[Rows, Rules]:
    """The target's labels are left out: classes follow the teacher's predictions alone."""
    predicts = "accuracy" in problem.objective or "classification" in problem.objective
    rows, rules = replace(problem, objective={"accuracy" if predicts else "loss": 1.0}).coded()
    codes = rows.codes[order]
    for own, place in zip(codes, order, strict=True):
        if problem.columns[place].kind == "set":  # So that a cut can part common and rare values.
            own[:] = np.argsort(np.argsort(-problem.columns[place].feature.counts, kind="stable"))[
                own
            ]
    return rows._replace(codes=codes), rules


def _shares(rows: Rows, rules: Rules) -> Floats:
    """Each slot's share of its tallied column."""
    shares = np.zeros(rules.first_slot[-1])
    for slots in rows.tallied:
        known = slots[slots >= 0]
        shares += np.bincount(known, minlength=len(shares)) / max(len(known), 1)
    return shares
