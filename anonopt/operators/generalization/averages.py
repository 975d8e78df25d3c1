"""A class's mean or median, published in place of its label."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from anonopt.errors import InputError
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.tables.distinct import number_rows
from anonopt.tables.schema import ColumnSchema
from anonopt.utility.features import Codes, Feature, Floats

#: An average has this many decimals more than its column.
EXTRA_PLACES = 2
#: A month or a quarter is placed at its first day, so the nearest holds the day this much later.
_HALF_PERIOD = {None: 0, "month": 15, "quarter": 45}


@dataclass(frozen=True)
class Averages:
    """One published column. `codes` has an entry per kept row; the rest, one per text.

    `nearest` is the code of the column's value that is closest, which a classifier is trained on.
    """

    codes: Codes
    texts: list[str]
    nearest: Codes


def check_scale(name: str, feature: Feature) -> None:
    feature.schema.refuse_doubt()
    if not feature.schema.is_scale:
        raise InputError(
            f"The column {name!r} holds neither numbers, dates nor times, so it has no means or "
            f"medians. A number with a leading zero counts as a code, unless --kind {name}=number."
        )


def class_averages(problem: Problem, recoded: Recoded) -> dict[str, Averages]:
    if not problem.averages:
        return {}
    classes = number_rows((own.codes for own in recoded.labels.values()), int(recoded.kept.sum()))
    found = {}
    for name, statistic in problem.averages.items():
        feature = problem.features[name]
        schema = feature.schema
        numbers = schema.ends(feature.values)[0]
        average = _means if statistic == "mean" else _medians
        centres = average(classes, numbers[feature.codes[recoded.kept]])
        if schema.kind == "number":
            texts = _decimals(centres, schema.plain(feature.values))
        else:
            texts = _moments(centres, schema)
        distinct, first, codes = np.unique(texts, return_index=True, return_inverse=True)
        nearest = _nearest(numbers, centres[first])
        found[name] = Averages(codes.astype(np.int32)[classes], distinct.tolist(), nearest)
    return found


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


def _decimals(centres: Floats, plain: list[str]) -> list[str]:
    exponents = (int(Decimal(text).as_tuple().exponent) for text in plain if text)
    places = EXTRA_PLACES - min(0, min(exponents, default=0))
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
