"""The method `anonymize`: a generalization, with projected columns beside it if any are named.

The projection is imported only where it is used, because it brings in scikit-learn.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from anonopt.engine.operator import Operator
from anonopt.operators.generalization.method import Generalize
from anonopt.operators.joint.options import AnonymizeOptions
from anonopt.options.groups import ApplyOptions
from anonopt.release.release import Release
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

if TYPE_CHECKING:
    import pandas as pd

    from anonopt.attacks.images import KnownMechanism


class Anonymize(Generalize[AnonymizeOptions]):
    command, options, plans = "anonymize", AnonymizeOptions, ("generalization", "joint")

    def needs(self, options: AnonymizeOptions) -> Needs:
        needs = super().needs(options)
        if not options.project:
            return needs
        roles = {**needs.roles, "project": options.project}
        return replace(
            needs, roles=roles, cannot_merge="projected columns need every row in memory"
        )

    def build(self, options: AnonymizeOptions, data: Dataset) -> Operator:
        generalization = self.generalization(options, data)
        if not options.project:
            return generalization
        from anonopt.operators.joint.setup import joint_operator

        return joint_operator(
            generalization,
            data.frame,
            columns=options.project,
            max_leak=options.leak_limit,
            min_cosine=options.min_cosine,
            seed=options.seed,
        )

    def is_always_attacked(self, options: AnonymizeOptions) -> bool:
        return bool(options.project) or super().is_always_attacked(options)

    def sends_rows_alone(self, options: AnonymizeOptions) -> bool:
        """A joint table's labels are global, and show little of who is in it."""
        return bool(options.project)

    def needs_to_apply(self, plan: Mapping[str, Any], options: ApplyOptions) -> Needs:
        if plan["operator"] != "joint":
            return super().needs_to_apply(plan, options)
        from anonopt.operators.projection.plan import ProjectionPlan

        needs = super().needs_to_apply(plan.get("generalization", {}), options)
        projection = ProjectionPlan.read(plan.get("projection"))
        roles = {**needs.roles, "project": projection.encoder.names}
        return replace(needs, roles=roles, schema={**needs.schema, **projection.read_by})

    def apply(self, plan: Mapping[str, Any], options: ApplyOptions, data: Dataset) -> Release:
        if plan["operator"] != "joint":
            return super().apply(plan, options, data)
        from anonopt.operators.joint.publishing import apply_beside
        from anonopt.operators.projection.apply import reread

        generalized = super().apply(plan["generalization"], options, data)
        return apply_beside(generalized, reread(plan["projection"], data.schema), data.frame)

    def mechanism(self, plan: Mapping[str, Any], people: pd.DataFrame) -> KnownMechanism | None:
        if plan["operator"] != "joint":
            return None
        from anonopt.operators.projection.apply import known_mechanism

        return known_mechanism(plan.get("projection"), people)
