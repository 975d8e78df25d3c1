"""Reduce the parts to the distinct rows that the search needs, each with its count."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from anonopt.parallel.workers import Workers
from anonopt.streaming.spill import create, engine
from anonopt.streaming.spool import Part, Spool
from anonopt.tables import is_missing
from anonopt.tables.coded import Coded
from anonopt.tables.dataset import NEARLY_UNIQUE, Merging, Stretch
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.utility import accuracy

# Parts wait until they have this many rows, or as many as are merged already. So the merging
# takes linear time, and memory in proportion to its result.
LEAST_WAITING_ROWS = 500_000


@dataclass(frozen=True)
class Sampling:
    """Which rows stay unmerged, for a classifier: all of a small table, or some labelled ones."""

    target: str | None
    share: float
    is_small: bool
    seed: int

    @classmethod
    def of(cls, spool: Spool, target: str | None, seed: int) -> Sampling:
        share = accuracy.MOST_ROWS / max(spool.known[target], 1) if target else 0.0
        return cls(target, share, spool.rows <= accuracy.MOST_ROWS, seed)

    def chosen(self, part: Part, columns: Mapping[str, Coded]) -> np.ndarray:
        if self.target is None or self.is_small:
            return np.full(part.rows, self.target is not None)
        # A row's draw depends on its position alone, however the table was cut into parts.
        generator = np.random.Generator(np.random.PCG64(self.seed).advance(part.first))
        labels = columns[self.target]
        return (generator.random(part.rows) < self.share) & ~is_missing(labels.values)[labels.codes]


class _Distinct(NamedTuple):
    """`apart` is 0 for a merged row, and for a sampled one its position plus 1."""

    columns: dict[str, Coded]
    apart: np.ndarray
    weight: np.ndarray

    def merged(self) -> tuple[_Distinct, np.ndarray]:
        """With equal rows merged in order of first appearance, and where each row went."""
        apart = pd.factorize(self.apart)[0]
        numbers = number_rows([*(c.codes for c in self.columns.values()), apart], len(apart))
        return self.at(first_rows(numbers), np.bincount(numbers, self.weight)), numbers

    def at(self, rows: np.ndarray, weight: np.ndarray) -> _Distinct:
        columns = {name: Coded(c.codes[rows], c.values) for name, c in self.columns.items()}
        return _Distinct(columns, self.apart[rows], weight)


class _Counted(NamedTuple):
    """Of a part's carried columns, the sampled rows and the number of different values."""

    part: Part
    distinct: _Distinct
    numbers: np.ndarray
    sample: dict[str, Coded]
    values: dict[str, int]


def merge(
    spool: Spool, keys: Sequence[str], carried: Sequence[str], sampling: Sampling, workers: Workers
) -> tuple[dict[str, Coded], Merging]:
    """The distinct rows of the `keys` columns. Each part is told where its own rows went."""
    held: list[_Distinct] = []
    waiting: list[_Counted] = []
    samples, values = [], dict.fromkeys(carried, 0)
    for counted in workers.map_parts(partial(_count, keys, carried, sampling), spool.parts):
        waiting.append(counted)
        samples.append(counted.sample)
        values = {name: count + counted.values[name] for name, count in values.items()}
        enough = max(LEAST_WAITING_ROWS, sum(len(own.weight) for own in held))
        if sum(own.part.rows for own in waiting) >= enough or counted.part == spool.parts[-1]:
            held, waiting = [_absorb(held, waiting)], []
    distinct = _sample_first(held.pop(), spool.parts)
    cells = {name: Coded.joined([own[name] for own in samples]).texts() for name in carried}
    values = {
        name: _count_values(spool.parts, name)
        for name, at_most in values.items()
        if at_most > NEARLY_UNIQUE * spool.rows
    }
    sampled = int(np.count_nonzero(distinct.apart))
    read = partial(_stretches, spool.parts)
    return distinct.columns, Merging(distinct.weight, sampled, cells, values, read)


def _stretches(parts: Sequence[Part], names: Sequence[str]) -> Iterator[Stretch]:
    return (Stretch(part.merged_rows(), part.read(names)) for part in parts)


def _count(keys: Sequence[str], carried: Sequence[str], sampling: Sampling, part: Part) -> _Counted:
    columns = part.read([*keys, *carried])
    chosen = sampling.chosen(part, columns)
    apart = np.where(chosen, part.first + 1 + np.arange(part.rows), 0)
    rows = _Distinct({name: columns[name] for name in keys}, apart, np.ones(part.rows))
    distinct, numbers = rows.merged()
    sample = {name: columns[name].take(chosen) for name in carried}
    values = {name: len(columns[name].values) for name in carried}
    return _Counted(part, distinct, numbers.astype(np.int32), sample, values)


def _absorb(held: list[_Distinct], waiting: list[_Counted]) -> _Distinct:
    """The rows that were held come first, so their numbers stay as the parts know them."""
    pieces = [*held, *(counted.distinct for counted in waiting)]
    distinct, numbers = _Distinct(
        {name: Coded.joined([own.columns[name] for own in pieces]) for name in pieces[0].columns},
        np.concatenate([own.apart for own in pieces]),
        np.concatenate([own.weight for own in pieces]),
    ).merged()
    start = sum(len(own.weight) for own in held)
    for counted in waiting:
        counted.part.set_merged_rows(numbers[start:][counted.numbers])
        start += len(counted.distinct.weight)
    return distinct


def _sample_first(distinct: _Distinct, parts: Sequence[Part]) -> _Distinct:
    if not distinct.apart.any():
        return distinct
    order = np.argsort(distinct.apart == 0, kind="stable")
    places = np.argsort(order)
    for part in parts:
        part.set_merged_rows(places[part.merged_rows()])
    return distinct.at(order, distinct.weight[order])


def _count_values(parts: Sequence[Part], name: str) -> int:
    folder, row_bytes = parts[0].path.parent, 0.0
    path, schema = folder / "values.parquet", pa.schema({"value": pa.large_string()})
    with create(path) as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for part in parts:
            values = part.read([name])[name].values
            writer.write_table(pa.table([values], schema=schema))
            row_bytes = max(row_bytes, 2 * values.nbytes / len(values))
    with engine(folder, None, row_bytes) as connection:
        # Or a folder named `value=1` in the path would take the place of the column.
        rows = "read_parquet(?, hive_partitioning = false)"
        query = f"SELECT count(*) FROM (SELECT DISTINCT value FROM {rows})"
        return connection.execute(query, [str(path)]).fetchall()[0][0]
