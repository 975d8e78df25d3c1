"""From a job to a verified result: read, search, release, verify."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.base import Operator
from anonopt.runs.job import Job
from anonopt.runs.optimize import Outcome, Progress, optimize
from anonopt.runs.result import Result
from anonopt.tables import as_text

Table = pd.DataFrame | str | os.PathLike[str]


def run(job: Job, table: Table | None = None) -> Result:
    """Run a job on `table`, or on the file that it names. Nothing is written."""
    job, frame = load(job, table)
    result = solve(job, frame, job.operator(frame))
    result.warn()
    return result


def load(job: Job, table: Table | None = None) -> tuple[Job, pd.DataFrame]:
    """The table as text, and the job with the table's path filled in."""
    if isinstance(table, pd.DataFrame):
        return job, as_text(table)
    if table is not None:
        if not isinstance(table, str | os.PathLike):
            raise InputError(
                f"The table must be a DataFrame or a path, not {type(table).__name__}."
            )
        job = job.model_copy(update={"table": Path(table)})
    if job.table is None:
        raise InputError("The job names no table.")
    return job, job.read(job.table)


def solve(
    job: Job,
    frame: pd.DataFrame,
    operator: Operator,
    watch: Callable[[Progress], None] | None = None,
) -> Result:
    outcome = optimize(
        operator,
        search=job.search,
        preset=job.preset,
        time=job.time,
        evaluations=job.evaluations,
        seed=job.seed,
        jobs=job.jobs,
        watch=watch,
    )
    search = search_record(job, outcome) | {"objective": operator.objective_name}
    return Result(job, frame, operator.release(outcome.plan), search)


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
