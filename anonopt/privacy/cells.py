"""Whether a published cell is true of the value behind it. It reads labels with its own parser."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from anonopt.privacy.counts import distinct
from anonopt.tables.schema import UNKNOWN, ColumnSchema, guess_column

if TYPE_CHECKING:
    from anonopt.hierarchy import Hierarchy

_MEMBER = r"(?:[^|}\\]|\\[|}\\])*+"
_SET = re.compile(rf"\{{{_MEMBER}(?:\|{_MEMBER})*+\}}")
_ENDED_MEMBER = re.compile(rf"({_MEMBER})[|}}]")
_ESCAPE = re.compile(r"\\(.)")
_NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,4})?"
_DATE = r"[0-9]{4}-(?:[0-9]{2}(?:-[0-9]{2})?|Q[1-4])"
_TIME = r"[0-9]{2,4}:[0-5][0-9](?::[0-5][0-9])?"
_NUMBERS, _DATES, _TIMES = (
    re.compile(rf"\[({end}), ?({end})\]|>=({end})|<=({end})") for end in (_NUMBER, _DATE, _TIME)
)
#: The least and the greatest point of an interval. An open end is infinite.
_Bounds = tuple[Any, Any] | None
# A float tells apart any two numbers of up to this many digits.
_FLOAT_DIGITS = 15


def set_members(label: str) -> list[str] | None:
    """The members of `{a|b}` with their escapes undone; None for any other text."""
    if not _SET.fullmatch(label):
        return None
    if "\\" not in label:
        return label[1:-1].split("|")
    return [_ESCAPE.sub(r"\1", member) for member in _ENDED_MEMBER.findall(label, 1)]


def _bounds(spelling: re.Pattern[str], label: str, read: Callable[[str, bool], Any]) -> _Bounds:
    """`read` takes an end, and whether it is the upper one."""
    if not (match := spelling.fullmatch(label)):
        return None
    low, high = match[1] or match[3], match[2] or match[4]
    try:
        return read(low, False) if low else -np.inf, read(high, True) if high else np.inf
    except ValueError:
        return None


def number_bounds(label: str) -> _Bounds:
    return _bounds(_NUMBERS, label, lambda end, _: Decimal(end))


def date_bounds(label: str) -> _Bounds:
    """In days since 1970. An end may be a day, a month or a quarter, and all of it is inside."""

    def day(end: str, is_upper: bool) -> int:
        if "Q" in end:
            end = f"{end[:4]}-{3 * int(end[-1]) - (0 if is_upper else 2):02}"
        period = np.datetime64(end)
        first, after = np.array([period, period + 1], dtype="datetime64[D]").astype(int).tolist()
        return after - 1 if is_upper else first

    return _bounds(_DATES, label, day)


def time_bounds(label: str) -> _Bounds:
    """In seconds."""

    def second(end: str, _: bool) -> int:
        parts = zip(end.split(":"), (3600, 60, 1), strict=False)
        return sum(int(part) * seconds for part, seconds in parts)

    return _bounds(_TIMES, label, second)


_BOUNDS_OF_KIND = {"number": number_bounds, "date": date_bounds, "time": time_bounds}


def untrue_cells(
    original: pd.Series,
    kept: np.ndarray,
    published: pd.Series,
    hierarchy: Hierarchy | None = None,
    schema: ColumnSchema = UNKNOWN,
) -> np.ndarray:
    """Which of the `published` cells do not cover the `original` column's values at `kept`."""
    # The whole input column decides how its numbers and dates are spelt, suppressed rows too.
    value_codes, values = distinct(original)
    label_codes, labels = distinct(published)
    pair_of_row, pairs = pd.factorize(label_codes * len(values) + value_codes[kept])
    label, value = np.divmod(pairs, len(values))
    claims = _Claims(labels, label, value)

    # `*` stands for any value, in a set too: there it is the members that go unnamed.
    true = claims.name(pd.Series("*", index=values.index)) | claims.name(values)
    if hierarchy is not None and not true.all():
        lines = pd.DataFrame(list(hierarchy.chains), dtype=object).drop_duplicates(0)
        lines = lines.set_index(0).reindex(values)
        for level in lines:
            true |= claims.name(lines[level])
    if not true.all():
        schema = schema if schema.kind else guess_column(str(original.name), values, schema)
        if read := _BOUNDS_OF_KIND.get(str(schema.kind)):
            true |= claims.enclose(read, *_extents(values, schema))
    return ~true[pair_of_row]


def _extents(values: pd.Series, schema: ColumnSchema) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest that each value may be: `90+` reaches to infinity.

    Floats, or exact decimals where the column has more digits than a float holds.
    """
    points, sides = schema.ends(values)
    if schema.kind == "number" and values.map(len).max() > _FLOAT_DIGITS:
        points = np.array([Decimal(end) if end else None for end in schema.plain(values)])
    return np.where(sides < 0, -np.inf, points), np.where(sides > 0, np.inf, points)


class _Claims:
    """Distinct (label, value) pairs. A label's parts are itself and, in a set, its members."""

    def __init__(self, labels: pd.Series, label: np.ndarray, value: np.ndarray) -> None:
        self.label, self.value = label, value
        parts = [[text, *(set_members(text) or ())] for text in labels]
        self.owner = np.repeat(np.arange(len(parts)), [len(own) for own in parts])
        flat = np.array([part for own in parts for part in own], dtype=object)
        self.part, texts = pd.factorize(flat)
        self.texts = pd.Index(texts, dtype=object)

    def name(self, names: pd.Series) -> np.ndarray:
        """Which pairs' labels have the value's entry of `names` as a part."""
        wanted = self.texts.get_indexer(names)[self.value]
        width = len(self.texts)
        keys = pd.Series(self.label * width + wanted)
        return (wanted >= 0) & keys.isin(self.owner * width + self.part).to_numpy()

    def enclose(
        self, read: Callable[[str], _Bounds], least: np.ndarray, greatest: np.ndarray
    ) -> np.ndarray:
        """Which pairs' labels have, as a part, an interval around all that the value may be."""
        inside = np.zeros(len(self.label), dtype=bool)
        bounds = np.array([read(text) or (None, None) for text in self.texts], dtype=object)
        intervals = pd.DataFrame({"label": self.owner, "part": self.part})
        intervals = intervals[pd.notna(bounds[self.part, 0])]
        if intervals.empty:
            return inside
        pairs = pd.DataFrame({"label": self.label})[pd.notna(least)[self.value]]
        joined = pairs.reset_index(names="pair").merge(intervals, on="label")
        pair, part = joined["pair"].to_numpy(), joined["part"].to_numpy()
        low, high = bounds.astype(least.dtype)[part].T
        value = self.value[pair]
        inside[pair[(low <= least[value]) & (greatest[value] <= high)]] = True
        return inside
