"""Wide labels that look like values: 20 for the twenties, or a blank for a suppressed cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from anonopt.hierarchy.covers import Domain
from anonopt.tables.values import is_missing
from anonopt.tables.vectors import Flags, Floats, Rows

#: Cells are true as they stand if members hold the values of this share of the rows.
_HELD = 0.99
#: Steps may differ this much, as months do.
_UNEVEN = 31 / 28


def disguised_labels(
    domain: Domain, cells: pd.Series, is_member: Flags, defined: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """The values under each label that more rows show than members hold, where that is plain."""
    counts = cells.value_counts()
    holders = np.bincount(domain.codes[is_member], minlength=domain.size)
    found, points = {}, {}
    for label, is_blank in zip(counts.index, is_missing(list(counts.index)), strict=True):
        if not counts[label] or (reading := domain.read(label, defined)) is None or reading.is_wide:
            continue
        if not np.isnan(reading.position):
            points[label] = reading.position
        elif is_blank and counts[label] > sum(holders[slice(*run)].sum() for run in reading.runs):
            found[label] = domain.texts
    return found | _bands(domain, points, counts, holders)


def _bands(
    domain: Domain, labels: Mapping[str, float], counts: pd.Series, holders: Rows
) -> dict[str, list[str]]:
    """Numbers or dates are rounded down, up or to the nearest, whichever the members fit best."""
    points, point_of = np.unique(list(labels.values()), return_inverse=True)
    # Means, medians and noisy values are not evenly spaced.
    if len(points) < 2 or np.median(gaps := np.diff(points)) > _UNEVEN * gaps.min():
        return {}
    rows, positions = np.bincount(point_of, counts[list(labels)]), domain.positions
    below = np.r_[0, np.cumsum(holders)]

    def runs(lows: Floats, highs: Floats) -> np.ndarray:
        return np.array([positions.searchsorted(lows), positions.searchsorted(highs, "right")])

    def held(bands: np.ndarray) -> float:
        return float(np.minimum(below[bands[1]] - below[bands[0]], rows).sum() / rows.sum())

    if held(runs(points, points)) >= _HELD:
        return {}
    middles = (points[1:] + points[:-1]) / 2
    bands = max(
        runs(np.r_[-np.inf, points[1:]], np.r_[np.nextafter(points[1:], -np.inf), np.inf]),
        runs(np.r_[-np.inf, np.nextafter(points[:-1], np.inf)], np.r_[points[:-1], np.inf]),
        # Programs differ in where they send a tie, so it lies under both labels.
        runs(np.r_[-np.inf, middles], np.r_[middles, np.inf]),
        key=held,
    )
    under = (domain.texts[start:stop] for start, stop in bands.T[point_of])
    return dict(zip(labels, under, strict=True))
