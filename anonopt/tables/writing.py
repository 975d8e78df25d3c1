"""Write a table so that no cell runs as a formula, and read it back exactly."""

from __future__ import annotations

import csv
import datetime as dt
from collections.abc import Callable, Iterable, Sequence
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from anonopt.errors import InputError
from anonopt.tables.delimited import arrow_columns
from anonopt.tables.frames import arrow_text, cell_text, column_text, text_frame
from anonopt.tables.values import matches, parse_numbers, strings

#: Cells that already start with apostrophes get one more, so no two cells become one.
_FORMULA = r"(?s:'*(?:[\t\r]|[ \n]*[-+=@＝＋－＠]).*)"
_HARMLESS = r"[-+]|[-+](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_NEEDS_QUOTES = '[";\t\r\n\ufeff]|^ | $'
_BATCH_ROWS = 200_000
_SHEET_ROWS, _SHEET_CHARACTERS = 1_048_575, 32_767
_SHEET_FORMATS = {dt.date: "yyyy-mm-dd", dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.time: "hh:mm:ss"}


def _is_formula(texts: pa.Array) -> np.ndarray:
    risky = matches(texts, _FORMULA)
    return risky & ~matches(texts, _HARMLESS) if risky.any() else risky


def _joined(*parts: pa.Array | str, between: str = "") -> pa.Array:
    texts = [
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, between)
    ]
    return pc.binary_join_element_wise(*texts)


def guard(values: Iterable[str]) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet might run. Numbers stay numbers."""
    texts = strings(values)
    risky = _is_formula(texts)
    return pc.if_else(risky, _joined("'", texts), texts) if risky.any() else texts


def unguard(values: Iterable[str]) -> pa.Array:
    texts = strings(values)
    quoted = np.array(pc.starts_with(texts, "'"), dtype=bool)
    if not quoted.any():
        return texts
    bare = pc.utf8_slice_codeunits(texts, 1)
    return pc.if_else(quoted & _is_formula(bare), bare, texts)


def guarded_cells(frame: pd.DataFrame) -> int:
    """How many cells, the header's included, `write_table` puts an apostrophe before."""
    texts = [strings(map(str, frame.columns)), *(column_text(c) for _, c in frame.items())]
    return sum(int(_is_formula(column).sum()) for column in texts)


def _suffix(path: Path) -> str:
    if path.suffix.lower() not in (".csv", ".xlsx", ".parquet"):
        raise InputError(f"{path.name} must end in .csv, .xlsx or .parquet.")
    return path.suffix.lower()


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write CSV, Excel or Parquet, by the suffix. The same frame gives the same bytes."""
    path = Path(path)
    names = guard(map(str, frame.columns))
    {".csv": _write_csv, ".xlsx": _write_xlsx, ".parquet": _write_parquet}[_suffix(path)](
        frame, names, path
    )


def csv_lines(columns: list[pa.Array], separator: str = ",") -> bytes:
    """Rows of CSV with as few quotes as are safe. Arrow's own writer quotes every text."""
    return joined_lines([csv_cells(c, len(columns), separator) for c in columns], separator)


def csv_cells(column: pa.Array, width: int, separator: str = ",") -> pa.Array:
    """One of `width` columns, quoted where it must be."""
    needy = pc.match_substring_regex(column, f"{separator}|{_NEEDS_QUOTES}" + "|^$" * (width == 1))
    if not pc.any(needy).as_py():
        return column
    return pc.if_else(needy, _joined('"', pc.replace_substring(column, '"', '""'), '"'), column)


def joined_lines(cells: list[pa.Array], separator: str = ",") -> bytes:
    lines = strings(_joined(*cells[:-1], _joined(cells[-1], "\n"), between=separator))
    # A new array's texts lie end to end in its last buffer.
    return lines.buffers()[-1][: pc.sum(pc.binary_length(lines), min_count=0).as_py()].to_pybytes()


def _write_csv(frame: pd.DataFrame, names: pa.Array, path: Path) -> None:
    with path.open("wb") as file:
        file.write(csv_lines([names[place : place + 1] for place in range(len(names))]))
        for start in range(0, len(frame), _BATCH_ROWS):
            batch = frame.iloc[start : start + _BATCH_ROWS]
            file.write(csv_lines([guard(column_text(column)) for _, column in batch.items()]))


