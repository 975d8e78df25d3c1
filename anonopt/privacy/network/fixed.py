"""Exposure when nothing about the route is random. The loss is Gaussian, with μ² = exposure / z².

These show why SGD on a ring and gossip averaging are no better than local privacy: their worst
pair's exposure is that of a contribution made in public.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction

import numpy as np
from scipy.optimize import isotonic_regression


def schedule_exposure(windows: Iterable[Sequence[int]]) -> float:
    """For SGD. A window is the hops between two of the observer's visits, with 1 for u's own."""
    return float(sum(np.sum(isotonic_regression(window).x ** 2) for window in windows))


def gossip_exposures(
    weights: Sequence[Sequence[Fraction]], observer: int, rounds: int
) -> list[Fraction]:
    """For each user, the share of its noisy value that the observer's messages determine.

    Messages share their noise, so they do not compose as independent releases. This projects onto
    what they span, in exact arithmetic because their rank is ill-conditioned.
    """
    matrix = np.array(weights, dtype=object)
    users = np.arange(len(matrix))
    heard = np.eye(len(matrix), dtype=int).astype(object)[matrix[observer] != 0]
    basis: list[np.ndarray] = []
    for _ in range(rounds):
        for message in heard:
            rest = np.where(users == observer, 0, message) * Fraction(1)
            for known in basis:
                rest = rest - known * (rest @ known / (known @ known))
            if any(rest):
                basis.append(rest)
        heard = heard @ matrix
    return [sum((b[user] ** 2 / (b @ b) for b in basis), Fraction(0)) for user in users]
