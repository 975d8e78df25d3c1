"""What the owner should know of how a column was read. These notes quote cells, and are private."""

from __future__ import annotations

import calendar

import numpy as np
import pyarrow as pa

from anonopt.tables.columns import a_few
from anonopt.tables.schema import moments
from anonopt.tables.schema.column import ColumnSchema
from anonopt.tables.schema.guessing import Tally, is_gap_word

#: Surveys and registries put these where there is no answer.
_USUAL_CODES = [
    sign * float(digit * (length - 1) + last)
    for length in range(1, 10)
    for digit, last in ("99", "98", "97", "88", "77")
    for sign in (1, -1)
] + [-1.0]


def kind_in_words(column: ColumnSchema) -> str:
    return "ordered levels" if column.kind == "ordered" else f"{column.kind}s"


def notes_on(name: str, column: ColumnSchema, tally: Tally) -> list[str]:
    if not column.has_order:
        return []
    tally, notes = tally.where(~column.is_gap(tally.values)), []
    if (stray := column.is_stray(tally.values)).any():
        notes.append(_strays(name, column, tally, stray))
    if column.kind == "number" and (codes := likely_codes(column, tally.values)):
        notes.append(
            f"In {name}, {a_few(codes)} stands apart from the other numbers, as a code for a "
            "missing value does. It counts as a real value, in means and in the privacy models. "
            f"If it is a code, give --missing {name}={','.join(codes)}."
        )
    if column.kind == "number" and column.source("kind") != "job" and _are_compact_dates(tally):
        notes.append(
            f"{name} is read as numbers, but its values could be dates. If they are, give "
            f"--kind {name}=date."
        )
    return notes


def _strays(name: str, column: ColumnSchema, tally: Tally, stray: np.ndarray) -> str:
    texts, rows = tally.values.filter(stray).to_pylist(), tally.rows(stray)
    cause = _why_no_date(tally.where(stray)) if column.kind == "date" else ""
    if rows == 1:
        what = f"{tally.example(stray)} does not fit, and is treated as missing"
    else:
        what = (
            f"{rows:,} cells do not fit, and are treated as missing: {a_few(texts)} (the first "
            f"is in row {tally.first[stray].min() + 1:,})"
        )
    note = f"{name} is read as {kind_in_words(column)}. {what}.{cause}"
    if column.source("kind") == "job":
        return note
    return f"{note} To keep such cells, give --kind {name}=category."


def _why_no_date(strays: Tally) -> str:
    year, month, day, swappable = moments.fields(strays.values, None)
    month, day = np.where(swappable & (month > 12), (day, month), (month, day))
    spelt = (year > 0) & ~is_gap_word(strays.values)
    if not spelt.any():
        return ""
    at, cause = spelt.argmax(), "the year has no such month"
    if 1 <= month[at] <= 12:
        days = calendar.monthrange(year[at], month[at])[1]
        cause = f"{moments.MONTH_NAMES[month[at] - 1].title()} {year[at]} has {days} days"
    return f" There is no such day as {strays.example(spelt)}: {cause}."


def likely_codes(column: ColumnSchema, values: pa.Array) -> list[str]:
    """Usual codes that are the only negative numbers, or lie far above all the others."""
    numbers, sides = column.ends(values)
    usual = np.isin(numbers, _USUAL_CODES) & (sides == 0)
    rest = numbers[~usual & ~np.isnan(numbers)]
    if not len(rest):
        return []
    # Among the figures 1 to 8, the 7 and the 8 are no codes, and then neither is a 9.
    ordinary = numbers[(numbers <= rest.max() + 1) & ((numbers >= 0) | ~usual)]
    if not len(ordinary):
        return []
    below = (numbers < 0) & ((ordinary.min() >= 0) | (numbers / 3 < ordinary.min()))
    # Two classes are often spelt -1 and 1.
    below &= set(numbers) != {-1, 1}
    apart = usual & (below | ((numbers / 1.4 > ordinary.max()) & (numbers > 0)))
    return sorted(values.filter(apart).to_pylist())


def _are_compact_dates(tally: Tally) -> bool:
    return bool(len(tally.values) and not np.isnan(moments.compact_days(tally.values)).any())
