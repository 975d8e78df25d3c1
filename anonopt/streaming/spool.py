"""The one pass over the input: its rows go to disk in parts, coded and checked."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.parallel.workers import Workers
from anonopt.streaming.sources import Piece, Source
from anonopt.streaming.spelling import Respelling, examples_of, respellings
from anonopt.streaming.spill import create
from anonopt.tables import is_missing
from anonopt.tables.coded import Coded
from anonopt.tables.frames import numbered
from anonopt.tables.people.sieve import Sieve, Tally
from anonopt.tables.people.stretches import Stretch
from anonopt.tables.schema import Schema
from anonopt.tables.values import strings


@dataclass(frozen=True)
class Part:
    """A file with `rows` rows of the table, from the position `first`."""

    path: Path
    names: tuple[str, ...]
    rows: int
    first: int = 0
    respellings: Mapping[str, Respelling] = field(default_factory=dict)
    schema: Schema = field(default_factory=dict)

    def read(self, names: Collection[str]) -> dict[str, Coded]:
        if not names:
            return {}
        options = pa.ipc.IpcReadOptions(
            included_fields=[self.names.index(name) for name in names], use_threads=False
        )
        with pa.OSFile(str(self.path)) as file:
            batch = pa.ipc.open_file(file, options=options).get_batch(0)
        columns = {n: Coded(batch[n].indices.to_numpy(), batch[n].dictionary) for n in names}
        for name in columns.keys() & self.respellings.keys():
            columns[name] = self.respellings[name](columns[name])
        for name in columns.keys() & self.schema.keys():
            columns[name] = columns[name].respelt(self.schema[name].read(columns[name].values))
        return columns

    def merged_rows(self) -> np.ndarray:
        """For each row, the merged row that stands for it."""
        return np.load(self.path.with_suffix(".npy"))

    def set_merged_rows(self, numbers: np.ndarray) -> None:
        with create(self.path.with_suffix(".npy")) as file:
            np.save(file, numbers.astype(np.uint32))


@dataclass
class _Survey:
    """What is known of each column from the rows so far."""

    examples: list[list[str]]
    filled: np.ndarray
    known: np.ndarray
    parts: list[Part] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)

    @classmethod
    def empty(cls, width: int) -> _Survey:
        return cls([[] for _ in range(width)], np.zeros(width, bool), np.zeros(width, np.int64))

    def add(self, columns: Sequence[Coded]) -> None:
        for place, column in enumerate(columns):
            self.examples[place] = examples_of(self.examples[place], column.values)
            self.filled[place] |= pc.max(pc.binary_length(column.values)).as_py() > 0
            self.known[place] += np.count_nonzero(~is_missing(column.values)[column.codes])

    def extend(self, later: _Survey) -> None:
        pairs = zip(self.examples, later.examples, strict=True)
        self.examples = [examples_of(own, strings(more)) for own, more in pairs]
        self.filled, self.known = self.filled | later.filled, self.known + later.known
        self.parts, self.tally = self.parts + later.parts, self.tally + later.tally


@dataclass(frozen=True)
class Spool:
    """
    names:    all the table's columns, though the parts hold only those that were asked for
    known:    by column, its cells that are not missing
    unclear:  an example from each column whose commas could mean two things
    stated:   what the file's format says of the columns
    """

    parts: list[Part]
    names: list[str]
    known: Mapping[str, int]
    unclear: Mapping[str, str]
    notes: list[str]
    stated: Schema

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


def spool(source: Source, wanted: Collection[str], folder: Path, workers: Workers) -> Spool:
    sieve = Sieve(source.header, source.name, by_hand=source.layout is not None)
    survey = _Survey.empty(len(source.header))
    for later in workers.map(
        partial(_spool_piece, sieve, wanted, folder), enumerate(source.pieces)
    ):
        survey.extend(later)
    if not survey.parts:
        raise InputError(
            f"There are {len(source.header)} columns and 0 rows of data in {source.name}."
        )
    layout = source.layout
    has_names = layout and (any(source.header) or layout.header_line is not None)
    columns = zip(source.names, source.header, survey.filled, strict=True)
    names = [name for name, given, filled in columns if given or filled or not has_names]
    respelt, unclear, guesses = respellings(source, survey.examples)
    firsts = accumulate((part.rows for part in survey.parts), initial=0)
    parts = [
        replace(part, first=first, respellings=respelt)
        for part, first in zip(survey.parts, firsts, strict=False)
    ]
    known = dict(zip(source.names, survey.known.tolist(), strict=True))
    notes = [*(layout.notes if layout else ()), *guesses, *sieve.notes(survey.tally)]
    return Spool(parts, names, known, unclear, notes, source.schema)


def _spool_piece(
    sieve: Sieve, wanted: Collection[str], folder: Path, numbered_piece: tuple[int, Piece]
) -> _Survey:
    (number, piece), names = numbered_piece, numbered(sieve.header)

    def keep(people: Iterator[Stretch]) -> _Survey:
        survey = _Survey.empty(len(names))
        for columns in people:
            survey.add(columns)
            kept = {n: c.arrow() for n, c in zip(names, columns, strict=True) if n in wanted}
            path = folder / f"part-{number}-{len(survey.parts)}.arrow"
            batch = pa.record_batch(kept)
            with create(path) as file, pa.ipc.new_file(file, batch.schema) as writer:
                writer.write_batch(batch)
            survey.parts.append(Part(path, tuple(kept), len(batch)))
        return survey

    survey, survey_tally = sieve.sift(piece, keep)
    return replace(survey, tally=survey_tally)
