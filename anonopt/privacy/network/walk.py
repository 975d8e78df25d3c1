"""The walk accountant: privacy amplification by iteration, averaged over a token's random route.

Give the observers the whole route, and the token whenever it reaches them or the user u. Each of
u's contributions is then seen after t noisy steps, which costs α / (2 z² t) in Rényi divergence
(Feldman, Mironov, Talwar & Thakurta 2018), and the delays t are independent.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ORDERS = np.concatenate([np.arange(11, 110) / 10, np.arange(11, 257), [384, 512, 768, 1024]])
_STEP_RATIO = 1.07
# dp-accounting reads a divergence that has been rounded to zero, or below it, as ε = 0.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Delays:
    """How many noisy steps cover a contribution: `steps[i]` with probability `chances[i]`."""

    steps: Floats
    chances: Floats

    @classmethod
    def of(cls, chances: Floats) -> Delays:
        """From the chances of 1, 2, ... steps; what they leave goes to the step after the last.

        Long delays are shared between neighbours on a geometric ladder, keeping the mean of 1/t.
        The cost is convex in 1/t, so this can only raise it, and a few hundred terms are left.
        """
        chances = np.append(chances, max(1 - chances.sum(), 0.0))
        last = len(chances)
        rungs = np.geomspace(1, last, math.ceil(math.log(last, _STEP_RATIO)) + 1)
        steps = np.unique(np.rint(rungs))
        firsts = steps.astype(int) - 1
        mass = np.add.reduceat(chances, firsts)
        moment = np.add.reduceat(chances / np.arange(1, last + 1), firsts)
        moved = (mass / steps - moment)[:-1] / -np.diff(1 / steps)
        moved = np.clip(moved, 0, mass[:-1])
        mass[:-1] -= moved
        mass[1:] += moved
        return cls(steps[mass > 0], mass[mass > 0])


def complete_delays(users: int, colluders: int = 1) -> Delays:
    """On the complete graph each hop reaches u or an observer with the same chance."""
    chance = min((colluders + 1) / users, 1.0)
    return Delays.of(chance * (1 - chance) ** np.arange(math.ceil(20 / chance) - 1))


def walk_divergences(
    z: float, delays: Delays, contributions: int, closing: int | None, orders: Floats = ORDERS
) -> Floats:
    """The Rényi divergence at each order.

    `closing` is the number of noise-only hops before the result is published, or None if it is not.
    """
    exponents = np.outer(orders * (orders - 1) / (2 * z * z), 1 / delays.steps)
    exponents += np.log(delays.chances)
    peak = exponents.max(axis=1)
    # Terms are floored, which rounds up and spares the processor its slow subnormal numbers.
    terms = np.exp(np.maximum(exponents - peak[:, None], -100))
    log_moment = np.maximum(peak + np.log(terms.sum(axis=1)), 0) + _ROUNDING
    published = 0 if closing is None else orders / (2 * z * z * (closing + 1))
    return contributions * log_moment / (orders - 1) + published


def walk_epsilon(
    z: float, delta: float, delays: Delays, contributions: int, closing: int | None
) -> float:
    """ε by this accountant alone; the local figure always holds too, and may be smaller."""
    return renyi_epsilon(walk_divergences(z, delays, contributions, closing), delta)


def renyi_epsilon(divergences: Floats, delta: float) -> float:
    from dp_accounting.rdp import compute_epsilon

    return float(compute_epsilon(ORDERS.tolist(), divergences.tolist(), delta)[0])
