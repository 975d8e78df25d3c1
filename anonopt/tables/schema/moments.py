"""Dates, months, quarters and times of day, in the spellings that people use."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables.values import matches, strings

_TIME = r"(?:(?:T|,? )[0-9]{1,2}:[0-9]{2}[0-9:.,]*(?: ?[ap]m)?(?: ?(?:Z|UTC|[-+][0-9:]{2,5}))?)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<y>[0-9]{4}|[0-9]{2})"
_FULL_YEAR = r"(?P<y>[12][0-9]{3})"
#: In the last spelling of a day alone, `d` and `m` may be the other way round.
_SPELLINGS = {
    None: [
        rf"(?P<y>[0-9]{{4}})[-/.](?P<m>[0-9]{{1,2}}|[a-z]{{3,9}})[-/.](?P<d>[0-9]{{1,2}}){_TIME}",
        rf"{_WEEKDAY}{_DAY}[-/. ]*(?P<m>[a-z]{{3,9}})[-/., ]*{_YEAR}{_TIME}",
        rf"{_WEEKDAY}(?P<m>[a-z]{{3,9}})[-/. ]+{_DAY}[-/., ]+{_YEAR}{_TIME}",
        rf"(?P<d>[0-9]{{1,2}})[-/.] ?(?P<m>[0-9]{{1,2}})[-/.] ?{_YEAR}{_TIME}",
    ],
    "month": [
        rf"{_FULL_YEAR}(?:[-/]|[- ]?m)(?P<m>[0-9]{{1,2}})",
        rf"{_FULL_YEAR}[-/ ]?(?P<m>[a-z]{{3,9}})",
        rf"(?P<m>[0-9]{{1,2}})[-/]{_FULL_YEAR}",
        r"(?P<m>[01][0-9])\.(?P<y>(?:19|20)[0-9]{2})",
        rf"(?P<m>[a-z]{{3,9}})[-/., ]*{_FULL_YEAR}",
    ],
    "quarter": [rf"{_FULL_YEAR}[-/ ]?q(?P<m>[1-4])", rf"q(?P<m>[1-4])[-/ ]?{_FULL_YEAR}"],
}
PERIODS = tuple(_SPELLINGS)
_CLOCK = (
    r"(?i)(?P<h>[0-9]{1,3})(?:[:h](?P<m>[0-5][0-9])(?::(?P<s>[0-5][0-9])(?:\.[0-9]+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
#: Databases write these where they have no date.
NO_DATE = r"(?:0{2,4}[-/.]00?[-/.]0{1,4}|9{2,4}[-/.]99[-/.]9{2,4})(?:[ T]00:00[:.0]*)?|0{8}|9{8}"
_MONTHS = "january february march april may june july august september october november december"
MONTH_NAMES = _MONTHS.split()
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(MONTH_NAMES, 1)
    for spelling in (name, name[:3], name[:4])
}
_TYPED_CODES = {"YYYY": "%Y", "YY": "%y", "MMM": "%b", "MM": "%m", "DD": "%d", "M": "%m", "D": "%d"}
_NOT_A_DATE = np.datetime64("NaT", "D")


class Readings(NamedTuple):
    """Each cell's day since 1970, or NaN, in both orders of day and month.

    `short` marks a year of two digits that no format accounts for.
    """

    day_first: np.ndarray
    month_first: np.ndarray
    short: np.ndarray

    @property
    def possible(self) -> np.ndarray:
        return ~np.isnan(self.day_first) | ~np.isnan(self.month_first)

    @property
    def unclear(self) -> np.ndarray:
        return np.abs(self.day_first - self.month_first) > 0

    def days(self, day_first: bool | None) -> np.ndarray:
        """Where the order is not known, only the cells that can mean one thing are read."""
        if day_first is None:
            either = np.fmax(self.day_first, self.month_first)
            return np.where(self.unclear | self.short, np.nan, either)
        return self.day_first if day_first else self.month_first


def readings(texts: pa.Array, date_format: str | None, period: str | None) -> Readings:
    """By the format where a cell fits it, and otherwise by the cell's own spelling."""
    year, month, day, swappable = fields(texts, period)
    short = (year >= 0) & (year < 100)
    # A year of two digits is the latest such year that is not in the future.
    year = np.where(short, _this_year() - (_this_year() - year) % 100, year)
    one = _days(year, month, day)
    other = _days(year, np.where(swappable, day, month), np.where(swappable, month, day))
    if date_format and period_of(pattern := strptime_format(date_format)) == period:
        days = _formatted(texts, pattern)
        # Read by its spelling, a time with a zone keeps the day that was typed.
        fits = ~np.isnan(days) & (np.isnan(one) | ("%z" not in pattern))
        one, other, short = np.where(fits, days, one), np.where(fits, days, other), short & ~fits
    return Readings(one, other, short)


def strptime_format(date_format: str) -> str:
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


def period_of(pattern: str) -> str | None:
    """The unit of the dates that a format reads: None for days."""
    if re.search("%[dj]", pattern):
        return None
    return "month" if re.search("%[mbB]", pattern) else "year"


def day_comes_first(date_format: str | None) -> bool | None:
    first = re.match("[^%]*%([dm])", strptime_format(date_format)) if date_format else None
    return first[1] == "d" if first else None


