"""A true label for each value of a new table, those that the plan never saw included."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.hierarchy.builders import periods_of
from anonopt.hierarchy.coverage import covering
from anonopt.hierarchy.labels import claim_of, ends_of, is_pooled
from anonopt.hierarchy.tree import Chain
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.plan import ColumnPlan
from anonopt.privacy.cells import set_members
from anonopt.tables import is_missing
from anonopt.tables.schema import ColumnSchema


def extended(tree: Hierarchy, values: Sequence[str], schema: ColumnSchema) -> Hierarchy:
    """The hierarchy with each new value under the lowest label that plainly contains it.

    That is a range, a mask such as `021**` or a period such as `1990-04`; failing those, the root.
    """
    leaves = {chain[0] for chain in tree.chains}
    new = [value for value in values if value not in leaves]
    new = [v for v, gap in zip(new, is_missing(new), strict=True) if not gap and v != "*"]
    with suppress(InputError):  # As in a first run, a leaf may be spelt another way.
        return covering(tree, list(values), "the plan", schema)
    place = (
        _by_period(tree, new, schema)
        if schema.kind == "date"
        else _by_neighbours(tree, new, schema)
    )
    grown = replace(tree, chains=(*tree.chains, *map(place, new)))
    return covering(grown, list(values), "the plan", schema)


def _below(value: str, chain: Chain, level: int) -> Chain:
    """The value joins `chain` at `level`, and takes that label on the levels below too."""
    return (value, *[chain[level]] * (level - 1), *chain[level:])


def _by_period(tree: Hierarchy, new: list[str], schema: ColumnSchema) -> Callable[[str], Chain]:
    (days, sides), periods = schema.ends(new), {}
    for value, day, side in zip(new, days, sides, strict=True):
        is_day = not side and not np.isnan(day)
        periods[value] = periods_of(str(np.datetime64(int(day), "D"))) if is_day else []
    nodes = {
        chain[level]: (chain, level)
        for level in range(len(tree.chains[0]) - 1, 0, -1)
        for chain in tree.chains
    }
    root = tree.chains[0], len(tree.chains[0]) - 1
    return lambda value: _below(
        value, *next((nodes[p] for p in periods[value] if p in nodes), root)
    )


def _by_neighbours(tree: Hierarchy, new: list[str], schema: ColumnSchema) -> Callable[[str], Chain]:
    """A range or mask that holds a new value and some leaf holds one of the two nearest leaves."""
    by_text, top = sorted(tree.chains), len(tree.chains[0]) - 1
    scale = schema if schema.is_scale else ColumnSchema(kind="number")
    values = [*(chain[0] for chain in tree.chains), *new]
    point_of = dict(zip(values, zip(*scale.ends(values), strict=True), strict=True))
    placed = (chain for chain in tree.chains if not np.isnan(point_of[chain[0]][0]))
    by_size = sorted(placed, key=lambda chain: point_of[chain[0]])

    def contains(label: str, value: str) -> bool:
        (point, side), claim = point_of[value], claim_of(label)
        if label.endswith("*"):
            return bool(claim and claim(value))
        if ends := ends_of(label):
            return bool(_inside(*_points(ends, scale), point, side))
        return bool(claim and not side and not np.isnan(point) and claim(scale.spell(point)))

    def place(value: str) -> Chain:
        at = bisect_left(by_text, (value,))
        near = by_text[max(at - 1, 0) : at + 1]
        at = bisect_left(by_size, point_of[value], key=lambda chain: point_of[chain[0]])
        near += by_size[max(at - 1, 0) : at + 1]
        for level in range(1, top):
            for chain in near:
                if contains(chain[level], value) and contains(chain[level], chain[0]):
                    return _below(value, chain, level)
        return _below(value, near[0], top)

    return place


def _span(label: str) -> tuple[str | None, str | None] | None:
    """The ends of an interval, alone or as the first member of a set with missing markers."""
    return ends_of((set_members(label) or [label])[0])


def _points(ends: tuple[str | None, str | None], schema: ColumnSchema) -> tuple[float, float]:
    """NaN, in which nothing lies, for ends of another kind."""
    low, high = ends
    try:
        return schema.point(low) if low else -np.inf, schema.point(high) if high else np.inf
    except ValueError:
        return np.nan, np.nan


def _inside(low: Any, high: Any, point: Any, side: Any) -> Any:
    """For numbers or for arrays. A value such as `90+` lies only in an open interval."""
    least, greatest = np.where(side < 0, -np.inf, point), np.where(side > 0, np.inf, point)
    return (low <= least) & (greatest <= high)


def labels_of(column: Column, plan: ColumnPlan) -> list[str]:
    """Each value's label: the plan's own wherever one is true of it."""
    groups, values = plan.groups or {}, column.feature.values
    planned = {value: label for label, members in groups.items() for value in members}
    if column.kind == "tree":
        return _by_hierarchy(column, plan, planned)
    if all(label == value for value, label in planned.items()):
        return values
    inside = _by_interval(column, list(groups))
    if (
        column.schema.kind == "date"
    ):  # The same text may be another day in another file, so ask the interval.
        gaps = dict(zip(planned, is_missing(planned), strict=True))
        planned = {v: label for v, label in planned.items() if gaps[v] or not _span(label)}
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
    found = [(label, ends) for label in labels if (ends := _span(label))]
    if column.kind != "ordered" or not column.schema.is_scale or not found:
        return {}
    low, high = np.array([_points(ends, column.schema) for _, ends in found]).T
    (points, sides), order = column.schema.ends(column.feature.values), np.argsort(low)
    below = order[np.searchsorted(low[order], points, side="right") - 1]
    inside = np.flatnonzero(_inside(low[below], high[below], points, sides))
    return {column.feature.values[code]: found[below[code]][0] for code in inside}
