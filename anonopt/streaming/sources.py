"""A file or a folder as stretches of rows, read just as `read_table` would read the whole."""

from __future__ import annotations

import csv
import gzip
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa

from anonopt.errors import InputError
from anonopt.options.groups import ReadingOptions
from anonopt.parallel.ahead import one_ahead
from anonopt.tables import delimited, limits, parquet
from anonopt.tables.delimited import Layout
from anonopt.tables.formats.dtypes import parquet_schema
from anonopt.tables.frames import column_names, numbered
from anonopt.tables.reading import read_errors
from anonopt.tables.schema import Schema

STRETCH_BYTES, STRETCH_BYTES_PER_COLUMN = 8 << 20, 400_000
LONGEST_LINE = 64 << 20
_BATCH_CELLS = 500_000

#: Yields stretches of rows, each as one array of text for each column.
Piece = Callable[[], Iterator[list[pa.Array]]]


class CannotStreamError(InputError):
    """The job or its table needs all rows in memory. The message is the reason."""


class NotUtf8Error(Exception):
    """The encoding was guessed from the start of a file, and these later bytes belie it."""

    def __init__(self, data: bytes) -> None:
        self.data = data


@dataclass(frozen=True)
class Source:
    """
    header:  the columns' names, empty where the file gives none
    pieces:  what can be read side by side, in the table's order
    layout:  that of a text file
    decimal: the decimal mark, if it was given
    schema:  what the format states of the columns
    """

    name: str
    header: list[str]
    pieces: list[Piece]
    layout: Layout | None = None
    decimal: str | None = None
    schema: Schema = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return numbered(self.header)

    @property
    def has_one_locale(self) -> bool:
        """Whether one program spelt all its numbers, so that one column speaks for the others."""
        return self.layout is not None and (self.layout.separator != "," or bool(self.decimal))


def stretch_bytes(columns: int) -> int:
    """A stretch costs some time for each column, and several times its size in memory."""
    return min(STRETCH_BYTES, STRETCH_BYTES_PER_COLUMN * columns)


def open_bytes(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_packed(path) else path.open("rb")


def is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def text_source(
    path: Path,
    options: ReadingOptions,
    wanted: Sequence[str],
    encoding: str | None,
    drops_none: bool = False,
) -> Source:
    with read_errors(path), open_bytes(path) as file:
        start = file.read(delimited.START_BYTES)
    layout = delimited.find_layout(
        start,
        path.name,
        encoding=encoding,
        separator=options.separator,
        columns=options.columns,
        wanted=wanted,
        drops_none=drops_none,
    )
    header = list(layout.names[: len(layout.names) - layout.spare])
    # Blanks at the end of a stretch would mean something in these files.
    if len(header) < 2 or layout.separator == " ":
        raise CannotStreamError("it has a single column, or spaces for separators")
    jobs = getattr(options, "jobs", None)
    piece = partial(_read_ahead, path, layout, encoding is None, jobs)
    return Source(path.name, header, [piece], layout)


def _read_ahead(
    path: Path, layout: Layout, guessed: bool, jobs: int | None
) -> Iterator[list[pa.Array]]:
    return one_ahead(_text_stretches(path, layout, guessed), jobs)


def _text_stretches(path: Path, layout: Layout, guessed: bool) -> Iterator[list[pa.Array]]:
    encoding, layout, rest = layout.encoding, replace(layout, encoding="utf-8"), ""
    with read_errors(path), io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
        try:
            for _ in range(layout.skip_lines):
                file.readline()
            layout = replace(layout, skip_lines=0, lines_above=layout.skip_lines)
            while text := file.read(stretch_bytes(len(layout.names))):
                text = rest + text + _rest_of_line(file, path)
                columns, data, rest = _whole_rows(text, layout, path.name)
                del text
                yield columns
                layout = replace(layout, lines_above=layout.lines_above + _lines(data))
        except UnicodeDecodeError as error:
            if guessed and encoding == "utf-8":
                raise NotUtf8Error(error.object) from None
            raise InputError(
                f"{path.name} is not {encoding} text. Give its own --encoding."
            ) from None
    if rest:
        yield delimited.read_columns(rest.encode(), layout, path.name)


def _rest_of_line(file: io.TextIOWrapper, path: Path) -> str:
    line = file.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        limits.check_cell(len(line), path.name)
    unpacked, packed = cast(BinaryIO, file.buffer).tell(), path.stat().st_size
    # The size itself is no limit here, but a bomb is still known by its ratio.
    if unpacked > limits.MAX_PACKING_RATIO * packed:
        limits.check_unpacked(unpacked, packed, path.name)
    return line


def _lines(data: bytes) -> int:
    return data.count(b"\n") + (b"\r" in data and data.count(b"\r") - data.count(b"\r\n"))


def _whole_rows(text: str, layout: Layout, source: str) -> tuple[list[pa.Array], bytes, str]:
    """The rows that surely end within the text, their bytes, and the text that is left over."""
    data = delimited.without_marks(text.encode())
    with suppress(pa.ArrowInvalid):
        # It declines any cell with a line break, and so one that the text's end cuts in two.
        if columns := delimited.read_regular(data, layout):
            return columns, data, ""
    lines, starts = io.StringIO(text, newline="").readlines(), [0, 0]
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    try:
        with delimited.long_cells():
            for _ in reader:
                starts = [starts[1], reader.line_num]
    except csv.Error:
        starts = [len(lines)]  # Reading them all names the fault.
    data, rest = "".join(lines[: starts[0]]).encode(), "".join(lines[starts[0] :])
    return delimited.read_columns(data, layout, source), data, rest


def parquet_source(path: Path) -> Source:
    with parquet.parquet_errors(path.name):
        files, columns = parquet.open_parquet(path)
        header = column_names(columns, path.name)
        schema = parquet_schema(files, columns, header)
    pieces: list[Piece] = [partial(_parquet_stretches, file, columns, path.name) for file in files]
    return Source(path.name, header, pieces, schema=schema)


def _parquet_stretches(
    file: parquet.ParquetFile, columns: list[str], source: str
) -> Iterator[list[pa.Array]]:
    held: list[list[pa.Array]] = []
    size, rows = 0, max(_BATCH_CELLS // len(columns), 1)
    with parquet.parquet_errors(source):
        stored = file.stored(columns)
        # One row group at a time, or Arrow would read ahead of us without limit.
        for group in file.fragment.split_by_row_group():
            for batch in group.to_batches(columns=stored, batch_size=rows, use_threads=False):
                held.append(file.text(batch, columns))
                size += sum(column.nbytes for column in held[-1])
                if size >= 2 * STRETCH_BYTES:
                    yield [pa.chunked_array(chunks) for chunks in zip(*held, strict=True)]
                    held, size = [], 0
    if held:
        yield [pa.chunked_array(chunks) for chunks in zip(*held, strict=True)]
