"""One block's classes while they are refined. Changes are tentative until `keep` or `undo`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.chance import scramble
from anonopt.kernels.compiling import helper, inlined, small_helper
from anonopt.kernels.references import wide
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.blending import standing_out
from anonopt.operators.generalization.local.boxes import (
    copy_box,
    draw_row,
    is_same,
    price_box,
    widen,
)
from anonopt.operators.generalization.local.prices import Prices, Records
from anonopt.operators.generalization.local.tactics import BROAD, Tactics
from anonopt.operators.generalization.rows import Rows
from anonopt.utility.features import Codes, Floats

#: The class of the suppressed rows.
OUT = 0
NONE = -1
#: What a row with the widest label everywhere pays on top, as it is suppressed in all but name.
BLANK_SURCHARGE = 0.25

ROW = np.dtype([(name, "i4") for name in ("home", "origin", "next", "previous")])
_FIGURES = [("rows", "i8"), ("price", "f8"), ("cost", "f8"), ("risk", "f8"), ("key", "i8")]
CLASS = np.dtype(
    [
        *_FIGURES,
        *((f"old_{name}", kind) for name, kind in _FIGURES),
        ("worth", "f8"),
        ("head", "i4"),
        ("touched", "?"),
        ("loose", "?"),  # It has lost a row since its box was drawn.
        ("passed", "?"),  # It has been judged valid since it last changed.
    ],
    align=True,
)
STATE = np.dtype(
    [
        ("seed", "u8"),
        *((name, "i8") for name in ("k", "classes", "moved", "touched", "work", "room")),
        *((name, "f8") for name in ("label", "crowding", "mixing", "suppression")),
        *(
            (name, "f8")
            for name in ("heat", "typical", "typical_mixing", "blending", "risk_limit", "risk_room")
        ),
        ("odds", "f8", len(BROAD.odds)),
        *((name, "f8") for name in Tactics._fields[1:]),
        ("frozen", "?"),
    ],
    align=True,
)


class Partition(NamedTuple):
    """
    state:    the `Rates` and `Tactics`; how many classes, moved rows and touched classes there are;
              how many rows may be suppressed, and whether that set is frozen; a row's typical
              cost, and the part of it that is for mixing; the risk that may still be added
    rows:     each row's class, its class before this change (or NONE), and its list's links
    boxes:    [class, lane], then as they were before this change, then a spare one
    points:   [row, lane]; `row_lanes` and `class_lanes` are [lane, row or class], for `scan`
    worth:    [row] -> how much its labels count; a class's `worth` is the sum
    sums:     [class, dimension] of `signal`
    crowds:   rows per hashed label, since classes with equal labels are published as one
    """

    state: Any
    rows: Records
    classes: Records
    boxes: Codes
    points: Codes
    row_lanes: Codes
    class_lanes: Codes
    signal: Floats
    worth: Floats
    sums: Floats
    moved: Slots
    touched: Slots
    crowds: Slots
    extra: NDArray[np.float32]


def new_partition(state: Records, lanes: int, table: Rows, capacity: int) -> Partition:
    rows, dimensions = table.signal.shape
    return Partition(
        state,
        np.empty(rows, ROW),
        np.zeros(capacity, CLASS),
        np.zeros((2 * capacity + 1, lanes), np.int32),
        np.empty((rows, lanes), np.int32),
        np.empty((lanes, rows), np.int32),
        np.zeros((lanes, capacity), np.int32),
        table.signal,
        table.worth if len(table.worth) else table.weight,
        np.zeros((capacity, dimensions)),
        np.empty(rows, np.int64),
        np.empty(capacity, np.int64),
        np.zeros(64 * capacity if state["crowding"][0] else 1, np.int64),
        np.empty(max(rows, capacity), np.float32),
    )


@helper
def set_up(prices: Prices, partition: Partition, codes: Any, homes: Codes) -> None:
    """Seat the rows, as a change that has still to be priced and kept."""
    for own in partition.classes:
        own.head = NONE
    partition.boxes[:] = -1  # No class has this box, so the first drawing sees every row.
    partition.classes[OUT].price = partition.state[0].suppression / partition.state[0].label
    for row in range(len(homes)):
        draw_row(prices, codes[:, row], partition.points[row])
        _write_lanes(partition.points[row], partition.row_lanes, row)
        partition.rows[row].origin = NONE
        _touch(partition, wide(homes[row]))
        _link(partition, row, wide(homes[row]))
        partition.classes[homes[row]].loose = True


@helper
def move(prices: Prices, partition: Partition, row: int, target: int) -> None:
    state, link, own = partition.state[0], partition.rows[row], partition.classes[target]
    if link.origin == NONE:
        link.origin, partition.moved[state.moved] = link.home, row
        state.moved += 1
    _touch(partition, wide(link.home))
    _touch(partition, target)
    partition.classes[link.home].loose = True
    _unlink(partition, row)
    _link(partition, row, target)
    state.work += 4 * prices.lanes
    if target != OUT:
        if own.rows == 1:
            copy_box(partition.points[row], partition.boxes[target])
        if widen(partition.boxes[target], partition.points[row], prices.ranges) or own.rows == 1:
            _reprice(prices, partition, target)


@helper
def tighten(prices: Prices, partition: Partition, number: int) -> None:
    """Draw a class's box round the rows that it has now."""
    own, box, drawn = partition.classes[number], partition.boxes[number], partition.boxes[-1]
    was_loose, own.loose = own.loose, False
    if not was_loose or own.rows == 0 or number == OUT:
        return
    row, count, checkpoint = wide(own.head), 1, 6
    copy_box(partition.points[row], drawn)
    while partition.rows[row].next != NONE:
        row, count = partition.rows[row].next, count + 1
        widen(drawn, partition.points[row], prices.ranges)
        if count == checkpoint and own.rows > 2 * count:  # A few rows often span the whole box.
            checkpoint *= 3
            price_box(prices, drawn)
            if is_same(drawn, box):
                break
    partition.state[0].work += count * prices.lanes
    copy_box(drawn, box)
    _reprice(prices, partition, number)


