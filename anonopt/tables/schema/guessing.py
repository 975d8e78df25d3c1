"""Guess a column's kind from its values. A few stray cells do not change it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.tables.coded import Coded
from anonopt.tables.columns import a_few
from anonopt.tables.distinct import first_rows
from anonopt.tables.schema import moments
from anonopt.tables.schema.amounts import CURRENCY, amounts, band_ends
from anonopt.tables.schema.column import ColumnSchema, Doubt, Kind
from anonopt.tables.values import NUMBER, folded_values, matches, strings

#: ZIP and postal codes, ICD and ATC codes: a digit comes early, and letters are capitals.
CODE = r"[A-Z]{0,3}[0-9][0-9A-Z]*(?:[-. ][0-9A-Z]+)?"
#: Words for a gap, however many rows hold them. The list is model-labelled, and mostly English.
_GAP_WORDS = (
    r"[(\[<]?(?:unknown|unk|missing|empty|refused|declined|blank|null|n[./]?[adk]\.?|dk"
    r"|no (?:answer|data|response)|(?:don['’]?t|do not) know|prefer not to (?:say|answer)"
    r"|not (?:known|stated|given"
    r"|asked|available|applicable|recorded|reported|measured|done|answered|specified|sure)"
    r"|unbekannt|keine angabe|k\.a\.|inconnue?|desconocid[oa]|[-–—?.*x]+)[)\]>]?"
)
_LEADING_ZERO = "0[0-9]+(?:\\.[0-9]+)?"
#: With this many different numbers or dates, sets would list people's exact values.
_MANY = 20
_MOST_LISTS = 10_000
MOST_LEVELS = 200


class Tally(NamedTuple):
    """A column's distinct values, how many rows hold each, and the first that does, from 0."""

    values: pa.Array
    counts: np.ndarray
    first: np.ndarray

    @classmethod
    def of(cls, cells: Iterable[str], weight: np.ndarray | None = None) -> Tally:
        return cls.coded(*Coded.of(cells), weight)

    @classmethod
    def coded(cls, codes: np.ndarray, values: pa.Array, weight: np.ndarray | None = None) -> Tally:
        codes, used = pd.factorize(codes)
        counts = np.bincount(codes, weight).astype(np.int64)
        return cls(values.take(used), counts, first_rows(codes))

    def where(self, chosen: np.ndarray) -> Tally:
        return Tally(self.values.filter(chosen), self.counts[chosen], self.first[chosen])

    def rows(self, chosen: np.ndarray | slice = slice(None)) -> int:
        return int(self.counts[chosen].sum())

    def example(self, chosen: np.ndarray) -> str:
        """The first of these values, and where it is."""
        place = int(np.flatnonzero(chosen)[0])
        return f"{a_few([self.values[place].as_py()])} in row {self.first[place] + 1:,}"


def is_gap_word(values: Iterable[str]) -> np.ndarray:
    return matches(folded_values(values), _GAP_WORDS) | matches(values, moments.NO_DATE)


def guess(name: str, known: ColumnSchema, tally: Tally) -> ColumnSchema:
    """`known`, with what it leaves open filled in from the values, none of which is missing."""
    if not len(tally.values):
        return known
    if known.kind is None:
        known = _with_kind(name, known, tally)
    elif known.kind == "number" and known.source("kind") == "file" and known.date_format:
        # Whole numbers such as 19900425 are dates, if the job says that dates are written so.
        dated = _with_kind(name, known, tally)
        known = dated if dated.kind == "date" else known
    if known.kind == "number":
        return _as_number(name, known, tally)
    if known.kind == "date":
        return _as_date(name, known, tally)
    if known.kind == "ordered" and (not known.order or known.source("order") == "guess"):
        # The levels of an earlier table stay, and new ones join them where they fit.
        earlier = np.full(len(known.order), tally.rows())
        both = Tally.of([*known.order, *tally.values.to_pylist()], np.append(earlier, tally.counts))
        return known.updated("guess", order=_levels(both)[0])
    if known.kind in ("category", "code", "text") and not known.separator:
        return known.updated("guess", separator=_separator(tally.values))
    return known


