"""A published column read back into the values of the original, whatever mechanism made it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.hierarchy.covers import Domain, Reading
from anonopt.tables.schema import UNKNOWN, ColumnSchema
from anonopt.tables.vectors import Rows
from anonopt.utility.cosine import label_terms
from anonopt.utility.features import Codes, Feature, Floats, Mask

#: The values under each label that is a word of a hierarchy.
Words = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Cells:
    """A column's labels, each as runs of neighbouring values.

    labels:          each row's label
    owners:          each run's label, in rising order; every label has a run
    starts, stops:   each run's first value, and the one after its last
    numbers:         the number or day of each label that is one, and otherwise NaN
    """

    labels: Codes
    owners: Codes
    starts: Codes
    stops: Codes
    numbers: Floats

    @property
    def covered(self) -> Codes:
        """How many values each label covers."""
        return np.bincount(self.owners, self.stops - self.starts).astype(np.int32)

    def draw(self, rng: np.random.Generator) -> Codes:
        """For each row, one of the values under its label, all being equally likely."""
        covered, ends = self.covered, np.cumsum(self.stops - self.starts)
        ticket = (np.cumsum(covered) - covered)[self.labels] + rng.integers(covered[self.labels])
        run = ends.searchsorted(ticket, side="right")
        return (self.stops[run] - (ends[run] - ticket)).astype(np.int32)

    def hold(self, values: Codes) -> Mask:
        """Whether each row's label covers the value beside it."""
        width = np.int64(max(self.stops.max(initial=0), values.max(initial=0) + 1))
        asked = self.labels * width + values
        run = np.maximum((self.owners * width + self.starts).searchsorted(asked, "right") - 1, 0)
        inside = (self.starts[run] <= values) & (values < self.stops[run])
        return inside & (self.owners[run] == self.labels)


class Original:
    """A column of the table that releases are measured against."""

    def __init__(self, name: str, cells: pd.Series, schema: ColumnSchema = UNKNOWN) -> None:
        self._domain = domain = Domain(name, cells, schema)
        #: The first so many values have an order: the numbers, or the dates.
        self.ordered = len(domain.positions)
        numbers = np.pad(domain.positions, (0, domain.size - self.ordered), constant_values=np.nan)
        texts = cells.iloc[np.unique(domain.codes, return_index=True)[1]].tolist()
        codes = domain.codes.astype(np.int32)
        self.feature = Feature(
            codes, texts, numbers if self.ordered else None, schema=domain.schema
        )

    def read(self, cells: pd.Series, words: Words) -> Cells:
        """A number that nobody holds stands for the nearest value, and nonsense for any value."""
        labels, texts = pd.factorize(cells, use_na_sentinel=False)
        if self.ordered and texts.dtype.kind in "fiu" and np.isfinite(texts).all():
            return self._points(labels, np.asarray(texts, dtype=float))
        spelt = ("" if pd.isna(text) else str(text) for text in texts)
        found = [self._domain.read(text, words) or Reading() for text in spelt]
        runs = [
            (label, *run)
            for label, reading in enumerate(found)
            for run in reading.runs or [self._stand_in(reading.position)]
        ]
        owners, starts, stops = np.array(runs, dtype=np.int32).reshape(-1, 3).T
        numbers = np.array([np.nan if own.is_wide else own.position for own in found])
        return Cells(labels.astype(np.int32), owners, starts, stops, numbers)

    def losses(self, cells: Cells, rows: Rows) -> Floats:
        """Each cell's share of the values, once it is widened to cover that of its row.

        Otherwise a wrong cell would lose nothing.
        """
        values, own = self.feature.codes[rows], np.arange(len(cells.numbers))
        low = np.minimum(cells.starts[cells.owners.searchsorted(own)][cells.labels], values)
        last_runs = cells.owners.searchsorted(own, "right") - 1
        high = np.maximum(cells.stops[last_runs][cells.labels], values + 1)
        widened = np.where(high <= self.ordered, high - low, self._domain.size)
        covered = np.where(cells.hold(values), cells.covered[cells.labels], widened)
        return (covered - 1) / max(self._domain.size - 1, 1)

    def cosine_terms(self, cells: Cells, rows: Rows) -> Floats:
        """A label stands for the mean of the rows that share it, and a plain value for itself."""
        feature, values = self.feature, self.feature.codes[rows]
        terms = label_terms(feature, values, cells.labels, np.ones(len(rows)))
        if feature.standardized is not None:
            known, scores = self._domain.positions, feature.standardized[: self.ordered]
            slope = (scores[-1] - scores[0]) / (np.ptp(known) or 1.0)
            shown = scores[0] + slope * (cells.numbers[cells.labels] - known[0])
            plain = np.array([feature.standardized[values] * shown, terms[1], shown**2])
            return np.where(np.isnan(shown), terms, plain)
        shares = feature.counts / feature.counts.sum()
        shown = cells.starts[cells.owners.searchsorted(cells.labels)]
        centre = shares @ shares
        dot = np.where(shown == values, 1.0, 0.0) - shares[values] - shares[shown] + centre
        plain = np.array([dot, terms[1], 1 - 2 * shares[shown] + centre])
        return np.where(cells.covered[cells.labels] == 1, plain, terms)

    def _points(self, labels: np.ndarray, numbers: Floats) -> Cells:
        """A plug-in's noisy column is read for every plan, so it does not go through text."""
        nearest = self._nearest(numbers)
        owners = np.arange(len(numbers), dtype=np.int32)
        return Cells(labels.astype(np.int32), owners, nearest, nearest + 1, numbers)

    def _stand_in(self, position: float) -> tuple[int, int]:
        if np.isnan(position):
            return 0, self._domain.size
        nearest = int(self._nearest(np.array(position)))
        return nearest, nearest + 1

    def _nearest(self, numbers: Floats) -> Codes:
        positions = self._domain.positions
        return (positions[:-1] / 2 + positions[1:] / 2).searchsorted(numbers).astype(np.int32)
