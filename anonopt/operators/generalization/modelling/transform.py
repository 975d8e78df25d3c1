"""Give any rows the cells of a release. No class is counted, so the result is not a release."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.hierarchy.covers import Domain, Run, definitions, merged
from anonopt.hierarchy.labels import ROOT
from anonopt.operators.generalization.clusters.axes import nearest_means
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Labels, Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.pseudonyms import pseudonymize
from anonopt.operators.generalization.surveys.date_order import DateOrder
from anonopt.tables import find_columns, is_missing
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.utility.features import Feature, Floats, Mask

Integers = NDArray[np.intp]

#: How many of the nearest published rows a new row may take its class from.
CANDIDATES = 8
# A neighbour may be this share further away than the nearest, which keeps wide tables quick.
_SLACK = 0.5


@dataclass(frozen=True)
class Labeller:
    """`table` is the release before `order` has narrowed it: a row for each kept one."""

    problem: Problem
    recoded: Recoded
    table: pd.DataFrame
    is_local: bool
    key: bytes = field(repr=False)
    order: DateOrder

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` is text. Of the release's columns, it needs only the quasi-identifiers."""
        problem = self.problem
        find_columns(problem.qi, rows)
        cells = {name: rows[name] for name in problem.published if name in rows}
        for name in cells.keys() & problem.pseudonyms:
            cells[name] = pseudonymize(rows[name], self.key)
        if rows.empty:
            return pd.DataFrame(cells)
        for block in self.recoded.blocks:
            if block.keys() & cells.keys():
                find_columns(list(block), rows)
                cells |= nearest_means(problem, block, rows)
        if not self.recoded.labels:
            return pd.DataFrame(cells)
        covers = [
            _Cover(column, self.recoded, rows[column.name], self.is_local)
            for column in problem.columns
        ]
        models = self._models(covers) if self.is_local or problem.averages else None
        for name, cover in zip(problem.qi, covers, strict=True):
            shown = cover.shown_by
            if models is not None and name in problem.averages:
                shown = models
            elif models is not None and self.is_local:
                shown = np.where(cover.holds(models), models, shown)
            published = self.table[name].iloc[shown].astype("str").set_axis(rows.index)
            cells[name] = published.where(shown >= 0, rows[name] if cover.is_exact else ROOT)
        return self.order.narrowed_for(rows, pd.DataFrame(cells))

    def _models(self, covers: Sequence[_Cover]) -> Integers:
        """For each new row, a published row near it whose labels cover the most of its cells."""
        from scipy.spatial import KDTree

        pairs = [cover.coordinates(by_label=not self.is_local) for cover in covers]
        published, new = (np.column_stack(part) for part in zip(*pairs, strict=True))
        distinct = first_rows(
            number_rows((pd.factorize(x)[0] for x in published.T), len(published))
        )
        ranks = range(1, min(CANDIDATES, len(distinct)) + 1)
        near = distinct[KDTree(published[distinct]).query(new, list(ranks), _SLACK)[1]]
        covered = [np.sum([cover.holds(rows) for cover in covers], axis=0) for rows in near.T]
        return near[np.arange(len(near)), np.argmax(covered, axis=0)]


