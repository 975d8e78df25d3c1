"""The one pass that keeps a table's people, whether it is in memory or streamed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables import cleaning, limits
from anonopt.tables.cellwise import NO_GUESSES
from anonopt.tables.coded import Coded
from anonopt.tables.columns import a_few
from anonopt.tables.frames import numbered, unnamed
from anonopt.tables.header import SAMPLE_ROWS, Row, count_rows, filled
from anonopt.tables.people.second_headers import Usual, count_second_headers, like_the_next
from anonopt.tables.people.stretches import CellTest, Stretch, all_passing, length, rows_at
from anonopt.tables.people.totals import TOTAL, Group, find_totals, labelled_rows
from anonopt.tables.values import matches

Kept = TypeVar("Kept")
#: How many rows of each kind below were found.
Tally = Counter[str]

EMPTY = "with every cell empty"
_REPEAT = "repeating the header"
_SECOND_HEADER = "below the header, with questions, labels or ids of the columns"
_REMARK = "with only a heading or a remark"
_TOTALS = "of totals"
_LONE = "with nothing but a word in the first column"

_REMARK_TEXT = re.compile(
    r"(?i)(source|notes?|footnote|quelle|exported|generated|printed)\b.*[ :].*|page \d+.*"
    r"|n ?= ?\d+|\(?\d+ (rows|records).*|[*#†]+ ?\w.* .*|.+:|(\S+ ){5}.*"
)
# A table's width is no limit here: its first columns tell what a row is.
_MOST_JUDGED_COLUMNS = 100


@dataclass(frozen=True)
class Sieve:
    """
    header:      the columns' names, empty where the file gives none
    by_hand:     it is a text file or a sheet, where empty rows are only spacing
    drops_none:  under ε a record may hold anything, and the number of rows is published. So what
                 may be a record stays, and what cannot be one is refused
    """

    header: Row
    source: str
    by_hand: bool = False
    drops_none: bool = False

    def sift(
        self,
        read: Callable[[], Iterable[list[pa.Array]]],
        keep: Callable[[Iterator[Stretch]], Kept],
    ) -> tuple[Kept, Tally]:
        """Give `keep` the tidy people of one file, whose stretches `read` yields.

        Totals are known only once all rows were seen, so a file that has some is kept afresh.
        """
        first = _Pass(self)
        kept = keep(first.people(read()))
        totals = first.saw_labels and find_totals(_Pass(self).people(read()), self.source)
        if not totals:
            return kept, first.tally
        second = _Pass(self, totals)
        return keep(second.people(read())), second.tally

    def notes(self, tally: Tally) -> list[str]:
        """What the table's owner should check."""
        named = [_SECOND_HEADER, _REMARK, _TOTALS, *([] if self.by_hand else [EMPTY, _REPEAT])]
        if self.drops_none:
            kept = _in_words(tally, [EMPTY, _REMARK])
            advice = "Under differential privacy no row is left out. Remove any that is nobody."
            return [f"Counted as records: {'; '.join(kept)}. {advice}"] if kept else []
        notes = []
        if left_out := _in_words(tally, named):
            notes.append(f"Not counted as data: {'; '.join(left_out)}.")
        if tally[_REPEAT] and self.by_hand:
            notes.append(
                f"{self.source} repeats its header, and its parts were read as one table. If they "
                "are about the same people, each counts more than once: name them with --person."
            )
        if lone := _in_words(tally, [_LONE]):
            notes.append(f"Counted as people: {lone[0]}. If those are headings, remove them.")
        return notes

    def unmentioned(self, tally: Tally) -> list[str]:
        """In words, the rows that were left out and that `notes` passes over."""
        return _in_words(tally, [EMPTY, _REPEAT]) if self.by_hand else []


def _in_words(tally: Tally, kinds: Iterable[str]) -> list[str]:
    return [words for kind in kinds for words in count_rows(tally[kind], kind)]


