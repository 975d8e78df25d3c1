"""The gate before a streamed table is published. It shares no code with the search.

The file is read back in stretches and counted, and the counts go to the verifier of merged rows.
What merging hides is checked here: that the merged rows are the input's, that every carried cell
stayed with its row, and the order.
"""

from __future__ import annotations

import csv
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from anonopt.parallel.ahead import map_ahead, one_ahead
from anonopt.privacy.tails import verify_tails
from anonopt.privacy.verifier import rejected
from anonopt.release.codebook import Codebook
from anonopt.streaming import sources
from anonopt.streaming.sorting import BATCH_CELLS, keys_of
from anonopt.streaming.spool import Part
from anonopt.tables import sort_rows
from anonopt.tables.coded import Coded
from anonopt.tables.dataset import WEIGHT
from anonopt.tables.delimited import arrow_columns
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.values import strings
from anonopt.tables.writing import unguard

_LEAST_WAITING_ROWS = 200_000


@dataclass(frozen=True)
class Contents:
    """What a file is said to be.

    parts:    the input
    merged:   its distinct rows, with `weight`
    aligned:  their release, without the carried columns; suppressed rows are absent
    names:    the published columns, of which those in `numeric` sort as numbers
    schema:   that of the input
    verify:   the verifier of merged rows
    """

    parts: Sequence[Part]
    merged: Mapping[str, Coded]
    weight: np.ndarray
    aligned: pd.DataFrame
    names: Sequence[str]
    numeric: Collection[str]
    schema: Schema
    verify: Callable[[pd.DataFrame], None]


def verify_file(path: Path, contents: Contents, codebook: Codebook, jobs: int | None) -> None:
    """Raise VerificationError unless the file is true and meets the requirement.

    The codebook is given the cells as they are read back.
    """
    hashes, counts = _Hashes(), _Counts(list(contents.aligned))
    found, last = 0, None
    try:
        for columns in one_ahead(read_back(path, list(contents.names)), jobs):
            _check_order(columns, last, [name in contents.numeric for name in contents.names])
            for name, column in zip(contents.names, columns, strict=True):
                if name not in contents.merged and contents.schema.get(name, UNKNOWN).has_tails:
                    verify_tails(name, column.values.to_pylist(), contents.schema[name])
            last = [column.take(np.array([-1])) for column in columns]
            found += hashes.of_rows(hashes.of_cells(column) for column in columns)
            counts.add(dict(zip(contents.names, columns, strict=True)))
            codebook.add(columns)
    except (pa.ArrowInvalid, csv.Error, UnicodeError) as error:
        raise rejected(f"the file cannot be read back ({type(error).__name__})") from None
    if last is None:
        raise rejected("the file has no rows")
    if (found - _expected(contents, hashes, jobs)) % 2**64:
        raise rejected("the file's rows are not those of the release")
    pa.default_memory_pool().release_unused()
    contents.verify(counts.frame(contents.aligned.dtypes))


class _Hashes:
    """Under a fresh key, so two different tables have the same sum by a chance of about 2^-64."""

    def __init__(self) -> None:
        self.key = secrets.token_hex(8)

    def of_values(self, values: pa.Array) -> np.ndarray:
        texts = values.to_numpy(zero_copy_only=False)
        return pd.util.hash_array(texts, hash_key=self.key, categorize=False)

    def of_cells(self, column: Coded) -> np.ndarray:
        return self.of_values(column.values)[column.codes]

    def of_rows(self, columns: Iterable[np.ndarray]) -> int:
        """A sum that does not depend on the order of the rows."""
        rows = np.zeros(1, dtype=np.uint64)
        for cells in columns:
            rows = pd.util.hash_array(rows + cells)
        return int(rows.sum())


def _expected(contents: Contents, hashes: _Hashes, jobs: int | None) -> int:
    """The sum that the release's rows have, worked out from the input row by row."""
    shown = {str(name): Coded.of(cells) for name, cells in contents.aligned.items()}
    labels = {name: hashes.of_values(column.values) for name, column in shown.items()}
    values = {name: hashes.of_values(column.values) for name, column in contents.merged.items()}
    place = np.full(len(contents.weight), -1)
    place[contents.aligned.index] = np.arange(len(contents.aligned))

    def of_part(part: Part) -> tuple[np.ndarray, int]:
        merged, columns = part.merged_rows(), part.read({*contents.merged, *contents.names})
        for name, column in contents.merged.items():
            if (values[name][column.codes[merged]] != hashes.of_cells(columns[name])).any():
                raise rejected(f"rows with different values of {name!r} were merged")
        kept = place[merged] >= 0
        places = place[merged[kept]]
        return merged, hashes.of_rows(
            labels[name][shown[name].codes[places]]
            if name in shown
            else hashes.of_cells(columns[name])[kept]
            for name in contents.names
        )

    total, weight = 0, np.zeros(len(contents.weight))
    for merged, own in map_ahead(of_part, contents.parts, jobs):
        np.add.at(weight, merged, 1.0)
        total += own
    if (weight != contents.weight).any():
        raise rejected("the merged rows do not add up to the input")
    return total


