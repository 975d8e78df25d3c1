"""The two halves of every move: find a class for a row, and find rows for a class."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from anonopt.kernels.chance import below, uniform
from anonopt.kernels.compiling import helper, small_helper
from anonopt.kernels.references import wide
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.boxes import price_box, scan
from anonopt.operators.generalization.local.gate import Gate, admitted
from anonopt.operators.generalization.local.partition import (
    NONE,
    OUT,
    Partition,
    list_members,
    marginal_cost,
    move,
    tighten,
)
from anonopt.operators.generalization.local.prices import FORBIDDEN, Prices
from anonopt.utility.features import Floats

#: The choice of rows for a class is blurred by up to this share of a row's typical cost.
JITTER = 0.5
MOST_WIDENINGS = 12
#: Of many candidate rows, about this many are compared.
SAMPLE = 32


class Needs(NamedTuple):
    """`shares` and `held` are, per slot, the table's share and the count in the class being filled.

    The rest is scratch: three lists of rows, and a style of splitting.
    """

    shares: Floats
    held: Slots
    members: Slots
    covered: Slots
    near: Slots
    style: Floats


class Order(NamedTuple):
    """To fill class `number` at a price of at most `most_price`.

    A row whose own class cannot spare it costs `fee` more.
    """

    number: int
    most_price: float
    fee: float
    must_widen: bool


@helper
def is_valid(partition: Partition, gate: Gate, needs: Needs, number: int) -> bool:
    """Whether a class is empty or may be published. This also notes its risk above the limit."""
    state, own = partition.state[0], partition.classes[number]
    if own.passed or number == OUT:
        return True
    people = own.rows if own.rows >= gate.k else 0
    if people and len(gate.rules.values) > 0:
        people = admitted(gate, list_members(partition, number, needs.members))
        state.work += 100 + 4 * own.rows * len(gate.rules.values)
    own.risk = own.rows / max(people, 1) - state.risk_limit * own.rows
    own.passed = people > 0 or own.rows == 0
    return own.passed


@helper
def best_home(prices: Prices, partition: Partition, row: int, blur: float) -> int:
    """The other class that would take this row most cheaply, or NONE."""
    state, extra = partition.state[0], partition.extra[: partition.state[0].classes]
    loops = scan(prices, partition.points[row], partition.class_lanes, extra)
    state.work += (loops + 16) * (len(extra) + 64) // 8
    alone, home = price_box(prices, partition.points[row]), partition.rows[row].home
    worth = partition.worth[row]
    best, least = NONE, worth * FORBIDDEN * state.label / 2
    if home != OUT and not state.frozen and partition.classes[OUT].rows < state.room:
        best, least = OUT, worth * state.suppression
    for number in range(1, len(extra)):
        own = partition.classes[number]
        cost = state.label * (own.worth + worth) * (alone + extra[number] - own.price)
        if cost + worth * state.label * own.price < least and own.rows > 0 and number != home:
            cost = max(cost, 0.0) + marginal_cost(partition, row, number) + blur * uniform(state)
            if cost < least:
                best, least = number, cost
    return best


@helper
def rehome(prices: Prices, partition: Partition, rows: Slots, allowance: float) -> bool:
    """Send each row to its best other class. Gives up once that has cost more than `allowance`."""
    state = partition.state[0]
    blur = state.typical * state.blur * (1 if len(rows) > 1 else 4 * uniform(state))
    for row in rows:
        target = best_home(prices, partition, row, blur)
        if target == NONE:
            return False
        own = partition.classes[target]
        allowance += state.label * own.rows * own.price
        move(prices, partition, row, target)
        allowance -= state.label * own.rows * own.price
        if allowance < 0:
            return False
    return True


@helper
def fill(prices: Prices, partition: Partition, gate: Gate, needs: Needs, order: Order) -> bool:
    """Take rows until the class is valid, and any that are cheaper in it."""
    state, number, is_tallied = partition.state[0], order.number, len(gate.rules.values) > 0
    tighten(prices, partition, number)
    _hold_all(partition, gate, needs, number, 1)
    valid, must_widen = False, order.must_widen
    for _ in range(MOST_WIDENINGS):
        column = below(state, len(gate.rules.values)) if is_tallied else NONE
        covered, near = _survey(prices, partition, needs, order)
        outsider, toll = _best_outsider(partition, gate, needs, order, column, near)
        if not must_widen:
            if not is_tallied or uniform(state) < 0.2:
                _attract(prices, partition, gate, needs, number, covered)
            valid = _recruit(prices, partition, gate, needs, order, column, covered, toll)
        if valid or outsider == NONE:
            break
        _take(prices, partition, gate, needs, outsider, number)
        valid, must_widen = is_valid(partition, gate, needs, number), False
        if valid and uniform(state) < 0.5:
            break
    _hold_all(partition, gate, needs, number, -1)
    return valid


@helper
def _survey(prices: Prices, partition: Partition, needs: Needs, order: Order) -> tuple[int, int]:
    """List the rows on offer that the class covers, and those that it could afford to cover."""
    state, rows, classes, extra = (
        partition.state[0],
        partition.rows,
        partition.classes,
        partition.extra,
    )
    loops = scan(prices, partition.boxes[order.number], partition.row_lanes, extra[: len(rows)])
    reach = np.float32(max(order.most_price - classes[order.number].price, 0.0))
    near, covered, reached = needs.near, needs.covered, 0
    for row in range(len(rows)):  # These loops have no branches, which would be mispredicted.
        near[np.uint64(reached)] = row
        reached += extra[row] <= reach
    spare = state.k if order.fee == math.inf else 0
    inside, outside, is_open = 0, 0, not state.frozen
    for place in range(reached):
        link, growth = rows[np.uint64(near[place])], extra[np.uint64(near[place])]
        has_spare = classes[np.uint64(link.home)].rows > spare
        on_offer = (has_spare & (link.home != OUT)) | (is_open & (link.home == OUT))
        on_offer &= (link.home != order.number) & (link.origin == NONE)
        covered[np.uint64(inside)] = near[np.uint64(outside)] = near[place]
        inside += on_offer & (growth == 0)
        outside += on_offer & (growth > 0)
    state.work += (loops + 8) * (len(rows) + 128) // 10 + 4 * reached
    return inside, outside


@helper
def _best_outsider(
    partition: Partition, gate: Gate, needs: Needs, order: Order, column: int, count: int
) -> tuple[int, float]:
    """The best row to widen the labels for, and what that costs for each row that it brings.

    A random factor favours a widening that many rows share, up to as many as are needed.
    """
    state, own = partition.state[0], partition.classes[order.number]
    needed = max(gate.k - own.rows, 1)
    floor, rate = 0.7 / needed, state.label * max(own.rows + 1, gate.k)
    most_gain, best, least = state.label * own.price + state.typical, NONE, math.inf
    stride = 1 + min(count // SAMPLE, needed // 2 + count // (8 * SAMPLE))
    for place in range(below(state, stride), count, stride):
        row = needs.near[place]
        cost = rate * partition.extra[row] * (floor + (1 - floor) * uniform(state))
        if cost - most_gain < least and _is_wanted(gate, needs, row, column, own.rows):
            cost += max(_toll(partition, row, order.number, order.fee), -most_gain)
            if cost < least:
                best, least = row, cost
    state.work += 16 * count // stride
    return best, least


@helper
def _attract(
    prices: Prices, partition: Partition, gate: Gate, needs: Needs, number: int, count: int
) -> None:
    for row in needs.covered[:count]:
        if _toll(partition, row, number, math.inf) < -1e-12:
            _take(prices, partition, gate, needs, row, number)
    partition.state[0].work += 10 * count


@helper
def _recruit(
    prices: Prices,
    partition: Partition,
    gate: Gate,
    needs: Needs,
    order: Order,
    column: int,
    count: int,
    most: float,
) -> bool:
    """Take covered rows that cost less than `most`; return whether that made the class valid.

    One donor is drained before the next, so that few classes are left to mend.
    """
    state, number, own = partition.state[0], order.number, partition.classes[order.number]
    while not is_valid(partition, gate, needs, number):
        best, least, stride = NONE, most, 1 + count // (2 * SAMPLE)
        for place in range(below(state, stride), count, stride):
            row = needs.covered[place]
            if partition.rows[row].home != number and _is_wanted(
                gate, needs, row, column, own.rows
            ):
                cost = _toll(partition, row, number, order.fee) + state.typical * JITTER * uniform(
                    state
                )
                if cost < least:
                    best, least = row, cost
        state.work += 16 * count // stride
        if best == NONE:
            return False
        donor = partition.rows[best].home
        fee = math.inf if donor == OUT or partition.classes[donor].rows > gate.k else order.fee
        _take(prices, partition, gate, needs, best, number)
        for row in needs.covered[: count if own.rows < gate.k else 0]:
            if partition.rows[row].home == donor and _is_wanted(gate, needs, row, column, own.rows):
                if own.rows >= gate.k or _toll(partition, row, number, fee) >= most:
                    break
                _take(prices, partition, gate, needs, row, number)
    return True


@small_helper
def _toll(partition: Partition, row: int, number: int, fee: float) -> float:
    """About what it costs to bring a row into a class that covers it."""
    home = wide(partition.rows[row].home)
    if home == OUT or partition.classes[home].rows > partition.state[0].k:
        fee = 0.0
    if fee == math.inf:
        return fee
    return fee + marginal_cost(partition, row, number) - marginal_cost(partition, row, home)


@small_helper
def _is_wanted(gate: Gate, needs: Needs, row: int, column: int, rows: int) -> bool:
    """Whether the class is short of this row's sensitive value, or person."""
    if column == NONE:
        return True
    slot = gate.rows.tallied[column, row]
    return slot >= 0 and needs.held[slot] < needs.shares[slot] * (rows + 1)


@helper
def _take(
    prices: Prices, partition: Partition, gate: Gate, needs: Needs, row: int, number: int
) -> None:
    move(prices, partition, row, number)
    _hold(gate, needs, row, 1)


@small_helper
def _hold(gate: Gate, needs: Needs, row: int, change: int) -> None:
    for slot in gate.rows.tallied[:, row]:
        if slot >= 0:
            needs.held[slot] += change


@helper
def _hold_all(partition: Partition, gate: Gate, needs: Needs, number: int, change: int) -> None:
    if len(gate.rules.values) > 0:
        for row in list_members(partition, number, needs.members):
            _hold(gate, needs, row, change)
