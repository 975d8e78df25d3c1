"""Write a release, pass what was written through the gate, and only then give it its name."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path

from anonopt.options.groups import OutputOptions
from anonopt.release import gate
from anonopt.release.codebook import CODEBOOK, fields_of
from anonopt.release.release import Release
from anonopt.release.short_names import shortened
from anonopt.report.analysis import Sides
from anonopt.report.context import Context
from anonopt.report.datasheet import datasheet
from anonopt.report.page import release_page
from anonopt.runs.folder import RELEASE, STAGING, RunFolder
from anonopt.runs.table_files import write_checked_table
from anonopt.storage.checksums import file_checksum
from anonopt.storage.durable import sync_folder
from anonopt.storage.stored import PLAN_VERSION, read_json, to_json
from anonopt.tables import write_table
from anonopt.tables.dataset import Dataset


def publish(
    folder: RunFolder, release: Release, data: Dataset, options: OutputOptions, context: Context
) -> None:
    staging = folder.path / STAGING
    staging.mkdir(mode=0o700)
    facts = None
    if release.table is not None or release.file:
        facts = write_checked_table(staging, release, data, options)
    else:
        _write_checked_documents(staging, release, data)
    checksums = {file.name: file_checksum(file) for file in sorted(staging.iterdir())}
    (staging / "datasheet.md").write_text(datasheet(release, checksums, facts), encoding="utf-8")
    if release.table is not None:  # The owner is shown the labels that the recipient sees.
        release = replace(release, table=shortened(release.table, release.short_names))
    _write_evidence(folder, release, context)
    sides = Sides(release, data, fields_of(read_json(staging / CODEBOOK))) if facts else None
    folder.write("report.html", release_page(release, context, sides))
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


def _write_checked_documents(staging: Path, release: Release, data: Dataset) -> None:
    for name, content in release.documents.items():
        (staging / name).write_text(to_json(content), encoding="utf-8")
    gate.check(release, {own.name: json.loads(own.read_bytes()) for own in staging.iterdir()}, data)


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
    for name, write in release.attachments.items():
        write(folder.private_file(name))
