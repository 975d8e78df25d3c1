"""Whether a published cell is true of the value behind it. It reads labels with its own parser."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from anonopt.privacy.counts import distinct
from anonopt.tables import parse_dates, parse_numbers

if TYPE_CHECKING:
    from anonopt.hierarchy import Hierarchy

_MEMBER = r"(?:[^|}\\]|\\[|}\\])*+"
_SET = re.compile(rf"\{{{_MEMBER}(?:\|{_MEMBER})*+\}}")
_ENDED_MEMBER = re.compile(rf"({_MEMBER})[|}}]")
_ESCAPE = re.compile(r"\\(.)")
_NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,4})?"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_NUMBERS = re.compile(rf"\[({_NUMBER}), ?({_NUMBER})\]")
_DATES = re.compile(rf"\[({_DATE}), ?({_DATE})\]")
_Bounds = tuple[Decimal, Decimal] | tuple[int, int] | None
# A float tells apart any two numbers of up to this many digits.
_FLOAT_DIGITS = 15


def set_members(label: str) -> list[str] | None:
    """The members of `{a|b}` with their escapes undone; None for any other text."""
    if not _SET.fullmatch(label):
        return None
    if "\\" not in label:
        return label[1:-1].split("|")
    return [_ESCAPE.sub(r"\1", member) for member in _ENDED_MEMBER.findall(label, 1)]


def number_bounds(label: str) -> _Bounds:
    match = _NUMBERS.fullmatch(label)
    return (Decimal(match[1]), Decimal(match[2])) if match else None


def date_bounds(label: str) -> _Bounds:
    """The bounds of an interval of ISO dates, in days since 1970."""
    if not (match := _DATES.fullmatch(label)):
        return None
    try:
        low, high = np.array(match.groups(), dtype="datetime64[D]").astype(int).tolist()
    except ValueError:
        return None
    return low, high


def untrue_cells(
    original: pd.Series,
    kept: np.ndarray,
    published: pd.Series,
    hierarchy: Hierarchy | None = None,
    date_format: str | None = None,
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
        true |= claims.enclose(number_bounds, lambda: _numbers(values))
    if not true.all():
        true |= claims.enclose(date_bounds, lambda: days_of(values, original.name, date_format))
    return ~true[pair_of_row]


def _numbers(values: pd.Series) -> np.ndarray | None:
    """Floats, or exact decimals where the column has more digits than a float holds."""
    numbers = parse_numbers(values)
    if numbers is None or values.map(len).max() <= _FLOAT_DIGITS:
        return numbers
    exact = numbers.astype(object)
    known = ~np.isnan(numbers)
    exact[known] = [Decimal(text) for text in values[known]]
    return exact


def days_of(values: pd.Series, column: object, date_format: str | None) -> np.ndarray | None:
    dates = parse_dates(values, column=str(column), date_format=date_format)
    return None if dates is None else np.where(np.isnat(dates), np.nan, dates.astype(float))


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
        self, read: Callable[[str], _Bounds], positions: Callable[[], np.ndarray | None]
    ) -> np.ndarray:
        """Which pairs' labels have, as a part, an interval around the value's position."""
        inside = np.zeros(len(self.label), dtype=bool)
        bounds = np.array([read(text) or (None, None) for text in self.texts], dtype=object)
        intervals = pd.DataFrame({"label": self.owner, "part": self.part})
        intervals = intervals[pd.notna(bounds[self.part, 0])]
        if intervals.empty or (position := positions()) is None:
            return inside
        pairs = pd.DataFrame({"label": self.label})[pd.notna(position)[self.value]]
        joined = pairs.reset_index(names="pair").merge(intervals, on="label")
        pair, part = joined["pair"].to_numpy(), joined["part"].to_numpy()
        low, high = bounds.astype(position.dtype)[part].T
        at = position[self.value[pair]]
        inside[pair[(low <= at) & (at <= high)]] = True
        return inside
