"""Write stretches of rows as the very bytes that `write_table` gives the whole."""

from __future__ import annotations

import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from anonopt.parallel.ahead import map_ahead
from anonopt.parallel.workers import Workers
from anonopt.streaming.recoding import Recoding
from anonopt.streaming.sorting import Range
from anonopt.streaming.spill import create
from anonopt.streaming.spool import Part
from anonopt.tables.coded import Coded
from anonopt.tables.values import strings
from anonopt.tables.writing import csv_cells, guard, joined_lines

#: What Arrow gives a row group when it is handed the whole table.
GROUP_ROWS = 1 << 20
_SUPPRESSED = Coded.of(strings(["*"]))


def write_sorted(path: Path, ranges: Sequence[Range], workers: Workers) -> int:
    """Write the table, and return how many cells got the guard. Parquet takes a single range."""
    guarded = sum(workers.map(partial(_write_range, path, workers.jobs), ranges))
    _range_file(path, ranges[0]).rename(path)
    with path.open("ab") as file:
        for later in ranges[1:]:
            with _range_file(path, later).open("rb") as rows:
                shutil.copyfileobj(rows, file)
            _range_file(path, later).unlink()
    return guarded


def write_in_order(path: Path, recoding: Recoding, parts: Sequence[Part]) -> None:
    """The table in the input's order, with a suppressed row as `*` throughout."""

    def stretch(part: Part) -> list[Coded]:
        kept, columns = recoding.rows_of(part, np.arange(part.rows))
        places = np.full(part.rows, len(kept))
        places[kept] = np.arange(len(kept))
        return [Coded.joined([column, _SUPPRESSED]).take(places) for column in columns]

    with create(path) as file:
        _write_csv(file, [_header(recoding.names)])
        _write_csv(file, map(stretch, parts))


def _range_file(path: Path, own: Range) -> Path:
    return path.with_stem(f"range-{own.number}")


def _write_range(path: Path, threads: int | None, own: Range) -> int:
    names = own.recoding.names
    with create(_range_file(path, own)) as file:
        if path.suffix == ".parquet":
            return _guarded(_header(names))[1] + _write_parquet(file, names, own.rows(threads))
        guarded = _write_csv(file, [_header(names)]) if own.number == 0 else 0
        return guarded + _write_csv(file, own.rows(threads), threads)


def _header(names: Sequence[str]) -> list[Coded]:
    return [Coded.of(strings([name])) for name in names]


def _guarded(columns: Sequence[Coded]) -> tuple[list[Coded], int]:
    safe, count = [Coded(column.codes, guard(column.values)) for column in columns], 0
    for old, new in zip(columns, safe, strict=True):
        count += int(np.array(pc.not_equal(old.values, new.values), dtype=bool)[old.codes].sum())
    return safe, count


def _write_csv(file: BinaryIO, stretches: Iterable[list[Coded]], threads: int | None = 1) -> int:
    total = 0
    for lines, guarded in map_ahead(_csv_lines, stretches, threads):
        file.write(lines)
        total += guarded
    return total


def _csv_lines(stretch: list[Coded]) -> tuple[bytes, int]:
    columns, guarded = _guarded(stretch)
    return joined_lines([csv_cells(c.values, len(columns)).take(c.codes) for c in columns]), guarded


def _write_parquet(file: BinaryIO, names: Sequence[str], stretches: Iterable[list[Coded]]) -> int:
    schema, total = pa.schema((name, pa.large_string()) for name in guard(names).to_pylist()), 0
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for columns, guarded in map(_guarded, _row_groups(stretches)):
            writer.write_table(pa.table([column.texts() for column in columns], schema=schema))
            total += guarded
    return total


def _row_groups(stretches: Iterable[list[Coded]]) -> Iterator[list[Coded]]:
    held: list[list[Coded]] = []
    for columns in stretches:
        held.append(columns)
        if (rows := sum(len(own[0].codes) for own in held)) >= GROUP_ROWS:
            columns = [Coded.joined(own) for own in zip(*held, strict=True)]
            yield [Coded(column.codes[:GROUP_ROWS], column.values) for column in columns]
            rest = np.arange(GROUP_ROWS, rows)
            held = [[column.take(rest) for column in columns]] if len(rest) else []
    if held:
        yield [Coded.joined(own) for own in zip(*held, strict=True)]
