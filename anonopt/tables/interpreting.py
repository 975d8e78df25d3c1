"""The one place where a job's columns get their schema, whether in memory or streamed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from anonopt.tables.columns import folded
from anonopt.tables.needs import Needs, Roles
from anonopt.tables.schema import ColumnSchema, Declarations, Schema, Tally, notes_on, settle

#: The kind of a column that is only copied decides nothing private, so these first rows tell it.
GLANCED_ROWS = 100_000


def interpret(
    names: Sequence[str],
    roles: Roles,
    needs: Needs,
    declarations: Declarations,
    stated: Schema,
    tally_of: Callable[[str, int | None], Tally],
) -> tuple[dict[str, ColumnSchema], list[str]]:
    """The schema of each column that is used, and notes for the owner.

    `stated` is what the file says. `tally_of` counts a column's first rows, or with None all.
    """
    known = declarations.over(names, stated, needs.schema, needs.spends_epsilon)
    if needs.untouched:
        return known, []
    computed = {name for role, own in roles.items() if role not in needs.copied for name in own}
    used = {name for own in roles.values() for name in own}
    planned, schema, notes = set(map(folded, needs.schema)), {}, []
    for name, column in known.items():
        if name not in used and folded(name) not in planned:
            continue
        if name in used - computed:
            column = column.model_copy(update={"as_typed": True})
        is_copied = column.as_typed and not column.has_tails
        tally = tally_of(name, GLANCED_ROWS if is_copied else None)
        schema[name] = settle(name, column, tally, private=needs.spends_epsilon)
        if not needs.spends_epsilon and schema[name].blanks_strays:
            texts, _, rows = tally.where(schema[name].is_stray(tally.values))
            strays = dict(zip(texts.to_pylist(), rows.tolist(), strict=True))
            schema[name] = schema[name].model_copy(update={"strays": strays})
        if not is_copied:
            notes += notes_on(name, schema[name], tally)
    return schema, notes


def changing(schema: Schema, needs: Needs) -> Schema:
    """The columns of that table in which reading may change a cell. Most have no stray to blank."""
    if needs.untouched:
        return {}
    return {
        name: own
        for name, own in schema.items()
        if own.changes_cells
        and (own.strays or own.missing or own.has_tails or needs.spends_epsilon)
    }
