"""Cosine floors, and the three ways of making them hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.projection.mechanism import Mechanism, cosines
from anonopt.tables import is_missing, parse_numbers
from anonopt.tables.vectors import Flags, Floats, Rows, norms

Mode = Literal["mean", "gate", "prefix"]

#: An agent with fewer records has no steady mean, and is pooled with others of the same floor.
LEAST_RECORDS = 20
#: `gate` may not buy its floor by withholding more than this share.
MOST_WITHHELD = 0.5
# Room for the rounding of published numbers.
_ROOM = 1e-6


@dataclass(frozen=True, eq=False)
class Sent:
    """What some records became. Under `prefix`, coordinates past a record's length are zero."""

    vectors: Floats
    cosine: Floats
    released: Flags
    lengths: Rows | None = None

    def __getitem__(self, rows: Rows | Flags) -> Sent:
        lengths = None if self.lengths is None else self.lengths[rows]
        return Sent(self.vectors[rows], self.cosine[rows], self.released[rows], lengths)

    def visible(self) -> Floats:
        """All that a reader sees of the released records."""
        seen = self.vectors if self.lengths is None else np.c_[self.vectors, self.lengths]
        return seen if self.released.all() else seen[self.released]


def send(mechanism: Mechanism, mode: Mode, records: Floats, floors: Floats, noisy: Floats) -> Sent:
    """Apply the floors to `noisy`, the records' vectors."""
    if mode == "mean":
        return Sent(noisy, mechanism.cosine(records, noisy), np.ones(len(records), dtype=bool))
    needed = np.where(floors > 0, np.minimum(floors + _ROOM, 1 - 1e-9), -1.0)
    if mode == "gate":
        cosine = mechanism.cosine(records, noisy)
        return Sent(noisy, cosine, cosine >= needed)
    # The basis is orthonormal, so a prefix's cosine is its share of the record's length.
    short = np.sqrt(np.cumsum(noisy**2, axis=1)) < (needed * norms(records))[:, None]
    lengths = np.minimum(short.sum(axis=1) + 1, mechanism.m)
    vectors = np.where(np.arange(mechanism.m) < lengths[:, None], noisy, 0.0)
    cosine = cosines(records, vectors @ mechanism.matrix.T)
    return Sent(vectors, cosine, cosine >= needed - 1e-12, lengths)


def read_floors(frame: pd.DataFrame, column: str | None, default: float, agents: Rows) -> Floats:
    """Each row's floor: its agent's, given in any of that agent's rows, or else the default."""
    if column is None or is_missing(frame[column]).all():
        return np.full(len(frame), default)
    given = parse_numbers(frame[column])
    if given is None or np.nanmin(given) < 0 or np.nanmax(given) > 1:
        raise InputError(f"The floors in {column!r} must be numbers from 0 to 1, or blank.")
    by_agent = pd.Series(given).groupby(agents)
    low, high = by_agent.transform("min").to_numpy(), by_agent.transform("max").to_numpy()
    if (differs := low < high).any():
        row = int(differs.argmax())
        raise InputError(
            f"The agent of row {row + 1:,} has two floors in {column!r}, {low[row]:g} and "
            f"{high[row]:g}. Give each agent one."
        )
    return np.where(np.isnan(low), default, low)


class Floors:
    """The floors, and the groups of rows whose mean cosine must reach them in the `mean` mode."""

    def __init__(self, values: Floats, agents: Rows) -> None:
        self.values = values
        alone = np.bincount(agents)[agents] >= LEAST_RECORDS
        pools = np.unique(np.where(alone, -1.0, values), return_inverse=True)[1]
        pools = np.where(np.bincount(pools)[pools] >= LEAST_RECORDS, pools + 1, 0)
        keys, self._groups = np.unique(np.where(alone, -1 - agents, pools), return_inverse=True)
        self._is_agent = keys < 0
        self._sizes = np.bincount(self._groups)
        self._floors = np.bincount(self._groups, values) / self._sizes
        #: How many agents have a mean of their own, and how many rows are pooled instead.
        self.single_agents, self.pooled_rows = int(self._is_agent.sum()), int((~alone).sum())

    def shortfall(self, rows: Rows, cosine: Floats) -> float:
        """By how much the worst group that these rows show well misses its floor."""
        means, _, seen = self._means(rows, cosine)
        return float(np.max(self._floors - means, where=seen & (self._floors > 0), initial=0.0))

    def expected_shortfall(self, rows: Rows, cosine: Floats) -> float:
        """The same with room for chance, and for the agents that these rows do not show."""
        means, counts, seen = self._means(rows, cosine)
        spread, counts = cosine.std(), np.maximum(counts, 1)
        # A pool is checked again on its test rows, a quarter of it.
        doubt = np.where(self._is_agent, 1 / counts, 6 * (1 / counts + 4 / self._sizes))
        lows = means - spread * np.sqrt(doubt)
        if (known := means[seen & self._is_agent]).size > 1:
            stranger = known.min() - known.std()
        else:
            stranger = cosine.mean() - 3 * spread / np.sqrt(self._sizes)
        gaps = self._floors - np.where(seen, lows, stranger)
        return float(np.max(gaps - 1e-9, where=self._floors > 0, initial=0.0))

    def _means(self, rows: Rows, cosine: Floats) -> tuple[Floats, Rows, Flags]:
        groups = self._groups[rows]
        counts = np.bincount(groups, minlength=len(self._sizes))
        means = np.bincount(groups, cosine, len(self._sizes)) / np.maximum(counts, 1)
        return means + 1e-12, counts, counts >= LEAST_RECORDS
