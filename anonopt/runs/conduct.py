"""Carry a job out in a run folder, with checkpoints, from reading its table to publishing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from anonopt.engine.outcome import Watch
from anonopt.runs.folder import RunFolder
from anonopt.runs.job import Job
from anonopt.runs.result import Result
from anonopt.runs.run import connected, load, solve
from anonopt.streaming.frame import discarded_on_failure

if TYPE_CHECKING:
    from anonopt.commands.front import Front

#: Given the objective's name, it shows the search's progress for as long as its block lasts.
Display = Callable[[str], AbstractContextManager[Watch | None]]


def unseen(objective: str) -> AbstractContextManager[None]:
    return nullcontext()


def start(
    job: Job, frame: pd.DataFrame | None = None, display: Display = unseen
) -> tuple[Result | Front, Path]:
    """Run the job in `job.out`, or a new folder under `runs/`. It is claimed before all else."""
    out, job = job.out, job.model_copy(update={"out": None})
    with RunFolder.start(out, job, frame) as folder:
        return conduct(job, folder, frame, display), folder.path


def conduct(
    job: Job, folder: RunFolder, frame: pd.DataFrame | None, display: Display
) -> Result | Front:
    job, frame = load(job.saving_to(folder.checkpoint), frame)
    with discarded_on_failure(frame):
        return _conduct(job, folder, frame, display)


def _conduct(job: Job, folder: RunFolder, frame: pd.DataFrame, display: Display) -> Result | Front:
    operator = job.operator(frame)
    if job.command == "front":
        from anonopt.commands.front import FrontJob, solve_front

        assert isinstance(job, FrontJob)
        with display(operator.objective_name) as watch, connected(job) as linked:
            front = solve_front(linked, operator, watch)
        front._write(folder)
        return front
    with display(operator.objective_name) as watch:
        result = solve(job, frame, operator, watch)
    folder.publish(result)
    return result
