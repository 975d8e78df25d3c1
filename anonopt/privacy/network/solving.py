"""The least noise that an accountant accepts."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from scipy.optimize import brentq


def least_noise(
    spent: Callable[[float], float], epsilon: float, enough: float, tolerance: float = 1e-5
) -> float | None:
    """The least noise with `spent(noise) <= epsilon`, or None if that is no less than `enough`.

    `enough` is known to suffice by a simpler argument. The answer has itself been put to `spent`,
    so it is safe even where rounding keeps an accountant from being quite monotone.
    """

    @cache
    def excess(log_noise: float) -> float:
        # On logarithms the curve is nearly straight, so few steps are needed.
        return math.log(min(max(spent(math.exp(log_noise)) / epsilon, 1e-9), 1e9))

    top = high = math.log(enough)
    if excess(high) >= 0:
        return None
    while excess(low := high - 1.25) <= 0:
        if low < top - 25:
            return math.exp(low)
        high = low
    root, step = brentq(excess, low, high, xtol=tolerance), tolerance
    while excess(root) > 0:
        root, step = min(root + step, high), 2 * step
    return math.exp(root)
