"""A budget in zero-concentrated differential privacy (Bun & Steinke 2016), and its ledger.

Neighbouring tables differ by one person, added or removed. Costs in ρ add up, and so do the small
chances δ that a threshold lets a value through. Each cost may be chosen after seeing earlier
answers, so long as the totals are fixed beforehand (Whitehouse et al. 2023).
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from anonopt.errors import VerificationError
from anonopt.privacy.gaussian import MARGIN
from anonopt.privacy.noise import Randomness

Counts = NDArray[np.int64]

#: A value that fewer people hold is never named, whatever the noise.
LEAST_HOLDERS = 2
#: Every Rényi order gives a true bound, so a grid of them can only err on the safe side.
_ORDERS = 1 + np.geomspace(1e-4, 1e7, 20_000)


def rho_for(epsilon: float, delta: float) -> float:
    """The greatest ρ that gives (ε, δ)-differential privacy."""
    return float(np.max((epsilon - _conversion(delta)) / _ORDERS)) / MARGIN


def epsilon_for(rho: float, delta: float) -> float:
    return max(float(np.min(rho * _ORDERS + _conversion(delta))), 0.0)


def _conversion(delta: float) -> NDArray[np.float64]:
    """What ε exceeds the Rényi divergence by, at each order (Canonne, Kamath & Steinke 2020)."""
    return np.log1p(-1 / _ORDERS) - np.log(delta * _ORDERS) / (_ORDERS - 1)


@dataclass(frozen=True)
class Draw:
    """One use of the private rows, with the parameter that its sampler was given.

    sensitivity:  how far one person can move the counts (in length), or any one score
    parameter:    the noise's variance; for a choice, the rate at which a score raises the chance
    threshold:    the noisy count that a value needed to be named
    """

    kind: Literal["counts", "people", "values", "choice"]
    about: str
    sensitivity: int
    parameter: Fraction
    threshold: int = 0

    @property
    def of_people(self) -> bool:
        """Whether each person was counted once, however many rows they have."""
        return self.kind in ("people", "values")

    @property
    def rho(self) -> float:
        if self.kind == "choice":
            # ε²/8 for the exponential mechanism (Cesar & Rogers 2021).
            return float((2 * self.sensitivity * self.parameter) ** 2 / 8)
        return float(self.sensitivity**2 / (2 * self.parameter))

    @property
    def delta(self) -> float:
        """The chance of naming a value that would have had too few holders without one person."""
        if self.kind != "values":
            return 0.0
        # The discrete Gaussian's tail from m is at most the continuous one's from m - 1.
        return math.erfc((self.threshold - LEAST_HOLDERS - 1) / math.sqrt(2 * self.parameter)) / 2


class Ledger:
    """Draws noise, writes each draw down, and refuses one that the budget does not cover."""

    def __init__(self, rho: float, delta: float, randomness: Randomness) -> None:
        self.rho, self.delta, self.randomness = rho, delta, randomness
        self.draws: list[Draw] = []
        #: By column, the values that a threshold has let through.
        self.named: dict[str, set[str]] = {}
        self._rho_spent = self._delta_spent = 0.0

    @property
    def left(self) -> float:
        return self.rho - self._rho_spent

    def counts(self, about: str, exact: Counts, rho: float, cap: int | None) -> Counts:
        """Counts with noise: of at most `cap` rows a person, or with None of people.

        Which cells there are must not depend on the rows.
        """
        sensitivity = cap or 1
        draw = Draw("counts" if cap else "people", about, sensitivity, _variance(rho, sensitivity))
        self._enter(draw)
        return exact + self.randomness.discrete_gaussian(draw.parameter, len(exact))

    def choice(self, about: str, scores: Counts, rho: float, sensitivity: int) -> int:
        """The position of a high score."""
        rate = Fraction(math.sqrt(2 * rho) / sensitivity / MARGIN)
        self._enter(Draw("choice", about, sensitivity, rate))
        return self.randomness.choose(scores, rate)

    def values(
        self, column: str, holders: Mapping[str, int], rho: float, delta: float
    ) -> dict[str, int]:
        """The values that many people hold, with noisy counts. Each person counts for one value."""
        variance = _variance(rho, 1)
        margin = math.ceil(-NormalDist().inv_cdf(delta / MARGIN) * math.sqrt(variance))
        draw = Draw("values", f"the values of {column}", 1, variance, LEAST_HOLDERS + 1 + margin)
        self._enter(draw)
        # Sorted, since the order in which the values come tells of the rows.
        shared = sorted(value for value, count in holders.items() if count >= LEAST_HOLDERS)
        noise = self.randomness.discrete_gaussian(draw.parameter, len(shared)).tolist()
        noisy = {value: holders[value] + own for value, own in zip(shared, noise, strict=True)}
        named = {value: count for value, count in noisy.items() if count >= draw.threshold}
        self.named.setdefault(column, set()).update(named)
        return named

    def _enter(self, draw: Draw) -> None:
        if draw.rho > self.left or self._delta_spent + draw.delta > self.delta:
            raise VerificationError(f"The privacy budget does not cover {draw.about}.")
        self._rho_spent += draw.rho
        self._delta_spent += draw.delta
        self.draws.append(draw)


def deviation(rho: float, sensitivity: int) -> float:
    """The noise on each count that ρ pays for."""
    return sensitivity / math.sqrt(2 * rho)


def _variance(rho: float, sensitivity: int) -> Fraction:
    return Fraction(deviation(rho, sensitivity) ** 2 * MARGIN)
