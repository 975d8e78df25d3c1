"""What a survey or shifted dates add to a release, whether it was searched, picked or applied."""

from __future__ import annotations

from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.surveys.dates import with_shifted_dates
from anonopt.operators.generalization.surveys.publishing import as_survey
from anonopt.operators.generalization.surveys.risk import with_risk
from anonopt.release.release import Release


def remade(release: Release, problem: Problem, recoded: Recoded) -> Release:
    survey = problem.survey
    # The estimates of risk take each row for another person.
    if (survey and not problem.person) or problem.population:
        release = with_risk(release, problem, recoded)
    if problem.shifted:
        release = with_shifted_dates(release, problem, recoded.kept)
    return as_survey(release, problem, survey, recoded) if survey else release
