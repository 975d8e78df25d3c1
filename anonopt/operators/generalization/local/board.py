"""One block's classes while they are refined. Changes are tentative until `keep` or `undo`."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.compiling import helper, inlined, small_helper
from anonopt.operators.generalization.chance import scramble
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.boxes import (
    copy_box,
    draw_row,
    is_same,
    price_box,
    widen,
)
from anonopt.operators.generalization.local.prices import Prices, Records
from anonopt.operators.generalization.references import wide
from anonopt.utility.features import Codes, Floats

#: The class of the suppressed rows.
OUT = wide(0)
NONE = wide(-1)
#: What a row with the widest label everywhere pays on top, as it is suppressed in all but name.
BLANK_SURCHARGE = 0.25

ROW = np.dtype([(name, "i4") for name in ("home", "origin", "next", "previous")])
_FIGURES = [("rows", "i8"), ("price", "f8"), ("cost", "f8"), ("risk", "f8"), ("key", "i8")]
CLASS = np.dtype(
    [
        *_FIGURES,
        *((f"old_{name}", kind) for name, kind in _FIGURES),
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
            for name in ("heat", "typical", "typical_mixing", "risk_limit", "risk_room")
        ),
        ("frozen", "?"),
    ],
    align=True,
)


class Board(NamedTuple):
    """
    state:    the `Rates`; how many classes, moved rows and touched classes there are; how many
              rows may be suppressed, and whether that set is frozen; a row's typical cost, and
              the part of it that is for mixing; the risk above the limit that may still be added
    rows:     each row's class, its class before this change (or NONE), and its list's links
    boxes:    [class, lane], then as they were before this change, then a spare one
    points:   [row, lane]; `row_lanes` and `class_lanes` are [lane, row or class], for `scan`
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
    sums: Floats
    moved: Slots
    touched: Slots
    crowds: Slots
    extra: NDArray[np.float32]


def new_board(state: Records, lanes: int, signal: Floats, capacity: int) -> Board:
    rows, dimensions = signal.shape
    return Board(
        state,
        np.empty(rows, ROW),
        np.zeros(capacity, CLASS),
        np.zeros((2 * capacity + 1, lanes), np.int32),
        np.empty((rows, lanes), np.int32),
        np.empty((lanes, rows), np.int32),
        np.zeros((lanes, capacity), np.int32),
        signal,
        np.zeros((capacity, dimensions)),
        np.empty(rows, np.int64),
        np.empty(capacity, np.int64),
        np.zeros(64 * capacity if state["crowding"][0] else 1, np.int64),
        np.empty(max(rows, capacity), np.float32),
    )


@helper
def set_up(prices: Prices, board: Board, codes: Any, homes: Codes) -> None:
    """Seat the rows, as a change that has still to be priced and kept."""
    for own in board.classes:
        own.head = NONE
    board.boxes[:] = -1  # No class has this box, so the first drawing sees every row.
    board.classes[OUT].price = board.state[0].suppression / board.state[0].label
    for row in range(len(homes)):
        draw_row(prices, codes[:, row], board.points[row])
        _write_lanes(board.points[row], board.row_lanes, row)
        board.rows[row].origin = NONE
        _touch(board, wide(homes[row]))
        _link(board, row, wide(homes[row]))
        board.classes[homes[row]].loose = True


@helper
def move(prices: Prices, board: Board, row: int, target: int) -> None:
    state, link, own = board.state[0], board.rows[row], board.classes[target]
    if link.origin == NONE:
        link.origin, board.moved[state.moved] = link.home, row
        state.moved += 1
    _touch(board, wide(link.home))
    _touch(board, target)
    board.classes[link.home].loose = True
    _unlink(board, row)
    _link(board, row, target)
    state.work += 4 * prices.lanes
    if target != OUT:
        if own.rows == 1:
            copy_box(board.points[row], board.boxes[target])
        if widen(board.boxes[target], board.points[row], prices.ranges) or own.rows == 1:
            _reprice(prices, board, target)


@helper
def tighten(prices: Prices, board: Board, number: int) -> None:
    """Draw a class's box round the rows that it has now."""
    own, box, drawn = board.classes[number], board.boxes[number], board.boxes[-1]
    was_loose, own.loose = own.loose, False
    if not was_loose or own.rows == 0 or number == OUT:
        return
    row, count, checkpoint = wide(own.head), 1, 6
    copy_box(board.points[row], drawn)
    while board.rows[row].next != NONE:
        row, count = board.rows[row].next, count + 1
        widen(drawn, board.points[row], prices.ranges)
        if count == checkpoint and own.rows > 2 * count:  # A few rows often span the whole box.
            checkpoint *= 3
            price_box(prices, drawn)
            if is_same(drawn, box):
                break
    board.state[0].work += count * prices.lanes
    copy_box(drawn, box)
    _reprice(prices, board, number)


