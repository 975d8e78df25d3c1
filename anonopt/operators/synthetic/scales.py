"""Numbers, dates and times as whole ticks on a scale. Each cell is read without the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from anonopt.tables.schema import ColumnSchema

Ticks = NDArray[np.float64]

#: The steps that a column's values may be multiples of, coarsest first.
STEPS = {
    "number": (1000, 100, 10, 5, 1, 0.5, 0.1, 0.01, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12),
    "time": (3600, 900, 60, 1),
    "date": (1,),
}
#: Past this, a float no longer holds every tick. Greater values are read as this one.
_MOST_TICKS = 1e18
_MONTHS = {"month": 1, "quarter": 3}


@dataclass(frozen=True, eq=False)
class Scale:
    """With `points`, only those numbers are on the scale, and a tick is a place among them."""

    schema: ColumnSchema
    step: float = 1
    points: NDArray[np.float64] | None = None

    def numbers(self, texts: pa.Array) -> NDArray[np.float64]:
        """NaN where a cell names no one number, as `3+` does unless the column has a top."""
        ends, sides = self.schema.ends(texts)
        if self.schema.top is None and self.schema.bottom is None:
            return np.where(sides == 0, ends, np.nan)
        return ends

    def ticks(self, numbers: NDArray[np.float64]) -> Ticks:
        """The nearest tick to each number. None of them may be NaN."""
        if self.points is not None:
            return np.searchsorted(self.points[:-1] / 2 + self.points[1:] / 2, numbers).astype(
                float
            )
        if months := self._months:
            days = numbers.astype(np.int64).astype("datetime64[D]")
            return (days.astype("datetime64[M]").astype(np.int64) // months).astype(float)
        limit = _MOST_TICKS * self.step
        return np.rint(np.clip(numbers, -limit, limit) / self.step)

    def spelt(self, ticks: Ticks) -> list[str]:
        if self.points is not None:
            numbers = self.points[ticks.astype(np.int64)]
        elif months := self._months:
            firsts = (ticks.astype(np.int64) * months).astype("datetime64[M]")
            numbers = firsts.astype("datetime64[D]").astype(float)
        else:
            numbers = np.round(ticks * self.step, -int(Decimal(str(self.step)).as_tuple().exponent))
        return [self.schema.spell(number) for number in numbers.tolist()]

    def landmarks(self) -> Ticks:
        """The starts of stretches that cover all likely values, for a column with no bounds."""
        if self.schema.kind == "date":
            years = np.array([1, 1000, 1500, *range(1800, 2110, 10), 2200, 9999, 10_000]) - 1970
            return self.ticks(years.astype("datetime64[Y]").astype("datetime64[D]").astype(float))
        sizes = np.outer(10.0 ** np.arange(18), [1, 2, 5]).ravel()
        return np.concatenate([1 - sizes[:0:-1], [0], sizes])

    def with_step_of(self, numbers: NDArray[np.float64]) -> Scale:
        """With the coarsest step that all these public numbers are multiples of."""
        steps = STEPS[str(self.schema.kind)]
        return replace(self, step=steps[step_places(numbers, steps).max()])

    @property
    def _months(self) -> int | None:
        return _MONTHS.get(str(self.schema.unit)) if self.schema.kind == "date" else None


def step_places(numbers: NDArray[np.float64], steps: tuple[float, ...]) -> NDArray[np.int64]:
    """For each number, the place of the coarsest step that it is a multiple of, or the last."""
    places = np.full(len(numbers), len(steps) - 1)
    for place, step in reversed(list(enumerate(steps))):
        ticks = np.clip(numbers, -_MOST_TICKS, _MOST_TICKS) / step
        places[np.isclose(ticks, np.rint(ticks), rtol=1e-15, atol=0)] = place
    return places
