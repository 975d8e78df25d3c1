"""The command `pick`: release one point of a front, without searching again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from anonopt.commands.front_file import FrontFile, Point
from anonopt.commands.options import PickOptions
from anonopt.engine.method import Method
from anonopt.engine.operator import Plan
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError, RequirementError
from anonopt.hierarchy.coverage import covering
from anonopt.operators.generalization.global_recoding.grouping import Unpacked
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.restoring import planned_columns, restore
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.release.release import Release
from anonopt.runs.job import Job
from anonopt.storage.stored import PLAN_VERSION, read_json
from anonopt.tables import encode
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

ONE_POINT_ONLY = (
    "Publish only one point of a front. Two releases about the same people can be combined, and "
    "then neither's k holds."
)


@dataclass(frozen=True)
class Pick(Method[PickOptions]):
    front: FrontFile
    command, options = "pick", PickOptions

    def needs(self, options: PickOptions) -> Needs:
        project = self.front.project
        return self.front.plan.needs(options.key_file, project.columns if project else ())

    def solve(self, options: PickOptions, data: Dataset, tuner: Tuner) -> Release:
        front, stored = self.front, self.front.input
        if data.checksum(front.needed_columns) != stored.sha256:
            if options.schema_:
                raise InputError(
                    "The front's points do not fit the table as this schema reads it. Give the "
                    "schema to `anonopt front`; pick then uses it by itself."
                )
            raise InputError(
                f"{options.table} has changed since the front was made ({stored.rows:,} rows then, "
                f"{data.rows:,} now), so its points no longer fit. Run the front again."
            )
        point = best_point(front, options.k)
        plan = front.plan.model_copy(update=front.plan.with_key(options.key_file))
        planned = planned_columns(plan, data.frame)
        trees = {
            name: covering(tree, encode(planned[name])[1], "in front.json", data.schema[name])
            for name, tree in plan.trees().items()
        }
        file = Path(str(options.run), point.file)
        try:
            packed = file.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        return release_point(front, point, restore(plan, planned, trees, data.schema), data, packed)

    def arguments(self, options: PickOptions) -> list[str] | None:
        return options.words("run")


def pick_job(folder: Path, given: Mapping[str, Any]) -> Job:
    """The job that releases a point of the front or comparison in `folder`, from its own table."""
    asked = PickOptions.parse(given, "pick")
    if (folder / "compare.json").is_file():
        from anonopt.commands.comparison.picking import stored_point_job

        if asked.k is not None:
            raise InputError(f"{folder} is a comparison. Name one of its points with --point.")
        rest = {name: own for name, own in given.items() if name != "point"}
        return stored_point_job(folder, asked.point, rest)
    if not (file := folder / "front.json").is_file():
        raise InputError(
            f"{folder} has no front.json or compare.json. Name the folder of `anonopt front` "
            "or `anonopt compare`."
        )
    if asked.point is not None:
        raise InputError(f"{folder} is a front. Name one of its points with -k.")
    method, given = (
        Pick(FrontFile.read(read_json(file, PLAN_VERSION), str(file))),
        {**given, "run": folder},
    )
    given.setdefault("crosstab", method.front.crosstab)
    job, stored = Job.parse(method, given), method.front.input
    best_point(method.front, job.options.k)
    if job.options.table is None:
        if stored.table is None or not (folder / stored.table).exists():
            was = f"{stored.table}, which is gone" if stored.table else "a DataFrame"
            raise InputError(f"The front was made from {was}. Name the table with --table.")
        given["table"] = folder / stored.table
    elif stored.reading:
        # Saved anew, it may need other options than the front's; if it has only moved, the same.
        with suppress(InputError):
            if job.load().checksum(method.front.needed_columns) == stored.sha256:
                return job
    return Job.parse(method, stored.reading | given)


def best_point(front: FrontFile, k: int | None) -> Point:
    if k is None:
        raise InputError("Name a point of the front by its k, with -k.")
    enough = [point for point in front.points if point.k >= k]
    if not enough:
        raise RequirementError(
            f"No point of the front has k = {k} or more: the greatest is "
            f"{max(point.k for point in front.points)}. Pick that, or run the front up to {k}."
        )
    return min(enough, key=lambda point: (point.cost, -point.k))


def stored_operator(front: FrontFile, point: Point, problem: Problem, packed: bytes) -> Unpacked:
    requirement = replace(problem.requirement, k=point.k)
    problem = replace(problem, requirement=requirement, greatest_k=None)
    if front.project:
        problem = replace(problem, objective=front.project.objective)
    return Unpacked(problem, front.plan.recoding, packed)


def release_point(
    front: FrontFile, point: Point, problem: Problem, data: Dataset, packed: bytes
) -> Release:
    operator = stored_operator(front, point, problem, packed)
    with quiet_classifiers():
        if front.project:
            # Here, because the attackers bring in scikit-learn.
            from anonopt.commands.attacked_point import joint_release

            release = joint_release(front, point, operator, data)
        else:
            release = operator.release(Plan(operator.space.low))
            if front.rehearsal:
                release = front.rehearsal.added_to(release)
            if "attacks" in release.measures:
                from anonopt.commands.attacked_point import checked_point

                release = checked_point(front, release, data)
    measures = {**release.measures, "front": front.outline(point.k)}
    return replace(release, measures=measures, warnings=(*release.warnings, ONE_POINT_ONLY))


def writing(content: bytes) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        path.write_bytes(content)

    return write
