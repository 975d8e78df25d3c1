"""Trees for values without an order: masks for codes, and groups for the rest."""

from __future__ import annotations

import heapq
from itertools import compress, groupby

import numpy as np

from anonopt.hierarchy.labels import ROOT, set_label
from anonopt.hierarchy.specs import Spec

#: A label lists its members, so a larger group would be unreadable, and huge in a release.
MOST_MEMBERS = 100
_LONGEST_MASK = 12
_DEFAULT_RARE = 20

#: A number of rows, and the positions of the values that they hold.
Group = tuple[int, list[int]]


def prefixes(values: list[str], spec: Spec) -> list[list[str]]:
    """`02139`, `0213*`, `021**`. A value shorter than the part that is kept stays as it is."""
    width = max(map(len, values))
    lengths = [int(size) for size in spec.sizes] or [
        length
        for length in range(min(width - 1, _LONGEST_MASK), 0, -1)
        if any(value[length - 1 : length].isalnum() for value in values)
    ]
    levels = []
    for length in lengths:
        mask = "*" * min(width - length, _LONGEST_MASK)
        levels.append([v[:length] + mask if len(v) >= length else v for v in values])
    return levels


def neighbours(values: list[str], places: np.ndarray) -> list[list[str]]:
    """For an ordered column: each level joins the groups of the one below in pairs, in order."""
    ranks, levels, width = np.unique(places, return_inverse=True)[1], [], 2
    order = np.argsort(ranks, kind="stable").tolist()
    while width <= min(ranks.max(), MOST_MEMBERS):
        labels = list(values)
        for _, run in groupby(order, (ranks // width).__getitem__):
            members = list(run)
            for place in members if len(members) > 1 else ():
                labels[place] = set_label(values[member] for member in members)
        levels.append(labels)
        width *= 2
    return levels


def groups(values: list[str], counts: np.ndarray, spec: Spec, k: int) -> list[list[str]]:
    """The values that fewer than k rows hold are joined first, as the one unnamed member `*`."""
    is_named = counts >= k
    if is_named.all():
        return _joined(values, counts, spec)
    places = np.where(is_named, np.cumsum(is_named) - 1, is_named.sum())
    members = [*compress(values, is_named), ROOT]
    levels = _joined(members, np.bincount(places, counts).astype(np.int64), spec)
    levels = levels if spec.kind == "rare" else [members, *levels]
    return [[level[place] for place in places.tolist()] for level in levels]


def _joined(values: list[str], counts: np.ndarray, spec: Spec) -> list[list[str]]:
    """Each level has half the groups of the one below, by joining the smallest first."""
    current: list[Group] = [(rows, [place]) for place, rows in enumerate(counts.tolist())]
    levels = []
    if spec.kind == "rare":
        current = _rare_pooled(current, int(spec.sizes[0]) if spec.sizes else _DEFAULT_RARE)
        levels.append(_labels(current, values))
    while len(current) > 2 and len(halved := _halved(current)) < len(current):
        current = halved
        levels.append(_labels(current, values))
    return levels


def _rare_pooled(singles: list[Group], least: int) -> list[Group]:
    rare = [group for group in singles if group[0] < least]
    common = sorted((group for group in singles if group[0] >= least), reverse=True)
    if rare and common and sum(rows for rows, _ in rare) < least:
        rare.append(common.pop())
    pools = (rare[start : start + MOST_MEMBERS] for start in range(0, len(rare), MOST_MEMBERS))
    return common + [(sum(g[0] for g in pool), [g[1][0] for g in pool]) for pool in pools]


def _halved(current: list[Group]) -> list[Group]:
    heap, wanted = sorted(current), (len(current) + 1) // 2
    full: list[Group] = []
    while len(heap) > 1 and len(heap) + len(full) > wanted:
        one, other = heapq.heappop(heap), heapq.heappop(heap)
        if len(one[1]) + len(other[1]) <= MOST_MEMBERS:
            heapq.heappush(heap, (one[0] + other[0], one[1] + other[1]))
        else:
            smaller, larger = sorted((one, other), key=lambda group: len(group[1]))
            full.append(larger)
            heapq.heappush(heap, smaller)
    return heap + full


def _labels(current: list[Group], values: list[str]) -> list[str]:
    labels = list(values)
    for _, members in current:
        # A lone value that looks like a set is wrapped, so that it cannot pass for another group.
        if len(members) > 1 or values[members[0]].startswith("{"):
            label = set_label(values[place] for place in sorted(members))
            for place in members:
                labels[place] = label
    return labels
