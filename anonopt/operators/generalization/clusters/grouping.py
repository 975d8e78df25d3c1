"""Points, and the rounds that group them. A row's group is a number, or -1 if it is suppressed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.clusters.annealing import annealed
from anonopt.operators.generalization.clusters.splitting import split_strata
from anonopt.operators.generalization.local.blocks import part_of
from anonopt.operators.generalization.local.gate import Gate, make_gate
from anonopt.operators.generalization.local.partition_score import gather
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import make_rules
from anonopt.utility.features import Codes, Feature, Floats

#: The first temperature, as a share of a row's reach, and how far it falls.
HOT, COOLING = 0.4, 0.05
#: This last share of the rounds accepts only gains.
QUENCH = 0.02
#: The steps of power iteration that find the direction of a cut.
TURNS = 3
#: A block has at least about this many rows, and this many groups.
BLOCK_ROWS, BLOCK_GROUPS = 320, 16
#: A round's moves for each row. A small table gets more, up to the second figure.
FEWEST_MOVES, MOST_MOVES, ROUND_MOVES = 20, 200, 200_000


class Block(NamedTuple):
    """Near groups, which one task anneals. `homes` numbers them for its `members`."""

    members: Slots
    homes: Codes
    heat: float
    seed: int


@dataclass(frozen=True)
class Grouping:
    """`strata` numbers the rows that may share a group, or is -1. Each passes the `gate`."""

    points: Floats
    strata: Codes
    gate: Gate

    @property
    def moves_per_row(self) -> int:
        return int(np.clip(ROUND_MOVES / len(self.points), FEWEST_MOVES, MOST_MOVES))

    def built(self, turns: int, seed: int) -> Codes:
        starts, members = gather(self.strata)
        gate = self.gate_for(None)
        return split_strata(self.points, gate, members[starts[0] :], np.diff(starts), turns, seed)

    def improved(
        self,
        groups: Codes,
        progress: float,
        seed: int,
        refine_all: Callable[[Sequence[Block]], list[Codes]],
    ) -> Codes:
        """One round, in which `refine_all` calls `refined` on each block."""
        heat = HOT * COOLING**progress if progress < 1 - QUENCH else 0.0
        blocks, groups = self._dealt(groups, heat, np.random.default_rng(seed)), groups.copy()
        first = groups.max() + 1
        for block, homes in zip(blocks, refine_all(blocks), strict=True):
            groups[block.members], first = homes + first, first + homes.max() + 1
        groups[groups >= 0] = pd.factorize(groups[groups >= 0])[0]
        return groups

    def refined(self, block: Block) -> Codes:
        points, gate = self.points[block.members], self.gate_for(block.members)
        points = np.ascontiguousarray(points[:, np.ptp(points, axis=0) > 0])
        if points.size == 0:
            return block.homes
        moves = len(points) * self.moves_per_row
        return annealed(points, block.homes, gate, block.heat, moves, block.seed)

    def scatter(self, groups: Codes) -> float:
        """The sum of the squared distances from the grouped points to their groups' means."""
        kept = groups >= 0
        gaps = self.points[kept] - self._means(groups)[groups[kept]]
        return float(np.einsum("ij,ij->", gaps, gaps))

    def _means(self, groups: Codes) -> Floats:
        sums = [np.bincount(groups + 1, values)[1:] for values in self.points.T]
        return np.column_stack(sums) / np.bincount(groups + 1)[1:, None]

    def gate_for(self, members: Slots | None) -> Gate:
        """For these rows or for all, with a tally of its own for one thread."""
        rows = self.gate.rows if members is None else part_of(self.gate.rows, members)
        return make_gate(self.gate.k, self.gate.rules, rows, self.gate.tally.whole)

    def _dealt(self, groups: Codes, heat: float, rng: np.random.Generator) -> list[Block]:
        """The groups' means are split just as rows are, along other directions in every round."""
        means, kept = self._means(groups), groups >= 0
        strata = np.empty(len(means), np.int32)
        strata[groups[kept]] = self.strata[kept]
        starts, order = gather(strata)
        least = max(BLOCK_GROUPS, BLOCK_ROWS * len(means) // int(kept.sum()))
        seed, gate = int(rng.integers(2**63)), plain_gate(least, len(means))
        block_of = split_strata(means, gate, order, np.diff(starts), int(rng.integers(2)), seed)
        edges, by_block = gather(np.where(kept, block_of[groups], -1))
        parts = np.split(by_block[edges[0] :], edges[1:-1] - edges[0])
        return [
            Block(
                own, pd.factorize(groups[own])[0].astype(np.int32), heat, int(rng.integers(2**63))
            )
            for own in parts
            if len(own) >= 2 * self.gate.k
        ]


def plain_gate(k: int, count: int, owners: Feature | None = None) -> Gate:
    """One that asks only for k rows, or for the rows of k `owners`."""
    rules, tallied = make_rules((), {}, {}, owners, None, count)
    rows = Rows(np.empty((0, count), np.uint32), tallied, np.ones(count), np.empty((count, 0)))
    return make_gate(k, rules, rows, np.zeros((2, 4, int(rules.first_slot[-1]))))
