"""Sort the published rows on disk, in ranges that can be sorted and written side by side."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from anonopt.streaming.coded import Coded
from anonopt.streaming.recoding import Recoding
from anonopt.streaming.spill import create, engine
from anonopt.streaming.spool import Part
from anonopt.streaming.workers import Workers
from anonopt.tables import is_missing, parse_numbers
from anonopt.tables.values import sort_keys

BATCH_CELLS = 1_000_000
# The borders of the ranges are taken from every so-many-th row.
_BORDER_SAMPLE = 2_000


def keys_of(values: pa.Array, is_numeric: bool) -> pa.Table:
    """`sort_keys` for some of a column's values, which cannot tell what the whole column holds."""
    numbers = parse_numbers(values) if is_numeric else None
    return sort_keys(values, np.zeros(len(values)) if is_numeric and numbers is None else numbers)


def holds_numbers(values: pa.Array) -> bool | None:
    """None where all values are missing."""
    return None if is_missing(values).all() else parse_numbers(values) is not None


def numeric_columns(recoding: Recoding, parts: Sequence[Part], workers: Workers) -> set[str]:
    """The carried columns whose published cells are numbers."""
    found: dict[str, set[bool | None]] = {name: set() for name in recoding.carried}
    for kinds in workers.map(partial(_kinds, recoding), parts if found else []):
        for name, kind in kinds.items():
            found[name].add(kind)
    return {name for name, kinds in found.items() if kinds - {None} == {True}}


def _kinds(recoding: Recoding, part: Part) -> dict[str, bool | None]:
    kept, columns = recoding.lines_of(part) >= 0, part.read(recoding.carried)
    return {name: holds_numbers(column.take(kept).values) for name, column in columns.items()}


@dataclass(frozen=True)
class Range:
    """The published rows whose `keys` are at least `low`, and less than `high`."""

    number: int
    recoding: Recoding
    files: list[str]
    keys: list[str]
    low: list[Any] | None
    high: list[Any] | None

    def rows(self, threads: int | None) -> Iterator[list[Coded]]:
        """Stretches of the published columns, in order."""
        recoding, order, marks = (
            self.recoding,
            ", ".join(self.keys),
            ", ".join("?" * len(self.keys)),
        )
        texts = {run[0]: f"text{n}" for n, run in enumerate(recoding.runs)}
        texts = {name: texts[name] for name in recoding.carried}
        limits = {sign: row for sign, row in ((">=", self.low), ("<", self.high)) if row}
        conditions = ["true", *(f"row({order}) {sign} row({marks})" for sign in limits)]
        query = (
            f"SELECT {', '.join(['line', *texts.values()])} FROM read_parquet(?, "
            f"hive_partitioning = false) WHERE {' AND '.join(conditions)} ORDER BY {order}"
        )
        with engine(recoding.folder, threads) as connection:
            given = [self.files, *(cell for row in limits.values() for cell in row)]
            for batch in connection.sql(query, params=given).to_arrow_reader(
                BATCH_CELLS // len(recoding.names)
            ):
                carried = {name: Coded.of(batch[text]) for name, text in texts.items()}
                yield recoding.rows(batch["line"].to_numpy(), carried)


def sorted_ranges(
    recoding: Recoding,
    parts: Sequence[Part],
    numeric: Collection[str],
    count: int,
    workers: Workers,
) -> list[Range]:
    """At most `count` ranges of about equal size."""
    samples = workers.map(partial(_stage, recoding, numeric, count > 1), parts)
    sample = pa.concat_tables(samples)
    keys, files = sample.column_names, [_staged(part) for part in parts]
    borders = pairwise([None, *_borders(sample, count), None])
    return [Range(n, recoding, files, keys, *ends) for n, ends in enumerate(borders)]


def _staged(part: Part) -> str:
    return str(part.path.with_suffix(".parquet"))


def _stage(recoding: Recoding, numeric: Collection[str], sampling: bool, part: Part) -> pa.Table:
    """Write the part's published rows as sort keys, and return a few of those."""
    lines = recoding.lines_of(part)
    kept, carried, keys = lines >= 0, part.read(recoding.carried), {}
    lines = lines[kept]
    for number, run in enumerate(recoding.runs):
        if run[0] in carried:
            column = carried[run[0]].take(kept)
            own = keys_of(column.values, run[0] in numeric).take(column.codes)
            keys |= {f"{name}{number}": own[name] for name in own.column_names}
        else:
            keys[f"rank{number}"] = recoding.rank(run, lines)
    with create(part.path.with_suffix(".parquet")) as file:
        pyarrow.parquet.write_table(pa.table(keys | {"line": lines}), file)
    return pa.table(keys).take(np.arange(0, len(lines) * sampling, _BORDER_SAMPLE))


def _borders(sample: pa.Table, count: int) -> Iterable[list[Any]]:
    sample = sample.sort_by([(name, "ascending") for name in sample.column_names])
    places = np.unique(np.arange(1, count) * len(sample) // count)
    return ([*row.values()] for row in sample.take(places).to_pylist())
