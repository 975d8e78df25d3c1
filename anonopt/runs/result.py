"""A release that has passed its verifier, with the evidence for it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from anonopt.errors import AnonoptWarning
from anonopt.privacy.guarantee import Guarantee
from anonopt.release.release import Release
from anonopt.runs.job import Job
from anonopt.runs.jobfile import job_text, repeating_command
from anonopt.storage.stored import plain
from anonopt.streaming.frame import stream_of
from anonopt.tables import read_written, sort_rows
from anonopt.tables.frames import column_text, text_frame

if TYPE_CHECKING:
    from anonopt.report.page import Context


class Result:
    """What `anonymize`, `project` and the network functions return. It writes nothing until `save`.

    table:      the rows to publish, sorted by their values; None where a document is published
    documents:  what is published in place of a table, by file name, such as `estimate.json`
    guarantee:  what the release promises; this and the two above are all that may be shared
    plan:       the transformation that was chosen
    measures:   risk and utility, before and after
    search:     evaluations, seconds, proven_optimal, seed and the convergence history
    warnings:   what the data's owner should know
    """

    def __init__(
        self, job: Job, original: pd.DataFrame, release: Release, search: Mapping[str, Any]
    ) -> None:
        if stream := stream_of(original):
            release, original = stream.write(release), original[:0]
        self._job, self._original, self._release = job, original, release
        self.documents: dict[str, Any] = plain(release.documents)
        if release.file is None:
            release.verify(self.documents if self.table is None else _uncleaned(self.table))
        self.guarantee: Guarantee = release.guarantee
        self.plan: dict[str, Any] = plain(release.plan)
        self.measures: dict[str, Any] = plain(release.measures)
        self.search = dict(search)
        self.warnings = release.warnings

    @cached_property
    def table(self) -> pd.DataFrame | None:
        """A streamed release is brought into memory only if this is asked for."""
        if self._release.file:
            return read_written(self._release.file.path)
        return None if self._release.table is None else sort_rows(self._release.table)

    @property
    def left_out(self) -> tuple[str, ...]:
        """The input's columns that had no role, and so are not in the release."""
        used = {name.casefold() for name in (*self._release.columns, *self._job.named_columns())}
        if self._job.keep_rest and self._job.command not in ("anonymize", "front"):
            return ()  # They are features, which the release does not list.
        return tuple(name for name in self._original if name.casefold() not in used)

    def save(self, out: str | os.PathLike[str] | None = None) -> Path:
        """Write the run folder, by default a new one under `runs/`, and return its path."""
        from anonopt.runs.folder import RunFolder

        with RunFolder.create(None if out is None else Path(out), self._job) as folder:
            folder.publish(self)
        return folder.path

    def _report(self) -> str:
        from anonopt.report.page import release_page

        release, original = self._release, self._original
        if file := release.file:
            release, original = replace(release, table=file.after), file.before
        return release_page(
            release, report_context(self._job, self.search, original, self.left_out)
        )

    def warn(self) -> None:
        for message in self.warnings:
            warnings.warn(message, AnonoptWarning, stacklevel=4)

    def __repr__(self) -> str:
        from anonopt.report.summary import summary

        return summary(self)


def _uncleaned(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, just as it will be written."""
    return text_frame(list(map(str, table)), [column_text(cells) for _, cells in table.items()])


def report_context(
    job: Job,
    search: Mapping[str, Any],
    original: pd.DataFrame | None = None,
    left_out: tuple[str, ...] = (),
) -> Context:
    from anonopt.report.page import Context

    source = job.table.name if job.table else None
    return Context(search, original, left_out, source, repeating_command(job), job_text(job))
