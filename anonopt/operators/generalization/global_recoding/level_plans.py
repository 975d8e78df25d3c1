"""The plans of `levels`, spelt in the genes of `cuts`, so that its exact search runs there."""

from __future__ import annotations

import numpy as np

from anonopt.hierarchy import build_hierarchy
from anonopt.operators.generalization.global_recoding.decoding import GENE
from anonopt.operators.generalization.global_recoding.genes import ORDERED, TREE, Coding
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.generalization.trees import Tree
from anonopt.search.space import Genomes


def level_genes(cuts: GlobalRecoding, place: int) -> Genomes:
    """One column's genes, in a row for each level of its hierarchy, from the finest up."""
    coding, column = cuts.coding, cuts.problem.columns[place]
    if coding.kind[place] == TREE:
        return _cut_at_each_level(coding, place)
    # An atom goes where its first value does.
    firsts = np.unique(cuts.atom_of[place], return_index=True)[1]
    if column.tree:
        nodes = column.tree.node_of[:, firsts]
    else:  # As `levels` builds it, but over the atoms: a million values would take too long.
        values, k = [column.feature.values[code] for code in firsts], cuts.problem.requirement.k
        counts = np.bincount(cuts.atom_of[place], (column.everyone or column.feature).counts)
        built = build_hierarchy(column.name, values, schema=column.schema, weight=counts, k=k)
        nodes = Tree.of(built, values).node_of
    if coding.kind[place] == ORDERED:
        genes = (np.diff(nodes) != 0).astype(float)
    else:
        groups = (np.unique(own, return_index=True, return_inverse=True) for own in nodes)
        genes = np.array([eldest[group_of] for _, eldest, group_of in groups], dtype=float)
    return genes[np.r_[True, (genes[1:] != genes[:-1]).any(axis=1)]]


def _cut_at_each_level(coding: Coding, place: int) -> Genomes:
    gene_of = coding.nodes[:, slice(*coding.first_atom[place : place + 2]), GENE]
    levels, atoms = np.nonzero(gene_of >= 0)
    level_of = np.zeros(np.diff(coding.first_gene)[place])
    level_of[gene_of[levels, atoms]] = levels
    floor, ceiling = coding.levels[place]
    return (level_of > np.arange(floor, ceiling + 1)[:, None]).astype(float)
