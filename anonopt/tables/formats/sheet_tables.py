"""From a sheet's cells to the table that it holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from anonopt.errors import InputError
from anonopt.tables.cleaning import tidy_rows
from anonopt.tables.columns import a_few, folded
from anonopt.tables.formats.workbooks import Sheet
from anonopt.tables.frames import numbered
from anonopt.tables.header import SAMPLE_ROWS, Header, Row, count_rows, filled, find_header
from anonopt.tables.values import strings


@dataclass(frozen=True)
class SheetTable:
    """`skipped` has the rows that were taken not to be data, in words."""

    header: Header
    names: list[str]
    cells: list[pa.Array]
    notes: list[str]
    skipped: list[str]
    hidden_columns: list[str]


def sheet_table(
    sheet: Sheet, source: str, columns: Sequence[str], wanted: Sequence[str], drops_none: bool
) -> SheetTable:
    """`drops_none` is as for `Sieve`."""
    starts = (next(i for i, cell in enumerate(row) if cell) for row in sheet.rows if any(row))
    margin = 0 if drops_none and columns else min(starts, default=0)
    every = [row[margin:] for row in sheet.rows] if margin else sheet.rows
    rows = every if drops_none else _without_footnotes(every)
    header = find_header(tidy_rows(rows[:SAMPLE_ROWS]), source, columns, wanted, drops_none)
    top = header.first_data_row
    names = [*header.names, *[""] * (len(rows[0]) - len(header.names))]
    name_at = dict(enumerate(numbered(names), margin))

    notes = []
    if sheet.rivals:
        notes.append(
            f"The sheet {sheet.name!r} was read, not {a_few(sheet.rivals)}. Choose with --sheet."
        )
    if merged := [name for place, name in name_at.items() if sheet.filled_to.get(place, -1) >= top]:
        notes.append(
            f"In {a_few(merged)}, merged cells were filled down. Each row counts as a person, "
            "unless --person says whose it is."
        )
    if hidden := sum(
        any(r) for s in sheet.markup.hidden_rows for r in rows[max(s[0], top) : s.stop]
    ):
        first = next(max(s[0], top) for s in sheet.markup.hidden_rows if s.stop > top) + 1
        notes.append(
            f"The sheet {sheet.name!r} has {count_rows(hidden, 'hidden')[0]}, from row {first}. "
            "Hidden rows are in the file, and count like the others."
        )
    formulas = Counter(
        name_at.get(place, "") for row, place in sheet.markup.uncomputed if row >= top
    )
    notes += _formula_notes(formulas, wanted, source)

    cells = [strings(row[place] for row in rows[top:]) for place in range(len(names))]
    hidden_columns = [
        name
        for place, name in name_at.items()
        if any(place in span for span in sheet.markup.hidden_columns)
        and any(row[place - margin] for row in rows[top:])
    ]
    if hidden_columns:
        notes.append(f"Hidden columns were read like the others: {a_few(hidden_columns, 20)}.")
    below = count_rows(sum(map(any, every[len(rows) :])), "set apart below the table")
    return SheetTable(header, names, cells, notes, below, hidden_columns)


def _without_footnotes(rows: list[Row]) -> list[Row]:
    """A sheet's rows without the lines of one cell that stand apart below the table."""
    end = len(rows)
    while end and filled(rows[end - 1]) <= 1:
        end -= 1
    gaps = (index for index in range(end, len(rows)) if not any(rows[index]))
    return rows[: next(gaps, len(rows))] if end else rows


def _formula_notes(formulas: Counter[str], wanted: Sequence[str], source: str) -> list[str]:
    """A column that the job names is refused, since its blanks would pass for missing values."""
    used = [name for name in formulas if folded(name) in map(folded, wanted)]
    note = (
        f"In {source}, formulas in {a_few(used or formulas)} have no stored value, and would be "
        "read as blank. Open the file in a spreadsheet program, let it calculate, and save it."
    )
    if used:
        raise InputError(note)
    return [note] if formulas else []
