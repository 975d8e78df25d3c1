"""A column as the search for rules reads it, and the rows in which it looks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.tables.schema import ColumnSchema
from anonopt.tables.schema.moments import compact_days, durations, parts_of_days
from anonopt.tables.values import is_missing, natural_order, strings

#: A rule is looked for in this many rows.
SAMPLED_ROWS = 20_000
#: The seconds in a day.
DAY = 86_400
#: A column holds durations or compact dates unless this share of its values are something else.
_MOST_STRAYS = 0.1
#: Pseudonyms stand for groups if they have this many people each, on average.
_LEAST_IN_A_GROUP = 10


class Cells(NamedTuple):
    """A column's codes, in an order that puts like values near, and its numbers if it has any.

    `in_tail` marks the cells such as `90+`, of which an acquaintance knows more than the table.
    `texts` spells each code.
    """

    codes: np.ndarray
    numbers: np.ndarray | None = None
    is_date: bool = False
    in_tail: np.ndarray | None = None
    is_blank: np.ndarray | None = None
    is_time: bool = False
    texts: pa.Array | None = None

    @classmethod
    def of(cls, codes: np.ndarray, values: Iterable[str], schema: ColumnSchema) -> Cells:
        """From a code for each row, and a text for each code."""
        used, codes = np.unique(codes, return_inverse=True)
        texts, is_date = strings(values).take(used), schema.kind == "date"
        numbers, is_gap = schema.numbers(texts), is_missing(texts)
        # Beside a single value, as of a box that is ticked or not, the blank is the other value.
        is_blank = is_gap[codes] if is_gap.any() and (~is_gap).sum() != 1 else None
        # A reader does sums with `2 days 03:00:00` and `19900425`, whatever their kind is here.
        if numbers is None or np.isnan(numbers).all():
            numbers = durations(texts)
            if np.isnan(numbers).all() or np.isnan(numbers[~is_gap]).mean() > _MOST_STRAYS:
                order = natural_order(texts.to_pylist())
                return cls(np.argsort(order)[codes], is_blank=is_blank, texts=texts.take(order))
        elif not is_date:
            days = compact_days(texts)
            if np.isnan(days[~np.isnan(numbers)]).mean() < _MOST_STRAYS:
                numbers, is_date = days, True
        if is_date:  # Labels are whole days, but the minutes between two moments are not.
            numbers = numbers + parts_of_days(texts)
        order = np.argsort(numbers, kind="stable")
        in_tail = schema.sides(texts) != 0
        numbers = np.where(in_tail, np.nan, numbers)
        is_time = schema.kind == "time"
        by_row = np.argsort(order)[codes], numbers[codes], is_date, in_tail[codes], is_blank
        return cls(*by_row, is_time, texts.take(order))

    def calendar(self) -> list[np.ndarray]:
        """A date's day in its year, month and week, and its minute: for a birthday or a shift."""
        if not self.is_date or self.numbers is None:
            return []
        days = pd.DatetimeIndex(
            (np.nan_to_num(self.numbers) // 1).astype(int).astype("datetime64[D]")
        )
        parts = [days.month * 32 + days.day, days.day, days.day_of_week]
        if (seconds := (np.nan_to_num(self.numbers) % 1 * DAY).round().astype(int)).any():
            parts.append(seconds // 60)
        return [np.where(np.isnan(self.numbers), 0, part + 1) for part in parts]


def are_groups(values: int, people: int) -> bool:
    """Whether a column of so many pseudonyms stands for something like clinics."""
    return bool(values * _LEAST_IN_A_GROUP <= people)


def sampled_positions(rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, SAMPLED_ROWS), replace=False))


def one_row_each(people: np.ndarray, is_nobody: np.ndarray) -> np.ndarray:
    """The first row of each person, and the rows with no id. Both arrays have an entry per row."""
    return np.union1d(np.unique(people, return_index=True)[1], np.flatnonzero(is_nobody))


def scaled(numbers: np.ndarray) -> np.ndarray:
    """From -1 to 1, so that no difference or square overflows."""
    return numbers / max(np.nanmax(np.abs(numbers), initial=0), 1e-300)
