"""A row goes to the narrowest class that fits it, so a class holds what those inside it leave."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from anonopt.attacks.scene import Column, Pairs, Scene
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.vectors import Flags, Rows

#: So many possible records are tried in all, those of the narrowest classes first.
_MOST_RECORDS = 1_000_000


def last_records(scene: Scene) -> tuple[Rows, Rows]:
    """The classes that cover just one record, held or not, that no class inside them covers; and
    those records, with a row for each column."""
    columns, count = scene.columns, len(scene.sizes)
    volumes = np.ones(count)
    for column in columns:
        widths = column.total(np.ones(column.domain.size))
        volumes *= np.where(column.is_unread, np.nan, widths)[column.labels]
    corners = scene.covering(np.array([own.firsts[own.labels] for own in columns]))
    nested = np.array([corners.records, corners.classes])
    nested = nested[:, volumes[nested[0]] < volumes[nested[1]]]
    for column in columns:
        nested = nested[:, _lie_within(column, *column.labels[nested])]
    is_filled = np.bincount(nested[1], volumes[nested[0]], count) >= np.maximum(volumes - 1, 1)
    inner, outer = nested[:, is_filled[nested[1]]]
    inside = csr_array((np.ones(len(inner)), (inner, outer)), shape=(count, count))

    def left(pairs: Pairs, records: int) -> csr_array:
        entries = np.ones(len(pairs.records)), (pairs.records, pairs.classes)
        covered = csr_array(entries, shape=(records, count))
        return covered > covered @ inside

    # Nearly every class leaves two of the people over, which saves trying all of its records.
    distinct = first_rows(number_rows([own.values for own in columns], len(scene.members)))
    is_asked = is_filled & (left(scene.pairs, len(scene.members))[distinct].sum(axis=0) < 2)
    classes = np.flatnonzero(is_asked)[np.argsort(volumes[is_asked], kind="stable")]
    classes = classes[np.cumsum(volumes[classes]) <= _MOST_RECORDS]
    records = np.empty((0, len(classes)), dtype=np.intp)
    for column in columns:
        owners, values = _values_under(column, column.labels[classes])
        classes, records = classes[owners], np.vstack([records[:, owners], values])
    record, by = left(scene.covering(records), len(classes)).nonzero()
    record = record[by == classes[record]]
    record = record[np.bincount(classes[record])[classes[record]] == 1]
    return classes[record], records[:, record]


def _lie_within(column: Column, inner: Rows, outer: Rows) -> Flags:
    """Whether each run of an `inner` label lies in one run of the `outer` label beside it."""
    span, ends, own = column.domain.size + 1, column.runs.tocoo(), column.runs[inner].tocoo()
    edges = ends.row.astype(np.int64) * span + ends.col
    sought = outer[own.row].astype(np.int64) * span + own.col
    first, last = edges.searchsorted(sought[::2], "right"), edges.searchsorted(sought[1::2])
    return np.bincount(own.row[::2], (first != last) | (first % 2 == 0), len(inner)) == 0


def _values_under(column: Column, labels: Rows) -> tuple[Rows, Rows]:
    """Each label's place among `labels`, with each value that it covers."""
    edges = column.runs[labels].tocoo()
    stops, widths = edges.col[1::2], edges.col[1::2] - edges.col[::2]
    values = np.repeat(stops - np.cumsum(widths), widths) + np.arange(widths.sum())
    return np.repeat(edges.row[::2], widths), values
