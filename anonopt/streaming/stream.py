"""A table that has been read to disk and merged, and the way from there to its release."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.operators.generalization.problem import Merging
from anonopt.parallel.workers import workers_for
from anonopt.privacy.verifier import rejected
from anonopt.release.release import Release, TableFile
from anonopt.storage.checksums import file_checksum
from anonopt.streaming.coded import Coded
from anonopt.streaming.recoding import Recoding
from anonopt.streaming.sorting import Orders, holds_numbers, sorted_ranges
from anonopt.streaming.spill import Spill, spill_errors
from anonopt.streaming.spool import Part
from anonopt.streaming.verifying import Claim, verify_file
from anonopt.streaming.writing import write_in_order, write_sorted

if TYPE_CHECKING:
    from anonopt.runs.job import Job


@dataclass(frozen=True)
class Stream:
    """
    names:      the input's columns; `merged` holds the distinct rows of those that the search needs
    published:  the release's columns
    on_workers: whether the parts are worked on by the job's scheduler
    """

    job: Job
    spill: Spill
    parts: Sequence[Part]
    names: Sequence[str]
    merged: Mapping[str, Coded]
    merging: Merging
    published: Sequence[str]
    on_workers: bool

    def frame(self) -> pd.DataFrame:
        """The merged rows. Other columns are there by name alone, and take no memory."""
        absent = pd.arrays.ArrowExtensionArray(pa.nulls(len(self.merging.weight)))
        columns = {name: column.categorical() for name, column in self.merged.items()}
        return pd.DataFrame({name: columns.get(name, absent) for name in self.names}, copy=False)

    def write(self, release: Release) -> Release:
        """The release of the whole table, written and verified, from that of the merged rows."""
        folder, aligned = self.spill.path, release.table
        assert aligned is not None
        path, in_order = folder / f"table.{self.job.format}", folder / "in-order.csv"
        with spill_errors():
            recoding = Recoding.store(folder, aligned, len(self.merging.weight), self.published)
            numeric, guarded = self._write_table(path, recoding)
            numeric |= {str(name) for name in aligned if _is_numeric(aligned[name])}
            checksum, weight = file_checksum(path), self.merging.weight
            pa.default_memory_pool().release_unused()
            facts = (self.parts, self.merged, weight, aligned, self.published, numeric)
            verify_file(path, Claim(*facts, release.verify))
            attachments = dict(release.attachments)
            if self.job.keep_order:
                write_in_order(in_order, recoding, self.parts)
                attachments[in_order.name] = partial(shutil.copyfile, in_order)
            file = TableFile(path, guarded, *self._sample(recoding))
        self.spill.keep_only(path, in_order)
        verify = partial(_verify_copy, self.spill, checksum)
        return replace(release, table=None, file=file, verify=verify, attachments=attachments)

    def _write_table(self, path: Path, recoding: Recoding) -> tuple[set[str], int]:
        job = self.job
        scheduler = job.scheduler if self.on_workers else None
        with workers_for(scheduler, job.jobs, [self.spill.path]) as workers:
            orders = Orders.of(recoding, self.parts, workers)
            count = workers.count if job.format == "csv" else 1
            ranges = sorted_ranges(recoding, self.parts, orders, count, workers)
            threads = 1 if workers.client else job.jobs
            return orders.numeric, write_sorted(path, ranges, threads, workers)

    def _sample(self, recoding: Recoding) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Rows before and after, for the report. One more than it shows marks them as a sample."""
        # Here, because it brings in matplotlib.
        from anonopt.report.distributions import MOST_COLUMNS, MOST_ROWS

        rows = sum(part.rows for part in self.parts)
        chosen = np.sort(np.random.default_rng(0).choice(rows, min(rows, MOST_ROWS + 1), False))
        names = [name for name in recoding.names if name not in recoding.carried[MOST_COLUMNS:]]
        before, after, positions = [], [], []
        for part in self.parts:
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


def _verify_copy(spill: Spill, checksum: str, copy: Path) -> None:
    """`spill` is held here so that the verified file lives as long as its release."""
    if file_checksum(copy) != checksum:
        raise rejected("the file is not the one that was verified")
