"""A quasi-identifier: its values in a useful order, and the kind of label that it may take."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy, build_hierarchy
from anonopt.hierarchy.affinity import Neighbours
from anonopt.operators.generalization.holders import Holders
from anonopt.operators.generalization.trees import Tree
from anonopt.tables.schema import ColumnSchema
from anonopt.utility.features import Feature, Floats

#: A larger set would be unreadable, and repeated in every row. It is published as `*`.
MOST_MEMBERS = 100
#: Unless sets were asked for, a column with more categories than this gets a built hierarchy.
MOST_SET_VALUES = 200


@dataclass(frozen=True)
class Column:
    """Values are coded so that a hierarchy label or an interval covers a run of codes.

    kind:    `tree` takes hierarchy labels, from level `floor` to level `ceiling`;
             `ordered` takes intervals, with missing values last; `set` takes sets
    domain:  how many values a label could cover: the hierarchy's leaves, or the distinct values.
             A label that covers n of them loses (n - 1) / (domain - 1)
    holders: what tells the values that are too rare to name; None where a label may name any
    everyone: the population's rows, if the values are its; some then occur in no row of `feature`
    kinship: which values of a `set` column belong together, where the objective has `meaning`
    """

    name: str
    kind: Literal["tree", "ordered", "set"]
    feature: Feature
    hierarchy: Hierarchy | None
    tree: Tree | None
    weight: float = 1.0
    floor: int = 0
    ceiling: int = 0
    holders: Holders | None = None
    everyone: Feature | None = None
    kinship: Tree | None = None

    @property
    def schema(self) -> ColumnSchema:
        return self.feature.schema

    @property
    def domain(self) -> int:
        return len(self.hierarchy.chains if self.hierarchy else self.feature.values)

    @cached_property
    def ranks(self) -> NDArray[np.int64]:
        """Each value's place in the domain: the codes a to b cover ranks[b] - ranks[a] + 1."""
        ranks, numbers = np.arange(len(self.feature.values)), self.feature.numbers
        if self.kind != "ordered" or self.hierarchy is None or numbers is None:
            return ranks
        absent = {chain[0] for chain in self.hierarchy.chains} - set(self.feature.values)
        if self.schema.kind != "number" or not absent:
            return ranks
        gaps = self.schema.ends(sorted(absent))[0]
        filled = np.nan_to_num(numbers, nan=np.nanmax(numbers))
        return ranks + np.searchsorted(np.sort(gaps), filled)


def make_column(
    name: str,
    cells: pd.Series,
    schema: ColumnSchema,
    hierarchy: Hierarchy | None,
    *,
    labels: str | None,
    needs_tree: bool,
    floor: int | None = None,
    ceiling: int | None = None,
    weight: float = 1.0,
    row_weight: Floats | None = None,
    k: int = 1,
    neighbours: Neighbours | None = None,
) -> Column:
    """`labels` is `hierarchy`, `free` or None. Limits on the level imply hierarchy labels.

    `k` and `neighbours` are for a hierarchy that has to be built.
    """
    feature = Feature.of(cells, row_weight, schema)
    needs_tree = needs_tree or labels == "hierarchy" or floor is not None or ceiling is not None
    needs_tree = needs_tree or (labels is None and hierarchy is not None)
    # A hierarchy settles what the values mean, so their spelling need not be understood.
    if not (needs_tree and hierarchy):
        schema.refuse_doubt()
    if feature.numbers is None and labels is None and len(feature.values) > MOST_SET_VALUES:
        needs_tree = True
    if needs_tree and hierarchy is None:
        hierarchy = build_hierarchy(
            name, cells, schema=schema, weight=row_weight, k=k, neighbours=neighbours
        )
    tree = Tree.of(hierarchy, feature.values) if hierarchy else None

    column = Column(name, "set", feature, hierarchy, tree, weight)
    if needs_tree and tree:
        floor, ceiling = _levels(name, tree, floor, ceiling)
        column = replace(column, kind="tree", floor=floor, ceiling=ceiling)
        order = tree.depth_first()
        return replace(column, feature=feature.in_order(order), tree=tree.reordered(order))
    return column if feature.numbers is None else replace(column, kind="ordered")


def _levels(name: str, tree: Tree, floor: int | None, ceiling: int | None) -> tuple[int, int]:
    least, greatest = floor or 0, tree.top if ceiling is None else min(ceiling, tree.top)
    if least > greatest:
        raise InputError(f"min_level of {name!r} is {least}, above its greatest level, {greatest}.")
    return least, greatest
