"""From a recoded table to a release: its cells, its plan, its evidence and its verifier."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from anonopt.hierarchy import write_hierarchy
from anonopt.operators.generalization.claims import guarantee
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Labels, Recoded
from anonopt.operators.generalization.measures import figures, measure
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.release import Release
from anonopt.privacy.verifier import verify_generalized

# Above this loss, or below this many classes, the owner is told that little is left.
NEARLY_ALL_LOST = 0.8
_LABEL_WORDS = {"tree": "hierarchy", "ordered": "intervals", "set": "sets"}


def make_release(
    problem: Problem, recoded: Recoded, recoding: str, notes: Mapping[str, Mapping[str, Any]]
) -> Release:
    """`notes` is what the operator adds to each column's entry in the plan."""
    table, measures = _table(problem, recoded), measure(problem, recoded)
    columns = {column.name: column for column in problem.columns}
    verify = partial(
        verify_generalized,
        original=problem.frame,
        aligned=table,
        qi=problem.qi,
        requirement=problem.requirement,
        hierarchies=problem.hierarchies,
        person=problem.person,
        date_format=problem.date_format,
    )
    plan = {
        "operator": "generalization",
        "recoding": recoding,
        "requirement": problem.requirement.to_json(),
        "published": problem.published,
        "sensitive": problem.sensitive,
        "target": problem.target,
        "person": problem.person,
        "columns": {
            name: {"labels": _LABEL_WORDS[column.kind], **notes.get(name, {})}
            for name, column in columns.items()
        },
    }
    return Release(
        guarantee(problem, measures),
        verify,
        table,
        columns={
            name: _treatment(columns[name], recoded.labels[name], recoding, notes.get(name, {}))
            if name in columns
            else _role(problem, name)
            for name in problem.published
        },
        plan=plan,
        measures=measures,
        figures=figures(measures),
        warnings=(*problem.warnings, *_warnings(problem, measures)),
        attachments={
            f"hierarchies/{quote(name, safe=' ')}.csv": partial(write_hierarchy, hierarchy)
            for name, hierarchy in problem.hierarchies.items()
        },
    )


def _table(problem: Problem, recoded: Recoded) -> pd.DataFrame:
    cells = {}
    for name in problem.published:
        if labels := recoded.labels.get(name):
            cells[name] = pd.array(labels.texts, dtype="str").take(labels.codes)
        else:
            cells[name] = problem.frame[name].array[recoded.kept]
    return pd.DataFrame(cells, index=np.flatnonzero(recoded.kept), copy=False)


def _treatment(column: Column, labels: Labels, recoding: str, note: Mapping[str, Any]) -> str:
    """This goes in the datasheet, so it describes only what the published column shows."""
    if (labels.covered == 1).all() and set(labels.texts) <= set(column.feature.values):
        return "quasi-identifier, unchanged"
    if len(labels.texts) == 1:
        return "quasi-identifier, one label for all rows"
    exact = (labels.covered[labels.codes] == 1).mean()
    how = {"tree": "hierarchy labels", "ordered": "intervals", "set": "sets"}[column.kind]
    if "level" in note:
        return f"quasi-identifier, level {note['level']} of its hierarchy: {len(labels.texts):,} labels"
    how += ", chosen for each class" if recoding == "local" else ""
    return f"quasi-identifier, {how}: {len(labels.texts):,} labels, {exact:.0%} of cells exact"


def _role(problem: Problem, name: str) -> str:
    roles = ["sensitive"] * (name in problem.sensitive) + ["target"] * (name == problem.target)
    return f"{' and '.join(roles) or 'kept'}, unchanged"


def _warnings(problem: Problem, measures: Mapping[str, Any]) -> list[str]:
    warnings = []
    if (
        measures["loss"] >= NEARLY_ALL_LOST
        or measures["classes"] == 1 < measures["before"]["classes"]
    ):
        warnings.append(
            f"Almost nothing is left of the quasi-identifiers (loss {measures['loss']:.2f}). "
            "Name fewer of them, lower k, or try the recoding 'local'."
        )
    modelled = {model.column for model in problem.requirement.models}
    for name in problem.sensitive:
        if name not in modelled and (share := measures["homogeneous"][name]) > 0:
            warnings.append(
                f"{share:.1%} of the published rows are in classes that give away {name}. "
                "To prevent that, require l-diversity or t-closeness."
            )
    return warnings
