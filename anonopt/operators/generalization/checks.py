"""Kernels that judge one class by the privacy models of `anonopt.privacy.models`.

A class comes as `counts`, indexed by slot, and `present`, the slots that are not zero, so the work
grows with the class and not with the number of sensitive values.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.compiling import helper, inner
from anonopt.operators.generalization import rules as kinds
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules
from anonopt.privacy.models import TOLERANCE
from anonopt.utility.features import Floats

Slots = NDArray[np.int64]

# The search stays a little inside the verifier's tolerance, so that rounding cannot part them.
LENIENT, STRICT = TOLERANCE / 2, TOLERANCE * 2
INPUT, PUBLISHED = range(2)
# Per slot: its share; the shares up to it; and, summed over the slots before it, the steps between
# distinct numbers, and those steps times the shares up to them.
SHARE, UP_TO, STEPS, AREA = range(4)


class Tally(NamedTuple):
    """One thread's scratch space. `whole[INPUT]` and `whole[PUBLISHED]` describe the table."""

    counts: Floats
    present: Slots
    whole: Floats


def new_tally(rules: Rules, rows: Rows) -> Tally:
    """A tally in which the published table is, so far, the whole input."""
    slots = rules.first_slot[-1]
    tally = Tally(np.zeros(slots), np.zeros(slots, np.int64), np.zeros((2, 4, slots)))
    if kinds.compares_with_whole(rules):
        describe_whole(rules, rows, np.ones(len(rows.weight), np.bool_), tally.whole[INPUT])
        tally.whole[PUBLISHED] = tally.whole[INPUT]
    return tally


@helper
def needs_whole(rules: Rules) -> bool:
    """`rules.compares_with_whole`, for kernels."""
    found = False
    for model in range(len(rules.models)):
        found |= rules.models[model, 0] >= kinds.EQUAL
    return found


@inner
def describe_whole(rules: Rules, rows: Rows, kept: NDArray[np.bool_], whole: Floats) -> None:
    """Fill one side of `Tally.whole` from the rows that are `kept`."""
    if not needs_whole(rules):
        return
    whole[:] = 0.0
    for column in range(len(rules.values)):
        first, total = rules.first_slot[column], 0.0
        for row in range(len(kept)):
            slot = rows.tallied[column, row]
            if kept[row] and slot >= 0:
                total += rows.weight[row]
                while slot >= 0:
                    whole[SHARE, slot] += rows.weight[row]
                    slot = rules.parent[slot]
        spare = rules.first_slot[column + 1] - 1
        for slot in range(first, spare):
            whole[SHARE, slot] /= max(total, 1.0)
        share, previous = 0.0, -1
        for slot in range(first, first + rules.values[column]):
            if whole[SHARE, slot] > 0:
                whole[SHARE, spare] += 1  # The spare slot counts the values that occur.
                if previous >= 0 and rules.number[slot] != rules.number[previous]:
                    whole[STEPS, slot] += 1
                    whole[AREA, slot] += share
                previous = slot
            share += whole[SHARE, slot]
            whole[UP_TO, slot] = share
            whole[STEPS, slot + 1], whole[AREA, slot + 1] = whole[STEPS, slot], whole[AREA, slot]


@helper
def inspect_class(
    rules: Rules, rows: Rows, members: Slots, tally: Tally
) -> tuple[bool, int, float]:
    """Whether these rows meet every model; how many people they are; their target's top count.

    People are counted only where `rules.person` is set, and k is left to the caller.
    """
    people, majority = 0, 0.0
    for column in range(len(rules.values)):
        distinct = 0
        for row in members:
            slot = rows.tallied[column, row]
            if slot >= 0:
                if tally.counts[slot] == 0:
                    tally.present[distinct] = slot
                    distinct += 1
                tally.counts[slot] += rows.weight[row]
        passes = column_passes(rules, column, tally, distinct)
        if column == rules.person:
            people = distinct
        for slot in tally.present[:distinct]:
            if column == rules.target:
                majority = max(majority, tally.counts[slot])
            tally.counts[slot] = 0
        if not passes:
            return False, people, majority
    return True, people, majority


@helper
def hides_in_population(rules: Rules, size: float, people: float) -> bool:
    """Whether a class of `size` rows, which stands for these `people`, meets the limits on that."""
    if people < rules.k_map - LENIENT:
        return False
    if not rules.least_presence - LENIENT <= size / people <= rules.most_presence + LENIENT:
        return False
    return rules.most_risk >= 1 or _individual_risk(size, people) <= rules.most_risk + LENIENT


@helper
def _individual_risk(size: float, people: float) -> float:
    unseen = people / size - 1
    if unseen < 1e-5:  # Near a census the closed forms cancel, and come to just below this.
        return 1 / size
    if size > 2.5:
        return 1 / (size + (size - 1) * unseen)
    alone = math.log1p(unseen) / unseen
    return alone if size < 1.5 else (1 - alone) / unseen


