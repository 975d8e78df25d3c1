"""Run a job for a command: the progress bar, the run folder, and the summary."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anonopt.commands import registry
from anonopt.report.text import printable

if TYPE_CHECKING:
    from anonopt.engine.outcome import Progress
    from anonopt.runs.folder import RunOutput
    from anonopt.runs.job import Job


def job_from(command: str, source: Path, given: Mapping[str, Any]) -> Job:
    """The job for a table or a job file, with the flags that were typed."""
    if source.suffix.lower() == ".toml":
        return registry.read_job(source, command, given)
    return registry.make_job(command, {**given, "table": source})


def execute(job: Job, quiet: bool) -> None:
    from anonopt.runs.pipeline import run_in_folder

    with compiling_attended(quiet, getattr(job.options, "jobs", None)):
        announce(*run_in_folder(job, display=partial(progress_bar, quiet=quiet)), quiet)


def compiling_attended(quiet: bool, jobs: int | str | None) -> AbstractContextManager[None]:
    """`jobs` is still as typed where the job has not yet been read."""
    from anonopt.kernels.waiting import attended
    from anonopt.parallel.thread_limits import default_jobs

    note = "Compiling the search for this machine, which later runs need not do."
    say_once = cache(lambda: print(note, file=sys.stderr))
    return attended(None if quiet else say_once, has_spare_core=str(jobs or default_jobs()) != "1")


def announce(found: RunOutput, folder: Path, quiet: bool) -> None:
    shown, ending = (
        found._shown,
        f"Share only {folder / 'release'}; the rest of {folder} is private.",
    )
    if shown._next_step:
        step = shown._next_step.format(shlex.quote(str(folder)))
        ending = f"Nothing is released yet. To release one point: {step}"
    if not quiet:
        print(repr(shown), printable(ending), sep="\n")
    show_warnings(shown.warnings)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print("Warning:", printable(warning), file=sys.stderr)


@contextmanager
def progress_bar(objective: str, quiet: bool) -> Iterator[Callable[[Progress], None]]:
    def pass_on_note(now: Progress) -> None:
        if now.note and not quiet:
            print(printable(now.note), file=sys.stderr)

    if quiet or not (sys.stderr and sys.stderr.isatty()):
        yield pass_on_note
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(bar_width=20),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=5,
    )
    task = bar.add_task("getting ready", total=None)

    def watch(now: Progress) -> None:
        if now.note:
            pass_on_note(now)  # The bar makes room for what is printed.
            return
        best = "none feasible yet" if now.best is None else f"best {objective} {now.best:.6g}"
        total = None if now.used is None else 1
        text = f"{now.evaluations:,} plans, {best}"
        bar.update(task, description=text, total=total, completed=now.used or 0)

    with bar:
        yield watch