class _Cover:
    """Which labels of one column are true of which new cells.

    A value under one of the plan's groups has its code as its place. Any other is placed after
    those, and is under the labels that a reader of the release would take to cover it.

    shown_by:  per new cell, a published row with the tightest label that is true of it, or -1
    is_exact:  whether the column was published unchanged
    """

    def __init__(self, column: Column, recoded: Recoded, cells: pd.Series, is_local: bool) -> None:
        self._column, self._labels, self._kept = column, recoded.labels[column.name], recoded.kept
        values, labels = column.feature.values, self._labels
        self.is_exact = bool((labels.covered == 1).all()) and set(labels.texts) <= set(values)
        cells = _with_known_gaps(cells, column.feature)
        self._domain = Domain(column.name, pd.concat([pd.Series(values), cells]), column.schema)
        self._size = len(values) + self._domain.size
        runs = [_runs(members) for members in labels.members]
        is_grouped = _tightest(runs, labels, np.arange(len(values))) >= 0
        codes = pd.Index(values).get_indexer(cells)
        is_new = (codes < 0) | ~is_grouped[codes]
        self._places = np.where(is_new, len(values) + self._domain.codes[len(values) :], codes)
        if is_new.any():
            runs = [[*own, *read] for own, read in zip(runs, self._read_runs(), strict=True)]
        ends = [label * self._size + np.ravel(own) for label, own in enumerate(runs)]
        self._ends = np.concatenate(ends)
        firsts = np.append(np.unique(labels.codes, return_index=True)[1], -1)
        self.shown_by = firsts[_tightest(runs, labels, self._places)]
        if not is_local:  # Rounded labels may overlap, but a published value has just one.
            own = np.full(len(values) + 1, -1)
            own[column.feature.codes[recoded.kept]] = np.arange(len(labels.codes))
            self.shown_by = np.where(own[codes] >= 0, own[codes], self.shown_by)

    def holds(self, published: Integers) -> Mask:
        """Whether the label of each of these published rows is true of the new cell beside it."""
        keys = self._labels.codes[published].astype(np.int64) * self._size + self._places
        return np.searchsorted(self._ends, keys, side="right") % 2 == 1

    def coordinates(self, *, by_label: bool) -> tuple[Floats, Floats]:
        """Where the published rows lie along this column, and where the new ones do.

        Numbers and dates lie from 0 to 1, by rank. Any other value is at least 1 from the rest.
        """
        feature, domain = self._column.feature, self._domain
        old, new = np.split(domain.codes, [len(feature.values)])
        counts = np.bincount(old, feature.counts, domain.size)
        along = (np.cumsum(counts) - counts / 2) / counts.sum()
        along[len(domain.positions) :] = 2 + np.arange(domain.size - len(domain.positions))
        published = along[old[feature.codes[self._kept]]]
        if not by_label:
            return published, along[new]
        codes = self._labels.codes
        centres = (np.bincount(codes, published) / np.bincount(codes))[codes]
        return centres, np.where(self.shown_by >= 0, centres[self.shown_by], along[new])

    def _read_runs(self) -> Iterator[list[Run]]:
        name, tree, first = (
            self._column.name,
            self._column.hierarchy,
            len(self._column.feature.values),
        )
        # A built tree's labels spell what they cover, which is more than the leaves under them.
        words = definitions({name: tree})[name] if tree and not tree.built else {}
        words.pop(ROOT, None)
        for text in self._labels.texts:
            reading = self._domain.read(text, words)
            yield [(first + start, first + stop) for start, stop in reading.runs] if reading else []


def _with_known_gaps(cells: pd.Series, feature: Feature) -> pd.Series:
    """A new marker for a gap becomes the table's commonest: pandas reads a file's NA as blank."""
    gaps = feature.counts * is_missing(feature.values)
    if not gaps.any():
        return cells
    return cells.mask(
        is_missing(cells) & ~cells.isin(feature.values), feature.values[gaps.argmax()]
    )


def _runs(members: Sequence[int]) -> list[Run]:
    if isinstance(members, range):
        return [(members.start, members.stop)]
    return merged((code, code + 1) for code in members)


def _tightest(runs: Sequence[Sequence[Run]], labels: Labels, places: Integers) -> Integers:
    """For each place, the label that covers it and the fewest values besides, or -1."""
    distinct, inverse = np.unique(places, return_inverse=True)
    found = np.full(len(distinct), -1)
    # A set with unnamed members counts as covering everything, but is tighter than `*`.
    widths = np.array([len(members) for members in labels.members]), labels.covered
    for label in np.lexsort(widths)[::-1]:
        for start, stop in np.searchsorted(distinct, runs[label]):
            found[start:stop] = label
    return found[inverse]
