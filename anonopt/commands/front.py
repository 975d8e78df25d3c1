"""The job `front`: one search over k gives the Pareto front of privacy against utility."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, cast

import pandas as pd
from pydantic import Field, field_validator

from anonopt.commands import front_points
from anonopt.commands.anonymize import MAX_LEAK, AnonymizeJob, Share
from anonopt.commands.front_file import FrontFile, checksum
from anonopt.commands.front_search import search_front
from anonopt.commands.pick import PickJob, best_point, release_point, stored_operator, writing
from anonopt.engine.operator import Operator, Plan
from anonopt.engine.outcome import Watch
from anonopt.errors import AnonoptWarning, InputError, RequirementError
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.plan import written_plan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.publishing import input_warnings
from anonopt.operators.generalization.setup import pose
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.release.release import Figure
from anonopt.report.summary import front_summary
from anonopt.runs.conduct import start
from anonopt.runs.folder import RunFolder
from anonopt.runs.job import Job
from anonopt.runs.result import Result, report_context
from anonopt.runs.run import Table, connected, load, search_record, with_table
from anonopt.storage.stored import plain, to_json
from anonopt.tables import find_columns

_RANGE = re.compile(r"\s*([0-9]{1,15})\s*(?:\.{2,3}|[-–…:,]|to)\s*([0-9]{1,15})\s*")


class FrontJob(AnonymizeJob):
    command: ClassVar[str] = "front"

    k: tuple[int, int] = (2, 100)  # type: ignore[assignment]
    min_accuracy: Share | None = Field(None, gt=0, le=1)

    @field_validator("k", mode="before")
    @classmethod
    def _as_range(cls, given: Any) -> tuple[int, int]:
        ends = [*given[:1], *given[-1:]] if isinstance(given, range) else given
        text = "..".join(map(str, ends)) if isinstance(ends, list | tuple) else str(ends)
        match = _RANGE.fullmatch(text)
        if not match or not 1 <= int(match[1]) < int(match[2]):
            raise ValueError(f"k is {given!r}, but a front needs a rising range, as in -k 2..100.")
        return int(match[1]), int(match[2])

    def read(self, path: Path) -> pd.DataFrame:
        """Never streamed: a point is stored row by row."""
        return Job.read(self, path)

    def problem(self, frame: pd.DataFrame) -> Problem:
        if self.search == "exact":
            raise InputError("The exact search takes a single k. Use another for a front.")
        if self.stream:
            raise InputError("A front needs its table in memory. Leave out stream.")
        least, greatest = self.k
        problem = pose(self.model_copy(update={"k": least}), frame)
        if self.min_accuracy is not None and problem.prediction is None:
            reason = problem.obstacle or "there is no target column; name one"
            raise InputError(f"min_accuracy cannot be used, because {reason}.")
        units = frame[problem.person].nunique() if problem.person else len(frame)
        return replace(problem, greatest_k=max(min(greatest, units), least))


class Front:
    """What `front` returns. Nothing is released until `pick`, and nothing written until `save`.

    points:    a DataFrame with a row for each k: its cost, loss, suppressed rows and risk
    result:    with `min_accuracy`, the release of the greatest k that keeps it; otherwise None
    search:    evaluations, seconds, seed and the convergence history
    warnings:  what the data's owner should know
    """

    def __init__(
        self,
        job: FrontJob,
        problem: Problem,
        stored: FrontFile,
        packed: Mapping[int, bytes],
        search: Mapping[str, Any],
    ) -> None:
        self._job, self._problem, self._stored, self._packed = job, problem, stored, packed
        self.search = dict(search)
        self.warnings = tuple(input_warnings(problem))
        if (reached := stored.points[-1].k) < job.k[1]:
            self.warnings += (f"No release was found with k above {reached:,}.",)
        with quiet_classifiers():
            self.result = self._most_private(job.min_accuracy) if job.min_accuracy else None

    @property
    def points(self) -> pd.DataFrame:
        return pd.DataFrame(self._stored.outline()["points"])

    def pick(self, k: int) -> Result:
        """Release and verify the most useful point whose k is at least this."""
        shared = self._job.model_dump(include={"table", "format", "keep_order", "key_file"})
        job = PickJob.parse({**shared, "k": k}).needing(self._stored.needed_columns)
        point, frame = best_point(self._stored, job.k), self._problem.frame
        release = release_point(self._stored, point, self._problem, frame, self._packed[point.k])
        result = Result(job, frame, release, self.search)
        result.warn()
        return result

    def save(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the run folder, from which `anonopt pick` can release, and return its path."""
        with RunFolder.create(None if out is None else Path(out), self._job) as folder:
            self._write(folder)
        return folder.path

    def __repr__(self) -> str:
        return front_summary(self._stored.outline()["points"], self._stored.objective, self.search)

    def _write(self, folder: RunFolder) -> None:
        from anonopt.report.page import front_page

        if self.result is not None:
            folder.publish(self.result)
            return
        (folder.path / "points").mkdir(mode=0o700)
        for name, content in self._files().items():
            (folder.path / name).touch(mode=0o600, exist_ok=False)
            (folder.path / name).write_bytes(content)
        outline = self._stored.outline()
        evidence = {"guarantee": None, "measures": {"front": outline}, "search": self.search}
        folder.write("result.json", to_json(evidence | {"warnings": self.warnings}))
        context = report_context(self._job, self.search)
        folder.write("report.html", front_page(outline, self.warnings, context))

    def _files(self) -> dict[str, bytes]:
        files = {point.file: self._packed[point.k] for point in self._stored.points}
        content = self._stored.model_dump(mode="json", exclude={"plan"}, exclude_none=True)
        plan = written_plan(self._problem, self._job.recoding, {})
        return files | {"front.json": to_json(content | {"plan": plan}).encode()}

    def _most_private(self, floor: float) -> Result:
        problem, points = self._problem, {point.k: point for point in self._stored.points}
        assert problem.prediction is not None

        def accuracy(k: int) -> float:
            if (known := points[k].validation_accuracy) is not None:
                return known
            operator = stored_operator(self._stored, points[k], problem, self._packed[k])
            found = front_points.validation_accuracy(
                problem, operator.recode(Plan(operator.space.low))
            )
            points[k] = points[k].model_copy(update={"validation_accuracy": found})
            return found

        k = front_points.greatest_accurate(
            [*points], accuracy, floor, len(problem.prediction.tuning)
        )
        if k is None:
            best = max(
                (p for p in points if points[p].validation_accuracy is not None), key=accuracy
            )
            raise RequirementError(
                f"No point of the front keeps a validation accuracy of {floor:g}: the best tried "
                f"is {accuracy(best):.4f}, at k = {best}. Lower min_accuracy, or search longer."
            )
        self._stored = self._stored.model_copy(update={"points": tuple(points.values())})
        release = release_point(self._stored, points[k], problem, problem.frame, self._packed[k])
        figure = Figure(
            f"Validation accuracy, which chose k (floor {floor:g})", f"{accuracy(k):.3f}"
        )
        files = {name: writing(content) for name, content in self._files().items()}
        attachments = {**release.attachments, **files}
        release = replace(release, figures=(*release.figures, figure), attachments=attachments)
        return Result(self._job, problem.frame, release, self.search)