def _with_kind(name: str, known: ColumnSchema, everything: Tally) -> ColumnSchema:
    bare = matches(everything.values, NUMBER)
    if bare.all() and not known.date_format:
        return known.updated("guess", kind="number")
    words = is_gap_word(everything.values)
    tally = everything.where(~words)
    if tally.rows() < min(2, everything.rows()):
        return known.updated("guess", kind="category")
    if not matches(tally.values, "(?s).*[0-9].*").any():
        return known.updated("guess", kind=_kind_of_words(everything))

    fits: dict[Kind, np.ndarray] = {}
    period, fits["date"] = _best_period(known, tally)
    fits["time"] = ~np.isnan(moments.seconds(tally.values))
    if not _is_nearly_all(tally, fits["date"]) and (levels := _bands(tally)):
        return known.updated("guess", kind="ordered", order=levels)
    if not _are_numeric_codes(tally):
        fits["number"] = _are_numbers(name, known, tally)
    for kind, fit in fits.items():
        if _is_nearly_all(tally, fit):
            return known.updated("guess", kind=kind, unit=period if kind == "date" else None)
    if _are_codes(tally):
        return known.updated("guess", kind="code")
    for kind, fit in fits.items():
        if fit.sum() >= _MANY and fit.mean() > 0.5:
            return _in_doubt(known, kind, _mixture(name, kind, tally, fit))
    return known.updated("guess", kind=_kind_of_words(everything))


def _is_nearly_all(tally: Tally, fit: np.ndarray) -> bool:
    """The fewer the values, the likelier that a rare word is one more category, and no slip."""
    share = 0.05 if fit.sum() >= _MANY else 0.01 if fit.sum() >= 5 else 0.0
    allowed = max(1, share * tally.rows())
    return tally.rows(~fit) <= allowed and tally.rows(fit) > tally.rows(~fit)


def _mixture(name: str, kind: Kind, tally: Tally, fit: np.ndarray) -> str:
    others = tally.where(~fit)
    commonest = others.values.take(np.argsort(-others.counts, kind="stable")).to_pylist()
    return (
        f"The column {name!r} mixes {fit.sum():,} different {kind}s with other values, which "
        f"{others.rows():,} rows hold: {a_few(commonest)}. Read as text, it would show exact "
        f"{kind}s. Give --kind {name}={kind} to treat the others as missing, or "
        f"--kind {name}=category."
    )


def _in_doubt(known: ColumnSchema, kind: Kind, message: str) -> ColumnSchema:
    return known.updated("guess", kind="text").model_copy(update={"doubt": Doubt(kind, message)})


def _are_numbers(name: str, known: ColumnSchema, tally: Tally) -> np.ndarray:
    """Open-ended values count only beside exact ones: `<=50K` and `>50K` are two categories."""
    as_number = _as_number(name, known.model_copy(update={"kind": "number"}), tally)
    if as_number.doubt:
        as_number = _as_number(name, ColumnSchema(kind="number", decimal="."), tally)
    ends, sides = as_number.ends(tally.values)
    fit = ~np.isnan(ends)
    return fit & (tally.rows(fit & (sides == 0)) >= min(2, tally.rows()))


def _are_numeric_codes(tally: Tally) -> bool:
    """Whether leading zeros or letters among the figures are a habit, and not one slip."""
    zeros = matches(tally.values, _LEADING_ZERO)
    lettered = matches(tally.values, "[A-Z]{1,3}[0-9][0-9.]*")
    grouped = matches(tally.values, r"[0-9]{3}(?:[. ][0-9]{3}){2,}|\([0-9]+\)")
    widths = pc.utf8_length(tally.values.filter(matches(tally.values, "[0-9]+"))).to_numpy()
    one_width = len(widths) > 0 and widths.min() == widths.max() >= 4
    if tally.rows(zeros) > 1 or tally.rows(lettered) > 1 or (zeros.any() and one_width):
        return True
    return _is_nearly_all(tally, grouped)


