"""The one record that the narrower classes inside a class leave uncovered.

A class is a box: in each column, a run of codes from its first up to its stop.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from anonopt.tables.distinct import first_rows, number_rows
from anonopt.utility.features import Mask

#: A box is not searched if the borders of those inside cut it into more pieces than this.
_MOST_PIECES = 1_000_000
_BOXES_AT_ONCE = 2_000


def left_over(firsts: np.ndarray, stops: np.ndarray, is_asked: Mask) -> np.ndarray:
    """[box, column] -> the codes of the only record that no narrower box covers, or else -1."""
    distinct = number_rows([*firsts.T, *stops.T], len(firsts))
    rows = first_rows(distinct)
    firsts, stops = firsts[rows], stops[rows]
    volumes, found = np.prod(stops - firsts, axis=1, dtype=float), np.full(firsts.shape, -1)
    for outer, inner in _nested(firsts, stops, np.unique(distinct[is_asked])):
        filled = np.bincount(outer, volumes[inner], len(rows))
        for box in np.flatnonzero((filled > 0) & (filled >= volumes - 1)):
            own = np.append(box, inner[slice(*np.searchsorted(outer, [box, box + 1]))])
            found[box] = _only_gap(firsts[own], stops[own])
    return found[distinct]


def _nested(
    firsts: np.ndarray, stops: np.ndarray, asked: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of an `asked` box, in order, and another that lies inside it.

    There are too many pairs to try, so boxes are followed down a trie with a level for each column.
    """
    widths = ((stops - firsts) / stops.max(axis=0)).mean(axis=0)
    trie, nodes, span = [], np.zeros(len(firsts), dtype=np.int64), int(stops.max()) + 1
    for column in np.argsort(widths):
        starts = np.unique(nodes * span + firsts[:, column], return_inverse=True)
        _, boxes, nodes = np.unique(
            starts[1] * span + stops[:, column], return_index=True, return_inverse=True
        )
        trie.append((column, starts[0][starts[1][boxes]], boxes))
    for at in range(0, len(asked), _BOXES_AT_ONCE):
        outer = asked[at : at + _BOXES_AT_ONCE]
        inner = nodes = np.zeros(len(outer), dtype=np.int64)
        for column, keys, boxes in trie:
            low, high = (
                keys.searchsorted(nodes * span + x[outer, column]) for x in (firsts, stops)
            )
            counts = high - low
            nodes = np.repeat(high - counts.cumsum(), counts) + np.arange(counts.sum())
            outer, inner = np.repeat(outer, counts), boxes[nodes]
            fits = stops[inner, column] <= stops[outer, column]
            outer, inner, nodes = outer[fits], inner[fits], nodes[fits]
        yield outer[outer != inner], inner[outer != inner]


def _only_gap(firsts: np.ndarray, stops: np.ndarray) -> list[int] | int:
    """The one record of the first box that is in none of the others, or else -1."""
    borders = [np.union1d(*own) for own in zip(firsts.T, stops.T, strict=True)]
    record = [int(own[0]) for own in borders]
    if any(len(own) == 2 and own[1] - own[0] > 1 for own in borders):
        return -1
    cut = [column for column, own in enumerate(borders) if len(own) > 2]
    shape = [len(borders[column]) - 1 for column in cut]
    if math.prod(shape) > _MOST_PIECES:
        return -1
    is_gap = np.ones(shape, dtype=bool)
    lows, highs = ([borders[n].searchsorted(own[1:, n]) for n in cut] for own in (firsts, stops))
    for low, high in zip(np.transpose(lows).tolist(), np.transpose(highs).tolist(), strict=True):
        is_gap[tuple(map(slice, low, high))] = False
    if is_gap.sum() != 1:
        return -1
    for column, piece in zip(cut, np.argwhere(is_gap)[0], strict=True):
        record[column], stop = borders[column][piece : piece + 2]
        if stop - record[column] > 1:
            return -1
    return record
