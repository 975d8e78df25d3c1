"""Run a job for a command: the progress bar, the run folder, and the summary."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anonopt.report.text import printable

if TYPE_CHECKING:
    from anonopt.commands.front import Front
    from anonopt.engine.outcome import Progress
    from anonopt.runs.job import Job
    from anonopt.runs.result import Result


def execute(command: str, source: Path, options: Mapping[str, Any]) -> None:
    """Run `command` on a table or a job file, with the flags that were typed."""
    from anonopt.runs.conduct import start

    job, quiet = job_from(command, source, options), bool(options.get("quiet"))
    job = job.model_copy(update={"out": options.get("out") or job.out})
    announce(*start(job, display=partial(progress_bar, quiet=quiet)), quiet)


def job_from(command: str, source: Path, options: Mapping[str, Any]) -> Job:
    from anonopt.runs.jobfile import job_class, read_job

    given = {k: v for k, v in options.items() if k not in ("out", "quiet") and v is not None}
    if source.suffix.lower() == ".toml":
        return read_job(source, command, given)
    return job_class(command).parse(given | {"table": source})


def announce(found: Result | Front, folder: Path, quiet: bool) -> None:
    from anonopt.runs.result import Result

    shown = found if isinstance(found, Result) else found.result or found
    if not quiet:
        print(repr(shown))
        pick = f"anonopt pick {shlex.quote(str(folder))} -k K --out DIR"
        print(
            printable(
                f"Share only {folder / 'release'}; the rest of {folder} is private."
                if isinstance(shown, Result)
                else f"Nothing is released yet. To release one point: {pick}"
            )
        )
    for warning in shown.warnings:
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
