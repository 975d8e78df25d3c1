"""Outlines of `cuts`: plans that say only how much detail each column gets, evenly spread.

Annealing moves one border at a time, so it cannot give one column much more detail while it takes
as much from the others. Without outlines, a column that is starred early may stay starred.
"""

from __future__ import annotations

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from anonopt.operators.generalization.global_recoding.decoding import GENE, STOP
from anonopt.operators.generalization.global_recoding.genes import ORDERED, SET, Coding
from anonopt.search.space import Genomes
from anonopt.search.swarm import Details

# Each rung of a column's ladder has about this many times the labels of the one below.
_GROWTH = 1.25


class ColumnOutlines:
    """Each column has a ladder of outlines. Its detail on a rung is the entropy of its labels."""

    def __init__(self, coding: Coding, room: float) -> None:
        self._coding, self.room, self.width = coding, room, int(coding.first_gene[-1])
        self._genes = [slice(*pair) for pair in pairwise(coding.first_gene.tolist())]
        self._ladders = [ladder(coding, column) for column in range(len(coding.kind))]
        self._details = [
            np.array([detail(coding, column, genes) for genes in own])
            for column, own in enumerate(self._ladders)
        ]
        self.finest = np.array([own.max() for own in self._details])
        widest_steps = [np.diff(own, prepend=0).max() for own in self._details]
        self._by_coarseness = np.argsort(widest_steps, kind="stable")[::-1].tolist()

    def details(self, genomes: Genomes) -> Details:
        details = np.empty((len(genomes), len(self._genes)))
        for row, column in np.ndindex(details.shape):
            details[row, column] = detail(self._coding, column, genomes[row, self._genes[column]])
        return details

    def drawn(
        self, details: Details, genome: Genomes, parts: Collection[int] | None = None
    ) -> Genomes:
        genomes, owed = np.tile(genome, (len(details), 1)), np.zeros(len(details))
        columns = [column for column in self._by_coarseness if parts is None or column in parts]
        for turn, column in enumerate(columns):
            # What rounding to a rung has given or taken is shared among the columns still to come.
            wanted = details[:, column] + owed / (len(columns) - turn)
            rungs = np.abs(self._details[column] - wanted[:, None]).argmin(axis=1)
            owed += details[:, column] - self._details[column][rungs]
            genomes[:, self._genes[column]] = self._ladders[column][rungs]
        return genomes


def detail(coding: Coding, column: int, genes: Genomes) -> float:
    """The entropy over the rows of the labels that a column's own `genes` give."""
    atoms = slice(*coding.first_atom[column : column + 2])
    if coding.kind[column] == SET:
        labels = genes.astype(np.int64)
    elif coding.kind[column] == ORDERED:
        labels = np.r_[0, genes].cumsum(dtype=np.int64)
    else:
        floor, ceiling = coding.levels[column]
        # A node with one child has the gene -1, and is always passed through.
        is_split, nodes = np.r_[genes, 1] > 0, coding.nodes[:, atoms]
        labels, is_open = nodes[ceiling, :, STOP], np.ones(nodes.shape[1], dtype=bool)
        for level in range(ceiling, floor, -1):
            is_open &= is_split[nodes[level, :, GENE]]
            labels = np.where(is_open, nodes[level - 1, :, STOP], labels)
    shares = np.bincount(labels, coding.moments[atoms, 0])
    return float(-np.log(shares[shares > 0]) @ shares[shares > 0])


def ladder(coding: Coding, column: int) -> Genomes:
    """One column's genes, in a row for each rung from a single label to the finest."""
    atoms = slice(*coding.first_atom[column : column + 2])
    shares, width = coding.moments[atoms, 0], int(np.diff(coding.first_gene)[column])
    powers = np.arange(np.log(width + 1) / np.log(_GROWTH) + 1)
    splits = np.unique(np.minimum(np.round(_GROWTH**powers) - 1, width))
    if coding.kind[column] == SET:
        # The atoms come commonest first, and those get labels of their own.
        return np.asarray(np.minimum(np.arange(width), splits[:, None]), dtype=float)
    if coding.kind[column] == ORDERED:
        middles = shares.cumsum() - shares / 2
        return (np.diff(np.floor(middles * (splits[:, None] + 1))) > 0).astype(float)
    levels, places = np.nonzero(coding.nodes[:, atoms, GENE] >= 0)
    genes, level_of = coding.nodes[:, atoms, GENE][levels, places], np.zeros(width)
    level_of[genes] = levels
    # Level by level from the top, and in each the nodes with most rows first.
    turns = np.lexsort((-np.bincount(genes, shares[places], width), -level_of)).argsort()
    whole_levels = np.unique(-level_of, return_counts=True)[1].cumsum()
    return np.asarray(turns < np.union1d(splits, whole_levels)[:, None], dtype=float)
