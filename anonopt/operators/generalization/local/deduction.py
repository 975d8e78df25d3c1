"""Labels for the classes of a local recoding, from which no whole record can be deduced.

A class takes the lowest node above its values, and takes it only since some of its rows fit no
narrower class. So if it is wide in one column only, it holds both children of a node that has just
two. And it holds the one record that the narrower classes inside it leave over. Such a class is
widened where that costs least, until it spells out nothing. Where the job bars that, its rows are
marked, so that the run can count them.
"""

from __future__ import annotations

import numpy as np

from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Recoded, label_groups
from anonopt.operators.generalization.local.left_over import left_over
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import people_per_class
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Codes, Floats, Mask


def label_classes(problem: Problem, classes: Codes, kept: Mask, k: int) -> Recoded:
    of_row = np.unique(classes[kept], return_inverse=True)[1]
    spans = [_Spans(column, column.feature.codes[kept], of_row) for column in problem.columns]
    trees = {
        place: own
        for place, own in enumerate(spans)
        if own.column.kind == "tree" and own.column.name not in problem.averages
    }
    spelt_out = np.zeros_like(kept)
    room = problem.requirement.suppressible(problem.total) - (~kept).sum()
    is_rare = _is_rare(problem, k)
    while trees:
        proven = _proven_rows(spans, trees)
        spelt_out[kept] = proven & is_rare[kept]
        if not (proven.any() and _widen(spans, trees, proven, spelt_out[kept], room)):
            break
    labels = {
        column.name: label_groups(
            column, classes, kept, k, trees[place].level if place in trees else column.floor
        )
        for place, column in enumerate(problem.columns)
    }
    return Recoded(kept, labels, spelt_out=spelt_out)


def _widen(
    spans: list[_Spans], trees: dict[int, _Spans], proven: Mask, at_risk: Mask, room: int
) -> bool:
    """One step for each class with a proven row. Whether any class could take one."""
    of_row = spans[0].of_row
    sizes = np.bincount(of_row)
    blanks = np.sum([own.is_root(own.level) for own in trees.values()], axis=0)
    room -= sizes[blanks == len(spans)].sum()
    is_last = blanks >= len(spans) - 1
    # A row that is `*` throughout is suppressed in all but name, so that limit holds for it.
    ending = np.unique(of_row[at_risk])
    ending = ending[blanks[ending] == len(spans) - 1]
    ending = ending[np.argsort(sizes[ending], kind="stable")]
    is_last[ending[np.cumsum(sizes[ending]) <= room]] = False
    is_thin = np.sum([own.is_wide() for own in spans], axis=0) == 1
    levels, costs = np.stack([own.widening(is_thin, is_last) for own in trees.values()], axis=1)
    is_widened = (np.bincount(of_row, proven) > 0) & np.isfinite(costs).any(axis=0)
    for place, own in enumerate(trees.values()):
        is_cheapest = is_widened & (costs.argmin(axis=0) == place)
        own.level[is_cheapest] = levels[place, is_cheapest]
    return bool(is_widened.any())


def _proven_rows(spans: list[_Spans], trees: dict[int, _Spans]) -> Mask:
    """The published rows whose record their class spells out."""
    is_wide = np.array([own.is_wide() for own in spans])
    is_thin, of_row = is_wide.sum(axis=0) == 1, spans[0].of_row
    found = [own.lone_branches(is_thin & own.is_wide()) for own in trees.values()]
    # Tight labels and means have no lowest node to reason from.
    is_asked = (is_wide.sum(axis=0) > 0) & (np.delete(is_wide, list(trees), 0).sum(axis=0) == 0)
    firsts, stops = np.stack([own.runs() for own in spans], axis=2)
    records = left_over(firsts, stops, is_asked)
    is_left = [own.codes == codes[of_row] for own, codes in zip(spans, records.T, strict=True)]
    return np.any([*found, np.all(is_left, axis=0)], axis=0)


def _is_rare(problem: Problem, k: int) -> Mask:
    """A record that k people share tells no more than an exact class does."""
    records = number_rows((own.feature.codes for own in problem.columns), len(problem.frame))
    if problem.person:
        return people_per_class(records, problem.frame[problem.person])[records] < k
    return np.bincount(records, problem.weight)[records] < k


class _Spans:
    """One column's least and greatest code in each class; in a tree, the level of its label."""

    def __init__(self, column: Column, codes: Codes, of_row: np.ndarray) -> None:
        self.column, self.codes, self.of_row, count = column, codes, of_row, of_row.max() + 1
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

    def runs(self) -> np.ndarray:
        """For each class, the first code that its label covers, and the one after its last."""
        if self.column.kind != "tree":
            return np.array([self.least, self.greatest + 1])
        nodes, places = self.tree.node_of, (self.level, self.least)
        starts = (np.diff(nodes, prepend=-1) != 0) * np.arange(nodes.shape[1])
        firsts = np.maximum.accumulate(starts, axis=1)[places]
        return np.array([firsts, firsts + self.values[places]])

    def lone_branches(self, among: Mask) -> Mask:
        """In these classes, the rows whose value is by itself one of their label's two branches."""
        below = np.maximum(self.level - 1, 0)
        left, right = self.values[below, self.least], self.values[below, self.greatest]
        has_two = among & (left + right == self.values[self.level, self.least])
        has_two &= self.level > self.column.floor
        proven = (
            np.where(has_two & (left == 1), self.least, -1),
            np.where(has_two & (right == 1), self.greatest, -1),
        )
        return (np.array(proven)[:, self.of_row] == self.codes).any(axis=0)

    def widening(self, is_thin: Mask, is_last: Mask) -> Floats:
        """For each class, the lowest level that covers more, and its loss; infinite if barred.

        `is_thin` marks the classes that are wide in one column only, and so need a second.
        `is_last` marks those that are at the root in all columns but one.
        """
        covered = self.values[self.level, self.least]
        level = np.minimum((self.values[:, self.least] <= covered).sum(axis=0), self.tree.top)
        added = self._leaves(level) - self._leaves(self.level)
        loss = self.column.weight * added / max(self.column.domain - 1, 1)
        is_barred = (is_thin & self.is_wide()) | (is_last & self.is_root(level))
        is_barred |= (level > self.column.ceiling) | (self.values[level, self.least] == covered)
        return np.array([level, np.where(is_barred, np.inf, loss)])

    def _leaves(self, level: np.ndarray) -> np.ndarray:
        return self.tree.leaves[self.tree.node_of[level, self.least]]