def read_back(path: Path, names: list[str]) -> Iterator[list[Coded]]:
    stretches = (_read_parquet if path.suffix == ".parquet" else _read_csv)(path)
    if (header := unguard(next(stretches)).to_pylist()) != names:
        raise rejected(f"the file has the columns {header}, but should have {names}")
    for cells in stretches:
        if len(cells[0]):
            yield [column.respelt(unguard(column.values)) for column in map(Coded.of, cells)]


def _read_csv(path: Path) -> Iterator[list]:
    """The header, and then stretches of rows."""
    with path.open("rb") as file:
        header = next(csv.reader([file.readline().decode()]), [])
        yield header
        while data := bytearray(file.read(sources.stretch_bytes(len(header)))):
            quotes = data.count(b'"')
            # An odd number of quotes means that the line ends inside a cell.
            while line := file.readline():
                data += line
                if (quotes := quotes + line.count(b'"')) % 2 == 0:
                    break
            yield arrow_columns(pa.py_buffer(data), len(header))


def _read_parquet(path: Path) -> Iterator[list]:
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        yield (header := file.schema_arrow.names)
        for batch in file.iter_batches(BATCH_CELLS // len(header), use_threads=False):
            yield batch.columns


def _check_order(columns: list[Coded], last: list[Coded] | None, numeric: list[bool]) -> None:
    """Compare each row with the next, column by column for as long as the two are tied."""
    if last:
        columns = [Coded.joined(pair) for pair in zip(last, columns, strict=True)]
    tied = np.ones(len(columns[0].codes) - 1, dtype=bool)
    for column, is_numeric in zip(columns, numeric, strict=True):
        differ = np.flatnonzero(tied & (column.codes[:-1] != column.codes[1:]))
        tied[differ] = False
        pairs = column.take(np.concatenate([differ, differ + 1]))
        keys = keys_of(pairs.values, is_numeric)
        order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
        above, below = np.split(np.argsort(order.to_numpy())[pairs.codes], 2)
        if (above > below).any():
            raise rejected("the file's rows are not sorted by their values")


class _Counts:
    """How often the file holds each combination of these columns, as counted by Arrow."""

    def __init__(self, names: list[str]) -> None:
        self.names, self.tables = names, list[pa.Table]()
        # Arrow would take a name such as `a.b` for a path.
        self.fields = [f"c{place}" for place in range(len(names))]

    def add(self, columns: Mapping[str, Coded]) -> None:
        cells = [columns[name].arrow() for name in self.names]
        ones = np.ones(len(cells[0]), dtype=np.int64)
        self.tables.append(self._summed(pa.table([*cells, ones], [*self.fields, "rows"])))
        if sum(map(len, self.tables[1:])) > max(len(self.tables[0]), _LEAST_WAITING_ROWS):
            self.tables = [self._summed(self._joined())]

    def frame(self, types: pd.Series) -> pd.DataFrame:
        """Coded as the release's columns are, where it can be, which keeps the verifier small."""
        table, columns = self._summed(self._joined()), {}
        for name, field in zip(self.names, self.fields, strict=True):
            cells = table[field].combine_chunks()
            own = Coded(cells.indices.to_numpy(), strings(cells.dictionary)).categorical()
            known = getattr(types[name], "categories", own.categories)
            columns[name] = own.set_categories(known.union(own.categories, sort=False))
        return sort_rows(pd.DataFrame(columns | {WEIGHT: table["rows"].to_numpy()}))

    def _joined(self) -> pa.Table:
        return pa.concat_tables(self.tables).unify_dictionaries().combine_chunks()

    def _summed(self, table: pa.Table) -> pa.Table:
        coded = pa.dictionary(pa.int32(), pa.large_string())
        table = table.cast(pa.schema([*((f, coded) for f in self.fields), ("rows", pa.int64())]))
        summed = table.group_by(self.fields, use_threads=False).aggregate([("rows", "sum")])
        return summed.select([*self.fields, "rows_sum"]).rename_columns(table.column_names)
