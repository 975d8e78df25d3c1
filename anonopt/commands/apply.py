"""The command `apply`: a saved plan on new rows."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from anonopt.commands.keywords import ApplyKeywords
from anonopt.commands.registry import method_of_plan
from anonopt.engine.method import Method
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.options.groups import ApplyOptions
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.release.release import Release
from anonopt.runs.job import Table
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result
from anonopt.storage.stored import PLAN_VERSION, read_json
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

COMBINABLE = (
    "If this table and the plan's own hold any of the same people, the two releases can be "
    "combined, and neither's guarantee covers that."
)


@dataclass(frozen=True)
class Apply(Method[ApplyOptions]):
    """It hands the plan to the method that made it."""

    plan: Mapping[str, Any]
    command, options = "apply", ApplyOptions

    def needs(self, options: ApplyOptions) -> Needs:
        return method_of_plan(self.plan).needs_to_apply(self.plan, options)

    def solve(self, options: ApplyOptions, data: Dataset, tuner: Tuner) -> Release:
        method = method_of_plan(self.plan)
        with quiet_classifiers():
            release = method.apply(self.plan, options, data)
        # The new rows may be of the people on whom the plan was tuned.
        unpaid = release.unpaid or self.plan.get("unpaid")
        release = method.signed(replace(release, unpaid=unpaid), data)
        return replace(release, warnings=(COMBINABLE, *release.warnings))

    def arguments(self, options: ApplyOptions) -> list[str] | None:
        return options.words("run", "table")


def apply(
    run: Result | str | os.PathLike[str], table: Table, **options: Unpack[ApplyKeywords]
) -> Result:
    """Publish `table` under the plan of an earlier run: a Result, a run folder or a `plan.json`.

    Nothing is searched. The requirement is checked again on the new rows, those that fail it are
    suppressed within the plan's limit, and RequirementError is raised past it. The options:

    max_suppression, date_format, key_file:  in place of the plan's own
    encoding, separator, columns and so on:  how to read the table
    format, typed, keep_order:               how `result.save()` writes it
    """
    if isinstance(run, Result):
        return call(Apply(run.plan), table, options)
    if not isinstance(run, str | os.PathLike):
        raise InputError("Name the run whose plan is to be applied.")
    return call(Apply(read_plan(Path(run))), table, {**options, "run": run})


def read_plan(run: Path) -> dict[str, Any]:
    if not run.is_dir():
        return read_json(run, PLAN_VERSION)
    if (run / "plan.json").exists():
        return read_json(run / "plan.json", PLAN_VERSION)
    if (run / "front.json").exists() or (run / "compare.json").exists():
        raise InputError(f"{run} is a front, with many plans. Release one with `anonopt pick`.")
    raise InputError(f"{run} has no plan.json. Name the folder of a run that has finished.")
