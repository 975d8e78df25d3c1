"""The job `apply`: a saved plan on new rows."""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field, PrivateAttr

from anonopt.commands.anonymize import Share
from anonopt.commands.follow_up import FollowUpJob
from anonopt.errors import InputError
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.runs.result import Result
from anonopt.runs.run import Table, load
from anonopt.storage.stored import read_json
from anonopt.tables.stray_rows import without_empty_rows

COMBINABLE = (
    "If this table and the plan's own hold any of the same people, the two releases can be "
    "combined, and neither's guarantee covers that."
)
_APPLIERS = {
    "generalization": "anonopt.operators.generalization.apply:apply_plan",
    "projection": "anonopt.operators.projection.apply:apply_plan",
    "joint": "anonopt.operators.joint.operator:apply_plan",
}


class ApplyJob(FollowUpJob):
    """`max_suppression`, `date_format` and `key_file` take the place of the plan's own."""

    command: ClassVar[str] = "apply"

    max_suppression: Share | None = Field(None, ge=0, le=1)
    date_format: str | None = None
    _differential: bool = PrivateAttr(False)

    @property
    def draws_dp_noise(self) -> bool:
        return self._differential

    @property
    def arguments(self) -> list[str] | None:
        return self.typed(self.run, self.table)


def apply(run: Result | str | os.PathLike[str], table: Table, **options: Any) -> Result:
    """Publish `table` under the plan of an earlier run: a Result, a run folder or a `plan.json`.

    Nothing is searched. The requirement is checked again on the new rows, those that fail it are
    suppressed within the plan's limit, and RequirementError is raised past it. The options:

    max_suppression, date_format, key_file:  in place of the plan's own
    encoding, separator, columns and so on:  how to read the table
    format, keep_order:                      how `result.save()` writes it
    """
    if isinstance(run, Result):
        result = applied(ApplyJob.parse(options), table, run.plan)
    else:
        result = applied(ApplyJob.parse({**options, "run": run}), table)
    result.warn()
    return result


def applied(job: ApplyJob, table: Table, plan: Mapping[str, Any] | None = None) -> Result:
    plan = _read_plan(job.run) if plan is None else plan
    applier = _applier(plan.get("operator"))
    plan, needed = _adjusted(plan, job)
    job = job.needing(needed)
    job._differential = bool(plan.get("differential"))
    loaded, frame = load(job, table)
    if plan["operator"] != "projection":
        frame = without_empty_rows(frame)
    with quiet_classifiers():
        release = pkgutil.resolve_name(applier)(plan, frame)
    return Result(loaded, frame, replace(release, warnings=(COMBINABLE, *release.warnings)), {})


def _read_plan(run: Path | None) -> dict[str, Any]:
    if run is None:
        raise InputError("Name the run whose plan is to be applied.")
    if not run.is_dir():
        return read_json(run)
    if (run / "plan.json").exists():
        return read_json(run / "plan.json")
    if (run / "front.json").exists():
        raise InputError(f"{run} is a front, with many plans. Release one with `anonopt pick`.")
    raise InputError(f"{run} has no plan.json. Name the folder of a run that has finished.")


def _applier(operator: Any) -> str:
    if str(operator).startswith("network"):
        raise InputError(
            "A network plan cannot carry over: its noise is worked out for one number of users and "
            "their links, and every run spends ε anew. Run `anonopt network` on the new table."
        )
    if str(operator) not in _APPLIERS:
        raise InputError(
            f"The plan's operator is {operator!r}; plans of {', '.join(_APPLIERS)} can be applied."
        )
    return _APPLIERS[operator]


def _adjusted(plan: Mapping[str, Any], job: ApplyJob) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    """The plan with the job's options in it, and the columns that it is known to need."""
    if plan["operator"] == "projection":
        for name in ("max_suppression", "key_file"):
            if getattr(job, name) is not None:
                raise InputError(f"{name} is for a generalization, and this plan is a projection.")
        return _adjusted_projection(plan, job)
    is_joint = plan["operator"] == "joint"
    stored = plan.get("generalization") if is_joint else plan
    saved = StoredPlan.read(stored)
    own = dict(stored or {})
    if job.max_suppression is not None:
        own["requirement"] = {**own["requirement"], "max_suppression": job.max_suppression}
    own |= {"date_format": job.date_format or saved.date_format, **job.key_of(saved)}
    if not is_joint:
        return own, saved.needed_columns
    projection, projected = _adjusted_projection(plan.get("projection"), job)
    both = {**plan, "generalization": own, "projection": projection}
    return both, (*saved.needed_columns, *projected)


def _adjusted_projection(plan: Any, job: ApplyJob) -> tuple[Mapping[str, Any], tuple[str, ...]]:
    from anonopt.operators.projection.plan import ProjectionPlan

    columns = ProjectionPlan.read(plan).columns
    if job.date_format is not None:
        dated = {"date_format": job.date_format}
        own_columns = [c.model_dump() | (dated if c.kind == "date" else {}) for c in columns]
        plan = {**plan, "columns": own_columns}
    return plan, tuple(column.name for column in columns)