@inlined
def list_members(board: Board, number: int, scratch: Slots) -> Slots:
    return scratch[: _write_members(board, number, scratch)]


@helper
def _write_members(board: Board, number: int, members: Slots) -> int:
    row, count = board.classes[number].head, 0
    while row != NONE:
        members[count] = row
        row, count = board.rows[row].next, count + 1
    board.state[0].work += 2 * count
    return count


@small_helper
def marginal_cost(board: Board, row: int, number: int) -> float:
    """About what this row costs in this class, if the labels stay as they are."""
    state, own = board.state[0], board.classes[number]
    if number == OUT:
        return state.suppression
    cost = state.label * own.price + 2 * state.crowding * own.rows
    for dimension in range(board.signal.shape[1]):
        gap = board.signal[row, dimension] - board.sums[number, dimension] / own.rows
        cost += state.mixing * gap * gap
    return cost


@helper
def price_change(prices: Prices, board: Board) -> float:
    """What the change adds to the objective. To be followed by `keep` or `undo`."""
    state, change = board.state[0], 0.0
    for number in board.touched[: state.touched]:
        tighten(prices, board, number)
        own = board.classes[number]
        own.cost = own.rows * state.label * own.price
        if number != OUT and own.rows > 0:
            if own.price >= prices.widest * (1 - 1e-9) and prices.trees == prices.ranges:
                own.cost += own.rows * state.label * own.price * BLANK_SURCHARGE
                if state.crowding > 0:  # Discernibility charges it as a suppressed row in full.
                    own.cost += own.rows * state.suppression
            for total in board.sums[number]:
                own.cost -= state.mixing * total * total / own.rows
        change += own.cost - own.old_cost
        if number != OUT and state.crowding > 0:
            key = np.uint64(0)
            for lane in board.boxes[number]:
                key = scramble(key + np.uint64(lane))
            own.key = key % np.uint64(len(board.crowds))
            change += _crowd(board, own.old_key, -own.old_rows) + _crowd(board, own.key, own.rows)
    return change


@helper
def keep(board: Board) -> None:
    state = board.state[0]
    for row in board.moved[: state.moved]:
        board.rows[row].origin = NONE
    for number in board.touched[: state.touched]:
        board.classes[number].touched = False
    state.moved = state.touched = 0


@helper
def undo(board: Board, was_priced: np.bool_) -> None:
    state = board.state[0]
    for number in board.touched[: state.touched]:
        own = board.classes[number]
        if was_priced and number != OUT and state.crowding > 0:
            board.crowds[own.key] -= own.rows
            board.crowds[own.old_key] += own.old_rows
    for row in board.moved[: state.moved]:
        _unlink(board, row)
        _link(board, row, wide(board.rows[row].origin))
    for number in board.touched[: state.touched]:
        own = board.classes[number]
        own.price, own.cost, own.risk, own.key = (
            own.old_price,
            own.old_cost,
            own.old_risk,
            own.old_key,
        )
        own.loose = False
        copy_box(board.boxes[len(board.classes) + number], board.boxes[number])
        _write_lanes(board.boxes[number], board.class_lanes, number)
    keep(board)


@helper
def _crowd(board: Board, key: int, rows: int) -> float:
    board.crowds[key] += rows
    return board.state[0].crowding * rows * (2 * board.crowds[key] - rows)


@helper
def _touch(board: Board, number: int) -> None:
    state, own = board.state[0], board.classes[number]
    own.passed = False
    if not own.touched:
        own.touched, board.touched[state.touched] = True, number
        state.touched += 1
        own.old_rows, own.old_price, own.old_cost = own.rows, own.price, own.cost
        own.old_risk, own.old_key = own.risk, own.key
        copy_box(board.boxes[number], board.boxes[len(board.classes) + number])


@helper
def _reprice(prices: Prices, board: Board, number: int) -> None:
    board.classes[number].price = price_box(prices, board.boxes[number])
    _write_lanes(board.boxes[number], board.class_lanes, number)


@helper
def _write_lanes(box: Codes, lanes: Codes, number: int) -> None:
    for lane in range(len(box)):
        lanes[lane, number] = box[lane]


@small_helper
def _link(board: Board, row: int, number: int) -> None:
    link, own = board.rows[row], board.classes[number]
    link.home, link.next, link.previous = number, own.head, NONE
    if own.head != NONE:
        board.rows[own.head].previous = row
    own.head = row
    own.rows += 1
    for dimension in range(board.signal.shape[1]):
        board.sums[number, dimension] += board.signal[row, dimension]


@small_helper
def _unlink(board: Board, row: int) -> None:
    link = board.rows[row]
    own = board.classes[link.home]
    if link.previous == NONE:
        own.head = link.next
    else:
        board.rows[link.previous].next = link.next
    if link.next != NONE:
        board.rows[link.next].previous = link.previous
    own.rows -= 1
    for dimension in range(board.signal.shape[1]):
        board.sums[link.home, dimension] -= board.signal[row, dimension]
