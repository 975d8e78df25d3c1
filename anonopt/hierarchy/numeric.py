"""Bands and quantiles. All arithmetic is on whole numbers, so no value slips out of its label."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import MAX_PREC, Context, Decimal
from itertools import compress, count, groupby, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.hierarchy import rounding
from anonopt.hierarchy.specs import Spec
from anonopt.tables.values import matches, strings

_EXACT = Context(prec=MAX_PREC)
#: The finest level of an automatic tree has at most this many groups.
_MOST_GROUPS = 256
#: With more decimals than this, a band ends where the next begins, not at 74.99999999.
_READABLE_PLACES = 4
#: A float holds whole numbers of this many digits exactly, with room for its own rounding.
_FLOAT_DIGITS = 15


class Scale:
    """A column's numbers, in ascending order, as multiples of its last decimal place."""

    def __init__(self, values: list[str], counts: np.ndarray, spec: Spec) -> None:
        given = (n for n in (*spec.sizes, spec.bottom, spec.top) if n is not None)
        self.places, whole = _whole_numbers(values, max([0, *map(_places, given)]))
        points, self.place_of_value = np.unique(whole, return_inverse=True)
        self.bottom = None if spec.bottom is None else self.units(spec.bottom)
        self.top = None if spec.top is None else self.units(spec.top)
        #: The distinct numbers, and how many rows hold each.
        self.points: list[int] = points.tolist()
        self.weights: list[int] = np.bincount(self.place_of_value, counts).astype(int).tolist()

    def units(self, number: Decimal) -> int:
        return int(number.scaleb(self.places, _EXACT))

    def spell(self, point: int) -> str:
        return f"{Decimal(point).scaleb(-self.places, _EXACT).normalize(_EXACT):f}"

    def interval(self, lo: int, hi: int) -> str:
        return f"[{self.spell(lo)}, {self.spell(hi)}]"

    def before(self, border: int) -> int:
        return border - (self.places <= _READABLE_PLACES)

    def is_round(self, end: int, is_upper: bool = False) -> bool:
        return (end - self.before(0) if is_upper else end) % rounding.LEAST_WIDTH == 0

    def level(self, labels: list[str]) -> list[str]:
        """Each value's label, from one for each point."""
        return [labels[place] for place in self.place_of_value.tolist()]

    def finest_count(self) -> int:
        return min(max(len(self.points) // 4, 4), _MOST_GROUPS)


def _whole_numbers(values: list[str], least_places: int) -> tuple[int, np.ndarray]:
    """The last decimal place, and the values in that unit. Long numbers need Python's integers."""
    texts = strings(values)
    if matches(texts, r"-?[0-9]{1,15}(?:\.[0-9]{0,15})?").all():
        fractions = pc.replace_substring_regex(texts, r"^[^.]*\.?([0-9]*?)0*$", r"\1")
        places = max(least_places, pc.max(pc.utf8_length(fractions)).as_py())
        whole = np.rint(texts.cast(pa.float64()).to_numpy() * 10.0**places)
        if np.abs(whole).max() < 10**_FLOAT_DIGITS:
            return places, whole.astype(np.int64)
    numbers = [Decimal(value).normalize(_EXACT) for value in values]
    places = max(least_places, *map(_places, numbers))
    return places, np.array([int(number.scaleb(places, _EXACT)) for number in numbers], object)


def _places(number: Decimal) -> int:
    return -int(number.as_tuple().exponent)


def bands(values: list[str], counts: np.ndarray, spec: Spec, k: int) -> list[list[str]]:
    scale = Scale(values, counts, spec)
    widths = [scale.units(size) for size in spec.sizes] or list(_round_widths(scale, k))
    return [scale.level(_band_labels(scale, width)) for width in widths]


def _round_widths(scale: Scale, k: int) -> Iterator[int]:
    """A round width, doubled until two bands span the column: 5, 10, 20, 40 for ages."""
    span = scale.points[-1] - scale.points[0] + 1
    rounds = (step * 10**power for power in count() for step in (1, 2, 5))
    # In bands of two, every value is the end of a label.
    least = 2 if min(scale.weights, default=k) >= k else rounding.LEAST_WIDTH
    width = next(w for w in rounds if w >= least and w * scale.finest_count() >= span)
    yield width
    while 2 * width < span:
        width *= 2
        yield width


def _band_labels(scale: Scale, width: int) -> list[str]:
    labels = []
    for band, members in groupby(point // width for point in scale.points):
        lo, border = band * width, (band + 1) * width
        lo = lo if scale.bottom is None else max(lo, scale.bottom)
        border = border if scale.top is None else min(border, scale.top)
        labels += [scale.interval(lo, scale.before(border))] * len(list(members))
    return labels


def quantiles(values: list[str], counts: np.ndarray, spec: Spec, k: int) -> list[list[str]]:
    """Split from the root down, so that a value which most rows share does not use up a level."""
    scale = Scale(values, counts, spec)
    parts = [int(size) for size in spec.sizes[::-1]]
    parts = parts or [2**power for power in range(1, scale.finest_count().bit_length())]
    lows, highs, places = _safe_ends(scale, k)
    running = np.concatenate([[0], np.cumsum(scale.weights)])[places]
    borders, levels = [0, len(places) - 1], []
    for coarse, fine in pairwise([1, *parts]):
        cuts = (_cuts(running, start, stop, fine // coarse) for start, stop in pairwise(borders))
        borders = sorted({*borders}.union(*cuts))
        labels = []
        for start, stop in pairwise(places[border] for border in borders):
            labels += [scale.interval(lows[start], highs[stop - 1])] * (stop - start)
        levels.append(scale.level(labels))
    return levels[::-1]


def _safe_ends(scale: Scale, k: int) -> tuple[list[int], list[int], list[int]]:
    """Each point's lower and upper end, and the places among the points where a border may lie."""
    is_common = np.array(scale.weights) >= k
    cells = rounding.number_cells(scale.points, scale.weights, k)
    ends = rounding.safe_ends(scale.points, cells, is_common)
    places, common = (
        rounding.borders_between(*ends).tolist(),
        set(compress(scale.points, is_common)),
    )
    lows, highs = (own.tolist() for own in ends)
    highs = [high if high in common else scale.before(high + 1) for high in highs]
    if scale.bottom is not None:
        lows = [max(low, scale.bottom) for low in lows]
    if scale.top is not None:
        highs = [min(high, scale.before(scale.top)) for high in highs]
    return lows, highs, places


def _cuts(running: np.ndarray, start: int, stop: int, parts: int) -> list[int]:
    """The inner borders that come nearest to parts of equal weight."""
    if parts >= stop - start:
        return list(range(start + 1, stop))
    targets = np.linspace(running[start], running[stop], parts + 1)[1:-1]
    after = np.searchsorted(running, targets)
    nearest = after - (targets - running[after - 1] < running[after] - targets)
    return np.clip(nearest, start + 1, stop - 1).tolist()


def is_skewed(numbers: np.ndarray, counts: np.ndarray) -> bool:
    """Whether bands would waste their levels: most rows lie within a tenth of the range."""
    low, high = np.quantile(numbers, [0.1, 0.9], weights=counts, method="inverted_cdf")
    return bool(high / 2 - low / 2 < (numbers.max() / 2 - numbers.min() / 2) / 10)
