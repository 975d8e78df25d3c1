"""A survey's release: the generalized table with its new weights and ids."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from anonopt.operators.generalization.exposure.wording import narrowing
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.surveys.design import Survey
from anonopt.privacy.claims import Claim, ClassRequirements
from anonopt.privacy.counts import class_ids
from anonopt.privacy.risk import linked_risk
from anonopt.privacy.surveys.claims import CalibratedWeights, WholeHouseholds, household_numbers
from anonopt.release import gate
from anonopt.release.release import Release
from anonopt.utility.features import Floats, Mask

_WEIGHTS = (
    "The weights in {} are artificial: they were made anew, one for each class, from the input's "
    "weighted totals. They tell those totals, to which removed rows may add as a group, though "
    "never to those of a sensitive column. Detail by other "
    "groups than the labels is less exact, and standard errors from them are too small."
)
_MOST_NAMED_LABELS = 5
_HOUSEHOLDS = (
    "{} shows who lives together, and so each household's size. Someone who knows several members "
    "may single the household out, whatever k is, and one member's label may narrow another's. "
    "The attacks that can be rehearsed know one member at a time, and so understate this."
)


def as_survey(release: Release, problem: Problem, survey: Survey, recoded: Recoded) -> Release:
    kept = recoded.kept
    if survey.weight and survey.given_weights is not None:
        release = _with_weights(release, problem, survey.weight, survey.given_weights, kept)
    if survey.household and survey.sample.households is not None:
        households = survey.sample.households
        release = _with_households(release, problem, survey.household, households[kept])
        release = _unless_narrowed(release, problem, survey.household)
    return release


def with_columns(
    release: Release, problem: Problem, cells: Mapping[str, Any], done: str, claim: Claim
) -> Release:
    """With columns of no true cells, and the claim that checks them. `done` describes them."""
    assert release.table is not None
    table, columns = release.table.copy(deep=False), {**release.columns}
    for name, own in cells.items():
        table[name], columns[name] = pd.array(own, dtype="str"), done
    names = [name for name in problem.frame if name in table]
    classes, *others = release.claims
    assert isinstance(classes, ClassRequirements)
    return replace(
        release,
        table=table[names],
        columns={name: columns[name] for name in names},
        claims=(replace(classes, exempt=(*classes.exempt, *cells)), *others, claim),
    )


def restated(release: Release, **changes: Any) -> Release:
    """With these fields of its claim about classes changed, and the statement that follows."""
    classes, *others = release.claims
    assert isinstance(classes, ClassRequirements)
    classes = replace(classes, **changes)
    guarantee = replace(release.guarantee, statement=classes.guarantee().statement)
    return replace(release, guarantee=guarantee, claims=(classes, *others))


def _with_weights(
    release: Release, problem: Problem, name: str, weights: Floats, kept: Mask
) -> Release:
    # Here, because most runs need not wait for scipy.
    from anonopt.operators.generalization.surveys.weights import calibrate

    assert release.table is not None
    found = calibrate(problem, release.table, kept, weights)
    done = "sample weight, artificial: one for each class, calibrated to the input's totals"
    claim = CalibratedWeights(name, problem.qi, found.totals, found.sums)
    release = with_columns(release, problem, {name: found.cells}, done, claim)
    limits, warnings = [_WEIGHTS.format(name)], []
    less_removed = "" if kept.all() else " Or lower --max-suppression."
    if found.moved:
        limits.append(
            f"Weighted totals or means of {', '.join(found.moved)} differ notably from the input's."
        )
        sums = "".join(
            f" {own} sums to {now:,.0f}, not {was:,.0f}." for own, (was, now) in found.off.items()
        )
        warnings.append(
            f"{limits[-1]}{sums} A class has one weight, so name the survey's strata in --qi, and "
            f"keep them exact with --max-level.{less_removed}"
        )
    if found.missed:
        columns = ", ".join(dict.fromkeys(own.column for own in found.missed))
        limits.append(
            f"Weighted totals of some small labels of {columns} are far from the input's."
        )
        # For the owner alone: the true totals are what would give a key back.
        named = [
            f"{own.column} {own.label[:60]!r} has {own.after:,.0f}, not {own.before:,.0f}"
            for own in found.missed[:_MOST_NAMED_LABELS]
        ]
        if more := len(found.missed) - len(named):
            named.append(f"and {more:,} more")
        warnings.append(
            f"{limits[-1]} {'; '.join(named)}. The true total of so few rows could give back a "
            "hidden key or a person. Merge such labels with --min-level, or keep the keys that the "
            f"weights follow exact with --max-level.{less_removed}"
        )
    return gate.limited(replace(release, warnings=(*release.warnings, *warnings)), limits)


def _with_households(
    release: Release, problem: Problem, name: str, households: np.ndarray
) -> Release:
    table, k = release.table, problem.requirement.k
    if problem.requirement.looks_to_population:  # k may be 1, and still promise something.
        k = max(k, 2)
    assert table is not None
    numbers = household_numbers(gate.as_written(table), households)
    done = "household, artificial: numbered anew; each is published whole or not at all"
    release = with_columns(release, problem, {name: numbers}, done, WholeHouseholds(name))
    release = restated(release, household=name)
    risk = linked_risk(households, class_ids(table, problem.qi), np.ones(len(table)), k)
    if risk["below_k"]:
        alarm = (
            f"{risk['unique']:,} of {risk['people']:,} households are unique by their members "
            f"together, and {risk['below_k']:,} are in groups of fewer than {k:,}."
        )
        warning = f"{alarm} To link no members, leave out {name} and each column that they share."
        release = replace(
            release, alarms=(*release.alarms, alarm), warnings=(*release.warnings, warning)
        )
    return gate.limited(release, [_HOUSEHOLDS.format(name)])


def _unless_narrowed(release: Release, problem: Problem, name: str) -> Release:
    if name not in (links := narrowing(problem.requirement, release.measures)):
        return release
    warning = (
        f"Through {name}, one member's label or the number of members shows what another's label "
        f"hides. Keep such columns exact with a --max-level of 0, or leave out {name}. Under "
        "--recoding cuts, only the household's size needs that limit."
    )
    release = restated(release, narrowed=links[name])
    return replace(release, warnings=(*release.warnings, warning))
