"""Other programs write a band as one of its values: 20 for the twenties, 1 April for the month."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from anonopt.hierarchy.covers import Domain
from anonopt.tables.vectors import Flags, Floats

#: Cells are true as they stand if members hold the values of this share of the rows.
_HELD = 0.99
#: Steps may differ this much, as months do.
_UNEVEN = 31 / 28


def rounded_labels(
    domain: Domain, cells: pd.Series, is_member: Flags, defined: Mapping[str, Sequence[str]]
) -> Mapping[str, Sequence[str]]:
    """`defined`, and the values under each single number or date if those cannot be true as they
    stand. They are rounded down, up or to the nearest, whichever the members' values fit best."""
    counts = cells.value_counts()
    readings = {label: domain.read(label, defined) for label in counts.index[counts > 0]}
    labels = {n: own.position for n, own in readings.items() if own and not own.is_wide}
    labels = {label: point for label, point in labels.items() if not np.isnan(point)}
    points, point_of = np.unique(list(labels.values()), return_inverse=True)
    # Means, medians and noisy values are not evenly spaced.
    if len(points) < 2 or np.median(gaps := np.diff(points)) > _UNEVEN * gaps.min():
        return defined
    rows, positions = np.bincount(point_of, counts[list(labels)]), domain.positions
    below = np.r_[0, np.cumsum(np.bincount(domain.codes[is_member], minlength=domain.size))]

    def runs(lows: Floats, highs: Floats) -> np.ndarray:
        return np.array([positions.searchsorted(lows), positions.searchsorted(highs, "right")])

    def held(bands: np.ndarray) -> float:
        return float(np.minimum(below[bands[1]] - below[bands[0]], rows).sum() / rows.sum())

    if held(runs(points, points)) >= _HELD:
        return defined
    middles = (points[1:] + points[:-1]) / 2
    bands = max(
        runs(np.r_[-np.inf, points[1:]], np.r_[np.nextafter(points[1:], -np.inf), np.inf]),
        runs(np.r_[-np.inf, np.nextafter(points[:-1], np.inf)], np.r_[points[:-1], np.inf]),
        # Programs differ in where they send a tie, so it lies under both labels.
        runs(np.r_[-np.inf, middles], np.r_[middles, np.inf]),
        key=held,
    )
    under = (domain.texts[start:stop] for start, stop in bands.T[point_of])
    return {**defined, **dict(zip(labels, under, strict=True))}