def front(
    table: Table, qi: Sequence[str] | str, k: str | Sequence[int] = "2..100", **options: Any
) -> Front:
    """Find the most useful release for each k in a range, in one search.

    `k` is `"2..100"`, `(2, 100)` or a `range`. The options are those of `anonymize`, and:

    min_accuracy:  also release, as `.result`, the greatest k whose validation accuracy is this
    """
    job = FrontJob.parse({"qi": qi, "k": k, **options})
    if job.out is None:
        loaded, frame = load(job, table)
        operator = loaded.operator(frame)
        with connected(loaded) as linked:
            found = solve_front(cast(FrontJob, linked), operator)
    else:
        found = cast(Front, start(*with_table(job, table))[0])
    for message in (found.result or found).warnings:
        warnings.warn(message, AnonoptWarning, stacklevel=2)
    return found


def solve_front(job: FrontJob, operator: Operator, watch: Watch | None = None) -> Front:
    generalization = cast(Generalization, getattr(operator, "generalization", operator))
    found, outcome = search_front(job, operator, len(generalization.space) - 1, watch)
    search = search_record(job, outcome) | {"objective": operator.objective_name}
    points, problem = front_points.settled(operator, generalization, found), generalization.problem
    plan = plain(written_plan(problem, job.recoding, {}))
    content = {"objective": operator.objective_name, "plan": plan, **_setting(job, problem)}
    stored = FrontFile.read(content | {"points": [point for point, _ in points.values()]})
    return Front(job, problem, stored, {k: packed for k, (_, packed) in points.items()}, search)


def _setting(job: FrontJob, problem: Problem) -> dict[str, Any]:
    frame = problem.frame
    projected = tuple(dict.fromkeys(find_columns(job.project, frame)))
    names = dict.fromkeys([*problem.published, *filter(None, [problem.person]), *projected])
    reading = {"encoding", "separator", "columns", "sheet", "decimal"}
    source = {
        "table": job.table and job.table.absolute(),
        "reading": job.model_dump(include=reading, exclude_defaults=True),
        "rows": len(frame),
        "sha256": checksum(frame, list(names)),
    }
    project = {
        "columns": projected,
        "max_leak": MAX_LEAK if job.max_leak is None else job.max_leak,
        "min_cosine": job.min_cosine,
        "objective": problem.objective,
    }
    return {"input": source, "project": project if projected else None}
