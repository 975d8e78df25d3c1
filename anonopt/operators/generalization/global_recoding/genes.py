"""The genes of a global recoding, and the arrays from which kernels decode them.

An atom is a run or set of values that no plan splits. Usually it is one value; but rare numbers
are parted only at round borders, and rare categories are one atom.

    levels   one integer per column: the level
    tree     one bit per node that has several children: whether it is split
    ordered  one bit per border between neighbouring atoms
    set      one choice per atom: the first atom of its set
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.operators.generalization.columns import MOST_MEMBERS, Column
from anonopt.search.space import Bit, Choice, Gene, Integer
from anonopt.utility.features import Codes, Floats

Integers = NDArray[np.int64]

LEVELS, TREE, ORDERED, SET = range(4)
#: Shared among the columns that need them. A column with more values has neighbours lumped.
MOST_ATOMS = 4096
LEAST_ATOMS = 64
#: A tree with more inner nodes than this is not cut below the level where it gets that large.
MOST_NODES = 20_000


class Coding(NamedTuple):
    """Arrays over all columns' atoms, laid end to end; `first_atom` says where each starts.

    levels:     [column] -> the floor and the ceiling
    loss:       [column] -> the weighted loss of each value covered beyond the first, and of `*`
    by_kin:     [column] -> how far a set's loss is that of the lowest node above its members
    ranks:      [atom] -> the first and last place that it covers in the column's domain
    nodes:      [level, atom] -> of the node above it: the atom after its last, the leaves that
                it covers, and its gene (-1 where it has one child). For a set column, the first
                is just a number for the node
    moments:    [atom] -> its share of the rows, and its mean standardized number
    """

    kind: Integers
    first_gene: Integers
    first_atom: Integers
    levels: Integers
    loss: Floats
    by_kin: Floats
    ranks: Integers
    nodes: Integers
    moments: Floats
    is_numeric: NDArray[np.bool_]
    weight: Floats


def make_coding(
    columns: Sequence[Column], weights: Floats, by_levels: bool, meaning_share: float
) -> tuple[Coding, list[Gene], list[Codes]]:
    """The coding, its genes, and each column's atom for each value."""
    wide = sum(c.kind != "tree" and len(c.feature.values) > LEAST_ATOMS for c in columns)
    most = max(MOST_ATOMS // max(wide, 1), LEAST_ATOMS)
    height = max(c.kinship.top if c.kinship else c.ceiling for c in columns) + 1
    parts = [_ColumnCoding(column, by_levels, most, height) for column in columns]
    coding = Coding(
        np.array([part.kind for part in parts], dtype=np.int64),
        np.cumsum([0, *(len(part.genes) for part in parts)], dtype=np.int64),
        np.cumsum([0, *(len(part.ranks) for part in parts)], dtype=np.int64),
        np.array([(part.floor, part.column.ceiling) for part in parts], dtype=np.int64),
        weighted_loss(columns, weights),
        np.array([meaning_share if column.kinship else 0.0 for column in columns]),
        np.concatenate([part.ranks for part in parts]),
        np.concatenate([part.nodes for part in parts], axis=1),
        np.concatenate([part.moments() for part in parts]),
        np.array([column.feature.numbers is not None for column in columns]),
        weights,
    )
    return coding, [gene for part in parts for gene in part.genes], [part.atom_of for part in parts]


def weighted_loss(columns: Sequence[Column], weights: Floats) -> Floats:
    """As in `Coding.loss`."""
    return np.array([(1 / max(c.domain - 1, 1), c.domain > 1) for c in columns]) * weights[:, None]


class _ColumnCoding:
    def __init__(self, column: Column, by_levels: bool, most: int, height: int) -> None:
        self.column, self.floor = column, column.floor
        self.genes: list[Gene] = []
        if column.kind == "tree":
            self.kind = LEVELS if by_levels else TREE
            self._from_tree(height)
        else:
            self.kind = ORDERED if column.kind == "ordered" else SET
            self._from_values(most, height)

    def moments(self) -> Floats:
        feature = self.column.feature
        # An atom that only the population holds has no rows, and kernels divide by its share.
        rows = np.maximum(np.bincount(self.atom_of, weights=feature.counts), 1e-12)
        numbers = 0.0 if feature.standardized is None else feature.standardized
        means = np.bincount(self.atom_of, weights=feature.counts * numbers) / rows
        return np.column_stack([rows / rows.sum(), means])

    def _add(self, kind: Any, number: int, *bounds: Any) -> None:
        self.genes.append(kind(f"{self.column.name}#{number}", *bounds, block=self.column.name))

    def _from_tree(self, height: int) -> None:
        tree, ceiling = self.column.tree, self.column.ceiling
        assert tree is not None
        widths = [len(np.unique(nodes)) for nodes in tree.node_of]
        while self.kind == TREE and sum(widths[self.floor + 1 : ceiling + 1]) > MOST_NODES:
            self.floor += 1
        is_first = np.diff(tree.node_of[self.floor], prepend=-1) != 0
        self.atom_of = (np.cumsum(is_first) - 1).astype(np.int32)
        node_of = tree.node_of[:, is_first]
        atoms = node_of.shape[1]
        self.ranks = np.zeros((atoms, 2), dtype=np.int64)
        self.nodes = np.full((height, atoms, 3), -1, dtype=np.int64)
        for level in range(self.floor, ceiling + 1):
            edges = np.flatnonzero(np.diff(node_of[level], prepend=-1, append=-1))
            self.nodes[level, :, 0] = np.repeat(edges[1:], np.diff(edges))
            self.nodes[level, :, 1] = tree.leaves[node_of[level]]
            if self.kind == TREE and level > self.floor:
                forks = self.nodes[level - 1, edges[:-1], 0] < edges[1:]
                numbers = np.where(forks, len(self.genes) + np.cumsum(forks) - 1, -1)
                self.nodes[level, :, 2] = np.repeat(numbers, np.diff(edges))
                for number in numbers[forks]:
                    self._add(Bit, number)
        if self.kind == LEVELS:
            self._add(Integer, 0, self.floor, ceiling)

    def _from_values(self, most: int, height: int) -> None:
        counts, holders = self.column.feature.counts, self.column.holders
        order = atom_in_order = np.arange(len(counts))
        is_rare = np.zeros(len(counts), dtype=bool)
        if self.kind == SET:
            is_rare = holders.rare(holders.least_k) if holders else is_rare
            order = np.lexsort((-counts, is_rare))
            atom_in_order = np.minimum(atom_in_order, (~is_rare).sum())
        elif holders:
            atom_in_order = holders.atoms()
        if atom_in_order[-1] >= most:
            # Borders fall evenly in rows and in values alike, so that sparse tails get some too.
            mass = np.bincount(atom_in_order, counts[order] / counts.sum() + 1 / len(counts))
            before = np.floor((np.cumsum(mass) - mass) * most / 2)
            atom_in_order = np.unique(before, return_inverse=True)[1][atom_in_order]
        self.atom_of = atom_in_order[np.argsort(order)].astype(np.int32)
        edges = np.flatnonzero(np.diff(atom_in_order, prepend=-1, append=-1))
        self.ranks = self.column.ranks[np.column_stack([edges[:-1], edges[1:] - 1])]
        if is_rare.any():  # A set with unnamed members loses what `*` does, like one too large.
            self.ranks[-1, 1] += MOST_MEMBERS
        self.nodes = np.full((height, len(self.ranks), 3), -1, dtype=np.int64)
        if tree := self.column.kinship:
            nodes = tree.node_of[:, order[edges[:-1]]]
            self.nodes[: len(nodes), :, :2] = np.dstack([nodes, tree.leaves[nodes]])
        for atom in range(len(self.ranks)):
            if self.kind == SET:
                self._add(Choice, atom, range(atom + 1))
            elif atom > 0:
                self._add(Bit, atom)
