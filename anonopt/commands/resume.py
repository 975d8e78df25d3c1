"""Go on with a run that was killed, or that a fault ended."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from anonopt.commands.registry import read_job
from anonopt.engine.tuner import Display, unseen
from anonopt.errors import InputError
from anonopt.options.base import option_name
from anonopt.runs import pipeline
from anonopt.runs.checkpoint import NOISE
from anonopt.runs.folder import RunFolder, RunOutput
from anonopt.runs.inputs import input_checksums
from anonopt.runs.job import Job, Table
from anonopt.runs.ownership import JOB
from anonopt.storage.checksums import file_checksum

#: Where plans are scored, and what job.toml may have been unable to hold.
_MAY_BE_GIVEN = ("jobs", "scheduler", "classifier", "hierarchies", "public", "population")
_STARTED_AGAIN = (
    "The saved search was damaged, or written by another version of anonopt, so it was done again."
)


def resume(run: str | os.PathLike[str], table: Table | None = None, **options: Any) -> Any:
    """Finish the run in the folder `run` and publish there.

    It returns what the run's own function would have, or None if the run had finished.

    table:            the input, if it has moved or was a DataFrame; its content must be the same
    jobs, scheduler:  where to score plans from now on; the scheduler "none" is this machine
    classifier, hierarchies, public, population:  again, if they were Python objects

    Raises InputError if the input has changed, if the run is still going, or if it has already
    drawn the noise of a differentially private release.
    """
    found = resumed(Path(run), table, options)
    return found and pipeline.warned(found)


def resumed(
    run: Path, table: Table | None, options: Mapping[str, Any], display: Display = unseen
) -> RunOutput | None:
    given = {option_name(name): value for name, value in options.items()}
    if fixed := [name for name in given if name not in _MAY_BE_GIVEN]:
        raise InputError(
            f"A resumed run keeps its options, so {fixed[0]!r} cannot be given. Start a new run."
        )
    with RunFolder.reopen(run) as folder:
        if folder.is_finished:
            return None
        _refuse_unless_resumable(folder)
        job, frame = read_job(run / JOB, overrides=given).on(table)
        _refuse_changed_input(folder, job, frame)
        if hasattr(job.options, "any_borders") and not folder.checkpoint.has_round_borders:
            job = job.changed(any_borders=True)
        with folder.running():
            found = pipeline.run(job, frame, folder, display)
    if any(search.was_unfit for search in folder.checkpoint.searches):
        found._shown.warnings += (_STARTED_AGAIN,)
    return found


def _refuse_unless_resumable(folder: RunFolder) -> None:
    run, checkpoint = folder.path, folder.checkpoint
    if not checkpoint.has_begun:
        raise InputError(f"{run} has no checkpoint, so it cannot be resumed. Start a new run.")
    if checkpoint.noise_was_drawn:
        raise InputError(
            f"{run} cannot be resumed: it had begun to draw its privacy noise (see "
            f"{checkpoint.path / NOISE}), and two noisy results for the same rows spend the "
            "privacy budget twice. If nothing in that folder has been shared, delete it and start "
            "a new run."
        )
    if checkpoint.checksums().get(JOB) != file_checksum(run / JOB):
        raise InputError(
            f"{run / JOB} has changed since the run began. Undo the change, or start a new run."
        )


def _refuse_changed_input(folder: RunFolder, job: Job, frame: pd.DataFrame | None) -> None:
    if job.options.table is None and frame is None:
        raise InputError(
            f"{folder.path} was started on a DataFrame. Resume it from Python, with that frame: "
            "anonopt.resume(run, frame)."
        )
    then, now = dict(folder.checkpoint.checksums()), input_checksums(job, frame)
    del then[JOB]
    for name in {**then, **now}:
        if then.get(name, "") is None:
            raise InputError(
                f"The run's {name} came from a pipe, so nothing shows that it is still the same. "
                "Start a new run."
            )
        if then.get(name) != now.get(name):
            what = "has changed" if now.get(name) else "is gone or unreadable"
            moved = " If it has moved, name it with --table." * (what != "has changed")
            raise InputError(
                f"The run's input {_described(name, job, frame)} {what} since the run began. "
                f"Put it back as it was, or start a new run.{moved * name.startswith('table')}"
            )


def _described(name: str, job: Job, frame: pd.DataFrame | None) -> str:
    option, _, rest = name.partition("/")
    path = getattr(job.options, option, None)
    is_frame = option == "table" and frame is not None
    return str(path / rest) if isinstance(path, Path) and not is_frame else repr(name)
