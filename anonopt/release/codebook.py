"""`release/datapackage.json`: the codebook, as a Frictionless Data Package.

It is published, so it is made of the published cells, the job's declarations and the supplied
hierarchies. A guessed schema may list private values, and never gets in as it is.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy, set_label
from anonopt.hierarchy.labels import ROOT
from anonopt.options.groups import OutputOptions
from anonopt.privacy.claims import KeyedPseudonyms
from anonopt.privacy.surveys.claims import CalibratedWeights, WholeHouseholds
from anonopt.privacy.surveys.shifted_dates import ShiftedDates
from anonopt.release import cell_types
from anonopt.release.meanings import Glossary, Meaning
from anonopt.release.release import Release, speaks_of_epsilon
from anonopt.release.short_names import ShortNames, class_claims
from anonopt.storage.checksums import file_checksum
from anonopt.storage.stored import read_json
from anonopt.tables import encode
from anonopt.tables.coded import Coded
from anonopt.tables.dataset import Dataset
from anonopt.tables.schema import UNKNOWN, ColumnSchema
from anonopt.tables.values import NUMBER, is_missing, matches, strings
from anonopt.tables.writing import guard, unguard

CODEBOOK = "datapackage.json"
#: The parts of a column's schema that say how to read a cell, and quote none.
READING = ("kind", "unit", "date_format", "day_first", "decimal", "separator")
_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


@dataclass
class Entry:
    """What is known of one published column, from the cells that were added so far.

    has_labels:  its cells may be labels
    keeps_apart: a privacy model counts its values, so no two of them may become one
    short_names: as in `ShortNames`
    not_before:  the columns whose date is in no row later than its own
    format:      the file's; with `typed`, its cells have real types and nulls
    types:       those that fit all its known values, or None before there are any
    """

    name: str
    column: ColumnSchema = UNKNOWN
    description: str | None = None
    has_labels: bool = False
    keeps_apart: bool = False
    hierarchy: Hierarchy | None = None
    short_names: Mapping[str, str] = field(default_factory=dict)
    not_before: Sequence[str] = ()
    format: str = "csv"
    typed: bool = False
    types: set[str] | None = None
    all_numerals: bool = True
    markers: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)

    def add(self, cells: Coded) -> None:
        gaps, column = is_missing(cells.values), self.column
        known = cells.values.filter(~gaps)
        self.markers.update(cells.values.filter(gaps).to_pylist())
        if not len(known):
            return
        if self.format != "csv":
            self.all_numerals &= bool(matches(known, f"{NUMBER}|-?inf").all())
        if self.typed:
            types = cell_types.real_types(known, column, self.format == "xlsx")
        else:
            types = cell_types.text_types(known, column)
            # Table Schema's datetime has a T, and is not how anonopt spells one.
            types.discard("datetime")
        self.types = types if self.types is None else self.types & types
        if self.has_labels or self.keeps_apart or column.order:
            self.values.update(known.to_pylist())
        elif column.is_scale and types == {"string"}:
            words = known.filter(~matches(known, NUMBER))
            is_coded = np.array(pc.is_in(words, strings(column.codes)), dtype=bool)
            self.values.update(words.filter((column.sides(words) != 0) | is_coded).to_pylist())

    @property
    def type(self) -> str:
        name = cell_types.narrowest(self.types or {"string"})
        if self.typed and self.keeps_apart and name != "string":
            plain = cell_types.plain_values(strings(self.values), self.column)
            if len(plain.cast(_comparable(name)).unique()) < len(self.values):
                return "string"
        return name

    def field(self) -> dict[str, Any]:
        """The column's entry. Names and labels are spelt as in the file, guard included."""
        column, cells = self.column, encode(self.values)[1]
        meanings = self._meanings(cells)
        named = {*cells, *(value for own in meanings.values() for value in own.get("values", ()))}
        is_public = column.source("order") == "job"
        entry = {
            "name": guard([self.name])[0].as_py(),
            "type": self._declared_type(),
            "title": column.label,
            "description": self.description,
            "missingValues": [""] if self.typed else sorted({"", *self.markers}),
            **{key: getattr(column, key) for key in READING},
            "order": [level for level in column.order if is_public or level in named],
            "codes": {label: code for label, code in column.codes.items() if label in named},
            "top": column.top,
            "bottom": column.bottom,
            "notBefore": guard(self.not_before).to_pylist(),
            "labels": dict(zip(guard(meanings).to_pylist(), meanings.values(), strict=True)),
        }
        return {key: value for key, value in entry.items() if value not in (None, [], {})}

    def _declared_type(self) -> str:
        """The type as a Frictionless reader meets it."""
        name = self.type
        if self.format == "parquet" and name == "integer" and self.markers:
            return "number"  # It reads through pandas, where a null makes floats of the column.
        if self.format != "csv" and not self.typed and name == "string" and self.all_numerals:
            return "any"  # Without `typed`, such cells may be stored as numbers or as text.
        return name

    def _meanings(self, cells: list[str]) -> dict[str, Meaning]:
        if not self.has_labels and not self.column.is_scale:
            return {}
        if not self.has_labels:
            cells = [
                cell for cell, side in zip(cells, self.column.sides(cells), strict=True) if side
            ]
        long = [self.short_names.get(cell, cell) for cell in cells]
        meanings = Glossary(self.column, self.hierarchy).meanings(long)
        for cell in self.short_names.keys() & set(cells):
            meanings[self.short_names[cell]] = _listed(self.short_names[cell])
        return {
            cell: meanings[text] for cell, text in zip(cells, long, strict=True) if text in meanings
        }


def _comparable(name: str) -> Any:
    return cell_types.ARROW_TYPES["string" if name == "time" else name]


