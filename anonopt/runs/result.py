"""A release that has passed the gate, with the evidence for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from anonopt.errors import InputError
from anonopt.options.groups import CrosstabOptions
from anonopt.privacy.guarantee import Guarantee
from anonopt.release import gate
from anonopt.release.release import Release
from anonopt.release.short_names import name_sets, shortened
from anonopt.report.context import Context
from anonopt.report.summary import summary
from anonopt.runs.folder import RunFolder, RunOutput
from anonopt.runs.job import Job
from anonopt.runs.jobfile import job_text, repeating_command
from anonopt.runs.publishing import publish
from anonopt.storage.stored import plain
from anonopt.tables import as_text, read_written, sort_rows
from anonopt.tables.columns import folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.schema import read_frame


class Result(RunOutput):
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
        self, job: Job, original: Dataset, release: Release, search: Mapping[str, Any]
    ) -> None:
        release = replace(release, short_names=name_sets(release, original))
        self._job, self._data, self._release = job, original, gate.labelled(release)
        self.documents: dict[str, Any] = plain(release.documents)
        if original.merging and release.table is not None and not release.artificial:
            from anonopt.streaming.stream import written  # Here, because it brings in DuckDB.

            self._release = written(self._release, original)
        else:
            shown = self.documents if self.table is None else gate.as_written(self.table)
            gate.check(release, shown, original)
        self.guarantee: Guarantee = self._release.guarantee
        self.plan: dict[str, Any] = plain(release.plan)
        self.measures: dict[str, Any] = plain(release.measures)
        self.search = dict(search)
        self.warnings = release.warnings

    @cached_property
    def table(self) -> pd.DataFrame | None:
        """A streamed release is brought into memory only if this is asked for."""
        if self._release.file:
            return read_written(self._release.file.path)
        return (
            None
            if self._release.table is None
            else sort_rows(self._as_published(self._release.table))
        )

    def _as_published(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the sets' short names, and as plain text."""
        table = shortened(table, self._release.short_names)
        coded = [name for name, kind in table.dtypes.items() if gate.is_coded_text(kind)]
        return table.astype(dict.fromkeys(coded, "str"))

    @property
    def left_out(self) -> tuple[str, ...]:
        """The input's columns that had no role, and so are not in the release."""
        data = self._data
        used = {name.casefold() for name in (*self._release.columns, *data.columns(*data.roles))}
        return tuple(name for name in data.frame if name.casefold() not in used)

    def transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Any rows with the cells that the release would give them, for a model trained on `table`.

        None is dropped, and their order and index stay. This is not a release: no requirement is
        checked, and no noise is added.
        """
        if self._release.transform is None:
            raise InputError("This result has no labels or vectors that other rows could be given.")
        text = as_text(rows, decimal=self._job.options.decimal)
        spellings = {folded(name): name for name in self._data.frame if name not in text}
        text = text.rename(columns=lambda name: spellings.pop(folded(name), name))
        cells = self._release.transform(read_frame(text, self._data.schema))
        return self._as_published(cells).set_axis(rows.index)

    def __repr__(self) -> str:
        return summary(self._release, self.left_out, self.search)

    def _write(self, folder: RunFolder) -> None:
        context = report_context(self._job, self.search, self._data.frame, self.left_out)
        publish(folder, self._release, self._data, self._job.options, context)


def report_context(
    job: Job,
    search: Mapping[str, Any],
    original: pd.DataFrame | None = None,
    left_out: tuple[str, ...] = (),
) -> Context:
    source = job.options.table.name if job.options.table else None
    request = {name: getattr(job.options, name) for name in ("purpose", "recipient", "author")}
    crosstabs = job.options.crosstab if isinstance(job.options, CrosstabOptions) else ()
    command, text = repeating_command(job), job_text(job)
    return Context(search, original, left_out, source, command, text, request, crosstabs)
