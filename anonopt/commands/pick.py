"""The job `pick`: release one point of a front, without searching again."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from anonopt.commands.follow_up import FollowUpJob
from anonopt.commands.front_file import FrontFile, Point, Projected, checksum
from anonopt.engine.operator import Plan
from anonopt.errors import InputError, RequirementError
from anonopt.hierarchy.coverage import covering
from anonopt.operators.generalization.global_recoding.grouping import Unpacked
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.restoring import planned_columns, restore
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.release.release import Release
from anonopt.runs.result import Result
from anonopt.runs.run import load
from anonopt.storage.stored import read_json
from anonopt.tables import encode, find_columns

ONE_POINT_ONLY = (
    "Publish only one point of a front. Two releases about the same people can be combined, and "
    "then neither's k holds."
)


class PickJob(FollowUpJob):
    """`table` is for an input that has moved, or that was a DataFrame."""

    command: ClassVar[str] = "pick"
    groups_rows: ClassVar[bool] = True

    k: int = Field(ge=1)

    @property
    def arguments(self) -> list[str] | None:
        return self.typed(self.run, given="run")


def picked(job: PickJob) -> Result:
    """The release of the front in the folder `job.run`."""
    if job.run is None or not (job.run / "front.json").is_file():
        raise InputError(f"{job.run} has no front.json. Name the folder of `anonopt front`.")
    folder = job.run
    front = FrontFile.read(read_json(folder / "front.json"), str(folder / "front.json"))
    point = best_point(front, job.k)
    job, frame = _input(job, folder, front)
    plan = front.plan.model_copy(update=job.key_of(front.plan))
    planned = planned_columns(plan, frame)
    trees = {
        name: covering(tree, encode(planned[name])[1], "in front.json", plan.date_format)
        for name, tree in plan.trees().items()
    }
    try:
        packed = (folder / point.file).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {folder / point.file}: {error.strerror}.") from None
    release = release_point(front, point, restore(plan, planned, trees), frame, packed)
    return Result(job, frame, release, {})


def best_point(front: FrontFile, k: int) -> Point:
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
    front: FrontFile, point: Point, problem: Problem, frame: pd.DataFrame, packed: bytes
) -> Release:
    operator = stored_operator(front, point, problem, packed)
    with quiet_classifiers():
        if front.project:
            release = _with_projection(operator, frame, front.project, point.projection or {})
        else:
            release = operator.release(Plan(operator.space.low))
    measures = {**release.measures, "front": front.outline(point.k)}
    return replace(release, measures=measures, warnings=(*release.warnings, ONE_POINT_ONLY))


def _with_projection(
    table: Unpacked, frame: pd.DataFrame, project: Projected, settings: dict[str, Any]
) -> Release:
    """The attackers are run here, for the first time, so this may refuse the point."""
    from anonopt.operators.joint.operator import joint_operator

    projected = frame[list(find_columns(project.columns, frame))]
    joint = joint_operator(
        table,
        table.problem.frame.assign(**dict(projected.items())),
        columns=project.columns,
        max_leak=project.max_leak,
        min_cosine=project.min_cosine,
        seed=table.problem.seed,
    )
    space = joint.vectors.space
    try:
        # A setting that came with a later release takes its first value.
        vectors = space.encode(space.decode(joint.vectors.starts()[0]) | settings)
    except (ValueError, TypeError):
        raise InputError("The point's projection is damaged. Run the front again.") from None
    return joint.release(Plan(np.concatenate([table.space.low, space.snap(vectors)])))


def _input(job: PickJob, folder: Path, front: FrontFile) -> tuple[PickJob, pd.DataFrame]:
    stored = front.input
    if job.table is None:
        if stored.table is None or not (folder / stored.table).exists():
            was = f"{stored.table}, which is gone" if stored.table else "a DataFrame"
            raise InputError(f"The front was made from {was}. Name the table with --table.")
        job = job.model_copy(update={"table": folder / stored.table})
    elif stored.reading:
        # Saved anew, it may need other options than the front's; if it has only moved, the same.
        with suppress(InputError):
            return _unchanged(job, front)
    return _unchanged(PickJob.parse(stored.reading | job.model_dump(exclude_defaults=True)), front)


def _unchanged(job: PickJob, front: FrontFile) -> tuple[PickJob, pd.DataFrame]:
    job, stored = job.needing(front.needed_columns), front.input
    frame = load(job)[1]
    if checksum(frame, find_columns(front.needed_columns, frame)) != stored.sha256:
        raise InputError(
            f"{job.table} has changed since the front was made ({stored.rows:,} rows then, "
            f"{len(frame):,} now), so its points no longer fit. Run the front again."
        )
    return job, frame


def writing(content: bytes) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        path.write_bytes(content)

    return write
