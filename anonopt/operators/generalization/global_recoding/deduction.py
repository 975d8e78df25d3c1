"""Classes of `cuts` that would spell out a record, and the plans that widen them.

An interval's ends and a set's members are held by published rows. If one class alone has the label,
and is exact in every other column, each of them completes a record. Where k people share that
record, it tells no more than an exact class does. Where suppression has left fewer, the plan is
widened. The class is not widened on its own, as in `local`, since a value has just one label here.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from anonopt.hierarchy.labels import ROOT
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.global_recoding.genes import ORDERED, SET, Coding
from anonopt.operators.generalization.labelling import Labels, Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import people_per_class, tally
from anonopt.search.space import Genomes
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Mask


def telling_rows(problem: Problem, recoded: Recoded, k: int) -> Iterator[int]:
    """A row of each class that spells out a record which fewer than k people share."""
    rows, labels = np.flatnonzero(recoded.kept), recoded.labels
    if len(rows) == len(recoded.kept):
        return
    classes = number_rows((own.codes for own in labels.values()), len(rows))
    firsts = np.unique(classes, return_index=True)[1]
    wide = sum(_is_wide(c, labels[c.name])[labels[c.name].codes[firsts]] for c in problem.columns)
    for column in problem.columns:
        if column.kind == "tree" or not column.holders or column.name in problem.averages:
            continue
        own = labels[column.name]
        label_of = own.codes[firsts]
        is_open = _is_wide(column, own) & (np.bincount(label_of) == 1)
        is_open &= np.array(own.texts) != ROOT
        is_open &= _names_a_thinned_value(problem, column, recoded, k)
        yield from rows[firsts[is_open[label_of] & (wide == 1)]].tolist()


def _is_wide(column: Column, labels: Labels) -> Mask:
    pairs = zip(labels.texts, labels.members, strict=True)
    return np.array([len(own) > 1 or text != column.feature.values[own[0]] for text, own in pairs])


def _names_a_thinned_value(problem: Problem, column: Column, recoded: Recoded, k: int) -> Mask:
    """For each label, whether it names a value that k people hold, but not k published ones."""
    feature, labels = column.feature, recoded.labels[column.name]
    size = len(feature.values)

    def people(rows: Mask) -> np.ndarray:
        codes = feature.codes[rows]
        if problem.person:
            found = people_per_class(codes, problem.frame[problem.person][rows])
        else:
            found = tally(codes, problem.weight[rows])
        return np.pad(found, (0, size - len(found)))

    is_thinned = (people(np.ones_like(recoded.kept)) >= k) & (people(recoded.kept) < k)
    label_of = np.full(size, -1)
    label_of[feature.codes[recoded.kept]] = labels.codes
    is_named = label_of >= 0
    if column.kind == "ordered" and column.schema.is_scale and feature.numbers is not None:
        known = np.flatnonzero(is_named & ~np.isnan(feature.numbers))
        borders = np.diff(label_of[known], prepend=-1, append=-1) != 0
        is_named[known] = borders[:-1] | borders[1:]
    return np.isin(np.arange(len(labels.texts)), label_of[is_named & is_thinned])


def widenings(coding: Coding, genome: Genomes, atoms: np.ndarray) -> Iterator[Genomes]:
    """The plans that join one label of a row to another. `atoms` has the row's in each column."""
    for column, atom in enumerate(atoms.tolist()):
        start, stop = coding.first_gene[column : column + 2]
        genes = genome[start:stop]
        if coding.kind[column] == ORDERED:
            borders = np.flatnonzero(genes)
            for border in (*borders[borders < atom][-1:], *borders[borders >= atom][:1]):
                wider = genome.copy()
                wider[start + border] = 0
                yield wider
        elif coding.kind[column] == SET:
            for other in np.setdiff1d(genes, genes[atom]):
                wider = genome.copy()
                wider[start:stop][np.isin(genes, [other, genes[atom]])] = min(other, genes[atom])
                yield wider
