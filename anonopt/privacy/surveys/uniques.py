"""How many of a sample's unique rows are unique in the population too, by two models.

A model that cannot be fitted gives None, never 0.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.optimize import minimize
from scipy.special import exprel, gammaln

from anonopt.tables.distinct import number_rows

_MOST_DISCOUNT, _MOST_LOG_STRENGTH = 0.9999, 20.0
#: A row that is alone in a margin is fitted by itself, and so seems common. With more of the
#: unique rows like that, the log-linear model understates the risk too much to be reported.
_MOST_SELF_FITTED = 0.25


def pitman(sizes: np.ndarray, population: float) -> dict[str, float] | None:
    """From the classes' sizes, by Pitman's partition model at its greatest likelihood."""
    rows, classes = int(sizes.sum()), len(sizes)
    if classes in (1, rows):  # The likelihood then has no maximum.
        return None
    size, count = np.unique(sizes, return_counts=True)
    earlier = np.arange(classes - 1)

    def cost(point: np.ndarray) -> float:
        # The second parameter is ln(θ + α), which is free where θ itself must stay above -α.
        alpha, strength = point[0], np.exp(point[1])
        opened = np.log(strength + alpha * earlier).sum()
        joined = count @ (gammaln(size - alpha) - gammaln(1 - alpha))
        return gammaln(strength - alpha + rows) - gammaln(strength - alpha + 1) - opened - joined

    bounds = [(0, _MOST_DISCOUNT), (-_MOST_LOG_STRENGTH, _MOST_LOG_STRENGTH)]
    fit = minimize(cost, [0.5, np.log(classes)], method="Nelder-Mead", bounds=bounds)
    if not fit.success or fit.x[0] >= _MOST_DISCOUNT or abs(fit.x[1]) >= _MOST_LOG_STRENGTH:
        return None
    alpha, theta = fit.x[0], np.exp(fit.x[1]) - fit.x[0]
    # The chance that one person of the population is in a class alone.
    alone = np.exp(
        gammaln(theta + alpha + population - 1)
        - gammaln(theta + population)
        + gammaln(theta + 1)
        - gammaln(theta + alpha)
    )
    return {
        "population_uniques": float(min(rows * alone, (sizes == 1).sum())),
        "in_whole_population": float(population * alone),
    }


def log_linear(
    keys: Sequence[np.ndarray], weights: np.ndarray, is_unique: np.ndarray
) -> dict[str, float] | None:
    """From each key's codes, by the tree of two-way margins that fits best (Chow and Liu)."""
    if (chances := log_linear_chances(keys, weights, is_unique)) is None:
        return None
    alone, matched = chances
    return {"population_uniques": float(alone.sum()), "expected_matches": float(matched.sum())}


def log_linear_chances(
    keys: Sequence[np.ndarray], weights: np.ndarray, is_unique: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each unique row's chances of being unique in the population, and of being matched."""
    shares = weights / weights.sum()
    log_chance = np.sum([_log_share(codes, shares) for codes in keys], axis=0)
    self_fitted = np.any([np.bincount(codes)[codes] == 1 for codes in keys], axis=0)
    for one, other in _tree(keys, shares):
        pairs = number_rows([one, other], len(shares))
        log_chance += _association(one, other, shares)
        self_fitted |= np.bincount(pairs)[pairs] == 1
    if self_fitted[is_unique].sum() > _MOST_SELF_FITTED * is_unique.sum():
        return None
    # The people outside the sample who are expected in each unique row's class.
    others = (weights.sum() * np.exp(log_chance) * np.maximum(1 - 1 / weights, 0))[is_unique]
    return np.exp(-others), exprel(-others)


def _log_share(codes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.log(np.bincount(codes, shares)[codes])


def _association(one: np.ndarray, other: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each row, the pointwise mutual information of its two values."""
    pairs = number_rows([one, other], len(shares))
    return _log_share(pairs, shares) - _log_share(one, shares) - _log_share(other, shares)


def _tree(
    keys: Sequence[np.ndarray], shares: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The spanning tree of the greatest mutual information, by Kruskal's rule."""
    pairs, part = list(combinations(range(len(keys)), 2)), np.arange(len(keys))
    pairs.sort(key=lambda pair: -shares @ _association(keys[pair[0]], keys[pair[1]], shares))
    for one, other in pairs:
        if part[one] != part[other]:
            part[part == part[one]] = part[other]
            yield keys[one], keys[other]
