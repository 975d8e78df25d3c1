"""What a job declares of its columns: by flags such as `--top age=90`, or in `[schema.COL]`."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import model_validator

from anonopt.options.base import Options, option, option_name

KINDS = ("number", "date", "time", "ordered", "category", "code", "text")
_FLAGS = ("kind", "order", "missing", "top", "bottom")
_KEYS = (*_FLAGS, "unit", "label", "date_format")
_LISTS = ("order", "missing")
_NEXT_COLUMN = re.compile(r",(?=[^,=<>]+=)")


class SchemaOptions(Options):
    """The flags are folded into `schema_`, so a stored job has one table for each column."""

    kind: Any = option(
        None, f"What a column holds: {', '.join(KINDS)}.", "COL=KIND", repeated=True, rare=True
    )
    order: Any = option(
        None, "A column's values, lowest first.", "COL=a,b,c", repeated=True, rare=True
    )
    missing: Any = option(
        None, "Codes that stand for no value.", "COL=999,-9", repeated=True, rare=True
    )
    top: Any = option(
        None, "Values from this one on become >=90.", "COL=90", repeated=True, rare=True
    )
    bottom: Any = option(
        None, "Values below this one become <18.", "COL=18", repeated=True, rare=True
    )
    schema_: dict[str, dict[str, Any]] = option({}, "For each column, the above by name.")

    @model_validator(mode="before")
    @classmethod
    def _folded(cls, given: dict[str, Any]) -> dict[str, Any]:
        tables = given.get("schema_", {})
        if not isinstance(tables, Mapping) or not all(
            isinstance(table, Mapping) for table in tables.values()
        ):
            raise ValueError('schema needs a table for each column: [schema.age] kind = "number".')
        schema = {
            str(column): {
                option_name(key): _checked(str(column), option_name(key), value)
                for key, value in table.items()
                if value is not None
            }
            for column, table in tables.items()
        }
        for flag in _FLAGS:
            for column, value in _by_column(flag, given.get(flag)).items():
                schema.setdefault(column, {})[flag] = value
        return {key: own for key, own in given.items() if key not in _FLAGS} | {"schema_": schema}

    def schema_flags(self) -> list[str] | None:
        """The same as words to type; None if it says more than flags can."""
        words = []
        for column, table in self.schema_.items():
            for key, value in table.items():
                if key not in _FLAGS:
                    return None
                if key in _LISTS:
                    value = ",".join('"{}"'.format(text.replace('"', '""')) for text in value)
                words += [f"--{key}", f"{column}={value}"]
        return words


def _by_column(flag: str, given: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for column, text in _pairs(flag, given):
        value = _checked(column, flag, text)
        if flag == "missing":
            value = found.get(column, ()) + value
        elif found.get(column, value) != value:
            raise ValueError(f"{flag} is given twice for the column {column!r}.")
        found[column] = value
    return found


def _pairs(flag: str, given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from ((str(column), value) for column, value in given.items())
    elif given is not None:
        for use in given if isinstance(given, list | tuple) else [given]:
            for term in _NEXT_COLUMN.split(str(use)):
                column, equals, value = term.partition("=")
                if not (equals and column.strip() and value.strip()):
                    raise ValueError(f"{flag} is {use!r}, but should be written as COLUMN=VALUE.")
                yield column.strip(), value


def _checked(column: str, key: str, value: Any) -> str | tuple[str, ...]:
    if key not in _KEYS:
        raise ValueError(f"The schema of {column!r} has no {key!r}. Use {', '.join(_KEYS)}.")
    if key in _LISTS:
        texts = tuple(_text(item) for item in _listed(value))
        if key == "order" and len(set(texts)) < len(texts):
            raise ValueError(
                f"The order of {column!r} names a value twice. If its values hold commas, set "
                "them apart with |."
            )
        return texts
    if key == "kind" and _text(value).lower() not in KINDS:
        raise ValueError(f"The kind of {column!r} is {value!r}. Use one of {', '.join(KINDS)}.")
    return _text(value).lower() if key == "kind" else _text(value)


def _listed(value: Any) -> Iterable[Any]:
    """Values that hold commas may be quoted, or set apart with `|`."""
    if not isinstance(value, str):
        return value if isinstance(value, Iterable) else [value]
    mark = "|" if "|" in value and not value.startswith('"') else ","
    [items] = csv.reader([" ".join(value.splitlines())], delimiter=mark, skipinitialspace=True)
    return filter(str.strip, items)


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
