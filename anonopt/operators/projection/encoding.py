"""From a table's text to standardized numbers, in a form that a plan can store."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_serializer, model_validator

from anonopt.attacks.views import further_values, has_view, with_views
from anonopt.errors import InputError
from anonopt.tables import encode, find_columns, is_missing
from anonopt.tables.columns import a_few, folded
from anonopt.tables.schema import UNKNOWN, ColumnSchema, Schema, Tally, guess_column, settle
from anonopt.tables.values import matches
from anonopt.tables.vectors import MOST_LEVELS, Floats, Rows, common_enough

MOST_WIDTH = 1000
_LARGEST = 1e100
# In standard deviations. Attackers work in single precision, and square what they see.
_FARTHEST = 1e12
_INFINITY = r"[+-]?(?:(?i:inf|infinity)|∞|[0-9.]+[eE]\+?[0-9]{3,})"


class Column(BaseModel):
    """One column's coding. Whatever its width, its coordinates have a total variance of 1.

    A number or a date has one coordinate, and `fill` stands in for a gap. A category has one for
    each of `levels`, and with `other` one more for all the rest.

    `read_as` turns a cell into a number. A version 1 plan has only `date_format` in its place.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    kind: Literal["number", "date", "category"]
    centre: tuple[float, ...] = Field(min_length=1)
    scale: float = Field(gt=0)
    fill: float = 0.0
    levels: tuple[str, ...] = ()
    other: bool = False
    date_format: str | None = None
    read_as: ColumnSchema | None = None

    @model_validator(mode="after")
    def _has_a_centre_for_each_coordinate(self) -> Self:
        if self.width != (len(self.levels) + self.other if self.kind == "category" else 1):
            raise ValueError(f"the coding of {self.name!r} does not have one centre a coordinate")
        return self

    @field_serializer("read_as")
    def _only_what_is_set(self, schema: ColumnSchema | None) -> dict[str, Any] | None:
        return schema.stated() if schema else None

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def known(self) -> ColumnSchema:
        return self.read_as or ColumnSchema(kind=self.kind, date_format=self.date_format)

    def encode(self, values: pd.Series, *, gaps: bool = False, alone: bool = False) -> Floats:
        """With `gaps`, a missing number stays NaN. With `alone`, no row helps to read another."""
        if self.kind == "category":
            raw = _indicators(values, self.levels, self.other)
        else:
            raw = self._quantities(values, alone)[:, None]
            raw = raw if gaps else np.where(np.isnan(raw), self.fill, raw)
        with np.errstate(over="ignore"):
            return np.clip((raw - self.centre) / self.scale, -_FARTHEST, _FARTHEST)

    def _quantities(self, values: pd.Series, alone: bool) -> Floats:
        schema = self.known
        if alone or self.read_as is None:
            schema = settle(self.name, schema, Tally.of(values), private=alone)
        schema.refuse_doubt()
        numbers = _numbers(self.name, values, schema)
        gaps = values[np.isnan(numbers)]
        if not schema.as_typed and len(strays := gaps[schema.is_stray(gaps)].unique()):
            raise InputError(
                f"The column {self.name!r} should hold {self.kind}s, but it has {a_few(strays)}. "
                "Correct those cells, or name them in --missing."
            )
        return numbers


class Encoder:
    """Several columns' codings, side by side."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = tuple(columns)
        self.names = tuple(column.name for column in columns)
        #: For each coordinate, the position of its column.
        self.owners = np.repeat(np.arange(len(columns)), [column.width for column in columns])
        self.width = len(self.owners)

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        names: Sequence[str],
        rows: Rows,
        schema: Schema | None = None,
        optional: Sequence[str] = (),
    ) -> Encoder:
        """Statistics come from `rows` alone. A constant column of `optional` is skipped."""
        columns = []
        for name in names:
            with suppress(*[_ConstantError] if name in optional else []):
                columns.append(
                    fit_column(name, frame[name], rows, (schema or {}).get(name, UNKNOWN))
                )
        if optional and not any(column.name in optional for column in columns):
            raise _constant(optional[0])
        encoder = cls(columns)
        if encoder.width > MOST_WIDTH:
            raise InputError(
                f"The columns come to {encoder.width:,} coordinates once categories are encoded, "
                f"and the limit is {MOST_WIDTH:,}. Use fewer columns."
            )
        return encoder

    def with_views(
        self, frame: pd.DataFrame, records: Floats, rows: Rows, *, thresholds: bool = True
    ) -> tuple[Floats, Rows, Rows]:
        """These columns as secrets, which `records` may tell; each coordinate's column and view."""
        coded, kinds = self.encode(frame, gaps=True), [column.kind for column in self.columns]
        secrets, owners, views = with_views(coded, self.owners, kinds, rows, thresholds=thresholds)
        for place, name in enumerate(find_columns(self.names, frame)):
            column = self.columns[place]
            for codes in _unviewed(column, frame[name], coded[:, self.owners == place], rows):
                further = further_values(
                    codes, records, rows, is_category=column.kind == "category"
                )
                if width := further.shape[1]:
                    secrets = np.hstack([secrets, further])
                    owners = np.r_[owners, [place] * width]
                    views = np.r_[views, [views[-1] + 1] * width]
        return secrets, owners, views

    def encode(self, frame: pd.DataFrame, *, gaps: bool = False, alone: bool = False) -> Floats:
        encoded = np.empty((len(frame), self.width))
        for place, name in enumerate(find_columns(self.names, frame)):
            column, start = self.columns[place], np.searchsorted(self.owners, place)
            encoded[:, start : start + column.width] = column.encode(
                frame[name], gaps=gaps, alone=alone
            )
        return encoded


