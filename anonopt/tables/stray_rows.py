"""Rows below the header that are not people. Counted as such, they would inflate a class."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables.columns import folded
from anonopt.tables.frames import unnamed
from anonopt.tables.header import Row, count_rows, filled
from anonopt.tables.values import is_missing, matches, parse_numbers, strings

TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal|suma):?", re.IGNORECASE)

CellTest = Callable[[Iterable[str]], np.ndarray]


class Cells(Protocol):
    """Rows of text: a whole table, or a stretch of one that is streamed."""

    def __len__(self) -> int: ...

    def passing(self, place: int, test: CellTest, among: np.ndarray) -> np.ndarray:
        """For each row that `among` marks, whether its cell in this column passes the test."""

    def rows(self, numbers: np.ndarray) -> Iterable[Sequence[str]]: ...


@dataclass(frozen=True)
class _FrameCells:
    frame: pd.DataFrame

    def __len__(self) -> int:
        return len(self.frame)

    def passing(self, place: int, test: CellTest, among: np.ndarray) -> np.ndarray:
        column = self.frame.iloc[:, place]
        return test(column if among.all() else column[among])

    def rows(self, numbers: np.ndarray) -> Iterable[Sequence[str]]:
        return self.frame.iloc[numbers].itertuples(index=False, name=None)


def without_footnotes(rows: list[Row]) -> list[Row]:
    """A sheet's rows without the lines of one cell that stand apart below the table."""
    end = len(rows)
    while end and filled(rows[end - 1]) <= 1:
        end -= 1
    gaps = (index for index in range(end, len(rows)) if not any(rows[index]))
    return rows[: next(gaps, len(rows))] if end else rows


def without_stray_rows(
    frame: pd.DataFrame, header: list[str], source: str
) -> tuple[pd.DataFrame, list[str]]:
    """The frame, with its index, less empty rows, repeats of the header and totals; and notes."""
    if frame.shape[1] < 2:
        return frame, []
    stray = find_stray(_FrameCells(frame), list(frame), header, source)
    if stray.any():
        frame = frame[~stray]
    if len(frame) > 1 and _ends_in_totals(frame, source):
        return frame.iloc[:-1], [f"The last row of {source} holds totals, and was left out."]
    return frame, []


def stray_kinds(left_out: pd.DataFrame, header: list[str]) -> list[str]:
    """In words, those of the rows that `without_stray_rows` left out with no note."""
    empty, repeats = _empty_and_repeats(_FrameCells(left_out), list(left_out), header)
    return [
        *count_rows(int(empty.sum()), "with every cell empty"),
        *count_rows(int(repeats.sum()), "repeating the header"),
    ]


def without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """For a DataFrame or a typed file, which may keep the empty rows of an earlier CSV."""
    if not (empty := find_empty(_FrameCells(frame), list(frame))).any():
        return frame
    if empty.all():
        raise InputError(f"The table has {frame.shape[1]} columns and 0 rows of data.")
    return frame[~empty].reset_index(drop=True)


def empty_rows_note(count: int) -> str:
    return f"Not counted as data: {count_rows(count, 'with every cell empty')[0]}."


def find_empty(cells: Cells, names: Sequence[str]) -> np.ndarray:
    """A saved row number does not fill a row. In a single column, a blank is a missing value."""
    if len(names) < 2:
        return np.zeros(len(cells), bool)
    tests = [_spelling("")] * len(names)
    if len(names) > 2 and names[0] in unnamed(names):
        tests[0] = partial(matches, pattern=r"\d*")
    return _rows_passing(cells, tests)


def find_stray(
    cells: Cells,
    names: Sequence[str],
    header: Sequence[str],
    source: str,
    above: Sequence[str] = (),
) -> np.ndarray:
    """Empty rows and repeats of the header. `above` is the last row of data before these rows.

    A repeated header marks where two exports were joined, and a join that went wrong is refused.
    """
    empty, repeats = _empty_and_repeats(cells, names, header)
    stray = empty | repeats
    _refuse_reordered_header(cells, header, stray, source)
    if not repeats.any():
        return stray
    data = np.flatnonzero(~stray)
    before = np.unique(np.searchsorted(data, np.flatnonzero(repeats))) - 1
    for row in chain(cells.rows(data[before[before >= 0]]), [above] * (-1 in before)):
        if label := next(filter(TOTAL.fullmatch, row), None):
            raise InputError(
                f"In {source}, a row labelled {label!r} stands above a repeat of the header. "
                "Remove such rows if they hold totals, or the repeated header if they are people."
            )
    return stray


def _empty_and_repeats(
    cells: Cells, names: Sequence[str], header: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    empty = find_empty(cells, names)
    return empty, _rows_passing(cells, map(_spelling, header)) & ~empty


def _refuse_reordered_header(
    cells: Cells, header: Sequence[str], stray: np.ndarray, source: str
) -> None:
    # Names as short as A and B may well be values too.
    if max(map(len, header)) <= 2:
        return
    lowered = pc.utf8_lower(strings(header))

    def is_a_name(values: Iterable[str]) -> np.ndarray:
        return np.array(pc.is_in(pc.utf8_lower(strings(values)), lowered), dtype=bool)

    suspects = np.flatnonzero(_rows_passing(cells, [is_a_name] * len(header)) & ~stray)
    names = sorted(map(folded, header))
    if len(suspects) and any(sorted(map(folded, row)) == names for row in cells.rows(suspects)):
        raise InputError(
            f"{source} repeats its header with the columns in another order, so the rows below it "
            "would be misread. Save every part with the same order."
        )


def _spelling(name: str) -> CellTest:
    """Which values are a header's `name`, in any letter case, and spaced in any way."""
    if not name:
        return lambda values: np.array(pc.equal(strings(values), ""), dtype=bool)
    return partial(matches, pattern="(?i)" + r"[\s\pZ]+".join(map(re.escape, name.split())))


def _rows_passing(cells: Cells, tests: Iterable[CellTest]) -> np.ndarray:
    passing = np.ones(len(cells), bool)
    for place, test in enumerate(tests):
        if not passing.any():
            break
        passing[passing] = cells.passing(place, test, passing)
    return passing


def _ends_in_totals(frame: pd.DataFrame, source: str) -> bool:
    last, body = frame.iloc[-1], frame.iloc[:-1]
    labels = [name for name, cell in last.items() if TOTAL.fullmatch(cell)]
    if not labels or (body[labels[0]] == last[labels[0]]).any():
        return False
    for name in frame:
        numbers = parse_numbers(frame[name])
        if numbers is not None and numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1]):
            return True
    if is_missing(last.tolist()).any():
        raise InputError(
            f"The last row of {source} is labelled {last[labels[0]]!r} and does not look like a "
            "person. Remove it."
        )
    return False
