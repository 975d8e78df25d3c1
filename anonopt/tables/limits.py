"""How large an input may be. docs/input.md states the same figures."""

from __future__ import annotations

from anonopt.errors import InputError

MAX_COLUMNS = 10_000
MAX_CELL_CHARACTERS = 1_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_PARQUET_CELLS = 2_000_000_000
MAX_UNPACKED_BYTES = 8 << 30
#: Tables pack 5 to 50 times. Past this ratio, and past the floor, a file is a bomb or a mistake.
MAX_PACKING_RATIO = 200
UNPACKED_FLOOR_BYTES = 256 << 20


def check_columns(count: int, source: str) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{source} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save only the columns that you need."
        )


def check_cell(characters: int, source: str) -> None:
    if characters > MAX_CELL_CHARACTERS:
        raise InputError(
            f"{source} has a cell of more than {MAX_CELL_CHARACTERS:,} characters, the limit. "
            "Look for a quote that is never closed, or leave that column out."
        )


def check_unpacked(unpacked: int, packed: int, source: str) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(UNPACKED_FLOOR_BYTES, MAX_PACKING_RATIO * packed))
    if unpacked > limit:
        raise InputError(
            f"{source} unpacks to more than {limit >> 20:,} MiB, the limit for a file of its "
            "size. If it really is a table, save it as plain CSV."
        )
