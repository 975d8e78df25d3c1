"""Whether a job's table is streamed, and reading it if so."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from anonopt.errors import InputError
from anonopt.options.groups import StreamOptions
from anonopt.parallel.workers import Workers, workers_for
from anonopt.streaming import sources
from anonopt.streaming.coding import read_coded
from anonopt.streaming.merging import Sampling, merge
from anonopt.streaming.sources import CannotStreamError, NotUtf8Error, Source
from anonopt.streaming.spill import Spill, spill_errors
from anonopt.streaming.spool import Spool, spool
from anonopt.streaming.stream import Stream
from anonopt.streaming.tallying import tally_of
from anonopt.tables import delimited, parquet
from anonopt.tables.cellwise import unclear_encoding
from anonopt.tables.columns import folded
from anonopt.tables.interpreting import changing, interpret
from anonopt.tables.needs import Needs
from anonopt.tables.reading import LoadedTable, file_kind, unclear_commas
from anonopt.tables.schema import Declarations

LARGE_BYTES = 32 << 20
LARGE_CELLS = 4_000_000
_USUAL_PACKING = 8


def read_merged(path: Path, options: StreamOptions, needs: Needs) -> Stream | LoadedTable | None:
    """The table's merged rows, or under ε its codes; None if it is to be read into memory."""
    kind = file_kind(path)
    if options.stream is False or not (options.stream or _is_large(path, kind)):
        return None
    try:
        _check(path, kind, options, needs)
        if needs.spends_epsilon:
            return _coded(path, kind, options, needs)
        return _stream(path, kind, options, needs)
    except CannotStreamError as reason:
        if options.stream:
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


def _check(path: Path, kind: str, options: StreamOptions, needs: Needs) -> None:
    obstacles = {
        str(needs.cannot_merge): needs.cannot_merge,
        "an Excel file is written from memory": options.format == "xlsx",
        "it is not a CSV or Parquet file": kind not in ("text", "parquet") or path.is_fifo(),
        "it has no sheets": options.sheet,
        "it names its own columns": kind == "parquet" and options.columns,
    }
    if reason := next((reason for reason, applies in obstacles.items() if applies), None):
        raise CannotStreamError(reason)


def _coded(path: Path, kind: str, options: StreamOptions, needs: Needs) -> LoadedTable:
    if kind == "parquet":
        source = sources.parquet_source(path)
    else:
        source = sources.text_source(path, options, needs.named, options.encoding, drops_none=True)
    if options.encoding or not source.layout or source.layout.encoding.startswith("utf"):
        with suppress(NotUtf8Error):
            return read_coded(replace(source, decimal=options.decimal), needs)
    raise unclear_encoding(path.name)


def _stream(path: Path, kind: str, options: StreamOptions, needs: Needs) -> Stream:
    spill, scheduler = Spill(), options.scheduler if path.is_dir() else None
    with (
        spill.closed_on_failure(),
        spill_errors(),
        workers_for(scheduler, options.jobs, [path, spill.path]) as workers,
    ):
        table = _spooled(path, kind, options, needs, spill, workers)
        for name, example in table.unclear.items():
            if folded(name) in map(folded, needs.named):
                raise InputError(unclear_commas(name, example))
        roles = needs.resolve(table.names)
        needed = {name for role, own in roles.items() if role != needs.carried for name in own}
        keys = [name for name in table.names if name in needed]
        carried = [
            name for name in table.names if name in {*roles.get(str(needs.carried), ())} - needed
        ]
        declarations = Declarations(**options.declarations())
        count = partial(tally_of, table.parts, options.jobs)
        schema, notes = interpret(table.names, roles, needs, declarations, table.stated, count)
        read_by = changing(schema, needs)
        table = replace(table, parts=[replace(part, schema=read_by) for part in table.parts])
        sampling = Sampling.of(table, next(iter(roles.get("target", ())), None), options.seed)
        merged, merging = merge(table, keys, carried, sampling, workers)
        on_workers, notes = workers.client is not None, [*table.notes, *notes]
        if scheduler is not None and not on_workers:
            notes.append(_unshared(path, spill))
    pa.default_memory_pool().release_unused()
    absent = pd.arrays.ArrowExtensionArray(pa.nulls(len(merging.weight)))  # It takes no memory.
    cells = {n: merged[n].categorical() if n in merged else absent for n in table.names}
    return Stream(
        pd.DataFrame(cells, copy=False),
        roles,
        notes=tuple(notes),
        merging=merging,
        schema=schema,
        options=options,
        spill=spill,
        parts=table.parts,
        merged=merged,
        on_workers=on_workers,
    )


def _spooled(
    path: Path, kind: str, options: StreamOptions, needs: Needs, spill: Spill, workers: Workers
) -> Spool:
    def of(source: Source) -> Spool:
        used = {name for own in needs.resolve(source.names).values() for name in own}
        return spool(replace(source, decimal=options.decimal), used, spill.path, workers)

    if kind == "parquet":
        return of(sources.parquet_source(path))
    try:
        return of(sources.text_source(path, options, needs.named, options.encoding))
    except NotUtf8Error as error:
        encoding = delimited.find_encoding(error.data, path.name)
        return of(sources.text_source(path, options, needs.named, encoding))


def _unshared(path: Path, spill: Spill) -> str:
    return (
        f"The workers cannot enter both {path} and {spill.path.parent}, so the table is read and "
        "written on this machine. Put it, and TMPDIR, on a file system that they share."
    )