class _Pass:
    """One reading of a file from its top."""

    def __init__(self, sieve: Sieve, totals: Collection[Group] = ()) -> None:
        self.sieve, self.totals, self.tally = sieve, totals, Tally()
        self.headers, self.saw_labels = [sieve.header], False
        self.usual, self.seen = Usual(sieve.header[:_MOST_JUDGED_COLUMNS]), 0
        #: The row above the current stretch, and the last row above it that is not empty.
        self.below_gap, self.above = False, Row()

    def people(self, stretches: Iterable[list[pa.Array]]) -> Iterator[Stretch]:
        tidied = (self._tidied(cells) for cells in stretches if len(cells[0]))
        if len(self.sieve.header) < 2:  # In a single column, a blank is a missing value.
            yield from tidied
            return
        for number, stretch in enumerate(chain(_top(tidied), tidied)):
            stray = self._stray(stretch, is_top=number == 0)
            if stray.any() and not self.sieve.drops_none:
                stretch = [column.take(np.flatnonzero(~stray)) for column in stretch]
            if length(stretch):
                yield stretch

    def _tidied(self, cells: list[pa.Array]) -> Stretch:
        columns = [Coded.of(column) for column in cells]
        longest = max(pc.max(pc.utf8_length(column.values)).as_py() for column in columns)
        limits.check_cell(longest, self.sieve.source)
        return [column.respelt(cleaning.tidy(column.values)) for column in columns]

    def _stray(self, stretch: Stretch, is_top: bool) -> np.ndarray:
        stray = np.zeros(length(stretch), bool)

        def mark(kind: str, rows: np.ndarray) -> None:
            before = int(stray.sum())
            stray[rows] = True
            if (count := int(stray.sum()) - before) == 0:
                return
            self.tally[kind] += count
            if self.sieve.drops_none and kind not in (EMPTY, _REMARK):
                raise InputError(
                    f"{self.sieve.source} seems to have a row {kind}. {NO_GUESSES} Remove it."
                )

        mark(EMPTY, empty := self._empty(stretch))
        repeats = self._repeats(stretch, self.sieve.header) & ~empty
        mark(_REPEAT, repeats)
        self._refuse_bad_joins(stretch, repeats, empty)
        judged = stretch[:_MOST_JUDGED_COLUMNS]
        if is_top:
            mark(_SECOND_HEADER, self._second_headers(stretch, stray))
        for header in self.headers[1:]:
            mark(_SECOND_HEADER, self._repeats(stretch, header))
        labelled = labelled_rows(stretch)
        self.saw_labels |= any(not stray[rows].all() for rows in labelled.values())
        may_be_totals = np.zeros(len(stray), bool)
        for group, rows in labelled.items():
            may_be_totals[rows] = True
            if group in self.totals:
                mark(_TOTALS, rows)
        after_gap = np.append(self.below_gap, empty)
        self.below_gap = bool(after_gap[-1])
        self._refuse_headings(judged, ~stray, may_be_totals, after_gap)
        mark(_REMARK, self._remarks(stretch, ~stray & ~may_be_totals))
        return stray

    def _empty(self, stretch: Stretch) -> np.ndarray:
        """A saved row number does not fill a row."""
        names, tests = numbered(self.sieve.header), [_spelling("")] * len(stretch)
        if len(names) > 2 and names[0] in unnamed(names):
            tests[0] = partial(matches, pattern=r"\d*")
        return all_passing(stretch, tests)

    def _repeats(self, stretch: Stretch, header: Row) -> np.ndarray:
        names, tests = numbered(self.sieve.header), [_spelling(name) for name in header]
        if len(names) > 2 and names[0] in unnamed(names):
            tests[0] = partial(matches, pattern=rf"\d*|{re.escape(header[0])}")
        return all_passing(stretch, tests)

    def _refuse_bad_joins(self, stretch: Stretch, repeats: np.ndarray, empty: np.ndarray) -> None:
        """A repeated header marks where two exports were joined, or where a second table starts."""
        data = np.flatnonzero(~repeats & ~empty)
        before = np.unique(np.searchsorted(data, np.flatnonzero(repeats))) - 1
        rows = rows_at(stretch, data[before[before >= 0]])
        for row in [self.above, *rows] if -1 in before else rows:
            if label := next(filter(TOTAL.fullmatch, row), None):
                raise InputError(
                    f"In {self.sieve.source}, a row labelled {label!r} stands above a repeat of "
                    "the header. Remove such rows if they hold totals, or the repeated header if "
                    "they are people."
                )
            if filled(row) == 1 and any(map(str.isalpha, row[0])):
                raise InputError(
                    f"In {self.sieve.source}, {a_few(row[:1])} and a repeat of the header seem to "
                    "start a second table. Save each table by itself or, if they are one, remove "
                    "both rows."
                )
        if len(data):
            [self.above] = rows_at(stretch, data[-1:])

    def _second_headers(self, stretch: Stretch, stray: np.ndarray) -> np.ndarray:
        top = np.flatnonzero(~stray[:SAMPLE_ROWS])
        rows = rows_at(stretch[:_MOST_JUDGED_COLUMNS], top)
        header = self.sieve.header[:_MOST_JUDGED_COLUMNS]
        found = top[: count_second_headers(header, rows, self.sieve.source)]
        self.headers += rows_at(stretch, found)
        return found

    def _refuse_headings(
        self, stretch: Stretch, is_data: np.ndarray, exempt: np.ndarray, after_gap: np.ndarray
    ) -> None:
        """The first rows show what is usual. Each is judged by those above it, the rest by all."""
        numbers, source = np.flatnonzero(is_data & ~exempt), self.sieve.source
        first = numbers[: max(SAMPLE_ROWS - self.seen, 0)]
        rows = zip(first, rows_at(stretch, first), like_the_next(stretch, first), strict=True)
        for number, row, is_like_next in rows:
            if self.seen and not is_like_next:
                self.usual.refuse_headings(row, after_gap[number] and self.seen >= 5, source)
            self.usual.add(row)
            self.seen += 1
        if len(numbers) > len(first):
            later = self.usual.suspects(stretch, after_gap)
            later = later[is_data[later] & ~exempt[later] & (later >= numbers[len(first)])]
            later = later[~like_the_next(stretch, later)]
            for number, row in zip(later, rows_at(stretch, later), strict=True):
                self.usual.refuse_headings(row, after_gap[number], source)

    def _remarks(self, stretch: Stretch, among: np.ndarray) -> np.ndarray:
        """Rows with only a first cell that reads as a remark. Others may be somebody's id."""
        has_letters = partial(matches, pattern=r"(?s).*\pL.*")
        lone = all_passing(stretch, [has_letters, *[_spelling("")] * (len(stretch) - 1)])
        numbers = np.flatnonzero(lone & among)
        codes, values = stretch[0].take(numbers)
        are_remarks = [
            bool(_REMARK_TEXT.fullmatch(text)) or self.usual.is_foreign_word(0, text)
            for text in values.to_pylist()
        ]
        remarks = numbers[np.array(are_remarks, bool)[codes]]
        if len(stretch) > 2:
            self.tally[_LONE] += len(numbers) - len(remarks)
        return remarks


def _top(stretches: Iterator[Stretch]) -> Iterator[Stretch]:
    """The first stretches as one, with enough rows to show what is usual."""
    held: list[Stretch] = []
    for stretch in stretches:
        held.append(stretch)
        if sum(map(length, held)) >= 2 * SAMPLE_ROWS:
            break
    if len(held) > 1:
        held = [[Coded.joined(own) for own in zip(*held, strict=True)]]
    yield from held


def _spelling(name: str) -> CellTest:
    """Which values are a header's `name`, in any letter case, and spaced in any way."""
    if not name:
        return lambda values: np.array(pc.equal(values, ""), dtype=bool)
    return partial(matches, pattern="(?i)" + r"[\s\pZ]+".join(map(re.escape, name.split())))
