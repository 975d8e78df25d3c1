"""From a path or a DataFrame to the Dataset that a method needs."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from anonopt.errors import InputError
from anonopt.options.groups import ReadingOptions, StreamOptions
from anonopt.tables import as_text, find_columns
from anonopt.tables.cellwise import Cellwise
from anonopt.tables.columns import a_few
from anonopt.tables.dataset import Dataset
from anonopt.tables.interpreting import changing, interpret
from anonopt.tables.needs import Needs
from anonopt.tables.reading import LoadedTable, load_every_row, load_frame, load_table
from anonopt.tables.schema import ColumnSchema, Declarations, Tally, read_frame


def load(options: ReadingOptions, needs: Needs, frame: pd.DataFrame | None = None) -> Dataset:
    """Read `frame`, or else the file `options.table`."""
    if isinstance(options, StreamOptions) and (merged := _merged(options, needs, frame)):
        return merged if isinstance(merged, Dataset) else dataset(merged, options, needs)
    return dataset(read_input(options, needs, frame), options, needs)


def read_input(options: ReadingOptions, needs: Needs, frame: pd.DataFrame | None) -> LoadedTable:
    used = None if needs.rest else needs.named
    cellwise = Cellwise(options.decimal, used) if needs.spends_epsilon else None
    if frame is not None and needs.groups_rows and not cellwise:
        return load_frame(frame, options.decimal)
    if frame is not None:
        return load_every_row(frame, options.decimal, cellwise)
    if options.table is None:
        raise InputError("The job names no table.")
    return load_table(options.table, wanted=needs.named, cellwise=cellwise, **options.layout())


def dataset(loaded: LoadedTable, options: ReadingOptions, needs: Needs) -> Dataset:
    frame, notes, stated = loaded.frame, list(loaded.notes), loaded.schema
    if needs.as_named:
        named = list(dict.fromkeys(needs.named))
        spellings = dict(zip(find_columns(named, frame), named, strict=True))
        if len(spellings) < len(named):
            raise InputError(
                "Two of the plan's columns match one of the table's. Spell them exactly."
            )
        frame = frame.rename(columns=spellings)
        stated = {spellings.get(name, name): column for name, column in stated.items()}
    roles, tables = needs.resolve(list(frame)), {}
    schema, own = interpret(
        list(frame),
        roles,
        needs,
        Declarations(**options.declarations()),
        stated,
        lambda name, rows: Tally.of(frame[name].iloc[:rows]),
    )
    notes += own
    for name, (source, shared) in needs.tables.items():
        columns = list(dict.fromkeys(column for role in shared for column in roles[role]))
        try:
            table = _further_table(source, columns, options, notes)
            if name in needs.counted:
                table = table.assign(
                    **{c: _spelt_alike(table[c], frame[c], schema[c]) for c in columns}
                )
            tables[name] = read_frame(table, schema)
        except InputError as error:
            raise InputError(f"The {name} table cannot be used. {error}") from None
    cells = read_frame(frame, changing(schema, needs))
    return Dataset(cells, roles, tables, tuple(notes), needs.spends_epsilon, schema=schema)


def _merged(
    options: StreamOptions, needs: Needs, frame: pd.DataFrame | None
) -> Dataset | LoadedTable | None:
    if frame is not None and options.stream:
        raise InputError("Only a file or a folder can be streamed. Leave out stream.")
    if frame is not None or options.table is None:
        return None
    from anonopt.streaming.reading import read_merged  # Here, because it brings in DuckDB.

    return read_merged(options.table, options, needs)


def _spelt_alike(cells: pd.Series, main: pd.Series, column: ColumnSchema) -> pd.Series:
    """With `34.0` as `34`, if the main table has that. A stray that it lacks is refused."""
    values = cells.unique()
    if new := [own for own in values[column.is_stray(values)] if own not in column.strays]:
        raise InputError(
            f"Its {cells.name!r} holds {a_few(new)}, unlike the main table's values. Spell them "
            "alike, list them in --missing, or declare the column with --kind or --order."
        )
    if column.kind != "number":
        return cells

    def amounts(texts: Sequence[str]) -> dict[str, tuple[Decimal, int]]:
        found = zip(texts, column.plain(texts), column.sides(texts), strict=True)
        return {text: (Decimal(plain), side) for text, plain, side in found if plain}

    known = amounts(main.unique())
    spelling = {amount: text for text, amount in known.items()}
    others = {
        t: spelling[a] for t, a in amounts(values).items() if t not in known and a in spelling
    }
    return cells.map(others).fillna(cells).astype(cells.dtype) if others else cells


def _further_table(
    source: Path | pd.DataFrame, columns: Sequence[str], options: ReadingOptions, notes: list[str]
) -> pd.DataFrame:
    """It is read as the main table is, and spells `columns` as that does."""
    if isinstance(source, Path):
        layout: dict[str, Any] = options.layout() | {"sheet": None}
        loaded = load_table(source, wanted=columns, **layout)
        table = loaded.frame
        notes += loaded.notes
    else:
        table = as_text(source, decimal=options.decimal)
    return table.rename(columns=dict(zip(find_columns(columns, table), columns, strict=True)))
