"""Kernels that make one small random change to one column's genes."""

from __future__ import annotations

from typing import Any

from anonopt.kernels.chance import below, uniform
from anonopt.kernels.compiling import helper
from anonopt.operators.generalization.global_recoding.decoding import GENE, cut_level
from anonopt.operators.generalization.global_recoding.genes import ORDERED, SET, Coding
from anonopt.search.space import Genomes

#: A record with the field `seed`.
Random = Any


@helper
def change(coding: Coding, column: int, genes: Genomes, state: Random) -> None:
    if coding.kind[column] == ORDERED:
        _change_borders(genes, state)
    elif coding.kind[column] == SET:
        _change_sets(genes, state)
    else:
        _change_cut(coding, column, genes, state)
        if uniform(state) < 0.3:
            _change_cut(coding, column, genes, state)


@helper
def _change_borders(genes: Genomes, state: Random) -> None:
    """Add a border, remove one, shift one a little, or move one anywhere."""
    borders, draw = 0, uniform(state)
    for gene in genes:
        borders += int(gene)
    if borders == 0 or draw < 0.2:
        genes[below(state, len(genes))] = 1
        return
    place, skipped = -1, below(state, borders) + 1
    while skipped > 0:
        place += 1
        skipped -= int(genes[place])
    genes[place] = 0
    if draw < 0.85:
        reach = 1 + int(uniform(state) ** 4 * len(genes) / borders)
        place += reach if uniform(state) < 0.5 else -reach
        genes[min(max(place, 0), len(genes) - 1)] = 1
    elif draw < 0.9:
        genes[below(state, len(genes))] = 1


@helper
def _change_sets(genes: Genomes, state: Random) -> None:
    """Move an atom to another's set, set it apart, swap two, merge two sets, or split one."""
    atom, other, draw = below(state, len(genes)), below(state, len(genes)), uniform(state)
    own, others = genes[atom], genes[other]
    if own != others and draw < 0.65:
        genes[atom] = others
    elif own != others and draw < 0.8:
        genes[atom], genes[other] = others, own
    elif own != others and draw < 0.87:
        for member in range(len(genes)):
            if genes[member] == own:
                genes[member] = others
    else:
        genes[atom] = fresh = _unused(genes, state)
        if draw > 0.9:
            share = uniform(state)
            for member in range(len(genes)):
                if genes[member] == own and uniform(state) < share:
                    genes[member] = fresh


@helper
def _unused(genes: Genomes, state: Random) -> int:
    """A set number that no atom has, if a few tries find one."""
    for _ in range(8):
        number, taken = below(state, len(genes)), False
        for gene in genes:
            taken |= gene == number
        if not taken:
            break
    return number


@helper
def _change_cut(coding: Coding, column: int, genes: Genomes, state: Random) -> None:
    """Split the label above a random atom, or merge it with its siblings."""
    first = coding.first_atom[column]
    atom = below(state, coding.first_atom[column + 1] - first)
    level = cut_level(coding, column, genes, atom)
    if level > coding.levels[column, 0] and uniform(state) < 0.5:
        genes[coding.nodes[level, first + atom, GENE]] = 1
        return
    for above in range(level + 1, coding.levels[column, 1] + 1):
        if coding.nodes[above, first + atom, GENE] >= 0:
            genes[coding.nodes[above, first + atom, GENE]] = 0
            return
