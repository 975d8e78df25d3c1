"""Rows below the header that are not people. Counted as such, they would inflate a class."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables.header import Row, count_rows, filled
from anonopt.tables.values import is_missing, matches, parse_numbers, strings

TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal|suma):?", re.IGNORECASE)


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
    stray = _rows_equal(frame, [""] * len(header)) | _rows_equal(frame, header)
    if stray.any():
        frame = frame[~stray]
    if len(frame) > 1 and _ends_in_totals(frame, source):
        return frame.iloc[:-1], [f"The last row of {source} holds totals, and was left out."]
    return frame, []


def stray_kinds(frame: pd.DataFrame, header: list[str]) -> list[str]:
    """In words, the rows that `without_stray_rows` leaves out with no note."""
    if frame.shape[1] < 2:
        return []
    empty = _rows_equal(frame, [""] * len(header))
    repeats = _rows_equal(frame, header) & ~empty
    return [
        *count_rows(int(empty.sum()), "with every cell empty"),
        *count_rows(int(repeats.sum()), "repeating the header"),
    ]


def without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """For a DataFrame or a typed file, which may keep the empty rows of an earlier CSV."""
    if frame.shape[1] < 2 or not (empty := _rows_equal(frame, [""] * frame.shape[1])).any():
        return frame
    if empty.all():
        raise InputError(f"The table has {frame.shape[1]} columns and 0 rows of data.")
    return frame[~empty].reset_index(drop=True)


def spells(values: Iterable[str], name: str) -> np.ndarray:
    """Which values are a header's `name`, in any letter case, and spaced in any way."""
    if not name:
        return np.array(pc.equal(strings(values), ""), dtype=bool)
    return matches(values, "(?i)" + r"[\s\pZ]+".join(map(re.escape, name.split())))


def _rows_equal(frame: pd.DataFrame, cells: list[str]) -> np.ndarray:
    equal = np.ones(len(frame), bool)
    for name, cell in zip(frame.columns, cells, strict=True):
        if equal.any():
            equal[equal] = spells(frame[name] if equal.all() else frame[name][equal], cell)
    return equal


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
