"""Job files: flat TOML whose keys are the options' own names."""

from __future__ import annotations

import os
import re
import shlex
import tomllib
import typing
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from anonopt.engine.method import Method
from anonopt.errors import InputError
from anonopt.options.base import Options, option_name
from anonopt.runs.job import Job
from anonopt.storage.stored import FORMAT_VERSION, check_version

MAX_BYTES = 1_000_000
_OBJECTS = "python_objects"


def read_job(
    path: Path,
    method_of: Callable[[str], Method[Any]],
    command: str | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Job:
    """The job in a file, whose paths are relative to it, with `overrides` in place of its own."""
    options, overrides = _read_options(path), dict(overrides or {})
    check_version(options.pop("format_version", FORMAT_VERSION), path)
    stated = str(options.pop("command", command or "anonymize")).strip().lower()
    method = method_of(command or stated)
    if stated not in (method.command, *method.also_reads):
        raise InputError(f"{path} is a job for `anonopt {stated}`, not for `anonopt {command}`.")
    _refuse_lost_objects(options.pop(_OBJECTS, []), overrides.keys() | options.keys(), path)
    for name in _path_options(method.options) & options.keys():
        options[name] = _anchored(options[name], path.parent)
    try:
        return Job.parse(method, options | overrides)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def job_text(job: Job) -> str:
    """The job as a file. Python objects are only named, and the file will not run without them."""
    options, objects = _split(job)
    head = {"format_version": FORMAT_VERSION, "command": job.method.command}
    return tomli_w.dumps(head | ({_OBJECTS: objects} if objects else {}) | options)


def repeating_command(job: Job) -> str | None:
    """What to type in the job's run folder to run it again, if a command can."""
    words = job.method.arguments(job.options)
    if words is None or job.options.table is None or _split(job)[1]:
        return None
    return f"anonopt {job.method.command} {shlex.join(words)}"


def _split(job: Job) -> tuple[dict[str, Any], list[str]]:
    """The options that a file can hold, and the names of those that it cannot."""
    options, objects = {}, []
    for name, value in job.options:
        is_empty = value is None or (isinstance(value, tuple | dict) and not value)
        if is_empty:
            continue
        try:
            options[name.removesuffix("_")] = _storable(value)
        except TypeError:
            # Where plans are scored does not change the result.
            if name != "scheduler":
                objects.append(name)
    return options, objects


def _refuse_lost_objects(names: Any, given: Collection[str], path: Path) -> None:
    listed = names if isinstance(names, list) else [names]
    if lost := [name for name in map(str, listed) if name not in given]:
        raise InputError(
            f"{path} records a job whose {' and '.join(lost)} came from Python, and a file cannot "
            "hold that. Run it from Python again, or give that option in the file or as a flag."
        )


def _read_options(path: Path) -> dict[str, Any]:
    from anonopt.tables import decode

    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path} is larger than the {MAX_BYTES:,} bytes allowed a job file.")
        text = decode(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    lines = re.split(r"\r\n?|\n", text)
    try:
        content = tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.{_hint(error, lines)}") from None
    if _holds_null(content):
        raise InputError(f"{path} holds a null character, which no name or path can have.")
    options = {option_name(key): value for key, value in content.items()}
    if len(options) < len(content):
        raise InputError(f"{path} gives one option twice, in two spellings.")
    return options


def _hint(error: Exception, lines: list[str]) -> str:
    """The line at fault, with the characters spelt out that look like plain spaces and quotes."""
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = lines[int(place[1]) - 1][:100]
    shown = "".join(
        char if char.isascii() or char.isalnum() else ascii(char)[1:-1] for char in line
    )
    path_hint = " Write a path with / or in 'single quotes'." * ("\\" in line)
    return f" The line is `{shown}`.{path_hint}"


def _holds_null(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else ()
    return "\0" in value if isinstance(value, str) else any(map(_holds_null, items))


def _path_options(kind: type[Options]) -> set[str]:
    def holds_path(annotation: Any) -> bool:
        return annotation is Path or any(map(holds_path, typing.get_args(annotation)))

    return {name for name, field in kind.model_fields.items() if holds_path(field.annotation)}


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _anchored(item, folder) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    # Unlike Path's, this leaves a name such as `~$table.xlsx` alone.
    return folder / os.path.expanduser(value)  # noqa: PTH111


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
