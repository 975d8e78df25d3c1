"""The one pass over the input: its rows go to disk in parts, coded and checked."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.parallel.workers import Workers
from anonopt.streaming.coded import Coded
from anonopt.streaming.sources import Piece, Source
from anonopt.streaming.spelling import Respelling, examples_of, respellings
from anonopt.streaming.spill import create
from anonopt.tables import cleaning, is_missing, limits, parse_numbers
from anonopt.tables.frames import text_frame
from anonopt.tables.stray_rows import (
    TOTAL,
    CellTest,
    empty_rows_note,
    find_empty,
    find_stray,
    without_stray_rows,
)
from anonopt.tables.values import strings


@dataclass(frozen=True)
class Part:
    """A file with `rows` rows of the table, from the position `first`."""

    path: Path
    names: tuple[str, ...]
    rows: int
    first: int = 0
    respellings: Mapping[str, Respelling] = field(default_factory=dict)

    def read(self, names: Collection[str]) -> dict[str, Coded]:
        if not names:
            return {}
        options = pa.ipc.IpcReadOptions(
            included_fields=[self.names.index(name) for name in names], use_threads=False
        )
        with pa.OSFile(str(self.path)) as file:
            batch = pa.ipc.open_file(file, options=options).get_batch(0)
        columns = {n: Coded(batch[n].indices.to_numpy(), batch[n].dictionary) for n in names}
        return {
            name: self.respellings[name](column) if name in self.respellings else column
            for name, column in columns.items()
        }

    def merged_rows(self) -> np.ndarray:
        """For each row, the merged row that stands for it."""
        return np.load(self.path.with_suffix(".npy"))

    def set_merged_rows(self, numbers: np.ndarray) -> None:
        with create(self.path.with_suffix(".npy")) as file:
            np.save(file, numbers.astype(np.uint32))


@dataclass
class _Survey:
    """What is known of each column from the rows so far, and the last of those rows."""

    examples: list[list[str]]
    filled: np.ndarray
    known: np.ndarray
    parts: list[Part] = field(default_factory=list)
    last: list[str] = field(default_factory=list)

    @classmethod
    def empty(cls, width: int) -> _Survey:
        return cls([[] for _ in range(width)], np.zeros(width, bool), np.zeros(width, np.int64))

    def add(self, columns: Sequence[Coded]) -> None:
        self.last = [column.values[column.codes[-1]].as_py() for column in columns]
        for place, column in enumerate(columns):
            self.examples[place] = examples_of(self.examples[place], column.values)
            self.filled[place] |= _longest(column) > 0
            self.known[place] += np.count_nonzero(~is_missing(column.values)[column.codes])

    def extend(self, later: _Survey) -> None:
        pairs = zip(self.examples, later.examples, strict=True)
        self.examples = [examples_of(own, strings(more)) for own, more in pairs]
        self.filled, self.known = self.filled | later.filled, self.known + later.known
        self.parts, self.last = self.parts + later.parts, later.last or self.last


@dataclass(frozen=True)
class Spool:
    """
    names:    all the table's columns, though the parts hold only those that were asked for
    known:    by column, its cells that are not missing
    unclear:  an example from each column whose commas could mean two things
    """

    parts: list[Part]
    names: list[str]
    known: Mapping[str, int]
    unclear: Mapping[str, str]
    notes: list[str]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


def spool(source: Source, wanted: Collection[str], folder: Path, workers: Workers) -> Spool:
    survey, notes = _survey(source, wanted, folder, workers, None), []
    rows = sum(part.rows for part in survey.parts)
    if source.layout and rows > 1 and (notes := _totals_notes(source, survey, rows)):
        survey = _survey(source, wanted, folder, workers, rows - 1)
    has_names = any(source.header) or (source.layout and source.layout.header_line is not None)
    columns = zip(source.names, source.header, survey.filled, strict=True)
    names = [name for name, given, filled in columns if given or filled or not has_names]
    if not rows:
        raise InputError(f"{source.name} has {len(names)} columns and 0 rows of data.")
    if source.rows is not None and rows < source.rows:
        notes = [empty_rows_note(source.rows - rows)]
    respelt, unclear, guesses = respellings(source, survey.examples)
    firsts = accumulate((part.rows for part in survey.parts), initial=0)
    parts = [
        replace(part, first=first, respellings=respelt)
        for part, first in zip(survey.parts, firsts, strict=False)
    ]
    known = dict(zip(source.names, survey.known.tolist(), strict=True))
    return Spool(parts, names, known, unclear, guesses + notes)


def _survey(
    source: Source, wanted: Collection[str], folder: Path, workers: Workers, limit: int | None
) -> _Survey:
    survey = _Survey.empty(len(source.header))
    task = partial(_spool_piece, replace(source, pieces=[]), wanted, folder, limit)
    for later in workers.map(task, enumerate(source.pieces)):
        survey.extend(later)
    return survey


def _spool_piece(
    source: Source,
    wanted: Collection[str],
    folder: Path,
    limit: int | None,
    numbered_piece: tuple[int, Piece],
) -> _Survey:
    (number, piece), survey = numbered_piece, _Survey.empty(len(source.header))
    for columns in _people(source, piece, limit):
        survey.add(columns)
        kept = {n: c.arrow() for n, c in zip(source.names, columns, strict=True) if n in wanted}
        batch, path = pa.record_batch(kept), folder / f"part-{number}-{len(survey.parts)}.arrow"
        with create(path) as file, pa.ipc.new_file(file, batch.schema) as writer:
            writer.write_batch(batch)
        survey.parts.append(Part(path, tuple(kept), len(batch)))
    return survey


def _people(source: Source, piece: Piece, limit: int | None) -> Iterator[list[Coded]]:
    """Tidy stretches of the first `limit` rows. Empty rows and repeated headers are not rows."""
    above: Sequence[str] = ()
    for cells in piece():
        columns = [Coded.of(column) for column in cells]
        del cells
        limits.check_cell(max(map(_longest, columns)), source.name)
        columns = [column.respelt(cleaning.tidy(column.values)) for column in columns]
        stretch = _Stretch(columns)
        if source.layout:
            stray = find_stray(stretch, source.names, source.header, source.name, above)
        else:
            stray = find_empty(stretch, source.names)
        rows = np.flatnonzero(~stray)[:limit]
        limit = limit and limit - len(rows)
        if len(rows):
            [above] = stretch.rows(rows[-1:])
            yield columns if len(rows) == len(stray) else [c.take(rows) for c in columns]


def _longest(column: Coded) -> int:
    return pc.max(pc.utf8_length(column.values)).as_py() or 0


@dataclass(frozen=True)
class _Stretch:
    columns: Sequence[Coded]

    def __len__(self) -> int:
        return len(self.columns[0].codes)

    def passing(self, place: int, test: CellTest, among: np.ndarray) -> np.ndarray:
        codes, values = self.columns[place]
        return test(values)[codes[among]]

    def rows(self, numbers: np.ndarray) -> Iterable[Sequence[str]]:
        texts = (values.take(codes[numbers]).to_pylist() for codes, values in self.columns)
        return zip(*texts, strict=True)


def _totals_notes(source: Source, survey: _Survey, rows: int) -> list[str]:
    """Whether the last row holds totals, as judged beside two rows that stand for all others.

    The first has each column's sum, and the second repeats a label that the others hold too.
    """
    if not any(map(TOTAL.fullmatch, survey.last)):
        return []
    respelt, names = respellings(source, survey.examples)[0], source.names
    sums, repeated = np.zeros(len(names)), np.zeros(len(names), dtype=bool)
    for columns in _people(source, source.pieces[0], rows - 1):
        for place, (name, column) in enumerate(zip(names, columns, strict=True)):
            repeated[place] |= pc.index(column.values, survey.last[place]).as_py() in column.codes
            column = respelt[name](column) if name in respelt else column
            if (numbers := parse_numbers(column.values)) is not None:
                sums[place] += np.nansum(numbers[column.codes])
            elif not is_missing(column.values).all():
                sums[place] = np.nan
    columns = []
    for name, cell, total, again in zip(names, survey.last, sums, repeated, strict=True):
        label = cell if again and TOTAL.fullmatch(cell) else "0"
        last = Coded.of(strings([cell]))
        cell = (respelt[name](last) if name in respelt else last).values[0].as_py()
        columns.append(strings(["text" if np.isnan(total) else str(total), label, cell]))
    return without_stray_rows(text_frame(names, columns), source.header, source.name)[1]
