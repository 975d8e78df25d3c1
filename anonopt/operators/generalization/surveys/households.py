"""Remove households whole."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anonopt.errors import RequirementError
from anonopt.operators.generalization.exposure.passing import passing
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.surveys.limiting import too_risky
from anonopt.tables.distinct import isolated_rows, number_rows
from anonopt.utility.features import Mask


class TooManyHouseholds(RequirementError):
    """With their households, a plan's suppressed rows are more than the job allows."""


def as_asked(problem: Problem, k: int) -> Problem:
    """At this k, and with the job's limit on suppression, of which the search may have had less."""
    limit = (problem.survey or problem.requirement).max_suppression
    return replace(problem, requirement=replace(problem.requirement, k=k, max_suppression=limit))


def isolated_share(problem: Problem) -> float:
    """Of the rows, those that fewer than k are like in the columns that must stay exact."""
    exact = (own.feature.codes for own in problem.columns if own.kind == "tree" and not own.ceiling)
    isolated = isolated_rows(exact, len(problem.frame), problem.requirement.k)
    # Half a row more, since a limit is rounded down.
    return (isolated + 0.5) / len(problem.frame) if isolated else 0.0


def in_whole_households(problem: Problem, recoded: Recoded) -> Recoded:
    """Without the households that lost a row, and the classes that then fail, until none does."""
    if problem.survey is None or (households := problem.survey.sample.households) is None:
        return recoded
    kept, allowed = recoded.kept, problem.requirement.suppressible(problem.total)
    if kept.all():
        return recoded
    classes = np.zeros(len(kept), dtype=np.intp)
    classes[kept] = number_rows((own.codes for own in recoded.labels.values()), int(kept.sum()))
    while len(going := _going(problem, recoded, households, kept)):
        kept = kept.copy()
        kept[going] = False
        if kept.any():
            kept = passing(problem, classes, kept)
        if (~kept).sum() > allowed or not kept.any():
            raise TooManyHouseholds(
                f"With their households, more than {allowed:,} rows would be suppressed."
            )
    labels = {name: own.of_rows(kept[recoded.kept]) for name, own in recoded.labels.items()}
    return Recoded(kept, labels, spelt_out=recoded.spelt_out)


def _going(problem: Problem, recoded: Recoded, households: np.ndarray, kept: Mask) -> np.ndarray:
    """The rest of split households; or else the classes that their loss has left too risky."""
    split = np.flatnonzero(kept & np.isin(households, households[~kept]))
    if len(split) or not (limits := problem.requirement.max_risk):
        return split
    assert problem.survey
    keys = [own.codes[kept[recoded.kept]] for own in recoded.labels.values()]
    return np.flatnonzero(kept)[too_risky(keys, problem.survey.sample.part(kept), limits)]