@helper
def column_passes(rules: Rules, column: int, tally: Tally, distinct: int) -> bool:
    """Check one tallied column's models on the first `distinct` slots of `tally.present`."""
    counts, present, total = tally.counts, tally.present[:distinct], 0.0
    for slot in present:
        total += counts[slot]
    for model in range(len(rules.models)):
        if rules.models[model, 1] != column:
            continue
        kind, a, b = rules.models[model, 0], rules.models[model, 2], rules.models[model, 3]
        if distinct == 0:
            return False
        if kind == kinds.DISTINCT:
            passes = distinct >= a
        elif kind == kinds.ENTROPY:
            passes = _has_entropy(counts, present, total, a)
        elif kind == kinds.RECURSIVE:
            passes = _is_recursively_diverse(counts, present, total, a, int(b))
        elif kind == kinds.ALPHA:
            passes = _top_counts(counts, present, 1) / total <= a + LENIENT
        else:
            passes = True
            for side in range(2):
                whole = tally.whole[side]
                passes = passes and _is_near(rules, model, counts, present, total, whole)
        if not passes:
            return False
    return True


@helper
def _is_near(
    rules: Rules, model: int, counts: Floats, present: Slots, total: float, whole: Floats
) -> bool:
    kind, limit, b = rules.models[model, 0], rules.models[model, 2], rules.models[model, 3]
    column, shares = int(rules.models[model, 1]), whole[SHARE]
    if kind == kinds.EQUAL:
        return _equal_distance(counts, present, total, shares) <= limit + LENIENT
    if kind == kinds.HIERARCHICAL:
        return _tree_distance(counts, present, total, shares, rules.parent) / b <= limit + LENIENT
    if kind == kinds.ORDERED:
        first = rules.first_slot[column]
        last = first + rules.values[column] - 1
        return _ordered_distance(counts, present, total, whole, first, last) <= limit + LENIENT
    if kind == kinds.BETA:
        return _is_alike(counts, present, total, shares, limit, b > 0)
    occurring = shares[rules.first_slot[column + 1] - 1]
    return (
        len(present) >= occurring and _disclosure(counts, present, total, shares) < limit - STRICT
    )


@helper
def _has_entropy(counts: Floats, present: Slots, total: float, l: float) -> bool:
    """Equal counts are decided exactly. Any other class must clear ln l by more than rounding."""
    entropy, even = 0.0, True
    for slot in present:
        entropy -= counts[slot] / total * math.log(counts[slot] / total)
        even &= counts[slot] == counts[present[0]]
    return len(present) >= l if even else entropy > math.log(l) + STRICT


@helper
def _top_counts(counts: Floats, present: Slots, how_many: int) -> float:
    """The sum of the largest counts. It reorders `present`."""
    top = 0.0
    for place in range(min(how_many, len(present))):
        for other in range(place + 1, len(present)):
            if counts[present[other]] > counts[present[place]]:
                present[place], present[other] = present[other], present[place]
        top += counts[present[place]]
    return top


@helper
def _is_recursively_diverse(counts: Floats, present: Slots, total: float, c: float, l: int) -> bool:
    tail = total - _top_counts(counts, present, l - 1)
    return _top_counts(counts, present, 1) / total < c * tail / total - STRICT


@helper
def _equal_distance(counts: Floats, present: Slots, total: float, shares: Floats) -> float:
    surplus = 0.0
    for slot in present:
        surplus += max(counts[slot] / total - shares[slot], 0.0)
    return surplus


@helper
def _tree_distance(
    counts: Floats, present: Slots, total: float, shares: Floats, parent: Slots
) -> float:
    """Each node's surplus must climb one level to leave it, so the surpluses add up."""
    for slot in present:
        node = parent[slot]
        while node >= 0:
            counts[node] += counts[slot]
            node = parent[node]
    surplus = _equal_distance(counts, present, total, shares)
    for slot in present:
        node = parent[slot]
        while node >= 0 and counts[node] > 0:
            surplus += max(counts[node] / total - shares[node], 0.0)
            counts[node] = 0
            node = parent[node]
    return surplus


@helper
def _ordered_distance(
    counts: Floats, present: Slots, total: float, whole: Floats, first: int, last: int
) -> float:
    """The area between two cumulative curves, taken over each stretch where the class's is flat."""
    _sort(present)
    up_to, steps, areas = whole[UP_TO], whole[STEPS], whole[AREA]
    area, level, start = 0.0, 0.0, first
    for place in range(len(present) + 1):
        stop = present[place] if place < len(present) else last
        low, high = start, stop
        while low < high:  # Find where the table's curve crosses the class's.
            middle = (low + high) // 2
            low, high = (middle + 1, high) if up_to[middle] < level else (low, middle)
        area += level * (steps[low] - steps[start]) - (areas[low] - areas[start])
        area += (areas[stop] - areas[low]) - level * (steps[stop] - steps[low])
        if place < len(present):
            level, start = level + counts[stop] / total, stop
    return area / max(steps[last], 1.0)


@helper
def _sort(slots: Slots) -> None:
    """Shell sort: numba's own sort allocates."""
    gap = len(slots)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for place in range(gap, len(slots)):
            while place >= gap and slots[place - gap] > slots[place]:
                slots[place - gap], slots[place] = slots[place], slots[place - gap]
                place -= gap


@helper
def _is_alike(
    counts: Floats, present: Slots, total: float, shares: Floats, beta: float, enhanced: bool
) -> bool:
    for slot in present:
        if shares[slot] == 0:
            return False
        limit = min(beta, -math.log(shares[slot])) if enhanced else beta
        if (counts[slot] / total - shares[slot]) / shares[slot] > limit + LENIENT:
            return False
    return True


@helper
def _disclosure(counts: Floats, present: Slots, total: float, shares: Floats) -> float:
    worst = 0.0
    for slot in present:
        if shares[slot] == 0:
            return math.inf
        worst = max(worst, abs(math.log(counts[slot] / total / shares[slot])))
    return worst
