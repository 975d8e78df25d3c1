"""Kernels that turn a genome into each atom's label, and price the labels."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.compiling import helper, inner
from anonopt.operators.generalization.columns import MOST_MEMBERS
from anonopt.operators.generalization.global_recoding.genes import (
    LEVELS,
    ORDERED,
    SET,
    TREE,
    Coding,
    Integers,
)
from anonopt.search.space import Genomes
from anonopt.utility.features import Floats

STOP, LEAVES, GENE = range(3)
DOT, OWN, PUBLISHED = range(3)


class Mapping(NamedTuple):
    """A decoded plan. Labels count from 0 in each column, and are stored where its atoms are.

    label:        [atom]
    label_count:  [column]
    loss:         [label] -> the weighted loss of one cell
    cosine:       [atom] -> its weighted part of x·y, x·x and y·y; filled by `price_cosine`
    """

    label: NDArray[np.uint32]
    label_count: Integers
    loss: Floats
    cosine: Floats
    scratch: Floats


def new_mapping(coding: Coding) -> Mapping:
    atoms = coding.first_atom[-1]
    count = np.zeros(len(coding.kind), np.int64)
    label = np.zeros(atoms, np.uint32)
    return Mapping(label, count, np.zeros(atoms), np.zeros((atoms, 3)), np.zeros((atoms, 3)))


@helper
def decode(coding: Coding, column: int, genome: Genomes, mapping: Mapping) -> None:
    first, stop = coding.first_atom[column], coding.first_atom[column + 1]
    genes = genome[coding.first_gene[column] : coding.first_gene[column + 1]]
    label, loss = mapping.label[first:stop], mapping.loss[first:stop]
    per_value, kind = coding.loss[column, 0], coding.kind[column]
    if kind == SET:
        mapping.label_count[column] = _decode_sets(
            coding, column, genes, label, loss, mapping.scratch
        )
        return
    count, atom = 0, 0
    while atom < len(label):
        if kind == ORDERED:
            end = atom + 1
            while end < len(label) and genes[end - 1] == 0:
                end += 1
            covered = coding.ranks[first + end - 1, 1] - coding.ranks[first + atom, 0] + 1
        else:
            level = int(genes[0]) if kind == LEVELS else cut_level(coding, column, genes, atom)
            end = coding.nodes[level, first + atom, STOP]
            covered = coding.nodes[level, first + atom, LEAVES]
        label[atom:end] = count
        loss[count] = (covered - 1) * per_value
        count, atom = count + 1, end
    mapping.label_count[column] = count


@helper
def cut_level(coding: Coding, column: int, genes: Genomes, atom: int) -> int:
    """The level at which the cut crosses the line from the root to this atom."""
    level = coding.levels[column, 1]
    while level > coding.levels[column, 0]:
        gene = coding.nodes[level, coding.first_atom[column] + atom, GENE]
        if gene >= 0 and genes[gene] == 0:
            break
        level -= 1
    return level


@helper
def _decode_sets(
    coding: Coding,
    column: int,
    genes: Genomes,
    label: NDArray[np.uint32],
    loss: Floats,
    scratch: Floats,
) -> int:
    """Atoms with equal genes form a set."""
    first, count = coding.first_atom[column], 0
    # A set's lowest common node is the one at level `height` above its `eldest` atom.
    label_of_gene, eldest, height = scratch[: len(label), 0], scratch[:, 1], scratch[:, 2]
    by_kin, nodes = coding.by_kin[column], coding.nodes
    label_of_gene[:] = -1
    for atom in range(len(label)):
        gene = int(genes[atom])
        if label_of_gene[gene] < 0:
            label_of_gene[gene], loss[count] = count, 0
            eldest[count], height[count] = first + atom, 0
            count += 1
        label[atom] = number = int(label_of_gene[gene])
        loss[number] += coding.ranks[first + atom, 1] - coding.ranks[first + atom, 0] + 1
        if by_kin > 0:
            level, other = int(height[number]), int(eldest[number])
            while nodes[level, first + atom, STOP] != nodes[level, other, STOP]:
                level += 1
            height[number] = level
    for number in range(count):
        if loss[number] > MOST_MEMBERS:
            loss[number] = coding.loss[column, 1]
        else:
            leaves = nodes[int(height[number]), int(eldest[number]), LEAVES]
            covered = loss[number] + by_kin * max(leaves - loss[number], 0.0)
            loss[number] = (covered - 1) * coding.loss[column, 0]
    return count


@helper
def price_cosine(coding: Coding, column: int, mapping: Mapping) -> None:
    """The terms of `anonopt.utility.cosine`, with each label's mean taken over all rows."""
    first, stop = coding.first_atom[column], coding.first_atom[column + 1]
    sums, centre = mapping.scratch, 0.0
    sums[: mapping.label_count[column]] = 0.0
    for atom in range(first, stop):
        share, label = coding.moments[atom, 0], mapping.label[atom]
        sums[label, 0] += share
        sums[label, 1] += share * coding.moments[atom, 1]
        sums[label, 2] += share * share
        centre += share * share
    weight = coding.weight[column]
    for atom in range(first, stop):
        share, number, label = coding.moments[atom, 0], coding.moments[atom, 1], mapping.label[atom]
        if coding.is_numeric[column]:
            mean = sums[label, 1] / sums[label, 0]
            dot, own, published = number * mean, number * number, mean * mean
        else:
            overall = sums[label, 2] / sums[label, 0]
            dot = share / sums[label, 0] - share - overall + centre
            own = 1 - 2 * share + centre
            published = overall / sums[label, 0] - 2 * overall + centre
        mapping.cosine[atom, DOT] = weight * dot
        mapping.cosine[atom, OWN] = weight * own
        mapping.cosine[atom, PUBLISHED] = weight * published


def canonical(coding: Coding, genomes: Genomes) -> Genomes:
    """Clear the bits below a node that is not split, and name each set by its first atom."""
    result = np.array(genomes, order="C")
    _make_canonical(coding, result, np.empty(coding.first_atom[-1], np.int64))
    return result


@inner
def _make_canonical(coding: Coding, genomes: Genomes, named: Integers) -> None:
    for row in range(len(genomes)):
        for column in range(len(coding.kind)):
            genes = genomes[row, coding.first_gene[column] : coding.first_gene[column + 1]]
            if coding.kind[column] == SET:
                named[: len(genes)] = -1
                for atom in range(len(genes)):
                    if named[int(genes[atom])] < 0:
                        named[int(genes[atom])] = atom
                    genes[atom] = named[int(genes[atom])]
            elif coding.kind[column] == TREE:
                _clear_below_cut(coding, column, genes)


@helper
def _clear_below_cut(coding: Coding, column: int, genes: Genomes) -> None:
    first, atom = coding.first_atom[column], 0
    while first + atom < coding.first_atom[column + 1]:
        cut = cut_level(coding, column, genes, atom)
        end = coding.nodes[cut, first + atom, STOP]
        for level in range(coding.levels[column, 0] + 1, cut):
            below = atom
            while below < end:
                if coding.nodes[level, first + below, GENE] >= 0:
                    genes[coding.nodes[level, first + below, GENE]] = 0
                below = coding.nodes[level, first + below, STOP]
        atom = end
