"""A class's mean or median, published in place of its label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.generalization.labelling import Averages, Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import people_per_class
from anonopt.tables.distinct import number_rows
from anonopt.tables.schema import ColumnSchema
from anonopt.utility.features import Codes, Feature, Floats, Mask

#: An average has this many decimals more than its column.
EXTRA_PLACES = 2
#: A month or a quarter is placed at its first day, so the nearest holds the day this much later.
_HALF_PERIOD = {None: 0, "month": 15, "quarter": 45}


@dataclass(frozen=True)
class Scale:
    """Gives z-scores. Numbers are first divided by the largest, so that no square overflows."""

    largest: float = 1.0
    mean: float = 0.0
    deviation: float = np.inf

    @classmethod
    def of(cls, numbers: Floats) -> Scale:
        known = numbers[~np.isnan(numbers)]
        if not len(known) or known.min() == known.max():
            return cls()
        largest = np.abs(known).max()
        return cls(largest, (known / largest).mean(), (known / largest).std())

    def __call__(self, numbers: Floats) -> Floats:
        return (numbers / self.largest - self.mean) / self.deviation


def check_scale(name: str, feature: Feature, advice: str = "") -> None:
    feature.schema.refuse_doubt()
    if not feature.schema.is_scale:
        raise InputError(
            f"The column {name!r} holds neither numbers, dates nor times, so it has no means or "
            f"medians. A number with a leading zero counts as a code, unless --kind {name}=number."
            f"{advice}"
        )


def own_numbers(feature: Feature) -> Floats:
    """Each row's number, or NaN. A value in an open tail counts as that tail's end."""
    return feature.ends[feature.codes]


def class_averages(problem: Problem, recoded: Recoded) -> dict[str, Averages]:
    """Of every column that is published as an average."""
    found = recoded.means
    if not problem.averages.keys() - found.keys():
        return found
    classes = number_rows((own.codes for own in recoded.labels.values()), int(recoded.kept.sum()))
    for name, statistic in problem.averages.items():
        feature, average = problem.features[name], _means if statistic == "mean" else _medians
        centres = average(classes, own_numbers(feature)[recoded.kept])
        found[name] = _published(feature, classes, centres)
    return found


def group_means(problem: Problem, names: Sequence[str], groups: Codes) -> dict[str, Averages]:
    """For the rows whose group is not -1. A mean over too few owners is left blank."""
    kept, found = groups >= 0, {}
    groups = groups[kept]
    for name in names:
        numbers = own_numbers(problem.features[name])[kept]
        centres = _means(groups, numbers)
        if (is_blank := np.isnan(numbers)).any():
            holders = np.bincount(groups, ~is_blank)
            if problem.owner:
                ids = problem.frame[problem.owner][kept].where(~is_blank, "")
                holders = people_per_class(groups, ids)
            centres[holders < problem.group_size(name)] = np.nan
        found[name] = _published(problem.features[name], groups, centres)
    return found


def variance_lost(feature: Feature, averages: Averages, kept: Mask, worth: Floats) -> float:
    """SSE / SST, with each row counted by its `worth`.

    A value that is suppressed or left blank is put at the column's mean.
    """
    numbers, shown = own_numbers(feature), np.full(len(kept), np.nan)
    scale, known = Scale.of(numbers), ~np.isnan(numbers) & (worth > 0)
    shown[kept] = scale(averages.centres)[averages.codes]
    scores, shown, worth = scale(numbers)[known], shown[known], worth[known]
    if (scores == scores[:1]).all():
        return 0.0
    mean = np.average(scores, weights=worth)
    errors = scores - np.where(np.isnan(shown), mean, shown)
    return float(worth @ errors**2 / (worth @ (scores - mean) ** 2))


def _published(feature: Feature, classes: np.ndarray, centres: Floats) -> Averages:
    schema = feature.schema
    if schema.kind == "number":
        texts = _decimals(centres, EXTRA_PLACES + schema.most_decimals(feature.values))
    else:
        texts = _moments(centres, schema)
    codes, distinct = pd.factorize(pd.Series(texts, dtype="str"), sort=True)
    first = np.unique(codes, return_index=True)[1]
    nearest = _nearest(feature.ends, centres[first])
    return Averages(codes.astype(np.int32)[classes], distinct, nearest, centres[first])


def _means(classes: np.ndarray, numbers: Floats) -> Floats:
    known = ~np.isnan(numbers)
    counts = np.bincount(classes, weights=known)
    # Divided first, so that the sum of the largest numbers does not overflow.
    shares = np.where(known, numbers, 0.0) / np.maximum(counts, 1)[classes]
    return np.where(counts > 0, np.bincount(classes, weights=shares), np.nan)


def _medians(classes: np.ndarray, numbers: Floats) -> Floats:
    ordered, sizes = numbers[np.lexsort((numbers, classes))], np.bincount(classes)
    # NaN sorts last, so a class's known numbers start where the class does.
    starts, counts = np.cumsum(sizes) - sizes, np.bincount(classes, ~np.isnan(numbers)).astype(int)
    return ordered[starts + np.maximum(counts - 1, 0) // 2] / 2 + ordered[starts + counts // 2] / 2


def _moments(centres: Floats, schema: ColumnSchema) -> list[str]:
    shift = _HALF_PERIOD[schema.unit] if schema.kind == "date" else 0
    return ["" if np.isnan(at) else schema.spell(round(at) + shift) for at in centres.tolist()]


def _decimals(centres: Floats, places: int) -> list[str]:
    return [
        "" if np.isnan(x) else np.format_float_positional(round(x, places) + 0.0, trim="-")
        for x in centres.tolist()
    ]


def _nearest(numbers: Floats, centres: Floats) -> Codes:
    """A class with no known number gets a missing value, which sorts last."""
    order = np.argsort(numbers, kind="stable")
    known = numbers[order][: np.count_nonzero(~np.isnan(numbers))]
    places = np.searchsorted(known[:-1] / 2 + known[1:] / 2, centres)
    return order[np.where(np.isnan(centres), -1, places)].astype(np.int32)
