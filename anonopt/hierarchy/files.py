"""Hierarchy files in ARX's form: one line for each value, leaf first."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from anonopt.errors import InputError
from anonopt.hierarchy.labels import ROOT
from anonopt.hierarchy.storing import with_marks
from anonopt.hierarchy.tree import Hierarchy, check_depth, from_lines
from anonopt.tables import delimited
from anonopt.tables.cleaning import clean_values, tidy, tidy_rows
from anonopt.tables.columns import folded
from anonopt.tables.formats.workbooks import read_sheet
from anonopt.tables.header import Row, filled
from anonopt.tables.reading import file_kind, read_bytes
from anonopt.tables.values import is_missing, parse_numbers, strings
from anonopt.tables.writing import csv_lines, guard, unguard

Line = tuple[int, Row]

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".csv.gz")
_NOTE = (
    "The hierarchy beside this note was fitted to a table's rows, and lists their values. While\n"
    "the note is here, its values do not count as public.\n"
)
_HEADING = re.compile(r"(level|lvl)[-_ ]?[0-9]+|value|leaf|original|sep=.?", re.IGNORECASE)


def read_hierarchy(path: str | Path, column: str, values: Collection[str] = ()) -> Hierarchy:
    """Read a hierarchy. The column's `values` keep a line of data from being taken for a header."""
    path = Path(path)
    if file_kind(path) == "workbook":
        lines = list(enumerate(read_sheet(path).rows, 1))
    else:
        text = delimited.decode(read_bytes(path), source=path.name)
        separator = delimited.find_separator(text[: delimited.START_BYTES], path.name, _merit)
        lines = list(delimited.records(text, separator, path.name))
    hierarchy = from_typed_lines(column, lines, path.name, values)
    # Saving a tree has not made its values public. A link to the file leaves the note behind.
    is_exported = any(note_beside(own).exists() for own in (path, path.resolve()))
    return replace(hierarchy, origin="built") if is_exported else hierarchy


def _merit(rows: list[Row]) -> tuple[bool, bool, int]:
    """Lines may be ragged, so their widths say little. The right separator splits nearly all."""
    split = [row for row in rows if filled(row) > 1 or (len(row) > 1 and not row[0])]
    rooted = bool(split) and all([*filter(None, row)][-1] == ROOT for row in split[1:] or split)
    most = 2 * len(split) >= len(rows)
    return most and rooted, most, len(split) if most else -len(split)


def from_typed_lines(
    column: str, lines: Sequence[Line], source: str, values: Collection[str] = ()
) -> Hierarchy:
    """Clean lines as a table's cells are cleaned, drop what stands above them, and check them."""
    rows = tidy_rows([row for _, row in lines], lambda cells: unguard(tidy(cells)))
    lines = [(line[0], row) for line, row in zip(lines, rows, strict=True) if any(row)]
    for number, row in lines[:1]:
        check_depth(filled(row), f"{source}, line {number},")
    lines = _leaf_to_root(_without_headings(_without_notes(lines, values), column, values))
    leaves = [row[0] for _, row in lines]
    cleaned = clean_values(leaves).to_pylist()
    if cleaned != leaves and _known(cleaned, values) >= _known(leaves, values):
        for leaf, (_, row) in zip(cleaned, lines, strict=True):
            row[:] = [leaf if cell == row[0] else cell for cell in row]
    return from_lines(column, lines, source)


def _known(leaves: list[str], values: Collection[str]) -> int:
    return sum(leaf in values for leaf in leaves)


def _without_notes(lines: Sequence[Line], values: Collection[str]) -> Sequence[Line]:
    """Among lines with labels, a lone cell that is no value is a title or a footnote."""
    labelled = [line for line in lines if any(line[1][1:])]
    if not labelled or len(labelled) == len(lines):
        return lines
    return [(number, row) for number, row in lines if any(row[1:]) or row[0] in values]


def _leaf_to_root(lines: list[Line]) -> list[Line]:
    """Turn round lines that all start at `*`, and cut off remarks that follow it."""
    if not all(ROOT in row for _, row in lines):
        return lines
    if len(lines) > 1 and all(row[0] == ROOT for _, row in lines):
        return [(number, [*filter(None, row)][::-1]) for number, row in lines]
    if len({row[-1] for _, row in lines}) == 1:
        return lines
    return [(number, row[: len(row) - row[::-1].index(ROOT)]) for number, row in lines]


def _without_headings(lines: Sequence[Line], column: str, values: Collection[str]) -> list[Line]:
    start = 0
    while start < min(len(lines) - 1, 20):
        row, below = lines[start][1], [row for _, row in lines[start + 1 : start + 200]]
        if row[0] in values or not _is_heading(row, below, column):
            break
        start += 1
    return list(lines[start:])


def _is_heading(row: Row, below: list[Row], column: str) -> bool:
    """Whether the row names the levels."""
    top, *tops = ([*filter(None, cells)][-1] for cells in (row, *below))
    if ROOT in row or top in tops:
        return False
    if folded(row[0]) == folded(column) or any(map(_HEADING.fullmatch, row)):
        return True
    if len(tops) > 1 and len(set(tops)) == 1:
        return True
    is_word = parse_numbers(row[:1]) is None and not is_missing(row[:1])[0]
    return is_word and len(below) > 2 and parse_numbers([cells[0] for cells in below]) is not None


def file_stem(column: str) -> str:
    """The column's name, with what a file's name cannot hold written as in a URL."""
    return re.sub(
        r'[\x00-\x1f/\\:*?"<>|]|^\.', lambda m: quote(m[0], "").replace(".", "%2E"), column
    )


def note_beside(path: str | Path) -> Path:
    """The file that marks a hierarchy as exported. ARX's form has no room for a mark inside."""
    return Path(f"{path}.private")


def write_hierarchy(hierarchy: Hierarchy, path: str | Path) -> None:
    """Write UTF-8 with semicolons, as ARX reads it. A new file is private: it lists real values."""
    levels = [guard(strings(level)) for level in zip(*with_marks(hierarchy.chains), strict=True)]
    try:
        note_beside(path).touch(mode=0o600)
        note_beside(path).write_text(_NOTE, encoding="utf-8")
        Path(path).touch(mode=0o600)
        Path(path).write_bytes(csv_lines(levels, ";"))
    except OSError as error:
        raise InputError(f"{str(path)!r} cannot be written: {error.strerror}.") from None
