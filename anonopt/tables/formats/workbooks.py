"""Spreadsheets: which sheet, and its cells as text."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from anonopt.errors import InputError
from anonopt.tables import limits
from anonopt.tables.cellwise import NO_GUESSES
from anonopt.tables.columns import a_few, folded
from anonopt.tables.formats.sheet_markup import Block, Markup, column_number, read_markup
from anonopt.tables.frames import cell_text
from anonopt.tables.header import HEADER_ROWS, Row, holds

_FAR_COLUMN = re.compile(rb'c r="([A-Z]{2,9})[0-9]+"[^>/]*>')
_FAR_ROW = re.compile(rb'c r="[A-Z]+([0-9]{4,12})"[^>/]*>')
_PADDED_FORMAT = re.compile(rb'formatCode="00')
#: Parts of an .xlsx file that keep a copy of rows which no sheet need show.
_COPIES = {
    "xl/pivotCache/pivotCacheRecords": "a pivot table's copy of its source rows",
    "xl/externalLinks/": "cells copied from a linked workbook",
    "xl/embeddings/": "an embedded file",
    "xl/model/": "a data model",
}


@dataclass(frozen=True)
class Sheet:
    """
    rows:        from the sheet's first, with merged cells filled down
    rivals:      the sheets that might have been meant instead
    filled_to:   by column, the last row that a merged cell was filled down to; both from 0
    """

    name: str
    rows: list[Row]
    rivals: list[str]
    markup: Markup
    filled_to: dict[int, int]


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            yield CalamineWorkbook.from_filelike(file)
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ParseError,
    ) as error:
        raise InputError(
            f"{path.name} cannot be read as a workbook ({error}). It may be damaged, have a "
            "password, or be an archive that you must unpack first."
        ) from None


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_unpacked(sum(m.file_size for m in members), path.stat().st_size, path.name)
        for member in members:
            with archive.open(member) as file:
                rows, columns = _extent(file)
            limits.check_columns(columns, path.name)
            if rows * columns > limits.MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {path.name} spans {rows:,} rows and {columns:,} columns, and the "
                    f"limit is {limits.MAX_SHEET_CELLS:,} cells. Clear stray cells, or save as CSV."
                )


def _extent(file: IO[bytes]) -> tuple[int, int]:
    """At least the filled cells' span. The reader allocates all of it, even for two cells."""
    rows, columns, tail = 999, 26, b""
    while chunk := file.read(1 << 22):
        text, tail = tail + chunk, chunk[-200:]
        rows = max(rows, *map(int, set(_FAR_ROW.findall(text))), 0)
        for letters in set(_FAR_COLUMN.findall(text)):
            columns = max(columns, column_number(letters.decode()))
    return rows, columns


def read_sheet(
    path: Path, sheet: str | None = None, wanted: Sequence[str] = (), cellwise: bool = False
) -> Sheet:
    with _opened(path) as book:
        name, rivals = (_named(book, sheet, path), []) if sheet else _chosen(book, wanted, path)
        if rivals and cellwise:
            raise InputError(
                f"Any of the sheets {a_few([name, *rivals])} of {path.name} may be the table. "
                f"{NO_GUESSES} Choose with --sheet."
            )
        markup = read_markup(path, name)
        try:
            stored = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = stored.merged_cell_ranges
        except MergedCellsNotSupported:  # It is an ODS file, whose markup has them.
            stored, merged = _cells_of(book, name), markup.merged
        rows = [[cell_text(cell) for cell in row] for row in stored.to_python(False)]
    _restore_zeros(path, name, rows)
    for row, column in markup.uncomputed:
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = ""
    return Sheet(name, rows, rivals, markup, _fill_down(rows, merged))


