"""A class's mean or median, published in place of its label."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from anonopt.errors import InputError
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.tables import parse_dates, parse_numbers
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Codes, Floats

#: An average has this many decimals more than its column.
EXTRA_PLACES = 2


@dataclass(frozen=True)
class Averages:
    """One published column. `codes` has an entry per kept row; the rest, one per text.

    `nearest` is the code of the column's value that is closest, which a classifier is trained on.
    """

    codes: Codes
    texts: list[str]
    nearest: Codes


def positions(name: str, values: list[str], date_format: str | None) -> tuple[Floats, bool]:
    """Each value as a number, NaN where it is missing, and whether the numbers are days."""
    if (numbers := parse_numbers(values)) is not None:
        return numbers, False
    if (dates := parse_dates(values, column=name, date_format=date_format)) is None:
        raise InputError(
            f"The column {name!r} holds neither numbers alone nor dates alone, so it has no "
            "intervals, means or medians. A number with a leading zero counts as a code."
        )
    return np.where(np.isnat(dates), np.nan, dates.astype(float)), True


def class_averages(problem: Problem, recoded: Recoded) -> dict[str, Averages]:
    if not problem.averages:
        return {}
    classes = number_rows((own.codes for own in recoded.labels.values()), int(recoded.kept.sum()))
    found = {}
    for name, statistic in problem.averages.items():
        feature = problem.features[name]
        numbers, are_days = positions(name, feature.values, problem.date_format)
        average = _means if statistic == "mean" else _medians
        centres = average(classes, numbers[feature.codes[recoded.kept]])
        texts = _days(centres) if are_days else _decimals(centres, feature.values, numbers)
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


def _days(centres: Floats) -> list[str]:
    return ["" if np.isnan(day) else str(np.datetime64(round(day), "D")) for day in centres]


def _decimals(centres: Floats, values: list[str], numbers: Floats) -> list[str]:
    known = (Decimal(values[code]) for code in np.flatnonzero(~np.isnan(numbers)))
    places = EXTRA_PLACES + max(0, *(-int(number.as_tuple().exponent) for number in known))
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