def _are_codes(tally: Tally) -> bool:
    fit = matches(tally.values, CODE)
    long_enough = tally.rows(matches(tally.values, ".{3,}") & fit) > tally.rows(fit) / 2
    return long_enough and (_is_nearly_all(tally, fit) or fit.mean() >= 0.95)


def _kind_of_words(tally: Tally) -> Kind:
    distinct = len(tally.values)
    variety, spaces = distinct / tally.rows(), pc.count_substring(tally.values, " ").to_numpy()
    if np.median(spaces) >= 2:
        is_text = variety > 0.5 or (spaces.mean() >= 3 and (variety > 0.2 or distinct > 1000))
    else:
        is_text = variety > 0.5 and distinct > _MANY
    return "text" if is_text else "category"


def _as_number(name: str, known: ColumnSchema, tally: Tally) -> ColumnSchema:
    """A decimal mark that is given settles only what the values leave open."""
    bare = matches(tally.values, NUMBER)
    if bare.all() and known.decimal != ",":
        return known
    point, comma = (amounts(tally.values, mark) for mark in ".,")
    units = Tally.of(pc.if_else(np.isnan(point.numbers), comma.unit, point.unit), tally.counts)
    named = units.where(~matches(units.values, ""))
    if known.unit is None and named.rows():
        unit = named.values[int(named.counts.argmax())].as_py()
        # A word that goes with one number alone is its name, as in `1 Yes`.
        is_usual = named.counts.max() > tally.rows() / 2 and len(units.values) < len(tally.values)
        if is_usual or matches([unit], f"%|{CURRENCY}")[0]:
            known = known.updated("guess", unit=unit)

    with_point, with_comma = (tally.rows(~np.isnan(own.numbers)) for own in (point, comma))
    # Under a decimal comma `2.5` can still be read, but it speaks for the point.
    with_comma -= tally.rows(
        bare & matches(tally.values, r".*\..*") & (point.numbers == comma.numbers)
    )
    unclear = np.abs(point.numbers - comma.numbers) > 0
    decimal: Literal[".", ","] | None = known.decimal
    # One cell such as `1,5` among whole numbers and decimal points proves nothing.
    if abs(with_point - with_comma) > 1 or (with_point != with_comma and not decimal):
        decimal = "." if with_point > with_comma else ","
    elif decimal is None and unclear.any():
        has_commas = matches(tally.values.filter(unclear), ".*,.*").any()
        if known.unit not in ("$", "£", "USD", "GBP") and (has_commas or known.unit == "€"):
            return _in_doubt(known, "number", unclear_mark(name, tally.example(unclear)))
        decimal = "."
    return known.model_copy(update={"decimal": decimal})


def unclear_mark(name: str, example: str) -> str:
    return (
        f"In the column {name!r}, the mark in {example} could set off decimals or thousands. "
        "Give the decimal mark: --decimal . or --decimal ,"
    )


def _best_period(known: ColumnSchema, tally: Tally) -> tuple[str | None, np.ndarray]:
    """Whether days, months or quarters read the most rows, and which values they read."""
    fits = {
        period: moments.readings(tally.values, known.date_format, period).possible
        for period in moments.PERIODS
    }
    if not known.date_format:
        fits[None] &= not _are_versions(tally)
    return max(fits.items(), key=lambda pair: tally.rows(pair[1]))


def _are_versions(tally: Tally) -> bool:
    versions = matches(tally.values, r"[0-9]\.[0-9]{1,2}\.[0-9]{2}|[0-9]{2}\.[0-9]\.[0-9]{2}")
    return tally.rows(versions) > 1


