"""Quasi-identifiers whose cells are either shown or starred."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from anonopt.hierarchy import Hierarchy
from anonopt.hierarchy.labels import ROOT
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.trees import Tree
from anonopt.tables import encode


def flat_hierarchy(name: str, cells: pd.Series) -> Hierarchy:
    return Hierarchy(name, tuple((value, ROOT) for value in encode(cells)[1]), origin="built")


def with_stars(column: Column) -> Column:
    """The column with only the star above its least level, and not even that if it has a limit."""
    assert column.hierarchy is not None and column.tree is not None
    chains = tuple((*chain[: column.floor + 1], ROOT) for chain in column.hierarchy.chains)
    warnings = column.hierarchy.warnings
    if column.floor == 0 and column.tree.top > 1:
        warnings = (
            f"The recoding cells uses the hierarchy of {column.name} only at a --min-level.",
        )
    hierarchy = replace(column.hierarchy, chains=chains, warnings=warnings)
    return replace(
        column,
        hierarchy=hierarchy,
        tree=Tree.of(hierarchy, column.feature.values),
        ceiling=column.floor if column.ceiling < column.tree.top else column.floor + 1,
    )
