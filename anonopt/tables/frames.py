"""The all-text frame that the rest of anonopt works on."""

from __future__ import annotations

import datetime as dt
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import AnonoptWarning, InputError
from anonopt.tables import cleaning, limits
from anonopt.tables.cellwise import Cellwise
from anonopt.tables.coded import Coded
from anonopt.tables.columns import a_few
from anonopt.tables.values import encode, matches, strings

_COMMAS = (
    "In {}, commas were read as decimal marks, so 1,2 is 1.2. If such cells are lists or codes, "
    "write them as 1|2, or read the file with --decimal ."
)
_POINTS = (
    "In {}, 1.234 was read as 1234, since another column has amounts like 1.234.567. If these are "
    "decimals, read the file with --decimal ."
)


def cell_text(value: Any) -> str:
    """A typed cell as a person would write it: 3 for 3.0, a date without its midnight."""
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return str(int(value)) if abs(float(value)) < 1e16 and value == int(value) else str(value)
    if isinstance(value, dt.datetime):
        # `time` leaves out the nanoseconds that pandas keeps.
        is_midnight = value.time() == dt.time() and not getattr(value, "nanosecond", 0)
        return str(value.date()) if is_midnight else value.isoformat(" ")
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, np.ndarray):
        return str(value.tolist())  # An array's own text leaves out the middle of a long one.
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def column_text(column: pd.Series) -> pa.Array:
    """A column of any type as text, with nothing cleaned."""
    if column.dtype != object and not isinstance(column.dtype, pd.StringDtype):
        codes, distinct = pd.factorize(column)
        is_float = column.dtype.kind == "f"
        cells = _float_texts(distinct.to_numpy()) if is_float else map(cell_text, distinct)
        texts = strings([*cells, ""])
        return texts.take(np.where(codes < 0, len(distinct), codes))
    try:
        return strings(map(cell_text, column) if column.dtype == object else column)
    except UnicodeEncodeError:
        raise InputError(
            f"The column {column.name!r} holds broken characters. Read it in its own encoding."
        ) from None


def arrow_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """An Arrow column of any type as text. Through pandas, lists would become numpy's arrays."""
    if pa.types.is_nested(column.type):
        return strings(map(cell_text, column.to_pylist()))
    return column_text(column.to_pandas(integer_object_nulls=True))


def _float_texts(numbers: np.ndarray) -> list[str]:
    """Going through numpy is quick, and keeps a float32 short: 0.1, not 0.10000000149."""
    texts: list[str] = numbers.astype(str).tolist()
    for place in np.flatnonzero(numbers == np.trunc(numbers)):
        texts[place] = cell_text(numbers[place])
    return texts


def text_frame(names: Sequence[str], columns: Sequence[pa.Array]) -> pd.DataFrame:
    table = pa.Table.from_arrays([column.cast(pa.large_string()) for column in columns], names)
    return table.to_pandas()


def column_names(header: Sequence[str], source: str) -> list[str]:
    limits.check_columns(len(header), source)
    return [" ".join(name.split()) for name in cleaning.tidy(header).to_pylist()]


def numbered(names: Sequence[str]) -> list[str]:
    """A name of its own for each column: `column_3` if it has none, `note (column 3)` if shared."""
    uses, own = Counter(names), []
    for place, name in enumerate(names, 1):
        if not name or uses[name] > 1:
            name = f"{name} (column {place})" if name else f"column_{place}"
            name += "_" if name in uses else ""
        own.append(name)
    return own


def unnamed(names: Sequence[str]) -> list[str]:
    """The columns that had no name beside others that had one: as a rule, saved row numbers."""
    made = [name for name in names if re.fullmatch(r"column_\d+_?|Unnamed: \d+", name)]
    return made if len(made) < len(names) else []


def clean_frame(
    names: Sequence[str],
    columns: Sequence[Coded],
    source: str,
    decimal: str | None = None,
    one_locale: bool = False,
    cellwise: Cellwise | None = None,
    notes: list[str] | None = None,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The cleaned frame, and an example from each column whose commas could mean two things.

    `one_locale` says that one program spelt all the numbers, so that one column's decimal commas
    speak for the others. Without it `1.234` may be a real float, and always stays.
    A guess that the owner should check goes in `notes` if they are given, and is else a warning.
    """
    typed = [column.values for column in columns]
    for values in typed:
        limits.check_cell(pc.max(pc.utf8_length(values)).as_py() or 0, source)
    tidied = [cleaning.tidy(values) for values in typed]
    options = [cleaning.readings(values) for values in tidied]
    if decimal == "." and not cellwise:
        options = [{} if cleaning.uses_decimal_comma(option) else option for option in options]
    guessed = [
        name
        for name, tidy, option in zip(names, tidied, options, strict=True)
        if cleaning.uses_decimal_comma(option) and matches(tidy, ".*,.*").any()
    ]
    if guessed and decimal is None and not cellwise:
        _note(_COMMAS.format(a_few(guessed, 20)), notes)
    if one_locale and decimal is None and any(map(cleaning.uses_decimal_comma, options)):
        decimal = ","
        swayed = [name for name, option in zip(names, options, strict=True) if len(option) > 1]
        if swayed and not guessed and not cellwise:
            _note(_POINTS.format(a_few(swayed, 20)), notes)
    cleaned, unclear = [], {}
    for name, column, tidy, option in zip(names, columns, tidied, options, strict=True):
        mark = decimal if one_locale or (option and matches(tidy, ".*,.*").any()) else None
        new = cleaning.respelt(tidy, option, mark)
        if len(option) > 1 and (commas := new.filter(matches(new, ".*,.*"))):
            unclear[name] = commas[0].as_py()
        cleaned.append(new.take(column.codes))
    frame = text_frame(names, cleaned)
    if cellwise:
        pairs = zip(columns, frame.items(), strict=True)
        alone = [cellwise.column(c.texts(), own, one_locale) for c, (_, own) in pairs]
        frame = text_frame(names, alone)
    return frame, unclear


def _note(note: str, notes: list[str] | None) -> None:
    if notes is None:
        warnings.warn(note, AnonoptWarning, stacklevel=2)
    else:
        notes.append(note)


def typed_columns(frame: pd.DataFrame, source: str) -> tuple[list[str], list[pa.Array]]:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"The table must be a DataFrame or a path, not a {type(frame).__name__}.")
    header = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    return column_names(header, source), [column_text(column) for _, column in frame.items()]


def as_text(
    frame: pd.DataFrame, cellwise: Cellwise | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """A user's DataFrame in the form that `read_table` gives. Its index is dropped."""
    names, columns = typed_columns(frame, "The table")
    decimal = cellwise.decimal if cellwise else decimal
    coded = [Coded.of(column) for column in columns]
    return clean_frame(numbered(names), coded, "The table", decimal, cellwise=cellwise)[0]


def sort_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows in an order that depends on their values alone, without their index."""
    keys = [_ranks(column) for _, column in frame.items()]
    return (frame.iloc[np.lexsort(keys[::-1])] if keys else frame).reset_index(drop=True)


def _ranks(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "f":
        return column.to_numpy()
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return encode(column_text(column))[0]
    # Spelt out in every row, long labels would take far more memory than their codes do.
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return encode(column_text(pd.Series(distinct)))[0][codes]
