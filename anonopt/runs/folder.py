"""The run folder. `release/` appears in it last, whole, and only once it has been verified."""

from __future__ import annotations

import os
import secrets
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.generalization.pseudonyms import refuse_key_inside
from anonopt.options.groups import SearchOptions
from anonopt.parallel.faults import is_fault
from anonopt.runs.checkpoint import Checkpoint, Checksums
from anonopt.runs.inputs import input_checksums
from anonopt.runs.job import Job
from anonopt.runs.jobfile import job_text
from anonopt.runs.ownership import JOB, claimed, refuse_if_taken
from anonopt.storage.checksums import text_checksum
from anonopt.storage.durable import write_whole
from anonopt.storage.lock import HAS_LOCKS, locked

RELEASE = "release"
STAGING = ".unverified"
#: What a run may have half written. Anything else in its folder is its owner's, and stays.
_OUTPUTS = (
    *("result.json", "plan.json", "report.html", "in-order.csv", "hierarchies"),
    *("front.json", "compare.json", "points", STAGING),
)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, Checkpoint(path)
        self._outputs = list(_OUTPUTS)

    @classmethod
    @contextmanager
    def create(
        cls, out: Path | None, job: Job, inputs: Checksums | None = None
    ) -> Iterator[RunFolder]:
        """Claim a new or empty folder. If the run then fails, leave it as it was found.

        Given the checksums of its `inputs` the run can be resumed, and a fault keeps the folder.
        """
        name = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        folder = cls(out or Path("runs", name))
        refuse_key_inside(job.needs.key_file, folder.path)
        if (table := job.options.table) and table.is_dir() and folder._lies_in(table):
            raise InputError(
                f"The run folder {folder.path} would become part of the data set {table}. "
                "Name one outside it with --out."
            )
        furnish = partial(cls._furnish, job_text(job), inputs)
        with _write_errors(folder.path), claimed(folder.path, furnish), folder.running(new=True):
            yield folder

    @classmethod
    @contextmanager
    def start(
        cls, out: Path | None, job: Job, frame: pd.DataFrame | None = None
    ) -> Iterator[RunFolder]:
        """Claim a run's folder before its input is read. A run that searches can be resumed."""
        if out is not None:
            with _write_errors(out):
                refuse_if_taken(out)
        searches = isinstance(job.options, SearchOptions)
        with cls.create(out, job, input_checksums(job, frame) if searches else None) as folder:
            yield folder

    @classmethod
    @contextmanager
    def reopen(cls, path: Path) -> Iterator[RunFolder]:
        """Own the folder of an earlier run, whose process has ended."""
        if not HAS_LOCKS:
            raise InputError("Resuming needs the file locks of Linux or macOS. Start a new run.")
        folder = cls(path)
        live = InputError(f"{path} is still running in another process. Wait for it, or end it.")
        with ExitStack() as stack:
            stack.enter_context(_write_errors(path))
            if not (path / JOB).is_file():
                raise InputError(f"{path} is not a run folder: it has no {JOB}.")
            stack.enter_context(locked(path, live))
            if folder.is_finished:
                folder._tidy()
            yield folder

    @property
    def is_finished(self) -> bool:
        """A front can end without a release."""
        is_at_work = self.checkpoint.has_begun or (self.path / STAGING).exists()
        return (self.path / RELEASE).is_dir() or (
            (self.path / "result.json").is_file() and not is_at_work
        )

    @contextmanager
    def running(self, *, new: bool = False) -> Iterator[None]:
        """Around the work. A failure takes back what was written, and says how to go on."""
        try:
            with _write_errors(self.path):
                self._remove_outputs()
                yield
        except BaseException as error:
            if not (self.path / RELEASE).is_dir():
                with suppress(OSError):
                    self._take_back(error, new)
            raise
        self._tidy()

    def _take_back(self, error: BaseException, new: bool) -> None:
        self._remove_outputs()
        checkpoint = self.checkpoint
        if new and not (is_fault(error) and checkpoint.has_progress):
            self._abandon()
        elif checkpoint.noise_was_drawn:
            error.add_note(
                "The privacy noise had been drawn, so this run cannot be resumed. Nothing of it "
                f"was published: delete {self.path} and start a new one."
            )
        elif is_fault(error):
            command = f"anonopt resume {shlex.quote(str(self.path))}"
            error.add_note(f"The search so far is saved. To go on with it: {command}")

    @classmethod
    def _furnish(cls, job: str, inputs: Checksums | None, path: Path) -> None:
        """job.toml comes last: a folder that has it has all that resuming needs."""
        folder = cls(path)
        try:
            folder.checkpoint.remove()
            if inputs is not None:
                folder.checkpoint.begin({JOB: text_checksum(job), **inputs})
            write_whole(path / JOB, job)
        except BaseException:
            with suppress(OSError):
                folder._abandon()
            raise

    def _lies_in(self, other: Path) -> bool:
        return self.path.resolve().is_relative_to(other.resolve())

    def _abandon(self) -> None:
        self.checkpoint.remove()
        (self.path / JOB).unlink(missing_ok=True)

    def _tidy(self) -> None:
        with suppress(OSError):  # The release stands, whether or not this works.
            self.checkpoint.remove()

    def write(self, name: str, text: str) -> None:
        """Write a new file that only its owner can read."""
        with self.private_file(name).open("w", encoding="utf-8", newline="") as file:
            file.write(text)

    def private_file(self, name: str) -> Path:
        """A new, empty file that only its owner can read, and that a failure takes back."""
        (self.path / name).parent.mkdir(mode=0o700, exist_ok=True)
        self._outputs.append(Path(name).parts[0])
        path = self.path / name
        path.touch(mode=0o600, exist_ok=False)
        return path

    def _remove_outputs(self) -> None:
        for entry in (self.path / name for name in self._outputs):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink(missing_ok=True)


class RunOutput:
    """What a run ends with: a release, or the points from which one is still to be picked."""

    _job: Job
    warnings: tuple[str, ...]
    #: How to release one of the points; `{}` stands for the folder.
    _next_step: str | None = None

    @property
    def _shown(self) -> RunOutput:
        """What the summary is of: the release, where one of the points was released."""
        return self

    def save(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the run folder, by default a new one under `runs/`, and return its path."""
        with RunFolder.create(None if out is None else Path(out), self._job) as folder:
            self._write(folder)
        return folder.path

    def _write(self, folder: RunFolder) -> None:
        raise NotImplementedError


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write to {path}: {reason}. Nothing was published.") from error
