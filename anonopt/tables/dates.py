"""Dates in the spellings that people use. A column has one order of day and month."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables.values import is_missing, matches, strings

_TIME = r"(?:(?:T|,? )[0-9]{1,2}:[0-9]{2}[0-9:.,]*(?: ?[ap]m)?(?: ?(?:Z|UTC|[-+][0-9:]{2,5}))?)?"
_DAY = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<y>[0-9]{4}|[0-9]{2})"
#: In the last spelling alone, `d` and `m` may be the other way round.
_SPELLINGS = [
    f"(?i:{spelling}{_TIME})"
    for spelling in (
        r"(?P<y>[0-9]{4})[-/.](?P<m>[0-9]{1,2})[-/.](?P<d>[0-9]{1,2})",
        rf"{_DAY}[-/. ]*(?P<m>[a-z]{{3,9}})[-/., ]*{_YEAR}",
        rf"(?P<m>[a-z]{{3,9}})[-/. ]+{_DAY}[-/., ]+{_YEAR}",
        rf"(?P<d>[0-9]{{1,2}})[-/.] ?(?P<m>[0-9]{{1,2}})[-/.] ?{_YEAR}",
    )
]
_ANY_SPELLING = "|".join(re.sub(r"\?P<.>", "?:", spelling) for spelling in _SPELLINGS)
_VERSION = r"[0-9]\.[0-9]{1,2}\.[0-9]{2}|[0-9]{2}\.[0-9]\.[0-9]{2}"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_TYPED_CODES = {"YYYY": "%Y", "YY": "%y", "MMM": "%b", "MM": "%m", "DD": "%d", "M": "%m", "D": "%d"}
_NOT_A_DATE = np.datetime64("NaT", "D")


def parse_dates(
    values: Iterable[str], *, column: str, date_format: str | None = None, alone: bool = False
) -> np.ndarray | None:
    """The values as days, NaT where missing; None unless the column holds dates.

    One `date_format` serves a whole table, so a column that it does not fit is still read, and
    takes only the order of day and month from it. With `alone`, no value helps to read another.
    """
    coded = strings(values).dictionary_encode()
    present = ~is_missing(coded.dictionary)
    texts = coded.dictionary.filter(present)
    if not len(texts):
        return None
    pattern = _strptime_format(date_format) if date_format else None
    if alone:
        days = _one_by_one(texts, column, pattern)
    elif not pattern or (days := _by_format(texts, pattern)) is None:
        days = _by_spelling(texts, column, pattern)
    if days is None:
        return None
    distinct = np.full(len(present), _NOT_A_DATE)
    distinct[present] = days
    return distinct[coded.indices.to_numpy()]


def _strptime_format(date_format: str) -> str:
    """`DD.MM.YYYY` is accepted for `%d.%m.%Y`."""
    pattern = date_format
    if "%" not in pattern:
        pattern = re.sub("|".join(_TYPED_CODES), lambda m: _TYPED_CODES[m[0]], pattern.upper())
    try:
        if "%y" not in pattern.lower():
            raise ValueError("it has no year")
        pd.to_datetime(["x"], format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(
            f"The date format {date_format!r} cannot be used: {error}. Write it like %d.%m.%Y."
        ) from None
    return pattern


def _by_format(texts: pa.Array, pattern: str) -> np.ndarray | None:
    # Read by its spelling, a time with a zone keeps the day that was typed.
    if "%z" in pattern and matches(texts, _ANY_SPELLING).all():
        return None
    for part in (texts[:5], texts):
        if np.isnat(days := _formatted(part, pattern)).any():
            return None
    return days


def _one_by_one(texts: pa.Array, column: str, pattern: str | None) -> np.ndarray | None:
    """By the format where a value fits it, and otherwise by the value's own spelling."""
    days = _formatted(texts, pattern) if pattern else np.full(len(texts), _NOT_A_DATE)
    rest = np.isnat(days) | (matches(texts, _ANY_SPELLING) & ("%z" in (pattern or "")))
    if rest.any():
        if (spelt := _by_spelling(texts.filter(rest), column, pattern, alone=True)) is None:
            return None
        days[rest] = spelt
    return days


def _formatted(texts: pa.Array, pattern: str) -> np.ndarray:
    dates = pd.to_datetime(texts.to_pandas(), format=pattern, errors="coerce", utc=True)
    dates = dates.dt.tz_localize(None)
    if "%y" in pattern:
        dates = dates.mask(dates.dt.year > _this_year(), dates - pd.DateOffset(years=100))
    return dates.to_numpy().astype("datetime64[D]")


def _this_year() -> int:
    return pd.Timestamp.now().year


def _by_spelling(
    texts: pa.Array, column: str, pattern: str | None, *, alone: bool = False
) -> np.ndarray | None:
    if not all(matches(part, _ANY_SPELLING).all() for part in (texts[:20], texts)):
        return None
    year, month, day, swappable = _fields(texts)
    short = year < 100
    # A year of two digits is the latest such year that is not in the future.
    year = np.where(short, _this_year() - (_this_year() - year) % 100, year)
    orders = {
        "%d": _days(year, month, day),
        "%m": _days(year, np.where(swappable, day, month), np.where(swappable, month, day)),
    }
    versions = not pattern and matches(texts, _VERSION).any()
    if versions or (np.isnat(orders["%d"]) & np.isnat(orders["%m"])).mean() > 0.5:
        return None
    if first := re.match("[^%]*(%[dm])", pattern or ""):
        orders = {first[1]: orders[first[1]]}
    elif short.any():
        raise _ask(column, texts, short, "has a year of two digits")
    elif alone and (unclear := (orders["%d"] < orders["%m"]) | (orders["%d"] > orders["%m"])).any():
        raise _ask(column, texts, unclear, "could have the day or the month first")
    fitting = [days for days in orders.values() if not np.isnat(days).any()]
    if not fitting:
        wrong = min((np.isnat(days) for days in orders.values()), key=np.sum)
        raise InputError(
            f"In the column {column!r}, {texts.filter(wrong)[0].as_py()!r} is not a date in the "
            "column's order of day and month. Correct it, or leave the cell empty."
        )
    if (unclear := fitting[0] != fitting[-1]).any():
        raise _ask(column, texts, unclear, "could have the day or the month first")
    return fitting[0]


def _ask(column: str, texts: pa.Array, among: np.ndarray, trouble: str) -> InputError:
    example = texts.filter(among)[0].as_py()
    parts = re.match(r"[0-9]+([-/.])[0-9]+[-/.]([0-9]+)", example)
    mark, year = (parts[1], "%Y" if len(parts[2]) == 4 else "%y") if parts else ("/", "%y")
    return InputError(
        f"In the column {column!r}, the date {example!r} {trouble}. Give the date format: "
        f"--date-format %d{mark}%m{mark}{year} or %m{mark}%d{mark}{year}."
    )


def _fields(texts: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    year, month, day = np.zeros((3, len(texts)), np.int64)
    for spelling in _SPELLINGS:
        found = pc.extract_regex(texts, f"^{spelling}$")
        fits = np.array(found.is_valid(), dtype=bool)
        parts = found.filter(fits)
        year[fits] = parts.field("y").cast(pa.int64())
        day[fits] = parts.field("d").cast(pa.int64())
        names = pc.utf8_lower(parts.field("m")).to_pylist()
        month[fits] = [int(n) if n.isdigit() else _MONTH_NUMBERS.get(n, 0) for n in names]
    return year, month, day, fits


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return np.where(real, days, _NOT_A_DATE)
