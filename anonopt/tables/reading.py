"""Read a table from a file, as people really save them."""

from __future__ import annotations

import gzip
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from anonopt.errors import AnonoptWarning, InputError
from anonopt.tables import delimited, limits
from anonopt.tables.cellwise import Cellwise, unclear_encoding
from anonopt.tables.coded import Coded
from anonopt.tables.columns import folded
from anonopt.tables.formats.dtypes import frame_schema, parquet_schema
from anonopt.tables.formats.sheet_tables import sheet_table
from anonopt.tables.formats.statistics_files import STATISTICS_READERS, read_statistics
from anonopt.tables.formats.workbooks import read_sheet
from anonopt.tables.frames import as_text, clean_frame, column_names, numbered, typed_columns
from anonopt.tables.parquet import data_set_files, open_parquet, parquet_errors, read_parquet
from anonopt.tables.people.sieve import Sieve, Tally
from anonopt.tables.people.stretches import Stretch
from anonopt.tables.schema import ColumnSchema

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
    hidden_columns: list[str] = field(default_factory=list)
    #: What the file's format, or the DataFrame's types, state of the columns.
    schema: dict[str, ColumnSchema] = field(default_factory=dict)


def read_table(path: str | Path, **reading: Any) -> pd.DataFrame:
    """Every cell as text. The keywords are those of `load_table`, whose notes become warnings."""
    loaded = load_table(path, **reading)
    for note in loaded.notes:
        warnings.warn(note, AnonoptWarning, stacklevel=2)
    return loaded.frame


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
    """The table with its file's particulars. `columns` names those of a file with no header.

    `wanted` are the columns that the caller will use: they pick out the header and the sheet.
    """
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
            drops_none=bool(cellwise),
        )
        if cellwise and not encoding and not layout.encoding.startswith("utf"):
            raise unclear_encoding(path.name)
        loaded.encoding, loaded.separator = layout.encoding, layout.separator
        loaded.has_header = layout.header_line is not None
        loaded.skipped += layout.skipped
        loaded.notes += layout.notes
        parts = [delimited.read_columns(data, layout, path.name)]
        names = list(layout.names[: len(parts[0])])
    elif kind == "workbook":
        stored = read_sheet(path, sheet, wanted, bool(cellwise))
        table = sheet_table(stored, path.name, columns, wanted, bool(cellwise))
        loaded.sheet, loaded.has_header = stored.name, table.header.row is not None
        loaded.skipped += [*table.header.skipped, *table.skipped]
        loaded.notes += [*table.header.notes, *table.notes]
        names, parts, loaded.hidden_columns = table.names, [table.cells], table.hidden_columns
    elif columns:
        raise InputError(f"{path.name} names its own columns. Leave out --columns.")
    elif kind == "parquet":
        with parquet_errors(path.name):
            files, own_names = open_parquet(path)
            names, parts = (
                column_names(own_names, path.name),
                read_parquet(files, own_names, path.name),
            )
            loaded.schema = parquet_schema(files, own_names, names)
    else:
        names, cells, declared = read_statistics(path, bool(cellwise))
        parts, loaded.schema = [cells], dict(zip(numbered(names), declared, strict=True))
    sieve = Sieve(names, path.name, kind in ("text", "workbook"), bool(cellwise))
    _finish(loaded, sieve, parts, decimal, cellwise)
    for name, example in loaded.unclear.items():
        if folded(name) in map(folded, wanted):
            raise InputError(unclear_commas(name, example))
    if kind in ("text", "workbook") and (loaded.has_header or any(names)):
        frame = loaded.frame
        unnamed = [made for made, name in zip(frame, names, strict=True) if not name]
        loaded.frame = frame.drop(columns=[name for name in unnamed if (frame[name] == "").all()])
    return loaded


def load_frame(frame: pd.DataFrame, decimal: str | None = None) -> LoadedTable:
    """A DataFrame's people. It may keep the stray rows of the file that it was read from."""
    names, cells = typed_columns(frame, "The table")
    loaded = LoadedTable(schema=frame_schema(frame, names))
    _finish(loaded, Sieve(names, "the table"), [cells] if cells else [], decimal, None)
    return loaded


def load_every_row(
    frame: pd.DataFrame, decimal: str | None = None, cellwise: Cellwise | None = None
) -> LoadedTable:
    """A DataFrame whose rows must all stay."""
    text = as_text(frame, cellwise, decimal)
    return LoadedTable(text, schema=frame_schema(frame, list(text)))


def _finish(
    loaded: LoadedTable,
    sieve: Sieve,
    parts: list[list[pa.Array]],
    decimal: str | None,
    cellwise: Cellwise | None,
) -> None:
    """Keep the people of each file, and spell their amounts as plain numbers."""
    stretches, tally = list[Stretch](), Tally()
    for cells in parts:
        people, own = sieve.sift(partial(list, [cells]), list)
        stretches, tally = stretches + people, tally + own
    if not stretches:
        raise InputError(
            f"There are {len(sieve.header)} columns and 0 rows of data in {sieve.source}."
        )
    columns = [Coded.joined(own) for own in zip(*stretches, strict=True)]
    one_locale = loaded.separator is not None and (loaded.separator != "," or bool(decimal))
    loaded.frame, loaded.unclear = clean_frame(
        numbered(sieve.header), columns, sieve.source, decimal, one_locale, cellwise, loaded.notes
    )
    loaded.notes += sieve.notes(tally)
    loaded.skipped += sieve.unmentioned(tally)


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
