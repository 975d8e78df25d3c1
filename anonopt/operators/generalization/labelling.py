"""From groups of rows to the text that they publish.

A label names no value that fewer than k people hold, unless the column's values are public: a rare
end of an interval is rounded outward, and rare members of a set are pooled as `*`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.hierarchy import set_label
from anonopt.hierarchy.labels import ROOT, ends_of, is_pooled, span_label
from anonopt.operators.generalization.columns import MOST_MEMBERS, Column
from anonopt.utility.features import Codes, Floats, Mask


@dataclass(frozen=True)
class Labels:
    """One published column. `codes` has an entry per kept row; the rest, one per label.

    `covered` counts values of the domain; `members` lists the codes of those that the data holds.
    """

    codes: Codes
    texts: list[str]
    covered: NDArray[np.int64]
    members: list[Sequence[int]]

    def of_rows(self, rows: np.ndarray) -> Labels:
        """With these entries of `codes` alone, and just the labels that they use."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        texts, members = [self.texts[i] for i in used], [self.members[i] for i in used]
        return Labels(codes.astype(np.int32), texts, self.covered[used], members)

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
class Averages:
    """One published column. `codes` has an entry per kept row; the rest, one per text.

    `nearest` is the code of the column's value that is closest, which a classifier is trained on.
    `centres` are the averages as numbers, and NaN for a blank.
    """

    codes: Codes
    texts: pd.api.extensions.ExtensionArray
    nearest: Codes
    centres: Floats


@dataclass(frozen=True)
class Recoded:
    """A generalized table: which rows are published, and each quasi-identifier's labels.

    blocks:     each set of columns that were microaggregated together. These have no labels
    spelt_out:  under a recoding by class, the rows whose rare record can be read off wide labels
    """

    kept: Mask
    labels: dict[str, Labels]
    blocks: tuple[dict[str, Averages], ...] = ()
    spelt_out: Mask | None = None

    @property
    def means(self) -> dict[str, Averages]:
        return {name: own for block in self.blocks for name, own in block.items()}


Label = tuple[str, int, Sequence[int]]


