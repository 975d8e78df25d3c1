"""A generalization's `plan.json`. It holds all that is needed to use it again, but for the key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.hierarchy.storing import with_marks
from anonopt.hierarchy.tree import MAX_LEVELS, Origin, from_lines
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.options import BY_CLASS
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.models import Requirement, SensitiveModel
from anonopt.tables.needs import Needs
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.schema.declaring import stored

KINDS: dict[str, Literal["tree", "ordered", "set"]] = {
    "hierarchy": "tree",
    "intervals": "ordered",
    "sets": "set",
}


def _encodable(text: str) -> str:
    text.encode()  # JSON can spell half a surrogate pair, which no table can hold.
    return text


Text = Annotated[str, AfterValidator(_encodable)]
Name = Annotated[Text, Field(min_length=1)]
Level = Annotated[int, Field(ge=0, lt=MAX_LEVELS)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def read(cls, content: Any, source: str = "The plan") -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
            raise InputError(f"{source} is damaged{place and f' at {place}'}: {reason}.") from None


class StoredRequirement(Stored):
    k: int = Field(ge=1, le=2**53)
    max_suppression: float = Field(ge=0, le=1)
    models: tuple[Any, ...] = ()
    max_average_risk: float | None = Field(None, gt=0, le=1)
    k_map: int | None = None
    max_risk: dict[str, float] = Field(default_factory=dict)
    delta_presence: tuple[float, float] | None = None

    @field_validator("models")
    @classmethod
    def _as_models(cls, stored: tuple[Any, ...]) -> tuple[SensitiveModel, ...]:
        return tuple(map(_model, stored))


def _model(stored: Any) -> SensitiveModel:
    kinds = {kind.name: kind for kind in SensitiveModel.__subclasses__()}
    if not isinstance(stored, Mapping) or str(stored.get("model")) not in kinds:
        raise ValueError(f"each needs a 'model', one of {', '.join(kinds)}")
    model = TypeAdapter(kinds[stored["model"]]).validate_python(stored)
    for name, value in vars(model).items():
        if type(value) in (int, float) and not (name == "l") <= value < 2**53:
            raise ValueError(f"{name} of {model.name} is out of range")
    return model


class ColumnPlan(Stored):
    """`groups` gives each label with the values that it stands for; `level` is for `levels`.

    safe:    those labels name no value that was rare in the plan's table
    origin:  of the hierarchy. The first plans do not say, so theirs count as built
    """

    labels: Literal["hierarchy", "intervals", "sets"]
    dates: bool = False
    min_level: Level = 0
    max_level: Level | None = None
    weight: float = Field(1.0, ge=0)
    level: Level | None = None
    publish: Literal["mean", "median"] | None = None
    groups: dict[Text, list[Text]] | None = None
    safe: bool = False
    origin: Origin = "built"

    @model_validator(mode="after")
    def _one_label_each(self) -> Self:
        counts = Counter(value for values in (self.groups or {}).values() for value in values)
        if counts and (commonest := counts.most_common(1)[0])[1] > 1:
            raise ValueError(f"the value {commonest[0]!r} is listed twice")
        return self


class StoredPlan(Stored):
    operator: Literal["generalization"]
    recoding: Literal["levels", "cuts", "local", "cells", "clusters"]
    requirement: StoredRequirement
    published: tuple[Text, ...]
    sensitive: tuple[Text, ...] = ()
    target: Name | None = None
    person: Name | None = None
    pseudonyms: tuple[Text, ...] = ()
    key_file: Annotated[Text, Field(pattern=r"^[^\x00]+$")] | None = None
    key_check: Text | None = None
    microaggregate: tuple[Text, ...] = ()
    sample_weight: Name | None = None
    household: Name | None = None
    population_size: int | None = Field(None, ge=1, le=10**12)
    shift_dates: tuple[Text, ...] = ()
    #: With any of those columns, all that are published, in their order.
    layout: tuple[Text, ...] = ()
    schema_: dict[Text, ColumnSchema] | None = Field(None, alias="schema")
    #: A version 1 plan has this, and `dates` in its columns, in place of a schema.
    date_format: Text | None = None
    classifier: Text | None = None
    seed: int = Field(0, ge=0)
    columns: dict[Text, ColumnPlan] = Field(min_length=1)
    hierarchies: dict[Text, list[list[Text]]] = Field(default_factory=dict)
    determined: dict[Text, Annotated[tuple[Text, ...], Field(min_length=1)]] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        models = self.requirement.models
        unchanged = {*self.sensitive, *filter(None, [self.target]), *(m.column for m in models)}
        roles = Counter([*self.columns, *unchanged, *self.pseudonyms])
        published = Counter(self.published)
        for name in (*roles, *published):
            if roles[name] > 1 or published[name] != 1:
                raise ValueError(f"the column {name!r} must have one role, and be published once")
        if self.person in published and self.person not in self.pseudonyms:
            raise ValueError(f"the person column {self.person!r} must not be published as it is")
        remade = Counter(name for names in self.remade.values() for name in names)
        if (remade or self.layout) and sorted(self.layout) != sorted({*remade, *published}):
            raise ValueError("the layout must hold each published column once")
        for name in remade:
            if remade[name] > 1 or name in (*published, self.person):
                raise ValueError(f"the column {name!r} must have one role")
        if self.pseudonyms and not self.key_file:
            raise ValueError("pseudonyms need a key_file")
        trees = [name for name, column in self.columns.items() if column.labels == "hierarchy"]
        trees += [m.column for m in models if vars(m).get("distance") == "hierarchical"]
        for name in (*trees, *self.hierarchies):
            if name not in self.hierarchies or name not in published:
                raise ValueError(f"{name!r} lacks its hierarchy, or has one and is not published")
        return self

    @property
    def needed_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.layout, *self.published, *filter(None, [self.person])]))

    @property
    def remade(self) -> dict[str, tuple[str, ...]]:
        """By role, the columns whose cells are made anew for each release."""
        single = {"sample_weight": self.sample_weight, "household": self.household}
        roles = {role: (name,) for role, name in single.items() if name}
        return roles | ({"shift_dates": self.shift_dates} if self.shift_dates else {})

    def needs(self, key_file: Path | None, more: tuple[str, ...] = ()) -> Needs:
        """What it takes of a table to be used again, with any `more` columns."""
        roles = {"planned": self.needed_columns + more, **self.remade}
        return Needs(
            roles, may_share=[roles], as_named=True, schema=self.read_by, key_file=key_file
        )

    def with_key(self, key_file: Path | None) -> dict[str, Any]:
        """What changes in the plan where another key file is named."""
        if key_file is None:
            return {}
        if not self.pseudonyms:
            raise InputError("The run has no pseudonyms, so it takes no key file.")
        # A key that is still to be made cannot be compared with the plan's.
        check = self.key_check if key_file.exists() else None
        return {"key_file": str(key_file), "key_check": check}

    @property
    def read_by(self) -> dict[str, ColumnSchema]:
        """Version 1 changed no cell, and knew the kind of a column only by its labels."""
        if self.schema_ is not None:
            return self.schema_
        as_typed = ColumnSchema(date_format=self.date_format, as_typed=True)
        schema = dict.fromkeys(self.needed_columns, as_typed)
        for name, column in self.columns.items():
            if column.labels == "sets":
                schema[name] = ColumnSchema(kind="category")
            elif column.labels == "intervals" and column.dates:
                schema[name] = ColumnSchema(kind="date", date_format=self.date_format)
            elif column.labels == "intervals":
                schema[name] = ColumnSchema(kind="number")
        return schema

    def trees(self) -> dict[str, Hierarchy]:
        trees = {
            name: from_lines(name, enumerate(lines, 1), f"the plan's hierarchy of {name!r}")
            for name, lines in self.hierarchies.items()
        }
        for name in trees.keys() & self.columns.keys():
            trees[name] = replace(trees[name], origin=self.columns[name].origin)
        return trees

    def required(self) -> Requirement:
        return Requirement(**dict(self.requirement))


def written_plan(
    problem: Problem,
    recoding: str,
    notes: Mapping[str, Mapping[str, Any]],
    key_check: str | None = None,
) -> dict[str, Any]:
    """`notes` is what the operator adds to each column's entry."""
    classifier = problem.prediction and problem.prediction.classifier
    optional: dict[str, Any] = {
        "sensitive": problem.sensitive,
        "target": problem.target,
        "person": problem.person,
        "pseudonyms": problem.pseudonyms,
        "key_file": problem.key_file and str(Path(problem.key_file).absolute()),
        "key_check": key_check,
        "microaggregate": problem.microaggregated,
        "classifier": classifier if isinstance(classifier, str) else None,
        "seed": problem.seed,
        "shift_dates": problem.shifted,
    }
    remade = [*problem.shifted]
    if survey := problem.survey:
        remade += filter(None, [survey.weight, survey.household])
        optional |= {"sample_weight": survey.weight, "household": survey.household}
        optional["population_size"] = survey.population_size
    if remade:
        optional["layout"] = [n for n in problem.frame if n in (*problem.published, *remade)]
    return {
        "operator": "generalization",
        "recoding": recoding,
        "requirement": problem.requirement.to_json(),
        "published": problem.published,
        **{key: value for key, value in optional.items() if value},
        "columns": {
            column.name: _entry(problem, column, recoding) | dict(notes.get(column.name, {}))
            for column in problem.columns
        },
        "schema": stored(problem.schema),
        "hierarchies": {
            name: with_marks(tree.chains) for name, tree in problem.hierarchies.items()
        },
    }


def _entry(problem: Problem, column: Column, recoding: str) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "labels": next(word for word, kind in KINDS.items() if kind == column.kind),
        "min_level": column.floor,
        "origin": column.hierarchy and column.hierarchy.origin,
        "publish": problem.averages.get(column.name),
    }
    entry = {key: value for key, value in entry.items() if value}
    if recoding in BY_CLASS:  # `pick` labels the classes anew, and may have to widen some.
        if column.kind == "tree" and column.tree and column.ceiling < column.tree.top:
            entry["max_level"] = column.ceiling
        if column.weight != 1:
            entry["weight"] = column.weight
    return entry
