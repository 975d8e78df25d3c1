"""A column as integer codes, and as the numbers that classifiers and the cosine see."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.tables import encode
from anonopt.tables.schema import UNKNOWN, ColumnSchema, guess_column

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
    schema: ColumnSchema = UNKNOWN

    @classmethod
    def of(
        cls, cells: pd.Series, weight: Floats | None = None, schema: ColumnSchema | None = None
    ) -> Feature:
        """The values are in their kind's order, with missing ones last."""
        codes, values = encode(cells)
        schema = schema or guess_column("", cells)
        numbers = schema.numbers(values)
        if numbers is None or np.isnan(numbers).all():
            return cls(codes, values, None, weight, schema)
        return cls(codes, values, numbers, weight, schema).in_order(
            np.argsort(numbers, kind="stable")
        )

    def in_order(self, order: NDArray[np.intp]) -> Feature:
        """With the value that has the code `order[n]` given the code n."""
        return replace(
            self,
            codes=np.argsort(order).astype(np.int32)[self.codes],
            values=[self.values[code] for code in order],
            numbers=None if self.numbers is None else self.numbers[order],
        )

    @cached_property
    def ends(self) -> Floats:
        """Each value's number, but for one such as `90+` the number that it names."""
        ends, sides = self.schema.ends(self.values)
        return ends if self.numbers is None or sides.any() else self.numbers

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
