"""The JSON files of a run folder: how they are written, and how their version is checked."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from anonopt.errors import InputError

FORMAT_VERSION = 1
#: Of plan.json and front.json. Version 2 holds the schema, whose tops version 1 would not enforce.
PLAN_VERSION = 2
_ENCODE = json.JSONEncoder(ensure_ascii=False).encode


def plain(value: Any) -> Any:
    """The same value in JSON's own types. JSON has no NaN or infinity, so those become None."""
    if type(value) is str:
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(content: Mapping[str, Any], version: int = FORMAT_VERSION) -> str:
    return _indented({"format_version": version, **plain(content)}, "\n") + "\n"


def _indented(value: Any, newline: str) -> str:
    """Like `indent=2`, but a list of plain values, such as a hierarchy's line, is one line."""
    inner = newline + "  "
    if isinstance(value, dict) and value:
        items = (f"{_ENCODE(key)}: {_indented(item, inner)}" for key, item in value.items())
        return "{" + inner + f",{inner}".join(items) + newline + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return "[" + inner + f",{inner}".join(_indented(i, inner) for i in value) + newline + "]"
    return _ENCODE(value)


def read_json(path: Path, newest: int = FORMAT_VERSION) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it does not hold a JSON object.")
    check_version(content.pop("format_version", None), path, newest)
    return content


def check_version(version: Any, path: Path, newest: int = FORMAT_VERSION) -> None:
    if str(version) not in map(str, range(1, newest + 1)):
        raise InputError(
            f"{path} has format_version {version!r}, and this anonopt reads up to {newest}. "
            "If a newer anonopt wrote it, upgrade."
        )
