"""From a whole table to its first classes. A row's class is a number, or -1 if it is suppressed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from anonopt.kernels.compiling import inner
from anonopt.operators.generalization import checks
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.local.gate import Gate, admitted
from anonopt.operators.generalization.local.prices import Prices
from anonopt.operators.generalization.local.splitting import Bench, new_bench, split_fully
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules, compares_with_whole
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Codes, Floats

#: A root that fails is shortened by about this share at a time.
TRIM = 1 / 256


def line_up(columns: Sequence[Column], rows: Rows, rules: Rules, seed: int) -> tuple[Slots, Slots]:
    """The rows in order of their roots, and each root's size.

    A root is the rows that may share a class under the greatest levels. Within it the order is
    random, since the file's may follow the target, except that rows of common sensitive values
    come last: those are the ones to suppress when a root is not diverse enough.
    """
    count = len(rows.weight)
    order = np.random.default_rng(seed).permutation(count)
    tops = (
        c.tree.node_of[c.ceiling][c.feature.codes] for c in columns if c.kind == "tree" and c.tree
    )
    roots, turn = number_rows(tops, count)[order], np.zeros(count, np.int64)
    for column in np.unique(rules.models[:, 1]).astype(int):
        slots = pd.Series(rows.tallied[column, order])
        turn = np.maximum(turn, slots.groupby([roots, slots]).cumcount().where(slots >= 0, 0))
    return order[np.lexsort((turn, roots))], np.bincount(roots)


def trim_roots(gate: Gate, order: Slots, sizes: Slots) -> tuple[Slots, Slots]:
    """Shorten each root of `line_up` until it is valid. `gate` learns what is published."""
    while True:
        lengths, kept = sizes.copy(), np.zeros(len(gate.rows.weight), dtype=bool)
        _trim(gate, order, lengths, kept)
        if np.array_equal(lengths, sizes):
            return order, sizes
        order, sizes = order[kept[order]], lengths[lengths > 0]
        # Suppression moves the published table's shares, which may fail further roots.
        if compares_with_whole(gate.rules):
            checks.describe_whole(gate.rules, gate.rows, kept, gate.tally.whole[checks.PUBLISHED])


def split_roots(prices: Prices, gate: Gate, style: Floats, order: Slots, sizes: Slots) -> Codes:
    order, bench, stops = order.copy(), new_bench(prices, len(order)), np.cumsum(sizes)
    bench.stops[stops - sizes] = stops
    classes = np.full(len(gate.rows.weight), -1, dtype=np.int32)
    _split(prices, gate, style, order, bench, classes)
    return classes


@inner
def _trim(gate: Gate, order: Slots, lengths: Slots, kept: np.ndarray) -> None:
    start = 0
    for root in range(len(lengths)):
        size = length = lengths[root]
        while length > 0 and not admitted(gate, order[start : start + length]):
            length = max(length - 1 - int(size * TRIM), 0)
        for row in order[start : start + length]:
            kept[row] = True
        lengths[root], start = length, start + size


@inner
def _split(
    prices: Prices, gate: Gate, style: Floats, order: Slots, bench: Bench, classes: Codes
) -> None:
    split_fully(prices, gate, style, order, bench)
    start, number, stops = 0, 0, bench.stops
    while start < len(order):
        for row in order[start : stops[start]]:
            classes[row] = number
        start, number = stops[start], number + 1
