"""The types of options. Each accepts a flag's text as well as a Python value."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _names(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(",") if name.strip())
    return tuple(str(name) for name in value) if hasattr(value, "__iter__") else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _pairs(value: Any) -> Any:
    """`a=1,b=2`, or a list of `a=...`, as a mapping."""
    if isinstance(value, Mapping):
        return {str(name): item for name, item in value.items()}
    if not isinstance(value, str | list | tuple):
        return value
    terms = [
        str(term).partition("=") for term in (value.split(",") if isinstance(value, str) else value)
    ]
    if not all(equals for _, equals, _ in terms):
        raise ValueError(f"{value!r} should be written as COLUMN=VALUE.")
    return {name.strip(): item.strip() for name, _, item in terms}


def _share(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return value.strip().removesuffix("%").strip() + "e-2"
    return value


def _table(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return Path(value)
    import pandas as pd

    if not isinstance(value, pd.DataFrame):
        raise ValueError(f"A table must be a DataFrame or a path, not {type(value).__name__}.")
    return value


#: Column names: a list, or one string with commas.
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
#: One column's name. In a DataFrame it may be a number.
Name = Annotated[str, BeforeValidator(str)]
#: From 0 to 1, or a percentage such as `5%`.
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
#: A further table: a path, or a DataFrame.
TableSource = Annotated[Path | Any, BeforeValidator(_table)]
#: Put beside a `Literal`, it accepts the words in any letter case.
AnyCase = BeforeValidator(_lower)
#: Put beside a `dict`, it accepts `a=1,b=2`.
ByColumn = BeforeValidator(_pairs)
