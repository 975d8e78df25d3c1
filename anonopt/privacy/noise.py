"""Randomness for a release. It comes from the operating system, and no seed can reach it.

Floating-point noise can leak the value under it through its lowest bits (Mironov 2012). So noise
lies on a grid far finer than σ, and a value is rounded to that grid before the two are added: the
sum then depends on the value only as the proofs say. OpenDP, if it is installed, samples the grid's
discrete Gaussian exactly; otherwise a floating-point Gaussian with full tails is rounded to it.

Counts need no grid: their noise, and private choices, are drawn in whole numbers by `discrete`.
"""

from __future__ import annotations

import importlib.util
import math
import os
import random
import threading
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from anonopt.privacy import discrete

_GRID_BITS = 40
_OPENDP_BATCH = 4096
_features_lock = threading.Lock()


def add_gaussian(values: ArrayLike, sigma: float) -> NDArray[np.float64]:
    """`values` with independent release noise of standard deviation `sigma` on each entry."""
    exact = np.asarray(values, dtype=float)
    return on_grid(exact, sigma) + SystemRandomness().gaussian(sigma, exact.shape)


def noise_statement() -> str:
    """The datasheet's sentence on where Gaussian noise came from."""
    if has_opendp():
        return (
            "The noise was drawn by OpenDP's floating-point-safe sampler, with randomness from the "
            "operating system; the proofs assume exact arithmetic in the steps around it."
        )
    return (
        "The noise was drawn from the operating system's randomness, but it is not "
        "floating-point safe, because OpenDP is not installed (pip install 'anonopt[opendp]')."
    )


#: The datasheet's sentence for a mechanism that uses randomized response and no Gaussian noise.
RESPONSE_STATEMENT = (
    "The random answers were drawn as whole numbers from the operating system's randomness, so "
    "there is no floating-point noise to attack."
)


def has_opendp() -> bool:
    return importlib.util.find_spec("opendp") is not None


def noise_grid(sigma: float) -> float:
    """The spacing of the noise's values: a power of two, about σ / 2**40."""
    return math.ldexp(1.0, math.frexp(sigma)[1] - 1 - _GRID_BITS)


def on_grid(values: NDArray[np.float64], sigma: float) -> NDArray[np.float64]:
    grid = noise_grid(sigma)
    return np.rint(values / grid) * grid


class Randomness:
    """What a mechanism draws: noise, routes and random answers."""

    def gaussian(self, sigma: float, shape: int | tuple[int, ...]) -> NDArray[np.float64]:
        """Noise alone. Round a value with `on_grid` before adding this to it."""
        raise NotImplementedError

    def uniform(self, count: int) -> NDArray[np.float64]:
        """Multiples of 2**-53 in [0, 1)."""
        raise NotImplementedError

    def integers(self, high: int, count: int) -> NDArray[np.int64]:
        """Whole numbers from 0 to `high` - 1, all equally likely."""
        raise NotImplementedError

    def discrete_gaussian(self, variance: Fraction, count: int) -> NDArray[np.int64]:
        """Whole numbers z, each with a chance in proportion to exp(-z² / (2 variance))."""
        raise NotImplementedError

    def choose(self, scores: NDArray[np.int64], rate: Fraction) -> int:
        """A position, with a chance in proportion to exp(rate × its score)."""
        raise NotImplementedError

    def respond(self, truths: NDArray[np.int64], options: int, gamma: float) -> NDArray[np.int64]:
        """Randomized response: with probability `gamma` a uniform option, else the truth."""
        at_random = self.uniform(len(truths)) < gamma
        return np.where(at_random, self.integers(options, len(truths)), truths)


