"""The construction: split a valid class into valid classes, again and again.

A fan gives each child of a node, or each member of a set, its own part; those that are too small
share a part of leftovers. A cut divides an ordered column or a set in two.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from anonopt.kernels.compiling import helper, small_helper
from anonopt.kernels.references import wide
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.boxes import common_level
from anonopt.operators.generalization.local.gate import Gate, admitted
from anonopt.operators.generalization.local.prices import Prices
from anonopt.utility.features import Floats

# A style is one factor on the gain of each column, and then these, counted from its end.
THRIFT, BORROWING = -2, -1
BINS = 32
#: Added to the entropy of a split, so that shaving off a few rows does not look free.
LEAST_ENTROPY = 0.2
ROWS, MEMBERS, LEAST, GREATEST = range(4)
MERIT, WHERE = range(2)


class Bench(NamedTuple):
    """Scratch space. `stops[start]` is where the part that starts there ends.

    counts, part_rows:  [value], zero between uses
    options:            [2 x column + (1 for a cut)] -> its merit, and its level or last left code
    """

    stops: Slots
    spare: Slots
    keys: Slots
    counts: Slots
    part_rows: Slots
    values: Slots
    parts: Slots
    bins: Slots
    options: Floats


def new_bench(prices: Prices, rows: int) -> Bench:
    values = int(prices.columns["values"].max()) + 2
    stops, spare, keys = np.empty((3, rows + 1), np.int64)
    counts, part_rows, present, parts = np.zeros((4, values), np.int64)
    bins, options = np.empty((BINS, 4), np.int64), np.empty((2 * len(prices.columns), 2))
    return Bench(stops, spare, keys, counts, part_rows, present, parts, bins, options)


@helper
def split_fully(prices: Prices, gate: Gate, style: Floats, order: Slots, bench: Bench) -> int:
    """Split the valid classes that `bench.stops` marks in `order`. Returns the cells visited."""
    start, work = 0, 0
    while start < len(order):
        members, was_split = order[start : bench.stops[start]], False
        if len(members) >= 2 * gate.k:
            work += len(members) * len(prices.columns)
            for place in range(len(prices.columns)):
                _weigh(prices, place, gate.rows.codes[place], members, gate.k, style, bench)
            while not was_split:
                option = _best_option(bench.options)
                if option < 0:
                    break
                _key_rows(prices, option, gate.rows.codes[option // 2], members, bench)
                may_borrow = len(members) <= style[BORROWING] * gate.k
                was_split = _divide(gate, members, start, may_borrow, bench)
                bench.options[option, MERIT] = 0.0
        if not was_split:
            start += len(members)
    return work


@helper
def _best_option(options: Floats) -> int:
    best, merit = -1, 0.0
    for option in range(len(options)):
        if options[option, MERIT] > merit:
            best, merit = option, options[option, MERIT]
    return best


@helper
def _weigh(
    prices: Prices, place: int, codes: Slots, members: Slots, k: int, style: Floats, bench: Bench
) -> None:
    """Fill in one column's two options."""
    counts, distinct = bench.counts, 0
    for row in members:
        code = codes[np.uint64(row)]
        bench.values[distinct] = code
        distinct += counts[code] == 0
        counts[code] += 1
    values, low, high = bench.values[:distinct], bench.values[0], bench.values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    fan, cut = bench.options[2 * place], bench.options[2 * place + 1]
    fan[MERIT] = cut[MERIT] = 0.0
    if distinct > 1 and not prices.trees <= place < prices.ranges:
        _weigh_fan(prices, place, values, low, high, len(members), k, style, bench)
    if distinct > 1 and place >= prices.trees:
        _weigh_cut(prices, place, values, low, high, len(members), k, style, bench)
    for value in values:
        counts[value] = 0


@helper
def _merit(gain: float, entropy: float, style: Floats, place: int) -> float:
    """A class can be split only so often, so gain is weighed against the bits that it spends."""
    return style[place] * (gain + 1e-9) / (entropy + LEAST_ENTROPY) ** style[THRIFT]


@small_helper
def _entropy_term(part: int, rows: int) -> float:
    return -part / rows * math.log(part / rows) if part > 0 else 0.0


@helper
def _weigh_fan(
    prices: Prices,
    place: int,
    values: Slots,
    low: int,
    high: int,
    rows: int,
    k: int,
    style: Floats,
    bench: Bench,
) -> None:
    start, is_tree, level = prices.columns[place].start, place < prices.trees, 0
    price = prices.label_cost[start + len(values) - 1]
    if is_tree:
        level = common_level(prices.nodes, start + low, high) - 1
        if level < 0:
            return
        price = prices.nodes[start + low, level + 1].price
    for value in values:
        child = prices.nodes[start + value, level].first if is_tree else value
        bench.part_rows[child] += bench.counts[value]
    gain = entropy = 0.0
    placed, large, smallest, largest = 0, 0, rows, 0
    for value in values:
        child = prices.nodes[start + value, level].first if is_tree else value
        size, bench.part_rows[child] = bench.part_rows[child], 0
        if size >= k:
            gain += size * (price - (prices.nodes[start + value, level].price if is_tree else 0.0))
            entropy += _entropy_term(size, rows)
            placed, large = placed + size, large + 1
            smallest, largest = min(smallest, size), max(largest, size)
    left = rows - placed
    if 0 < left < k:
        can_borrow = rows <= style[BORROWING] * k and largest + left >= 2 * k
        lost = k - left if can_borrow else smallest
        gain *= 1 - lost / placed
        left += lost
    if left == rows:
        return
    if not is_tree and large < len(values):
        gain += (rows - placed) * (price - prices.label_cost[start + len(values) - large - 1])
    bench.options[2 * place, MERIT] = _merit(
        gain, entropy + _entropy_term(left, rows), style, place
    )
    bench.options[2 * place, WHERE] = level


