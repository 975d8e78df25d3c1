"""A column as integer codes, and as the numbers that classifiers and the cosine see."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.tables import encode, parse_numbers

Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Feature:
    """Each row's code, each code's text and, in an ordered column, its number (NaN if missing).

    Where equal rows have been merged, `weight` is how many each stands for.
    """

    codes: Codes
    values: list[str]
    numbers: Floats | None
    weight: Floats | None = None

    @classmethod
    def of(cls, cells: pd.Series, weight: Floats | None = None) -> Feature:
        codes, values = encode(cells)
        return cls(codes, values, parse_numbers(values), weight)

    @cached_property
    def counts(self) -> Floats:
        return np.bincount(self.codes, self.weight, minlength=len(self.values)).astype(float)

    @cached_property
    def standardized(self) -> Floats | None:
        """Each value's z-score. A missing one stands at the mean."""
        if self.numbers is None:
            return None
        known = ~np.isnan(self.numbers)
        numbers = self.numbers / max(np.abs(self.numbers[known]).max(), 1e-300)
        mean = np.average(numbers[known], weights=self.counts[known])
        centred = np.where(known, numbers - mean, 0.0)
        deviation = np.sqrt(np.average(centred**2, weights=self.counts))
        return centred / deviation if deviation > 1e-14 else np.zeros(len(centred))
