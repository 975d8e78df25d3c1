"""One round of refinement: the classes are dealt into blocks of near ones, each annealed alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.annealing import anneal
from anonopt.operators.generalization.local.building import split_roots
from anonopt.operators.generalization.local.gate import make_gate
from anonopt.operators.generalization.local.mending import Needs
from anonopt.operators.generalization.local.partition import new_partition
from anonopt.operators.generalization.local.partition_score import gather
from anonopt.operators.generalization.local.prices import Prices, Records
from anonopt.operators.generalization.local.splitting import BORROWING, THRIFT, new_bench
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules, make_rules
from anonopt.utility.features import Codes, Floats

FEWEST_BLOCK_CLASSES = 32
#: A block of a few rows gets this much, which is some dozens of moves.
LEAST_EFFORT = 50_000


class Block(NamedTuple):
    """`homes` numbers the classes of `members` from 1, with 0 for the suppressed.

    `effort` is the work per cell, in units of about a nanosecond.
    """

    members: Slots
    homes: Codes
    state: Records
    whole: Floats
    effort: int


def deal(
    prices: Prices, rows: Rows, classes: Codes, block_classes: int, rng: np.random.Generator
) -> list[tuple[Slots, Codes]]:
    """Each block's rows and their classes. The borders fall elsewhere in every round.

    One random row stands for each class, and these are split just as a table is, with a large k:
    `block_classes`, or fewer in a small table.
    """
    starts, members = gather(classes)
    sizes, suppressed = np.diff(starts), members[: starts[0]]
    envoys = np.concatenate([members[starts[:-1] + rng.integers(sizes)], suppressed])
    least = int(np.clip(len(sizes) // 6, FEWEST_BLOCK_CLASSES, block_classes))
    rules, tallied = make_rules((), {}, {}, None, None, len(envoys))
    gate = make_gate(
        least, rules, part_of(rows, envoys)._replace(tallied=tallied), np.zeros((2, 4, 0))
    )
    style = np.exp(rng.normal(0, 1.0, len(prices.columns) + 2))
    style[THRIFT], style[BORROWING] = rng.random(), 0
    block_of = split_roots(
        prices, gate, style, rng.permutation(len(envoys)), np.array([len(envoys)])
    )

    edges, by_block = gather(block_of[: len(sizes)])
    home_of = np.zeros(len(sizes) + 1, np.int32)
    home_of[by_block] = np.arange(len(sizes)) - np.repeat(edges[:-1], np.diff(edges)) + 1
    block_of_row = block_of[classes]
    block_of_row[suppressed] = block_of[len(sizes) :]
    edges, by_block = gather(block_of_row)
    return [(own, home_of[classes[own]]) for own in np.split(by_block, edges[1:-1])]


def refine(
    prices: Prices, rows: Rows, rules: Rules, shares: Floats, block: Block
) -> tuple[Codes, int]:
    """The block's new `homes`, and the work done."""
    rows, state, count = part_of(rows, block.members), block.state.copy(), len(block.members)
    state["classes"] = classes = int(block.homes.max()) + 1
    partition = new_partition(state, prices.lanes, rows, 2 * classes + 32)
    gate = make_gate(int(state["k"][0]), rules, rows, block.whole)
    members, covered, near = np.empty((3, count + 1), np.int64)
    held, style = np.zeros(len(shares), np.int64), np.empty(len(prices.columns) + 2)
    needs = Needs(shares, held, members, covered, near, style)
    effort = max(block.effort * rows.codes.size, LEAST_EFFORT)
    anneal(prices, partition, gate, needs, new_bench(prices, count), block.homes, effort)
    return partition.rows["home"].copy(), int(state["work"][0])


def part_of(rows: Rows, members: Slots) -> Rows:
    codes, tallied = rows.codes.take(members, axis=1), rows.tallied.take(members, axis=1)
    worth = rows.worth[members] if len(rows.worth) else rows.worth
    return Rows(codes, tallied, rows.weight[members], rows.signal[members], worth)
