"""A release beside the people who are attacked: its classes, and which of them cover whom."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from anonopt.hierarchy.covers import Domain, Reading, merged
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.vectors import Flags, Floats, Rows

#: For each column, the values under each label that cannot be read from its text.
Definitions = Mapping[str, Mapping[str, Sequence[str]]]

# Records times classes that are compared at once, at one bit each.
_BLOCK = 2**27
_MOST_RUNS = 200


class Column:
    """One quasi-identifier: each record's value, each class's label, and what the labels say.

    runs:    a row per label, which is +1 where a run of its values stops and -1 where one starts
    named:   a row per label, with the values that it spells out, or both if it covers just two
    unread:  the labels that mean nothing here. They are taken to cover every value
    """

    def __init__(
        self, domain: Domain, values: Rows, cells: pd.Series, defined: Mapping[str, Sequence[str]]
    ) -> None:
        self.domain, self.values = domain, values
        self.labels, texts = pd.factorize(cells)
        found = [domain.read(text, defined) for text in texts]
        self.is_unread = np.array([reading is None for reading in found])
        self.unread = list(texts[self.is_unread])
        readings = [reading or Reading([(0, domain.size)], is_wide=True) for reading in found]
        _fill_pools(readings, domain.size)
        self.is_wide = np.array([reading.is_wide for reading in readings]) & ~self.is_unread
        self.positions = np.array([reading.position for reading in readings])
        edges = [[edge for run in reading.runs for edge in run] for reading in readings]
        self.runs = _rows_of(edges, domain.size + 1)
        self.runs.data[::2] = -1
        self.is_pair = self.is_wide & (self.total(np.ones(domain.size)) == 2)
        named = [
            [own[0], own[-1] - 1] if is_pair else sorted(set(reading.named))
            for reading, own, is_pair in zip(readings, edges, self.is_pair, strict=True)
        ]
        self.named = _rows_of(named, domain.size)
        self.firsts = np.array([own[0] if own else domain.size for own in edges])
        self.stops = np.array([own[-1] if own else 0 for own in edges])

    def total(self, by_value: Floats) -> Floats:
        """For each label, the sum over the values that it covers."""
        sums = np.cumsum(by_value, axis=0)
        return self.runs @ np.concatenate([np.zeros_like(sums[:1]), sums])

    def names(self, labels: Rows, values: Rows) -> Flags:
        """Whether each label spells out the value beside it."""
        if not self.named.nnz or not len(labels):
            return np.zeros(len(labels), dtype=bool)
        return self.named[labels, values] > 0

    def places(self) -> Rows:
        """For each label of one value, that value or the next that anybody holds; else -1."""
        is_number = ~np.isnan(self.positions)
        places = np.where(
            is_number, self.domain.positions.searchsorted(self.positions), self.firsts
        )
        return np.where(self.is_wide | self.is_unread, -1, places)

    def mentions(self, sizes: Rows) -> Floats:
        """For each value, the rows that show it, and the wider labels of classes that name it."""
        rows, classes = (np.bincount(self.labels, own) for own in (sizes, None))
        shown = ~self.is_wide & ~self.is_unread & (self.stops > 0)
        return np.bincount(self.firsts[shown], rows[shown], self.domain.size) + classes @ self.named

    def bits(self, records: Rows, classes: Rows) -> np.ndarray:
        """For each of the records, a bit for each of the classes whose label covers its value."""
        values, value_of = np.unique(self.values[records], return_inverse=True)
        edges = self.runs[self.labels[classes]].tocoo()
        bits = np.zeros((len(values) + 1, -(-len(classes) // 64)), np.uint64)
        place = values.searchsorted(edges.col), edges.row // 64
        np.bitwise_xor.at(bits, place, np.uint64(1) << (edges.row % 64).astype(np.uint64))
        return np.bitwise_xor.accumulate(bits)[value_of]


@dataclass(frozen=True)
class Pairs:
    """Each record with each class that covers it."""

    records: Rows
    classes: Rows


class Scene:
    """People with equal quasi-identifiers are one record, and rows with equal labels one class.

    record_of:         each row's record; the members come first
    is_scored:         one row of each person, since a person's rows are no independent trials
    members, others:   how many of each hold each record
    class_of, sizes:   each published row's class, and each class's rows
    """

    def __init__(
        self,
        release: pd.DataFrame,
        known: Sequence[Domain],
        is_member: Flags,
        definitions: Definitions,
        is_scored: Flags,
    ) -> None:
        self.is_member, self.is_scored = is_member, is_scored
        self.record_of, holders = _numbered([own.codes for own in known], len(is_member))
        self.members, self.others = (
            np.bincount(self.record_of[own], minlength=len(holders))
            for own in (is_member, ~is_member)
        )
        shown = {own.name: own for own in known if own.name in release}
        cells = [pd.factorize(release[name])[0] for name in shown]
        self.class_of, firsts = _numbered(cells, len(release))
        self.sizes = np.bincount(self.class_of)
        self.columns = [
            Column(own, own.codes[holders], release[name].iloc[firsts], definitions.get(name, {}))
            for name, own in shown.items()
        ]
        blocks = list(self._covering(np.arange(len(holders)), np.arange(len(firsts))))
        self.pairs = Pairs(*map(np.concatenate, zip(*blocks, strict=True)))

    def scored(self, asked: Flags) -> Flags:
        """The rows on which an attack is judged, if it looked at the `asked` records."""
        return asked[self.record_of] & self.is_scored

    def by_record(self, by_pair: Floats | None = None) -> Floats:
        return np.bincount(self.pairs.records, by_pair, len(self.members))

    def by_class(self, by_pair: Floats | None = None) -> Floats:
        return np.bincount(self.pairs.classes, by_pair, len(self.sizes))

    def links(self, by_pair: Floats | None = None) -> csr_array:
        """The pairs as a matrix of records by classes."""
        entries = np.ones(len(self.pairs.records)) if by_pair is None else by_pair
        shape = len(self.members), len(self.sizes)
        return csr_array((entries, (self.pairs.records, self.pairs.classes)), shape=shape)

    @cached_property
    def covered_share(self) -> float:
        """The share of published rows that members can account for: 1, if labels are true."""
        covered = self.by_class(self.members[self.pairs.records])
        return float(np.minimum(covered, self.sizes).sum() / self.sizes.sum())

    def _covering(self, records: Rows, classes: Rows) -> Iterator[tuple[Rows, Rows]]:
        """A large table is halved, and each half compared with the classes that reach into it."""
        if len(records) * len(classes) > _BLOCK and len(records) > 1:
            splits = (self._halves(column, records, classes) for column in self.columns)
            for half in min(splits, key=lambda halves: sum(len(own) for _, own in halves)):
                yield from self._covering(*half)
            return
        bits = np.full((len(records), -(-len(classes) // 64)), ~np.uint64(0))
        for column in self.columns:
            bits &= column.bits(records, classes)
        if not self.columns:
            bits &= np.uint64(1)
        record, word = np.nonzero(bits)
        octets = bits[record, word].astype("<u8").view(np.uint8)
        entry, bit = np.divmod(np.flatnonzero(np.unpackbits(octets, bitorder="little")), 64)
        yield records[record[entry]], classes[word[entry] * 64 + bit]

    @staticmethod
    def _halves(column: Column, records: Rows, classes: Rows) -> list[tuple[Rows, Rows]]:
        labels, halves = column.labels[classes], []
        for half in np.array_split(records[np.argsort(column.values[records], kind="stable")], 2):
            low, high = column.values[half[[0, -1]]]
            reach = (column.firsts[labels] <= high) & (column.stops[labels] > low)
            halves.append((half, classes[reach]))
        return halves


def _fill_pools(readings: Sequence[Reading], size: int) -> None:
    """`{a|*}` also covers the values that are too rare to name: those that no label shows."""
    if not any(reading.is_pooled for reading in readings):
        return
    is_rare = np.ones(size, dtype=bool)
    for reading in readings:
        is_rare[reading.named if reading.is_wide else [start for start, _ in reading.runs]] = False
    rare = merged((value, value + 1) for value in np.flatnonzero(is_rare).tolist())
    for reading in readings:
        if reading.is_pooled:
            reading.runs = merged(reading.runs + rare) if len(rare) <= _MOST_RUNS else [(0, size)]


def _numbered(columns: Sequence[Rows], rows: int) -> tuple[Rows, Rows]:
    """A number for each distinct row, and the first row that has each number."""
    numbers = number_rows(columns, rows)
    return numbers, first_rows(numbers)


def _rows_of(entries: Sequence[Sequence[int]], width: int) -> csr_array:
    flat = np.array([entry for own in entries for entry in own], dtype=np.int64)
    starts = np.cumsum([0, *map(len, entries)])
    return csr_array((np.ones(len(flat)), flat, starts), shape=(len(entries), width))