@helper
def _weigh_cut(
    prices: Prices,
    place: int,
    values: Slots,
    low: int,
    high: int,
    rows: int,
    k: int,
    style: Floats,
    bench: Bench,
) -> None:
    bins = bench.bins[: min(BINS, high - low + 1, 2 * rows)]
    for own in bins:
        own[ROWS], own[MEMBERS], own[LEAST], own[GREATEST] = 0, 0, high, low
    scale = len(bins) / (high - low + 1)
    for value in values:
        own = bins[int((value - low) * scale)]
        own[ROWS] += bench.counts[value]
        own[MEMBERS] += 1
        own[LEAST], own[GREATEST] = min(own[LEAST], value), max(own[GREATEST], value)
    label_cost, option = (
        prices.label_cost[prices.columns[place].start :],
        bench.options[2 * place + 1],
    )
    left, members, last = 0, 0, low
    for own in bins:
        if own[ROWS] == 0:
            continue
        if k <= left <= rows - k:
            if place < prices.ranges:
                gain = left * (label_cost[high] - label_cost[last])
                gain += (rows - left) * (label_cost[own[LEAST]] - label_cost[low])
            else:
                gain = rows * label_cost[len(values) - 1] - left * label_cost[members - 1]
                gain -= (rows - left) * label_cost[len(values) - members - 1]
            entropy = _entropy_term(left, rows) + _entropy_term(rows - left, rows)
            merit = _merit(gain, entropy, style, place)
            if merit > option[MERIT]:
                option[MERIT], option[WHERE] = merit, last
        left, members, last = left + own[ROWS], members + own[MEMBERS], own[GREATEST]


@helper
def _key_rows(prices: Prices, option: int, codes: Slots, members: Slots, bench: Bench) -> None:
    """Name each member's part under this option."""
    place, where = option // 2, int(bench.options[option, WHERE])
    start = prices.columns[place].start
    for position in range(len(members)):
        key = wide(codes[members[position]])
        if option % 2:
            key = wide(key > where)
        elif place < prices.trees:
            key = prices.nodes[start + key, where].first
        bench.keys[position] = key


@helper
def _divide(gate: Gate, members: Slots, start: int, may_borrow: bool, bench: Bench) -> bool:
    """Split by `bench.keys`, with the leftovers first, unless that leaves a single part."""
    parts = bench.parts[: _sort_by_key(members, bench)]
    sizes, ends, sorted_rows = bench.part_rows, bench.counts, bench.spare
    valid, left = 0, 0
    for key in parts:
        part = sorted_rows[ends[key] - sizes[key] : ends[key]]
        if admitted(gate, part):
            bench.values[valid] = key
            valid += 1
        else:
            left = _append(members, left, part)
    keys = bench.values[:valid]
    while left and len(keys) and not admitted(gate, members[:left]):
        lender, smallest = 0, 0
        for place in range(len(keys)):
            lender = place if sizes[keys[place]] > sizes[keys[lender]] else lender
            smallest = place if sizes[keys[place]] < sizes[keys[smallest]] else smallest
        key, loan = keys[lender], max(gate.k - left, left // 2 + 1)
        part = sorted_rows[ends[key] - sizes[key] : ends[key]]
        if not (may_borrow and admitted(gate, part[loan:])):
            key, keys[smallest] = keys[smallest], keys[-1]
            part, keys = sorted_rows[ends[key] - sizes[key] : ends[key]], keys[:-1]
            loan = len(part)
        left = _append(members, left, part[:loan])
        sizes[key] -= loan
    was_split = len(keys) + (left > 0) > 1
    bench.stops[start] = start + left
    for key in keys:
        bench.stops[start + left] = start + left + sizes[key]
        left = _append(members, left, sorted_rows[ends[key] - sizes[key] : ends[key]])
    for key in parts:
        sizes[key] = ends[key] = 0
    return was_split


@helper
def _sort_by_key(members: Slots, bench: Bench) -> int:
    """A stable counting sort into `spare`; `part_rows` and `counts` get each key's size and end."""
    keys, distinct, end = bench.keys[: len(members)], 0, 0
    for key in keys:
        bench.parts[distinct] = key
        distinct += bench.part_rows[key] == 0
        bench.part_rows[key] += 1
    for key in bench.parts[:distinct]:
        bench.counts[key] = end
        end += bench.part_rows[key]
    for position in range(len(members)):
        bench.spare[bench.counts[keys[position]]] = members[position]
        bench.counts[keys[position]] += 1
    return distinct


@small_helper
def _append(members: Slots, length: int, rows: Slots) -> int:
    for position in range(len(rows)):
        members[length + position] = rows[position]
    return length + len(rows)
