"""Charts as inline SVG. Their text stays text, so the page's fonts draw it."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from anonopt.report.text import printable

BEFORE, AFTER, MARK, INK = "#b9c0c9", "#1f6f8b", "#c2571a", "#4a5563"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "anonopt",
    "text.parse_math": False,
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": BEFORE,
    "axes.labelcolor": INK,
    "axes.formatter.useoffset": False,
    "xtick.color": INK,
    "ytick.color": INK,
    "legend.frameon": False,
}
_PLAIN = "{x:,.10g}"
Numbers = NDArray[np.float64]


def _svg(draw: Callable[[Axes], None], width: float = 4.6, height: float = 2.3) -> Markup:
    text = io.StringIO()
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the letters, so matplotlib's own font need not have them.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width, height))
        # Fixed margins: a layout engine would draw every chart twice.
        left, bottom = 0.72 / width, 0.45 / height
        draw(figure.add_axes((left, bottom, 1 - left - 0.2 / width, 0.96 - bottom)))
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    svg = text.getvalue()
    # Several charts share one page, where ids must be unique. These are not referred to.
    return Markup(re.sub(r'<g id="\w+"', "<g", svg[svg.index("<svg") :]))


def histogram(
    edges: Numbers, before: Numbers | None, after: Numbers | None, borders: Sequence[float] = ()
) -> Markup:
    def draw(axes: Axes) -> None:
        if before is not None:
            axes.stairs(before, edges, fill=True, color=BEFORE, label="before")
        if after is not None:
            axes.stairs(after, edges, color=AFTER, linewidth=1.6, label="after")
        if len(borders):
            spanning = axes.get_xaxis_transform()
            axes.vlines(borders, 0, 1, MARK, ":", label="cut", transform=spanning, lw=0.9)
        axes.set_ylabel("rows")
        axes.locator_params(nbins=6)
        axes.yaxis.set_major_formatter(_PLAIN)
        axes.legend()

    return _svg(draw, height=1.9)


def class_sizes(sizes: Mapping[str, Any]) -> Markup:
    """`sizes` has each band's least size, `from`, and its rows `before` and `after`."""
    starts = sizes["from"]
    ends = [f"–{end - 1}" * (end - 1 > start) for start, end in pairwise(starts)]
    names = [f"{start}{end}" for start, end in zip(starts, [*ends, "+"], strict=True)]

    def draw(axes: Axes) -> None:
        places = np.arange(len(names))
        axes.bar(places - 0.2, sizes["before"], 0.4, color=BEFORE, label="before")
        axes.bar(places + 0.2, sizes["after"], 0.4, color=AFTER, label="after")
        axes.set_xticks(places, names)
        axes.set(xlabel="size of the row's class", ylabel="rows")
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter(_PLAIN)
        axes.legend()

    return _svg(draw, width=9.2)


def convergence(evaluations: Sequence[int], best: Sequence[float], objective: str) -> Markup:
    def draw(axes: Axes) -> None:
        axes.step(evaluations, best, where="post", color=AFTER)
        axes.plot(evaluations[-1], best[-1], "o", color=AFTER, markersize=4)
        axes.set(xlabel="plans scored", ylabel=printable(objective)[:40])
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True))
        axes.xaxis.set_major_formatter(_PLAIN)

    return _svg(draw, width=9.2)


def front(points: Sequence[Mapping[str, Any]], objective: str, chosen: int | None) -> Markup:
    ks, costs = ([point[key] for point in points] for key in ("k", "cost"))

    def draw(axes: Axes) -> None:
        # Any k between two points is served by the higher one.
        axes.step(ks, costs, "o-", where="pre", color=AFTER, markersize=3, linewidth=1)
        if chosen is not None and chosen in ks:
            cost = costs[ks.index(chosen)]
            axes.plot(chosen, cost, "o", color=MARK, markersize=8, label=f"released: k = {chosen}")
            axes.legend(loc="upper left")
        if ks[-1] >= 10 * ks[0]:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            axes.xaxis.set_minor_locator(ticker.NullLocator())
        else:
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(_PLAIN)
        axes.set(xlabel="k (more private to the right)", ylabel=printable(objective)[:40])

    return _svg(draw, width=9.2, height=2.9)
