"""Anneal one block's groups, to lower the squared distances from their points to their means.

Most moves are chains: a row takes the place of one in a group nearby, which does the same in turn,
until the last fills the first one's place or just joins a group. Now and then a group is dissolved,
or a new one is made of rows that others can spare. Every changed group must pass the gate.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from anonopt.kernels.chance import below, uniform
from anonopt.kernels.compiling import helper, inner, small_helper
from anonopt.kernels.references import wide
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.gate import Gate, admitted
from anonopt.operators.generalization.local.prices import Records
from anonopt.utility.features import Codes, Floats, Mask

#: A row is offered to this many of the groups that were nearest to it when the round began.
NEAR = 8
LONGEST_CHAIN = 6
#: Of this many moves for each of a group's rows, one dissolves a group and one founds a group.
RARITY = 64
#: A group that is short tries this many rows more than k.
MOST_FETCHES = 16
#: A look at this many rows is counted as one move, so that large groups make a round no longer.
ROWS_PER_MOVE = 16

ROW = np.dtype([(name, "i8") for name in ("home", "next", "previous")] + [("reach", "f8")])
GROUP = np.dtype([("rows", "i8"), ("head", "i8"), ("checked", "i8"), ("spread", "f8")])
STATE = np.dtype([("seed", "u8"), ("moved", "i8"), ("work", "i8"), ("checks", "i8")])


class Groups(NamedTuple):
    """
    rows:     each row's group; its links in that group's ring; and its squared distance to the
              nearest other group, which scales its temperature, as the density varies so widely
    near:     [row, rank] -> a group
    journal:  the rows that the present move has moved, and the groups that they came from

    The rest is scratch space.
    """

    state: Records
    points: Floats
    rows: Records
    groups: Records
    means: Floats
    near: Slots
    journal: Slots
    members: Slots
    distances: Floats
    is_held: Mask


def annealed(points: Floats, homes: Codes, gate: Gate, heat: float, moves: int, seed: int) -> Codes:
    """Each row's new group. `homes` has no gap in its numbers, and the result may have."""
    count, capacity = len(points), len(points) // gate.k + 1
    own = Groups(
        np.array([(seed, 0, 0, 0)], STATE),
        points,
        np.zeros(count, ROW),
        np.zeros(capacity, GROUP),
        np.zeros((capacity, points.shape[1])),
        np.zeros((count, min(NEAR, int(homes.max()) + 1)), np.int64),
        np.empty((count + 2 * (gate.k + MOST_FETCHES), 2), np.int64),
        np.empty(count, np.int64),
        np.empty(count),
        np.empty(len(gate.tally.counts) + 1, bool),
    )
    _anneal(own, gate, homes, heat, moves)
    return own.rows["home"].astype(np.int32)


@inner
def _anneal(own: Groups, gate: Gate, homes: Codes, heat: float, moves: int) -> None:
    state = own.state[0]
    for row in range(len(homes)):
        _join(own, row, wide(homes[row]))
    for row in range(len(homes)):
        group = own.groups[homes[row]]
        group.spread += _distance(own.points[row], own.means[homes[row]]) / max(group.rows - 1, 1)
    for row in range(len(homes)):
        _find_near(own, row)
    turn = 0
    while state.work < moves:
        row, turn = below(state, len(homes)), (turn + 1) % (RARITY * gate.k)
        allowance = -heat * own.rows[row].reach * math.log(1 - uniform(state))
        if turn == 0:
            is_better = _dissolve(own, own.rows[row].home) < 0
        elif turn == 1:
            is_better = _found(own, gate, row) < allowance
        elif turn % 4 == 2:
            is_better = _draw(own, gate.k, row, allowance)
        else:
            is_better = _chain(own, gate.k, row, allowance)
        state.work += 1 + state.moved
        if state.moved and not (is_better and _all_pass(own, gate)):
            while state.moved:
                _take_back(own)
        state.moved = 0


@helper
def _find_near(own: Groups, row: int) -> None:
    """A wide group counts as nearer, since the row would oust one that is far from its mean."""
    near, gaps, found, least, second = own.near[row], own.distances, 0, math.inf, math.inf
    for group in range(len(own.groups)):
        if own.groups[group].rows == 0:
            break
        gap = _distance(own.points[row], own.means[group])
        least, second = min(least, gap), min(second, max(least, gap))
        gap -= own.groups[group].spread
        if found == len(near) and gap >= gaps[found - 1]:
            continue
        found = min(found + 1, len(near))
        place = found - 1
        while place > 0 and gaps[place - 1] > gap:
            near[place], gaps[place], place = near[place - 1], gaps[place - 1], place - 1
        near[place], gaps[place] = group, gap
    own.rows[row].reach = second if found > 1 else least


