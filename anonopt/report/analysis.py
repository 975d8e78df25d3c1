"""What an analyst would compute, from the input and from the release as `read_release` gives it.

The figures of the input are private, so these go into the owner's page alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from anonopt.privacy.surveys.sample import weights_in
from anonopt.release import gate
from anonopt.release.reading import read_table
from anonopt.release.release import SHOWN_COLUMNS, Release
from anonopt.report.distributions import in_shown_order
from anonopt.tables.dataset import Dataset
from anonopt.tables.schema import ColumnSchema, guess_column
from anonopt.tables.values import strings
from anonopt.tables.vectors import Floats

QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
#: A figure is marked if it has moved by this many of the input's standard deviations.
NOTABLE_SHIFT = 0.1


@dataclass(frozen=True)
class Compared:
    before: str
    after: str
    is_notable: bool


@dataclass(frozen=True)
class Statistics:
    """`figures` are the mean, the standard deviation, and then the quantiles."""

    name: str
    figures: list[Compared]


class Sides:
    """The input and the release, as text, with the weights of their rows."""

    def __init__(
        self, release: Release, data: Dataset, fields: Mapping[str, Mapping[str, Any]]
    ) -> None:
        before, after = data.frame, release.table
        if release.file:
            before, after = release.file.before, release.file.after
        assert after is not None
        self.before, self.after = before, gate.as_written(after)
        self.is_sample = len(before) < data.rows
        self.is_aligned = not release.artificial and after.index.isin(before.index).all()
        self.fields, self._data, self._pairs = fields, data, release.date_order
        self._treatments = release.columns
        self.weight = data.column("sample_weight")
        self.weights = np.ones(len(before)), np.ones(len(after))
        if self.weight:
            self.weights = weights_in(data, self.weight), after[self.weight].to_numpy(dtype=float)
        self._read: dict[tuple[str, str], pd.Series] = {}

    @cached_property
    def names(self) -> list[str]:
        """The columns that mean the same on both sides, the changed ones first."""
        ids = self._data.columns("sample_weight", "household")
        names = in_shown_order(self.after, self._treatments)
        return [name for name in names if name in self.before and name not in ids]

    def schema(self, name: str) -> ColumnSchema:
        known = self._data.schema.get(name)
        return known if known and known.kind else guess_column(name, self.before[name])

    def read(self, name: str, values: Literal["mean", "draw"]) -> pd.Series:
        if (name, values) not in self._read:
            dates = [own for own in self.after if any(own in pair for pair in self._pairs)]
            table = read_table(self.after[dates if name in dates else [name]], self.fields, values)
            self._read |= {(own, values): table[own] for own in table}
        return self._read[name, values]

    def numbers(self, name: str, values: Literal["mean", "draw"]) -> tuple[Floats, Floats]:
        """Before and after. A date is its day since 1970, and any other cell is NaN."""
        before = self.schema(name).ends(self.before[name])[0]
        if self._is_copied(name):  # Many different numbers are slow to read a second time.
            after = before[self._rows]
        elif (read := self.read(name, values)).dtype.kind == "M":
            after = np.floor((read - pd.Timestamp(0, tz=read.dt.tz)) / pd.Timedelta(days=1))
        elif read.dtype.kind in "if":
            after = read.astype(float)
        else:
            after = self.schema(name).ends(self.after[name])[0]
        old, new = (np.where(np.isfinite(own), own, np.nan) for own in (before, after))
        return old, new

    @cached_property
    def _rows(self) -> np.ndarray:
        """Each published row's place in `before`."""
        return self.before.index.get_indexer(self.after.index)

    def _is_copied(self, name: str) -> bool:
        if not self.is_aligned or "labels" in self.fields[name]:
            return False
        return strings(self.before[name].iloc[self._rows]).equals(strings(self.after[name]))

    def intervals(self) -> list[tuple[str, str]]:
        """The pairs of dates whose distance an analyst would take."""
        days = pd.DataFrame(
            {name: self.numbers(name, "mean")[0] for name in self._data.columns("shift_dates")}
        )
        # By their places within a row, since a date such as a death's is known for few rows.
        shifted = days.rank(axis=1, method="first").mean().sort_values(kind="stable").index
        # Two dates that are always equal are in order both ways round.
        pairs = {frozenset(pair): pair for pair in (*self._pairs, *pairwise(shifted))}
        return [pair for pair in pairs.values() if set(pair) <= {*self.names}]


def statistics(sides: Sides) -> list[Statistics]:
    """Means are of the labels' middles, and the rest of draws, which keep more of the spread."""
    found = (_statistics(*own, sides.weights) for own in _measured(sides))
    return [own for own in found if own]


def _measured(sides: Sides) -> Iterator[tuple[str, Floats, Floats, Floats]]:
    """Each quantity's name, and its numbers in the input, as middles and as draws."""
    names = [
        name for name in sides.names[: 2 * SHOWN_COLUMNS] if sides.schema(name).kind == "number"
    ]
    for name in names[:SHOWN_COLUMNS]:
        old, middles = sides.numbers(name, "mean")
        drawn = sides.numbers(name, "draw")[1] if "labels" in sides.fields[name] else middles
        yield name, old, middles, drawn
    for early, late in sides.intervals()[:SHOWN_COLUMNS]:
        (old, middles), (_, drawn) = (
            map(np.subtract, sides.numbers(late, values), sides.numbers(early, values))
            for values in ("mean", "draw")
        )
        yield f"Days from {early} to {late}", old, middles, drawn


def _statistics(
    name: str, old: Floats, middles: Floats, drawn: Floats, weights: tuple[Floats, Floats]
) -> Statistics | None:
    if any(np.isnan(own).all() for own in (old, middles, drawn)):
        return None
    before = _summary(old, weights[0])
    after = [_summary(middles, weights[1])[0], *_summary(drawn, weights[1])[1:]]
    pairs, spread = zip(before, after, strict=True), before[1]
    figures = [
        Compared(_spelt(was, spread), _spelt(now, spread), abs(now - was) > NOTABLE_SHIFT * spread)
        for was, now in pairs
    ]
    return Statistics(name, figures)


def _summary(numbers: Floats, weights: Floats) -> list[float]:
    known = ~np.isnan(numbers)
    numbers, weights = numbers[known], weights[known]
    # Scaled, so that no square overflows, and taken from one of them, so that equal ones give 0.
    scale = np.abs(numbers).max() or 1.0
    offsets = numbers / scale - numbers[0] / scale
    mean = np.average(offsets, weights=weights)
    spread = np.sqrt(np.average((offsets - mean) ** 2, weights=weights))
    quantiles = np.quantile(numbers, QUANTILES, weights=weights, method="inverted_cdf")
    return [float(own) for own in ((mean + numbers[0] / scale) * scale, spread * scale, *quantiles)]


def _spelt(number: float, spread: float) -> str:
    """To about a hundredth of the column's standard deviation."""
    if abs(number) >= 1e12 or not 1e-6 < spread < math.inf:
        return f"{number:,.6g}"
    places = max(2 - math.floor(math.log10(spread)), 0)
    return f"{round(number, places) + 0.0:,.{places}f}"
