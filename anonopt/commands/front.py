"""The command `front`: one search over k gives the Pareto front of privacy against utility."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import pandas as pd

from anonopt.commands import front_points
from anonopt.commands.front_file import FrontFile
from anonopt.commands.front_search import search_front
from anonopt.commands.keywords import FrontKeywords
from anonopt.commands.options import FrontOptions
from anonopt.commands.pick import Pick, best_point, release_point, stored_operator, writing
from anonopt.engine.operator import Operator, Plan
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError, RequirementError
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.measures import draws
from anonopt.operators.generalization.plan import StoredPlan, written_plan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.publishing import input_warnings
from anonopt.operators.generalization.surveys.households import as_asked
from anonopt.operators.joint.method import Anonymize
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.release.rehearsed import Rehearsal
from anonopt.release.release import Figure
from anonopt.report.summary import front_summary
from anonopt.runs.folder import RunFolder, RunOutput
from anonopt.runs.job import Job, Table
from anonopt.runs.pipeline import call, warned
from anonopt.runs.result import Result, report_context
from anonopt.storage.stored import PLAN_VERSION, plain, to_json
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs


class FrontMethod(Anonymize):
    # A front is an anonymize job with a range for k, so one file serves both.
    command, options, also_reads = "front", FrontOptions, ("anonymize",)
    releases = False

    def needs(self, options: Any) -> Needs:
        # A point is stored row by row.
        return replace(super().needs(options), cannot_merge="a front needs its table in memory")

    def problem(self, options: Any, data: Dataset) -> Problem:
        if options.search == "exact":
            raise InputError("The exact search takes a single k. Use another for a front.")
        least, greatest = options.k
        problem = super().problem(options.model_copy(update={"k": least}), data)
        if options.min_accuracy is not None and problem.prediction is None:
            reason = problem.obstacle or "there is no target column; name one"
            raise InputError(f"min_accuracy cannot be used, because {reason}.")
        units = data.frame[problem.person].nunique() if problem.person else data.rows
        return replace(problem, greatest_k=max(min(greatest, units), least))

    def solve(self, options: Any, data: Dataset, tuner: Tuner) -> Front:
        job, rehearsed = Job(self, options), dict[str, Any]()
        if job.is_attacked:
            options, rehearsed, is_held = _rehearsed(options, data, tuner)
            tuner = replace(tuner, options=options, saved=None) if is_held else tuner

        def search(operator: Operator) -> tuple[str, Problem, front_points.Settled]:
            table = cast(Generalization, getattr(operator, "generalization", operator))
            with tuner.display(operator.objective_name) as watch, tuner.connected() as linked:
                found, outcome = search_front(linked, operator, len(table.space) - 1, watch)
            tuner.note(operator, outcome)
            problem = as_asked(table.problem, table.problem.requirement.k)
            return operator.objective_name, problem, front_points.settled(operator, table, found)

        objective, problem, (points, alarms) = self.searched(options, data, search)
        plan = plain(written_plan(problem, options.recoding, {}))
        stored = FrontFile.read(
            {
                "objective": objective,
                "plan": plan,
                "crosstab": options.crosstab or None,
                "points": [point for point, _ in points.values()],
                **rehearsed,
                **_setting(options, data, problem, StoredPlan.read(plan)),
            }
        )
        packed = {k: own for k, (_, own) in points.items()}
        return Front(job, data, problem, stored, packed, tuner.record, alarms)


class Front(RunOutput):
    """What `front` returns. Nothing is released until `pick`, and nothing written until `save`.

    points:    a DataFrame with a row for each k: its cost, loss, suppressed rows and risk
    result:    with `min_accuracy`, the release of the greatest k that keeps it; otherwise None
    search:    evaluations, seconds, seed and the convergence history
    warnings:  what the data's owner should know
    """

    _next_step = "anonopt pick {} -k K --out DIR"

    def __init__(
        self,
        job: Job,
        data: Dataset,
        problem: Problem,
        stored: FrontFile,
        packed: Mapping[int, bytes],
        search: Mapping[str, Any],
        alarms: Sequence[str] = (),
    ) -> None:
        self._job, self._problem, self._stored, self._packed = job, problem, stored, packed
        self._data, self.search, floor = data, dict(search), job.options.min_accuracy
        self.warnings = (*alarms, *input_warnings(problem))
        self.warnings += stored.rehearsal.warnings if stored.rehearsal else ()
        if (reached := stored.points[-1].k) < job.options.k[1]:
            self.warnings += (f"No release was found with k above {reached:,}.",)
        with quiet_classifiers():
            self.result = self._most_private(floor) if floor else None

    @property
    def points(self) -> pd.DataFrame:
        return pd.DataFrame(self._stored.outline()["points"])

    def pick(self, k: int) -> Result:
        """Release and verify the most useful point whose k is at least this."""
        shared = self._job.options.model_dump(
            include={"table", "format", "typed", "keep_order", "key_file", "crosstab"}
        )
        job = Job.parse(Pick(self._stored), {**shared, "k": k})
        point, data = best_point(self._stored, job.options.k), self._data
        release = release_point(self._stored, point, self._problem, data, self._packed[point.k])
        return warned(Result(job, self._data, release, self.search))

    @property
    def _shown(self) -> RunOutput:
        return self.result or self

    def __repr__(self) -> str:
        return front_summary(self._stored.outline()["points"], self._stored.objective, self.search)

    def _write(self, folder: RunFolder) -> None:
        from anonopt.report.page import front_page

        if self.result is not None:
            self.result._write(folder)
            return
        (folder.path / "points").mkdir(mode=0o700)
        for name, content in self._files().items():
            (folder.path / name).touch(mode=0o600, exist_ok=False)
            (folder.path / name).write_bytes(content)
        outline = self._stored.outline()
        attacks = {"attacks": own.measures} if (own := self._stored.rehearsal) else {}
        measures = {"front": outline, **attacks}
        evidence = {"guarantee": None, "measures": measures, "search": self.search}
        folder.write("result.json", to_json(evidence | {"warnings": self.warnings}))
        context = report_context(self._job, self.search)
        folder.write("report.html", front_page(outline, self.warnings, context))

    def _files(self) -> dict[str, bytes]:
        files = {point.file: self._packed[point.k] for point in self._stored.points}
        content = self._stored.model_dump(mode="json", exclude={"plan"}, exclude_none=True)
        plan = written_plan(self._problem, self._job.options.recoding, {})
        return files | {"front.json": to_json(content | {"plan": plan}, PLAN_VERSION).encode()}

    def _most_private(self, floor: float) -> Result:
        problem, points = self._problem, {point.k: point for point in self._stored.points}
        prediction, tried = problem.prediction, dict[int, tuple[float, float]]()
        assert prediction is not None
        score = "R²" if prediction.target.is_quantity else "accuracy"

        def accuracy(k: int) -> tuple[float, float]:
            if k not in tried:
                operator = stored_operator(self._stored, points[k], problem, self._packed[k])
                recoded = operator.recode(Plan(operator.space.low))
                tried[k] = prediction.validation_score(draws(problem, recoded), recoded.kept)
                points[k] = points[k].model_copy(update={"validation_accuracy": tried[k][0]})
            return tried[k]

        if (k := front_points.greatest_accurate([*points], accuracy, floor)) is None:
            best = max(sorted(tried), key=lambda k: tried[k][0])
            raise RequirementError(
                f"No point of the front keeps a validation {score} of {floor:g}: the best tried "
                f"is {tried[best][0]:.4f}, at k = {best}. Lower min_accuracy, or search longer."
            )
        self._stored = self._stored.model_copy(update={"points": tuple(points.values())})
        release = release_point(self._stored, points[k], problem, self._data, self._packed[k])
        figure = Figure(
            f"Validation {score}, which chose k (floor {floor:g})", f"{tried[k][0]:.3f}"
        )
        files = {name: writing(content) for name, content in self._files().items()}
        attachments = {**release.attachments, **files}
        release = replace(release, figures=(*release.figures, figure), attachments=attachments)
        return Result(self._job, self._data, release, self.search)


def front(
    table: Table,
    qi: Sequence[str] | str,
    k: str | Sequence[int] = "2..100",
    **options: Unpack[FrontKeywords],
) -> Front:
    """Find the most useful release for each k in a range, in one search.

    `k` is `"2..100"`, `(2, 100)` or a `range`. The options are those of `anonymize`, and:

    min_accuracy:  also release, as `.result`, the greatest k whose validation accuracy is this
    """
    return call(FrontMethod(), table, {"qi": qi, "k": k, **options})


def _rehearsed(options: Any, data: Dataset, tuner: Tuner) -> tuple[Any, Any, bool]:
    """The least k gives most away, so it stands for the front. Under a limit it may be raised.

    Returns the options for the front, what it stores for `pick`, and whether a limit was held.
    """
    from anonopt.runs.membership_limit import MembershipLimit
    from anonopt.runs.rehearsal import Made, Stage

    (least, greatest), is_held = options.k, options.max_membership is not None
    stage = Stage(Anonymize(), options.model_copy(update={"k": least}), data, tuner)
    stored: dict[str, Any] = {}

    def store(made: Sequence[Made]) -> None:
        stored["lookalike_auc"] = stage.lookalike_auc(made)
        stored["labels_per_row"] = stage.labels_per_row(made)

    def rehearse() -> Rehearsal:
        made, attacks = stage.halved()
        store([made])
        return Rehearsal.of(attacks, stage.assumption)

    if is_held:
        limit = MembershipLimit(stage, may_sample=False)
        trial = limit.confirmed()
        store(trial.made)
        options, found = (
            stage.options.model_copy(update=trial.setting.changed),
            limit.rehearsal(trial),
        )
        if (least := options.k) > greatest:
            raise RequirementError(
                f"A membership AUC of at most {options.max_membership:g} needs a k of about "
                f"{least}, and the front ends at {greatest}. Widen it, or raise --max-membership."
            )
        options = options.model_copy(update={"k": (least, greatest)})
    else:
        found = Rehearsal.attempted(rehearse)
    where = f"The attacks were rehearsed at the front's least k, {least}, and not at each point."
    if options.project:
        where += (
            " Each point has a projection of its own, which may tell far more. That is attacked, "
            "and held to any limit, when the point is picked."
        )
    limits = (*found.limits, where) if is_held else ()
    stored["rehearsal"] = vars(replace(found, limits=limits, warnings=(*found.warnings, where)))
    return options, stored, is_held


def _setting(
    options: FrontOptions, data: Dataset, problem: Problem, plan: StoredPlan
) -> dict[str, Any]:
    projected = data.roles.get("project", ())
    source = {
        "table": options.table and options.table.absolute(),
        "reading": {name: value for name, value in options.layout().items() if value},
        "rows": data.rows,
        "sha256": data.checksum([*plan.needed_columns, *projected]),
    }
    project = {
        "columns": projected,
        "max_leak": options.leak_limit,
        "min_cosine": options.min_cosine,
        "objective": problem.objective,
    }
    return {"input": source, "project": project if projected else None}
