"""Score an assignment of rows to classes as it would be published: equal labels are one class."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.kernels.chance import scramble
from anonopt.kernels.compiling import inner
from anonopt.kernels.references import wide
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.columns import MOST_MEMBERS
from anonopt.operators.generalization.counting import sort_by_group
from anonopt.operators.generalization.local.boxes import common_level
from anonopt.operators.generalization.local.gate import Gate, admitted
from anonopt.operators.generalization.local.prices import Prices
from anonopt.utility.features import Codes, Floats


class PartitionScore(NamedTuple):
    """
    classes:    [row] -> its class, numbered from 0 with no gaps, or -1
    price:      summed over the published rows, each by its worth
    squares:    the sum of the squared class sizes
    explained:  the share of the signal's variance that lies between classes
    blank:      published rows that have the widest label in every column
    risk:       the sum over published rows of one over their class's people; infinite if any
                class fails the requirement
    """

    classes: Codes
    suppressed: int
    price: float
    squares: float
    explained: float
    blank: int
    risk: float


def gather(groups: Codes) -> tuple[Slots, Slots]:
    """`members[starts[g] : starts[g + 1]]` are the rows of group g. Those of -1 come before all."""
    count = int(groups.max(initial=-1)) + 2
    starts, members = np.empty(count + 2, np.int64), np.empty(len(groups), np.int64)
    sort_by_group((groups + 1).astype(np.uint32), count, starts, members)
    return starts[1:-1], members


def score_partition(prices: Prices, gate: Gate, classes: Codes) -> PartitionScore:
    starts, members = gather(classes)
    sizes = np.diff(starts)
    price, keys = np.zeros(len(sizes)), np.zeros(len(sizes), np.uint64)
    is_blank, seen = np.ones(len(sizes), bool), np.empty(len(prices.label_cost), np.int64)
    lone = np.full(len(sizes), -1.0)
    _label(prices, gate.rows.codes, starts, members, seen, price, lone, keys, is_blank)
    price += np.maximum(lone, 0.0)
    worth = gate.rows.worth if len(gate.rows.worth) else None
    cost = float((price * np.bincount(classes + 1, worth)[1:]).sum())
    # Should two keys ever collide, their classes merge: that is safe, as a union stays valid.
    merged = np.full(len(sizes) + 1, -1, dtype=np.int32)
    merged[:-1][sizes > 0] = pd.factorize(keys[sizes > 0])[0]
    classes = merged[classes]
    starts, members = gather(classes)
    totals = np.diff(starts).astype(float)
    worths = totals if worth is None else np.bincount(classes + 1, worth)[1:]
    sums = [np.bincount(classes + 1, weights=signal)[1:] for signal in gate.rows.signal.T]
    return PartitionScore(
        classes,
        int(starts[0]),
        cost,
        float((totals**2).sum()),
        sum(float((own**2 / worths).sum()) for own in sums),
        int(sizes[is_blank].sum()),
        _risk(gate, starts, members),
    )


@inner
def _label(
    prices: Prices,
    codes: NDArray[np.uint32],
    starts: Slots,
    members: Slots,
    seen: Slots,
    price: Floats,
    lone: Floats,
    keys: NDArray[np.uint64],
    is_blank: NDArray[np.bool_],
) -> None:
    """Per class: the price of its labels, a hash of them, and whether all are the widest.

    `lone` becomes the surcharge of a class's only wide label: 0 with several, and -1 with none.
    """
    seen[:] = -1
    for place in range(len(prices.columns)):
        start, values = prices.columns[place].start, prices.columns[place].values
        for number in range(len(price)):
            low, high, distinct, key = values, -1, 0, np.uint64(0)
            for row in members[starts[number] : starts[number + 1]]:
                code = wide(codes[place, row])
                low, high = min(low, code), max(high, code)
                if place >= prices.ranges and seen[start + code] != number:
                    seen[start + code] = number
                    distinct += 1
                    key += scramble(np.uint64(code + 1))
            if high < 0:
                continue
            if place < prices.trees:
                node = prices.nodes[start + low, common_level(prices.nodes, start + low, high)]
                low, high = node.first, node.last
                price[number] += node.price
                if low < high:
                    lone[number] = prices.columns[place].lone if lone[number] < 0 else 0.0
            elif place < prices.ranges:
                price[number] += prices.label_cost[start + high] - prices.label_cost[start + low]
            else:
                price[number] += prices.label_cost[start + distinct - 1]
            if place < prices.ranges:
                key, distinct = np.uint64(low * values + high), high - low + 1
            elif distinct > MOST_MEMBERS:
                key, distinct = np.uint64(0), values
            is_blank[number] &= distinct == values and not prices.trees <= place < prices.ranges
            keys[number] = scramble(keys[number]) + key


@inner
def _risk(gate: Gate, starts: Slots, members: Slots) -> float:
    risk = 0.0
    for number in range(len(starts) - 1):
        own = members[starts[number] : starts[number + 1]]
        risk += len(own) / admitted(gate, own)
    return risk