@helper
def _chain(own: Groups, k: int, first: int, allowance: float) -> bool:
    """Whether a chain from this row was found that adds less than `allowance`. If so it is made."""
    state, home, row, change = own.state[0], own.rows[first].home, first, 0.0
    size, leaving = own.groups[home].rows, _distance(own.points[first], own.means[home])
    freed = leaving * size / max(size - 1, 1)
    for length in range(LONGEST_CHAIN):
        group = own.near[row, int(uniform(state) ** 2 * own.near.shape[1])]
        target, is_fresh = own.groups[group], group != home
        for step in range(length):
            is_fresh &= own.journal[step, 1] != group
        if not is_fresh or target.rows == 0:
            return False
        own.journal[length, 0], own.journal[length, 1] = row, group
        coming = _distance(own.points[row], own.means[group])
        if size > k and change + coming * target.rows / (target.rows + 1) - freed < allowance:
            _carry_out(own, length + 1)
            return True
        ousted = target.head = own.rows[target.head].next
        point = own.points[ousted]
        change += coming - _distance(point, own.means[group])
        change -= _distance(point, own.points[row]) / target.rows
        if change - freed >= allowance:
            return False
        closing = _distance(point, own.means[home]) - _distance(point, own.points[first]) / size
        if change + closing - leaving < allowance:
            own.journal[length + 1, 0], own.journal[length + 1, 1] = ousted, home
            _carry_out(own, length + 2)
            return True
        row = ousted
    return False


@helper
def _draw(own: Groups, k: int, row: int, allowance: float) -> bool:
    """Bring a row from a group nearby into this row's, if that adds less than `allowance`.

    An outlying group is near to no row of the dense ones, so no chain would bring it any.
    """
    home, source = own.rows[row].home, own.near[row, below(own.state[0], own.near.shape[1])]
    lender, size = own.groups[source], own.groups[home].rows
    if source == home or lender.rows <= k:
        return False
    drawn = lender.head = own.rows[lender.head].next
    added = _distance(own.points[drawn], own.means[home]) * size / (size + 1)
    freed = _distance(own.points[drawn], own.means[source]) * lender.rows / (lender.rows - 1)
    if added - freed < allowance:
        _move(own, drawn, home)
    return added - freed < allowance


@helper
def _carry_out(own: Groups, steps: int) -> None:
    """The journal's first steps hold rows and where they are to go."""
    for step in range(steps):
        _move(own, own.journal[step, 0], own.journal[step, 1])


@helper
def _dissolve(own: Groups, home: int) -> float:
    """Send a group's rows to the nearest others, and return what that adds."""
    change = 0.0
    while own.groups[home].rows:
        row, best, least = own.groups[home].head, home, math.inf
        for group in own.near[row]:
            size = own.groups[group].rows
            added = _distance(own.points[row], own.means[group]) * size / (size + 1)
            if group != home and size > 0 and added < least:
                best, least = group, added
        if best == home:
            return math.inf
        change += _move(own, row, best)
    return change


@helper
def _found(own: Groups, gate: Gate, first: int) -> float:
    """Make a group of this row, or of its half of a large group. Returns what that adds."""
    home, new = own.rows[first].home, wide(0)
    if own.groups[home].rows <= gate.k:
        return math.inf
    while own.groups[new].rows:
        new += 1
    members, change = own.members[: _list_members(own, home)], _move(own, first, new)
    if len(members) >= 2 * gate.k:
        rival = own.points[members[below(own.state[0], len(members))]]
        for row in members:
            point = own.points[row]
            if row != first and _distance(point, own.points[first]) < _distance(point, rival):
                change += _move(own, row, new)
    return change + _fill(own, gate, new) + _fill(own, gate, home)