def label_groups(
    column: Column, groups: Codes, kept: Mask, k: int, level: int | np.ndarray | None = None
) -> Labels:
    """Give each group of rows the narrowest label that may be published at this k.

    A hierarchy's label is at `level` or above: one for all, or one for each group in order.
    """
    size = len(column.feature.values)
    group_of_row = pd.factorize(groups[kept], sort=True)[0]
    pairs = pd.unique(group_of_row * size + column.feature.codes[kept])
    group, value = np.divmod(np.sort(pairs), size)
    starts = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
    if column.kind == "set":
        values = value.tolist()
        keys = [tuple(values[start:stop]) for start, stop in pairwise(starts.tolist())]
    else:
        keys = list(zip(value[starts[:-1]].tolist(), value[starts[1:] - 1].tolist(), strict=True))
    namer = _Namer(column, k, value)
    if column.kind == "tree":
        floors = np.broadcast_to(column.floor if level is None else level, len(keys)).tolist()
        keys = [(*key, floor) for key, floor in zip(keys, floors, strict=True)]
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
    def __init__(self, column: Column, k: int, published: Codes) -> None:
        self.column, self.values, holders = column, column.feature.values, column.holders
        self.k = k
        self.is_rare = holders.rare(k) if holders else np.zeros(len(self.values), dtype=bool)
        self.ends = holders.ends(k) if holders else None
        self.nodes: dict[int, Label] = {}
        self.everything: Label = ("*", column.domain, range(len(self.values)))
        self.named_sets = _named_sets(column, published) if column.kind == "set" else {}
        if column.kind == "tree" and column.tree and column.hierarchy:
            self.is_built = column.hierarchy.origin == "built"
            self.runs = [_runs(nodes) for nodes in column.tree.node_of]
        if column.kind == "ordered" and column.feature.numbers is not None:
            self.known = int((~np.isnan(column.feature.numbers)).sum())

    def name(self, key: tuple[int, ...]) -> Label:
        if self.column.kind == "set":
            return self._set(key)
        return self._node(*key) if self.column.kind == "tree" else self._interval(*key)

    def _node(self, first: int, last: int, level: int) -> Label:
        tree = self.column.tree
        assert tree is not None
        while tree.node_of[level, first] != tree.node_of[level, last]:
            level += 1
        node, (starts, stops) = tree.node_of[level, first], self.runs[level]
        if node not in self.nodes:
            label = tree.labels[node], int(tree.leaves[node]), range(starts[first], stops[first])
            self.nodes[node] = self._from_built(*label) if self.is_built else label
        return self.nodes[node]

    def _from_built(self, text: str, covered: int, members: Sequence[int]) -> Label:
        """A tree was built for some k rows, and this release may ask for more, or for people."""
        if text.startswith("{") and text != self.values[members[0]]:
            codes = sorted(members, key=self._leaf_places.__getitem__)
            text = self._listed(codes)
            return text, self.column.domain if is_pooled(text) else len(codes), members
        ends, holders = ends_of(text), self.column.holders
        if ends and holders and self.ends and not holders.allow(*ends, self.k):
            text, members = self.ends.around(members)
            return text, len(members), members
        return text, covered, members

    @cached_property
    def _leaf_places(self) -> list[int]:
        assert self.column.hierarchy is not None
        place_of = {chain[0]: place for place, chain in enumerate(self.column.hierarchy.chains)}
        return [place_of[value] for value in self.values]

    def _interval(self, first: int, last: int, *gaps: int) -> Label:
        """The known values from `first` to `last`, if there are any, and these missing ones."""
        if not self.column.schema.is_scale:  # Levels have no ends, so the neighbours are listed.
            return self._set((*range(first, last + 1), *gaps))
        ranks, parts = self.column.ranks, [self.values[code] for code in gaps]
        if first <= last and self.ends and not self.ends.are_common(first, last):
            text, inside = self.ends.around([first, last])
            first, last = min(inside[0], first), max(inside[-1], last)
            parts.insert(0, text)
        elif first == last and not self.is_rare[first]:
            parts.insert(0, self.values[first])
        elif first <= last:
            low, high, sides = self._plain[first], self._plain[last], self._sides[first : last + 1]
            parts.insert(0, span_label(low, high, self.column.schema, sides))
        covered = len(gaps) + (int(ranks[last] - ranks[first]) + 1 if first <= last else 0)
        if (first < last and parts[0] == ROOT) or (
            len(parts) > 1 and covered == self.column.domain
        ):
            return self.everything
        members = [*range(first, last + 1), *gaps] if gaps else range(first, last + 1)
        return parts[0] if len(parts) == 1 else set_label(parts), covered, members

    @cached_property
    def _plain(self) -> list[str]:
        return self.column.schema.plain(self.values)

    @cached_property
    def _sides(self) -> np.ndarray:
        return self.column.schema.sides(self.values)

    def _set(self, codes: tuple[int, ...]) -> Label:
        if len(codes) == 1 and not self.is_rare[codes[0]]:
            return self.values[codes[0]], 1, codes
        if (~self.is_rare[list(codes)]).sum() > MOST_MEMBERS or len(codes) == self.column.domain:
            return self.everything
        covered = self.column.domain if self.is_rare[list(codes)].any() else len(codes)
        return self.named_sets.get(codes) or (self._listed(codes), covered, codes)

    def _listed(self, codes: Sequence[int]) -> str:
        named = [self.values[code] for code in codes if not self.is_rare[code]]
        if len(named) < len(codes):
            return set_label([*named, ROOT]) if named else ROOT
        return set_label(named)


def _runs(nodes: Codes) -> tuple[list[int], list[int]]:
    """For each position, where its run of equal nodes starts and stops."""
    edges = np.flatnonzero(np.diff(nodes, prepend=-1, append=-1))
    return np.repeat(edges[:-1], np.diff(edges)).tolist(), np.repeat(
        edges[1:], np.diff(edges)
    ).tolist()


def _named_sets(column: Column, published: Codes) -> dict[tuple[int, ...], Label]:
    """Sets that the hierarchy has a word for, where that word means nothing else.

    For the objective `meaning`, the word may also cover values that no published row holds.
    """
    tree = column.tree
    if tree is None or column.holders:
        return {}
    widest: dict[str, int] = {}
    for text, leaves in zip(tree.labels, tree.leaves.tolist(), strict=True):
        widest[text] = max(widest.get(text, 0), leaves)
    under: dict[str, set[int]] = {}
    for nodes in tree.node_of.tolist():
        for code, node in enumerate(nodes):
            under.setdefault(tree.labels[node], set()).add(code)
    values, held = set(column.feature.values), set(published.tolist())
    words = [(text, widest[text], sorted(under[text])) for text in under if text not in values]
    named: dict[tuple[int, ...], Label] = {}
    if column.kinship:  # From the root down, so that the narrowest word is the one that stays.
        named = {tuple(c for c in word[2] if c in held): word for word in reversed(words)}
        named = {codes: word for codes, word in named.items() if word[0] != ROOT}
    return named | {tuple(word[2]): word for word in words if len(word[2]) == word[1]}
