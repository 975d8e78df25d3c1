"""The figures that an audit reports for a sensitive column: each is that of the worst class."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from anonopt.privacy import disclosure
from anonopt.privacy.counts import ValueCounts
from anonopt.privacy.distances import distance
from anonopt.privacy.risk import homogeneous_rows

if TYPE_CHECKING:
    from anonopt.hierarchy import Hierarchy


def sensitive_figures(
    column: str,
    counts: ValueCounts,
    rows: np.ndarray,
    hierarchies: Mapping[str, Hierarchy],
    among: np.ndarray,
) -> dict[str, Any]:
    """Figures over the classes marked in `among`, against the values of all the classes.

    A figure is None where it is undefined or unbounded.
    """
    whole, known = counts.totals(), among & (counts.known > 0)
    without_value = int((among & ~known).sum())

    def worst(figures: np.ndarray) -> float | None:
        largest = float(figures[known].max(initial=-np.inf))
        return max(largest, 0.0) if math.isfinite(largest) else None

    def closeness(kind: str, applies: bool) -> float | None:
        if not (applies and known.any()):
            return None
        return worst(distance(kind, column, counts, whole, hierarchies))

    # Rounded, so that three equally common values give 3 and not 2.9999999999999996.
    entropy_l = round(math.exp(disclosure.entropy(counts)[among].min()), 12)
    return {
        "l": int(counts.distinct_values()[among].min()),
        "entropy_l": 0.0 if without_value else entropy_l,
        "t": closeness("equal", True),
        "t_ordered": closeness("ordered", counts.schema.has_order),
        "t_hierarchical": closeness("hierarchical", column in hierarchies),
        "beta": worst(disclosure.largest_gain(counts, whole)),
        "delta": worst(disclosure.largest_log_ratio(counts, whole)),
        "alpha": worst(disclosure.largest_share(counts)),
        "homogeneous_share": homogeneous_rows(counts, rows * among) / int(rows[among].sum()),
        "classes_without_value": without_value,
    }
