"""Round ends for intervals, so that an interval does not begin or end at somebody's own value.

The line is cut into cells at round places, and a cell is cut finer only if k people lie in or close
beside it. So cells are narrow where people are many, and wide round an outlier. All arithmetic is
on whole numbers: a column's last decimal place, or days.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from math import gcd
from typing import NamedTuple

import numpy as np

#: The narrowest cell of a column of numbers, in the last decimal place that the column uses.
LEAST_WIDTH = 5
#: A cell is not cut finer once it holds less than this share of the column's different values.
_LEAST_SHARE = 1 / 1024
#: People this part of a cell's width away are close beside it. Without them, one person aged 103
#: would end the ages at 199.
_CLOSE = 5
#: Months are cut, at their 11th and 21st days, only in a column that spans fewer days than this.
_SHORT_SPAN = 730
_CLOCK_WIDTHS = [60 * minutes for minutes in (720, 360, 180, 60, 30, 15, 5)]


class Cell(NamedTuple):
    """The points `first` up to `stop` lie from `low` to `high`, both included."""

    low: int
    high: int
    first: int
    stop: int


#: From a cell's first place and the place after its last, the borders of its parts; or none.
Divide = Callable[[int, int], Sequence[int]]


def number_cells(points: Sequence[int], people: Sequence[float], k: int) -> list[Cell]:
    """Cells as wide as a power of ten, or half of one. `points` ascend, and `people` hold them."""
    unit, common = 1, gcd(*points)
    while common and common % (10 * unit) == 0:
        unit *= 10
    top = 10 * unit
    while top <= max(-points[0], points[-1]):
        top *= 10
    return _cells([-top, 0, top], _decimal_parts(LEAST_WIDTH * unit), points, people, k)


def day_cells(days: Sequence[int], people: Sequence[float], k: int) -> list[Cell]:
    """Cells that are round spans of years, years, quarters or months. Days count from 1970."""
    is_short = days[-1] - days[0] < _SHORT_SPAN

    def divide(start: int, stop: int) -> Sequence[int]:
        if stop - start < 28:
            return ()
        first, after = (
            int(np.datetime64(day, "D").astype("M8[M]").view(int)) for day in (start, stop)
        )
        if after - first == 1:
            return (start, start + 10, start + 20, stop) if is_short else ()
        if after - first <= 12:
            return [
                _first_day(month)
                for month in range(first, after + 1, 3 if after - first > 3 else 1)
            ]
        return _new_years(_decimal_parts(1)(1970 + first // 12, 1970 + after // 12))

    return _cells(_new_years(range(0, 10_001, 100)), divide, days, people, k)


def time_cells(seconds: Sequence[int], people: Sequence[float], k: int) -> list[Cell]:
    """Cells from a day down to five minutes, at the borders that a clock has."""

    def divide(start: int, stop: int) -> Sequence[int]:
        widths = [width for width in _CLOCK_WIDTHS if width < stop - start]
        return range(start, stop + 1, widths[0]) if widths else ()

    day = 24 * 3600
    return _cells(range(0, seconds[-1] + day + 1, day), divide, seconds, people, k)


def safe_ends(
    points: Sequence[int], cells: Sequence[Cell], is_common: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each point, where an interval may begin if it is the least, and end if the greatest.

    That is the point itself if it is common; else the nearest common point of its cell on that
    side, or the cell's edge.
    """
    kind = np.int64 if max(max(-cell.low, cell.high) for cell in cells) < 2**62 else object
    lows, highs = np.array(points, dtype=kind), np.array(points, dtype=kind)
    for low, high, first, stop in cells:
        common = np.flatnonzero(is_common[first:stop])
        marks = np.concatenate(
            [np.array([low], kind), lows[first + common], np.array([high], kind)]
        )
        places = np.arange(stop - first)
        lows[first:stop] = marks[np.searchsorted(common, places, side="right")]
        highs[first:stop] = marks[np.searchsorted(common, places) + 1]
    return lows, highs


def borders_between(lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """The places in the order of the points at which one interval can end and the next begin."""
    return np.flatnonzero([True, *(highs[:-1] < lows[1:]).tolist(), True])


def _cells(
    borders: Sequence[int], divide: Divide, points: Sequence[int], people: Sequence[float], k: int
) -> list[Cell]:
    running, least = [0, *accumulate(people)], _LEAST_SHARE * len(points)
    cells, waiting = [], list(pairwise(borders))
    while waiting:
        low, after = waiting.pop()
        first, stop = bisect_left(points, low), bisect_left(points, after)
        if first == stop:
            continue
        reach = (after - low) // _CLOSE
        near = (
            running[bisect_left(points, after + reach)] - running[bisect_left(points, low - reach)]
        )
        if near >= k and stop - first > least and (parts := divide(low, after)):
            waiting += pairwise(parts)
        else:
            cells.append(Cell(low, after - 1, first, stop))
    return cells


def _decimal_parts(least_width: int) -> Divide:
    """Ten becomes two fives, and five becomes five ones."""

    def divide(start: int, stop: int) -> Sequence[int]:
        width = stop - start
        if width <= least_width:
            return ()
        return range(start, stop + 1, width // (5 if str(width)[0] == "5" else 2))

    return divide


def _first_day(month: int) -> int:
    return int(np.datetime64(month, "M").astype("M8[D]").view(int))


def _new_years(years: Sequence[int]) -> list[int]:
    return [_first_day(12 * (year - 1970)) for year in years]
