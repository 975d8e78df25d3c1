"""Walks on any graph, accounted for by the worst pair of a user and its observers."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from anonopt.kernels.compiling import kernel
from anonopt.privacy.network.walk import Delays, Floats

# Multiplications to spend. A larger graph is followed for fewer steps, which only raises ε.
_WORK = 6e9
_LEAST_STEPS, _MOST_STEPS = 4, 128
_BLOCK_CELLS = 4_000_000


def metropolis_weights(users: int, edges: NDArray[np.int64]) -> sparse.csr_array:
    """Symmetric hand-over chances: 1 / (1 + the larger degree) on an edge, the rest to oneself."""
    edges = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]], axis=1), axis=0)
    degrees = np.bincount(edges.ravel(), minlength=users)
    chances = 1 / (1 + degrees[edges].max(axis=1))
    one_way = sparse.csr_array((chances, (edges[:, 0], edges[:, 1])), shape=(users, users))
    moves = one_way + one_way.T
    return sparse.csr_array(moves + sparse.diags_array(1 - moves.sum(axis=1)))


def worst_delays(weights: sparse.csr_array, colluders: int = 1) -> Delays:
    """Delays that are at least as short as those of every user under every set of observers.

    For each t, this takes the greatest chance, over all pairs, that a token leaving u has reached
    u or the observer within t steps. With colluders it adds up the most dangerous observers.
    """
    users = weights.shape[0]
    affordable = min((_WORK / 2) ** 0.5 / users, _WORK / (2 * users * weights.nnz))
    horizon = int(np.clip(affordable, _LEAST_STEPS, _MOST_STEPS))
    blocks = np.array_split(np.arange(users), -(-users * users * horizon // _BLOCK_CELLS))
    returns = np.hstack([_powers(weights, b, horizon)[np.arange(len(b)), :, b].T for b in blocks])
    returns = np.ascontiguousarray(returns)
    within = np.zeros(horizon)
    for block in blocks:
        for user, reach in zip(block, _powers(weights, block, horizon), strict=True):
            alone, added = _first_arrivals(user, reach, returns)
            worst = np.partition(added, -colluders, axis=1)[:, -colluders:]
            within = np.maximum(within, alone + worst.sum(axis=1))
    within = np.minimum(np.maximum.accumulate(within), 1)
    return Delays.of(np.diff(within, prepend=0))


def _powers(weights: sparse.csr_array, starts: NDArray[np.intp], horizon: int) -> Floats:
    """Entry [i, t, v] is the chance that a walk from `starts[i]` is at v after t + 1 steps."""
    reach = np.empty((len(starts), horizon, weights.shape[0]))
    position = np.zeros((weights.shape[0], len(starts)))
    position[starts, np.arange(len(starts))] = 1
    for step in range(horizon):
        position = weights @ position
        reach[:, step] = position.T
    return reach


@kernel
def _first_arrivals(user: int, reach: Floats, returns: Floats) -> tuple[Floats, Floats]:
    """The chance of a return to `user` within t steps, and what each observer v adds to it.

    Renewal: a walk that is at u or v now either has just reached the pair, or reached it earlier
    and went on from there. The weights are symmetric, so `reach` serves in both directions.
    """
    horizon, users = reach.shape
    back = returns[:, user].copy()
    at_user, at_observer = np.empty((horizon, users)), reach.copy()
    for now in range(horizon):
        at_user[now] = returns[now, user]
        home, away = at_user[now], at_observer[now]
        for first in range(now):
            since = now - first - 1
            again, across, stays = returns[since, user], reach[since], returns[since]
            was_home, was_away = at_user[first], at_observer[first]
            back[now] -= back[first] * again
            for v in range(users):
                home[v] -= was_home[v] * again + was_away[v] * across[v]
            for v in range(users):
                away[v] -= was_home[v] * across[v] + was_away[v] * stays[v]
        home[user], away[user] = back[now], 0.0
    added, so_far = np.empty((horizon, users)), np.zeros(users)
    for now in range(horizon):
        for v in range(users):
            so_far[v] += at_user[now, v] + at_observer[now, v] - back[now]
            added[now, v] = max(so_far[v], 0.0)
    return np.cumsum(back), added
