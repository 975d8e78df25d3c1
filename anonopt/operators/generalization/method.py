"""The method behind `anonopt anonymize`."""

from __future__ import annotations

import math
import pkgutil
from collections.abc import Mapping
from typing import Any, TypeVar

from anonopt.engine.method import Dial, Method
from anonopt.engine.operator import Operator
from anonopt.errors import InputError
from anonopt.hierarchy.specs import parse_spec
from anonopt.operators.generalization.advice import refuse_the_impossible
from anonopt.operators.generalization.apply import apply_plan
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.setup import set_up
from anonopt.options.groups import ApplyOptions
from anonopt.release.release import Release
from anonopt.tables.columns import folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema import UNKNOWN, ColumnSchema

Own = TypeVar("Own", bound=GeneralizationOptions)
# Past this, a greater k hides members for less.
_MOST_BLENDING = 3.0
_SMALL_K = 5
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
            schema=_tails_of_builders(options),
            copied=("keep", "person", "pseudonyms"),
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

    def is_always_attacked(self, options: Own) -> bool:
        """Labels that are drawn tight round each class name its members' own values."""
        return options.recoding == "local" and options.labels == "free"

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

        if options.recoding != "local":
            return [raised]
        if options.labels != "free":
            return [blended]
        return [raised, lambda step: {"labels": None} | blended(step)]

    def needs_to_apply(self, plan: Mapping[str, Any], options: ApplyOptions) -> Needs:
        saved = StoredPlan.read(plan)
        needed = {"planned": saved.needed_columns}
        return Needs(needed, as_named=True, schema=saved.read_by, key_file=options.key_file)

    def apply(self, plan: Mapping[str, Any], options: ApplyOptions, data: Dataset) -> Release:
        saved = StoredPlan.read(plan)
        own = dict(plan)
        if options.max_suppression is not None:
            own["requirement"] = {**own["requirement"], "max_suppression": options.max_suppression}
        return apply_plan(own | saved.with_key(options.key_file), data.frame, data.schema)


def _tails_of_builders(options: GeneralizationOptions) -> dict[str, ColumnSchema]:
    """A builder's `top=` and `bottom=` are the column's, and so hold at the level of its leaves."""
    declared = {folded(name): fields for name, fields in options.schema_.items()}
    found = {name: parse_spec(builder).tails for name, builder in options.builders.items()}
    for name, tails in found.items():
        for end, text in tails.items():
            if declared.get(folded(name), {}).get(end, text) != text:
                raise InputError(f"The {end} of {name!r} is not its builder's. Give it once.")
    return {name: UNKNOWN.updated("job", **tails) for name, tails in found.items() if tails}
