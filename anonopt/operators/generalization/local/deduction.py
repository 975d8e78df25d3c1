"""Labels for the classes of a local recoding, from which no whole record can be deduced.

A class takes the lowest node above its values, and takes it only since some of its rows fit no
narrower class. So it holds both children of a node that has just two, and it holds the one value
that the narrower classes beside it leave over. If such a value is single and every other column is
exact, that spells out a record. The class is then widened in a second column, where that costs
least. Where the job bars that, its rows are marked, so that the run can count them.
"""

from __future__ import annotations

import numpy as np

from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Recoded, label_groups
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import people_per_class
from anonopt.tables.distinct import number_rows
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
    spelt_out = np.zeros_like(kept)
    if trees:
        spelt_out[kept] = _proven_rows(spans, trees)
        is_telling = np.bincount(of_row, spelt_out[kept]) > 0
        if spelt_out.any():
            spelt_out &= _is_rare(problem, k)
        sizes = np.bincount(of_row)
        blanks = np.sum([own.is_root(own.level) for own in trees.values()], axis=0)
        room = problem.requirement.suppressible(problem.total) - (~kept).sum()
        room -= sizes[blanks == len(spans)].sum()
        is_last = blanks >= len(spans) - 1
        # A row that is `*` throughout is suppressed in all but name, so that limit holds for it.
        at_risk = np.unique(of_row[spelt_out[kept]])
        at_risk = at_risk[is_last[at_risk]]
        at_risk = at_risk[np.argsort(sizes[at_risk], kind="stable")]
        is_last[at_risk[np.cumsum(sizes[at_risk]) <= room]] = False
        levels, costs = np.stack([own.widening(is_last) for own in trees.values()], axis=1)
        widened = np.flatnonzero(is_telling & np.isfinite(costs).any(axis=0))
        cheapest = costs[:, widened].argmin(axis=0)
        floors[np.array(list(trees))[cheapest], widened] = levels[cheapest, widened]
        spelt_out[kept] &= ~np.isin(of_row, widened)
    labels = {
        column.name: label_groups(column, classes, kept, k, floor)
        for column, floor in zip(problem.columns, floors, strict=True)
    }
    return Recoded(kept, labels, spelt_out=spelt_out)


def _proven_rows(spans: list[_Spans], trees: dict[int, _Spans]) -> Mask:
    """The published rows whose record their class spells out."""
    wide, found = np.sum([own.is_wide() for own in spans], axis=0), []
    for own in trees.values():
        among = np.flatnonzero(wide == own.is_wide())
        others = (other.least[among] for other in spans if other is not own)
        found.append(own.proven_rows(among, number_rows(others, len(among))))
    return np.any(found, axis=0)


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

    def proven_rows(self, among: np.ndarray, beside: np.ndarray) -> Mask:
        """The rows with a value that their class must hold, to have the label that it has.

        `among` are the classes that are exact in all other columns, and `beside` numbers those.
        """
        below = np.maximum(self.level - 1, 0)
        left, right = self.values[below, self.least], self.values[below, self.greatest]
        has_two = left + right == self.values[self.level, self.least]
        is_open = np.isin(np.arange(len(below)), among) & (self.level > self.column.floor)
        matters = np.isin(beside, beside[is_open[among]])
        proven = (
            np.where(has_two & (left == 1), self.least, -1),
            np.where(has_two & (right == 1), self.greatest, -1),
            self._left_over(among[matters], beside[matters]),
        )
        return is_open[self.of_row] & (np.array(proven)[:, self.of_row] == self.codes).any(axis=0)

    def _left_over(self, among: np.ndarray, beside: np.ndarray) -> np.ndarray:
        """For each class, the only value that no narrower class beside it covers, or else -1."""
        nodes, places = self.tree.node_of, (self.level[among], self.least[among])
        starts = np.array([np.diff(own, prepend=-1) != 0 for own in nodes]) * np.arange(
            len(nodes[0])
        )
        # With the groups laid end to end, labels are runs that nest.
        shifts = beside * nodes.shape[1]
        firsts = np.maximum.accumulate(starts, axis=1)[places] + shifts
        runs = list(zip(firsts.tolist(), (firsts + self.values[places]).tolist(), strict=True))
        left: dict[tuple[int, int], np.ndarray] = {}  # How many values are left, and their sum.
        around: list[tuple[int, int]] = []
        for first, stop in sorted(set(runs), key=lambda run: (run[0], -run[1])):
            left[first, stop] = np.array([stop - first, (stop - first) * (first + stop - 1) // 2])
            while around and around[-1][1] <= first:
                around.pop()
            if around:
                left[around[-1]] -= left[first, stop]
            around.append((first, stop))
        counts, sums = np.array([left[run] for run in runs], dtype=np.int64).reshape(-1, 2).T
        found = np.full(len(self.least), -1)
        found[among] = np.where(counts == 1, sums - shifts, -1)
        return found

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
