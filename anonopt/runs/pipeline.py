"""The one way from a job to a published release: read, build, tune, release, check, publish."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

import pandas as pd

from anonopt.engine.method import Method
from anonopt.engine.tuner import Display, Tuner, unseen
from anonopt.errors import AnonoptWarning
from anonopt.options.groups import CrosstabOptions, RunOptions, SearchOptions
from anonopt.release.release import Release
from anonopt.report.crosstabs import check_crosstabs
from anonopt.runs.folder import RunFolder, RunOutput
from anonopt.runs.job import Job, Table
from anonopt.runs.result import Result
from anonopt.tables.dataset import Dataset

_CHOSEN = "The method and its settings were chosen by looking at the private rows"


def run(
    job: Job,
    frame: pd.DataFrame | None = None,
    folder: RunFolder | None = None,
    display: Display = unseen,
    stop: Event | None = None,
) -> RunOutput:
    """Run the job on `frame`, or on the file that it names. Without `folder` nothing is written."""
    data, checkpoint = job.load(frame), folder.checkpoint if folder else None
    for note in data.notes:
        warnings.warn(note, AnonoptWarning, stacklevel=2)
    tuner = Tuner(
        job.options if isinstance(job.options, SearchOptions) else SearchOptions(),
        checkpoint,
        display,
        stop or Event(),
        checkpoint.note_noise if checkpoint and data.under_epsilon else None,
    )
    with data.discarded_on_failure():
        if isinstance(job.options, CrosstabOptions):
            check_crosstabs(job.options.crosstab, data)
        found, used = _solved(job, data, tuner)
        if isinstance(found, Release):
            if isinstance(job.options, RunOptions) and job.options.chosen_on_private:
                # It goes into the plan, so that `apply` says it too.
                found = job.method.signed(replace(found, unpaid=_CHOSEN), used)
            found = Result(job, used, found, tuner.record)
        if folder:
            found._write(folder)
    return found


def _solved(job: Job, data: Dataset, tuner: Tuner) -> tuple[Any, Dataset]:
    """What the method makes, and of which rows: to meet a limit, a sample may be drawn."""
    if not job.is_attacked or not job.method.releases:
        return job.method.solve(job.options, data, tuner), data
    # Here, because the attackers bring in scikit-learn.
    from anonopt.runs.membership_limit import MembershipLimit
    from anonopt.runs.rehearsal import Stage, with_rehearsal

    stage = Stage(job.method, job.options, data, tuner)
    if getattr(job.options, "max_membership", None):
        return MembershipLimit(stage).release()
    found = job.method.solve(job.options, data, tuner)
    if isinstance(found, Release) and found.table is not None:
        found = with_rehearsal(stage, found)
    return found, data


def run_in_folder(
    job: Job, frame: pd.DataFrame | None = None, display: Display = unseen
) -> tuple[RunOutput, Path]:
    """Run the job in its `out`, or in a new folder under `runs/`. It is claimed before all else."""
    out, job = job.options.out, job.changed(out=None)
    with RunFolder.start(out, job, frame) as folder:
        return run(job, frame, folder, display), folder.path


def call(method: Method[Any], table: Table | None, options: Mapping[str, Any]) -> Any:
    """What a command's Python function does. With the option `out`, it publishes there."""
    return warned(run_as_asked(*Job.parse(method, options).on(table)))


def run_as_asked(job: Job, frame: pd.DataFrame | None) -> RunOutput:
    return run(job, frame) if job.options.out is None else run_in_folder(job, frame)[0]


def warned(found: RunOutput) -> Any:
    for message in found._shown.warnings:
        warnings.warn(message, AnonoptWarning, stacklevel=4)
    return found
