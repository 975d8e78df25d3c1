"""Find the header among a table's first rows, whatever stands above it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median_low

from anonopt.errors import InputError
from anonopt.tables.cellwise import NO_GUESSES
from anonopt.tables.columns import a_few, folded
from anonopt.tables.frames import column_names, numbered
from anonopt.tables.values import MISSING

Row = list[str]

#: The header is looked for in this many rows, and judged against the ones below it.
HEADER_ROWS = 100
SAMPLE_ROWS = 300
FIGURE = re.compile(r"[-+(]?[0-9][-0-9.,:/ T)]*(?:[eE][-+]?[0-9]+)?")
_UNIT = re.compile(
    r"\(\D.*\)|\[\D.*\]|[%$€£#]|°[cf]|[kmµ]?g|[ckm]?m|m?l|lbs?|years?|yrs?|months?|days?|hours?"
    r"|min|usd|eur|gbp|mmhg|bpm|units?|count|[a-zµ]{1,4}/[a-z]{1,3}[2²]?|[dmy]{2,4}([-./][dmy]+)+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    #: As the file has them; empty for a column without one.
    names: list[str]
    #: The index of the header's row, or None if the file has none.
    row: int | None
    first_data_row: int
    #: In words, what stands above the data and is not the header.
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def filled(row: Row) -> int:
    return sum(map(bool, row))


def holds(row: Row, wanted: Sequence[str]) -> int:
    """How many of the wanted names the row holds."""
    return len({*map(folded, wanted)} & {*map(folded, row)}) if wanted else 0


def find_header(
    rows: list[Row],
    source: str,
    columns: Sequence[str] = (),
    wanted: Sequence[str] = (),
    drops_none: bool = False,
) -> Header:
    """The header is the first row that holds the job's columns, or else the first full row.

    With `drops_none`, no row that may be a record is taken for a title or for units.
    """
    used = [index for index, row in enumerate(rows) if any(row)]
    if not used:
        raise InputError(f"{source} is empty.")
    if columns:
        header = _given_header(rows, used, column_names(columns, source), source)
    else:
        header = _own_header(rows, used, source, wanted)
    if drops_none and header.row is None:
        first = next(i for i, row in enumerate(rows) if max(len(row), 1) >= len(header.names))
        header = replace(header, first_data_row=first)
    above = rows[: header.first_data_row if header.row is None else header.row]
    units = 0 if header.row is None else header.first_data_row - header.row - 1
    if drops_none and units:
        raise InputError(f"{source} seems to have a row of units. {NO_GUESSES} Remove it.")
    if drops_none and not columns:
        _check_guess(header, rows, used, source, wanted)
    skipped = count_rows(sum(map(any, above)), "above the table")
    skipped += count_rows(units, "below the header, taken for units")
    return replace(header, skipped=tuple(skipped), notes=_table_above(above, source))


def _check_guess(
    header: Header, rows: list[Row], used: list[int], source: str, wanted: Sequence[str]
) -> None:
    """The guess looks at the people's rows, so it must agree with a rule that does not: the header
    is the first row with the job's names, or else the very first unless that holds a figure."""
    row = max(used[:HEADER_ROWS], key=lambda index: holds(rows[index], wanted))
    has_figure = any(re.match(r"\W*[0-9]|.+@", cell) for cell in rows[row])
    if has_figure and not holds(rows[row], wanted):
        agrees = header.row is None and header.first_data_row <= row
    else:
        agrees = header.row == row
    if not agrees:
        raise InputError(
            f"The first row of {source} may be a title, the header or a person. {NO_GUESSES} "
            "Remove any title and name one of the columns in the job or, if there is no header, "
            "all with --columns."
        )


def _table_above(above: list[Row], source: str) -> tuple[str, ...]:
    rows = [row for row in above if filled(row) > 1]
    if len(rows) < 2:
        return ()
    return (
        f"{len(rows)} rows above the header of {source} were not read, starting with "
        f"{a_few(filter(None, rows[0]))}. If they are a table, save each table by itself.",
    )


