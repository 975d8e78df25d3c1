"""Write a release, pass what was written through the gate, and only then give it its name."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from anonopt.options.groups import OutputOptions
from anonopt.privacy.verifier import rejected
from anonopt.release import gate
from anonopt.release.release import Release
from anonopt.report.context import Context
from anonopt.report.datasheet import datasheet
from anonopt.report.page import release_page
from anonopt.runs.folder import RELEASE, STAGING, RunFolder
from anonopt.storage.checksums import file_checksum
from anonopt.storage.durable import sync_folder
from anonopt.storage.stored import PLAN_VERSION, to_json
from anonopt.tables import guarded_cells, read_written, sort_rows, write_table
from anonopt.tables.dataset import Dataset


def publish(
    folder: RunFolder, release: Release, data: Dataset, options: OutputOptions, context: Context
) -> None:
    staging = folder.path / STAGING
    staging.mkdir(mode=0o700)
    guarded = _write_checked(staging, release, data, options)
    checksums = {file.name: file_checksum(file) for file in sorted(staging.iterdir())}
    (staging / "datasheet.md").write_text(datasheet(release, checksums, guarded), encoding="utf-8")
    _write_evidence(folder, release, context)
    if options.keep_order and release.table is not None and not release.artificial:
        in_order = release.table.astype(object).reindex(data.frame.index, fill_value="*")
        write_table(in_order, folder.private_file("in-order.csv"))
    for file in (*staging.iterdir(), folder.path / "plan.json", folder.path / "result.json"):
        with file.open("rb+") as written:
            os.fsync(written.fileno())
    sync_folder(staging)
    staging.chmod(0o755)
    staging.rename(folder.path / RELEASE)
    sync_folder(folder.path)


def _write_checked(staging: Path, release: Release, data: Dataset, options: OutputOptions) -> int:
    """Returns how many cells have the guard against formulas."""
    if release.table is not None:
        # Not `result.table`, which the caller may have changed since it was verified.
        table, file = sort_rows(release.table), staging / f"table.{options.format}"
        write_table(table, file)
        gate.check(release, read_written(file), data)
        return guarded_cells(table)
    if release.file:
        copy = shutil.copyfile(release.file.path, staging / release.file.path.name)
        if file_checksum(copy) != release.file.checksum:
            raise rejected("the file is not the one that was verified")
        return release.file.guarded
    for name, content in release.documents.items():
        (staging / name).write_text(to_json(content), encoding="utf-8")
    gate.check(release, {own.name: json.loads(own.read_bytes()) for own in staging.iterdir()}, data)
    return 0


def _write_evidence(folder: RunFolder, release: Release, context: Context) -> None:
    folder.write("plan.json", to_json(release.plan, PLAN_VERSION))
    evidence = {
        "guarantee": release.guarantee.to_json(),
        "measures": release.measures,
        "search": context.search,
        "columns": release.columns,
        "left_out": context.left_out,
        "alarms": release.alarms,
        "warnings": release.warnings,
    }
    folder.write("result.json", to_json(evidence))
    folder.write("report.html", release_page(release, context))
    for name, write in release.attachments.items():
        write(folder.private_file(name))