def _formatted(texts: pa.Array, pattern: str) -> np.ndarray:
    # pandas reads these words in any format, as a day that depends on the other cells' precision.
    cells = texts.to_pandas().mask(matches(texts, "now|today"))
    dates = pd.to_datetime(cells, format=pattern, errors="coerce", utc=True)
    dates = dates.dt.tz_localize(None)
    if "%f" in pattern:
        # One cell with nanoseconds confines pandas to these years, and must not change the others.
        dates = dates.where(dates.dt.year.between(1678, 2261))
    if "%y" in pattern:
        dates = dates.mask(dates.dt.year > _this_year(), dates - pd.DateOffset(years=100))
    if re.fullmatch("(%[YymdHMS])+", pattern):
        # With nothing between its parts a date has all its digits, or 52311 would be one.
        width = len(pattern) + 2 * pattern.count("%Y")
        dates = dates.where(matches(texts, f"[0-9]{{{width}}}"))
    return _since_1970(dates.to_numpy().astype("datetime64[D]"))


def _this_year() -> int:
    return pd.Timestamp.now().year


def fields(texts: pa.Array, period: str | None) -> tuple[np.ndarray, ...]:
    """Year, month and day as spelt, or -1; and where day and month may be the other way round."""
    year, month, day = np.full((3, len(texts)), -1, np.int64)
    for spelling in _SPELLINGS[period]:
        fits = matches(texts, f"(?i:{spelling})")
        parts = pc.extract_regex(texts.filter(fits), f"(?i)^{spelling}$")
        year[fits] = parts.field("y").cast(pa.int64())
        day[fits] = 1 if period else parts.field("d").cast(pa.int64())
        names = pc.utf8_lower(parts.field("m")).dictionary_encode()
        spelt = names.dictionary.to_pylist()
        numbers = np.array([int(n) if n.isdigit() else _MONTH_NUMBERS.get(n, 0) for n in spelt])
        month[fits] = numbers[names.indices.to_numpy()]
    if period == "quarter":
        month = 3 * month - 2
    return year, month, day, fits & (period is None)


def _days(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    return _since_1970(np.where(real, days, _NOT_A_DATE))


def _since_1970(days: np.ndarray) -> np.ndarray:
    return np.where(np.isnat(days), np.nan, days.astype(np.int64))


def spell_days(days: np.ndarray, period: str | None) -> list[str]:
    """`1990-04-25`, or the month `1990-04` or the quarter `1990-Q2` that holds the day."""
    texts = np.datetime_as_string(np.floor(days).astype(np.int64).astype("datetime64[D]")).tolist()
    if period == "quarter":
        return [f"{text[:-6]}-Q{(int(text[-5:-3]) + 2) // 3}" for text in texts]
    return [text[:-3] for text in texts] if period else texts


def day_of(spelt: str) -> float:
    """The first day of what `spell_days` gives."""
    year, is_quarter, quarter = spelt.partition("-Q")
    if "-" not in spelt:
        raise ValueError(f"{spelt!r} is not a date")
    first = np.datetime64(f"{year}-{3 * int(quarter) - 2:02}" if is_quarter else spelt)
    return float(first.astype("datetime64[D]").astype(np.int64))


def seconds(texts: pa.Array) -> np.ndarray:
    """Each time of day or duration, such as `14:30`, `2:30 PM` or `36:10:05`, in whole seconds."""
    found = np.full(len(texts), np.nan)
    fits = matches(texts, _CLOCK) & ~matches(texts, "[0-9 ]+")
    parts = pc.extract_regex(texts.filter(fits), f"^{_CLOCK}$")
    hours, minutes, rest = (
        pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()).to_numpy() for name in "hms"
    )
    half = strings(parts.field("half"))
    on_the_dial = np.where(hours > 12, np.nan, hours % 12 + np.where(matches(half, "[pP]"), 12, 0))
    hours = np.where(matches(half, ""), hours, on_the_dial)
    found[fits] = 3600 * hours + 60 * minutes + rest
    return found


def durations(texts: pa.Array) -> np.ndarray:
    """In days, each duration as pandas, Python or a database writes it: `2 days 03:00:00`."""
    parts = pc.extract_regex(texts, r"^(?:(?P<days>-?[0-9]+) days?,? ?\+?)?(?P<clock>[0-9:.]*)$")
    days, clock = (pc.struct_field(parts, name).fill_null("") for name in ("days", "clock"))
    whole = pc.if_else(pc.equal(days, ""), "nan", days).cast(pa.float64()).to_numpy()
    rest = seconds(clock) / 86_400
    return np.where(np.isnan(whole), rest, whole + np.nan_to_num(rest))


def compact_days(texts: pa.Array) -> np.ndarray:
    """The day that each number such as `19900425` could stand for, or NaN."""
    fits = matches(texts, "(?:18|19|20)[0-9]{6}")
    days = np.full(len(texts), np.nan)
    if fits.any():
        days[fits] = readings(texts.filter(fits), "%Y%m%d", None).day_first
    return days


def parts_of_days(texts: pa.Array) -> np.ndarray:
    """The time that follows each date, as a share of its day; 0 where there is none."""
    clock = r"(?i)[T ](?P<clock>[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?[ap]m)?)"
    found = pc.struct_field(pc.extract_regex(texts, clock), "clock").fill_null("")
    return np.nan_to_num(seconds(found)) / 86_400


def second_of(spelt: str) -> float:
    hours, minutes, *rest = map(int, spelt.split(":"))
    return 3600 * hours + 60 * minutes + sum(rest)


def spell_time(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    text = "{:02}:{:02}".format(*divmod(minutes, 60))
    return f"{text}:{rest:02}" if rest else text
