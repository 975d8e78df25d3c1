"""Which of Table Schema's types a column's cells can have, as text and as real values."""

from __future__ import annotations

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import NUMBER, matches, strings

#: The narrowest comes first. Any cells can be strings.
ARROW_TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "time": pa.time32("s"),
    "string": pa.large_string(),
}
_DAY, _CLOCK = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]"
_SPELLINGS = {
    "boolean": (None, "True|False"),
    # Excel would round a longer whole number, such as a record's.
    "integer": ("number", "0|-?[1-9][0-9]{0,14}"),
    "number": ("number", NUMBER),
    "date": ("date", _DAY),
    "datetime": ("date", f"{_DAY}(?: {_CLOCK})?"),
    "time": ("time", _CLOCK),
}
# Excel has no earlier dates, and takes 1900 for a leap year.
_FIRST_EXCEL_DAY = "1900-03-01"
_FLOAT_DIGITS = 15


def text_types(values: pa.Array, column: ColumnSchema) -> set[str]:
    """The types that these known values have as they are spelt."""
    types = {"string"}
    for name, (kind, spelling) in _SPELLINGS.items():
        suits = kind is None or column.kind in (kind, None)
        if suits and matches(values[:20], spelling).all() and matches(values, spelling).all():
            types.add(name)
    if "datetime" in types:
        days = pd.to_datetime(values.to_pandas(), format="ISO8601", errors="coerce")
        types -= {"date", "datetime"} if days.isna().any() else set()
    if "number" in types and "integer" not in types and not _fit_floats(values):
        types.remove("number")
    return types


def real_types(values: pa.Array, column: ColumnSchema, is_sheet: bool) -> set[str]:
    """The types that can hold these known values with nothing lost but their spelling."""
    plain = plain_values(values, column)
    types = text_types(plain, column)
    if is_sheet and "datetime" in types and min(plain.to_pylist(), default="9") < _FIRST_EXCEL_DAY:
        types -= {"date", "datetime"}
    return types


def plain_values(values: pa.Array, column: ColumnSchema) -> pa.Array:
    """`$1,200` as 1200, and `31.01.1990` as an ISO date. Any other value stays as it is."""
    if not column.is_scale or text_types(values, column) != {"string"}:
        return values
    texts = values.to_numpy(zero_copy_only=False)
    plain = np.array(column.plain(values), dtype=object)
    stays = (plain == "") | (column.sides(values) != 0) | np.isin(texts, list(column.codes))
    if column.kind == "date":
        stays |= matches(values, ".*:.*")  # The schema's dates are whole days.
    elif column.kind == "time":
        plain = np.where(matches(plain, "..:.."), plain + ":00", plain)
    return strings(np.where(stays, texts, plain))


def narrowest(types: set[str]) -> str:
    return next(name for name in ARROW_TYPES if name in types)


def _fit_floats(values: pa.Array) -> bool:
    """Whether no digit is lost. Only a long or a huge number could lose one."""
    risky = values.filter(matches(values, f".{{{_FLOAT_DIGITS + 1},}}|.*[eE].*"))
    whole = matches(risky, "[-+]?[0-9]+").any()
    texts = risky.to_pylist()
    return not whole and all(text == repr(float(text)) or _is_exact(text) for text in texts)


def _is_exact(text: str) -> bool:
    return Decimal(text) == Decimal(repr(float(text)))
