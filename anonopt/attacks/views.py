"""Other ways to read a private number than by its size.

An R² on the number alone would miss four things: outliers that hold nearly all of the variance,
such as 999 for an unknown age; numbers that are codes of a category; which side of a threshold a
number lies on, as in being under 25; and whether a cell is blank.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from anonopt.tables.vectors import MOST_LEVELS, Flags, Floats, Rows, common_enough, whitener

# Where the ranks explain this share of the variance, they are much the same secret as the number.
_LIKE_ITS_RANKS = 0.9
# A value with fewer rows to learn from has so few test rows that its R² would be chance.
_LEAST_ROWS_OF_A_CODE = 15
_THRESHOLDS, _LEAST_ROWS_OF_A_SIDE = (0.08, 0.17, 0.33, 0.5, 0.67, 0.83, 0.92), 40
# The R², beyond chance, from which a record counts as telling one value of a many-valued column.
_TOLD = 0.05


def with_views(
    coded: Floats, column_of: Rows, kinds: Sequence[str], rows: Rows, *, thresholds: bool = True
) -> tuple[Floats, Rows, Rows]:
    """`coded` and then its numbers' other views; and each coordinate's column and view.

    `column_of` gives the column of each coordinate of `coded`, and `kinds` each column's kind.
    """
    parts, owners, places = [coded], [column_of], [column_of]
    for owner, kind in enumerate(kinds):
        if kind != "category":
            for view in _other_views(coded[:, column_of == owner].ravel(), rows, thresholds):
                owners.append(np.full(view.shape[1], owner))
                places.append(np.full(view.shape[1], places[-1][-1] + 1))
                parts.append(view)
    return np.hstack(parts), np.concatenate(owners), np.concatenate(places)


def further_values(codes: Rows, records: Floats, rows: Rows, *, is_category: bool) -> Floats:
    """A column for each value that has none yet and is worth attacking by itself.

    `codes` is -1 for a blank or a value that has a column. There may be thousands of the others,
    so those are taken that a linear regression on `records` reads best in `rows`.
    """
    own, centred = codes[rows], records[rows] - records[rows].mean(axis=0)
    values, counts = np.unique(own[own >= 0], return_counts=True)
    enough = (counts >= _LEAST_ROWS_OF_A_CODE) & (counts < len(rows))
    values, counts = values[enough], counts[enough]
    if not len(values):
        return np.empty((len(codes), 0))
    sums = pd.DataFrame(centred).groupby(own).sum().loc[values].to_numpy() @ whitener(centred)
    told = (sums**2).sum(axis=1) / counts / (len(rows) - counts) - sums.shape[1] / len(rows)
    worth = (told > _TOLD) | (is_category & common_enough(counts, len(rows)))
    chosen = values[worth][np.argsort(-told[worth], kind="stable")[:MOST_LEVELS]]
    view = np.equal.outer(codes, chosen).astype(float)
    return _standardized(view, rows) if len(chosen) else view


def has_view(numbers: Floats, rows: Rows) -> Flags:
    """Which of the numbers `with_views` attacks as a value of its own."""
    values, counts = np.unique(numbers[rows][~np.isnan(numbers[rows])], return_counts=True)
    return np.isin(numbers, values if len(values) <= 2 else _codes(values, counts, len(rows)))


def _codes(values: Floats, counts: Rows, rows: int) -> Floats:
    common = common_enough(counts, rows) & (counts >= _LEAST_ROWS_OF_A_CODE)
    return values[common & (len(values) <= MOST_LEVELS)]


def _other_views(numbers: Floats, rows: Rows, with_thresholds: bool) -> list[Floats]:
    """Blocks of columns with a total variance of 1 in `rows`, from which alone they are learnt."""
    blank, views = np.isnan(numbers), []
    sample = np.sort(numbers[rows][~blank[rows]])
    values, counts = np.unique(sample, return_counts=True)
    if common_enough(np.array([len(sample), len(rows) - len(sample)]), len(rows)).all():
        views.append(blank[:, None].astype(float))
    if len(values) <= 2:
        return [_standardized(view, rows) for view in views]

    def ranks(of: Floats) -> Floats:
        return (np.searchsorted(sample, of) + np.searchsorted(sample, of, "right")).astype(float)

    of_known = []
    if np.corrcoef(sample, ranks(sample))[0, 1] ** 2 < _LIKE_ITS_RANKS:
        of_known.append(ranks(numbers)[:, None])
    if len(codes := _codes(values, counts, len(rows))):
        of_known.append(np.equal.outer(numbers, codes))
    thresholds = np.unique(np.quantile(sample, _THRESHOLDS, method="lower"))
    below = np.searchsorted(sample, thresholds, "right")
    telling = np.minimum(below, len(sample) - below) >= _LEAST_ROWS_OF_A_SIDE
    if with_thresholds and telling.any():
        of_known.append(np.less_equal.outer(numbers, thresholds[telling]))
    views += [np.where(blank[:, None], np.nan, view) for view in of_known]
    return [_standardized(view, rows) for view in views]


def _standardized(view: Floats, rows: Rows) -> Floats:
    return (view - np.nanmean(view[rows], axis=0)) / np.sqrt(np.nanvar(view[rows], axis=0).sum())
