"""A release's risk in the population: counted if its table is at hand, and else estimated."""

from __future__ import annotations

from dataclasses import replace

from anonopt.operators.generalization.exposure.singling import is_wide
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.surveys.publishing import restated
from anonopt.privacy.claims import ClassRequirements
from anonopt.privacy.risk import is_undone
from anonopt.privacy.surveys.measures import risk_lines, sample_risk
from anonopt.privacy.surveys.population import exact_presence, presence
from anonopt.release.release import Figure, Release


def with_risk(release: Release, problem: Problem, recoded: Recoded) -> Release:
    table, qi = release.table, problem.qi
    assert table is not None
    if everyone := problem.population:
        before = exact_presence(problem.frame[qi], everyone.frame).figures(everyone.rows)
        after = presence(table[qi], everyone, problem.hierarchies).figures(everyone.rows)
    else:
        assert problem.survey
        # By the input's weights, since the new ones also stand for the rows that were removed.
        before = sample_risk(problem.frame, qi, problem.survey.sample)
        after = sample_risk(table, qi, problem.survey.sample.part(recoded.kept))
        after |= {key: before[key] for key in before.keys() & {"population_size"}}
    old, new = risk_lines(before), risk_lines(after)
    alone = ", by the labels alone" * is_undone(release.measures)
    figures = (Figure(label.capitalize() + alone, text, old[label]) for label, text in new.items())
    release = replace(
        release,
        measures={**release.measures, "risk": after | {"before": before}},
        figures=(*release.figures, *figures),
    )
    is_limited = problem.requirement.looks_to_population
    return _unless_undone(release, problem, recoded) if is_limited else release


def _unless_undone(release: Release, problem: Problem, recoded: Recoded) -> Release:
    """A kept column that follows from a generalized one leaves fewer people to hide among, even
    where it parts no class of the table."""
    classes = release.claims[0]
    assert isinstance(classes, ClassRequirements)
    follows = (release.measures["determined"] or {}).get("columns", {})
    wide = {name for name in problem.qi if is_wide(problem, recoded, name)}
    names = [name for name, sources in follows.items() if wide.intersection(sources)]
    if not names or classes.undone_by:
        return release
    alarm = (
        f"Once published, {', '.join(names)} undoes the labels, so each class fits fewer "
        "people of the population than the figures say."
    )
    return replace(
        restated(release, undone_by=names),
        alarms=(*release.alarms, alarm),
        warnings=(*release.warnings, f"{alarm} Name it in --qi, or leave it out."),
    )
