"""`compare` as a method, and what it returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import pandas as pd

from anonopt.commands.comparison import verdict
from anonopt.commands.comparison.contenders import Contender, as_spelt, contenders, job_of
from anonopt.commands.comparison.contest import Contest
from anonopt.commands.comparison.options import CompareOptions
from anonopt.commands.comparison.picking import point_job, unchanged_table
from anonopt.commands.comparison.stored import FILE, ComparisonFile
from anonopt.commands.comparison.trials import Bench
from anonopt.commands.keywords import CompareKeywords, RunKeywords
from anonopt.engine.method import Method
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError, RequirementError
from anonopt.hierarchy.sources import not_public, public_hierarchies
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.privacy.separation import check_public
from anonopt.report.comparison import comparison_page, comparison_summary
from anonopt.runs.folder import RunFolder, RunOutput
from anonopt.runs.job import Job, Table
from anonopt.runs.pipeline import call, run_as_asked, warned
from anonopt.runs.result import Result, report_context
from anonopt.storage.stored import to_json
from anonopt.tables import find_columns
from anonopt.tables.columns import folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

_MEASURED = ("qi", "sensitive", "target", "keep")


class Compare(Method[CompareOptions]):
    command, options = "compare", CompareOptions
    releases = False

    def needs(self, options: CompareOptions) -> Needs:
        roles = {role: getattr(options, role) for role in (*_MEASURED, "person")}
        return Needs(
            roles,
            rest="keep" if options.keep_rest else None,
            copied=("keep", "person"),
            may_share=[("sensitive", "target", "keep")],
            tables={} if options.public is None else {"public": (options.public, [*roles])},
            # The table is only kept for `pick`, which may release it under ε.
            spends_epsilon=options.public is not None,
        )

    def solve(self, options: CompareOptions, data: Dataset, tuner: Tuner) -> Comparison:
        if not options.qi:
            raise InputError("Name at least one quasi-identifier with --qi.")
        spelt, compared = as_spelt(options, data), data
        fitting, skipped = contenders(spelt)
        if options.public is not None:
            _refuse_private_inputs(fitting, spelt, data)
            compared = Job(self, spelt).changed(public=None).load(data.tables["public"])
        with tuner.display("usefulness") as watch, tuner.connected() as linked, quiet_classifiers():
            bench = Bench(spelt, compared, linked.options.scheduler)
            contest = Contest(bench, fitting, tuner)
            contest.run(watch)
            baselines = bench.baselines(final=True)
        skipped |= contest.skipped
        if not (points := verdict.as_points(list(contest.finals.values()))):
            raise _nothing_released(contest, skipped)
        chosen, limit = verdict.winner(points), options.max_membership
        members, others = bench.split(final=True)
        stored = ComparisonFile(
            points=tuple(points),
            chosen=chosen.point,
            why=tuple(verdict.reasons(points, chosen, limit, baselines)),
            max_membership=limit,
            on_public=options.public is not None,
            baselines=baselines,
            rows=(len(members), len(others)),
            sha256=data.checksum(data.columns(*data.roles)),
            skipped=_failures(contest, {point.method for point in points}) | skipped,
            trials=tuple(contest.heats.values()),
        )
        search = {
            "trials": len(contest.heats),
            "seconds": round(contest.seconds, 3),
            "seed": options.seed,
            "interrupted": contest.budget.interrupted,
        }
        return Comparison(Job(self, options), data, stored, search)


class Comparison(RunOutput):
    """What `compare` returns. Nothing is released until `pick`, and nothing written until `save`.

    points:  a DataFrame with a row for each finalist: its method, settings, figures and guarantee
    chosen:  the number of the most useful point within the limits
    why:     the reasons, a sentence each
    search:  trials, seconds and seed
    """

    def __init__(
        self, job: Job, data: Dataset, stored: ComparisonFile, search: Mapping[str, Any]
    ) -> None:
        self._job, self._data, self._stored, self.search = job, data, stored, dict(search)
        self._frame = data.frame
        self.chosen, self.why, asked = stored.chosen, stored.why, job.options.methods
        self._next_step = f"anonopt pick {{}} --point {stored.chosen} --out DIR"
        self.warnings = tuple(
            f"{name} was left out. {reason}"
            for name, reason in stored.skipped.items()
            if name in asked
        )

    @property
    def points(self) -> pd.DataFrame:
        points = [point.model_dump(exclude={"attacks"}) for point in self._stored.points]
        return pd.DataFrame(points).set_index("point")

    def pick(self, point: int | None = None, **options: Unpack[RunKeywords]) -> Result:
        """Release the whole table with a point's method and settings; by default the chosen one."""
        job = point_job(self._stored, point, as_spelt(self._job.options, self._data), options)
        if job.options.table:
            unchanged_table(self._stored, self._job.changed(table=job.options.table))
        return warned(run_as_asked(job, None if job.options.table else self._frame))

    def __repr__(self) -> str:
        return comparison_summary(self._stored.model_dump(), self.search)

    def _write(self, folder: RunFolder) -> None:
        content = self._stored.model_dump(mode="json")
        folder.write(FILE, to_json(content))
        context = report_context(self._job, self.search)
        folder.write("report.html", comparison_page(content, self.warnings, context))
        measures = {"chosen": content["points"][self.chosen]}
        evidence = {"guarantee": None, "measures": measures, "search": self.search}
        folder.write("result.json", to_json(evidence | {"warnings": self.warnings}))


