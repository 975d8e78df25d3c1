"""Files whose columns have types and names of their own: Parquet, Stata and SPSS."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset

from anonopt.errors import InputError
from anonopt.tables import limits

STATISTICS_READERS = {".dta": "read_dta", ".sav": "read_sav", ".zsav": "read_sav"}


@contextmanager
def parquet_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} cannot be read as Parquet: {error}") from None


def open_parquet(path: Path) -> tuple[pyarrow.dataset.Dataset, list[str]]:
    """A file, or a folder of them, and its columns without pandas' row numbers."""
    data = pyarrow.dataset.dataset(path.resolve(), format="parquet", partitioning="hive")
    names = [name for name in data.schema.names if not name.startswith("__index_level_")]
    limits.check_columns(len(names), path.name)
    return data, names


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
