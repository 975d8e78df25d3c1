"""The objective as kernels see it: one price per label, and two rates per class."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.local import label_costs
from anonopt.operators.generalization.problem import Problem
from anonopt.utility.features import Floats

#: A structured array, whose fields kernels read as attributes.
Records = Any

#: The price of a label above a column's greatest level. No gain elsewhere can pay for it.
FORBIDDEN = 1e9
#: Positions in an ordered column are whole numbers up to about this.
POSITIONS = 2**29
WORD = 32
#: Beyond this many words, values of a set share bits. That blurs the moves, but never the score.
MOST_WORDS = 8
#: The part of the accuracy cost that is paid for labels; the rest is for mixing unlike rows.
ACCURACY_BY_LABELS = 0.75

COLUMN = np.dtype(
    [
        ("start", "i8"),  # Of its values in `Prices.nodes` and `Prices.label_cost`.
        ("values", "i8"),
        ("lane", "i8"),  # Of a set's first word in a box.
        ("words", "i8"),
        ("step", "f8"),  # The price of one position, or of one more member.
        ("lone", "f8"),  # What is added where this column alone has a wide label.
    ]
)
NODE = np.dtype([("first", "i4"), ("last", "i4"), ("price", "f8")])


class Prices(NamedTuple):
    """Columns are in the order of `by_kind`: `trees` of them, then ordered ones up to `ranges`.

    nodes:   [value, level above the floor] -> the codes that the node covers, and its price
    label_cost:  [value] -> as in `label_costs`, for ordered columns and sets
    lanes:   the length of a box: the least codes, the greatest codes, then the sets' words
    widest:  the price of a row with the widest label in every column
    population:  [value, component] -> for `blending`, the share below the value. Each column has
             one more row for its total, and the last row of all has each component's rows
    """

    columns: Records
    nodes: Records
    label_cost: Floats
    trees: int
    ranges: int
    lanes: int
    widest: float
    population: Floats = np.empty((0, 0))


class Rates(NamedTuple):
    """A class costs `label` x rows x price + `crowding` x rows² + `mixing` x its signal's scatter.

    A suppressed row costs `suppression`.
    """

    label: float
    crowding: float
    mixing: float
    suppression: float


def by_kind(columns: Sequence[Column]) -> list[int]:
    kinds = [("tree", "ordered", "set").index(column.kind) for column in columns]
    return np.argsort(kinds, kind="stable").tolist()


def make_prices(problem: Problem, accuracy_costs: Sequence[Floats]) -> Prices:
    """`accuracy_costs` has each column's label costs, if the objective has accuracy."""
    order = by_kind(problem.columns)
    mixed = _mixed_costs(problem, accuracy_costs)
    columns, own = [problem.columns[place] for place in order], [mixed[place] for place in order]
    trees = sum(column.kind == "tree" for column in columns)
    ranges = sum(column.kind != "set" for column in columns)
    table = np.zeros(len(columns), COLUMN)
    table["values"] = [len(column.feature.values) for column in columns]
    table["start"] = np.cumsum(table["values"]) - table["values"]
    table["words"][ranges:] = np.minimum(-(-table["values"][ranges:] // WORD), MOST_WORDS)
    table["lane"] = 2 * ranges + np.cumsum(table["words"]) - table["words"]
    widest = sum(float(label_cost[-1].max()) for label_cost in own[:trees])
    for place, label_cost in list(enumerate(own))[trees:]:
        label_cost -= label_cost[0]
        widest += label_cost[-1]
        table["step"][place] = (
            label_cost[-1] / POSITIONS if place < ranges else label_cost[:2].max()
        )
    nodes = _nodes(columns[:trees], own[:trees])
    if trees == len(columns) > 1 and nodes.shape[1] == 2:
        table["lone"] = _second_stars(columns, nodes["price"][table["start"], 1])
    label_cost = np.concatenate([np.zeros(len(nodes)), *own[trees:]])
    return Prices(
        table, nodes, label_cost, trees, ranges, 2 * ranges + int(table["words"].sum()), widest
    )


def label_shares(problem: Problem) -> dict[str, float]:
    """How much of the objective is paid through labels, by measure."""
    shares = {name: problem.objective.get(name, 0.0) for name in ("loss", "cosine", "accuracy")}
    shares["accuracy"] *= ACCURACY_BY_LABELS
    if problem.prediction is None:  # With nothing to predict from, close rows are the best guess.
        shares["loss"] += problem.objective.get("classification", 0.0)
    return shares


def _mixed_costs(problem: Problem, accuracy_costs: Sequence[Floats]) -> list[Floats]:
    """Where no measure pays for labels, loss still says which rows are near each other."""
    shares, columns, weights = label_shares(problem), problem.columns, problem.column_weights
    total = sum(shares.values())
    shares = {name: share / total for name, share in shares.items()} if total else {"loss": 1.0}
    mixed = [
        shares["loss"] * w * label_costs.loss_costs(c)
        for c, w in zip(columns, weights, strict=True)
    ]
    if shares.get("cosine"):
        # To first order, 1 - cosine is half of the squared error over the squared length.
        length = max(float(weights @ [label_costs.squared_length(c) for c in columns]), 1e-9)
        for label_cost, column, weight in zip(mixed, columns, weights, strict=True):
            label_cost += (
                shares["cosine"] * weight / (2 * length) * label_costs.cosine_costs(column)
            )
    if shares.get("accuracy"):
        for label_cost, own in zip(mixed, accuracy_costs, strict=True):
            label_cost += shares["accuracy"] * own
    return [np.maximum.accumulate(np.maximum(label_cost, 0.0), axis=0) for label_cost in mixed]


def _nodes(columns: Sequence[Column], own: Sequence[Floats]) -> Records:
    """A short tree repeats its root, so that all have one height."""
    height = max((len(t) - c.floor for c, t in zip(columns, own, strict=True)), default=1)
    parts = [np.zeros((0, height), NODE)]
    for column, label_cost in zip(columns, own, strict=True):
        assert column.tree is not None
        nodes = np.zeros((label_cost.shape[1], height), NODE)
        for step in range(height):
            level = min(column.floor + step, column.tree.top)
            edges = np.flatnonzero(np.diff(column.tree.node_of[level], prepend=-1, append=-1))
            nodes["first"][:, step] = np.repeat(edges[:-1], np.diff(edges))
            nodes["last"][:, step] = np.repeat(edges[1:] - 1, np.diff(edges))
            nodes["price"][:, step] = label_cost[level] if level <= column.ceiling else FORBIDDEN
        parts.append(nodes)
    return np.concatenate(parts)


def _second_stars(columns: Sequence[Column], stars: Floats) -> Floats:
    """Where `*` is the only label: by column, the price of the star that `deduction` would add."""
    second = np.zeros(len(columns))
    may_widen = (stars < FORBIDDEN) & [column.domain > 1 for column in columns]
    for place, column in enumerate(columns):
        others = np.delete(stars, place)[np.delete(may_widen, place)]
        if column.domain == 2 and len(others):
            second[place] = others.min()
    return second
