"""The hierarchy itself, and how lines as people write them become one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Literal

from anonopt.errors import InputError
from anonopt.hierarchy.labels import ROOT, untrue_labels
from anonopt.hierarchy.storing import with_sets
from anonopt.tables.columns import a_few

MAX_LEVELS = 64

Chain = tuple[str, ...]
Origin = Literal["supplied", "declared", "built"]


@dataclass(frozen=True)
class Hierarchy:
    """One chain per leaf, leaf first, all of one length, ending in the single root.

    A node is a level and a text: the same text may stand for other leaves on another level.

    origin:  `supplied` by the user, so that all of it is public; or `built` from the column, so
             that its leaves are private; or built with labels that the job `declared`
    """

    column: str
    chains: tuple[Chain, ...]
    warnings: tuple[str, ...] = ()
    origin: Origin = "supplied"

    @property
    def built(self) -> bool:
        return self.origin != "supplied"


def check_depth(levels: int, source: str) -> None:
    if levels > MAX_LEVELS:
        raise InputError(
            f"{source} has {levels:,} levels, and the limit is {MAX_LEVELS}. "
            "A hierarchy has one line for each value, with the value first."
        )


def from_lines(column: str, lines: Iterable[tuple[int, Sequence[str]]], source: str) -> Hierarchy:
    """Check numbered lines of tidy cells, and give them one root and one length."""
    numbers: dict[Chain, int] = {}
    numbered = list(lines)
    spelt = with_sets([cells for _, cells in numbered])
    for (number, _), cells in zip(numbered, spelt, strict=True):
        if chain := _without_gaps(cells):
            numbers.setdefault(chain, number)
    if not numbers:
        raise InputError(f"{source} is empty. It needs one line for each value of {column!r}.")
    chains = list(numbers)
    if len({chain[-1] for chain in chains}) > 1 or max(map(len, chains)) == 1:
        chains = [c if len(c) > 1 and c[-1] == ROOT else (*c, ROOT) for c in chains]
    depth = max(map(len, chains))
    check_depth(depth, source)
    typed = list(numbers.items())
    if any(len(chain) < depth for chain in chains):
        _check_ragged(chains, typed, source)
        # A short line is a shallow branch: its labels keep their distance from the root.
        chains = [chain[:1] * (depth - len(chain)) + chain for chain in chains]
    for labels, parents in pairwise(zip(*chains, strict=True)):
        if len(set(labels)) < len(set(zip(labels, parents, strict=True))):
            _check_parents(zip(labels, parents, count()), typed, source)
    unique = tuple(dict.fromkeys(chains))
    return Hierarchy(column, unique, _warnings(column, unique))


def _without_gaps(cells: Sequence[str]) -> Chain:
    """Empty cells at the end are dropped, and one in between repeats the label before it."""
    if all(cells):
        return tuple(cells)
    chain = list(cells)
    while chain and not chain[-1]:
        chain.pop()
    for level in range(1, len(chain)):
        chain[level] = chain[level] or chain[level - 1]
    return tuple(chain)


def _check_ragged(chains: list[Chain], typed: list[tuple[Chain, int]], source: str) -> None:
    """Where lines differ in length, levels say nothing: a label is known by its text alone."""
    links = (
        (label, parent, index)
        for index, chain in enumerate(chains)
        for label, parent in pairwise(chain[1:])
        if label != parent
    )
    _check_parents(links, typed, source)


def _check_parents(
    links: Iterable[tuple[str, str, int]], typed: list[tuple[Chain, int]], source: str
) -> None:
    seen: dict[str, tuple[str, int]] = {}
    for label, parent, index in links:
        known, first = seen.setdefault(label, (parent, index))
        if known != parent:
            one, other = (
                f"line {number} ({';'.join(chain)[:200]!r})"
                for chain, number in (typed[first], typed[index])
            )
            raise InputError(
                f"In {source}, {a_few([label])} has two parents: {a_few([known])} on {one} and "
                f"{a_few([parent])} on {other}. Give it one."
            )


def _warnings(column: str, chains: tuple[Chain, ...]) -> tuple[str, ...]:
    untrue = untrue_labels(chains)
    if not untrue:
        return ()
    value, label = untrue[0]
    more = f" So it is for {len(untrue) - 1:,} more values." if len(untrue) > 1 else ""
    return (
        f"In the hierarchy of {column!r}, the label {a_few([label])} does not contain its value "
        f"{a_few([value])}.{more} The hierarchy is used as given.",
    )
