"""Checksums of all that a job reads, by which a resumed run knows that nothing has changed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy.files import SUFFIXES, file_stem
from anonopt.runs.job import Job
from anonopt.storage.checksums import file_checksum, text_checksum
from anonopt.tables import as_text
from anonopt.tables.columns import folded
from anonopt.tables.parquet import data_set_files

# A key is secret and may be made by the run; a classifier that raised may have to be replaced.
_NOT_INPUT = ("key_file", "classifier", "scheduler", "out")


def input_checksums(job: Job, frame: pd.DataFrame | None = None) -> dict[str, str | None]:
    """By option, and then by file or column. None is for what cannot be read twice, as a pipe."""
    options = {name: value for name, value in job.options if name not in _NOT_INPUT}
    if frame is not None:
        options["table"] = frame
    return {
        name: checksum
        for option, value in options.items()
        for name, checksum in _checksums(option, value, job)
    }


def _checksums(name: str, value: Any, job: Job) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _checksums(f"{name}/{key}", item, job)
    elif isinstance(value, pd.DataFrame):
        text = as_text(value)
        rows = pd.util.hash_pandas_object(text, index=False).to_numpy()
        yield name, hashlib.sha256(repr([*text]).encode() + rows.tobytes()).hexdigest()
    elif isinstance(value, Path):
        yield from _path_checksums(name, value, job)
    elif hasattr(value, "chains"):
        yield name, text_checksum(repr(value.chains))


def _path_checksums(name: str, path: Path, job: Job) -> list[tuple[str, str | None]]:
    try:
        if not path.is_dir():
            return [(name, file_checksum(path) if path.is_file() else None)]
        files = _hierarchy_files(path, job) if name == "hierarchies" else data_set_files(path)[0]
        return [
            (f"{name}/{file.relative_to(path).as_posix()}", file_checksum(file))
            for file in sorted(files)
            if file.is_file()
        ]
    except (OSError, ValueError, InputError):  # The reader will say what is wrong with it.
        return [(name, None)]


def _hierarchy_files(folder: Path, job: Job) -> list[Path]:
    """The folder may hold anything else too, such as a log that grows."""
    endings = tuple(
        folded(file_stem(folded(column))) + suffix
        for column in job.needs.named
        for suffix in SUFFIXES
    )
    return [file for file in folder.iterdir() if folded(file.name).endswith(endings)]
