"""The bounds of Ghoshal & Sairam (2024) and their relatives. Each states where it holds."""

from __future__ import annotations

import math

from scipy import special, stats

from anonopt.errors import InputError


def norm_bound(n: int, cell: float, record_norm: float) -> float:
    """The paper's bound n·(1 + cell/‖y‖) on the Frobenius norm of the matrix.

    It holds for a positive semidefinite n×n matrix whose *top* eigenvector is the record y, and
    which moves y by at most `cell`. It fails for other matrices: diag(1, 100) leaves (1, 0) where
    it is. Staying under it implies neither a cosine floor nor any privacy.
    """
    if n < 1 or cell < 0 or record_norm <= 0:
        raise InputError("The norm bound needs n ≥ 1, cell ≥ 0 and a record that is not zero.")
    return n * (1 + cell / record_norm)


def distance_probability(m: int, gamma: float, *, orthonormal: bool = True) -> float:
    """A lower bound on the chance that a squared distance stays within a factor e^±gamma.

    It holds for one pair of records under one random matrix, for 0 < gamma < ln 1.5. The matrix
    is orthonormal and scaled by √(n/m), or has independent entries of mean 0 and variance 1/m.
    At small m it is negative, and says nothing. It is not differential privacy.
    """
    _check_dimensions(m, m)
    a, b = _rates(gamma)
    if orthonormal:
        return 1 - 2 * math.sqrt(m) * math.exp(-(m - 1) * a / 4)
    return 1 - 2 * math.exp(-m * b / 4)


def gaussian_distance_probability(m: int, gamma: float) -> float:
    """The exact chance that `distance_probability` bounds, for Gaussian entries: a χ² law."""
    _check_dimensions(m, m)
    _rates(gamma)
    return float(stats.chi2.cdf(m * math.exp(gamma), m) - stats.chi2.cdf(m * math.exp(-gamma), m))


def min_dimension(points: int, gamma: float) -> int:
    """The paper's dimension for `points` records, 9·ln(points)/a + 1, rounded up.

    It puts the orthonormal `distance_probability` above 1/2 for each pair, provided that it comes
    to less than points^4.5/16, which fails for a few points and a small gamma. It does not keep
    all pairs at once, and at the size of a table it is far above the number of columns.
    """
    if points < 2:
        raise InputError("Distances need at least 2 points.")
    return math.ceil(9 * math.log(points) / _rates(gamma)[0] + 1)


def equivalent_dimension(m: int, gamma: float) -> float:
    """The dimension at which independent entries have the bound of `m` orthonormal columns.

    It holds where `distance_probability` does, and stays below 1.243·m.
    """
    _check_dimensions(m, m)
    a, b = _rates(gamma)
    return ((m - 1) * a - 2 * math.log(m)) / b


def expected_cosine(n: int, m: int) -> float:
    """The mean cosine of any record under a Gaussian or random orthonormal matrix, with no noise.

    The mean is over the draw of the matrix: the squared cosine is Beta(m/2, (n − m)/2).
    """
    _check_dimensions(n, m)
    return float(special.poch(m / 2, 0.5) / special.poch(n / 2, 0.5))


def dimension_for_floor(n: int, floor: float, probability: float = 0.95) -> int:
    """The least m at which one record's cosine reaches `floor` with this probability.

    It holds where `expected_cosine` does. No fixed matrix with m < n keeps a floor for all records.
    """
    _check_dimensions(n, 1)
    if not (0 <= floor <= 1 and 0 < probability <= 1):
        raise InputError("The floor and the probability must lie between 0 and 1.")
    enough = (m for m in range(1, n) if stats.beta.sf(floor**2, m / 2, (n - m) / 2) >= probability)
    return next(enough, n)


def kenthapadi_sigma(epsilon: float, delta: float, sensitivity: float = 1.0) -> float:
    """The noise that Kenthapadi et al. (2013) ask for, which holds for delta < 1/2.

    It is here for comparison: releases use the exact, smaller, calibration.
    """
    if not (epsilon > 0 and 0 < delta < 0.5):
        raise InputError("This rule holds for epsilon > 0 and 0 < delta < 1/2.")
    return sensitivity * math.sqrt(2 * (math.log(1 / (2 * delta)) + epsilon)) / epsilon


def _rates(gamma: float) -> tuple[float, float]:
    if not 0 < gamma < math.log(1.5):
        raise InputError(f"gamma is {gamma}, but the bounds hold for 0 < gamma < ln 1.5 = 0.405.")
    h = math.sinh(gamma)
    return h**2 - 2 / 3 * h**3, h**2 - h**3


def _check_dimensions(n: int, m: int) -> None:
    if not 1 <= m <= n:
        raise InputError(f"m is {m}, but it must lie between 1 and n.")
