"""Read a table from a file, as people really save them."""

from __future__ import annotations

import gzip
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from anonopt.errors import AnonoptWarning, InputError
from anonopt.tables import delimited, limits
from anonopt.tables.cellwise import NO_GUESSES, Cellwise
from anonopt.tables.cleaning import tidy_rows
from anonopt.tables.columns import a_few, folded
from anonopt.tables.frames import clean_frame, numbered, typed_columns
from anonopt.tables.header import SAMPLE_ROWS, count_rows, find_header, skipped_rows
from anonopt.tables.parquet import data_set_files, read_parquet
from anonopt.tables.statistics_files import STATISTICS_READERS, read_statistics
from anonopt.tables.stray_rows import stray_kinds, without_footnotes, without_stray_rows
from anonopt.tables.values import strings
from anonopt.tables.workbooks import read_sheet

_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}


@dataclass
class LoadedTable:
    """A table, with what was found out about its file."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    #: The rows that were taken not to be data, in words.
    skipped: list[str] = field(default_factory=list)
    #: An example from each column left as typed because its commas could mean two things.
    unclear: dict[str, str] = field(default_factory=dict)


def read_table(path: str | Path, **reading: Any) -> pd.DataFrame:
    """Every cell as text. The keywords are those of `read_noted`, whose notes become warnings."""
    frame, notes = read_noted(path, **reading)
    for note in notes:
        warnings.warn(note, AnonoptWarning, stacklevel=2)
    return frame


def read_noted(
    path: str | Path, *, wanted: Sequence[str] = (), name_skipped: bool = False, **layout: Any
) -> tuple[pd.DataFrame, list[str]]:
    """The table, and what the reader skipped or guessed. `layout` is as for `load_table`.

    `wanted` are the columns that the caller will use: they pick out the header and the sheet.
    `name_skipped` adds a note of the rows that were taken not to be data.
    """
    loaded = load_table(path, wanted=wanted, **layout)
    for name, example in loaded.unclear.items():
        if folded(name) in map(folded, wanted):
            raise InputError(unclear_commas(name, example))
    if name_skipped and loaded.skipped:
        loaded.notes.append(
            f"Not counted as data: {'; '.join(loaded.skipped)}. If any of that is about a person, "
            "the figures leave it out."
        )
    return loaded.frame, loaded.notes


def unclear_commas(column: str, example: str) -> str:
    return (
        f"In the column {column!r}, the comma of {example!r} could mark decimals or thousands. "
        "Say what the decimal mark is, with --decimal . or --decimal ,"
    )


def load_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    wanted: Sequence[str] = (),
    decimal: str | None = None,
    cellwise: Cellwise | None = None,
) -> LoadedTable:
    """The table with its file's particulars. `columns` names those of a file with no header."""
    path, loaded = Path(path), LoadedTable()
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is {decimal!r}, but must be '.' or ','.")
    kind = file_kind(path)
    if sheet and kind != "workbook":
        raise InputError(f"{path.name} is not a workbook, so it has no sheet {sheet!r}.")
    if kind == "text":
        data = read_bytes(path)
        layout = delimited.find_layout(
            data[: delimited.START_BYTES],
            path.name,
            encoding=encoding or delimited.find_encoding(data, path.name),
            separator=separator,
            columns=columns,
            wanted=wanted,
        )
        if cellwise and not encoding and not layout.encoding.startswith("utf"):
            raise InputError(
                f"{path.name} is not UTF-8 throughout, so its encoding is unclear. {NO_GUESSES} "
                "Give --encoding, such as cp1252."
            )
        loaded.encoding, loaded.separator = layout.encoding, layout.separator
        loaded.has_header = layout.header_line is not None
        loaded.skipped += layout.skipped
        cells = delimited.read_columns(data, layout, path.name)
        names = list(layout.names[: len(cells)])
    elif kind == "workbook":
        names, cells = _sheet_columns(path, sheet, columns, wanted, loaded)
    elif columns:
        raise InputError(f"{path.name} names its own columns. Leave out --columns.")
    elif kind == "parquet":
        names, cells = read_parquet(path)
    else:
        names, cells = typed_columns(read_statistics(path), path.name)
    _finish(
        loaded, names, cells, path.name, decimal, cellwise, by_hand=kind in ("text", "workbook")
    )
    return loaded


