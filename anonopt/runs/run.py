"""From a job to a verified result: read, search, release, verify."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import pandas as pd

from anonopt.engine.operator import Operator
from anonopt.engine.optimize import optimize
from anonopt.engine.outcome import Outcome, Watch
from anonopt.errors import InputError
from anonopt.parallel.cluster import connect
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.runs.job import Job
from anonopt.runs.result import Result
from anonopt.streaming.frame import MergedTable, discarded_on_failure
from anonopt.tables import as_text
from anonopt.tables.stray_rows import without_empty_rows

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]
SomeJob = TypeVar("SomeJob", bound=Job)


def run(job: Job, table: Table | None = None) -> Result:
    """Run a job on `table`, or on the file that it names. Without `job.out` nothing is written."""
    if job.out is None:
        job, frame = load(job, table)
        with discarded_on_failure(frame):
            result = solve(job, frame, job.operator(frame))
    else:
        from anonopt.runs.conduct import start

        result = cast(Result, start(*with_table(job, table))[0])
    result.warn()
    return result


def with_table(job: Job, table: Table | None) -> tuple[Job, pd.DataFrame | None]:
    """A DataFrame as it is, or else the job with the table's path filled in."""
    if table is None or isinstance(table, pd.DataFrame):
        return job, table
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"The table must be a DataFrame or a path, not {type(table).__name__}.")
    return job.model_copy(update={"table": Path(table)}), None


def load(job: Job, table: Table | None = None) -> tuple[Job, pd.DataFrame]:
    """The table as text, and the job with the table's path filled in."""
    job, frame = with_table(job, table)
    if frame is not None:
        frame = as_text(frame, job.cellwise, job.decimal)
    elif job.table is None:
        raise InputError("The job names no table.")
    else:
        frame = job.read(job.table)
    if job.groups_rows and not isinstance(frame, MergedTable):
        frame = without_empty_rows(frame)
    return job, frame


def solve(job: Job, frame: pd.DataFrame, operator: Operator, watch: Watch | None = None) -> Result:
    outcome = optimize(operator, **search_options(job), watch=watch)
    search = search_record(job, outcome) | {"objective": operator.objective_name}
    if job.checkpoint and job.draws_dp_noise:
        job.checkpoint.note_noise()
    with quiet_classifiers():
        release = operator.release(outcome.plan)
    return Result(job, frame, release, search)


def search_options(job: Job) -> dict[str, Any]:
    """The job's keywords for `optimize`."""
    names = ("search", "preset", "time", "evaluations", "seed", "jobs", "scheduler", "checkpoint")
    return {name: getattr(job, name) for name in names}


@contextmanager
def connected(job: SomeJob) -> Iterator[SomeJob]:
    """The job with a live client for its scheduler, so that several steps share one cluster."""
    if job.scheduler is None:
        yield job
        return
    with connect(job.scheduler, job.jobs) as client:
        yield job.model_copy(update={"scheduler": client})


def search_record(job: Job, outcome: Outcome) -> dict[str, Any]:
    return {
        "method": job.search,
        "evaluations": outcome.evaluations,
        "seconds": round(outcome.seconds, 3),
        "proven_optimal": outcome.proven_optimal,
        "seed": job.seed,
        "interrupted": outcome.interrupted,
        "history": [
            {"evaluations": point.evaluations, "seconds": point.seconds, "best": point.best}
            for point in outcome.history
        ],
    }