@inlined
def list_members(partition: Partition, number: int, scratch: Slots) -> Slots:
    return scratch[: _write_members(partition, number, scratch)]


@helper
def _write_members(partition: Partition, number: int, members: Slots) -> int:
    row, count = partition.classes[number].head, 0
    while row != NONE:
        members[count] = row
        row, count = partition.rows[row].next, count + 1
    partition.state[0].work += 2 * count
    return count


@small_helper
def marginal_cost(partition: Partition, row: int, number: int) -> float:
    """About what this row costs in this class, if the labels stay as they are."""
    state, own = partition.state[0], partition.classes[number]
    worth = partition.worth[row]
    if number == OUT:
        return worth * state.suppression
    cost = worth * state.label * own.price + 2 * state.crowding * own.rows
    for dimension in range(partition.signal.shape[1]):
        gap = (
            partition.signal[row, dimension] / worth - partition.sums[number, dimension] / own.worth
        )
        cost += worth * state.mixing * gap * gap
    return cost


@helper
def price_change(prices: Prices, partition: Partition) -> float:
    """What the change adds to the objective. To be followed by `keep` or `undo`."""
    state, change = partition.state[0], 0.0
    for number in partition.touched[: state.touched]:
        tighten(prices, partition, number)
        own = partition.classes[number]
        own.cost = own.worth * state.label * own.price
        if number != OUT and own.rows > 0:
            if state.blending > 0:
                own.cost += state.blending * standing_out(prices, partition.boxes[number], own.rows)
            if own.price >= prices.widest * (1 - 1e-9) and prices.trees == prices.ranges:
                own.cost += own.worth * state.label * own.price * BLANK_SURCHARGE
                if state.crowding > 0:  # Discernibility charges it as a suppressed row in full.
                    own.cost += own.rows * state.suppression
            for total in partition.sums[number]:
                own.cost -= state.mixing * total * total / own.worth
        change += own.cost - own.old_cost
        if number != OUT and state.crowding > 0:
            key = np.uint64(0)
            for lane in partition.boxes[number]:
                key = scramble(key + np.uint64(lane))
            own.key = key % np.uint64(len(partition.crowds))
            change += _crowd(partition, own.old_key, -own.old_rows) + _crowd(
                partition, own.key, own.rows
            )
    return change


@helper
def keep(partition: Partition) -> None:
    state = partition.state[0]
    for row in partition.moved[: state.moved]:
        partition.rows[row].origin = NONE
    for number in partition.touched[: state.touched]:
        partition.classes[number].touched = False
    state.moved = state.touched = 0


@helper
def undo(partition: Partition, was_priced: bool) -> None:
    state = partition.state[0]
    for number in partition.touched[: state.touched]:
        own = partition.classes[number]
        if was_priced and number != OUT and state.crowding > 0:
            partition.crowds[own.key] -= own.rows
            partition.crowds[own.old_key] += own.old_rows
    for row in partition.moved[: state.moved]:
        _unlink(partition, row)
        _link(partition, row, wide(partition.rows[row].origin))
    for number in partition.touched[: state.touched]:
        own = partition.classes[number]
        own.price, own.cost, own.risk, own.key = (
            own.old_price,
            own.old_cost,
            own.old_risk,
            own.old_key,
        )
        own.loose = False
        copy_box(partition.boxes[len(partition.classes) + number], partition.boxes[number])
        _write_lanes(partition.boxes[number], partition.class_lanes, number)
    keep(partition)


@helper
def _crowd(partition: Partition, key: int, rows: int) -> float:
    partition.crowds[key] += rows
    return partition.state[0].crowding * rows * (2 * partition.crowds[key] - rows)


@helper
def _touch(partition: Partition, number: int) -> None:
    state, own = partition.state[0], partition.classes[number]
    own.passed = False
    if not own.touched:
        own.touched, partition.touched[state.touched] = True, number
        state.touched += 1
        own.old_rows, own.old_price, own.old_cost = own.rows, own.price, own.cost
        own.old_risk, own.old_key = own.risk, own.key
        copy_box(partition.boxes[number], partition.boxes[len(partition.classes) + number])


@helper
def _reprice(prices: Prices, partition: Partition, number: int) -> None:
    partition.classes[number].price = price_box(prices, partition.boxes[number])
    _write_lanes(partition.boxes[number], partition.class_lanes, number)


@helper
def _write_lanes(box: Codes, lanes: Codes, number: int) -> None:
    for lane in range(len(box)):
        lanes[lane, number] = box[lane]


@small_helper
def _link(partition: Partition, row: int, number: int) -> None:
    link, own = partition.rows[row], partition.classes[number]
    link.home, link.next, link.previous = number, own.head, NONE
    if own.head != NONE:
        partition.rows[own.head].previous = row
    own.head = row
    own.rows += 1
    own.worth += partition.worth[row]
    for dimension in range(partition.signal.shape[1]):
        partition.sums[number, dimension] += partition.signal[row, dimension]


@small_helper
def _unlink(partition: Partition, row: int) -> None:
    link = partition.rows[row]
    own = partition.classes[link.home]
    if link.previous == NONE:
        own.head = link.next
    else:
        partition.rows[link.previous].next = link.next
    if link.next != NONE:
        partition.rows[link.next].previous = link.previous
    own.rows -= 1
    own.worth -= partition.worth[row]
    for dimension in range(partition.signal.shape[1]):
        partition.sums[link.home, dimension] -= partition.signal[row, dimension]
