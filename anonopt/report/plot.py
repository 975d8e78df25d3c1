"""Two axes and some marks, as inline SVG. Its text stays text, so the page's fonts draw it.

Importing matplotlib for this would take longer than reading, searching and verifying a small table.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from anonopt.report.text import printable

RULE, INK = "#b9c0c9", "#4a5563"
# Lengths are in points. The browser sets the text, so a letter's width is an estimate.
FONT, LETTER, TICK = 8.5, 5.4, 3.5
TOP, RIGHT, BOTTOM = 16, 16, 32
MOST_TITLE = 40


@dataclass(frozen=True)
class Axis:
    """From `low` to `high`, with named ticks."""

    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    is_log: bool = False

    @classmethod
    def over(cls, title: str, values: ArrayLike, ticks: int = 6, *, whole: bool = False) -> Axis:
        """Covers the values with a margin, except at zero. It has at most `ticks` round ticks."""
        low, high = float(np.min(values)), float(np.max(values))
        margin = max(0.04 * ((high - low) or abs(high)), 1e-13 * abs(high), 1e-305)
        if low == high == 0:
            margin = 1.0
        low, high = low - margin if low else 0.0, high + margin
        power = math.floor(math.log10((high - low) / ticks))
        steps = (float(f"{size}e{power}") for size in (1, 2, 5, 10, 20))
        step = max(next(s for s in steps if high - low < s * ticks), 1 if whole else 0)
        places = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return cls(title, low, high, _named(places))

    @classmethod
    def logarithmic(cls, title: str, values: ArrayLike) -> Axis:
        low, high = float(np.min(values)) / 1.1, float(np.max(values)) * 1.1
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)))
        places = (size * 10.0**power for power in powers for size in (1, 2, 5))
        return cls(title, low, high, _named([p for p in places if low <= p <= high]), is_log=True)

    @classmethod
    def of_names(cls, title: str, names: Sequence[str]) -> Axis:
        """The names stand at 0, 1, 2 and so on."""
        return cls(title, -0.6, len(names) - 0.4, list(enumerate(names)))

    def shares(self, values: ArrayLike) -> NDArray[np.float64]:
        """How far along the axis each value is, from 0 to 1."""
        scaled = np.append(np.asarray(values, dtype=float), [self.low, self.high])
        scaled = np.log(scaled) if self.is_log else scaled
        return (scaled[:-2] - scaled[-2]) / (scaled[-1] - scaled[-2])


def _named(places: Sequence[float]) -> list[tuple[float, str]]:
    """With as many digits as it takes to tell the ticks apart."""
    for digits in range(10, 18):
        names = [f"{place:,.{digits}g}" for place in places]
        if len(set(names)) == len(names):
            break
    return list(zip(places, names, strict=True))


class Plot:
    """Marks are drawn in the order in which they are added. One with a `label` is in the legend."""

    def __init__(self, x: Axis, y: Axis, width: float, height: float) -> None:
        self.x, self.y, self.width, self.height = x, y, width, height
        self._left = 22 + LETTER * max([4, *(len(name) for _, name in y.ticks)])
        self._right, self._floor = width - RIGHT, height - BOTTOM
        self._marks: list[Markup] = []
        self._legend: list[tuple[str, str, dict[str, object]]] = []

    def line(self, xs: ArrayLike, ys: ArrayLike, colour: str, label: str = "") -> None:
        style = {"stroke": colour, "stroke_width": 1.5, "stroke_linejoin": "round"}
        self._add("M" + "L".join(self._points(xs, ys)), label, "h12", style)

    def area(self, xs: ArrayLike, ys: ArrayLike, colour: str, label: str = "") -> None:
        """The inside of the outline through these points."""
        self._add("M" + "L".join(self._points(xs, ys)), label, "m0 -3h12v6h-12z", {"fill": colour})

    def dots(self, xs: ArrayLike, ys: ArrayLike, colour: str, size: float, label: str = "") -> None:
        style = {"stroke": colour, "stroke_width": size, "stroke_linecap": "round"}
        self._add("".join(f"M{point}h0" for point in self._points(xs, ys)), label, "m8 0h0", style)

    def rules(self, xs: ArrayLike, colour: str, label: str = "") -> None:
        """Dotted lines from the bottom to the top."""
        path = "".join(f"M{x:.1f} {TOP}V{self._floor}" for x in self._across(xs))
        self._add(path, label, "h12", {"stroke": colour, "stroke_dasharray": "1 1.6"})

    def note(self, x: float, y: float, text: str) -> None:
        """Text beside a point, on the side that has more room."""
        across, down = self._across([x])[0], self._down([y])[0] + FONT / 3
        side, anchor = (7, "start") if across < self.width / 2 else (-7, "end")
        self._marks.append(_text(across + side, down, text, anchor))

    def svg(self) -> Markup:
        content = Markup("").join([*self._marks, *self._axes(), *self._keys()])
        box, name = f"0 0 {self.width} {self.height}", f"A chart of {printable(self.y.title)}"
        style = {"font_size": FONT, "fill": INK}
        return _tag("svg", content, viewBox=box, role="img", aria_label=name, **style)

    def _add(self, path: str, label: str, key: str, style: dict[str, object]) -> None:
        """`key` is the path of the mark's sample in the legend."""
        style = {"fill": "none"} | style
        self._marks.append(_tag("path", "", d=path, **style))
        if label:
            self._legend.append((label, key, style))

    def _axes(self) -> Iterable[Markup]:
        left, floor = self._left, self._floor
        path = f"M{left:.1f} {TOP}V{floor}H{self._right}"
        longest = LETTER * max([1, *(len(name) for _, name in self.x.ticks)])
        every = math.ceil(len(self.x.ticks) * longest / (self._right - left)) or 1
        for place, name in self.x.ticks[::every]:
            across = self._across([place])[0]
            path += f"M{across:.1f} {floor}v{TICK}"
            yield _text(across, floor + TICK + FONT + 2, name, "middle")
        for place, name in self.y.ticks:
            down = self._down([place])[0]
            path += f"M{left:.1f} {down:.1f}h-{TICK}"
            yield _text(left - TICK - 3, down + FONT / 3, name, "end")
        yield _tag("path", "", d=path, fill="none", stroke=RULE, stroke_width=0.8)
        yield _text((left + self._right) / 2, self.height - 5, self.x.title, "middle")
        upright = _text(-(TOP + floor) / 2, FONT + 1, self.y.title[:MOST_TITLE], "middle")
        yield _tag("g", upright, transform="rotate(-90)")

    def _keys(self) -> Iterable[Markup]:
        start = self._right
        for label, key, style in reversed(self._legend):
            start -= LETTER * len(label) + 22
            yield _tag("path", "", d=f"M{start:.1f} 7{key}", **style)
            yield _text(start + 16, 7 + FONT / 3, label, "start")

    def _across(self, xs: ArrayLike) -> NDArray[np.float64]:
        return self._left + (self._right - self._left) * self.x.shares(xs)

    def _down(self, ys: ArrayLike) -> NDArray[np.float64]:
        return self._floor - (self._floor - TOP) * self.y.shares(ys)

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> list[str]:
        return [f"{x:.1f} {y:.1f}" for x, y in zip(self._across(xs), self._down(ys), strict=True)]


def _text(x: float, y: float, text: str, anchor: str) -> Markup:
    return _tag("text", printable(text), x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor)


def _tag(name: str, content: str, **attributes: object) -> Markup:
    """Markup escapes whatever it is formatted with."""
    pairs = (Markup(' {}="{}"').format(k.replace("_", "-"), v) for k, v in attributes.items())
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup("").join(pairs), content)
