"""The exact Gaussian mechanism (Balle & Wang 2018): σ from ε, and ε from σ.

dp-accounting takes about a second to import, so it is loaded on first use.
"""

from __future__ import annotations

import math

import numpy as np

from anonopt.errors import InputError

#: Solved noise is raised by this factor, so that a root finder's last digits, and the rounding of
#: values to the noise's grid, fall on the safe side.
MARGIN = 1 + 1e-8
LEAST_EPSILON, GREATEST_EPSILON = 1e-3, 1e6
LEAST_DELTA = 1e-100


def check_budget(epsilon: float, delta: float) -> None:
    """Refuse an (ε, δ) that means nothing, or that the accountants cannot compute with."""
    if not epsilon > 0:
        raise InputError(f"epsilon is {epsilon:g}, but it must be greater than 0; 1 is usual.")
    if not LEAST_EPSILON <= epsilon <= GREATEST_EPSILON:
        raise InputError(
            f"epsilon is {epsilon:g}, but it must lie between {LEAST_EPSILON:g} and "
            f"{GREATEST_EPSILON:g}; 1 is usual."
        )
    check_delta(delta)


def check_delta(delta: float) -> None:
    if not 0 < delta < 1:
        raise InputError(
            f"delta is {delta:g}, but it must lie strictly between 0 and 1; 1e-6 is usual."
        )
    if delta < LEAST_DELTA:
        raise InputError(f"delta is {delta:g}, but the least that is supported is {LEAST_DELTA:g}.")


def gaussian_sigma(epsilon: float, delta: float, sensitivity: float = 1.0) -> float:
    """The least standard deviation that makes a value of this L2 sensitivity (ε, δ)-private."""
    from dp_accounting import get_sigma_gaussian

    check_budget(epsilon, delta)
    _check_sensitivity(sensitivity)
    with np.errstate(divide="ignore"):  # Its bracket may reach a δ of exactly 0.
        return float(get_sigma_gaussian(epsilon, delta)) * MARGIN * sensitivity


def gaussian_epsilon(sigma: float, delta: float, sensitivity: float = 1.0) -> float:
    """The least ε that noise of this standard deviation gives; infinite for no noise."""
    from dp_accounting import get_epsilon_gaussian

    check_delta(delta)
    _check_sensitivity(sensitivity)
    if not sigma >= 0:
        raise InputError(f"sigma is {sigma:g}, but a standard deviation cannot be negative.")
    with np.errstate(divide="ignore"):
        return float(get_epsilon_gaussian(sigma / sensitivity, delta))


def _check_sensitivity(sensitivity: float) -> None:
    if not 0 < sensitivity < math.inf:
        raise InputError(f"The sensitivity is {sensitivity:g}, but it must be finite and above 0.")
