"""Let the user's model correct the cheap accuracy score.

The cheap score knows what a plan's classes keep of the target, but not how a model that is trained
on their labels does on raw rows. So the model is fitted on the best plan, and detail gets a higher
price in the columns along which it errs. The plan is refined at those prices, and fitted again.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from anonopt.engine.operator import Plan, Spread
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.measures import draws, plain_costs
from anonopt.operators.generalization.problem import Problem
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.utility.critic import Critic
from anonopt.utility.features import Floats

#: The corrections that one round tries. It is fixed, so that `jobs` makes no difference.
TRIALS = 4
#: A column's price rises by about this many times the bias that it causes.
GAIN = 10.0
#: The deviation of the logarithm of a price's random factor.
SPREAD = 0.6
#: With fewer rows to tune on, one fit could not tell a better plan from a luckier one.
LEAST_ROWS = 2000


class Correction(NamedTuple):
    """The accuracy cost becomes `trust` x the cheap score + each column's `price` x its blur."""

    trust: float
    prices: Floats

    @classmethod
    def of(cls, plan: Plan) -> Correction | None:
        """The one that a steered plan was made under."""
        stored = plan.detail.get("correction")
        return None if stored is None else cls(float(stored[0]), stored[1:])


class Steerable(Protocol):
    problem: Problem

    def recode(self, plan: Plan) -> Recoded: ...

    def evaluate(self, genomes: Genomes) -> Scores: ...

    def polished(self, plan: Plan, correction: Correction, seed: int) -> tuple[Plan, Scores]: ...


class _Trial(NamedTuple):
    """`cost` is the objective, with the model's own accuracy cost in place of the cheap one."""

    plan: Plan
    scores: Scores
    correction: Correction
    cost: float
    bias: Floats


def steer(operator: Steerable, plan: Plan, seed: int, spread: Spread) -> tuple[Plan, Scores]:
    """One round. The plan that wins carries, in its detail, all that the next round needs."""
    rng, detail = np.random.default_rng(seed), plan.detail
    if (correction := Correction.of(plan)) is None:
        ((best, raw_misses),) = spread(_begin, [(plan, seed)])
    else:
        scores, raw_misses = Scores.unpacked(detail["scores"]), detail["raw_misses"]
        best = _Trial(plan, scores, correction, float(detail["cost"]), detail["bias"])
    importance = _critic(operator, raw_misses).importance()
    tasks = [
        (best.plan, _varied(best, importance, rng), int(rng.integers(2**32)), raw_misses)
        for _ in range(TRIALS)
    ]
    best = min([best, *filter(None, spread(_try, tasks))], key=lambda trial: trial.cost)
    remembered = {
        "correction": np.array([best.correction.trust, *best.correction.prices]),
        "scores": best.scores.packed(),
        "cost": np.array(best.cost),
        "bias": best.bias,
        "raw_misses": raw_misses,
    }
    return Plan(best.plan.genome, {**best.plan.detail, **remembered}), best.scores


def _varied(best: _Trial, importance: Floats, rng: np.random.Generator) -> Correction:
    """The weight that the cheap score loses goes to the columns' prices, by their importance.

    A cell that is drawn at random is off by twice its column's variance, and so is priced twice.
    """
    old = best.correction
    trust = min(old.trust * np.exp(rng.normal(-SPREAD, 2 * SPREAD)), 1.0)
    prices = old.prices + max(old.trust - trust, 0.0) * 2 * importance
    prices = prices + GAIN * rng.random() * best.bias
    return Correction(trust, prices * np.exp(rng.normal(0, SPREAD, len(prices))))


def _critic(operator: Steerable, raw_misses: Floats | None = None) -> Critic:
    prediction, names = operator.problem.prediction, operator.problem.qi
    assert prediction is not None
    if raw_misses is None:
        return Critic.fitted(prediction, names)
    return Critic(prediction, names, raw_misses)


def _begin(operator: Steerable, task: tuple[Plan, int]) -> tuple[_Trial, Floats]:
    """Fit the model on the raw table, and on the search's best plan with no correction."""
    (plan, seed), critic = task, _critic(operator)
    none = Correction(1.0, np.zeros(len(critic.names)))
    polished, scores = operator.polished(plan, none, seed)
    if not scores.feasible[0]:
        polished, scores = plan, operator.evaluate(plan.genome[None])
    return _judged(operator, critic, polished, scores, none), critic.raw_misses


def _try(operator: Steerable, task: tuple[Plan, Correction, int, Floats]) -> _Trial | None:
    plan, correction, seed, raw_misses = task
    plan, scores = operator.polished(plan, correction, seed)
    if not scores.feasible[0]:
        return None
    return _judged(operator, _critic(operator, raw_misses), plan, scores, correction)


def _judged(
    operator: Steerable, critic: Critic, plan: Plan, scores: Scores, correction: Correction
) -> _Trial:
    problem, recoded = operator.problem, operator.recode(plan)
    accuracy, bias = critic.critique(draws(problem, recoded), recoded.kept)
    costs = plain_costs(problem, recoded) | {"accuracy": accuracy}
    cost = sum(weight * costs[name] for name, weight in problem.objective.items())
    return _Trial(plan, scores, correction, cost, bias)
