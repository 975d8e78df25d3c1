"""The run folder. `release/` appears in it last, whole, and only once it has been verified."""

from __future__ import annotations

import json
import os
import secrets
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.generalization.pseudonyms import refuse_key_inside
from anonopt.parallel.faults import is_fault
from anonopt.report.datasheet import datasheet
from anonopt.runs.checkpoint import Checkpoint, Checksums
from anonopt.runs.inputs import input_checksums
from anonopt.runs.job import Job
from anonopt.runs.jobfile import job_text
from anonopt.runs.ownership import JOB, claimed, refuse_if_taken
from anonopt.storage.checksums import file_checksum, text_checksum
from anonopt.storage.durable import sync_folder, write_whole
from anonopt.storage.lock import HAS_LOCKS, locked
from anonopt.storage.stored import to_json
from anonopt.tables import guarded_cells, read_written, sort_rows, write_table

if TYPE_CHECKING:
    from anonopt.runs.result import Result

RELEASE = "release"
STAGING = ".unverified"
#: What a run may have half written. Anything else in its folder is its owner's, and stays.
_OUTPUTS = (
    *("result.json", "plan.json", "report.html", "in-order.csv", "hierarchies"),
    *("front.json", "points", STAGING),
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
        refuse_key_inside(getattr(job, "key_file", None), folder.path)
        if job.table and job.table.is_dir() and folder._lies_in(job.table):
            raise InputError(
                f"The run folder {folder.path} would become part of the data set {job.table}. "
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
        """Claim the folder of a run that can be resumed, before its input is read."""
        if out is not None:
            with _write_errors(out):
                refuse_if_taken(out)
        with cls.create(out, job, input_checksums(job, frame)) as folder:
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
        with self._private(name).open("w", encoding="utf-8", newline="") as file:
            file.write(text)

    def publish(self, result: Result) -> None:
        release, job = result._release, result._job
        staging = self.path / STAGING
        staging.mkdir(mode=0o700)
        guarded = 0
        if release.table is not None:
            # Not `result.table`, which the caller may have changed since it was verified.
            table, file = sort_rows(release.table), staging / f"table.{job.format}"
            write_table(table, file)
            release.verify(read_written(file))
            guarded = guarded_cells(table)
        elif release.file:
            release.verify(shutil.copyfile(release.file.path, staging / release.file.path.name))
            guarded = release.file.guarded
        else:
            for name, content in release.documents.items():
                (staging / name).write_text(to_json(content), encoding="utf-8")
            release.verify({file.name: json.loads(file.read_bytes()) for file in staging.iterdir()})
        checksums = {file.name: file_checksum(file) for file in sorted(staging.iterdir())}
        sheet = datasheet(release, checksums, guarded)
        (staging / "datasheet.md").write_text(sheet, encoding="utf-8")

        self._write_evidence(result)
        for file in (*staging.iterdir(), self.path / "plan.json", self.path / "result.json"):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        sync_folder(staging)
        staging.chmod(0o755)
        staging.rename(self.path / RELEASE)
        sync_folder(self.path)

    def _write_evidence(self, result: Result) -> None:
        release = result._release
        self.write("plan.json", to_json(release.plan))
        evidence = {
            "guarantee": release.guarantee.to_json(),
            "measures": release.measures,
            "search": result.search,
            "columns": release.columns,
            "left_out": result.left_out,
            "warnings": release.warnings,
        }
        self.write("result.json", to_json(evidence))
        self.write("report.html", result._report())
        if result._job.keep_order and release.table is not None:
            in_order = release.table.astype(object).reindex(result._original.index, fill_value="*")
            write_table(in_order, self._private("in-order.csv"))
        for name, write in release.attachments.items():
            (self.path / name).parent.mkdir(mode=0o700, exist_ok=True)
            write(self._private(name))

    def _private(self, name: str) -> Path:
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


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write to {path}: {reason}. Nothing was published.") from error
