"""A box is the labels of a row or class as int32 lanes: least codes, greatest codes, set bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from anonopt.kernels.bits import count_bits
from anonopt.kernels.compiling import helper, small_helper
from anonopt.kernels.references import wide
from anonopt.operators.generalization.local.prices import WORD, Prices, Records
from anonopt.utility.features import Codes


@small_helper
def common_level(nodes: Records, value: int, last: int) -> int:
    """The lowest level whose node holds `value`, a row of `nodes`, and the later code `last`."""
    level = 0
    while nodes[value, level].last < last:
        level += 1
    return level


@helper
def draw_row(prices: Prices, codes: Any, box: Codes) -> None:
    """Write the box of a row with these codes."""
    box[:] = 0
    for place in range(len(codes)):
        column, code = prices.columns[place], wide(codes[place])
        if place >= prices.ranges:
            box[column.lane + code // WORD % column.words] = 1 << code % WORD
            continue
        if place >= prices.trees and column.step > 0:
            code += int(prices.label_cost[column.start + code] / column.step)
        box[place] = box[prices.ranges + place] = code


@helper
def widen(box: Codes, other: Codes, ranges: int) -> bool:
    """Make `box` hold `other` too; return whether that changed it."""
    changed = 0
    for lane in range(ranges):
        low, high = min(box[lane], other[lane]), max(box[ranges + lane], other[ranges + lane])
        changed |= (low ^ box[lane]) | (high ^ box[ranges + lane])
        box[lane], box[ranges + lane] = low, high
    for lane in range(2 * ranges, len(box)):
        changed |= other[lane] & ~box[lane]
        box[lane] |= other[lane]
    return changed != 0


@small_helper
def copy_box(source: Codes, target: Codes) -> None:
    for lane in range(len(source)):
        target[lane] = source[lane]


@small_helper
def is_same(box: Codes, other: Codes) -> bool:
    difference = 0
    for lane in range(len(box)):
        difference |= box[lane] ^ other[lane]
    return difference == 0


@helper
def price_box(prices: Prices, box: Codes) -> float:
    """The price of one row in this box, which is rounded out to whole nodes."""
    price, ranges, widened, lone = 0.0, prices.ranges, 0, 0.0
    for place in range(prices.trees):
        value = prices.columns[place].start + box[place]
        node = prices.nodes[value, common_level(prices.nodes, value, wide(box[ranges + place]))]
        box[place], box[ranges + place] = node.first, node.last
        price += node.price
        widened += node.first < node.last
        lone += prices.columns[place].lone if node.first < node.last else 0.0
    if widened == 1:
        price += lone
    for place in range(prices.trees, ranges):
        price += prices.columns[place].step * (box[ranges + place] - box[place])
    for place in range(ranges, len(prices.columns)):
        column, members = prices.columns[place], 0
        for lane in range(column.lane, column.lane + column.words):
            members += count_bits(box[lane])
        price += prices.label_cost[column.start + members - 1]
    return price


@helper
def scan(prices: Prices, box: Codes, lanes: Codes, extra: Any) -> int:
    """For each box of `lanes[lane, number]`, what holding it would add to the price of `box`.

    Each loop runs along one lane in 32 bits, so it vectorizes. Returns the number of loops.
    """
    extra[:] = 0.0
    ranges, nothing, loops = prices.ranges, np.float32(0), len(box) - prices.ranges - prices.trees
    for place in range(prices.trees):
        column, lows, highs = prices.columns[place], lanes[place], lanes[ranges + place]
        value = column.start + box[place]
        for level in range(
            common_level(prices.nodes, value, wide(box[ranges + place])),
            prices.nodes.shape[1] - 1,
        ):
            node = prices.nodes[value, level]
            first, last = node.first, node.last
            rise = np.float32(prices.nodes[value, level + 1].price - node.price)
            if rise > 0:
                loops += 1
                for other in range(len(extra)):
                    extra[other] += (
                        rise if (lows[other] < first) | (highs[other] > last) else nothing
                    )
    for place in range(prices.trees, ranges):
        step, lows, highs = (
            np.float32(prices.columns[place].step),
            lanes[place],
            lanes[ranges + place],
        )
        low, high = box[place], box[ranges + place]
        for other in range(len(extra)):
            growth = np.int32(low - min(lows[other], low) + max(highs[other], high) - high)
            extra[other] += step * np.float32(growth)
    for place in range(ranges, len(prices.columns)):
        column = prices.columns[place]
        for lane in range(column.lane, column.lane + column.words):
            step, words, absent = np.float32(column.step), lanes[lane], ~box[lane]
            for other in range(len(extra)):
                extra[other] += step * np.float32(count_bits(np.int32(words[other] & absent)))
    return loops
