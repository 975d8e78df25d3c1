"""Sort the published rows on disk, in ranges that can be sorted and written side by side."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from anonopt.parallel.ahead import one_ahead
from anonopt.parallel.workers import Workers
from anonopt.streaming.recoding import Recoding
from anonopt.streaming.spill import create, engine
from anonopt.streaming.spool import Part
from anonopt.tables import is_missing, parse_numbers
from anonopt.tables.coded import Coded
from anonopt.tables.values import natural_order, sort_keys, strings

# A batch of a narrow table gains nothing from more rows, and would only take more memory.
BATCH_CELLS, BATCH_ROWS = 1_000_000, 32_768
MOST_LISTED, MOST_LISTED_IN_ALL = 50_000, 5_000_000
# Up to this size Arrow sorts the keys, and DuckDB is not worth the time and memory to load it.
MEMORY_SORT_BYTES = 64 << 20
# The borders of the ranges are taken from every so-many-th row.
_BORDER_SAMPLE = 2_000


def keys_of(values: pa.Array, is_numeric: bool) -> pa.Table:
    """`sort_keys` for some of a column's values, which cannot tell what the whole column holds."""
    numbers = parse_numbers(values) if is_numeric else None
    return sort_keys(values, np.zeros(len(values)) if is_numeric and numbers is None else numbers)


def holds_numbers(values: pa.Array) -> bool | None:
    """None where all values are missing."""
    return None if is_missing(values).all() else parse_numbers(values) is not None


