"""A true label for each value of a new table, those that the plan never saw included."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.hierarchy.builders import periods_of
from anonopt.hierarchy.coverage import covering
from anonopt.hierarchy.labels import claim_of, is_pooled
from anonopt.hierarchy.tree import Chain
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.plan import ColumnPlan
from anonopt.tables import is_missing, parse_dates
from anonopt.tables.values import NUMBER

_NUMBER = re.compile(NUMBER)
#: An interval, alone or as the first member of a set with missing markers.
_INTERVAL = re.compile(r"\{?\[([-0-9.]+), ([-0-9.]+)\]")


def extended(tree: Hierarchy, values: Sequence[str], date_format: str | None) -> Hierarchy:
    """The hierarchy with each new value under the lowest label that plainly contains it.

    That is a range, a mask such as `021**` or a period such as `1990-04`; failing those, the root.
    """
    leaves = {chain[0] for chain in tree.chains}
    new = [value for value in values if value not in leaves]
    new = [v for v, gap in zip(new, is_missing(new), strict=True) if not gap and v != "*"]
    with suppress(InputError):  # As in a first run, a leaf may be spelt another way.
        return covering(tree, list(values), "the plan", date_format)
    place = _by_period(tree, new, date_format) or _by_neighbours(tree)
    grown = replace(tree, chains=(*tree.chains, *map(place, new)))
    return covering(grown, list(values), "the plan", date_format)


def _below(value: str, chain: Chain, level: int) -> Chain:
    """The value joins `chain` at `level`, and takes that label on the levels below too."""
    return (value, *[chain[level]] * (level - 1), *chain[level:])


def _by_period(
    tree: Hierarchy, new: list[str], date_format: str | None
) -> Callable[[str], Chain] | None:
    if (days := parse_dates(new, column=tree.column, date_format=date_format)) is None:
        return None
    periods = dict(zip(new, map(periods_of, map(str, days)), strict=True))
    nodes = {
        chain[level]: (chain, level)
        for level in range(len(tree.chains[0]) - 1, 0, -1)
        for chain in tree.chains
    }
    root = tree.chains[0], len(tree.chains[0]) - 1
    return lambda value: _below(
        value, *next((nodes[p] for p in periods[value] if p in nodes), root)
    )


def _by_neighbours(tree: Hierarchy) -> Callable[[str], Chain]:
    """A range or mask that holds a new value and some leaf holds one of the two nearest leaves."""
    by_text = sorted(tree.chains)
    by_size = sorted((c for c in tree.chains if _NUMBER.fullmatch(c[0])), key=lambda c: float(c[0]))
    top = len(tree.chains[0]) - 1

    def place(value: str) -> Chain:
        at = bisect_left(by_text, (value,))
        near = by_text[max(at - 1, 0) : at + 1]
        if _NUMBER.fullmatch(value):
            at = bisect_left(by_size, float(value), key=lambda chain: float(chain[0]))
            near += by_size[max(at - 1, 0) : at + 1]
        for level in range(1, top):
            for chain in near:
                if _contains(chain[level], value) and _contains(chain[level], chain[0]):
                    return _below(value, chain, level)
        return _below(value, near[0], top)

    return place


def _contains(label: str, value: str) -> bool:
    test = claim_of(label)
    # A range's test lets any text pass, and so only numbers may be put to it.
    return bool(test and (label.endswith("*") or _NUMBER.fullmatch(value)) and test(value))


def labels_of(column: Column, plan: ColumnPlan) -> list[str]:
    """Each value's label: the plan's own wherever one is true of it."""
    groups, values = plan.groups or {}, column.feature.values
    planned = {value: label for label, members in groups.items() for value in members}
    if column.kind == "tree":
        return _by_hierarchy(column, plan, planned)
    if all(label == value for value, label in planned.items()):
        return values
    inside = _by_interval(column, list(groups))
    if column.is_date:  # The same text may be another day in another file, so ask the interval.
        gaps = dict(zip(planned, is_missing(planned), strict=True))
        planned = {v: label for v, label in planned.items() if gaps[v] or "[" not in label}
    pool = next(filter(is_pooled, groups), "*")
    return [planned.get(value, inside.get(value, pool)) for value in values]


def _by_hierarchy(column: Column, plan: ColumnPlan, planned: dict[str, str]) -> list[str]:
    assert column.hierarchy is not None
    chains = {chain[0]: chain for chain in column.hierarchy.chains}
    if plan.level is not None:
        return [planned.get(value, chains[value][plan.level]) for value in column.feature.values]
    used = set(planned.values())
    split = {node for value in planned for node in enumerate(chains.get(value, ()))}
    is_raw = all(label == value for value, label in planned.items())

    def complete(chain: Chain) -> str:
        """The plan's label above the value, or the widest that overlaps none of the plan's."""
        allowed = list(enumerate(chain))[plan.min_level :]
        free = [label for level, label in allowed if (level, label) not in split]
        widest = free[-1] if free and not is_raw else allowed[0][1]
        return next((label for _, label in allowed if label in used), widest)

    return [planned[v] if v in planned else complete(chains[v]) for v in column.feature.values]


def _by_interval(column: Column, labels: list[str]) -> dict[str, str]:
    """The values that lie in one of the plan's intervals, with its label."""
    found = [(label, *match.groups()) for label in labels if (match := _INTERVAL.match(label))]
    numbers = column.feature.numbers
    if column.kind != "ordered" or numbers is None or not found:
        return {}
    try:
        ends = np.array([ends for _, *ends in found], "datetime64[D]" if column.is_date else float)
    except ValueError:
        raise InputError(
            f"The values of {column.name!r} are not of the kind of the plan's intervals, such as "
            f"{found[0][0]}. Correct the column, or make a new plan."
        ) from None
    low, high = ends.astype(float).T
    order = np.argsort(low)
    below = order[np.searchsorted(low[order], numbers, side="right") - 1]
    inside = np.flatnonzero((low[below] <= numbers) & (numbers <= high[below]))
    return {column.feature.values[code]: found[below[code]][0] for code in inside}
