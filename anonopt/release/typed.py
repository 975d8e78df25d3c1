"""Parquet and Excel files with real types and nulls, and the check that they say the same."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from anonopt.privacy.verifier import rejected
from anonopt.release.cell_types import ARROW_TYPES, plain_values
from anonopt.release.codebook import Entry
from anonopt.tables import read_written
from anonopt.tables.coded import Coded
from anonopt.tables.frames import arrow_text
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import is_missing, strings
from anonopt.tables.writing import guard, unguard, write_sheet

Stretch = Sequence[Coded]
_KINDS = {"integer": "number", "number": "number", "date": "date", "time": "time"}


def write_typed(path: Path, columns: Sequence[Entry], stretches: Iterable[Stretch]) -> None:
    """In Parquet, each stretch becomes one row group."""
    names, types = guard(entry.name for entry in columns), [entry.type for entry in columns]
    schema = pa.schema(zip(names.to_pylist(), map(ARROW_TYPES.get, types), strict=True))
    tables = (
        pa.table(list(map(_typed, stretch, columns, types)), schema=schema) for stretch in stretches
    )
    if path.suffix == ".xlsx":
        write_sheet(path, names, pa.concat_tables(tables).columns)
        return
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for table in tables:
            writer.write_table(table, row_group_size=len(table))


def _typed(cells: Coded, entry: Entry, name: str) -> pa.Array:
    gaps = is_missing(cells.values)
    known = cells.values.filter(~gaps)
    if name == "string":
        values = guard(known)
    elif name == "time":
        clock = pc.strptime(plain_values(known, entry.column), "%H:%M:%S", "s")
        values = clock.cast(ARROW_TYPES[name])
    else:
        values = plain_values(known, entry.column).cast(ARROW_TYPES[name])
    return values.take(pa.array(np.cumsum(~gaps) - 1, mask=gaps)).take(cells.codes)


def check_typed(path: Path, columns: Sequence[Entry], stretches: Iterable[Stretch]) -> None:
    """Raise VerificationError unless each cell of the file is that of the verified text.

    The file then tells no more than that text does. It has one null for all missing markers and
    one spelling for each number, which can only join classes.
    """
    for stretch, written in zip_longest(stretches, _read_back(path)):
        if stretch is None or written is None or list(written) != [own.name for own in columns]:
            raise rejected("the typed file does not have the release's rows and columns")
        rows = len(stretch[0].codes)
        for entry, cells in zip(columns, stretch, strict=True):
            found = written[entry.name]
            if path.suffix == ".xlsx":  # A sheet does not store its last rows if they are empty.
                found = pa.concat_arrays([found, strings([""] * (rows - len(found)))])
            if len(found) != rows or not _say_the_same(cells, Coded.of(found), entry):
                raise rejected(
                    f"in the typed file, {entry.name!r} does not hold the release's cells"
                )


def _read_back(path: Path) -> Iterator[dict[str, pa.Array]]:
    if path.suffix == ".xlsx":
        yield {str(name): strings(cells) for name, cells in read_written(path).items()}
        return
    with pyarrow.parquet.ParquetFile(path) as file:
        for group in map(file.read_row_group, range(file.num_row_groups)):
            texts = (unguard(arrow_text(column)) for column in group.columns)
            yield dict(zip(unguard(group.column_names).to_pylist(), texts, strict=True))


def _say_the_same(cells: Coded, found: Coded, entry: Entry) -> bool:
    pairs = pd.unique(cells.codes.astype(np.int64) * len(found.values) + found.codes)
    own, other = np.divmod(pairs, len(found.values))
    before, after = cells.values.take(own), found.values.take(other)
    gaps = is_missing(before)
    same = np.array(pc.equal(pc.if_else(gaps, "", before), after), dtype=bool)
    if (name := entry.type) == "datetime":
        before, after = (
            pd.to_datetime(t.to_pandas(), format="ISO8601", errors="coerce")
            for t in (before, after)
        )
        same |= (before == after).to_numpy()
    elif name in _KINDS:
        plain = ColumnSchema.model_validate({"kind": _KINDS[name]})
        spelt = entry.column if entry.column.is_scale else plain
        rest = ~same & ~gaps
        same[rest] = spelt.ends(before.filter(rest))[0] == plain.ends(after.filter(rest))[0]
    return bool(same.all())
