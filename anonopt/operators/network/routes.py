"""Who holds the token at each hop. A route never depends on anybody's rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from anonopt.errors import RequirementError
from anonopt.kernels.compiling import kernel
from anonopt.operators.network.options import MOST_HOPS
from anonopt.privacy.network.study import Account, Study
from anonopt.privacy.noise import Randomness

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
#: A plan: each gene's value, by its name.
Values = Mapping[str, Any]


def ring_route(users: int, hops: int) -> Integers:
    return np.arange(hops, dtype=np.int64) % users


def route(study: Study, hops: int, randomness: Randomness, after: int | None = None) -> Integers:
    """The holders of `hops` hops. On a graph they follow on from the user `after`."""
    if study.topology == "ring":
        return ring_route(study.users, hops)
    if study.weights is None:
        return randomness.integers(study.users, hops)
    # The weights keep a uniform holder uniform, so no user is favoured by the start.
    start = int(randomness.integers(study.users, 1)[0]) if after is None else after
    weights = study.weights
    return _follow(start, weights.indptr, weights.indices, weights.data, randomness.uniform(hops))


def counting_route(study: Study, account: Account, randomness: Randomness) -> Integers:
    """The route of a sum or a histogram, its closing hops included.

    On a given graph, users' chances of being reached differ and would bias the result. So there
    the token goes on until everybody has made all their contributions.
    """
    if study.weights is None:
        return route(study, account.hops + account.closing, randomness)
    holders = route(study, 4 * study.users * account.contributions, randomness)
    while np.bincount(holders, minlength=study.users).min() < account.contributions:
        if 2 * len(holders) > MOST_HOPS:
            raise RequirementError(
                f"A walk on this graph had not reached every user after {len(holders):,} hops. "
                "Add edges between its distant parts, or use --trust local."
            )
        holders = np.append(holders, route(study, len(holders), randomness, int(holders[-1])))
    last = np.flatnonzero(visit_numbers(holders, study.users) < account.contributions)[-1]
    closing = route(study, account.closing, randomness, int(holders[last]))
    return np.append(holders[: last + 1], closing)


def contributing(holders: Integers, users: int, account: Account) -> NDArray[np.bool_]:
    """The hops at which the holder is under its cap and the closing step has not begun."""
    allowed = visit_numbers(holders, users) < account.contributions
    allowed[len(holders) - account.closing :] = False
    return allowed


def coverage(study: Study, account: Account) -> tuple[float, float]:
    """The mean and variance of the share of its contributions that a user gets to make."""
    if not account.hops or study.topology != "complete":
        return 1.0, 0.0
    visits = np.arange(account.contributions)
    short = binom.pmf(visits, account.hops, 1 / study.users)
    missed = 1 - visits / account.contributions
    return float(1 - short @ missed), float(short @ missed**2 - (short @ missed) ** 2)


@kernel
def visit_numbers(holders: Integers, users: int) -> Integers:
    """How often each hop's holder has had the token before."""
    seen = np.zeros(users, np.int64)
    numbers = np.empty(len(holders), np.int64)
    for hop, holder in enumerate(holders):
        numbers[hop] = seen[holder]
        seen[holder] += 1
    return numbers


@kernel
def _follow(
    holder: int, firsts: Integers, neighbours: Integers, chances: Floats, draws: Floats
) -> Integers:
    holders = np.empty(len(draws), np.int64)
    for hop, draw in enumerate(draws):
        edge = firsts[holder]
        while edge < firsts[holder + 1] - 1 and draw >= chances[edge]:
            draw -= chances[edge]
            edge += 1
        holder = neighbours[edge]
        holders[hop] = holder
    return holders
