"""How many people hold each value of a column, and so what its labels may name."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from anonopt.hierarchy import rounding
from anonopt.hierarchy.labels import span_label
from anonopt.hierarchy.numeric import Scale
from anonopt.hierarchy.specs import Spec
from anonopt.privacy.counts import people_per_class, tally
from anonopt.tables import is_missing
from anonopt.tables.values import strings
from anonopt.utility.features import Feature, Mask

_CELLS = {"number": rounding.number_cells, "date": rounding.day_cells, "time": rounding.time_cells}


class Holders:
    """A value is rare if fewer than k people hold it. A missing marker or declared value is not.

    `least_k` sets how fine the round borders are. A front's points each have a k of their own, but
    share the borders, at which the search has cut.
    """

    def __init__(self, feature: Feature, person: pd.Series | None, least_k: int) -> None:
        self.feature, self.least_k, schema = feature, least_k, feature.schema
        self._has_line = schema.is_scale and feature.numbers is not None

        def count(ids: np.ndarray) -> np.ndarray:
            return tally(ids, feature.weight) if person is None else people_per_class(ids, person)

        is_public = is_missing(feature.values)
        if declared := set(schema.public_values):
            is_public |= [value in declared for value in feature.values]
        self._people = np.where(is_public, np.inf, count(feature.codes))
        if feature.numbers is not None and self.rare(least_k).any() and schema.kind == "date":
            # Many people may share a day and none a time. An interval's end names only the day.
            days = np.unique(feature.numbers, return_inverse=True)[1]
            self._at_point = count(days[feature.codes])[days]
        else:
            self._at_point = self._people

    def rare(self, k: int) -> Mask:
        return self._people < k

    def ends(self, k: int) -> Ends | None:
        """None where no interval needs rounding."""
        if not self._has_line or not (self._at_point < k).any():
            return None
        return Ends(self._line, k)

    def allow(self, low: str | None, high: str | None, k: int) -> bool:
        """Whether an interval that was made elsewhere has ends that are each round or common."""
        if not self._has_line:
            return False
        try:
            given = ((low, False), (high, True))
            ends = [self._line.read(end, is_upper) for end, is_upper in given if end is not None]
        except (ValueError, ArithmeticError):
            return False
        return all(is_round or self._line.people_at(point) >= k for point, is_round in ends)

    def atoms(self) -> np.ndarray:
        """For an ordered column, a number for each value. Only where it rises may a border lie."""
        is_first = np.ones(len(self._people), dtype=bool)
        if ends := self.ends(self.least_k):
            line = self._line
            is_first[: len(line.codes)] = False
            is_first[line.starts[rounding.borders_between(ends.lows, ends.highs)[:-1]]] = True
        return np.cumsum(is_first) - 1

    @cached_property
    def _line(self) -> _Line:
        return _Line(self.feature, self._at_point, self.least_k)


class _Line:
    """A column's numbers, days or seconds in order, as whole numbers, in their round cells.

    codes:  the values that are not missing, by point; those of point n begin at `starts[n]`
    """

    def __init__(self, feature: Feature, people: np.ndarray, k: int) -> None:
        assert feature.numbers is not None
        known = np.flatnonzero(~np.isnan(feature.numbers))
        self.schema, self.scale = feature.schema, None
        ends, self.sides = self.schema.ends(feature.values)
        if self.schema.kind == "number":
            plain = self.schema.plain(strings(feature.values).take(known))
            self.scale = Scale(plain, np.ones(len(known)), Spec("bands"))
            self.points, places = self.scale.points, self.scale.place_of_value
        else:
            points, places = np.unique(ends[known].astype(np.int64), return_inverse=True)
            self.points = points.tolist()
        #: Times that are all whole minutes give `08:59` as an upper end, and not `08:59:59`.
        self.step = 60 if self.schema.kind == "time" and not (ends[known] % 60).any() else 1
        order = np.argsort(places, kind="stable")
        self.codes = known[order]
        self.starts = np.searchsorted(places[order], np.arange(len(self.points) + 1))
        self.place_of_code = np.full(len(feature.values), -1)
        self.place_of_code[known] = places
        self.people = np.maximum.reduceat(people[self.codes], self.starts[:-1])
        self.cells = _CELLS[str(self.schema.kind)](self.points, self.people.tolist(), k)

    def spell(self, point: int) -> str:
        return (
            self.scale.spell(point) if self.scale else self.schema.spell(point - point % self.step)
        )

    def read(self, end: str, is_upper: bool) -> tuple[int, bool]:
        """The point at which an interval ends, and whether that is round."""
        if self.scale:
            point = self.scale.units(Decimal(end))
            return point, self.scale.is_round(point, is_upper)
        point = int(self.schema.point(end))
        border = point + self.step if is_upper else point
        if self.schema.kind == "time":
            return point, border % 300 == 0
        day = np.datetime64(border, "D")
        return point, bool(self.schema.unit or day == day.astype("datetime64[M]"))

    def people_at(self, point: int) -> float:
        place = bisect_left(self.points, point)
        return self.people[place] if self.points[place : place + 1] == [point] else 0


class Ends:
    """Where a column's intervals may begin and end, at one k."""

    def __init__(self, line: _Line, k: int) -> None:
        self._line, self._is_common = line, line.people >= k
        self.lows, self.highs = rounding.safe_ends(line.points, line.cells, self._is_common)

    def are_common(self, *codes: int) -> bool:
        return all(self._is_common[self._line.place_of_code[code]] for code in codes)

    def around(self, codes: Sequence[int]) -> tuple[str, Sequence[int]]:
        """The narrowest interval that may be published for these values, and all that it covers."""
        line, places = self._line, self._line.place_of_code[list(codes)]
        low, high = int(self.lows[places.min()]), int(self.highs[places.max()])
        last = bisect_right(line.points, high) - 1
        if line.scale and not (line.points[last] == high and self._is_common[last]):
            high = line.scale.before(high + 1)
            last = bisect_right(line.points, high) - 1
        covered = line.codes[line.starts[bisect_left(line.points, low)] : line.starts[last + 1]]
        text = span_label(line.spell(low), line.spell(high), line.schema, line.sides[covered])
        if (np.diff(covered) == 1).all():
            return text, range(covered[0], covered[-1] + 1)
        return text, covered.tolist()