@dataclass(frozen=True)
class Orders:
    """How the published cells of the carried columns sort.

    numeric:  the columns of numbers
    listed:   the values, in order, of each column that has few; its cells sort as their places
    """

    numeric: set[str]
    listed: dict[str, pa.Array]

    @classmethod
    def of(cls, recoding: Recoding, parts: Sequence[Part], workers: Workers) -> Orders:
        kinds: dict[str, set[bool | None]] = {name: set() for name in recoding.carried}
        listed = {name: strings([]) for name in kinds}
        most = min(MOST_LISTED, MOST_LISTED_IN_ALL // max(len(kinds), 1))
        for found in workers.map_parts(
            partial(_published_values, recoding), parts if kinds else []
        ):
            for name, values in found.items():
                if name in listed:
                    values = listed[name] = pc.unique(pa.concat_arrays([listed[name], values]))
                    if len(values) <= most:
                        continue
                    del listed[name]
                kinds[name].add(holds_numbers(values))
        for name, values in listed.items():
            kinds[name].add(holds_numbers(values))
            listed[name] = values.take(natural_order(values.to_pylist()))
        return cls({name for name, own in kinds.items() if own - {None} == {True}}, listed)

    def keys(self, name: str, column: Coded) -> pa.Table:
        """For each cell, what it sorts by. The last key also stands for the cell."""
        if name in self.listed:
            keys = pa.table({"place": pc.index_in(column.values, self.listed[name])})
        else:
            keys = keys_of(column.values, name in self.numeric)
        return keys.take(column.codes)

    def cells(self, name: str, last_key: pa.Array) -> Coded:
        if name in self.listed:
            return Coded(last_key.to_numpy(), self.listed[name]).take(np.arange(len(last_key)))
        return Coded.of(last_key)


def _published_values(recoding: Recoding, part: Part) -> dict[str, pa.Array]:
    kept = recoding.lines_of(part) >= 0
    return {name: column.take(kept).values for name, column in part.read(recoding.carried).items()}


@dataclass(frozen=True)
class Range:
    """The published rows whose `keys` are at least `low`, and less than `high`."""

    number: int
    recoding: Recoding
    orders: Orders
    files: list[str]
    keys: list[str]
    row_bytes: float
    fits_in_memory: bool
    low: list[Any] | None
    high: list[Any] | None

    def rows(self, threads: int | None) -> Iterator[list[Coded]]:
        """Stretches of the published columns, in order."""
        recoding, last_keys = self.recoding, {key.split("_")[1]: key for key in self.keys}
        texts = {run[0]: last_keys[str(number)] for number, run in enumerate(recoding.runs)}
        texts = {name: texts[name] for name in recoding.carried}
        size = min(BATCH_CELLS // len(recoding.names), BATCH_ROWS)
        if self.fits_in_memory:
            batches = one_ahead(self._sorted_in_memory(size), threads)
        else:
            batches = self._sorted_on_disk(["line", *texts.values()], size, threads)
        for batch in batches:
            carried = {name: self.orders.cells(name, batch[text]) for name, text in texts.items()}
            yield recoding.rows(batch["line"].to_numpy(), carried)

    def _sorted_in_memory(self, size: int) -> Iterator[pa.RecordBatch]:
        parts = (pyarrow.parquet.ParquetFile(file).read(use_threads=False) for file in self.files)
        table = pa.concat_tables(parts).combine_chunks()
        order = pc.sort_indices(table, [(key, "ascending") for key in self.keys])
        for start in range(0, len(order), size):
            yield from table.take(order[start : start + size]).to_batches()

    def _sorted_on_disk(
        self, wanted: list[str], size: int, threads: int | None
    ) -> Iterator[pa.RecordBatch]:
        order, marks = ", ".join(self.keys), ", ".join("?" * len(self.keys))
        limits = {sign: row for sign, row in ((">=", self.low), ("<", self.high)) if row}
        conditions = ["true", *(f"row({order}) {sign} row({marks})" for sign in limits)]
        query = (
            f"SELECT {', '.join(wanted)} FROM read_parquet(?, "
            f"hive_partitioning = false) WHERE {' AND '.join(conditions)} ORDER BY {order}"
        )
        with engine(self.recoding.folder, threads, self.row_bytes) as connection:
            given = [self.files, *(cell for row in limits.values() for cell in row)]
            yield from connection.sql(query, params=given).to_arrow_reader(size)


def sorted_ranges(
    recoding: Recoding,
    parts: Sequence[Part],
    orders: Orders,
    count: int,
    workers: Workers,
) -> list[Range]:
    """At most `count` ranges of about equal size."""
    samples, widths = zip(
        *workers.map_parts(partial(_stage, recoding, orders, count > 1), parts), strict=True
    )
    sample = pa.concat_tables(samples)
    keys, files = sample.column_names, [_staged(part) for part in parts]
    fits = count == 1 and max(widths) * sum(part.rows for part in parts) <= MEMORY_SORT_BYTES
    borders = pairwise([None, *_borders(sample, count), None])
    return [
        Range(n, recoding, orders, files, keys, max(widths), fits, *ends)
        for n, ends in enumerate(borders)
    ]


def _staged(part: Part) -> str:
    return str(part.path.with_suffix(".parquet"))


def _stage(
    recoding: Recoding, orders: Orders, sampling: bool, part: Part
) -> tuple[pa.Table, float]:
    """Write the part's published rows as sort keys, and return a few, and their width."""
    lines = recoding.lines_of(part)
    kept, carried = lines >= 0, part.read(recoding.carried)
    keys: dict[str, Any] = {}
    lines = lines[kept]
    for number, run in enumerate(recoding.runs):
        if run[0] in carried:
            own = orders.keys(run[0], carried[run[0]].take(kept))
            keys |= {f"{name}_{number}": own[name] for name in own.column_names}
        else:
            keys[f"rank_{number}"] = recoding.rank(run, lines)
    with create(part.path.with_suffix(".parquet")) as file:
        pyarrow.parquet.write_table(
            pa.table(keys | {"line": lines}), file, use_dictionary=False, write_statistics=False
        )
    table = pa.table(keys)
    # The engine holds a row twice: as its sort key, and as it is returned.
    row_bytes = 2 * table.nbytes / max(len(lines), 1)
    return table.take(np.arange(0, len(lines) * sampling, _BORDER_SAMPLE)), row_bytes


def _borders(sample: pa.Table, count: int) -> Iterable[list[Any]]:
    sample = sample.sort_by([(name, "ascending") for name in sample.column_names])
    places = np.unique(np.arange(1, count) * len(sample) // count)
    return ([*row.values()] for row in sample.take(places).to_pylist())