class SystemRandomness(Randomness):
    """The operating system's cryptographic generator: the only source for a release."""

    def gaussian(self, sigma: float, shape: int | tuple[int, ...]) -> NDArray[np.float64]:
        if not 0 < sigma < math.inf:
            raise ValueError(f"release noise needs a finite, positive sigma, not {sigma}")
        count = int(np.prod(shape))
        draw = _exact_gaussian if has_opendp() else _rounded_gaussian
        return draw(sigma, count).reshape(shape)

    def uniform(self, count: int) -> NDArray[np.float64]:
        return (_words(count) >> np.uint64(11)) * 2.0**-53

    def integers(self, high: int, count: int) -> NDArray[np.int64]:
        # Rejection, because a remainder would favour the small numbers.
        mask = np.uint64((1 << (int(high) - 1).bit_length()) - 1)
        drawn = np.empty(0, dtype=np.uint64)
        while len(drawn) < count:
            candidates = _words(count) & mask
            drawn = np.concatenate([drawn, candidates[candidates < high]])
        return drawn[:count].astype(np.int64)

    def discrete_gaussian(self, variance: Fraction, count: int) -> NDArray[np.int64]:
        below = random.SystemRandom().randrange
        return np.array([discrete.gaussian(variance, below) for _ in range(count)], np.int64)

    def choose(self, scores: NDArray[np.int64], rate: Fraction) -> int:
        return discrete.choose(scores.tolist(), rate, random.SystemRandom().randrange)


class SimulatedRandomness(Randomness):
    """Fast and repeatable, for tuning and experiments. It protects nobody."""

    def __init__(self, seed: int | tuple[int, ...]) -> None:
        self._generator = np.random.default_rng(seed)

    def gaussian(self, sigma: float, shape: int | tuple[int, ...]) -> NDArray[np.float64]:
        return sigma * self._generator.standard_normal(shape)

    def uniform(self, count: int) -> NDArray[np.float64]:
        return self._generator.random(count)

    def integers(self, high: int, count: int) -> NDArray[np.int64]:
        return self._generator.integers(high, size=count)

    def discrete_gaussian(self, variance: Fraction, count: int) -> NDArray[np.int64]:
        return np.rint(self.gaussian(math.sqrt(variance), count)).astype(np.int64)

    def choose(self, scores: NDArray[np.int64], rate: Fraction) -> int:
        return int(np.argmax(float(rate) * scores + self._generator.gumbel(size=len(scores))))


def _words(count: int) -> NDArray[np.uint64]:
    return np.frombuffer(os.urandom(8 * count), dtype=np.uint64)


def _halvings(count: int) -> NDArray[np.float64]:
    """How many tosses of a fair coin come before its first head."""
    tosses, undecided = np.zeros(count), np.arange(count)
    while len(undecided):
        words = _words(len(undecided))
        lowest_bits = (words & (~words + np.uint64(1))).astype(float)
        tosses[undecided] += np.where(words == 0, 64, np.frexp(lowest_bits)[1] - 1)
        undecided = undecided[words == 0]
    return tosses


def _rounded_gaussian(sigma: float, count: int) -> NDArray[np.float64]:
    from scipy.special import ndtri_exp

    # One tail and a sign: floats are dense near 0 but not near 1, and both tails must reach as far.
    # The tail's mass has an exponent of its own, with no bound: a longest draw would add to δ.
    words = _words(count)
    log_tails = np.log1p((words >> np.uint64(11)) * 2.0**-53) - (2 + _halvings(count)) * math.log(2)
    magnitudes = -ndtri_exp(log_tails)
    return on_grid(sigma * np.where(words & np.uint64(1), magnitudes, -magnitudes), sigma)


def _exact_gaussian(sigma: float, count: int) -> NDArray[np.float64]:
    from opendp import domains, measurements, metrics, mod

    batch = min(max(count, 1), _OPENDP_BATCH)
    # OpenDP's feature switches are process-wide, so leave them as the host had them.
    with _features_lock:
        borrowed = {"contrib"} - mod.GLOBAL_FEATURES
        mod.enable_features(*borrowed)
        try:
            mechanism = measurements.make_gaussian(
                domains.vector_domain(domains.atom_domain(T=float, nan=False), size=batch),
                metrics.l2_distance(T=float),
                float(sigma),
                k=round(math.log2(noise_grid(sigma))),
            )
        finally:
            mod.disable_features(*borrowed)
    noise = np.empty(count)
    for start in range(0, count, batch):
        noise[start : start + batch] = mechanism(np.zeros(batch))[: count - start]
    return noise
