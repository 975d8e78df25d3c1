"""`pick --point`: the job that releases the whole table with one point's method and settings."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anonopt.commands import registry
from anonopt.commands.comparison.contenders import as_spelt, job_of
from anonopt.commands.comparison.options import CompareOptions
from anonopt.commands.comparison.stored import FILE, ComparisonFile
from anonopt.errors import AnonoptWarning, InputError
from anonopt.options.groups import ReadingOptions
from anonopt.runs.job import Job
from anonopt.runs.ownership import JOB
from anonopt.storage.stored import read_json
from anonopt.tables.dataset import Dataset


def point_job(
    stored: ComparisonFile, number: int | None, options: CompareOptions, given: Mapping[str, Any]
) -> Job:
    """It is an ordinary job of the method, so it can be resumed and repeated like any other."""
    number = stored.chosen if number is None else number
    if number not in range(len(stored.points)):
        raise InputError(f"There is no point {number}: they go from 0 to {len(stored.points) - 1}.")
    point = stored.points[number]
    if point.ruled_out:
        warnings.warn(
            f"Point {number} is not within the limits: {point.ruled_out}.",
            AnonoptWarning,
            stacklevel=3,
        )
    written = {name: getattr(options, name) for name in ("format", "typed", "keep_order")}
    settings = {**point.settings, **written}
    # The rehearsal puts the release's own measured risk in its report.
    settings["attack"] = True
    takes_public = "public" in registry.options_of(point.command).model_fields
    if stored.on_public and "epsilon" in settings and takes_public:
        settings["public"] = options.public
    settings |= given
    if options.chosen_on_private or not stored.on_public:
        settings["chosen_on_private"] = True
    job = job_of(point.command, settings, options)
    if point.ruled_out or job.needs.spends_epsilon:
        return job
    # The search runs anew, on more rows, and may find labels or a projection that tell far more.
    return job.changed(max_membership=job.options.max_membership or stored.max_membership)


def stored_point_job(folder: Path, number: int | None, given: Mapping[str, Any]) -> Job:
    """For the comparison in `folder`, whose table must be as it was."""
    stored = ComparisonFile.read(read_json(folder / FILE), str(folder / FILE))
    reading = {name: own for name, own in given.items() if name in ReadingOptions.model_fields}
    # The classifier only scored the trials, so one that came from Python is not needed again.
    compared = registry.read_job(folder / JOB, "compare", reading | {"classifier": "boosting"})
    table = compared.options.table
    if table is None or not table.exists():
        was = f"{table}, which is gone" if table else "a DataFrame"
        raise InputError(f"The comparison was made from {was}. Name the table with --table.")
    data = unchanged_table(stored, compared)
    rest = {name: own for name, own in given.items() if name not in reading}
    return point_job(stored, number, as_spelt(compared.options, data), rest)


def unchanged_table(stored: ComparisonFile, compared: Job) -> Dataset:
    data = compared.load()
    if data.checksum(data.columns(*data.roles)) != stored.sha256:
        raise InputError(
            f"{compared.options.table} or the columns' roles have changed since the comparison, so "
            "its figures no longer hold. Compare again."
        )
    return data