def _cells_of(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _fill_down(rows: list[Row], merged: list[Block]) -> dict[int, int]:
    """A row with no cell of its own stays empty: filled, it would be a copy of a person."""
    has_cells, filled_to = [any(row) for row in rows], dict[int, int]()
    for (top, column), (bottom, _) in merged:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if has_cells[row] and column < len(rows[row]) and rows[top][column]:
                rows[row][column] = rows[top][column]
                filled_to[column] = max(row, filled_to.get(column, 0))
    return filled_to


def unread_parts(
    path: Path, sheet: str, wanted: Sequence[str], was_named: bool
) -> tuple[list[str], list[str]]:
    """In words, what the workbook holds beside `sheet`: what may undo a verdict, and the rest."""
    grave, others = [], []
    with _opened(path) as book:
        for about in book.sheets_metadata:
            cells = _cells_of(book, about.name) if _holds_cells(about) else None
            if about.name == sheet or not cells or not cells.height:
                continue
            if about.visible != SheetVisibleEnum.Visible:
                grave.append(f"the hidden sheet {a_few([about.name])}")
            elif not was_named and _hits(cells, wanted):
                grave.append(f"the sheet {a_few([about.name])}, which has some of these columns")
            else:
                others.append(f"the sheet {a_few([about.name])}")
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
        grave += [what for part, what in _COPIES.items() if any(part in m for m in members)]
        if any(re.fullmatch(r"xl/.*comments?\d*\.xml", m, re.IGNORECASE) for m in members):
            others.append("comments on cells")
    return grave, others


def _holds_cells(about: SheetMetadata) -> bool:
    return about.typ != SheetTypeEnum.ChartSheet


def _hits(sheet: CalamineSheet, wanted: Sequence[str]) -> int:
    """The most wanted names that one of the sheet's first rows holds."""
    top = ([*map(cell_text, row)] for row in sheet.to_python(nrows=HEADER_ROWS))
    return max(holds(row, wanted) for row in top)


def _named(book: CalamineWorkbook, sheet: str, path: Path) -> str:
    names = book.sheet_names
    for name in names:
        if folded(name) == folded(sheet):
            return name
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"{path.name} has no sheet {sheet!r}. Its sheets are {a_few(names, 20)}.")


def _chosen(book: CalamineWorkbook, wanted: Sequence[str], path: Path) -> tuple[str, list[str]]:
    """The sheet that holds the job's columns; without a job, the largest."""
    names = [m.name for m in book.sheets_metadata if m.visible == SheetVisibleEnum.Visible]
    if len(names) == 1:
        return names[0], []
    sizes, hits = {}, {}
    for name in names:
        sheet = _cells_of(book, name)
        if sheet.height:
            sizes[name], hits[name] = sheet.height * sheet.width, _hits(sheet, wanted)
    if not sizes:
        raise InputError(f"{path.name} is empty.")
    best = [name for name in hits if hits[name] == max(hits.values())]
    if hits[best[0]] and len(best) > 1:
        raise InputError(
            f"The sheets {a_few(best)} of {path.name} all hold these columns. Choose with --sheet."
        )
    name = max(best, key=sizes.__getitem__)
    return name, [] if hits[name] else [other for other in sizes if other != name]


def _restore_zeros(path: Path, sheet: str, rows: list[Row]) -> None:
    """Excel keeps the ZIP 02139 as 2139 with the format 00000, which calamine does not report."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        styles = "xl/styles.xml"
        if styles not in archive.namelist() or not _PADDED_FORMAT.search(archive.read(styles)):
            return
    import openpyxl

    with path.open("rb") as file:
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()
        for row, styled in zip(rows, cells.iter_rows(), strict=False):
            for place, cell in enumerate(styled[: len(row)]):
                if cell.data_type == "n" and row[place].isdecimal():
                    row[place] = _padded(row[place], cell.number_format.replace("\\", ""))


def _padded(digits: str, number_format: str) -> str:
    if not re.fullmatch("00[-0 ]*", number_format) or len(digits) > number_format.count("0"):
        return digits
    supply = iter(digits.zfill(number_format.count("0")))
    return "".join(next(supply) if mark == "0" else mark for mark in number_format)
