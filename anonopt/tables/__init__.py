"""Read, interpret and write tables. Inside anonopt every cell is text."""

from anonopt.tables.columns import find_columns
from anonopt.tables.delimited import decode
from anonopt.tables.frames import as_text, sort_rows
from anonopt.tables.reading import read_table
from anonopt.tables.values import encode, is_missing, parse_numbers
from anonopt.tables.writing import guarded_cells, read_written, write_table

__all__ = [
    "as_text",
    "decode",
    "encode",
    "find_columns",
    "guarded_cells",
    "is_missing",
    "parse_numbers",
    "read_table",
    "read_written",
    "sort_rows",
    "write_table",
]
