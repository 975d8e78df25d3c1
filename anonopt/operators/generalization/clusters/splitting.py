"""Halve a set of points across its longest direction, again and again, while both halves pass."""

from __future__ import annotations

import math

import numpy as np

from anonopt.kernels.chance import uniform
from anonopt.kernels.compiling import helper, kernel
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.gate import Gate, admitted
from anonopt.operators.generalization.local.prices import Records
from anonopt.utility.features import Codes, Floats

#: How many directions are tried for one cut. The later half of them are random orders of the rows,
#: for a sensitive column that follows the points too closely for any straight cut to pass.
ATTEMPTS = 8
#: The smaller part has at least this share of the rows, which bounds the depth.
LEAST_SHARE = 0.25
#: A direction is found from at most about this many of the rows.
SAMPLED_ROWS = 128


def split_strata(
    points: Floats, gate: Gate, order: Slots, sizes: Slots, turns: int, seed: int
) -> Codes:
    """Each row's part, or -1 if it is not in `order`, which lists strata of these `sizes`.

    A direction starts at random, and each of `turns` brings it nearer to the principal axis.
    """
    stops, ends = np.zeros(len(order), np.int64), np.cumsum(sizes)
    stops[ends - sizes] = ends
    parts, state = np.full(len(points), -1, np.int32), np.array([(seed,)], [("seed", "u8")])
    places, vectors = np.empty(len(order)), np.empty((3, points.shape[1]))
    _split(points, gate, order.copy(), stops, turns, state, places, vectors, parts)
    return parts


@kernel
def _split(
    points: Floats,
    gate: Gate,
    order: Slots,
    stops: Slots,
    turns: int,
    state: Records,
    places: Floats,
    vectors: Floats,
    parts: Codes,
) -> None:
    """`stops[start]` is where the part that starts there in `order` ends."""
    start, number = 0, 0
    while start < len(order):
        members, cut, attempt = order[start : stops[start]], 0, 0
        while cut == 0 and attempt < ATTEMPTS and len(members) >= 2 * gate.k:
            along = places[: len(members)]
            _project(points, members, turns if attempt == 0 else 0, state, vectors, along)
            if 2 * attempt >= ATTEMPTS:
                for place in range(len(along)):
                    along[place] = uniform(state[0])
            ranks = np.argsort(along)
            cut = _widest_cut(along, ranks, gate.k) if attempt == 0 else len(members) // 2
            for place in range(len(ranks)):
                ranks[place] = members[ranks[place]]
            for place in range(len(ranks)):
                members[place] = ranks[place]
            if not (admitted(gate, members[:cut]) and admitted(gate, members[cut:])):
                cut, attempt = 0, attempt + 1
        if cut:
            stops[start + cut], stops[start] = stops[start], start + cut
        else:
            for row in members:
                parts[row] = number
            start, number = stops[start], number + 1


@helper
def _project(
    points: Floats, members: Slots, turns: int, state: Records, vectors: Floats, along: Floats
) -> None:
    """Fill in how far each member lies from their mean, along a direction from power iteration."""
    mean, direction, following = vectors[0], vectors[1], vectors[2]
    for axis in range(len(mean)):
        mean[axis], following[axis] = 0.0, uniform(state[0]) - 0.5
    for row in members:
        for axis in range(len(mean)):
            mean[axis] += points[row, axis] * (1 / len(members))
    for turn in range(turns + 1):
        length = 1e-300
        for part in following:
            length += part * part
        for axis in range(len(mean)):
            direction[axis], following[axis] = following[axis] / math.sqrt(length), 0.0
        step = 1 if turn == turns else 1 + len(members) // SAMPLED_ROWS
        for place in range(0, len(members), step):
            point, distance = points[members[place]], 0.0
            for axis in range(len(mean)):
                distance += (point[axis] - mean[axis]) * direction[axis]
            for axis in range(len(mean)):
                following[axis] += (point[axis] - mean[axis]) * distance
            along[place] = distance


@helper
def _widest_cut(along: Floats, ranks: Slots, k: int) -> int:
    """The multiple of k that leaves the most variance between the two parts."""
    rows, total = len(ranks), 0.0
    best, most, least = rows // (2 * k) * k, 0.0, max(k, int(LEAST_SHARE * rows))
    for left in range(1, rows - least + 1):
        total += along[ranks[left - 1]]
        between = total * total / (left * (rows - left))
        if left >= least and left % k == 0 and between > most:
            best, most = left, between
    return best