def _own_header(rows: list[Row], used: list[int], source: str, wanted: Sequence[str]) -> Header:
    top, below = rows[used[0]], rows[used[0] + 1 :]
    # pandas gives its index no name, so beside a single column its header looks like a title.
    has_index = len(top) == 2 and not top[0] and are_row_names(below, 2)
    if has_index and not FIGURE.fullmatch(top[1]) and not holds(below[0], wanted):
        return Header(column_names(top, source), used[0], used[0] + 1)
    typical = median_low(filled(rows[index]) for index in used[len(used) // 2 :])
    wide = [i for i in used[:HEADER_ROWS] if 2 * filled(rows[i]) > typical] or used[:1]
    row = max(wide, key=lambda index: holds(rows[index], wanted))
    first_full = _first_full_row(rows, wide, typical)
    # A name that is not a column's may well be one of the values.
    if not holds(rows[row], wanted) or (row > first_full and _is_data(rows[row], rows[row + 1 :])):
        row = first_full
        if _is_data(rows[row], rows[row + 1 :]):
            return _no_header(rows, _first_data_row(rows, used), source, wanted)
    has_units = _is_units(rows[row + 1 : row + 2], rows[row + 2 :])
    return Header(column_names(rows[row], source), row, row + 1 + has_units)


def are_row_names(rows: list[Row], width: int) -> bool:
    """Whether every row has `width` cells, and a first one that no other row has."""
    rows = [row for row in rows if any(row)]
    names = {row[0] for row in rows if len(row) == width and row[0]}
    return len(names) == len(rows) > 0


def count_rows(count: int, what: str) -> list[str]:
    return [f"{count:,} row{'s' * (count != 1)} {what}"] if count else []


def _first_full_row(rows: list[Row], wide: list[int], typical: int) -> int:
    """The first full row, unless that is data and a header with a gap stands right above it."""
    full = next((index for index in wide if filled(rows[index]) >= typical), wide[0])
    if full - 1 in wide and len(rows[full - 1]) >= typical:
        above, row, below = rows[full - 1], rows[full], rows[full + 1 :]
        if _is_data(row, below) or (filled(above) >= 3 and not _names_figures(row, below)):
            return full - 1
    return full


def _first_data_row(rows: list[Row], used: list[int]) -> int:
    """Without a header, only a line of one cell, unlike those below, can be taken for a title."""
    full = next((index for index in used if filled(rows[index]) > 1), used[0])
    first = full
    while first - 1 in used and len(above := rows[first - 1]) == len(rows[full]):
        if not _is_data(above, rows[full:]):
            break
        first -= 1
    return first


def _no_header(rows: list[Row], first: int, source: str, wanted: Sequence[str]) -> Header:
    names = [""] * len(rows[first])
    if wanted and not holds(numbered(names), wanted):
        raise InputError(
            f"{source} seems to have no header: no row holds {a_few(wanted)}, and the first one "
            f"looks like data. Name its {len(names)} columns with --columns."
        )
    return Header(names, None, first)


def _given_header(rows: list[Row], used: list[int], names: list[str], source: str) -> Header:
    first = _first_data_row(rows, used) if len(names) > 1 else used[0]
    row = rows[first]
    if [folded(cell) for cell in row if cell] == [*map(folded, names)]:
        return Header(names, first, first + 1)
    if len(row) < len(names) or any(row[len(names) :]):
        raise InputError(
            f"--columns names {len(names)} columns, but the first row of {source} has {len(row)}."
        )
    if _names_figures(row, rows[first + 1 :]) > 1 and not any(map(FIGURE.fullmatch, row)):
        raise InputError(f"{source} has a header of its own ({a_few(row)}). Leave out --columns.")
    return Header(names, None, first)


def _cells(rows: list[Row], place: int) -> list[str]:
    return [row[place] for row in rows if place < len(row) and row[place] not in MISSING]


def _holds_figures(rows: list[Row], place: int) -> bool:
    cells = _cells(rows[:30], place)
    return sum(bool(FIGURE.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def _names_figures(row: Row, below: list[Row]) -> int:
    """How many of the row's cells are words above a column of numbers or dates."""
    return sum(
        cell not in MISSING and not FIGURE.fullmatch(cell) and _holds_figures(below, place)
        for place, cell in enumerate(row)
    )


def _is_data(row: Row, below: list[Row]) -> bool:
    figures = [cell for cell in row if FIGURE.fullmatch(cell)]
    if _names_figures(row, below) > len(figures) // 2 or _counts_up(figures):
        return False
    if figures or any(re.fullmatch(r"[^@ ]+@[^@ ]+", cell) for cell in row):
        return True
    others = [other for other in below if other != row or len(row) == 1]
    return 2 * sum(cell in _cells(others, place) for place, cell in enumerate(row)) >= filled(row)


def _counts_up(figures: list[str]) -> bool:
    """Names such as `2019, 2020` or, from pandas, `0, 1, 2`."""
    if len(figures) < 2 or not all(re.fullmatch("[0-9]{1,4}", text) for text in figures):
        return False
    numbers = [int(text) for text in figures]
    steps = {after - before for before, after in pairwise(numbers)}
    return steps == {1} and (1900 <= numbers[0] <= 2100 or (numbers[0] == 0 and len(numbers) > 2))


def _is_units(candidate: list[Row], below: list[Row]) -> bool:
    """A row of units under the header, or of the dashes that stand for none."""
    return any(
        (_names_figures(row, below) or (len(row) > 1 and "-" in row and MISSING.issuperset(row)))
        and all(_UNIT.fullmatch(c) for c in row if c not in MISSING)
        for row in candidate
    )
