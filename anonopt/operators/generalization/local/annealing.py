"""Refine one block: disturb a class, mend the classes that this breaks, and keep or undo it all."""

from __future__ import annotations

import math

from anonopt.kernels.chance import below, uniform
from anonopt.kernels.compiling import helper, inlined, inner
from anonopt.operators.generalization.local.disturbing import allowance, disturb, make_order
from anonopt.operators.generalization.local.gate import Gate
from anonopt.operators.generalization.local.mending import Needs, fill, is_valid, rehome
from anonopt.operators.generalization.local.partition import (
    NONE,
    OUT,
    Partition,
    keep,
    list_members,
    price_change,
    set_up,
    tighten,
    undo,
)
from anonopt.operators.generalization.local.prices import Prices
from anonopt.operators.generalization.local.splitting import Bench
from anonopt.utility.features import Codes

MOST_MENDS = 4


@inner
def anneal(
    prices: Prices,
    partition: Partition,
    gate: Gate,
    needs: Needs,
    bench: Bench,
    homes: Codes,
    effort: int,
) -> None:
    """Seat the rows in `homes`, and try moves until `effort` has been spent."""
    state = partition.state[0]
    set_up(prices, partition, gate.rows.codes, homes)
    for number in partition.touched[: state.touched]:
        is_valid(partition, gate, needs, number)
    price_change(prices, partition)
    keep(partition)
    while state.work < effort:
        row = below(state, len(partition.rows))
        state.work += 16
        if not _is_worth_a_try(partition, row):
            continue
        state.work += 200
        kind, draw = 0, uniform(state)
        while draw >= state.odds[kind]:
            kind += 1
        if disturb(prices, partition, gate, needs, bench, row, kind) and _mend(
            prices, partition, gate, needs
        ):
            _settle(prices, partition)
        else:
            undo(partition, False)


@helper
def _is_worth_a_try(partition: Partition, row: int) -> bool:
    """Rows of dear classes have the most to gain, so they are tried most."""
    state, home = partition.state[0], partition.rows[row].home
    if home == OUT:
        return not state.frozen
    own = partition.classes[home]
    cost = state.label * own.price + state.crowding * own.rows + state.typical_mixing
    cost += 3 * state.blending / own.rows
    return cost > state.typical * (state.focus * uniform(state) - 0.05)


@inlined
def _mend(prices: Prices, partition: Partition, gate: Gate, needs: Needs) -> bool:
    """Fill or dissolve each class that is not valid, which may break others in turn."""
    state, turn, count = partition.state[0], 0, 1
    while True:
        broken, count = NONE, 0
        for number in partition.touched[: state.touched]:
            if not is_valid(partition, gate, needs, number):
                broken, count = number if count == 0 else broken, count + 1
        if count == 0 or turn + count > MOST_MENDS or _is_hopeless(prices, partition):
            break
        own, turn = partition.classes[broken], turn + 1
        if turn > 1 and 2 * own.rows < gate.k * uniform(state):
            rows = list_members(partition, broken, needs.covered)
            done = rehome(prices, partition, rows, allowance(partition, broken))
        else:
            price = max(own.old_price if own.old_rows else 0.0, own.price)
            order = make_order(partition, broken, price, turn + count <= MOST_MENDS, False)
            done = fill(prices, partition, gate, needs, order)
        if not done:
            break
    return count == 0


@helper
def _is_hopeless(prices: Prices, partition: Partition) -> bool:
    """Whether the labels cost more already than filling the short classes is likely to win back."""
    state, change, dearest = partition.state[0], 0.0, 0.0
    for number in partition.touched[: state.touched]:
        own = partition.classes[number]
        if not own.passed:
            tighten(prices, partition, number)
        change += own.rows * own.price - own.old_rows * own.old_price
        if own.rows == 0:
            change -= state.blending / state.label
        if number != OUT and own.rows > state.k:
            dearest = max(dearest, own.price)
    hope = uniform(state)
    for number in partition.touched[: state.touched]:
        own = partition.classes[number]
        if number != OUT and 0 < own.rows < state.k:
            change -= hope * (state.k - own.rows) * max(dearest - own.price, 0.0)
    return state.label * change > state.patience * state.typical * uniform(state) + state.heat


@helper
def _settle(prices: Prices, partition: Partition) -> None:
    """Metropolis's rule, within the limit on the average risk."""
    state, risk = partition.state[0], 0.0
    change = price_change(prices, partition)
    for number in partition.touched[: state.touched]:
        risk += partition.classes[number].risk - partition.classes[number].old_risk
    if risk <= state.risk_room and change <= -state.heat * math.log(1 - uniform(state)):
        state.risk_room -= risk
        keep(partition)
    else:
        undo(partition, True)
