"""A release's table and its codebook: written, read back, and checked as they were read."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from anonopt.options.groups import OutputOptions
from anonopt.privacy.verifier import rejected
from anonopt.release import gate
from anonopt.release.codebook import CODEBOOK, Codebook, is_typed, short_names_in
from anonopt.release.release import Release, TableFile, speaks_of_epsilon
from anonopt.release.short_names import shortened
from anonopt.release.typed import check_typed, write_typed
from anonopt.report.datasheet import TableFacts
from anonopt.storage.checksums import file_checksum
from anonopt.storage.stored import read_json, to_json
from anonopt.tables import guarded_cells, read_written, sort_rows, write_table
from anonopt.tables.coded import Coded
from anonopt.tables.dataset import Dataset

#: Yields the published cells as text, in stretches of rows, as often as it is called.
Stretches = Callable[[], Iterable[Sequence[Coded]]]


def write_checked_table(
    staging: Path, release: Release, data: Dataset, options: OutputOptions
) -> TableFacts:
    file = staging / f"table.{options.format}"
    typed = is_typed(options)
    text: pd.DataFrame | None = None
    if release.file:
        stretches = _streamed(release.file, None if typed else file)
        guarded, codebook = release.file.guarded, release.file.codebook
    else:
        assert release.table is not None
        # Not `result.table`, which the caller may have changed since it was verified.
        table = sort_rows(shortened(release.table, release.short_names))
        if not typed:
            write_table(table, file)
        text, guarded = (
            gate.as_written(table) if typed else read_written(file),
            guarded_cells(table),
        )
        whole = [Coded.of(cells) for _, cells in text.items()]
        stretches = partial(list, [whole])
        codebook = Codebook.empty(release, list(text), data, options)
        codebook.add(whole)

    if typed:
        write_typed(file, codebook.columns, stretches())
        check_typed(file, codebook.columns, stretches())
    removed = _removed(release, data, codebook.rows)
    absent = removed if removed is None or release.artificial else removed + release.undrawn
    package = to_json(codebook.package(file, release, absent))
    (staging / CODEBOOK).write_text(package, encoding="utf-8")

    short_names = short_names_in(read_json(staging / CODEBOOK))
    if text is not None:
        gate.check(release, text, data, short_names)
    elif short_names != release.short_names:
        raise rejected("the codebook's sets are not those that were verified")
    return TableFacts(codebook.rows, removed, guarded, typed)


def _removed(release: Release, data: Dataset, published: int) -> int | None:
    """None where an operator's own promise under ε may hide how many rows the input has."""
    if release.artificial:
        return 0
    if speaks_of_epsilon(release, data) and not release.guarantee.verified:
        return None
    return max(data.rows - published, 0)


def _streamed(verified: TableFile, copy: Path | None) -> Stretches:
    """The cells of a streamed table, which has been through the gate already."""
    from anonopt.streaming.verifying import read_back  # Here, because it brings in DuckDB.

    path = shutil.copyfile(verified.path, copy) if copy else verified.path
    if file_checksum(path) != verified.checksum:
        raise rejected("the file is not the one that was verified")
    return partial(read_back, path, list(verified.names))
