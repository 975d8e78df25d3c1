"""The measure `meaning`: loss, where a set counts as the lowest node of a tree above its members.

`{Federal-gov|State-gov}` can be tabulated as Government. `{Federal-gov|Without-pay}` covers as few
values, but belongs under no heading, and so is worth as little to an analyst as `*`.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anonopt.hierarchy import build_hierarchy
from anonopt.hierarchy.affinity import MOST_VALUES, Neighbours
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Labels
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.trees import Tree
from anonopt.utility.features import Floats


def with_kinship(problem: Problem) -> Problem:
    """Where no hierarchy says which values are related, those are whose holders are alike."""
    if "meaning" not in problem.objective:
        return problem
    neighbours = Neighbours({name: problem.frame[name] for name in problem.qi})

    def kinship(column: Column) -> Tree | None:
        values = column.feature.values
        if column.tree or column.everyone or len(values) > MOST_VALUES:
            return column.tree
        built = build_hierarchy(
            column.name,
            problem.frame[column.name],
            schema=column.schema,
            weight=problem.weight,
            k=problem.requirement.k,
            neighbours=neighbours,
        )
        return Tree.of(built, values)

    columns = (replace(c, kinship=kinship(c)) if c.kind == "set" else c for c in problem.columns)
    return replace(problem, columns=tuple(columns))


def as_read(column: Column, labels: Labels) -> Floats:
    """How many values each label covers for an analyst."""
    covered, tree = labels.covered.astype(float), column.kinship
    if tree is None:
        return covered
    for label, members in enumerate(labels.members):
        nodes = tree.node_of[:, list(members)]
        lowest = nodes[(nodes == nodes[:, :1]).all(axis=1), 0][0]
        covered[label] = np.maximum(covered[label], tree.leaves[lowest])
    return covered
