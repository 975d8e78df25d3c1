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


def plain(value: Any) -> Any:
    """The same value in JSON's own types. JSON has no NaN or infinity, so those become None."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(content: Mapping[str, Any]) -> str:
    stamped = {"format_version": FORMAT_VERSION, **plain(content)}
    return json.dumps(stamped, indent=2, ensure_ascii=False) + "\n"


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is damaged: it does not hold a JSON object.")
    check_version(content.pop("format_version", None), path)
    return content


def check_version(version: Any, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version!r}, and this anonopt reads {FORMAT_VERSION}. "
            "If a newer anonopt wrote it, upgrade."
        )
