"""The first look at each column: its kind, its categories or its range, and its counts.

Whatever is not public is paid for. The survey sees only the curator's noisy answers.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from anonopt.operators.synthetic.curator import Curator
from anonopt.operators.synthetic.domain import MOST_NAMES, Domain
from anonopt.operators.synthetic.forms import CLEARLY, Forms
from anonopt.operators.synthetic.known import Known
from anonopt.operators.synthetic.marginals import Binning, Measurement
from anonopt.operators.synthetic.scales import Scale, Ticks
from anonopt.privacy.zcdp import deviation

#: The share of the budget that buys the number of rows, and that of one count of every column.
ROWS_SHARE, COLUMNS_SHARE = 0.005, 0.16
#: What each question costs, in counts of a column. All together stay under 1 / COLUMNS_SHARE.
_FORMS, _VALUES, _RECOUNT, _LANDMARKS, _ZOOM = 0.25, 1.75, 0.5, 0.35, 0.75
_LONGEST_LIST, _MOST_ZOOMS = 3, 3
#: A stretch is cut into pieces that should each hold this many σ of rows, or this share of them.
_PIECE_SIGMAS, _PIECE_SHARE = 4, 1 / 256
#: A count under the first of these many σ is taken to be none, and one over the second to be some.
_EMPTY, _LIKELY = 2.0, 3.0


@dataclass(frozen=True, eq=False)
class Surveyed:
    """A column's domain, and the noisy count of each of its codes."""

    domain: Domain
    counts: NDArray[np.float64]
    sigma: float

    def shares(self, total: float) -> NDArray[np.float64]:
        """The nearest counts that are possible, as shares. No listed value is ruled out."""
        falling = np.sort(self.counts)[::-1]
        cuts = (np.cumsum(falling) - total) / np.arange(1, len(falling) + 1)
        counts = np.maximum(self.counts - cuts[falling > cuts][-1], 0)
        counts += min(self.sigma / 2, 0.05 * total / len(counts))
        # Noise alone must not put blanks or `(other)` into a column that has none.
        domain = self.domain
        doubtful = np.array([False] * len(domain.lows) + [not n for n in domain.names] + [True])
        absent = doubtful & (self.counts < _LIKELY * self.sigma)
        counts[absent] = 0
        if absent.all():
            counts[-1] = 1
        return counts / counts.sum()


@dataclass(frozen=True, eq=False)
class Survey:
    """`total` is the noisy number of rows."""

    columns: Mapping[str, Surveyed]
    total: float

    @property
    def domains(self) -> dict[str, Domain]:
        return {name: column.domain for name, column in self.columns.items()}

    @cached_property
    def shares(self) -> list[NDArray[np.float64]]:
        return [column.shares(self.total) for column in self.columns.values()]

    @cached_property
    def measurements(self) -> list[Measurement]:
        return [
            Measurement((Binning(place, range(len(own.domain))),), own.counts, own.sigma)
            for place, own in enumerate(self.columns.values())
        ]


def survey(curator: Curator, known: Mapping[str, Known]) -> Survey:
    ledger = curator.ledger
    total, sigma = curator.rows(ledger.rho * ROWS_SHARE)
    unit, delta = ledger.rho * COLUMNS_SHARE / len(known), ledger.delta / len(known)
    columns = {
        name: _Surveyor(curator, name, own, max(total, 1), unit, delta).column()
        for name, own in known.items()
    }
    # The counts of a listed column add up to the number of rows too. Elsewhere some were dropped.
    listed = [own for own in columns.values() if not own.domain.scale]
    sums = [total, *(own.counts.sum() for own in listed)]
    weights = [sigma**-2, *(own.sigma**-2 / len(own.counts) for own in listed)]
    return Survey(columns, max(float(np.average(sums, weights=weights)), 1))


