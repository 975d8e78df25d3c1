"""Outlines of `cuts`: plans that say only how much detail each column gets, evenly spread.

Annealing moves one border at a time, so it cannot give one column much more detail while it takes
as much from the others. Without outlines, a column that is starred early may stay starred.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from anonopt.operators.generalization.global_recoding.decoding import GENE, STOP
from anonopt.operators.generalization.global_recoding.genes import ORDERED, SET, Coding, Integers
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes

# Each rung of a column's ladder has about this many times the labels of the one below.
_GROWTH = 1.25
# This share of climbs first share the detail out evenly, which gives a starred column its chance.
_EVEN_SHARE = 0.25


class Outlines:
    """Each column has a ladder of outlines. Its detail on a rung is the entropy of its labels."""

    def __init__(self, coding: Coding) -> None:
        self._coding = coding
        self._ladders = [ladder(coding, column) for column in range(len(coding.kind))]
        self._details = [
            np.array([detail(coding, column, genes) for genes in own])
            for column, own in enumerate(self._ladders)
        ]

    def climb(
        self, genome: Genomes, evaluate: Callable[[Genomes], Scores], effort: int, seed: int
    ) -> Genomes:
        """The best of `effort` outlines, starting from the one nearest to `genome`."""
        rng, owns = np.random.default_rng(seed), np.split(genome, self._coding.first_gene[1:])
        details = [detail(self._coding, at, own) for at, own in enumerate(owns[:-1])]
        if rng.random() < _EVEN_SHARE:
            details = [sum(details) / len(details)] * len(details)
        rungs = self._nearest(details)
        # Genes beyond the columns', such as a front's k, stay as they are.
        best = self._drawn(rungs, owns[-1])
        mark = evaluate(best[None])
        for _ in range(effort - 1):
            moved = self._traded(rungs, bool(mark.feasible[0]), rng)
            another = self._drawn(moved, owns[-1])
            if not mark.beats(score := evaluate(another[None]))[0]:
                rungs, best, mark = moved, another, score
        return best

    def _traded(self, rungs: Integers, is_feasible: bool, rng: np.random.Generator) -> Integers:
        """One column gains detail, and the others give up about as much between them."""
        details = np.array([own[rung] for own, rung in zip(self._details, rungs, strict=True)])
        given = details * rng.exponential(size=len(details)) ** 2
        if not is_feasible:
            return self._nearest(details - rng.uniform(0, 1) * given / (given.sum() or 1))
        finer = rng.integers(len(rungs))
        rung = min(rungs[finer] + rng.geometric(0.4), len(self._details[finer]) - 1)
        gain, given[finer] = self._details[finer][rung] - details[finer], 0
        moved = self._nearest(details - gain * rng.uniform(0, 1.3) * given / (given.sum() or 1))
        moved[finer] = rung
        return moved

    def _nearest(self, details: Iterable[float]) -> Integers:
        pairs = zip(self._details, details, strict=True)
        return np.array([np.abs(own - wanted).argmin() for own, wanted in pairs])

    def _drawn(self, rungs: Integers, rest: Genomes) -> Genomes:
        genes = [own[rung] for own, rung in zip(self._ladders, rungs, strict=True)]
        return np.concatenate([*genes, rest])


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
