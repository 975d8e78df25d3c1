"""Labels for the classes of a local recoding, from which no whole record can be deduced.

A class takes the lowest node above its values. If that node has only two children, the class holds
both, and if one of them is a single value and every other column is exact, that spells out a
record. Such a class is widened in a second column, where that costs least, unless nothing would
be left of it.
"""

from __future__ import annotations

import numpy as np

from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Recoded, label_groups
from anonopt.operators.generalization.problem import Problem
from anonopt.utility.features import Codes, Floats, Mask


def label_classes(problem: Problem, classes: Codes, kept: Mask, k: int) -> Recoded:
    of_row = np.unique(classes[kept], return_inverse=True)[1]
    spans = [_Spans(column, column.feature.codes[kept], of_row) for column in problem.columns]
    floors = np.array([np.full(len(own.least), own.column.floor) for own in spans])
    trees = {
        place: own
        for place, own in enumerate(spans)
        if own.column.kind == "tree" and own.column.name not in problem.averages
    }
    if trees:
        is_telling = np.any([own.proves_a_value() for own in trees.values()], axis=0)
        is_telling &= np.sum([own.is_wide() for own in spans], axis=0) == 1
        blanks = np.sum([own.is_root(own.level) for own in trees.values()], axis=0)
        is_last = blanks >= len(spans) - 1
        levels, costs = np.stack([own.widening(is_last) for own in trees.values()], axis=1)
        widened = np.flatnonzero(is_telling & np.isfinite(costs).any(axis=0))
        cheapest = costs[:, widened].argmin(axis=0)
        floors[np.array(list(trees))[cheapest], widened] = levels[cheapest, widened]
    labels = {
        column.name: label_groups(column, classes, kept, k, floor)
        for column, floor in zip(problem.columns, floors, strict=True)
    }
    return Recoded(kept, labels)


class _Spans:
    """One column's least and greatest code in each class; in a tree, the level of its label."""

    def __init__(self, column: Column, codes: Codes, of_row: np.ndarray) -> None:
        self.column, count = column, of_row.max() + 1
        self.least, self.greatest = np.full(count, codes.max()), np.zeros(count, np.int32)
        np.minimum.at(self.least, of_row, codes)
        np.maximum.at(self.greatest, of_row, codes)
        if column.kind == "tree" and column.tree:
            self.tree, nodes = column.tree, column.tree.node_of
            parted = (nodes[:, self.least] != nodes[:, self.greatest]).sum(axis=0)
            self.level = np.maximum(parted, column.floor)
            #: [level, value] -> how many of the column's values lie under its node.
            self.values = np.bincount(nodes.ravel())[nodes]

    def is_wide(self) -> Mask:
        if self.column.kind == "tree":
            return self.values[self.level, self.least] > 1
        return self.least < self.greatest

    def is_root(self, level: np.ndarray) -> Mask:
        return self._leaves(level) == self.column.domain

    def proves_a_value(self) -> Mask:
        """Whether a built tree's node has just two children, and one is a single value."""
        below = np.maximum(self.level - 1, 0)
        left, right = self.values[below, self.least], self.values[below, self.greatest]
        has_two = left + right == self.values[self.level, self.least]
        is_built = bool(self.column.hierarchy and self.column.hierarchy.built)
        return (
            is_built & (self.level > self.column.floor) & has_two & (np.minimum(left, right) == 1)
        )

    def widening(self, is_last: Mask) -> Floats:
        """For exact cells, the lowest level that covers more, and its loss; infinite if barred.

        `is_last` marks the classes that are at the root in all columns but one.
        """
        level = np.minimum((self.values[:, self.least] == 1).sum(axis=0), self.tree.top)
        loss = self.column.weight * (self._leaves(level) - 1) / max(self.column.domain - 1, 1)
        is_barred = self.is_wide() | (level > self.column.ceiling) | (is_last & self.is_root(level))
        is_barred |= self.values[level, self.least] == 1
        return np.array([level, np.where(is_barred, np.inf, loss)])

    def _leaves(self, level: np.ndarray) -> np.ndarray:
        return self.tree.leaves[self.tree.node_of[level, self.least]]