def compare(
    table: Table, qi: Sequence[str] | str, **options: Unpack[CompareKeywords]
) -> Comparison:
    """Try every method that fits, and name the most useful release within a limit on measured risk.

    `table` is a DataFrame or a path, and `qi` the columns that an outsider may know. The options
    are the flags of `anonopt compare`, with underscores. The most used:

    target:          the column to predict; without one, marginal error decides
    max_membership:  the most that an attack may tell members from others, as an AUC
    methods:         levels, cuts, local, synthesize, project, or a plug-in's command
    public:          rows of other people to compare on, so that the choice costs no ε
    time:            seconds for all the trials

    Raises RequirementError if no release is within the limits.
    """
    found = call(Compare(), table, {"qi": qi, **options})
    if isinstance(table, pd.DataFrame):
        found._frame = table.copy()  # Its dtypes are part of the schema of what is picked.
    return found


def _refuse_private_inputs(
    fitting: Sequence[Contender], options: CompareOptions, data: Dataset
) -> None:
    """They would steer the trials, and so a choice that is said to cost no ε.

    Each method's own job is asked too, since `set` may give it inputs that the rest do not have.
    """
    # A trial's table has only these columns, and that decides which hierarchy file is whose.
    header, names = data.columns(*data.roles), data.columns(*_MEASURED)
    tables = [data.tables["public"]]
    for job in (job_of(own.command, own.rungs[0], options) for own in fitting):
        source = getattr(job.options, "hierarchies", None)
        if private := public_hierarchies(header, names, source)[1]:
            raise InputError(f"{not_public(private)} Or leave out those hierarchies or --public.")
        if "public" in job.needs.tables:
            tables.append(job.load(data.tables["public"]).tables["public"])
    for table in tables:
        held = set(map(folded, table))
        shared = [name for name in names if folded(name) in held]
        table = table.rename(columns=dict(zip(find_columns(shared, table), shared, strict=True)))
        remedy = "Use a public table of other people."
        if shared:  # A table with none of the columns is refused by its method.
            check_public(table, data.frame, shared, data.column("person"), remedy)


def _failures(contest: Contest, released: set[str]) -> dict[str, str]:
    """For each method that gave no release at any setting, the last reason."""
    trials = (*contest.heats.values(), *contest.finals.values())
    failed = (own for own in trials if own.membership_auc is None and own.method not in released)
    return {own.method: str(own.ruled_out) for own in failed}


def _nothing_released(contest: Contest, skipped: Mapping[str, str]) -> Exception:
    reasons = _failures(contest, set()) | dict(skipped)
    kind = InputError if reasons.keys() <= skipped.keys() else RequirementError
    return kind(
        "No method gave a release." + "".join(f"\n{n}: {why}" for n, why in reasons.items())
    )