def _write_parquet(frame: pd.DataFrame, names: pa.Array, path: Path) -> None:
    columns = [
        pa.array(column) if column.dtype.kind in "fiu" else guard(column_text(column))
        for _, column in frame.items()
    ]
    with path.open("wb") as file:
        pyarrow.parquet.write_table(pa.Table.from_arrays(columns, names.to_pylist()), file)


class _ExactNumber(float):
    """XlsxWriter formats a number to 16 digits, and a float may need 17."""

    def __format__(self, spec: str) -> str:
        return cell_text(float(self))


def _write_xlsx(frame: pd.DataFrame, names: pa.Array, path: Path) -> None:
    columns = [guard(column_text(column)) for _, column in frame.items()]
    write_sheet(path, names, columns, _with_numbers)


def _with_numbers(column: pa.Array) -> list[Any]:
    """In a column of numbers, each becomes a real one if it reads back as the same text."""
    numeric = parse_numbers(column) is not None
    # Excel would round a whole number of 16 digits, such as a record's.
    numbers = matches(column, r"-?[0-9]{1,15}(\.[0-9]+)?(e-[0-9]+)?") & numeric
    return [
        float(text) if number and cell_text(float(text)) == text else text
        for text, number in zip(column.to_pylist(), numbers, strict=True)
    ]


def write_sheet(
    path: Path,
    names: pa.Array,
    columns: Sequence[pa.Array],
    cells: Callable[[pa.Array], list[Any]] = methodcaller("to_pylist"),
) -> None:
    """Each of the `cells` of a column is written with its own type, and None not at all."""
    import xlsxwriter

    texts = [own for own in (names, *columns) if pa.types.is_large_string(own.type)]
    rows, longest = len(columns[0]), max(pc.max(pc.utf8_length(own)).as_py() or 0 for own in texts)
    if rows > _SHEET_ROWS or longest > _SHEET_CHARACTERS:
        raise InputError(
            f"Excel holds {_SHEET_ROWS:,} rows and {_SHEET_CHARACTERS:,} characters in a cell; "
            f"this table needs {rows:,} and {longest:,}. Write CSV or Parquet."
        )
    # In memory, so that no private cell lands in the system's temporary folder.
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"created": dt.datetime(2000, 1, 1)})
        sheet = book.add_worksheet("table")
        styles = {
            kind: book.add_format({"num_format": own}) for kind, own in _SHEET_FORMATS.items()
        }
        for place, (name, column) in enumerate(zip(names.to_pylist(), columns, strict=True)):
            for row, cell in enumerate([name, *cells(column)]):
                if isinstance(cell, str):
                    sheet.write_string(row, place, cell)
                elif isinstance(cell, float):
                    sheet.write_number(row, place, _ExactNumber(cell))
                elif cell is not None:
                    sheet.write(row, place, cell, styles.get(type(cell)))


def read_written(path: str | Path) -> pd.DataFrame:
    """What `write_table` wrote, as text and without the guard. Nothing is guessed or cleaned."""
    path = Path(path)
    read = {".csv": _read_csv, ".xlsx": _read_xlsx, ".parquet": _read_parquet}[_suffix(path)]
    try:
        names, columns = read(path)
    except (pa.ArrowException, csv.Error, UnicodeError, StopIteration) as error:
        raise InputError(f"{path.name} is not a table as anonopt writes them: {error}") from None
    return text_frame(unguard(names).to_pylist(), [unguard(column) for column in columns])


def _read_csv(path: Path) -> tuple[list[str], list[pa.Array]]:
    with path.open(encoding="utf-8", newline="") as file:
        names = next(csv.reader(file))
    columns = arrow_columns(pa.py_buffer(path.read_bytes()), len(names))
    return names, [column[1:] for column in columns]


def _read_parquet(path: Path) -> tuple[list[str], list[pa.Array]]:
    with path.open("rb") as file:
        table = pyarrow.parquet.ParquetFile(file).read()
    return table.column_names, [arrow_text(column) for column in table.columns]


def _read_xlsx(path: Path) -> tuple[list[str], list[pa.Array]]:
    from python_calamine import CalamineWorkbook

    with path.open("rb") as file:
        sheet = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0, load_merged_cells=False)
    names, *rows = ([*map(cell_text, row)] for row in sheet.to_python(skip_empty_area=False))
    return names, [strings(row[place] for row in rows) for place in range(len(names))]
