"""Run a job for a command: the progress bar, the run folder, and the summary."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anonopt.runs.summary import printable

if TYPE_CHECKING:
    from anonopt.runs.job import Job
    from anonopt.runs.optimize import Progress
    from anonopt.runs.result import Result


def execute(command: str, source: Path, options: Mapping[str, Any]) -> None:
    """Run `command` on a table or a job file, with the flags that were typed."""
    from anonopt.runs.folder import RunFolder
    from anonopt.runs.run import load, solve

    job, frame = load(job_from(command, source, options))
    operator = job.operator(frame)
    quiet = bool(options.get("quiet"))
    with RunFolder.create(options.get("out"), job) as folder:
        with progress_bar(operator.objective_name, quiet) as watch:
            result = solve(job, frame, operator, watch)
        folder.publish(result)
    announce(result, folder.path, quiet)


def job_from(command: str, source: Path, options: Mapping[str, Any]) -> Job:
    from anonopt.runs.jobfile import job_class, read_job

    given = {k: v for k, v in options.items() if k not in ("out", "quiet") and v is not None}
    if source.suffix.lower() == ".toml":
        return read_job(source, command, given)
    return job_class(command).parse(given | {"table": source})


def announce(result: Result, folder: Path, quiet: bool) -> None:
    if not quiet:
        print(repr(result))
        print(printable(f"Share only {folder / 'release'}; the rest of {folder} is private."))
    for warning in result.warnings:
        print("Warning:", printable(warning), file=sys.stderr)


@contextmanager
def progress_bar(objective: str, quiet: bool) -> Iterator[Callable[[Progress], None]]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(bar_width=20),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=5,
        disable=quiet or not console.is_terminal,
    )
    task = bar.add_task("getting ready", total=None)

    def watch(now: Progress) -> None:
        best = "none feasible yet" if now.best is None else f"best {objective} {now.best:.6g}"
        total = None if now.used is None else 1
        text = f"{now.evaluations:,} plans, {best}"
        bar.update(task, description=text, total=total, completed=now.used or 0)

    with bar:
        yield watch