def _listed(label: str) -> Meaning:
    return {"short": True, **Glossary(ColumnSchema(kind="category")).meanings([label])[label]}


def _public(column: ColumnSchema, under_epsilon: bool) -> ColumnSchema:
    """Under ε only the job is public: even a file's types may have come from its rows."""
    if not under_epsilon:
        return column
    declared = (name for name, source in column.sources.items() if source == "job")
    return UNKNOWN.updated("job", **{name: getattr(column, name) for name in declared})


def is_typed(options: OutputOptions) -> bool:
    """CSV has no types to write."""
    return options.typed and options.format != "csv"


def _entries(
    release: Release, names: Sequence[str], data: Dataset, format: str, typed: bool
) -> list[Entry]:
    # A joint release's one claim holds the release of its labels.
    inner = (claim.generalized for claim in release.claims if hasattr(claim, "generalized"))
    generalized = next(inner, release)
    claims = class_claims(generalized)
    averaged = {name for claim in claims for name in claim.averages}
    averaged |= {name for claim in claims for own in claim.blocks for name in own.columns}
    labelled = {name for claim in claims for name in claim.qi} - averaged
    if not claims and release.guarantee.kind == "syntactic":
        labelled = set(release.guarantee.covers)
    counted = {model.column for claim in claims for model in claim.requirement.models}
    trees = {name: tree for claim in claims for name, tree in claim.hierarchies.items()}
    under_epsilon = speaks_of_epsilon(release, data)
    columns = {name: _public(own, under_epsilon) for name, own in data.schema.items()}
    for name in averaged & columns.keys():  # An average is spelt plainly, whatever the input was.
        own = columns[name]
        columns[name] = ColumnSchema(kind=own.kind, unit=own.unit, label=own.label)
    for claim in release.claims:
        if isinstance(claim, KeyedPseudonyms):
            columns |= dict.fromkeys(claim.columns, ColumnSchema(kind="code"))
        elif isinstance(claim, CalibratedWeights | WholeHouseholds):
            columns[claim.column] = ColumnSchema(kind="number")
        elif isinstance(claim, ShiftedDates):
            for name in claim.columns:
                columns[name] = ColumnSchema(kind="date", label=columns[name].label)
    return [
        Entry(
            name,
            columns.get(name, UNKNOWN),
            release.columns.get(name),
            has_labels=name in labelled,
            keeps_apart=name in counted,
            hierarchy=trees.get(name),
            short_names=release.short_names.get(name, {}),
            not_before=[early for early, late in generalized.date_order if late == name],
            format=format,
            typed=typed,
        )
        for name in names
    ]


@dataclass
class Codebook:
    """`has_blank_rows`: some published row has no known value at all."""

    columns: list[Entry]
    rows: int = 0
    has_blank_rows: bool = False

    @classmethod
    def empty(
        cls, release: Release, names: Sequence[str], data: Dataset, options: OutputOptions
    ) -> Codebook:
        return cls(_entries(release, names, data, options.format, is_typed(options)))

    def add(self, stretch: Sequence[Coded]) -> None:
        self.rows += len(stretch[0].codes)
        blank = np.ones(len(stretch[0].codes), bool)
        for entry, cells in zip(self.columns, stretch, strict=True):
            entry.add(cells)
            blank &= is_missing(cells.values)[cells.codes]
        self.has_blank_rows |= bool(blank.any())

    def package(self, file: Path, release: Release, removed: int | None) -> dict[str, Any]:
        kind, fields = file.suffix[1:], [entry.field() for entry in self.columns]
        resource: dict[str, Any] = {
            "name": "table",
            "type": "table",
            "path": file.name,
            "format": kind,
            "mediatype": _MEDIA_TYPES[kind],
            "hash": f"sha256:{file_checksum(file)}",
            "schema": {"fields": fields},
        }
        if kind == "csv":
            dialect = {"csv": {"delimiter": ",", "skipInitialSpace": False}}
            resource |= {"encoding": "utf-8", "dialect": dialect}
        # Frictionless takes a row with no known value for a fault. In a text file, one column
        # can keep its markers as text; a typed file's rows of nulls can only be passed over.
        if self.has_blank_rows and (self.columns[0].typed or kind == "xlsx"):
            resource["dialect"] = {"skipBlankRows": True}
        if self.has_blank_rows and not self.columns[0].typed:
            first = fields[0]
            first |= {"type": "any", "missingValues": [], "missingMarkers": first["missingValues"]}
        return {
            "name": "release",
            "description": release.guarantee.statement,
            "rowsPublished": self.rows,
            "rowsRemoved": removed,
            "artificial": release.artificial,
            "resources": [resource],
        }


def fields_of(package: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Each column's entry, by its name without the guard."""
    fields = package["resources"][0]["schema"]["fields"]
    return dict(zip(unguard(own["name"] for own in fields).to_pylist(), fields, strict=True))


def short_names_beside(table: Path) -> ShortNames:
    """Those of the codebook in the table's folder, if there is one."""
    if not (path := table.parent / CODEBOOK).is_file():
        return {}
    try:
        return short_names_in(read_json(path))
    except (InputError, LookupError, TypeError):  # Another program's package has no such names.
        return {}


def short_names_in(package: Mapping[str, Any]) -> ShortNames:
    """The sets behind the short names, as a recipient would read them."""
    names = {
        column: {
            name: set_label([*meaning["values"], *([ROOT] if meaning.get("unnamed") else [])])
            for name, meaning in entry.get("labels", {}).items()
            if meaning.get("short")
        }
        for column, entry in fields_of(package).items()
    }
    return {column: own for column, own in names.items() if own}
