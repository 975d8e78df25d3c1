"""Job files: flat TOML whose keys are the options' own names."""

from __future__ import annotations

import os
import pkgutil
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from anonopt.errors import InputError
from anonopt.runs.job import Job, option_name
from anonopt.runs.stored import FORMAT_VERSION, check_version

MAX_BYTES = 1_000_000
_JOBS = {
    "anonymize": "anonopt.runs.anonymize:AnonymizeJob",
    "front": "anonopt.runs.front:FrontJob",
    "project": "anonopt.runs.project:ProjectJob",
    "network sum": "anonopt.runs.network:SumJob",
    "network histogram": "anonopt.runs.network:HistogramJob",
    "network sgd": "anonopt.runs.network:SgdJob",
}


def job_class(command: str) -> type[Job]:
    if command not in _JOBS:
        raise InputError(f"A job's command is one of {', '.join(_JOBS)}; {command!r} is not.")
    return pkgutil.resolve_name(_JOBS[command])


def read_job(
    path: Path, command: str | None = None, overrides: Mapping[str, Any] | None = None
) -> Job:
    """The job in a file, whose paths are relative to it, with `overrides` in place of its own."""
    options = _read_options(path)
    check_version(options.pop("format_version", FORMAT_VERSION), path)
    stated = str(options.pop("command", command or "anonymize")).strip().lower()
    # A front is an anonymize job with a range for k, so one file serves both.
    if command not in (None, stated) and (command, stated) != ("front", "anonymize"):
        raise InputError(f"{path} is a job for `anonopt {stated}`, not for `anonopt {command}`.")
    kind = job_class(command or stated)
    for name in _path_options(kind) & options.keys():
        options[name] = _anchored(options[name], path.parent)
    try:
        return kind.parse(options | dict(overrides or {}))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def job_text(job: Job) -> str:
    """The job as a file. What was given as a Python object is named in a comment."""
    options: dict[str, Any] = {"format_version": FORMAT_VERSION, "command": job.command}
    in_memory = []
    for name, value in job:
        if value is None or (isinstance(value, tuple | dict) and not value):
            continue
        try:
            options[name] = _storable(value)
        except TypeError:
            in_memory.append(name)
    comments = (f"# {name} was a Python object, which a file cannot hold.\n" for name in in_memory)
    return "".join(comments) + tomli_w.dumps(options)


def _read_options(path: Path) -> dict[str, Any]:
    from anonopt.tables import decode

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is larger than the {MAX_BYTES:,} bytes allowed a job file.")
        content = tomllib.loads(decode(data))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    options = {option_name(key): value for key, value in content.items()}
    if len(options) < len(content):
        raise InputError(f"{path} gives one option twice, in two spellings.")
    return options


def _path_options(kind: type[Job]) -> set[str]:
    def holds_path(annotation: Any) -> bool:
        return annotation is Path or any(map(holds_path, typing.get_args(annotation)))

    return {name for name, field in kind.model_fields.items() if holds_path(field.annotation)}


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _anchored(item, folder) for key, item in value.items()}
    return folder / Path(value).expanduser() if isinstance(value, str) else value


def _storable(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())
    if isinstance(value, tuple | list):
        return [_storable(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _storable(item) for key, item in value.items()}
    if isinstance(value, str | int | float):
        return value
    raise TypeError(type(value))