def _as_date(name: str, known: ColumnSchema, tally: Tally) -> ColumnSchema:
    """A column has one order of day and month, which any date such as the 25th settles."""
    if known.source("kind") != "guess" and known.unit is None:
        compact = matches(tally.values, "[0-9]{8}")
        if not known.date_format and _is_nearly_all(tally, compact):
            known = known.updated("guess", date_format="%Y%m%d")
        known = known.updated("guess", unit=_best_period(known, tally)[0])
    found = moments.readings(tally.values, known.date_format, known.unit)
    only_day = np.isnan(found.month_first) & found.possible
    only_month = np.isnan(found.day_first) & found.possible
    day_first = known.day_first
    if day_first is None:
        if (short := found.short & found.possible).any():
            return _in_doubt(known, "date", ask_format(name, tally, short))
        if not (only_day | only_month).any():
            if found.unclear.any():
                return _in_doubt(known, "date", ask_format(name, tally, found.unclear))
            return known
        day_first = tally.rows(only_day) >= tally.rows(only_month)
    if (reversed_ := only_month if day_first else only_day).any():
        first, other = ("day", "month") if day_first else ("month", "day")
        message = (
            f"In the column {name!r}, {tally.example(reversed_)} is not a date in the column's "
            f"order: it has the {other} first, and not the {first}. Correct the cell."
        )
        return _in_doubt(known, "date", message)
    return known if known.day_first is not None else known.updated("guess", day_first=day_first)


def ask_format(name: str, tally: Tally, among: np.ndarray) -> str:
    example = tally.values.filter(among)[0].as_py()
    parts = re.match(r"[0-9]+([-/.]) ?[0-9]+[-/.] ?([0-9]+)", example)
    mark, year = (parts[1], "%Y" if len(parts[2]) == 4 else "%y") if parts else ("/", "%y")
    trouble = (
        "has a year of two digits" if year == "%y" else "could have the day or the month first"
    )
    return (
        f"In the column {name!r}, the date {tally.example(among)} {trouble}. Give the date format: "
        f"--date-format %d{mark}%m{mark}{year} or %m{mark}%d{mark}{year}."
    )


def _bands(tally: Tally) -> tuple[str, ...]:
    """The levels of a column of bands, such as `18-24`, or none."""
    levels, closed_rows = _levels(tally)
    fit = np.array(pc.is_in(tally.values, strings(levels)), dtype=bool)
    return levels if closed_rows > 1 and _is_nearly_all(tally, fit) else ()


def _levels(tally: Tally) -> tuple[tuple[str, ...], int]:
    """The bands and numbers in one unit that do not overlap, in order; and the bands' rows."""
    if len(tally.values) > MOST_LEVELS:
        return (), 0
    texts = tally.values.to_pylist()
    low, high, units = band_ends(texts)
    unit = ""
    chosen: list[int] = []
    for place in sorted(
        np.flatnonzero(~np.isnan(low)).tolist(), key=lambda p: (-tally.counts[p], texts[p])
    ):
        apart = (low[place] >= high[chosen]) | (high[place] <= low[chosen])
        same = (low[place] == low[chosen]) & (high[place] == high[chosen])
        if (apart | same).all() and units[place].casefold() in (
            "",
            unit or units[place].casefold(),
        ):
            chosen.append(place)
            unit = unit or units[place].casefold()
    chosen.sort(key=lambda place: (low[place], high[place], texts[place]))
    closed = np.isfinite(low + high)[chosen] & (low < high)[chosen]
    return tuple(texts[place] for place in chosen), int(tally.counts[chosen][closed].sum())


def _separator(values: pa.Array) -> str | None:
    """Cells are lists if an item of one is the whole of another, if two differ only in order, or
    if they share items."""
    for mark in ",;|":
        lists = values.filter(pc.match_substring(values, mark))
        items = pc.split_pattern(folded_values(lists), mark)
        trimmed = pc.utf8_trim_whitespace(items.flatten())
        if len(lists) and pc.any(pc.is_in(trimmed, folded_values(values))).as_py():
            return mark
        if len(lists) <= _MOST_LISTS:
            sets = {frozenset(map(str.strip, own)) for own in items.to_pylist()}
            if len(sets) < len(pc.unique(folded_values(lists))):
                return mark
        if _share_items(items[:_MOST_LISTS], mark):
            return mark
    return None


def _share_items(lists: pa.Array, mark: str) -> bool:
    """A comma also parts a name or an address. Their parts keep their places, as items do not."""
    places = [
        (item.strip(), place)
        for own in lists.to_pylist()
        for place, item in enumerate(own)
        if item.strip()
    ]
    holders = Counter(item for item, _ in (set(places) if mark == "," else places))
    return 4 * sum(holders[item] > 1 for item, _ in places) > len(places)
