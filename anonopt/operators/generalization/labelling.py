"""From groups of rows to the text that they publish.

A label is drawn round the published rows alone, so it never names a value that only suppressed
rows hold.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from anonopt.hierarchy import interval_label, set_label
from anonopt.operators.generalization.columns import MOST_MEMBERS, Column
from anonopt.utility.features import Codes, Mask

_INTERVAL = re.compile(r"\[(-?[0-9]+(?:\.[0-9]+)?), (-?[0-9]+(?:\.[0-9]+)?)\]")


@dataclass(frozen=True)
class Labels:
    """One published column. `codes` has an entry per kept row; the rest, one per label.

    `covered` counts values of the domain; `members` lists the codes of those that the data holds.
    """

    codes: Codes
    texts: list[str]
    covered: NDArray[np.int64]
    members: list[Sequence[int]]

    def draw(self, rng: np.random.Generator) -> Codes:
        """For each kept row, a random value from under its label."""
        sizes = np.array([len(members) for members in self.members])
        picks = rng.integers(sizes[self.codes])
        if all(isinstance(members, range) for members in self.members):
            firsts = np.array([members[0] for members in self.members])
            return (firsts[self.codes] + picks).astype(np.int32)
        pool = np.concatenate([np.asarray(members, dtype=np.int32) for members in self.members])
        return pool[(np.cumsum(sizes) - sizes)[self.codes] + picks]


@dataclass(frozen=True)
class Recoded:
    """A generalized table: which rows are published, and each quasi-identifier's labels."""

    kept: Mask
    labels: dict[str, Labels]


Label = tuple[str, int, Sequence[int]]


def label_groups(column: Column, groups: Codes, kept: Mask, level: int | None = None) -> Labels:
    """Give each group of rows its tightest label, or the hierarchy's label at `level`."""
    size = len(column.feature.values)
    _, group_of_row = np.unique(groups[kept], return_inverse=True)
    group, value = np.divmod(np.unique(group_of_row * size + column.feature.codes[kept]), size)
    starts = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
    if column.kind == "set":
        values = value.tolist()
        keys = [tuple(values[start:stop]) for start, stop in pairwise(starts.tolist())]
    else:
        keys = list(zip(value[starts[:-1]].tolist(), value[starts[1:] - 1].tolist(), strict=True))
    namer = _Namer(column, level, np.bincount(value, minlength=size) > 0)
    if column.kind == "ordered":
        # Missing values come last in the order, but must not stretch an interval to its end.
        for place in np.flatnonzero(value[starts[1:] - 1] >= namer.known).tolist():
            own = value[starts[place] : starts[place + 1]]
            known = own[own < namer.known].tolist() or [0, -1]
            keys[place] = (known[0], known[-1], *own[own >= namer.known].tolist())
    named = {key: namer.name(key) for key in dict.fromkeys(keys)}
    # Groups with one text are one label in the file, so they are one here too. Its meaning is the
    # widest of theirs: a reader cannot tell a value that was typed as `*` from the label `*`.
    widest: dict[str, Label] = {}
    for label in named.values():
        if label[0] not in widest or label[1] >= widest[label[0]][1]:
            widest[label[0]] = label
    labels = sorted(widest.values(), key=lambda label: label[2][0])
    number = {label[0]: position for position, label in enumerate(labels)}
    codes = np.array([number[named[key][0]] for key in keys], dtype=np.int32)[group_of_row]
    texts, covered, members = map(list, zip(*labels, strict=True))
    return Labels(codes, texts, np.array(covered), members)


