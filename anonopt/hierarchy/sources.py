"""Where each column's hierarchy comes from: a folder, a mapping, or a builder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy.builders import build_hierarchy
from anonopt.hierarchy.coverage import covering
from anonopt.hierarchy.files import SUFFIXES, file_stem, from_typed_lines, read_hierarchy
from anonopt.hierarchy.tails import with_tails
from anonopt.hierarchy.tree import Hierarchy, from_lines
from anonopt.tables import encode, find_columns
from anonopt.tables.columns import a_few, folded
from anonopt.tables.frames import cell_text
from anonopt.tables.schema import UNKNOWN, ColumnSchema, Schema


def hierarchies_for(
    frame: pd.DataFrame,
    columns: Sequence[str],
    source: Any,
    *,
    builders: Mapping[str, str] | None = None,
    schema: Schema | None = None,
    weight: np.ndarray | None = None,
    k: int = 1,
) -> dict[str, Hierarchy]:
    """The hierarchies that were supplied or named for these columns, each covering its column.

    `source` is None, a folder, or a mapping from column to a path, a DataFrame, a list of chains
    or a `Hierarchy`. A supplied hierarchy wins over a builder.
    """
    supplied, named = _supplied(frame, columns, source), _by_column(builders or {}, frame)
    found = {}
    for column in columns:
        own = (schema or {}).get(column, UNKNOWN)
        if supplied.get(column) is not None:
            found[column] = _fitted(supplied[column], column, encode(frame[column])[1], own)
        elif column in named:
            values, spec = frame[column], named[column]
            found[column] = build_hierarchy(column, values, spec, schema=own, weight=weight, k=k)
    return found


def public_hierarchies(
    header: Iterable[str], columns: Sequence[str], source: Any
) -> tuple[dict[str, Hierarchy], list[str]]:
    """For differential privacy: those that may count as public, and the columns of the others.

    It is given no rows, since fitting a hierarchy to them would add private values as leaves.
    """
    found = hierarchies_for(pd.DataFrame(columns=list(header), dtype="str"), columns, source)
    public = {column: hierarchy for column, hierarchy in found.items() if not hierarchy.built}
    return public, [column for column in found if column not in public]


def not_public(columns: Sequence[str]) -> str:
    return (
        f"The hierarchies of {a_few(columns)} were made from a table's rows and list its rare "
        "values, so they do not count as public. If that table is public, delete the notes "
        "(*.private) beside their files."
    )


def _supplied(frame: pd.DataFrame, columns: Sequence[str], source: Any) -> Mapping[str, Any]:
    if isinstance(source, str | os.PathLike):
        return _files_in(Path(source), list(frame.columns), columns)
    if source is None or isinstance(source, Mapping):
        return _by_column(source or {}, frame)
    raise InputError("hierarchies must be a folder, or a mapping from column to hierarchy.")


def _by_column(mapping: Mapping[Any, Any], frame: pd.DataFrame) -> dict[str, Any]:
    names = find_columns(mapping, frame)
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"The column {a_few(twice)} is given two hierarchies. Remove one.")
    return dict(zip(names, mapping.values(), strict=True))


def _fitted(given: Any, column: str, values: list[str], schema: ColumnSchema) -> Hierarchy:
    source = f"the hierarchy of {column!r}"
    if isinstance(given, str | os.PathLike):
        hierarchy = read_hierarchy(Path(given), column, set(values))
        return covering(with_tails(hierarchy, schema), values, Path(given).name, schema)
    if isinstance(given, Hierarchy):
        hierarchy = from_lines(column, enumerate(given.chains, 1), source)
        hierarchy = replace(hierarchy, origin=given.origin)
    else:
        hierarchy = from_typed_lines(column, _typed_lines(given, source), source, set(values))
    return covering(with_tails(hierarchy, schema), values, "as given", schema)


def _typed_lines(given: Any, source: str) -> list[tuple[int, list[str]]]:
    if isinstance(given, pd.DataFrame):
        given = given.itertuples(index=False)
    chains: list[Any] = list(given) if isinstance(given, Iterable) else [None]
    if any(isinstance(chain, str) or not isinstance(chain, Iterable) for chain in chains):
        raise InputError(
            f"Give {source} as a path, a DataFrame, or a list of chains such as "
            "[['34', '30-39', '*'], ...]."
        )
    return [(number, [*map(cell_text, chain)]) for number, chain in enumerate(chains, 1)]


def _files_in(folder: Path, known: list[str], columns: Sequence[str]) -> dict[str, Path]:
    """Each column's file. A file belongs to the longest column name that it ends in."""
    try:
        files = sorted(path for path in folder.iterdir() if path.name[0] not in ".~")
    except OSError as error:
        raise InputError(
            f"The hierarchies folder {str(folder)!r} cannot be read: {error.strerror}."
        ) from None
    claims: dict[str, list[tuple[tuple[bool, bool], Path]]] = {}
    for path in files:
        stem = next((path.name[: -len(s)] for s in SUFFIXES if path.name.lower().endswith(s)), "")
        fits = [c for c in known if f"_{folded(stem)}".endswith(f"_{folded(file_stem(c))}")]
        if stem and fits:
            column = max(fits, key=lambda c: (len(c), stem.endswith(c)))
            exactness = (folded(stem) == folded(file_stem(column)), stem.endswith(column))
            claims.setdefault(column, []).append((exactness, path))
    if not claims:
        raise InputError(
            f"No file in {str(folder)!r} is named for a column of the table. Name them like "
            f"{a_few(f'{file_stem(column)}.csv' for column in columns)}."
        )
    return {column: _best_claim(column, claims[column]) for column in columns if column in claims}


def _best_claim(column: str, claims: list[tuple[tuple[bool, bool], Path]]) -> Path:
    best = [path for exactness, path in claims if exactness == max(claims)[0]]
    if len(best) > 1:
        raise InputError(
            f"The files {a_few(path.name for path in best)} could each be the hierarchy of "
            f"{column!r}. Keep one."
        )
    return best[0]
