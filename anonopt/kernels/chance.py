"""Random numbers for kernels, from a state that each task owns (SplitMix64)."""

from __future__ import annotations

from typing import Any

import numpy as np

from anonopt.kernels.compiling import small_helper
from anonopt.kernels.references import wide

_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@small_helper
def scramble(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@small_helper
def uniform(state: Any) -> float:
    """From 0 up to 1. `state` is a record with the field `seed`."""
    state.seed += _GAMMA
    return wide(scramble(state.seed) >> np.uint64(11)) * 2.0**-53


@small_helper
def below(state: Any, limit: int) -> int:
    return int(uniform(state) * limit)
