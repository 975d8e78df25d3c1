"""Files whose columns have types and names of their own: Parquet, Stata and SPSS."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from anonopt.errors import InputError
from anonopt.tables import limits
from anonopt.tables.columns import a_few

STATISTICS_READERS = {".dta": "read_dta", ".sav": "read_sav", ".zsav": "read_sav"}
_ROW_NUMBERS = "__index_level_"


@contextmanager
def parquet_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from None


def open_parquet(path: Path) -> tuple[pyarrow.dataset.Dataset, list[str]]:
    """A file, or a folder of them, and its columns without pandas' row numbers."""
    data = pyarrow.dataset.dataset(path.resolve(), format="parquet")
    if path.is_dir() and data.files:
        data = _as_written(data, path.resolve())
    names = [name for name in data.schema.names if not name.startswith(_ROW_NUMBERS)]
    limits.check_columns(len(names), path.name)
    return data, names


def _as_written(data: pyarrow.dataset.Dataset, folder: Path) -> pyarrow.dataset.Dataset:
    """Left to itself, Arrow casts every file to the first one's types, and zip=02139 to 2139."""
    files = [Path(name).relative_to(folder) for name in data.files]
    schemas = [file.physical_schema for file in data.get_fragments()]
    for file, schema in zip(files, schemas, strict=True):
        unshared = set(schema.names) ^ set(schemas[0].names)
        if odd := sorted(name for name in unshared if not name.startswith(_ROW_NUMBERS)):
            raise InputError(
                f"In {folder.name}, only one of {files[0]} and {file} has the column "
                f"{a_few(odd)}. Save them with the same columns."
            )
    stored = pa.unify_schemas(schemas, promote_options="permissive")
    parts = (part.partition("=") for file in files for part in file.parent.parts)
    keys = pa.schema(
        stored.field(key) if key in stored.names else (key, pa.string())
        for key in dict.fromkeys(unquote(name) for name, equals, _ in parts if equals)
    )
    return pyarrow.dataset.dataset(
        folder,
        pa.unify_schemas([stored, keys]),
        format="parquet",
        partitioning=pyarrow.dataset.partitioning(keys, flavor="hive"),
    )


def typed_frame(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """pandas' own metadata is ignored."""
    return table.to_pandas(ignore_metadata=True, integer_object_nulls=True)


def read_parquet(path: Path) -> pd.DataFrame:
    with parquet_errors(path.name):
        data, names = open_parquet(path)
        if data.count_rows() * len(names) > limits.MAX_PARQUET_CELLS:
            raise InputError(
                f"{path.name} has more than {limits.MAX_PARQUET_CELLS:,} cells, the limit for "
                "a table in memory. Save only the columns that you need."
            )
        return typed_frame(data.to_table(columns=names))


def read_statistics(path: Path) -> pd.DataFrame:
    """Value labels take the place of their codes, as the programs themselves show them."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"Reading {path.name} needs an extra: pip install 'anonopt[stats]'."
        ) from None
    read = getattr(pyreadstat, STATISTICS_READERS[path.suffix.lower()])
    try:
        return read(str(path), apply_value_formats=True, formats_as_category=False)[0]
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path.name} cannot be read: {error}. Save it as CSV.") from None
