"""The guarantee of a generalized table, worded no more strongly than it is true."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from anonopt.operators.generalization.exposure.wording import undoing_columns
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.claims import ClassRequirements
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.risk import most_exposed, narrowing_by_dates, percent, told_together
from anonopt.tables import is_missing


def class_claim(problem: Problem, measures: Mapping[str, Any]) -> ClassRequirements:
    tying = measures.get("tied_rows", {}).get("columns", ())
    return ClassRequirements(
        problem.qi,
        problem.requirement,
        problem.hierarchies,
        problem.person,
        exempt=problem.pseudonyms,
        averages=problem.averages,
        linked_by=[
            *(name for name, rows in measures["linked_rows"].items() if rows or name in tying),
            *(name for name in measures["linked_people"] if name not in problem.pseudonyms),
        ],
        undone_by=undoing_columns(problem.requirement, measures),
        narrowed_by_dates=narrowing_by_dates(measures),
        population_size=problem.survey.population_size if problem.survey else None,
    )


def guarantee(claim: ClassRequirements, problem: Problem, measures: Mapping[str, Any]) -> Guarantee:
    """The claim's guarantee, with the conditions that this release adds."""
    own, assumptions = claim.guarantee(), ["The key of the pseudonyms stays secret."]
    return replace(
        own,
        not_covered=tuple(name for name in problem.published if name not in own.covers),
        assumptions=(*own.assumptions, *(assumptions if problem.pseudonyms else ())),
        limits=(*_limits(problem, measures, own.limits), *_substitute_limits(problem)),
    )


def _limits(
    problem: Problem, measures: Mapping[str, Any], general: Sequence[str]
) -> tuple[str, ...]:
    bound = "at worst, " * ("at_worst" in measures)
    limits = [
        f"k-anonymity does not hide a value that a whole class shares: {bound}{percent(share)} of "
        f"the published rows are in classes with a single value of {name}."
        for name, share in most_exposed(measures)["homogeneous"].items()
    ] or ["k-anonymity does not hide a value that a whole class shares."]
    limits += [
        "Someone who knows the quasi-identifiers of all of a person's rows can look for the one "
        f"value of {name} that those classes share: {bound}that gives it away for "
        f"{percent(told / people)} of the people. Only those count who have the very same value in "
        "every row."
        for name, (told, people) in told_together(measures).items()
    ]
    limits += general
    if problem.tight:
        limits.append(
            f"The labels of {', '.join(problem.tight)} are drawn tightly round each class, so they "
            "quote the exact values of single people."
        )
    if problem.person and problem.requirement.models:
        limits.append("Several rows of one person each count towards a class's sensitive values.")
    return tuple(limits)


def _substitute_limits(problem: Problem) -> list[str]:
    averages = {n: own for n, own in problem.averages.items() if n not in problem.clustered}
    limits = [
        f"{name} is the {statistic} of the known values in the row's class, rounded, and blank if "
        "there are none. It need not be the row's own value, and it understates the spread."
        for name, statistic in averages.items()
    ]
    limits += [
        f"In the average of {name}, a value in an open tail counts as that tail's end."
        for name in (*averages, *problem.clustered)
        if problem.schema[name].sides(problem.features[name].values).any()
    ]
    limits += [
        f"If only one person in a class has a known {name}, its {statistic} is that person's own."
        for name, statistic in averages.items()
        if is_missing(problem.features[name].values).any()
    ]
    if "mean" in averages.values():
        limits.append("Given all of a class's values but one, its mean gives the last away.")
    if "mean" in averages.values() or problem.clustered:
        limits.append(
            "Someone who has everyone's values can often find the only people who add up to a "
            "small group's means, and so prove who is in the table and in which group."
        )
    if "median" in averages.values():
        limits.append("A median is often one person's exact value.")
    if problem.pseudonyms:
        limits.append(
            f"Pseudonyms ({', '.join(problem.pseudonyms)}) are not anonymous. Whoever holds the "
            "key can tell whose row each is, whatever k is. A value gets the same pseudonym in "
            "every column and release made with that key, so those can be joined."
        )
    if problem.person in problem.pseudonyms:
        limits.append(
            f"The pseudonym of {problem.person} links all rows of one person. Someone who knows "
            "several of them, or only how many there are, may single that person out."
        )
    return limits
