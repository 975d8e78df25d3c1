"""Spreadsheets: which sheet, and its cells as text."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from anonopt.errors import InputError
from anonopt.tables import limits
from anonopt.tables.columns import a_few, folded
from anonopt.tables.frames import cell_text
from anonopt.tables.header import HEADER_ROWS, Row, holds

_FAR_COLUMN = re.compile(rb'c r="([A-Z]{2,9})[0-9]+"[^>/]*>')
_FAR_ROW = re.compile(rb'c r="[A-Z]+([0-9]{4,12})"[^>/]*>')
_PADDED_FORMAT = re.compile(rb'formatCode="00')


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        if zipfile.is_zipfile(path):
            _check_size(path)
        with path.open("rb") as file:
            yield CalamineWorkbook.from_filelike(file)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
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
            place = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            columns = max(columns, place)
    return rows, columns


def read_sheet(
    path: Path, sheet: str | None = None, wanted: Sequence[str] = ()
) -> tuple[str, list[Row], list[str]]:
    """The chosen sheet's name, its rows from the first, and the other sheets that hold cells."""
    with _opened(path) as book:
        name, others = (_named(book, sheet, path), []) if sheet else _chosen(book, wanted, path)
        cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    rows = [[cell_text(cell) for cell in row] for row in cells]
    _restore_zeros(path, name, rows)
    return name, rows, others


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
        sheet = book.get_sheet_by_name(name)
        if sheet.height:
            top = ([*map(cell_text, row)] for row in sheet.to_python(nrows=HEADER_ROWS))
            sizes[name], hits[name] = sheet.height * sheet.width, max(holds(r, wanted) for r in top)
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
