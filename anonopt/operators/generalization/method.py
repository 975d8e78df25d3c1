"""The method behind `anonopt anonymize`."""

from __future__ import annotations

import math
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from anonopt.engine.method import Dial, Method
from anonopt.engine.operator import Operator
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError, RequirementError
from anonopt.hierarchy.specs import parse_spec
from anonopt.operators.generalization.advice import refuse_the_impossible
from anonopt.operators.generalization.apply import apply_plan
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.options import BY_CLASS, GeneralizationOptions
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.setup import set_up
from anonopt.operators.generalization.surveys.households import TooManyHouseholds, isolated_share
from anonopt.options.groups import ApplyOptions
from anonopt.release.release import Release
from anonopt.tables.columns import folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema import UNKNOWN, ColumnSchema

Own = TypeVar("Own", bound=GeneralizationOptions)
Found = TypeVar("Found")
# Past this, a greater k hides members for less.
_MOST_BLENDING = 3.0
_SMALL_K = 5
# By name, so that a job loads the kernels of its own recoding alone.
_RECODINGS = {
    "levels": "global_recoding.levels:Levels",
    "cuts": "global_recoding.cuts:Cuts",
    "local": "local:LocalRecoding",
    "cells": "cells.recoding:CellSuppression",
    "clusters": "clusters.recoding:Clusters",
}


class Generalize(Method[Own]):
    def needs(self, options: Own) -> Needs:
        copied = ("person", "keep", "pseudonyms", "sample_weight", "household")
        roles = ("qi", "sensitive", "target", "shift_dates", "microaggregate", *copied)
        cannot_merge = None
        if options.recoding in BY_CLASS:
            cannot_merge = f"the recoding {options.recoding} needs every row in memory"
        elif options.means or options.medians or options.microaggregate:
            cannot_merge = "means and medians need every row in memory"
        elif options.is_sample or options.shift_dates or options.population is not None:
            cannot_merge = "surveys and shifted dates need every row in memory"
        return Needs(
            {role: getattr(options, role) for role in roles},
            rest="keep" if options.keep_rest else None,
            may_share=[{"sensitive", "target", "keep"}, {"person", "pseudonyms"}],
            tables={}
            if options.population is None
            else {"population": (options.population, ["qi"])},
            counted=["population"],
            cannot_merge=cannot_merge,
            carried="keep",
            schema=_tails_of_builders(options),
            copied=copied,
            key_file=options.key_file,
        )

    def problem(self, options: Own, data: Dataset) -> Problem:
        return set_up(options, data)

    def generalization(self, options: Own, data: Dataset) -> Generalization:
        return _operator(options.recoding, self.problem(options, data))

    def solve(self, options: Own, data: Dataset, tuner: Tuner) -> Any:
        return self.signed(self.searched(options, data, tuner.release), data)

    def searched(self, options: Own, data: Dataset, search: Callable[[Operator], Found]) -> Found:
        """A search counts suppressed rows alone, so it must leave room for their households."""
        if not options.household:
            return search(self.build(options, data))
        problem = self.problem(options, data)
        refuse_the_impossible(problem)
        assert problem.survey
        for limit in problem.survey.search_limits(options.recoding, isolated_share(problem)):
            own = replace(problem, requirement=replace(problem.requirement, max_suppression=limit))
            try:
                return search(_operator(options.recoding, own))
            except TooManyHouseholds:
                continue
            except RequirementError as error:
                raise RequirementError(
                    f"To leave room for whole households, the search could suppress only "
                    f"{limit:.2%} of the rows. {error}"
                ) from None
        raise AssertionError("the last search suppresses no row")

    def build(self, options: Own, data: Dataset) -> Operator:
        return self.generalization(options, data)

    def is_always_attacked(self, options: Own) -> bool:
        """Medians, and labels that are drawn tight round each class, are members' own values."""
        return bool(options.medians) or (options.recoding == "local" and options.labels == "free")

    def dials(self, options: Own) -> list[Dial]:
        def raised(step: float) -> dict[str, Any]:
            k = math.ceil(options.k * (1 + step))
            return {"k": k} if step > 0 else {}

        def blended(step: float) -> dict[str, Any]:
            blending = round(options.blending_or_default() + min(step, _MOST_BLENDING), 2)
            # Very small classes show their members whatever their labels, so those grow as well.
            k = max(options.k, min(round(options.k * (1 + step / 2)), _SMALL_K))
            k = math.ceil(k * max((1 + step) / (1 + _MOST_BLENDING), 1))
            return {"blending": blending} | ({"k": k} if k > options.k else {}) if step > 0 else {}

        if options.recoding not in BY_CLASS or options.recoding == "clusters":
            return [raised]
        if options.labels != "free":
            return [blended]
        return [raised, lambda step: {"labels": None} | blended(step)]

    def needs_to_apply(self, plan: Mapping[str, Any], options: ApplyOptions) -> Needs:
        return StoredPlan.read(plan).needs(options.key_file)

    def apply(self, plan: Mapping[str, Any], options: ApplyOptions, data: Dataset) -> Release:
        saved = StoredPlan.read(plan)
        own = dict(plan)
        if options.max_suppression is not None:
            own["requirement"] = {**own["requirement"], "max_suppression": options.max_suppression}
        return apply_plan(own | saved.with_key(options.key_file), data.frame, data.schema)


def _operator(recoding: str, problem: Problem) -> Generalization:
    refuse_the_impossible(problem)
    return pkgutil.resolve_name(f"{__package__}.{_RECODINGS[recoding]}")(problem)


def _tails_of_builders(options: GeneralizationOptions) -> dict[str, ColumnSchema]:
    """A builder's `top=` and `bottom=` are the column's, and so hold at the level of its leaves."""
    declared = {folded(name): fields for name, fields in options.schema_.items()}
    found = {name: parse_spec(builder).tails for name, builder in options.builders.items()}
    for name, tails in found.items():
        for end, text in tails.items():
            if declared.get(folded(name), {}).get(end, text) != text:
                raise InputError(f"The {end} of {name!r} is not its builder's. Give it once.")
    return {name: UNKNOWN.updated("job", **tails) for name, tails in found.items() if tails}