class _Namer:
    def __init__(self, column: Column, level: int | None, shown: Mask) -> None:
        self.column, self.values, self.shown = column, column.feature.values, shown
        self.nodes: dict[int, Label] = {}
        self.floor = column.floor if level is None else level
        self.everything: Label = ("*", column.domain, range(len(self.values)))
        self.named_sets = _named_sets(column) if column.kind == "set" else {}
        if column.kind == "tree" and column.tree:
            self.runs = [_runs(nodes) for nodes in column.tree.node_of]
        if column.kind == "ordered" and column.feature.numbers is not None:
            self.known = int((~np.isnan(column.feature.numbers)).sum())

    def name(self, key: tuple[int, ...]) -> Label:
        if self.column.kind == "set":
            return self._set(key)
        return self._node(*key) if self.column.kind == "tree" else self._interval(*key)

    def _node(self, first: int, last: int) -> Label:
        tree = self.column.tree
        assert tree is not None
        level = self.floor
        while tree.node_of[level, first] != tree.node_of[level, last]:
            level += 1
        node, (starts, stops) = tree.node_of[level, first], self.runs[level]
        if node not in self.nodes:
            label = tree.labels[node], int(tree.leaves[node]), range(starts[first], stops[first])
            self.nodes[node] = self._without_suppressed(label)
        return self.nodes[node]

    def _without_suppressed(self, label: Label) -> Label:
        """A built hierarchy's sets and quantiles quote the data, suppressed rows included."""
        text, covered, members = label
        if len(members) < 2 or text[:1] not in ("{", "[") or self.shown[members].all():
            return label
        shown, numbers = [code for code in members if self.shown[code]], self.column.feature.numbers
        if text.startswith("{"):
            values = [self.values[code] for code in shown]
            return set_label(values) if len(values) > 1 else values[0], len(values), shown
        ends = _INTERVAL.fullmatch(text)
        if not ends or numbers is None or self.column.is_date:
            return label
        own = numbers[members]
        if (float(ends[1]), float(ends[2])) != (own.min(), own.max()):
            return label
        low, high = (pick(shown, key=numbers.__getitem__) for pick in (min, max))
        inside = [code for code in members if numbers[low] <= numbers[code] <= numbers[high]]
        if len(inside) == len(members):
            return label
        text = interval_label(self.values[low], self.values[high])
        return (
            text if len(shown) > 1 else self.values[low],
            covered - len(members) + len(inside),
            inside,
        )

    def _interval(self, first: int, last: int, *gaps: int) -> Label:
        """The known values from `first` to `last`, if there are any, and these missing ones."""
        ranks, parts = self.column.ranks, [self.values[code] for code in gaps]
        if first == last:
            parts.insert(0, self.values[first])
        elif first < last:
            parts.insert(0, interval_label(self._endpoint(first), self._endpoint(last)))
        covered = len(gaps) + (int(ranks[last] - ranks[first]) + 1 if first <= last else 0)
        if len(parts) > 1 and covered == self.column.domain:
            return self.everything
        members = [*range(first, last + 1), *gaps] if gaps else range(first, last + 1)
        return parts[0] if len(parts) == 1 else set_label(parts), covered, members

    def _endpoint(self, code: int) -> str:
        numbers = self.column.feature.numbers
        if self.column.is_date and numbers is not None:
            return str(np.datetime64(int(numbers[code]), "D"))
        return self.values[code]

    def _set(self, codes: tuple[int, ...]) -> Label:
        if len(codes) == 1:
            return self.values[codes[0]], 1, codes
        if len(codes) > MOST_MEMBERS or len(codes) == self.column.domain:
            return self.everything
        text = self.named_sets.get(codes) or set_label(self.values[code] for code in codes)
        return text, len(codes), codes


def _runs(nodes: Codes) -> tuple[list[int], list[int]]:
    """For each position, where its run of equal nodes starts and stops."""
    edges = np.flatnonzero(np.diff(nodes, prepend=-1, append=-1))
    return np.repeat(edges[:-1], np.diff(edges)).tolist(), np.repeat(
        edges[1:], np.diff(edges)
    ).tolist()


def _named_sets(column: Column) -> dict[tuple[int, ...], str]:
    """Sets that the hierarchy has a word for, where that word means nothing else."""
    tree = column.tree
    if tree is None:
        return {}
    widest: dict[str, int] = {}
    for text, leaves in zip(tree.labels, tree.leaves.tolist(), strict=True):
        widest[text] = max(widest.get(text, 0), leaves)
    under: dict[str, set[int]] = {}
    for nodes in tree.node_of.tolist():
        for code, node in enumerate(nodes):
            under.setdefault(tree.labels[node], set()).add(code)
    values = set(column.feature.values)
    return {
        tuple(sorted(codes)): text
        for text, codes in under.items()
        if len(codes) == widest[text] and text not in values
    }
