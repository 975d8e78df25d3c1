"""The guarantee of a generalized table, worded no more strongly than it is true."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from anonopt.operators.generalization.measures import percent
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.guarantee import Guarantee


def guarantee(problem: Problem, measures: Mapping[str, Any]) -> Guarantee:
    requirement, k = problem.requirement, problem.requirement.k
    unit = "different people" if problem.person else "rows"
    statement = (
        f"{k}-anonymous. Every published combination of {', '.join(problem.qi)} is shared by at "
        f"least {k} {unit}."
    )
    if k == 1:
        statement = "k is 1, so a row may be unique: this gives no protection against singling out."
    further = [model.describe() for model in requirement.models]
    if further:
        statement += f" Every class also meets: {'; '.join(further)}."
    if requirement.max_average_risk is not None:
        statement += (
            f" The average re-identification risk is at most {requirement.max_average_risk:g}."
        )
    linking = [name for name, rows in measures["linked_rows"].items() if rows]
    if linking:
        statement += (
            f" That holds for each row alone: the pseudonyms of {', '.join(linking)} link rows, "
            "and linked rows taken together may be unique."
        )
    covers = tuple(dict.fromkeys([*problem.qi, *(model.column for model in requirement.models)]))
    return Guarantee(
        kind="syntactic" if k > 1 or further or requirement.max_average_risk else "none",
        statement=statement,
        parameters=requirement.to_json(),
        covers=covers,
        not_covered=tuple(name for name in problem.published if name not in covers),
        assumptions=_assumptions(problem),
        limits=(*_limits(problem, measures), *_substitute_limits(problem)),
    )


def _assumptions(problem: Problem) -> tuple[str, ...]:
    assumptions = [
        f"Rows with the same {problem.person} are one person, and rows with different ones are not."
        if problem.person
        else "One row is one person.",
        "An attacker knows nothing of a person's row but the quasi-identifiers. Any other "
        "published column that an outsider could know can single a row out.",
        "No other release about the same people is combined with this one.",
    ]
    if problem.pseudonyms:
        assumptions.append("The key of the pseudonyms stays secret.")
    if problem.requirement.models:
        assumptions.append(
            "The models of sensitive values count rows with a known value. A missing one (a blank, "
            "or a marker such as ?, -, . or NA) adds nothing, and is not protected."
        )
    return tuple(assumptions)


def _limits(problem: Problem, measures: Mapping[str, Any]) -> tuple[str, ...]:
    limits = [
        f"k-anonymity does not hide a value that a whole class shares: {percent(share)} of the "
        f"published rows are in classes with a single value of {name}."
        for name, share in measures["homogeneous"].items()
    ] or ["k-anonymity does not hide a value that a whole class shares."]
    limits.append(
        "This is not differential privacy. The labels were chosen by looking at the data, and it "
        "may be possible to tell that someone is in the table."
    )
    limits.append("The ends of an interval, and the members of a set, may be values that occur.")
    if problem.person and problem.requirement.models:
        limits.append("Several rows of one person each count towards a class's sensitive values.")
    return tuple(limits)


def _substitute_limits(problem: Problem) -> list[str]:
    limits = [
        f"{name} is the {statistic} of the known values in the row's class, rounded, and blank if "
        "there are none. It is not the row's own value, and it understates the column's spread."
        for name, statistic in problem.averages.items()
    ]
    if "mean" in problem.averages.values():
        limits.append("Given all of a class's values but one, its mean gives the last away.")
    if "median" in problem.averages.values():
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
