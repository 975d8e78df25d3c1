"""A column as a recipient sees it: its values in order, and which of them a label covers.

No operator reads its labels this way. The parser knows other programs' spellings as well as ours.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from anonopt.hierarchy.tree import Hierarchy
from anonopt.tables import encode
from anonopt.tables.columns import folded
from anonopt.tables.schema import UNKNOWN, ColumnSchema, guess_column

_FIGURE = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_DATE = r"[0-9]{4}(?:-[0-9]{2}(?:-[0-9]{2})?|-?Q[1-4]|s)?"
_TIME = r"[0-9]{2,3}:[0-9]{2}(?::[0-9]{2})?"
_ENDLESS = r"[-+]?(?:inf|Inf|Infinity|∞)"
_BETWEEN = r" *(?:,|;|\.\.|to|–|—|-|~|:|/) *"
_DAY_AND_MONTH = re.compile(r"[0-9]{1,2}([-/.])[0-9]{1,2}\1[0-9]{2,4}(?:$|[ T][0-9]{1,2}:)")
_MASK = re.compile(r"([^*]+?)(?:\*+|(?<=[0-9])[xX]+)")
_MEMBER = re.compile(r"((?:[^|\\]|\\.)*)(?:\||$)")
_ANYTHING = re.compile(r"\*+|ANY|[Aa]ny|[Ss]uppressed")

#: The values from a first place in the column's order up to, and without, a last.
Run = tuple[int, int]


@dataclass
class Reading:
    """What a label says. `named` are the values that it spells out: set members, interval ends.

    is_pooled: whether it also covers values that are too rare to name, as `{a|*}` does
    position:  for a single number or date, where it lies, whether or not anybody holds it
    ends:      the same for the two ends of an interval
    """

    runs: list[Run] = field(default_factory=list)
    named: list[int] = field(default_factory=list)
    is_wide: bool = False
    is_pooled: bool = False
    position: float = np.nan
    ends: tuple[float, float] = (np.nan, np.nan)


class Domain:
    """The distinct values that people hold: numbers and dates by size, and then all others."""

    def __init__(self, name: str, cells: pd.Series, schema: ColumnSchema = UNKNOWN) -> None:
        schema = schema if schema.kind else guess_column(name, cells, schema)
        if schema.doubt and schema.doubt.kind == "date":
            schema.refuse_doubt()
        self.name, self.is_date, self.schema = name, schema.kind == "date", schema
        codes, texts = encode(cells)
        numbers = schema.numbers(texts) if schema.is_scale else None
        positions = np.full(len(texts), np.nan) if numbers is None else numbers
        is_placed = ~np.isnan(positions)
        #: Where each of the first values lies. Two spellings of one number are one value.
        self.positions: np.ndarray = np.unique(positions[is_placed])
        huge = positions[np.abs(positions) >= 2**53]
        #: Whether different numbers count as one, since they have more digits than a float holds.
        self.is_blurred = len(np.unique(huge)) < len(huge)
        places = np.where(
            is_placed,
            np.searchsorted(self.positions, positions),
            len(self.positions) + np.cumsum(~is_placed) - 1,
        )
        self.size = int(places.max()) + 1
        self.codes = places[codes]
        self._place = dict(zip(texts, places.tolist(), strict=True))
        self._unlisted: np.ndarray | None = None
        spelling = _DATE if self.is_date else _TIME if schema.kind == "time" else _FIGURE
        end = f"({spelling}|{_ENDLESS})"
        self._point = re.compile(end)
        self._interval = re.compile(rf"([\[(\]]?) *{end}{_BETWEEN}{end} *([\])\[]?)")
        self._bound = re.compile(rf"([<>]=?|[≤≥]) *{end}|{end} *\+")

    def read(self, label: str, defined: Mapping[str, Sequence[str]]) -> Reading | None:
        """None if the label means nothing here. `defined` is the same in every call."""
        if label not in defined:
            return self._parsed(label, defined)
        under = [self._place.get(text, -1) for text in (label, *defined[label])]
        reading = self._parsed(label, {}) or Reading()
        # The text may be untrue, so it speaks only for values that the hierarchy does not list.
        if self._unlisted is None:
            listed = [self._place.get(text, -1) for own in defined.values() for text in own]
            self._unlisted = np.setdiff1d(np.arange(self.size), listed)
        for run in reading.runs:
            under += self._unlisted[slice(*self._unlisted.searchsorted(run))].tolist()
        runs = merged((place, place + 1) for place in under if place >= 0)
        return Reading(runs, reading.named if runs == reading.runs else [], is_wide=True)

    def _parsed(self, label: str, defined: Mapping[str, Sequence[str]]) -> Reading | None:
        if _ANYTHING.fullmatch(label) and (label == "*" or label not in self._place):
            return Reading([(0, self.size)], is_wide=True)
        if self.is_date and label not in self._place and _DAY_AND_MONTH.match(label):
            # Its slashes or dashes make no set and no interval. It may not say which comes first.
            [day] = self.schema.ends([label])[0]
            return None if np.isnan(day) else Reading(self._between(day, day), position=day)
        reading = self._value(label) or self._range(label) or self._set(label, defined)
        if reading is None and label.startswith("'"):  # The guard against spreadsheet formulas.
            return self.read(label[1:], defined)
        return reading or self._mask(label)

    def _value(self, text: str) -> Reading | None:
        if (place := self._place.get(text, self._alike.get(folded(text)))) is not None:
            position = self.positions[place] if place < len(self.positions) else np.nan
            return Reading([(place, place + 1)], position=position)
        if not len(self.positions) or not self._point.fullmatch(text):
            return None
        low, high = self._span(text)
        return Reading(self._between(low, high), is_wide=high > low, position=(low + high) / 2)

    def _range(self, text: str) -> Reading | None:
        if bound := self._bound.fullmatch(text):
            sign, end = bound[1] or ">=", bound[2] or bound[3]
            opening, first, last, closing = {
                "<": ("(", "-inf", end, ")"),
                ">": ("(", end, "inf", ")"),
            }.get(sign, ("(", "-inf", end, "]") if sign in ("<=", "≤") else ("[", end, "inf", ")"))
        elif interval := self._interval.fullmatch(text):
            opening, first, last, closing = interval.groups()
        else:
            return None
        positions = self.positions if len(self.positions) else self._digit_codes
        if not len(positions):
            return None
        (low, after_low), (before_high, high) = self._span(first), self._span(last)
        if opening in ("(", "]"):
            low = np.nextafter(after_low, np.inf)
        if closing in (")", "["):
            high = np.nextafter(before_high, -np.inf)
        runs = self._between(low, high, positions)
        ends = [end for start, stop in runs for end in (start, stop - 1)]
        # In a column of months, the last one is a value although it lies before `high`.
        spelt = self._place.get(last) if len(self.positions) and high >= before_high else None
        named = [e for e in dict.fromkeys(ends) if positions[e] in (low, high) or e == spelt]
        return Reading(runs, named, is_wide=True, ends=(low, high))

    def _set(self, text: str, defined: Mapping[str, Sequence[str]]) -> Reading | None:
        inner = text[1:-1] if text[:1] + text[-1:] in ("{}", "[]", "()") else text
        splits = [[re.sub(r"\\(.)", r"\1", part) for part in _MEMBER.findall(inner)[:-1] or [""]]]
        if inner.endswith("|"):
            splits[0].append("")
        splits += [[part.strip(" '\"") for part in inner.split(mark)] for mark in ",;~/"]
        best: list[Reading] = []
        for parts in splits:
            if parts != [text] and len(parts) > len(best):
                found = [self._member(part, defined) for part in parts]
                best = max(best, [reading for reading in found if reading], key=len)
        if not best:
            return None
        named = [p for own in best for p in (own.named if own.is_wide else _firsts(own.runs))]
        runs = merged(run for own in best for run in own.runs)
        return Reading(runs, named, is_wide=True, is_pooled="*" in splits[0])

    def _member(self, text: str, defined: Mapping[str, Sequence[str]]) -> Reading | None:
        if text in defined:
            return self.read(text, defined)
        return self._value(text) or self._range(text) or self._mask(text)

    def _mask(self, text: str) -> Reading | None:
        if not (mask := _MASK.fullmatch(text)):
            return None
        texts, places = self._alphabetical
        start, stop = (bisect_left(texts, mask[1] + tail) for tail in ("", "\U0010ffff"))
        return Reading(merged((p, p + 1) for p in places[start:stop]), is_wide=True)

    def _span(self, text: str) -> tuple[float, float]:
        """The first and last position of a number, or of a period from a day to a decade."""
        if ":" in text:
            seconds = float(self.schema.ends([text])[0][0])
            return seconds, seconds
        if not self.is_date or not text[0].isdigit():
            number = float(text.replace("∞", "inf"))
            return number, number
        steps = 10 if text.endswith("s") else 1
        if "Q" in text:
            text, steps = f"{text[:4]}-{3 * int(text[-1]) - 2:02}", 3
        try:
            first = np.datetime64(text.removesuffix("s"))
        except ValueError:
            return np.inf, -np.inf
        days = np.array([first, first + steps], "datetime64[D]")
        return float(days[0].astype(int)), float(days[1].astype(int) - 1)

    def _between(self, low: float, high: float, positions: np.ndarray | None = None) -> list[Run]:
        positions = self.positions if positions is None else positions
        start, stop = int(positions.searchsorted(low)), int(positions.searchsorted(high, "right"))
        return [(start, stop)] if start < stop else []

    @cached_property
    def texts(self) -> list[str]:
        """One spelling of each value, in the column's order."""
        by_place = {place: text for text, place in self._place.items()}
        return [by_place[place] for place in range(self.size)]

    @cached_property
    def _alike(self) -> dict[str, int]:
        """Another program may change the letter case."""
        return {folded(text): place for text, place in self._place.items()}

    @cached_property
    def _alphabetical(self) -> tuple[list[str], list[int]]:
        texts = sorted(self._place)
        return texts, [self._place[text] for text in texts]

    @cached_property
    def _digit_codes(self) -> np.ndarray:
        """Other programs take codes such as the postcode 02139 for numbers, and give intervals."""
        texts = [text for text in self._place if text.isascii() and text.isdigit()]
        in_order = [self._place[text] for text in texts] == list(range(len(texts)))
        return np.array(texts if in_order else [], dtype=float)


def definitions(hierarchies: Mapping[str, Hierarchy]) -> dict[str, dict[str, list[str]]]:
    """For each column, the values under each label of its hierarchy. A set speaks for itself."""
    found: dict[str, dict[str, list[str]]] = {name: {} for name in hierarchies}
    for name, hierarchy in hierarchies.items():
        for value, *above in hierarchy.chains:
            for label in set(above) - {value}:
                if not label.startswith("{"):
                    found[name].setdefault(label, []).append(value)
    return found


def merged(runs: Iterable[Run]) -> list[Run]:
    """The same values in the fewest runs, in order."""
    joined: list[Run] = []
    for start, stop in sorted(runs):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], stop)
        else:
            joined.append((start, stop))
    return joined


def _firsts(runs: Sequence[Run]) -> list[int]:
    return [start for start, _ in runs]
