"""From a search over k to the points of a front, and the point that an accuracy floor allows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from anonopt.operators.base import Operator, Plan, Spread
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.grouping import pack
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.measures import drawn_values, outline
from anonopt.operators.generalization.problem import Problem
from anonopt.runs.budget import Budget
from anonopt.runs.front_file import Point
from anonopt.runs.optimize import Outcome

MOST_POINTS = 100
#: With no budget, each point of a local front gets this many rounds of improvement.
ROUNDS = 20
#: Accuracy is taken not to rise with k by more than this many standard errors.
STANDARD_ERRORS = 3
_ROUND_KS = (1, 1.5, 2, 2.5, 3, 4, 5, 7.5)


@dataclass(frozen=True)
class Candidate:
    plan: Plan
    k: int
    cost: float


def candidates(outcome: Outcome) -> list[Candidate]:
    """The search's front in order of k, thinned to those that serve round or evenly spread ks."""
    costs, ks = outcome.front_scores.objectives[:, 0], _ks(outcome.front_scores.objectives)
    distinct, places = np.unique(ks, return_index=True)
    if len(distinct) > MOST_POINTS:
        rounds = round_ks(distinct[0], distinct[-1])
        spread = np.geomspace(distinct[0], distinct[-1], max(MOST_POINTS - len(rounds), 2))
        places = places[np.unique(np.searchsorted(distinct, [*rounds, *spread.astype(int)]))]
    return [Candidate(Plan(outcome.front[at]), int(ks[at]), float(costs[at])) for at in places]


def round_ks(least: int, greatest: int) -> list[int]:
    """The ends, and between them the ks that people ask for: 2, 3, 4, 5, 10, 15, 20, 25, 30, …"""
    steps = (step * 10**power for power in range(len(str(greatest))) for step in _ROUND_KS)
    return sorted(
        {least, greatest, *(int(k) for k in steps if k % 1 == 0 and least < k < greatest)}
    )


def improved(
    operator: Operator, found: Sequence[Candidate], budget: Budget, seed: int, spread: Spread
) -> list[Candidate]:
    """A local recoding's points at round ks, each refined in turn until the budget is used."""
    best, start = [], budget.used()
    for k in round_ks(found[0].k, found[-1].k):
        above = next(candidate for candidate in found if candidate.k >= k)
        genome = np.append(above.plan.genome[:-1], k)
        scores = operator.evaluate(genome[None])
        own = Candidate(Plan(genome), k, float(scores.objectives[0, 0]))
        best.append(own if scores.feasible[0] else above)
    plans, turn = [candidate.plan for candidate in best], 0
    while budget.used() < 1 and (budget.is_set or turn < ROUNDS * len(best)):
        place, done = turn % len(best), turn / (ROUNDS * len(best))
        if budget.is_set:
            done = (budget.used() - start) / (1 - start)
        own_seed = int(np.random.SeedSequence([seed, turn]).generate_state(1)[0])
        step = operator.improve(plans[place], done, own_seed, spread)
        if budget.affordable(step.evaluations) < step.evaluations:
            break
        budget.spent += step.evaluations
        plans[place], turn, cost = step.plan, turn + 1, float(step.scores.objectives[0, 0])
        if step.scores.feasible[0] and cost < best[place].cost:
            best[place] = Candidate(step.plan, best[place].k, cost)
    return best


def settled(
    operator: Operator, generalization: Generalization, found: Sequence[Candidate]
) -> dict[int, tuple[Point, bytes]]:
    """By k, the points that no other beats. A point's k is counted, and may exceed its gene's."""
    problem, genes = generalization.problem, len(generalization.space)
    points = []
    for candidate in found:
        plan = Plan(candidate.plan.genome[:genes], candidate.plan.detail)
        recoded = generalization.recode(plan)
        figures = outline(problem, recoded)
        figures["k"] = min(figures["k"], problem.greatest_k or candidate.k)
        if operator is not generalization:
            settings = list(operator.space.decode(candidate.plan.genome).items())[genes:]
            figures["projection"] = {name.partition(".")[2]: value for name, value in settings}
        points.append((Point(cost=candidate.cost, **figures), pack(generalization, plan, recoded)))
    front, cheapest = {}, math.inf
    for point, packed in sorted(points, key=lambda pair: (-pair[0].k, pair[0].cost)):
        if point.cost < cheapest:
            front[point.k], cheapest = (point, packed), point.cost
    return dict(sorted(front.items()))


def validation_accuracy(problem: Problem, recoded: Recoded) -> float:
    """The real classifier's accuracy over the validation folds. The test rows play no part."""
    prediction = problem.prediction
    assert prediction is not None
    labels = prediction.target.codes[prediction.tuning]
    majority_errors = max(len(labels) - np.bincount(labels).max(), 1)
    cost = prediction.validation_cost(drawn_values(problem, recoded), recoded.kept)
    return 1 - round(cost * majority_errors) / len(labels)


def greatest_accurate(
    ks: Sequence[int], accuracy: Callable[[int], float], floor: float, rows: int
) -> int | None:
    """The greatest k whose accuracy reaches the floor.

    Accuracy falls with k only roughly, and each figure costs three fits. So bisection skips the ks
    that are clearly below the floor, and the rest are tried from the top.
    """
    clearly_below = floor - STANDARD_ERRORS * math.sqrt(floor * (1 - floor) / rows)
    low, high, middle = -1, len(ks), len(ks) - 1
    while high - low > 1:
        low, high = (low, middle) if accuracy(ks[middle]) < clearly_below else (middle, high)
        middle = (low + high) // 2
    return next((k for k in reversed(ks[: low + 1]) if accuracy(k) >= floor), None)


def _ks(objectives: np.ndarray) -> np.ndarray:
    return np.rint(np.exp(-objectives[:, 1])).astype(int)
