"""Check what a job asks to have microaggregated."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from anonopt.errors import InputError, RequirementError
from anonopt.operators.generalization.averages import check_scale
from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.operators.generalization.problem import Problem
from anonopt.tables import find_columns
from anonopt.utility.features import Feature
from anonopt.utility.objective import parse_objective

_FOR_KEYS = (
    " The recoding clusters publishes every quasi-identifier as a mean. To generalize some, use "
    "another recoding, and name the amounts in --microaggregate."
)


def with_clusters(problem: Problem, options: GeneralizationOptions) -> Problem:
    clustered = set(find_columns(options.microaggregate, problem.frame))
    for name in (name for name in problem.published if name in clustered):
        check_scale(name, problem.features[name])
    if options.recoding == "clusters":
        if problem.requirement.k == 1:
            raise InputError(
                "The recoding clusters needs -k 2 or more: the mean of one row is its exact value."
            )
        for option in ("medians", "labels", "min_level", "max_level"):
            if getattr(options, option):
                raise InputError(f"Leave out {option}.{_FOR_KEYS}")
        if problem.person and problem.owner != problem.person:
            raise InputError("The recoding clusters counts persons or households. Name only one.")
        if "discernibility" in parse_objective(options.objective or "loss"):
            raise InputError("The recoding clusters does not aim at discernibility. Use loss.")
        for name in problem.qi:
            check_scale(name, problem.features[name], _FOR_KEYS)
        clustered.update(problem.qi)
        problem = replace(problem, averages=dict.fromkeys(problem.qi, "mean"))
    zeros = tuple(dict.fromkeys(find_columns(options.keep_zeros, problem.frame)))
    for name in zeros:
        if name not in clustered or problem.features[name].schema.kind != "number":
            raise InputError(
                f"keep_zeros names {name!r}. It is for columns of numbers that are in "
                "microaggregate, or that are quasi-identifiers under the recoding clusters."
            )
    weights = {find_columns([name], problem.frame)[0]: own for name, own in options.weights.items()}
    names = {name: weights.get(name, 1.0) for name in problem.published if name in clustered}
    homes = problem.survey.sample.households if names and problem.survey else None
    if homes is not None and (count := homes.max() + 1) < problem.requirement.k:
        raise RequirementError(
            f"A mean is taken over k households, and the table has {count:,}. Lower k."
        )
    features = {**problem.features, **{name: _packed(problem.features[name]) for name in names}}
    columns = tuple(replace(own, feature=features[own.name]) for own in problem.columns)
    return replace(problem, clustered=names, keep_zeros=zeros, features=features, columns=columns)


def _packed(feature: Feature) -> Feature:
    """Nearly every amount is a value of its own, and Python's strings take four times the room."""
    return replace(feature, values=pd.Series(feature.values, dtype="str"))
