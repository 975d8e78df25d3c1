"""Exact samplers, after Canonne, Kamath and Steinke (2020).

They compute with whole numbers alone, so each outcome has just the chance that the proofs assume,
and there are no low bits of a float to attack.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

#: Gives a whole number from 0 up to its argument, all equally likely.
Below = Callable[[int], int]


def gaussian(variance: Fraction, below: Below) -> int:
    """A whole number z, with a chance in proportion to exp(-z² / (2 variance))."""
    top, bottom = variance.as_integer_ratio()
    scale = math.isqrt(top // bottom) + 1
    while True:
        drawn = laplace(Fraction(scale), below)
        if _coin((abs(drawn) * scale * bottom - top) ** 2, 2 * top * bottom * scale**2, below):
            return drawn


def choose(scores: Sequence[int], rate: Fraction, below: Below) -> int:
    """The exponential mechanism: a position, with a chance in proportion to exp(rate × score)."""
    best = max(scores)
    while True:
        place = below(len(scores))
        if _coin((best - scores[place]) * rate.numerator, rate.denominator, below):
            return place


def laplace(scale: Fraction, below: Below) -> int:
    """A whole number z, with a chance in proportion to exp(-|z| / scale)."""
    while True:
        size, negative = _geometric(scale.numerator, below) // scale.denominator, below(2)
        if not negative:
            return size
        if size:  # Zero would otherwise be drawn under both signs.
            return -size


def _geometric(scale: int, below: Below) -> int:
    """A whole number z from 0 up, with a chance in proportion to exp(-z / scale)."""
    while not _coin(size := below(scale), scale, below):
        pass
    while _coin(1, 1, below):
        size += scale
    return size


def _coin(top: int, bottom: int, below: Below) -> bool:
    """True with the chance exp(-top / bottom)."""
    while top > bottom:
        if not _coin(1, 1, below):
            return False
        top -= bottom
    # The chance that this stops at an odd step is the exponential's alternating series.
    step = 2 if top == bottom else 1
    while below(bottom * step) < top:
        step += 1
    return step % 2 == 1
