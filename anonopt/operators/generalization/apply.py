"""A saved generalization on new rows: the same labels, and the requirement checked again."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from anonopt.errors import InputError, RequirementError
from anonopt.hierarchy.labels import is_pooled
from anonopt.operators.generalization.advice import refuse_the_impossible
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.exposure.passing import passing
from anonopt.operators.generalization.labelling import Labels, Recoded
from anonopt.operators.generalization.naming import made_safe
from anonopt.operators.generalization.options import BY_CLASS
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.publishing import make_release
from anonopt.operators.generalization.restoring import planned_columns, restore
from anonopt.operators.generalization.surveys.households import (
    TooManyHouseholds,
    in_whole_households,
)
from anonopt.operators.generalization.surveys.remaking import remade
from anonopt.operators.generalization.unseen import extended, labels_of
from anonopt.release.release import Release
from anonopt.tables import encode
from anonopt.tables.columns import a_few
from anonopt.tables.distinct import number_rows
from anonopt.tables.schema import Schema
from anonopt.utility.features import Codes, Mask

EARLIER_LABELS = (
    "The labels come from a plan that was made for an earlier table, and may name values of it. "
    "Where both tables hold the same people, the two releases can be combined, and k does not "
    "hold for the pair."
)
_NEW_SHIFTS = (
    "Each person's dates got a new shift, so one person's dates in two releases cannot be "
    "compared. A date that is in both is narrowed by the two shifts."
)
_REDRAWN = (
    "Some of the plan's labels of {} name values that fewer than k people hold, so they were drawn "
    "anew, and differ from those of its release. A new plan from anonymize keeps its labels."
)


def apply_plan(plan: Mapping[str, Any], frame: pd.DataFrame, schema: Schema) -> Release:
    """`frame` was read by `schema`. Raises RequirementError if too many rows would be lost."""
    saved = StoredPlan.read(plan)
    if saved.microaggregate or saved.recoding == "clusters":
        raise InputError(
            "This plan cannot carry over: its means are those of groups of the old rows. Run "
            "anonymize on the new table."
        )
    if saved.recoding in BY_CLASS:
        raise InputError(
            "A local recoding cannot carry over: it labels each class of the old rows on its own, "
            "so a value has no one label. Run anonymize on the new table, or make the plan with "
            "the recoding 'cuts'."
        )
    if saved.required().looks_to_population:
        raise InputError(
            "This plan cannot carry over: k-map, δ-presence and max_risk depend on the population, "
            "and on who else was sampled. Run anonymize on the new table."
        )
    for name in (name for name, column in saved.columns.items() if not column.groups):
        raise InputError(f"The plan is damaged at columns.{name}: it has no groups.")
    frame = planned_columns(saved, frame)
    trees = {
        name: extended(tree, encode(frame[name])[1], schema[name])
        for name, tree in saved.trees().items()
    }
    problem = restore(saved, frame, trees, schema)
    refuse_the_impossible(problem)
    trusted = {name: set(own.groups or ()) for name, own in saved.columns.items() if own.safe}
    planned = {c.name: labels_of(c, saved.columns[c.name]) for c in problem.columns}
    texts = {
        c.name: made_safe(c, planned[c.name], trusted.get(c.name, ()), problem.requirement.k)
        for c in problem.columns
    }
    codes = {name: pd.factorize(np.array(own, dtype=object))[0] for name, own in texts.items()}
    classes = number_rows((codes[c.name][c.feature.codes] for c in problem.columns), len(frame))
    kept = passing(problem, classes, np.ones(len(frame), dtype=bool))
    unseen = _unseen_warnings(problem, saved, planned, texts)
    _check_suppression(problem, kept, unseen)

    labels = {c.name: _labels(c, texts[c.name], codes[c.name], kept) for c in problem.columns}
    notes = {name: own.model_dump(exclude_defaults=True) for name, own in saved.columns.items()}
    try:
        recoded = in_whole_households(problem, Recoded(kept, labels))
    except TooManyHouseholds as error:
        advice = "Run anonymize on this table for a plan that suits it, or raise --max-suppression."
        raise RequirementError(f"{error} {advice}") from None
    release = make_release(problem, recoded, saved.recoding, notes, trusted)
    release = remade(release, problem, recoded)
    guarantee = replace(release.guarantee, limits=(*release.guarantee.limits, EARLIER_LABELS))
    redrawn = [name for name in texts if name not in trusted and texts[name] != planned[name]]
    warnings = [*unseen, *([_REDRAWN.format(", ".join(redrawn))] if redrawn else [])]
    if problem.shifted:
        warnings.append(_NEW_SHIFTS)
        guarantee = replace(guarantee, limits=(*guarantee.limits, _NEW_SHIFTS))
    return replace(release, guarantee=guarantee, warnings=(*warnings, *release.warnings))


def _check_suppression(problem: Problem, kept: Mask, unseen: list[str]) -> None:
    rows, failing = len(kept), int((~kept).sum())
    if failing <= (allowed := problem.requirement.suppressible(rows)):
        return
    share = math.ceil(1000 * failing / rows) / 1000
    raising = f", or raise --max-suppression to {share}" if failing < rows else ""
    fault = (
        f"Under this plan {failing:,} of {rows:,} rows fail the requirement, and only {allowed:,} "
        f"may be suppressed. Run anonymize on this table for a plan that suits it{raising}."
    )
    raise RequirementError(" ".join([fault, *unseen]))


def _labels(column: Column, texts: list[str], label_of: np.ndarray, kept: Mask) -> Labels:
    """`texts` and `label_of` have an entry per value."""
    used, codes = np.unique(label_of[column.feature.codes[kept]], return_inverse=True)
    under = pd.Series(label_of).groupby(label_of).indices
    members: list[Codes] = [under[label] for label in used]
    names, leaves = [texts[own[0]] for own in members], {"*": column.domain}
    if column.kind == "tree" and column.tree:
        # Where a text stands on several levels, the lowest counts.
        leaves = dict(zip(column.tree.labels[::-1], column.tree.leaves[::-1], strict=True))
    if column.holders:
        leaves |= dict.fromkeys(filter(is_pooled, names), column.domain)
    covered = [max(leaves.get(name, 0), len(own)) for name, own in zip(names, members, strict=True)]
    return Labels(codes.astype(np.int32), names, np.array(covered), [m.tolist() for m in members])


def _unseen_warnings(
    problem: Problem, plan: StoredPlan, planned: dict[str, list[str]], texts: dict[str, list[str]]
) -> list[str]:
    """`planned` has each value's label by the plan, and `texts` after some were drawn anew."""
    warnings = []
    for column in problem.columns:
        groups, feature = plan.columns[column.name].groups or {}, column.feature
        outside = [code for code, text in enumerate(planned[column.name]) if text not in groups]
        if outside:
            given = dict.fromkeys(texts[column.name][code] for code in outside)
            warnings.append(
                f"No label of the plan covers {a_few(feature.values[c] for c in outside)} in "
                f"{column.name} ({int(feature.counts[outside].sum()):,} rows). Where those rows "
                f"are not suppressed, they have {a_few(given)}."
            )
    return warnings
