"""What the types of a DataFrame or a Parquet file say of their columns.

A type of numbers says nothing that the cells do not, and postcodes are often stored as numbers.
So such columns are left to the same guess as in a CSV file.
"""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from anonopt.tables import cleaning
from anonopt.tables.frames import arrow_text, cell_text, numbered
from anonopt.tables.parquet import ParquetFile
from anonopt.tables.schema import UNKNOWN, ColumnSchema

_KINDS = {"datetime64": "date", "datetime": "date", "date": "date", "time": "time"}


def frame_schema(frame: pd.DataFrame, header: Sequence[str]) -> dict[str, ColumnSchema]:
    stated = (_of_series(column) for _, column in frame.items())
    return dict(zip(numbered(header), stated, strict=True))


def _of_series(column: pd.Series) -> ColumnSchema:
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return UNKNOWN.updated("file", kind=_KINDS.get(pd.api.types.infer_dtype(column)))
    levels = column.dtype.categories
    if column.dtype.ordered:
        return _ordered([cell_text(level) for level in levels])
    return UNKNOWN.updated("file", kind="category" if levels.dtype.kind in "iuf" else None)


def parquet_schema(
    files: Sequence[ParquetFile], names: Sequence[str], header: Sequence[str]
) -> dict[str, ColumnSchema]:
    """`names` are spelt as they are stored, and `header` as they are read."""
    return dict(zip(numbered(header), (_of_stored(files, name) for name in names), strict=True))


def _of_stored(files: Sequence[ParquetFile], name: str) -> ColumnSchema:
    if not all(file.stored([name]) for file in files):
        return UNKNOWN
    types = [file.fragment.physical_schema.field(name).type for file in files]
    if all(pa.types.is_timestamp(own) or pa.types.is_date(own) for own in types):
        return UNKNOWN.updated("file", kind="date")
    if all(map(pa.types.is_time, types)):
        return UNKNOWN.updated("file", kind="time")
    if not all(pa.types.is_dictionary(own) and own.ordered for own in types):
        return UNKNOWN
    batches = (batch for file in files for batch in file.fragment.to_batches(columns=[name]))
    orders = {tuple(arrow_text(batch[0].dictionary).to_pylist()) for batch in batches}
    # Each row group stores its own levels, and only one that has them all tells their order.
    longest = max(sorted(orders), key=len, default=())
    return _ordered(longest) if set().union(*orders) <= set(longest) else UNKNOWN


def _ordered(levels: Sequence[str]) -> ColumnSchema:
    order = tuple(dict.fromkeys(cleaning.tidy(levels).to_pylist()))
    return UNKNOWN.updated("file", kind="ordered", order=order)
