"""A table that has been read to disk and merged, and the way from there to its release."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.options.groups import StreamOptions
from anonopt.parallel.workers import workers_for
from anonopt.release import gate
from anonopt.release.codebook import Codebook
from anonopt.release.release import SHOWN_COLUMNS, SHOWN_ROWS, Release, TableFile
from anonopt.release.short_names import shortened
from anonopt.storage.checksums import file_checksum
from anonopt.streaming.recoding import Recoding
from anonopt.streaming.sorting import Orders, holds_numbers, sorted_ranges
from anonopt.streaming.spill import Spill, spill_errors
from anonopt.streaming.spool import Part
from anonopt.streaming.verifying import Contents, verify_file
from anonopt.streaming.writing import write_in_order, write_sorted
from anonopt.tables.coded import Coded
from anonopt.tables.dataset import Dataset


@dataclass(frozen=True, eq=False, kw_only=True)
class Stream(Dataset):
    """A table on disk. `frame` holds its merged rows; carried columns are there by name alone.

    merged:      the same rows, coded
    on_workers:  whether the parts are worked on by the job's scheduler
    """

    options: StreamOptions
    spill: Spill
    parts: Sequence[Part]
    merged: Mapping[str, Coded]
    on_workers: bool

    def discarded_on_failure(self) -> AbstractContextManager[None]:
        """At once, since a traceback that is kept would keep the files too."""
        return self.spill.closed_on_failure()


def written(release: Release, stream: Dataset) -> Release:
    """The release of the whole table, written and verified, from that of the merged rows."""
    assert isinstance(stream, Stream) and stream.merging and release.table is not None
    folder, aligned, weight = (
        stream.spill.path,
        shortened(release.table, release.short_names),
        stream.merging.weight,
    )
    path, in_order = folder / f"table.{stream.options.format}", folder / "in-order.csv"
    with spill_errors():
        recoding = Recoding.store(folder, aligned, len(weight), list(release.columns))
        numeric, guarded = _write_table(stream, path, recoding)
        numeric |= {str(name) for name in aligned if _is_numeric(aligned[name])}
        checksum = file_checksum(path)
        pa.default_memory_pool().release_unused()
        facts = (stream.parts, stream.merged, weight, aligned, recoding.names, numeric)
        contents = Contents(*facts, stream.schema, partial(gate.check, release, data=stream))
        codebook = Codebook.empty(release, recoding.names, stream, stream.options)
        verify_file(path, contents, codebook, stream.options.jobs)
        attachments = dict(release.attachments)
        if stream.options.keep_order:
            write_in_order(in_order, recoding, stream.parts)
            attachments[in_order.name] = partial(shutil.copyfile, in_order)
        sample = _sample(stream, recoding)
        file = TableFile(path, recoding.names, checksum, guarded, codebook, *sample)
    stream.spill.keep_only(path, in_order)
    return replace(release, table=None, file=file, attachments=attachments)


def _write_table(stream: Stream, path: Path, recoding: Recoding) -> tuple[set[str], int]:
    options = stream.options
    pa.default_memory_pool().release_unused()  # What the search has freed, before the sort asks.
    scheduler = options.scheduler if stream.on_workers else None
    with workers_for(scheduler, options.jobs, [stream.spill.path]) as workers:
        orders = Orders.of(recoding, stream.parts, workers)
        count = workers.count if options.format == "csv" else 1
        ranges = sorted_ranges(recoding, stream.parts, orders, count, workers)
        return orders.numeric, write_sorted(path, ranges, workers)


def _sample(stream: Stream, recoding: Recoding) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows before and after, for the report. One more than it shows marks them as a sample."""
    rows = sum(part.rows for part in stream.parts)
    chosen = np.sort(np.random.default_rng(0).choice(rows, min(rows, SHOWN_ROWS + 1), False))
    names = [name for name in recoding.names if name not in recoding.carried[SHOWN_COLUMNS:]]
    before, after, positions = [], [], []
    for part in stream.parts:
        among = chosen[(part.first <= chosen) & (chosen < part.first + part.rows)] - part.first
        kept, columns = recoding.rows_of(part, among)
        before.append([column.take(among) for column in part.read(names).values()])
        after.append([columns[recoding.names.index(name)] for name in names])
        positions.append(part.first + kept)
    return _framed(names, before, chosen), _framed(names, after, np.concatenate(positions))


def _framed(names: Sequence[str], stretches: list[list[Coded]], index: np.ndarray) -> pd.DataFrame:
    columns = (Coded.joined(own).categorical() for own in zip(*stretches, strict=True))
    return pd.DataFrame(dict(zip(names, columns, strict=True)), index=index)


def _is_numeric(cells: pd.Series) -> bool:
    column = Coded.of(cells)
    return bool(holds_numbers(column.values.take(pd.unique(column.codes))))