@dataclass(frozen=True)
class _Surveyor:
    curator: Curator
    name: str
    known: Known
    total: float
    unit: float
    delta: float

    def column(self) -> Surveyed:
        known = self.known
        if known.scale:
            return self._on_scale(known.scale, known.names)
        if known.names:
            # The error of all columns together is least with costs that grow in this way.
            cost = min(len(known.names) ** (2 / 3) / 4, _LONGEST_LIST)
            return self._counted(Domain(known.names, ranked=known.ranked), cost)
        if known.schema.kind is None or known.schema.is_scale:
            forms = Forms(known.schema)
            noisy = self.curator.histogram(
                self.name, "forms", forms.of, len(forms), _FORMS * self.unit
            )
            if scale := forms.scale(*noisy):
                words = self._common_values(scale) if forms.has_words(*noisy) else {}
                return self._on_scale(scale, tuple(words))
        return self._of_categories()

    def _counted(self, domain: Domain, cost: float) -> Surveyed:
        noisy = self.curator.histogram(
            self.name, "counts", domain.codes, len(domain), cost * self.unit
        )
        return Surveyed(domain, *noisy)

    def _common_values(self, scale: Scale | None) -> dict[str, int]:
        def eligible(texts: pa.Array) -> np.ndarray:
            if scale is None:
                return np.array([bool(text) for text in texts.to_pylist()], bool)
            return np.isnan(scale.numbers(texts)) & ~scale.schema.is_gap(texts)

        found = self.curator.common_values(self.name, eligible, _VALUES * self.unit, self.delta)
        commonest = sorted(found, key=found.__getitem__, reverse=True)[:MOST_NAMES]
        return {value: found[value] for value in commonest}

    def _of_categories(self) -> Surveyed:
        found = self._common_values(None)
        if self.curator.cap > 1:  # The values were counted in people, and not in rows.
            return self._counted(Domain((*found, "")), 1)
        column = self._counted(Domain((*found, "")), _RECOUNT)
        counts, both = column.counts.copy(), _VALUES + _RECOUNT
        counts[:-2] += (np.array([*found.values()]) - counts[:-2]) * _VALUES / both
        counts[-2:] = np.where(counts[-2:] > _LIKELY * column.sigma, counts[-2:], 0)
        return Surveyed(column.domain, counts, deviation(both * self.unit, 1))

    def _on_scale(self, scale: Scale, words: tuple[str, ...]) -> Surveyed:
        """Count stretches of the scale, drop the empty ones, cut up the full ones, and repeat."""
        # A public scale was not paid for, which leaves more for its counts.
        cost = 2 * _ZOOM if self.known.scale else _ZOOM
        sigma = deviation(cost * self.unit, self.curator.cap)
        piece = max(_PIECE_SIGMAS * sigma, _PIECE_SHARE * self.total)
        low, high = self.known.ticks(scale)
        if np.isfinite(low) and np.isfinite(high):
            whole = Domain(words, scale, np.array([low]), np.array([high]))
            column = Surveyed(whole, np.array([self.total]), sigma)
        else:
            column = _occupied(
                self._counted(_landmarks(words, scale, low, high), _LANDMARKS), CLEARLY
            )
        for turn in range(_MOST_ZOOMS):
            domain = column.domain
            pieces = np.clip(column.counts[: len(domain.lows)] // piece, 1, 1 / _PIECE_SHARE)
            if turn and not ((pieces > 2) & (domain.highs > domain.lows)).any():
                break
            column = _occupied(self._counted(_cut(domain, pieces), cost), _LIKELY)
        return column


def _landmarks(words: tuple[str, ...], scale: Scale, low: float, high: float) -> Domain:
    edges = np.unique(np.clip(scale.landmarks(), low, high + 1))
    return Domain(words, scale, edges[:-1], edges[1:] - 1)


def _cut(domain: Domain, pieces: NDArray[np.float64]) -> Domain:
    lows: list[Ticks] = [np.empty(0)]
    highs = lows.copy()
    for low, high, wanted in zip(domain.lows, domain.highs, pieces, strict=True):
        width = high - low + 1
        count = int(width if width <= 2 * wanted else wanted)
        edges = np.unique(low + np.rint(np.linspace(0, width, count + 1)))
        lows.append(edges[:-1])
        highs.append(edges[1:] - 1)
    return replace(domain, lows=np.concatenate(lows), highs=np.concatenate(highs))


def _occupied(column: Surveyed, clearly: float) -> Surveyed:
    """Without the stretches that seem empty.

    Noise alone would fill some, with wild values. So a stretch needs a count of `clearly` σ, or an
    unbroken run of neighbours that leads to one.
    """
    domain = column.domain
    sigmas = column.counts[: len(domain.lows)] / column.sigma
    runs = np.cumsum(sigmas <= _EMPTY)
    kept = (sigmas > _EMPTY) & np.isin(runs, runs[sigmas > clearly])
    # Thin stretches between full ones are not empty if together they hold a clear count.
    between = ~kept & np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
    if sigmas[between].sum() > clearly * np.sqrt(between.sum()):
        kept |= between
    counts = np.concatenate([column.counts[: len(kept)][kept], column.counts[len(kept) :]])
    domain = replace(domain, lows=domain.lows[kept], highs=domain.highs[kept])
    return Surveyed(domain, counts, column.sigma)
