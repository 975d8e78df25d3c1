"""Whether a job's table is streamed, and reading it if so."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from anonopt.errors import AnonoptWarning, InputError
from anonopt.operators.generalization.setup import find_roles
from anonopt.parallel.workers import Workers, workers_for
from anonopt.streaming import sources
from anonopt.streaming.frame import MergedTable
from anonopt.streaming.merging import Sampling, merge
from anonopt.streaming.sources import CannotStreamError, NotUtf8Error, Source
from anonopt.streaming.spill import Spill, spill_errors
from anonopt.streaming.spool import Spool, spool
from anonopt.streaming.stream import Stream
from anonopt.tables import delimited, parquet
from anonopt.tables.columns import folded
from anonopt.tables.reading import file_kind, unclear_commas

if TYPE_CHECKING:
    from anonopt.commands.anonymize import AnonymizeJob

LARGE_BYTES = 32 << 20
LARGE_CELLS = 4_000_000
_USUAL_PACKING = 8


def read_merged(job: AnonymizeJob, path: Path) -> MergedTable | None:
    """The table's merged rows, or None if it is to be read into memory."""
    kind = file_kind(path)
    if job.stream is False or not (job.stream or _is_large(path, kind)):
        return None
    try:
        _check_job(job, path, kind)
        return MergedTable.of(_stream(job, path, kind))
    except CannotStreamError as reason:
        if job.stream:
            raise InputError(
                f"{path.name} cannot be streamed: {reason}. Leave out --stream."
            ) from None
        return None


def _is_large(path: Path, kind: str) -> bool:
    if kind == "parquet":
        with parquet.parquet_errors(path.name):
            return path.is_dir() or parquet.count_cells(*parquet.open_parquet(path)) >= LARGE_CELLS
    if kind != "text" or not path.is_file():
        return False
    return path.stat().st_size * (_USUAL_PACKING if sources.is_packed(path) else 1) >= LARGE_BYTES


def _check_job(job: AnonymizeJob, path: Path, kind: str) -> None:
    obstacles = {
        f"{job.command} needs every row in memory": job.command != "anonymize",
        "the recoding local needs every row in memory": job.recoding == "local",
        "projected columns need every row in memory": job.project,
        "means and medians need every row in memory": job.means or job.medians,
        "an Excel file is written from memory": job.format == "xlsx",
        "it is not a CSV or Parquet file": kind not in ("text", "parquet") or path.is_fifo(),
        "it has no sheets": job.sheet,
        "it names its own columns": kind == "parquet" and job.columns,
    }
    if reason := next((reason for reason, applies in obstacles.items() if applies), None):
        raise CannotStreamError(reason)


def _stream(job: AnonymizeJob, path: Path, kind: str) -> Stream:
    spill, scheduler = Spill(), job.scheduler if path.is_dir() else None
    with (
        spill.closed_on_failure(),
        spill_errors(),
        workers_for(scheduler, job.jobs, [path, spill.path]) as workers,
    ):
        table = _spooled(job, path, kind, spill, workers)
        for name, example in table.unclear.items():
            if folded(name) in map(folded, job.named_columns()):
                raise InputError(unclear_commas(name, example))
        roles = find_roles(job, pd.DataFrame(columns=table.names))
        needed = {*roles.qi, *roles.sensitive, roles.target, roles.person, *roles.pseudonyms}
        keys = [name for name in table.names if name in needed]
        carried = [name for name in roles.published if name not in needed]
        sampling = Sampling.of(table, roles.target, job.seed)
        merged, merging = merge(table, keys, carried, sampling, workers)
        on_workers = workers.client is not None
        notes = table.notes + [_unshared(path, spill)] * (scheduler is not None and not on_workers)
        for note in notes:
            warnings.warn(note, AnonoptWarning, stacklevel=2)
    pa.default_memory_pool().release_unused()
    return Stream(
        job, spill, table.parts, table.names, merged, merging, roles.published, on_workers
    )


def _spooled(job: AnonymizeJob, path: Path, kind: str, spill: Spill, workers: Workers) -> Spool:
    def of(source: Source) -> Spool:
        source = replace(source, decimal=job.decimal)
        roles = find_roles(job, pd.DataFrame(columns=source.names))
        return spool(source, {*roles.published, *filter(None, [roles.person])}, spill.path, workers)

    if kind == "parquet":
        return of(sources.parquet_source(path))
    try:
        return of(sources.text_source(path, job, job.encoding))
    except NotUtf8Error as error:
        return of(sources.text_source(path, job, delimited.find_encoding(error.data, path.name)))


def _unshared(path: Path, spill: Spill) -> str:
    return (
        f"The workers cannot enter both {path} and {spill.path.parent}, so the table is read and "
        "written on this machine. Put it, and TMPDIR, on a file system that they share."
    )
