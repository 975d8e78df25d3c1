"""The report's charts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from anonopt.report.plot import Axis, Plot

BEFORE, AFTER, MARK = "#b9c0c9", "#1f6f8b", "#c2571a"
#: The width of a chart across the page, in points.
WIDE = 662
Numbers = NDArray[np.float64]


def histogram(
    edges: Numbers, before: Numbers | None, after: Numbers | None, borders: Sequence[float] = ()
) -> Markup:
    tallest = max(counts.max() for counts in (before, after) if counts is not None)
    plot = Plot(Axis.over("", edges), _rows_up_to(tallest), WIDE / 2, 145)
    if before is not None:
        plot.area(*_stairs(edges, before), BEFORE, "before")
    if after is not None:
        plot.line(*_stairs(edges, after), AFTER, "after")
    if len(borders):
        plot.rules(borders, MARK, "cut")
    return plot.svg()


def class_sizes(sizes: Mapping[str, Any]) -> Markup:
    """`sizes` has each band's least size, `from`, and its rows `before` and `after`."""
    starts = sizes["from"]
    names = [f"{a}–{end - 1}" if end - 1 > a else str(a) for a, end in pairwise(starts)]
    bands = Axis.of_names("size of the row's class", [*names, f"{starts[-1]}+"])
    plot = Plot(bands, _rows_up_to(max(*sizes["before"], *sizes["after"])), WIDE, 175)
    for side, colour, sides in (("before", BEFORE, [-0.4, 0]), ("after", AFTER, [0, 0.4])):
        edges = np.add.outer(np.arange(len(starts)), sides).ravel()
        with_gaps = np.outer(sizes[side], [1, 0]).ravel()[:-1]
        plot.area(*_stairs(edges, with_gaps), colour, side)
    return plot.svg()


def convergence(evaluations: Sequence[int], best: Sequence[float], objective: str) -> Markup:
    scored = Axis.over("plans scored", [0, *evaluations], 9, whole=True)
    plot = Plot(scored, Axis.over(objective, best), WIDE, 175)
    plot.line(np.repeat(evaluations, 2)[1:], np.repeat(best, 2)[:-1], AFTER)
    plot.dots(evaluations[-1:], best[-1:], AFTER, 5)
    return plot.svg()


def front(points: Sequence[Mapping[str, Any]], objective: str, chosen: int | None) -> Markup:
    ks, costs = ([point[key] for point in points] for key in ("k", "cost"))
    title = "k (more private to the right)"
    is_wide = ks[-1] >= 10 * ks[0]
    k_axis = Axis.logarithmic(title, ks) if is_wide else Axis.over(title, ks, 10, whole=True)
    plot = Plot(k_axis, Axis.over(objective, costs), WIDE, 215)
    # Any k between two points is served by the higher one.
    plot.line(np.repeat(ks, 2)[:-1], np.repeat(costs, 2)[1:], AFTER)
    plot.dots(ks, costs, AFTER, 4)
    if chosen is not None and chosen in ks:
        plot.dots([chosen], [costs[ks.index(chosen)]], MARK, 9, f"released: k = {chosen}")
    return plot.svg()


def _rows_up_to(most: float) -> Axis:
    return Axis.over("rows", [0, most], whole=True)


def _stairs(edges: Numbers, heights: ArrayLike) -> tuple[Numbers, Numbers]:
    """The outline of bars between these edges, from the ground and back to it."""
    return np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1)
