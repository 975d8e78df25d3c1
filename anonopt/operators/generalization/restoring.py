"""Pose a stored plan's problem again, on the same rows or on new ones."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.operators.generalization.averages import check_scale
from anonopt.operators.generalization.columns import Column, make_column
from anonopt.operators.generalization.naming import with_holders
from anonopt.operators.generalization.plan import KINDS, StoredPlan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.pseudonyms import check_key_file, key_check, read_key
from anonopt.operators.generalization.surveys.dates import check_dates
from anonopt.operators.generalization.surveys.design import Survey
from anonopt.tables.dataset import Dataset
from anonopt.tables.schema import ColumnSchema, Schema
from anonopt.utility.features import Feature


def planned_columns(plan: StoredPlan, frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that the plan needs, of a table that has been given the plan's spelling."""
    if len(frame) == 0:
        raise InputError(f"The table has {frame.shape[1]} columns and 0 rows: nothing to publish.")
    return frame[list(plan.needed_columns)]


def restore(
    plan: StoredPlan, frame: pd.DataFrame, trees: Mapping[str, Hierarchy], schema: Schema
) -> Problem:
    """`frame` is from `planned_columns` and was read by `schema`, and `trees` cover its values."""
    columns = tuple(
        _column(plan, name, frame[name], schema[name], trees.get(name)) for name in plan.columns
    )
    features = {column.name: column.feature for column in columns}
    features |= {
        name: Feature.of(frame[name], None, schema[name])
        for name in plan.published
        if name not in features
    }
    data = Dataset(frame, plan.remade, schema=schema)
    problem = Problem(
        frame=frame,
        columns=columns,
        published=plan.published,
        features=features,
        requirement=plan.required(),
        objective={"loss": 1.0},
        sensitive=plan.sensitive,
        target=plan.target,
        person=plan.person,
        hierarchies=trees,
        schema=schema,
        seed=plan.seed,
        averages={name: own.publish for name, own in plan.columns.items() if own.publish},
        pseudonyms=plan.pseudonyms,
        key_file=Path(plan.key_file) if plan.key_file else None,
        warnings=tuple(_key_warnings(plan)),
        shifted=check_dates(data),
        known_rules=plan.determined,
        survey=Survey.of(data, plan.population_size, plan.requirement.max_suppression),
    )
    return with_holders(problem, plan.recoding).predicting(plan.classifier or "boosting")


def _column(
    plan: StoredPlan, name: str, cells: pd.Series, schema: ColumnSchema, tree: Hierarchy | None
) -> Column:
    entry = plan.columns[name]
    is_tree, planned = entry.labels == "hierarchy", plan.read_by.get(name, schema)
    if not is_tree:
        schema.refuse_doubt()
    for field in ("top", "bottom") if is_tree else ("kind", "top", "bottom"):
        if getattr(schema, field) != getattr(planned, field):
            raise InputError(
                f"The plan's labels of {name!r} were made for another {field}. Leave that out, or "
                "make a new plan."
            )
    column = make_column(
        name,
        cells,
        schema,
        tree,
        labels="hierarchy" if is_tree else "free",
        needs_tree=is_tree,
        floor=entry.min_level if is_tree else None,
        ceiling=entry.max_level if is_tree else None,
        weight=entry.weight,
    )
    if is_tree and (entry.level or 0) > column.ceiling:
        raise InputError(f"The plan's level for {name!r} is above the top of its hierarchy.")
    if entry.publish:
        check_scale(name, column.feature)
    return replace(column, kind=KINDS[entry.labels])


def _key_warnings(plan: StoredPlan) -> list[str]:
    if not (plan.pseudonyms and plan.key_file):
        return []
    path = Path(plan.key_file)
    if plan.key_check and not os.path.lexists(path):
        raise InputError(f"The plan's key file {path} is gone. Name it with --key-file.")
    warnings = check_key_file(path)
    if plan.key_check and key_check(read_key(path)) != plan.key_check:
        warnings.append("The key is not the plan's, so the pseudonyms differ from its release's.")
    return warnings
