"""What a file holds beside the table that an audit measures. Its recipient gets that too."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from anonopt.commands.audit_result import Check
from anonopt.options.groups import ReadingOptions
from anonopt.tables.columns import a_few
from anonopt.tables.formats.workbooks import unread_parts
from anonopt.tables.parquet import keeps_an_index
from anonopt.tables.reading import LoadedTable, file_kind


def beside_the_table(
    options: ReadingOptions, loaded: LoadedTable, examined: Sequence[str]
) -> tuple[list[Check], list[str]]:
    """A failed check if the file conceals something that the figures miss, and warnings."""
    concealed = [
        f"the hidden column {a_few([name])}"
        for name in loaded.hidden_columns
        if name not in examined
    ]
    others, warnings = list[str](), []
    if loaded.sheet and options.table:
        parts, others = unread_parts(options.table, loaded.sheet, examined, bool(options.sheet))
        concealed += parts
    elif _has_index(options.table):
        others.append("the index of the pandas DataFrame that it was saved from")
    if loaded.skipped:
        warnings.append(
            f"Not counted as data: {'; '.join(loaded.skipped)}. If any of that is about a person, "
            "the figures leave it out."
        )
    if concealed or others:
        warnings.append(f"Also in the file, and not examined: {'; '.join(concealed + others)}.")
    found = f"it also holds {'; '.join(concealed)}. Save the table in a new file, by itself"
    return [Check("nothing else in the file", False, found)] if concealed else [], warnings


def _has_index(path: Path | None) -> bool:
    return path is not None and file_kind(path) == "parquet" and keeps_an_index(path)