def _finish(
    loaded: LoadedTable,
    names: list[str],
    cells: list[pa.Array],
    source: str,
    decimal: str | None,
    cellwise: Cellwise | None,
    by_hand: bool,
) -> None:
    one_locale = loaded.separator is not None and (loaded.separator != "," or bool(decimal))
    reading = source, decimal, one_locale, cellwise
    guesses: list[str] = []
    frame, loaded.unclear = clean_frame(numbered(names), cells, *reading, guesses)
    notes: list[str] = []
    if by_hand:
        people, notes = without_stray_rows(frame, names, source)
        if cellwise and notes:
            raise InputError(f"The last row of {source} may hold totals. {NO_GUESSES} Remove it.")
        if len(people) < len(frame):
            loaded.skipped += stray_kinds(frame.drop(people.index), names)
            # A repeated header or the word Total may have hidden that a column holds numbers.
            cells = [column.take(people.index.to_numpy()) for column in cells]
            guesses.clear()
            frame, loaded.unclear = clean_frame(list(frame), cells, *reading, guesses)
    loaded.notes += guesses + notes
    if loaded.has_header or any(names):
        unnamed = [made for made, name in zip(frame, names, strict=True) if not name]
        frame = frame.drop(columns=[name for name in unnamed if (frame[name] == "").all()])
    if frame.empty:
        raise InputError(f"{source} has {frame.shape[1]} columns and 0 rows of data.")
    loaded.frame = frame


def _sheet_columns(
    path: Path,
    sheet: str | None,
    columns: Sequence[str],
    wanted: Sequence[str],
    loaded: LoadedTable,
) -> tuple[list[str], list[pa.Array]]:
    loaded.sheet, rows, others = read_sheet(path, sheet, wanted)
    if others:
        loaded.notes.append(
            f"The sheet {loaded.sheet!r} was read, not {a_few(others)}. Choose with --sheet."
        )
    margin = min((next(i for i, c in enumerate(row) if c) for row in rows if any(row)), default=0)
    every = [row[margin:] for row in rows] if margin else rows
    rows = without_footnotes(every)
    sample = tidy_rows(rows[:SAMPLE_ROWS])
    header = find_header(sample, path.name, columns, wanted)
    loaded.skipped += skipped_rows(sample, header)
    loaded.skipped += count_rows(sum(map(any, every[len(rows) :])), "set apart below the table")
    loaded.has_header = header.row is not None
    body = rows[header.first_data_row :]
    names = [*header.names, *[""] * (len(rows[0]) - len(header.names))]
    return names, [strings(row[place] for row in body) for place in range(len(names))]


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {str(error.filename or path)!r}.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"{str(path)!r} cannot be read: {reason}.") from None


def file_kind(path: Path) -> str:
    """One of text, workbook, parquet and statistics. The content counts for more than the name."""
    with read_errors(path):
        found = chain(*data_set_files(path)) if path.is_dir() else ()
        if any(file.suffix == ".parquet" for file in found):
            return "parquet"
        if path.is_fifo():
            return "text"
        with path.open("rb") as file:
            kind = _SIGNATURES.get(file.read(4), "text")
    if kind == "text" and path.suffix.lower() in (".xlsx", ".xlsm", ".ods", ".parquet"):
        raise InputError(f"{path.name} is damaged, or is not really a {path.suffix} file.")
    return "statistics" if path.suffix.lower() in STATISTICS_READERS else kind


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is gzip."""
    with read_errors(path):
        data = path.read_bytes()
        if not data.startswith(b"\x1f\x8b"):
            return data
        unpacked = bytearray()
        with gzip.open(pa.BufferReader(data)) as file:
            while chunk := file.read(1 << 24):
                unpacked += chunk
                limits.check_unpacked(len(unpacked), len(data), path.name)
        return bytes(unpacked)
