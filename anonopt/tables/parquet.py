"""A Parquet file, or a folder of them, as text.

Each file becomes text under its own types. Left to itself, Arrow would cast them all to one, which
turns a float32's 0.1 into a second value, and zip=02139 into 2139.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from anonopt.errors import AnonoptWarning, InputError
from anonopt.tables import limits
from anonopt.tables.columns import a_few
from anonopt.tables.frames import arrow_text

_ROW_NUMBERS = "__index_level_"
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
# Read as nanoseconds, Spark's INT96 dates after 2262 would wrap round to other dates.
_FORMAT = pyarrow.dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")


@dataclass(frozen=True)
class ParquetFile:
    """`partition` has the values that its folders' names give, for columns that it lacks."""

    fragment: pyarrow.dataset.ParquetFileFragment
    partition: dict[str, str]

    def stored(self, names: Sequence[str]) -> list[str]:
        own = set(self.fragment.physical_schema.names)
        return [name for name in names if name in own]

    def text(self, rows: pa.Table | pa.RecordBatch, names: Sequence[str]) -> list[pa.Array]:
        """Some of this file's rows, as a column of text for each name."""
        return [
            arrow_text(rows[name])
            if name in rows.column_names
            else pa.repeat(pa.scalar(self.partition.get(name, ""), pa.large_string()), len(rows))
            for name in names
        ]


@contextmanager
def parquet_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from None


def open_parquet(path: Path) -> tuple[list[ParquetFile], list[str]]:
    """The files, and the table's columns without pandas' row numbers."""
    paths, passed_over = data_set_files(path) if path.is_dir() else ([path], [])
    if passed_over:
        warnings.warn(
            f"In {path.name}, names that begin with _ or . are not part of the table, so "
            f"{a_few([str(file.relative_to(path)) for file in passed_over])} was not read.",
            AnonoptWarning,
            stacklevel=2,
        )
    data = pyarrow.dataset.dataset([str(file.absolute()) for file in paths], format=_FORMAT)
    fragments, places = list(data.get_fragments()), [file.relative_to(path) for file in paths]
    stored = _shared_columns([file.physical_schema for file in fragments], places, path.name)
    files = list(map(ParquetFile, fragments, map(_partition, places)))
    keys = dict.fromkeys(key for file in files for key in file.partition if key not in stored)
    limits.check_columns(len(stored) + len(keys), path.name)
    return files, [*stored, *keys]


def read_parquet(
    files: Sequence[ParquetFile], names: Sequence[str], source: str
) -> list[list[pa.Array]]:
    """Each file's cells as text."""
    if count_cells(files, names) > limits.MAX_PARQUET_CELLS:
        raise InputError(
            f"{source} has more than {limits.MAX_PARQUET_CELLS:,} cells, the limit for "
            "a table in memory. Save only the columns that you need."
        )
    return [f.text(f.fragment.to_table(columns=f.stored(names)), names) for f in files]


def keeps_an_index(path: Path) -> bool:
    """pandas stores an index that is not a plain count, and the reader leaves it out."""
    first = data_set_files(path)[0][0] if path.is_dir() else path
    return any(name.startswith(_ROW_NUMBERS) for name in pyarrow.parquet.read_schema(first).names)


def count_cells(files: Sequence[ParquetFile], names: Sequence[str]) -> int:
    return sum(file.fragment.count_rows() for file in files) * len(names)


def data_set_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The table's files, and the Parquet files that are passed over, as by any reader of them.

    A row that is read twice would count as two people, so whatever can cause that is refused.
    """
    files, passed_over, first_seen = [], [], dict[tuple[int, int], Path]()

    def see_once(path: Path) -> None:
        status = path.stat()
        first = first_seen.setdefault((status.st_dev, status.st_ino), path)
        # Some network drives number every file 0.
        if first != path and status.st_ino:
            raise InputError(
                f"{first} and {path} are links to the same rows, so each person would be counted "
                "twice. Remove one, or name a folder that holds only one."
            )

    for top, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        see_once(place := Path(top))
        _refuse_versioned(place)
        for hidden in (name for name in (*folders, *names) if name[0] in "._"):
            below = (place / hidden).rglob("*.parquet") if hidden in folders else [place / hidden]
            passed_over += [file for file in below if file.suffix == ".parquet"]
        folders[:] = sorted(name for name in folders if name[0] not in "._")
        for name in sorted(name for name in names if name[0] not in "._"):
            see_once(place / name)
            files.append(place / name)
    return sorted(files, key=str), sorted(passed_over)


def _refuse_versioned(folder: Path) -> None:
    """A folder that was named or linked to may be one partition of such a table."""
    real = folder.resolve()
    for place, (marker, kind) in product((real, *real.parents), _VERSIONED.items()):
        if (place / marker).is_dir():
            raise InputError(
                f"{place.name} is a {kind} table. Its files hold old versions of rows too, which "
                "would be counted as more people. Export its current rows as plain Parquet."
            )


def _raise(error: OSError) -> None:
    raise error


def _partition(file: Path) -> dict[str, str]:
    parts = (part.partition("=") for part in file.parent.parts)
    return {
        unquote(key): "" if value == _NO_VALUE else unquote(value)
        for key, equals, value in parts
        if equals
    }


def _shared_columns(schemas: list[pa.Schema], files: list[Path], source: str) -> list[str]:
    if not schemas:
        raise InputError(f"{source} has no Parquet file whose name is free of a leading _ or dot.")
    columns = [[f for f in schema if not f.name.startswith(_ROW_NUMBERS)] for schema in schemas]
    names = [field.name for field in columns[0]]
    for file, own in zip(files, columns, strict=True):
        if odd := sorted({field.name for field in own} ^ set(names)):
            raise InputError(
                f"In {source}, only one of {files[0]} and {file} has the column "
                f"{a_few(odd)}. Save them with the same columns."
            )
    if len(columns) > 1:
        # Only a check: the number 7 in one file and the text 007 in another may be one value.
        plain = [pa.schema(map(_without_dictionary, own)) for own in columns]
        pa.unify_schemas(plain, promote_options="permissive")
    return names


def _without_dictionary(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
