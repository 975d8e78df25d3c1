"""The method behind `anonopt anonymize`."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from typing import Any, TypeVar

from anonopt.engine.method import Method
from anonopt.engine.operator import Operator
from anonopt.operators.generalization.advice import refuse_the_impossible
from anonopt.operators.generalization.apply import apply_plan
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.setup import set_up
from anonopt.options.groups import ApplyOptions
from anonopt.release.release import Release
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

Own = TypeVar("Own", bound=GeneralizationOptions)
# By name, so that a job loads the kernels of its own recoding alone.
_RECODINGS = {
    "levels": "global_recoding.levels:Levels",
    "cuts": "global_recoding.cuts:Cuts",
    "local": "local:LocalRecoding",
}


class Generalize(Method[Own]):
    def needs(self, options: Own) -> Needs:
        roles = ("qi", "sensitive", "target", "person", "keep", "pseudonyms")
        cannot_merge = None
        if options.recoding == "local":
            cannot_merge = "the recoding local needs every row in memory"
        elif options.means or options.medians:
            cannot_merge = "means and medians need every row in memory"
        return Needs(
            {role: getattr(options, role) for role in roles},
            rest="keep" if options.keep_rest else None,
            may_share=[{"sensitive", "target", "keep"}, {"person", "pseudonyms"}],
            cannot_merge=cannot_merge,
            carried="keep",
            key_file=options.key_file,
        )

    def problem(self, options: Own, data: Dataset) -> Problem:
        return set_up(options, data)

    def generalization(self, options: Own, data: Dataset) -> Generalization:
        problem = self.problem(options, data)
        refuse_the_impossible(problem)
        return pkgutil.resolve_name(f"{__package__}.{_RECODINGS[options.recoding]}")(problem)

    def build(self, options: Own, data: Dataset) -> Operator:
        return self.generalization(options, data)

    def needs_to_apply(self, plan: Mapping[str, Any], options: ApplyOptions) -> Needs:
        needed = StoredPlan.read(plan).needed_columns
        return Needs({"planned": needed}, as_named=True, key_file=options.key_file)

    def apply(self, plan: Mapping[str, Any], options: ApplyOptions, data: Dataset) -> Release:
        saved = StoredPlan.read(plan)
        own = {**plan, "date_format": options.date_format or saved.date_format}
        if options.max_suppression is not None:
            own["requirement"] = {**own["requirement"], "max_suppression": options.max_suppression}
        return apply_plan(own | saved.with_key(options.key_file), data.frame)
