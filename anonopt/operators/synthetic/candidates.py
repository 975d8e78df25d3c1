"""The marginals that may be measured: pairs and triples of columns, in fine bins and in coarse."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from anonopt.operators.synthetic.marginals import Binning, Marginal, cells, holds
from anonopt.operators.synthetic.survey import Survey

#: The most sets of two columns, and of three, that are considered at all.
_MOST_SETS = 2500
_MOST_CELLS = 5000
#: How much fuller coarse bins are than fine ones.
_COARSER = 3


def binnings(survey: Survey, most: int, least: float) -> list[Binning]:
    """For each column that varies: up to `most` bins in order, each with a share of `least`."""
    found = []
    for column, (domain, shares) in enumerate(
        zip(survey.domains.values(), survey.shares, strict=True)
    ):
        ordered = domain.in_order
        apart = shares[ordered:] >= max(least, 0.1 / most**1.5)
        bins = np.concatenate(
            [
                _merged(shares[:ordered], most, least),
                np.where(apart, np.arange(ordered, len(shares)), len(shares)),
            ]
        )
        # A pool that holds next to nothing would only add a slice of noise to each marginal.
        pooled = bins == len(shares)
        if shares[pooled].sum() < least / 4 and not pooled.all():
            bins[pooled] = bins[~pooled][shares[~pooled].argmin()]
        found.append(Binning(column, np.unique(bins, return_inverse=True)[1]))
    return [binning for binning in found if binning.size > 1]


def _merged(shares: NDArray[np.float64], most: int, least: float) -> NDArray[np.int64]:
    """Join the emptiest bin to its emptier neighbour, until all are few and full enough."""
    starts, held = list(range(len(shares))), shares.copy()
    while len(held) > most or (len(held) > 1 and held.min() < least):
        place = int(held.argmin())
        if place == len(held) - 1 or (place and held[place - 1] < held[place + 1]):
            place -= 1
        held[place] += held[place + 1]
        held = np.delete(held, place + 1)
        del starts[place + 1]
    return np.searchsorted(starts, np.arange(len(shares)), side="right") - 1


def candidates(
    survey: Survey, sigma: float, bins: float, target: int | None, rng: np.random.Generator
) -> list[Marginal]:
    """Those that noise of this σ would not drown. `bins` scales how many bins a column gets."""
    signal = survey.total / sigma
    most = int(np.clip(0.6 * bins * math.sqrt(signal), 2, 64))
    fine = binnings(survey, most, 2 / signal / bins)
    coarse = binnings(survey, max(most // _COARSER, 2), 8 / signal / bins)
    # A column whose bins are the same both ways is one axis, so that no marginal comes twice.
    alike = {(own.column, own.bins.tobytes()): own for own in fine}
    coarse = [alike.get((own.column, own.bins.tobytes()), own) for own in coarse]
    found = dict.fromkeys(
        marginal
        for axes in (fine, coarse)
        for order in (2, 3)
        for marginal in some_sets(axes, order, _MOST_SETS, rng, target)
        if cells(marginal) <= np.clip(signal, 4, _MOST_CELLS)
    )
    return [*(own.marginal for own in survey.measurements), *found]


def judged(survey: Survey, order: int, rng: np.random.Generator) -> list[Marginal]:
    """The marginals on which a table's error is measured."""
    return list(some_sets(binnings(survey, 20, 0.002), order, 150, rng))


def some_sets(
    axes: Sequence[Binning],
    order: int,
    most: int,
    rng: np.random.Generator,
    target: int | None = None,
) -> Iterator[Marginal]:
    """All sets of `order` axes, or about `most` at random. A third of those hold the target."""
    if math.comb(len(axes), order) <= most:
        yield from combinations(axes, order)
        return
    drawn = rng.integers(len(axes), size=(most, order))
    for place, axis in enumerate(axes):
        if holds((axis,), target):
            drawn[::3, 0] = place
    for places in np.unique(np.sort(drawn), axis=0).tolist():
        if len(set(places)) == order:
            yield tuple(axes[place] for place in places)