def _unviewed(column: Column, cells: pd.Series, coded: Floats, rows: Rows) -> Iterator[Rows]:
    """Codes for the values that have no coordinate, and for a date's weekday and month; else -1."""
    if column.kind == "category":
        codes, levels = categories(cells)
        yield np.where(np.isin(levels, column.levels)[codes] | (not column.other), -1, codes)
        return
    numbers = coded.ravel()
    yield np.where(has_view(numbers, rows), -1, pd.factorize(numbers)[0])
    if column.kind == "date":
        days = np.floor(np.nan_to_num(numbers) * column.scale + column.centre[0] + 1e-6).astype(int)
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(int)
        yield from (np.where(np.isnan(numbers), -1, own) for own in (days % 7, months % 12))


def categories(values: pd.Series) -> tuple[Rows, list[str]]:
    """Codes and levels, with letter case and spacing ignored, and every kind of gap as ''."""
    codes, distinct = encode(values)
    gaps = is_missing(distinct)
    plain = ["" if gap else folded(text) for text, gap in zip(distinct, gaps, strict=True)]
    merged, levels = encode(plain)
    return merged[codes].astype(np.intp), levels


def fit_column(
    name: str, values: pd.Series, rows: Rows, schema: ColumnSchema = UNKNOWN, *, strict: bool = True
) -> Column:
    """Unless `strict`, a constant column or one of free text is coded as far as it can be."""
    if schema.kind is None:
        schema = guess_column(name, values, schema)
    if strict:
        schema.refuse_doubt()
    if not schema.has_order or is_missing(values).all():
        return _fit_category(name, values, rows, strict)
    quantities = _numbers(name, values, schema)
    if strict and np.nanmin(quantities) == np.nanmax(quantities):
        raise _constant(name)
    sample = quantities[rows]
    known = sample[~np.isnan(sample)]
    fill = float(np.median(known)) if len(known) else 0.0
    sample = np.where(np.isnan(sample), fill, sample)
    return Column(
        name=name,
        kind="date" if schema.kind == "date" else "number",
        centre=(sample.mean(),),
        scale=(sample.std() if np.ptp(sample) else 0.0) or 1.0,
        fill=fill,
        read_as=schema,
    )


def _fit_category(name: str, values: pd.Series, rows: Rows, strict: bool) -> Column:
    codes, levels = categories(values)
    counts = np.bincount(codes[rows], minlength=len(levels))
    common = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    common = np.sort(common[common_enough(counts[common], len(rows))])
    if strict:
        _check_category(name, values, levels, counts[common].sum() / len(rows))
    other = len(common) < len(levels)
    chosen = tuple(levels[code] for code in common)
    if len(chosen) + other == 2:
        # Two sides need one coordinate.
        chosen, other = chosen[-1:], False
    sample = _indicators(values.iloc[rows], chosen, other)
    return Column(
        name=name,
        kind="category",
        centre=tuple(sample.mean(axis=0)),
        scale=np.sqrt(sample.var(axis=0).sum()) or 1.0,
        levels=chosen,
        other=other,
    )


def _check_category(name: str, values: pd.Series, levels: list[str], covered: float) -> None:
    if len(levels) == 1:
        raise _constant(name)
    if covered < 0.5:
        raise InputError(
            f"The column {name!r} holds only text, with {len(levels):,} different values such as "
            f"{a_few(values.unique()[:3])}, so it is neither numeric nor a category. Leave it out."
        )


def _indicators(values: pd.Series, levels: Sequence[str], other: bool) -> Floats:
    codes, found = categories(values)
    places = {level: place for place, level in enumerate(levels)}
    slots = np.array([places.get(level, len(levels)) for level in found], dtype=np.intp)
    return np.equal.outer(slots[codes], np.arange(len(levels) + other)).astype(float)


def _numbers(name: str, values: pd.Series, schema: ColumnSchema) -> Floats:
    """A stray cell counts as a gap. An infinite one is refused: a gap is filled with the median."""
    for text in compress(schema.strays, matches(schema.strays, _INFINITY)):
        raise InputError(
            f"The column {name!r} holds the infinite value {a_few([text])} in row "
            f"{schema.strays[text] + 1:,}. Replace or blank it."
        )
    numbers = schema.numbers(values)
    assert numbers is not None
    if (overlarge := np.abs(numbers) > _LARGEST).any():
        row = int(overlarge.argmax())
        raise InputError(
            f"The column {name!r} holds {overlarge.sum():,} overlarge value(s), the first "
            f"being {a_few([values.iloc[row]])} in row {row + 1:,}. Replace or blank them."
        )
    return numbers


class _ConstantError(InputError):
    """A column holds one value."""


def _constant(name: str) -> InputError:
    return _ConstantError(
        f"The column {name!r} is constant, so it has nothing to project or to hide. Leave it out."
    )
