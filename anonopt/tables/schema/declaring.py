"""Put together what is known of each column before its rows are looked at."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from anonopt.errors import InputError
from anonopt.tables.columns import find_name, folded
from anonopt.tables.schema.column import UNKNOWN, ColumnSchema, Schema
from anonopt.tables.schema.moments import PERIODS


@dataclass(frozen=True)
class Declarations:
    """What a job says: of single columns, as the user typed their names, and of the whole table."""

    columns: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None

    def over(
        self, names: Sequence[str], stated: Schema, planned: Schema, private: bool = False
    ) -> dict[str, ColumnSchema]:
        """For each of a table's columns: the job's word, else the method's, else the file's."""
        declared: dict[str, dict[str, Any]] = {}
        for typed, fields in self.columns.items():
            declared.setdefault(find_name(typed, list(names)), {}).update(fields)
        alike = {folded(name): column for name, column in planned.items()}
        known = {}
        for name in names:
            column = stated.get(name, UNKNOWN)
            if private:  # Its rows have a say in these: pandas makes a column's levels from them.
                column = column.without("kind", "order", "unit")
            column = _under_plan(column, planned.get(name) or alike.get(folded(name), UNKNOWN))
            known[name] = self._under_job(name, column, declared.get(name, {}))
        return known

    def _under_job(self, name: str, column: ColumnSchema, fields: dict[str, Any]) -> ColumnSchema:
        if fields.get("order"):
            fields.setdefault("kind", "ordered")
        if fields.get("kind", column.kind) != column.kind:
            column = column.without("unit", "separator")
            if fields["kind"] != "ordered":
                column = column.without("order")
        if fields.get("missing"):
            fields["missing"] = tuple(dict.fromkeys([*column.missing, *fields["missing"]]))
        elif "missing" in fields:
            column = column.without("missing")
        if fields.setdefault("date_format", self.date_format):
            column = column.without("day_first")
        if fields.get("date_format") != self.date_format:
            fields.setdefault("kind", "date")
        column = column.updated("job", decimal=self.decimal, **fields)
        if column.kind == "date" and column.unit not in PERIODS:
            raise InputError(f"The unit of the dates in {name!r} must be month or quarter.")
        return column


def _under_plan(stated: ColumnSchema, planned: ColumnSchema) -> ColumnSchema:
    """A plan that knows the kind has the last word, but a new file may have new codes."""
    base = stated if planned.kind is None else UNKNOWN
    fields = {name: getattr(planned, name) for name in planned.stated()}
    fields["missing"] = tuple(dict.fromkeys([*planned.missing, *stated.missing]))
    fields["codes"] = {**planned.codes, **stated.codes}
    fields["sources"] = {**base.sources, **planned.sources}
    return base.model_copy(update=fields)


def stored(schema: Schema) -> dict[str, dict[str, Any]]:
    """The schema as a plan holds it."""
    return {name: fields for name, column in schema.items() if (fields := column.stated())}


def restored(content: Any) -> dict[str, ColumnSchema]:
    try:
        return TypeAdapter(dict[str, ColumnSchema]).validate_python(content)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, ["schema", *fault["loc"]]))
        raise InputError(f"The plan is damaged at {place}: {fault['msg']}.") from None
