"""What to tell someone whose requirement cannot be met."""

from __future__ import annotations

import math

import numpy as np

from anonopt.errors import RequirementError
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.models import DistinctDiversity, EntropyDiversity, RecursiveDiversity
from anonopt.privacy.spellings import refuse_misleading
from anonopt.tables import is_missing
from anonopt.utility.features import Feature


def refuse_the_impossible(problem: Problem) -> None:
    """Stop before the search where even one class of the whole table would be too small."""
    requirement = problem.requirement
    count, unit = problem.total, "rows"
    if people := problem.people():
        count, unit = _known_values(people), "people"
    if count < requirement.k:
        raise RequirementError(
            f"k = {requirement.k:,} needs at least {requirement.k:,} {unit}, and the table has "
            f"{count:,}; lower k or add {unit}."
        )
    if requirement.max_average_risk is not None and requirement.max_average_risk < 1 / count:
        raise RequirementError(
            f"With {count:,} {unit} the average risk is at least {1 / count:.3g}, above the limit "
            f"of {requirement.max_average_risk:g}; raise max_average_risk."
        )
    if problem.population:
        _refuse_by_population(problem, problem.population.rows)
    for model in requirement.models:
        refuse_misleading(
            model, problem.features[model.column].values, problem.schema[model.column]
        )
        values = _known_values(problem.features[model.column])
        diverse = isinstance(model, DistinctDiversity | EntropyDiversity | RecursiveDiversity)
        if values < vars(model)["l"] if diverse else values == 0:
            raise RequirementError(
                f"{model.column!r} has only {values} different known values, too few for "
                f"{model.describe()}; lower that requirement."
            )


def _refuse_by_population(problem: Problem, people: int) -> None:
    requirement, rows = problem.requirement, problem.total
    if people < (requirement.k_map or 1):
        raise RequirementError(
            f"The population has only {people:,} people; lower k_map to that or less."
        )
    least, most = requirement.delta_presence or (0, 1)
    if least > rows / people or most < (rows - requirement.suppressible(rows)) / people:
        raise RequirementError(
            f"The table has {rows:,} of the population's {people:,} people, so their average "
            f"chance of being in it is {rows / people:.3g}. Let delta_presence include that."
        )


def what_to_relax(problem: Problem, suppressed: int, risk: float) -> str:
    """Advice, given what the plan that came closest would suppress and risk."""
    requirement, rows = problem.requirement, problem.total
    allowed, remedies = requirement.suppressible(rows), []
    if requirement.delta_presence and requirement.delta_presence[0] > 0 and suppressed:
        fault = f"has {suppressed:,} people of the population in classes that fail"
    elif suppressed > rows:
        fault = "suppresses so many of those who fit no class that it shows them to be in the table"
    elif suppressed > allowed:
        fault = f"suppresses {suppressed:,} of {rows:,} rows, where {allowed:,} are allowed"
        if problem.survey and problem.survey.household:  # The search gets a part of the limit.
            remedies.append("raise max_suppression, with the recoding cuts or levels")
        elif suppressed < rows:
            remedies.append(
                f"raise max_suppression to {math.ceil(1000 * suppressed / rows) / 1000}"
            )
    else:
        fault = f"has an average risk of {risk:.3g}"
        remedies.append("raise max_average_risk")
    remedies += [f"relax {model.describe()}" for model in requirement.models]
    remedies += [
        f"relax {name}"
        for name in ("k_map", "delta_presence", "max_risk")
        if vars(requirement)[name]
    ]
    capped = [
        c.name for c in problem.columns if c.kind == "tree" and c.tree and c.ceiling < c.tree.top
    ]
    if capped:
        remedies += [f"raise max_level of {', '.join(capped)}", "lower k"]
    options = "; or ".join(remedies or ["give the search a larger budget"])
    return f"No plan was found that meets the requirement: the closest {fault}. Try to {options}."


def _known_values(feature: Feature) -> int:
    return int(np.count_nonzero(~is_missing(feature.values)))
