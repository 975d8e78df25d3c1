"""Bounds from Cyffers & Bellet 2022, as labelled comparisons. No guarantee rests on them."""

from __future__ import annotations

import math
from typing import Any

from anonopt.privacy.network.responses import response_epsilon
from anonopt.privacy.network.study import Account, Study

_LABEL = (
    "Cyffers & Bellet 2022, for the same noise. It does not cover publishing the result, and it is "
    "a comparison, not a guarantee. null means that its conditions are not met."
)


def comparison(study: Study, account: Account, task: str) -> dict[str, Any]:
    return {"epsilon": _published_epsilon(study, account, task), "source": _LABEL}


def advanced_composition(epsilon: float, uses: float, slack: float) -> float:
    """ε after `uses` uses of an ε-private step, for `slack` more δ."""
    spread = epsilon * math.sqrt(2 * uses * math.log(1 / slack))
    return spread + uses * epsilon * math.expm1(epsilon)


def visit_bound(hops: float, users: int, failure: float) -> float:
    """The visits that one user exceeds with chance `failure` at most (Chernoff)."""
    return hops / users + math.sqrt(3 * hops / users * math.log(1 / failure))


def complete_sum_bound(step: float, users: int, hops: float, visits: float, slack: float) -> float:
    """A sum on the complete graph, each hop being `step`-private, with `step` below 1."""
    return advanced_composition(3 * step / math.sqrt(users), visits + hops / users, slack)


def ring_sum_bound(z: float, rounds: int, delta: float) -> float | None:
    step = _classic_epsilon(z, delta / (2 * rounds))
    return _composed(step, rounds, delta / 2) if step < 1 else None


def ring_histogram_bound(answer: float, users: int, rounds: int, delta: float) -> float | None:
    """Shuffled answers that are each `answer`-private."""
    round_delta = delta / (2 * rounds)
    if answer > 0.5 or users < 1000 or round_delta > 0.01:
        return None
    return _composed(12 * answer * math.sqrt(math.log(1 / round_delta) / users), rounds, delta / 2)


def walk_sgd_bound(z: float, users: int, contributions: int, delta: float) -> float:
    """The divergence K α ln n / (z² n), at the best order that α (α − 1) ≤ 2 z² allows."""
    slope = contributions * math.log(users) / (z * z * users)
    order = min((1 + math.sqrt(1 + 8 * z * z)) / 2, 1 + math.sqrt(math.log(1 / delta) / slope))
    return slope * order + math.log(1 / delta) / (order - 1)


def _published_epsilon(study: Study, account: Account, task: str) -> float | None:
    users, cap, delta = study.users, account.contributions, study.delta
    if account.accountant == "ring":
        return ring_sum_bound(account.z, cap, delta)
    if account.accountant == "blanket":
        answer = response_epsilon(account.gamma, account.options)
        return ring_histogram_bound(answer, users, cap, delta)
    if (account.accountant, study.topology, study.colluders) != ("walk", "complete", 1):
        return None
    if task == "sgd":
        return walk_sgd_bound(account.z, users, cap, delta)
    step = _classic_epsilon(account.z, delta / (2 * (cap + account.hops / users)))
    return complete_sum_bound(step, users, account.hops, cap, delta / 2) if step < 1 else None


def _classic_epsilon(z: float, delta: float) -> float:
    """The textbook Gaussian bound, which holds only where it is below 1."""
    return math.sqrt(2 * math.log(1.25 / delta)) / z


def _composed(step: float, rounds: int, slack: float) -> float:
    return min(advanced_composition(step, rounds, slack), rounds * step)
