"""Remove households whole."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anonopt.errors import RequirementError
from anonopt.operators.generalization.exposure.passing import passing
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.tables.distinct import number_rows


class TooManyHouseholds(RequirementError):
    """With their households, a plan's suppressed rows are more than the job allows."""


def as_asked(problem: Problem, k: int) -> Problem:
    """At this k, and with the job's limit on suppression, of which the search may have had less."""
    limit = (problem.survey or problem.requirement).max_suppression
    return replace(problem, requirement=replace(problem.requirement, k=k, max_suppression=limit))


def in_whole_households(problem: Problem, recoded: Recoded) -> Recoded:
    """Without the households that lost a row, and the classes that then fail, until none does."""
    if problem.survey is None or (households := problem.survey.sample.households) is None:
        return recoded
    kept, allowed = recoded.kept, problem.requirement.suppressible(problem.total)
    classes = np.zeros(len(kept), dtype=np.intp)
    classes[kept] = number_rows((own.codes for own in recoded.labels.values()), int(kept.sum()))
    while (split := kept & np.isin(households, households[~kept])).any():
        kept = kept & ~split
        if kept.any():
            kept = passing(problem, classes, kept)
        if (~kept).sum() > allowed or not kept.any():
            raise TooManyHouseholds(
                f"With their households, more than {allowed:,} rows would be suppressed."
            )
    labels = {name: own.of_rows(kept[recoded.kept]) for name, own in recoded.labels.items()}
    return Recoded(kept, labels)
