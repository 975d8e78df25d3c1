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
from anonopt.tables.values import is_missing
from anonopt.tables.vectors import Flags, Floats, Rows

#: For each column, the values under each label that cannot be read from its text.
Definitions = Mapping[str, Mapping[str, Sequence[str]]]

#: A rule that is right this often counts as knowledge; below that, it is a guess.
SURE = 0.99

# Records times classes that are compared at once, at one bit each.
_BLOCK = 2**27
_MOST_RUNS = 200
#: Labels are taken to be true if members account for this share of the rows.
TRUE_SHARE = 0.95


class Column:
    """One quasi-identifier: each record's value, each class's label, and what the labels say.

    runs:    a row per label, which is +1 where a run of its values stops and -1 where one starts
    named:   a row per label, with the values that it spells out, or both if it covers just two
    ends:    the same, if a set stands for a range: its first and last members, and missing markers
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
        self.named = self.ends = _rows_of(named, domain.size)
        if any(len(own) > 2 for own in named):
            is_marker = is_missing(domain.texts)
            ends = [
                _ends(reading.named, is_marker) if len(own) > 2 else own
                for reading, own in zip(readings, named, strict=True)
            ]
            self.ends = _rows_of(ends, domain.size)
        self.firsts = np.array([own[0] if own else domain.size for own in edges])
        self.stops = np.array([own[-1] if own else 0 for own in edges])

    def total(self, by_value: Floats) -> Floats:
        """For each label, the sum over the values that it covers."""
        sums = np.cumsum(by_value, axis=0)
        return self.runs @ np.concatenate([np.zeros_like(sums[:1]), sums])

    def spread(self, sizes: Rows) -> Floats:
        """For each value, its rows if each label's were spread evenly over what it covers."""
        each = np.bincount(self.labels, sizes) / np.maximum(
            self.total(np.ones(self.domain.size)), 1
        )
        return np.maximum(-np.cumsum(each @ self.runs)[:-1], 0)

    def bins(self, sizes: Rows, most: int) -> Rows:
        """Each value's bin. Among more than `most` values, neighbours share one by their rows."""
        if self.domain.size <= most:
            return np.arange(self.domain.size)
        held = self.spread(sizes) + 0.5
        middles = (np.cumsum(held) - held / 2) / held.sum()
        return np.unique((middles * most).astype(int), return_inverse=True)[1]

    def cover(self, labels: Rows, bins: Rows) -> Floats:
        """The share of each bin that each label covers. No label is taken to be impossible."""
        labels, label_of = np.unique(labels, return_inverse=True)
        runs, widths = self.runs[labels], np.bincount(bins)
        edges = np.unique(runs.indices)
        below = np.clip((edges[:, None] - np.cumsum(widths)) / widths + 1, 0, 1)
        return (runs[:, edges] @ below + 1e-9)[label_of]

    def draw_in(self, labels: Rows, bins: Rows, chosen: Rows, rng: np.random.Generator) -> Rows:
        """A value of each `chosen` bin: one that the label beside it covers, if there is any."""
        low, high = bins.searchsorted(chosen), bins.searchsorted(chosen, "right")
        # With the labels' runs laid end to end, `passed` counts the values up to each edge.
        span, ends = self.domain.size + 1, self.runs.tocoo()
        edges = np.r_[-1, ends.row.astype(np.int64) * span + ends.col]
        passed = np.r_[0, np.cumsum(np.diff(edges) * (ends.data > 0))]
        first, last = np.interp(labels * span + np.array([low, high]), edges, passed).astype(int)
        ranks = rng.integers(first, np.maximum(last, first + 1))
        runs = passed.searchsorted(ranks, "right") - 1
        values = edges[runs] + ranks - passed[runs] - labels * span
        return np.where(last > first, values, rng.integers(low, high))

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

    def is_off_scale(self, sizes: Rows) -> bool:
        """Whether nearly all rows show a number on one side of nearly all of the people's."""
        held, is_number = self.domain.positions, ~np.isnan(self.positions[self.labels])
        if not len(held) or sizes[is_number].sum() < sizes.sum() / 2:
            return False
        shown = np.repeat(self.positions[self.labels], sizes * is_number)
        # By people and by distinct values, so that the means of a column of mostly zeros pass.
        ends = [
            np.quantile(own, [0.02, 0.98], method="nearest")
            for own in (held, held[self.values[self.values < len(held)]])
        ]
        low, high = np.min(ends), np.max(ends)
        return bool(max((shown < low).mean(), (shown > high).mean()) > 0.8)

    def mentions(self, sizes: Rows) -> Floats:
        """For each value, the rows that show it, and the wider labels of classes that name it."""
        rows, classes = (np.bincount(self.labels, own) for own in (sizes, None))
        shown = ~self.is_wide & ~self.is_unread & (self.stops > 0)
        return np.bincount(self.firsts[shown], rows[shown], self.domain.size) + classes @ self.named

    def bits(self, values: Rows, classes: Rows) -> np.ndarray:
        """For each of the values, a bit for each of the classes whose label covers it."""
        values, value_of = np.unique(values, return_inverse=True)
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

    def shared(self, claims: Floats) -> Floats:
        """Each record is shared among its classes, in proportion to the pairs' `claims`."""
        return claims / np.bincount(self.records, claims)[self.records]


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
        values = np.array([own.values for own in self.columns], dtype=np.intp)
        self.pairs = self.covering(values.reshape(-1, len(holders)))
        for column in self.columns:
            # A tight range of ordered levels lists those between its ends too, held or not.
            if (
                column.ends.nnz < column.named.nnz
                and not self._are_held(column, column.named)
                and self._are_held(column, column.ends)
            ):
                column.named = column.ends

    def holders(self, column: Column, people: Rows, classes: Rows, values: Rows) -> Rows:
        """How many of the `people` each of the classes covers who hold the value beside it."""
        records, shape = self.pairs.records, (len(self.sizes), column.domain.size)
        counts = csr_array((people[records], (self.pairs.classes, column.values[records])), shape)
        return counts[classes, values] if len(classes) else classes

    def _are_held(self, column: Column, named: csr_array) -> bool:
        classes = np.flatnonzero(~column.is_pair[column.labels])
        entries = named[column.labels[classes]].tocoo()
        held = self.holders(column, self.members, classes[entries.row], entries.col)
        return bool((held > 0).mean() >= SURE)

    def covering(self, values: Rows) -> Pairs:
        """The classes that cover any records, whose `values` have a row for each column."""
        blocks = self._covering(values, np.arange(values.shape[1]), np.arange(len(self.sizes)))
        return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))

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

    def _covering(self, values: Rows, records: Rows, classes: Rows) -> Iterator[tuple[Rows, Rows]]:
        """A large table is halved, and each half compared with the classes that reach into it."""
        if len(records) * len(classes) > _BLOCK and len(records) > 1:
            splits = (
                self._halves(column, own, records, classes)
                for column, own in zip(self.columns, values, strict=True)
            )
            for half in min(splits, key=lambda halves: sum(len(own) for _, own in halves)):
                yield from self._covering(values, *half)
            return
        bits = np.full((len(records), -(-len(classes) // 64)), ~np.uint64(0))
        for column, own in zip(self.columns, values, strict=True):
            bits &= column.bits(own[records], classes)
        if not self.columns:
            bits &= np.uint64(1)
        record, word = np.nonzero(bits)
        octets = bits[record, word].astype("<u8").view(np.uint8)
        entry, bit = np.divmod(np.flatnonzero(np.unpackbits(octets, bitorder="little")), 64)
        yield records[record[entry]], classes[word[entry] * 64 + bit]

    @staticmethod
    def _halves(
        column: Column, values: Rows, records: Rows, classes: Rows
    ) -> list[tuple[Rows, Rows]]:
        labels, halves = column.labels[classes], []
        for half in np.array_split(records[np.argsort(values[records], kind="stable")], 2):
            low, high = values[half[[0, -1]]]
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


def _ends(listed: Sequence[int], is_marker: Flags) -> list[int]:
    levels = [value for value in listed if not is_marker[value]]
    return sorted({*levels[:1], *levels[-1:], *(value for value in listed if is_marker[value])})


def _numbered(columns: Sequence[Rows], rows: int) -> tuple[Rows, Rows]:
    """A number for each distinct row, and the first row that has each number."""
    numbers = number_rows(columns, rows)
    return numbers, first_rows(numbers)


def _rows_of(entries: Sequence[Sequence[int]], width: int) -> csr_array:
    flat = np.array([entry for own in entries for entry in own], dtype=np.int64)
    starts = np.cumsum([0, *map(len, entries)])
    return csr_array((np.ones(len(flat)), flat, starts), shape=(len(entries), width))
