"""What each class tells of a sensitive column, as `models.py` defines it.

Each measure gives one figure per class. `whole` is the count of each known value in the table that
the classes are compared with. The figure of a class with no known value means nothing: `meets`
fails such a class.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from anonopt.privacy import models
from anonopt.privacy.counts import ValueCounts
from anonopt.privacy.distances import distance
from anonopt.privacy.models import TOLERANCE

if TYPE_CHECKING:
    from anonopt.hierarchy import Hierarchy


def entropy(counts: ValueCounts) -> np.ndarray:
    return -counts.sum_by_class(counts.share * np.log(counts.share))


def recursive_ratio(counts: ValueCounts, l: int) -> np.ndarray:
    """r1 / (r_l + r_(l+1) + ...), which c must exceed."""
    falling = counts.count[np.lexsort((-counts.count, counts.group))]
    rank = np.arange(len(falling)) - np.searchsorted(counts.group, counts.group) + 1
    with np.errstate(divide="ignore"):
        return counts.max_by_class(counts.count) / counts.sum_by_class(falling * (rank >= l))


def largest_share(counts: ValueCounts) -> np.ndarray:
    return counts.max_by_class(counts.share)


def largest_gain(counts: ValueCounts, whole: pd.Series) -> np.ndarray:
    """The greatest (q - p) / p."""
    return counts.max_by_class(counts.share / _prior(counts, whole) - 1)


def gain_above_cap(counts: ValueCounts, whole: pd.Series) -> np.ndarray:
    """The most by which (q - p) / p exceeds -ln p."""
    prior = _prior(counts, whole)
    return counts.max_by_class(counts.share / prior - 1 + np.log(prior))


def largest_log_ratio(counts: ValueCounts, whole: pd.Series) -> np.ndarray:
    """The greatest |ln(q / p)|: infinite in a class that lacks one of the table's values."""
    ratios = counts.max_by_class(np.abs(np.log(counts.share / _prior(counts, whole))))
    return np.where(counts.distinct_values() < len(whole), np.inf, ratios)


def _prior(counts: ValueCounts, whole: pd.Series) -> np.ndarray:
    return (whole / whole.sum()).reindex(counts.values).to_numpy()[counts.value]


def meets(
    model: models.SensitiveModel,
    counts: ValueCounts,
    whole: pd.Series,
    hierarchies: Mapping[str, Hierarchy],
) -> np.ndarray:
    """Which classes meet the model. A tie meets `≤` and `≥`, and fails `<`."""
    if not counts.known.any():
        return np.zeros(counts.classes, dtype=bool)
    match model:
        case models.DistinctDiversity(l=l):
            met = counts.distinct_values() >= l
        case models.EntropyDiversity(l=l):
            met = entropy(counts) >= math.log(l) - TOLERANCE
        case models.RecursiveDiversity(c=c, l=l):
            met = recursive_ratio(counts, l) < c - TOLERANCE
        case models.Closeness(column=column, t=t, distance=kind):
            met = distance(kind, column, counts, whole, hierarchies) <= t + TOLERANCE
        case models.BetaLikeness(beta=beta, enhanced=enhanced):
            met = largest_gain(counts, whole) <= beta + TOLERANCE
            if enhanced:
                met &= gain_above_cap(counts, whole) <= TOLERANCE
        case models.DeltaDisclosure(delta=delta):
            met = largest_log_ratio(counts, whole) < delta - TOLERANCE
        case models.AlphaAnonymity(alpha=alpha):
            met = largest_share(counts) <= alpha + TOLERANCE
        case _:
            raise TypeError(f"The verifier has no check for {type(model).__name__}.")
    return met & (counts.known > 0)
