"""The run folder. `release/` appears in it last, whole, and only once it has been verified."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from anonopt.errors import InputError
from anonopt.operators.generalization.pseudonyms import refuse_key_inside
from anonopt.runs.datasheet import datasheet
from anonopt.runs.job import Job
from anonopt.runs.jobfile import job_text
from anonopt.runs.stored import to_json
from anonopt.tables import guarded_cells, read_written, sort_rows, write_table

if TYPE_CHECKING:
    from anonopt.runs.result import Result

STAGING = ".unverified"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    @contextmanager
    def create(cls, out: Path | None, job: Job) -> Iterator[RunFolder]:
        """Claim a new or empty folder. If the run then fails, leave it as it was found."""
        name = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        folder = cls(out or Path("runs", name))
        existed = folder.path.exists()
        with folder._write_errors():
            folder._claim(job)
        try:
            with folder._write_errors():
                yield folder
        except BaseException:
            folder._empty()
            if not existed:
                with suppress(OSError):
                    folder.path.rmdir()
            raise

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
        else:
            for name, content in release.documents.items():
                (staging / name).write_text(to_json(content), encoding="utf-8")
            release.verify({file.name: json.loads(file.read_bytes()) for file in staging.iterdir()})
        checksums = {file.name: _checksum(file) for file in sorted(staging.iterdir())}
        sheet = datasheet(release, checksums, guarded)
        (staging / "datasheet.md").write_text(sheet, encoding="utf-8")

        self._write_evidence(result)
        for file in staging.iterdir():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        staging.chmod(0o755)
        staging.rename(self.path / "release")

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
        path = self.path / name
        path.touch(mode=0o600, exist_ok=False)
        return path

    def _claim(self, job: Job) -> None:
        taken = InputError(
            f"{self.path} is already in use, and a run never overwrites another. "
            "Name a new or empty folder."
        )
        refuse_key_inside(getattr(job, "key_file", None), self.path)
        text = job_text(job)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.iterdir()):
                raise taken
            # Of two runs that both found the folder empty, only one can create this file.
            self.write("job.toml", text)
        except FileExistsError:
            raise taken from None

    def _empty(self) -> None:
        for entry in self.path.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink(missing_ok=True)

    @contextmanager
    def _write_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = error.strerror or error
            raise InputError(
                f"Cannot write to {self.path}: {reason}. Nothing was published."
            ) from error


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
