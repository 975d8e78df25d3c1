"""The ways in which a move begins. Each starts from one row, and may leave classes to mend.

evict     the row goes to its best other class
narrow    the rows that keep one label of its class wide go to their best other classes
fork      those rows form a class of their own
dissolve  all the rows of its class go to their best other classes
open      a new class grows round the row
grow      its class widens a label, and draws in the rows that are cheaper there
rebuild   its class is merged with up to two near ones, and split again
"""

from __future__ import annotations

import math
from typing import Any

from anonopt.kernels.chance import below, uniform
from anonopt.kernels.compiling import helper, inlined
from anonopt.kernels.references import wide
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.boxes import common_level
from anonopt.operators.generalization.local.gate import Gate
from anonopt.operators.generalization.local.mending import Needs, Order, best_home, fill, rehome
from anonopt.operators.generalization.local.partition import (
    NONE,
    OUT,
    Partition,
    list_members,
    move,
)
from anonopt.operators.generalization.local.prices import FORBIDDEN, Prices
from anonopt.operators.generalization.local.splitting import BORROWING, THRIFT, Bench, split_fully

EVICT, NARROW, FORK, DISSOLVE, OPEN, GROW, REBUILD = range(7)


@inlined
def disturb(
    prices: Prices,
    partition: Partition,
    gate: Gate,
    needs: Needs,
    bench: Bench,
    row: int,
    kind: int,
) -> bool:
    """Begin a move; return whether it is worth mending."""
    home = wide(partition.rows[row].home)
    if home == OUT and kind != OPEN:
        kind = EVICT
    if kind == REBUILD:
        return _rebuild(prices, partition, gate, needs, bench, row)
    needs.covered[0], leaving = row, needs.covered[:1]
    if NARROW <= kind <= DISSOLVE:
        leaving = list_members(partition, home, needs.covered)
    if NARROW <= kind <= FORK:
        leaving = leaving[: _outliers(prices, partition, gate, leaving, row)]
    if len(leaving) == 0:
        return False
    if kind != FORK and kind < OPEN:
        return rehome(prices, partition, leaving, allowance(partition, home))
    price = partition.classes[home].price
    if kind != GROW:
        home = _found(prices, partition, leaving)
    if kind == FORK or home == NONE:
        return home != NONE
    return fill(
        prices,
        partition,
        gate,
        needs,
        make_order(partition, home, price, True, kind == GROW),
    )


@helper
def allowance(partition: Partition, number: int) -> float:
    """More than a class's rows could add to other classes' labels and still leave a gain."""
    state, own = partition.state[0], partition.classes[number]
    if state.mixing > 0 or state.crowding > 0:
        return math.inf
    return 1.5 * own.rows * state.label * own.price + 4 * state.typical + state.blending


@helper
def make_order(
    partition: Partition, number: int, price: float, may_chain: Any, widen: Any
) -> Order:
    """A class that gets much dearer than `price`, which it replaces, is not worth finishing."""
    state = partition.state[0]
    most = state.leeway if uniform(state) < 0.9 else 8.0
    leeway = most * uniform(state) * state.typical / state.label
    chains = may_chain and uniform(state) < state.chain_odds
    fee = state.chain_fee * state.typical * uniform(state) if chains else math.inf
    return Order(number, min(price + leeway, FORBIDDEN / 2), fee, widen)


@helper
def _found(prices: Prices, partition: Partition, rows: Slots) -> int:
    """Move the rows to an empty class and return it, or NONE if the partition is full."""
    for number in range(1, len(partition.classes)):
        if partition.classes[number].rows == 0:
            partition.state[0].classes = max(partition.state[0].classes, number + 1)
            for row in rows:
                move(prices, partition, row, number)
            return number
    return NONE


@helper
def _outliers(prices: Prices, partition: Partition, gate: Gate, members: Slots, anchor: int) -> int:
    """List first the members that must go for a random label to be tighter round `anchor`."""
    state, columns = partition.state[0], len(prices.columns)
    first, count = below(state, columns), 0
    for turn in range(columns):
        place = (first + turn) % columns
        codes = gate.rows.codes[place]
        low = high = own = wide(codes[anchor])
        for row in members:
            low, high = min(low, wide(codes[row])), max(high, wide(codes[row]))
        state.work += 2 * len(members)
        if low == high:
            continue
        other = wide(codes[members[below(state, len(members))]])
        if place < prices.trees:
            start = prices.columns[place].start
            level = max(common_level(prices.nodes, start + low, high) - 1, 0)
            low, high = (
                prices.nodes[start + own, level].first,
                prices.nodes[start + own, level].last,
            )
        elif place >= prices.ranges:
            other = other if other != own else low if own > low else high
        elif own == low or (own < high and uniform(state) < 0.5):
            high = max(other, own) if other < high and uniform(state) < 0.3 else high - 1
        else:
            low = min(other, own) if other > low and uniform(state) < 0.3 else low + 1
        for row in members:
            if codes[row] == other if place >= prices.ranges else not low <= codes[row] <= high:
                members[count] = row
                count += 1
        if count:
            break
    return count


@inlined
def _rebuild(
    prices: Prices, partition: Partition, gate: Gate, needs: Needs, bench: Bench, row: int
) -> bool:
    state, home, style = partition.state[0], wide(partition.rows[row].home), needs.style
    for _ in range(int(3 * uniform(state))):
        other = best_home(prices, partition, row, 4 * state.k * state.typical * uniform(state))
        if other > OUT:
            for member in list_members(partition, other, needs.covered):
                move(prices, partition, member, home)
    pool = list_members(partition, home, needs.covered)
    for place in range(len(prices.columns)):
        style[place] = math.exp(2 * uniform(state))
    style[THRIFT], style[BORROWING] = uniform(state), 8 * uniform(state)
    bench.stops[0] = len(pool)
    state.work += 8 * split_fully(prices, gate, style, pool, bench)
    start = bench.stops[0]
    while start < len(pool) and _found(prices, partition, pool[start : bench.stops[start]]) != NONE:
        start = bench.stops[start]
    return start == len(pool)
