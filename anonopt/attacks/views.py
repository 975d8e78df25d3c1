"""Other ways to read a private number than by its size.

An R² on the number alone would miss four things: outliers that hold nearly all of the variance,
such as 999 for an unknown age; numbers that are codes of a category; which side of a threshold a
number lies on, as in being under 25; and whether a cell is blank.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anonopt.tables.vectors import MOST_LEVELS, Floats, Rows, common_enough

# Where the ranks explain this share of the variance, they are much the same secret as the number.
_LIKE_ITS_RANKS = 0.9
# A value with fewer rows to learn from has so few test rows that its R² would be chance.
_LEAST_ROWS_OF_A_CODE = 15
_THRESHOLDS, _LEAST_ROWS_OF_A_SIDE = (0.08, 0.17, 0.33, 0.5, 0.67, 0.83, 0.92), 40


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
    common = common_enough(counts, len(rows)) & (counts >= _LEAST_ROWS_OF_A_CODE)
    if len(values) <= MOST_LEVELS and common.any():
        of_known.append(np.equal.outer(numbers, values[common]))
    thresholds = np.unique(np.quantile(sample, _THRESHOLDS, method="lower"))
    below = np.searchsorted(sample, thresholds, "right")
    telling = np.minimum(below, len(sample) - below) >= _LEAST_ROWS_OF_A_SIDE
    if with_thresholds and telling.any():
        of_known.append(np.less_equal.outer(numbers, thresholds[telling]))
    views += [np.where(blank[:, None], np.nan, view) for view in of_known]
    return [_standardized(view, rows) for view in views]


def _standardized(view: Floats, rows: Rows) -> Floats:
    return (view - np.nanmean(view[rows], axis=0)) / np.sqrt(np.nanvar(view[rows], axis=0).sum())
