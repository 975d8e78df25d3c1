"""What each column means: as the job declares it, else as the file states it, else by a guess."""

from anonopt.tables.schema.column import UNKNOWN, ColumnSchema, Schema
from anonopt.tables.schema.declaring import Declarations
from anonopt.tables.schema.guessing import Tally
from anonopt.tables.schema.notes import notes_on
from anonopt.tables.schema.settling import (
    guess_column,
    guess_schema,
    read_frame,
    settle,
    with_plain_numbers,
)

__all__ = [
    "UNKNOWN",
    "ColumnSchema",
    "Declarations",
    "Schema",
    "Tally",
    "guess_column",
    "guess_schema",
    "notes_on",
    "read_frame",
    "settle",
    "with_plain_numbers",
]
