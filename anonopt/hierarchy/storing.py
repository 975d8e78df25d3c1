"""A large hierarchy's lines as they are stored, with no set spelt out in the line of each member.

A set lists the leaves below it, so a mark such as `{group 3.17}` in their lines says as much. A
leaf that the set pools as `*` has the mark `{group 3.17 unnamed}`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from anonopt.hierarchy.labels import MOST_SPELT_OUT, ROOT, set_label

Lines = Sequence[Sequence[str]]

_MARK = re.compile(r"(\{group [0-9]+\.[0-9]+)( unnamed)?\}")


def with_marks(chains: Lines) -> Lines:
    """Only a set that `with_sets` would spell in just the same way gets a mark."""
    if len(chains) <= MOST_SPELT_OUT:
        return chains
    lines = [list(chain) for chain in chains]
    for level in range(1, len(chains[0])):
        below = defaultdict(list)
        for line in lines:
            if line[level].startswith("{"):
                below[line[level]].append(line)
        for number, (text, own) in enumerate(below.items(), 1):
            listed = f"|{text[1:-1]}|"
            is_named = [f"|{set_label(line[:1])[1:-1]}|" in listed for line in own]
            if _spelt((line[0], named) for line, named in zip(own, is_named, strict=True)) == text:
                for line, named in zip(own, is_named, strict=True):
                    line[level] = f"{{group {level}.{number}{'' if named else ' unnamed'}}}"
    return lines


def with_sets(lines: Lines) -> Lines:
    leaves, groups = defaultdict(list), {}
    for line in lines:
        for cell in line[1:]:
            if cell.startswith("{group ") and (mark := _MARK.fullmatch(cell)):
                leaves[mark[1]].append((line[0], not mark[2]))
                groups[cell] = mark[1]
    if not groups:
        return lines
    sets = {group: _spelt(own) for group, own in leaves.items()}
    texts = {cell: sets[group] for cell, group in groups.items()}
    return [[*line[:1], *(texts.get(cell, cell) for cell in line[1:])] for line in lines]


def _spelt(leaves: Iterable[tuple[str, bool]]) -> str:
    """The set of these leaves, each given with whether it is named."""
    every = list(leaves)
    named = [leaf for leaf, is_named in every if is_named]
    return set_label(named if len(named) == len(every) else [*named, ROOT])
