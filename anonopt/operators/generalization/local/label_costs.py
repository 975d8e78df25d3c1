"""What one cell costs under each label of a column, by loss, by cosine and by accuracy.

A column's label costs are an array whose meaning follows the column's kind:

    tree     [level, value] -> the cost of the node above the value
    ordered  [value] -> a position; an interval costs the distance between its ends
    set      [members - 1] -> the cost of a set that large

The costs of loss are exact. The other two are estimates that depend on the label alone.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anonopt.operators.generalization.columns import MOST_MEMBERS, Column
from anonopt.utility.features import Codes, Floats

# Squared errors are charged in proportion to a label's width, at the slope of a typical label.
SLOPE_OF_INTERVALS = 0.1
SLOPE_OF_SETS = 0.25
EFFECT_BINS = 24
#: A value with this many rows is credited with half of the effect that they show.
EFFECT_SHRINKAGE = 20
FITTING_PASSES = 4


def loss_costs(column: Column) -> Floats:
    if column.kind == "tree" and column.tree:
        covered = column.tree.leaves[column.tree.node_of]
    elif column.kind == "ordered":
        covered = column.ranks + 1
    else:
        members = np.arange(len(column.feature.values)) + 1
        covered = np.where(members > MOST_MEMBERS, column.domain, members)
    return (covered.astype(float) - 1) / max(column.domain - 1, 1)


def cosine_costs(column: Column) -> Floats:
    """The squared distance from a cell's code to the mean code under its label."""
    numbers = column.feature.standardized
    if column.kind == "ordered" and numbers is not None:
        return SLOPE_OF_INTERVALS * _path(numbers[:, None])
    if column.kind == "set":
        return SLOPE_OF_SETS * np.arange(len(column.feature.values), dtype=float)
    # Rare values need a wide label more often than their share of the rows suggests.
    mass = np.sqrt(column.feature.counts)
    if numbers is not None:
        return _node_means(column, numbers**2, mass) - _node_means(column, numbers, mass) ** 2
    return 1 - _node_means(column, mass, mass) / _node_sums(column, mass)


def squared_length(column: Column) -> float:
    """The mean squared length of a cell's code."""
    shares, numbers = column.feature.counts / len(column.feature.codes), column.feature.standardized
    return float(1 - shares @ shares if numbers is None else shares @ numbers**2)


def accuracy_costs(column: Column, effects: Floats) -> Floats:
    """The squared change of the prediction when a cell is redrawn from under its label."""
    counts = column.feature.counts
    variance = float(np.average((effects**2).sum(axis=1), weights=counts))
    if column.kind == "ordered":
        return 3 * SLOPE_OF_INTERVALS * np.sqrt(variance) * _path(effects)
    if column.kind == "set":
        return 2 * SLOPE_OF_SETS * variance * np.arange(len(counts), dtype=float)
    evenly = np.ones(len(counts))
    return sum(
        _node_means(column, effect**2, counts)
        + _node_means(column, effect**2, evenly)
        - 2 * _node_means(column, effect, counts) * _node_means(column, effect, evenly)
        for effect in effects.T
    ) + np.zeros(1)


def blur_costs(column: Column, by_accuracy: Floats) -> Floats:
    """From 0 for an exact cell to 1 for the widest label, in the shape of the accuracy costs."""
    widest = float(by_accuracy[-1].max())
    return by_accuracy / widest if widest > 1e-9 else loss_costs(column)


def additive_effects(columns: Sequence[Column], signal: Floats) -> list[Floats]:
    """Per column, [value, dimension]: its part in an additive fit to a signal of variance 1."""
    residual = signal * np.sqrt(len(signal))
    bins = [_effect_bins(column) for column in columns]
    effects = [np.zeros((own.max() + 1, signal.shape[1])) for own in bins]
    for _ in range(FITTING_PASSES):
        for column, own, effect in zip(columns, bins, effects, strict=True):
            of_row = own[column.feature.codes]
            residual += effect[of_row]
            rows = np.bincount(of_row) + EFFECT_SHRINKAGE
            for dimension, values in enumerate(residual.T):
                effect[:, dimension] = np.bincount(of_row, weights=values) / rows
            residual -= effect[of_row]
    return [
        _smoothed(effect, own) if column.kind == "ordered" else effect[own]
        for column, own, effect in zip(columns, bins, effects, strict=True)
    ]


def _effect_bins(column: Column) -> Codes:
    counts, numbers = column.feature.counts, column.feature.numbers
    if numbers is None or len(counts) <= EFFECT_BINS:
        return np.arange(len(counts), dtype=np.int32)
    order = np.argsort(numbers, kind="stable")
    before = (np.cumsum(counts[order]) - counts[order]) * EFFECT_BINS // counts.sum()
    return np.unique(before, return_inverse=True)[1][np.argsort(order)].astype(np.int32)


def _smoothed(effect: Floats, bins: Codes) -> Floats:
    values = np.arange(len(bins))
    centres = np.bincount(bins, weights=values) / np.bincount(bins)
    return np.column_stack([np.interp(values, centres, levels) for levels in effect.T])


def _path(points: Floats) -> Floats:
    """The distance along a line through the points, from the first to each."""
    return np.cumsum(np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1))


def _node_sums(column: Column, values: Floats) -> Floats:
    assert column.tree is not None
    return np.array([np.bincount(nodes, weights=values)[nodes] for nodes in column.tree.node_of])


def _node_means(column: Column, values: Floats, mass: Floats) -> Floats:
    return _node_sums(column, values * mass) / _node_sums(column, mass)