@helper
def _fill(own: Groups, gate: Gate, group: int) -> float:
    """Fetch the nearest rows that others can spare, until the group passes. Returns what that adds.

    Once it has k rows, it takes only those with a person or a sensitive value that it lacks.
    """
    change, spare = 0.0, own.distances
    if own.groups[group].rows == 0:
        return math.inf
    if _passes(own, gate, group):
        return change
    for row in range(len(spare)):
        home = own.rows[row].home
        has_spare = home != group and own.groups[home].rows > gate.k
        spare[row] = _distance(own.points[row], own.means[group]) if has_spare else math.inf
    for _ in range(gate.k + MOST_FETCHES):
        own.state[0].work += len(spare) // ROWS_PER_MOVE
        if own.groups[group].rows >= gate.k:
            _pass_over_the_like(own, gate, group)
        nearest = wide(0)
        for row in range(len(spare)):
            nearest = row if spare[row] < spare[nearest] else nearest
        if spare[nearest] == math.inf:
            break
        spare[nearest], source = math.inf, own.rows[nearest].home
        added = _move(own, nearest, group)
        if not _passes(own, gate, source):
            _take_back(own)
        elif _passes(own, gate, group):
            return change + added
        else:
            change += added
    return math.inf


@helper
def _pass_over_the_like(own: Groups, gate: Gate, group: int) -> None:
    tallied = gate.rows.tallied
    for row in range(len(own.distances)):
        for column in range(len(tallied)):
            own.is_held[tallied[column, row]] = False
    for row in own.members[: _list_members(own, group)]:
        for column in range(len(tallied)):
            own.is_held[tallied[column, row]] = True
    own.is_held[-1] = True  # A value that is not known adds nothing.
    for row in range(len(own.distances)):
        is_like = True
        for column in range(len(tallied)):
            is_like &= own.is_held[tallied[column, row]]
        if is_like:
            own.distances[row] = math.inf


@helper
def _all_pass(own: Groups, gate: Gate) -> bool:
    state = own.state[0]
    state.checks += 1
    for step in range(state.moved):
        for group in (own.journal[step, 1], own.rows[own.journal[step, 0]].home):
            if own.groups[group].checked != state.checks and not _passes(own, gate, group):
                return False
            own.groups[group].checked = state.checks
    return True


@helper
def _passes(own: Groups, gate: Gate, group: int) -> bool:
    size = own.groups[group].rows
    if size < gate.k or len(gate.rules.values) == 0:
        return size == 0 or size >= gate.k
    return admitted(gate, own.members[: _list_members(own, group)]) > 0


@helper
def _list_members(own: Groups, group: int) -> int:
    """Into `members`. Returns how many there are."""
    row, size = own.groups[group].head, own.groups[group].rows
    for place in range(size):
        own.members[place], row = row, own.rows[row].next
    own.state[0].work += size // ROWS_PER_MOVE
    return size


@helper
def _move(own: Groups, row: int, target: int) -> float:
    state = own.state[0]
    own.journal[state.moved, 0], own.journal[state.moved, 1] = row, own.rows[row].home
    state.moved += 1
    return -_leave(own, row) + _join(own, row, target)


@helper
def _take_back(own: Groups) -> None:
    own.state[0].moved -= 1
    row, source = own.journal[own.state[0].moved, 0], own.journal[own.state[0].moved, 1]
    _leave(own, row)
    _join(own, row, source)


@helper
def _join(own: Groups, row: int, number: int) -> float:
    """Returns what the group's squared distances gain."""
    link, group, mean = own.rows[row], own.groups[number], own.means[number]
    if group.rows == 0:
        group.head = link.previous = row
    link.home, link.next, link.previous = number, group.head, own.rows[group.head].previous
    own.rows[link.previous].next = own.rows[link.next].previous = row
    group.rows += 1
    gained = _distance(own.points[row], mean) * (group.rows - 1) / group.rows
    for axis in range(len(mean)):
        mean[axis] += (own.points[row, axis] - mean[axis]) / group.rows
    return gained


@helper
def _leave(own: Groups, row: int) -> float:
    """Returns what the group's squared distances lose."""
    link = own.rows[row]
    group, mean = own.groups[link.home], own.means[link.home]
    own.rows[link.previous].next, own.rows[link.next].previous = link.next, link.previous
    group.head, group.rows = link.next, group.rows - 1
    if group.rows == 0:
        return 0.0
    lost = _distance(own.points[row], mean) * (group.rows + 1) / group.rows
    for axis in range(len(mean)):
        mean[axis] -= (own.points[row, axis] - mean[axis]) / group.rows
    return lost


@small_helper
def _distance(point: Floats, other: Floats) -> float:
    total = 0.0
    for axis in range(len(point)):
        total += (point[axis] - other[axis]) ** 2
    return total
