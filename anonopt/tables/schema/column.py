"""One column's schema, and how it reads a cell. No cell helps to read another."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict, Field, model_validator

from anonopt.errors import InputError
from anonopt.tables.schema import moments
from anonopt.tables.schema.amounts import CURRENCY, amounts, spell_number, without_exponent
from anonopt.tables.values import folded_values, is_missing, matches, strings

Kind = Literal["number", "date", "time", "ordered", "category", "code", "text"]
Source = Literal["job", "file", "guess"]
#: The kinds whose values lie on a scale, and so have intervals, means, a top and a bottom.
SCALES = ("number", "date", "time")


class Doubt(NamedTuple):
    """Why a column that seems to be of a kind cannot be read as one, and what to do about it."""

    kind: Kind
    message: str


class ColumnSchema(BaseModel):
    """
    kind:       None where nothing is known, as for an undeclared column under differential privacy
    order:      an ordered column's levels, lowest first, or a category's declared values
    missing:    the codes that stand for no value, beside the usual markers
    unit:       such as `$` or `kg`; for dates `month` or `quarter`, and None for days
    top:        values from this one on are read as `>=top`, and those below `bottom` as `<bottom`
    codes:      the number behind each value label
    separator:  what stands between the items, in a column of lists
    as_typed:   stray cells stay as they are, as they do in a column that is only copied
    strays:     those that were blanked in this table, each with its first row. Never stored
    sources:    where each of the other fields came from
    doubt:      set on a column that is read as text for now. It quotes a cell, and is never stored
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: Kind | None = None
    order: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    unit: str | None = None
    label: str | None = None
    top: str | None = None
    bottom: str | None = None
    codes: Mapping[str, float] = Field(default_factory=dict)
    date_format: str | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    separator: Literal[",", ";", "|"] | None = None
    as_typed: bool = False
    sources: Mapping[str, Source] = Field(default_factory=dict)
    strays: Mapping[str, int] = Field(default_factory=dict, exclude=True)
    doubt: Doubt | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _has_a_known_period(self) -> Self:
        if self.kind == "date" and self.unit not in moments.PERIODS:
            raise ValueError("the unit of a date must be month or quarter, or be left out")
        return self

    @property
    def public_values(self) -> tuple[str, ...]:
        """Those that the job names. A file's levels may have been made from its rows."""
        return self.order if self.source("order") == "job" else ()

    def source(self, field: str) -> Source | None:
        return self.sources.get(field)

    def stated(self) -> dict[str, Any]:
        """The fields that are set, as a plan stores them."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def updated(self, source: Source, **fields: Any) -> ColumnSchema:
        """With those of these fields that have a value."""
        given = {name: value for name, value in fields.items() if value not in (None, (), {})}
        sources = {**self.sources, **dict.fromkeys(given, source)}
        return self.model_copy(update={**given, "sources": sources})

    def without(self, *fields: str) -> ColumnSchema:
        sources = {name: source for name, source in self.sources.items() if name not in fields}
        unset = {name: getattr(UNKNOWN, name) for name in fields}
        return self.model_copy(update={**unset, "sources": sources})

    @property
    def is_scale(self) -> bool:
        return self.kind in SCALES

    @property
    def has_order(self) -> bool:
        return self.is_scale or self.kind == "ordered"

    @property
    def has_tails(self) -> bool:
        return self.top is not None or self.bottom is not None

    @property
    def blanks_strays(self) -> bool:
        """Beside a top, `ninety-seven` cannot stay even in a column that is only copied."""
        return self.has_order and (self.has_tails or not self.as_typed)

    @property
    def changes_cells(self) -> bool:
        return bool(self.missing) or self.blanks_strays

    @property
    def tails(self) -> np.ndarray:
        """The bottom and the top as numbers, NaN where there is none."""
        return np.array([self.point(end) if end else np.nan for end in (self.bottom, self.top)])

    def refuse_doubt(self) -> None:
        if self.doubt:
            raise InputError(self.doubt.message)

    def numbers(self, values: Iterable[str]) -> np.ndarray | None:
        """Each value's number, day since 1970, second of the day or level; NaN if it has none.

        An open-ended value lies one float step beyond its end, so that `90+` sorts after `90`.
        """
        if not self.has_order:
            return None
        ends, sides = self.ends(values)
        return np.where(sides == 0, ends, np.nextafter(ends, np.where(sides > 0, np.inf, -np.inf)))

    def sides(self, values: Iterable[str]) -> np.ndarray:
        """-1 for a value such as `<0.5`, 1 for one such as `90+`, and otherwise 0."""
        return self.ends(values)[1]

    def ends(self, values: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
        """The number that each value names, and its open side."""
        coded = strings(values).dictionary_encode()
        ends, sides = self._ends(coded.dictionary)
        rows = coded.indices.to_numpy()
        return ends[rows], np.where(np.isnan(ends), 0, sides).astype(np.int8)[rows]

    def _ends(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        if self.kind == "number":
            found = amounts(texts, self.decimal)
            ends = np.where(self._is_own_unit(found.unit), found.numbers, np.nan)
            if self.decimal == ",":  # A folded tail has a decimal point, as the job had.
                tails = strings([f"<{self.bottom}", f">={self.top}"])
                folded = _looked_up(texts, tails, self.tails)
                ends = np.where(np.isnan(folded), ends, folded)
            if self.codes:
                labelled = _looked_up(texts, strings(self.codes), [*self.codes.values()])
                # `90+` keeps its own meaning, and is not the 97 that a file may code it as.
                ends = np.where(np.isnan(ends), labelled, ends)
            return ends, found.side
        if not self.is_scale:
            return self._levels(texts), np.zeros(len(texts), np.int8)
        sides = matches(texts, "(?s)>.*").astype(np.int8) - matches(texts, "(?s)<.*")
        if sides.any():
            texts = pc.replace_substring_regex(texts, "^[<>]=? ?", "")
        if self.kind == "time":
            return moments.seconds(texts), sides
        return moments.readings(texts, self.date_format, self.unit).days(self.day_first), sides

    def _is_own_unit(self, units: pa.Array) -> np.ndarray:
        coded = units.dictionary_encode()
        if self.unit is None:
            fits = matches(coded.dictionary, f"|%|year|yr|{CURRENCY}")
        else:
            own = folded_values(["", self.unit, self.unit.removesuffix("s")])
            fits = np.array(pc.is_in(folded_values(coded.dictionary), own), dtype=bool)
        return fits[coded.indices.to_numpy()]

    def _levels(self, texts: pa.Array) -> np.ndarray:
        levels, places = strings(self.order), np.arange(len(self.order))
        exact = _looked_up(texts, levels, places)
        alike = _looked_up(folded_values(texts), folded_values(levels), places)
        return np.where(np.isnan(exact), alike, exact)

    def plain(self, values: Iterable[str]) -> list[str]:
        """Each value as the end of an interval spells it; blank if it has no number."""
        texts = strings(values)
        ends = self.ends(texts)[0]
        known, plain = np.flatnonzero(~np.isnan(ends)), np.full(len(texts), "", dtype=object)
        if self.kind == "date":
            plain[known] = moments.spell_days(ends[known], self.unit)
        elif self.kind == "number":
            # Not by way of floats, which hold only 15 digits.
            digits = amounts(texts.take(known), self.decimal).plain.to_pylist()
            pairs = zip(digits, ends[known].tolist(), strict=True)
            plain[known] = [without_exponent(text) or spell_number(end) for text, end in pairs]
        else:
            plain[known] = [self.spell(end) for end in ends[known].tolist()]
        return plain.tolist()

    def most_decimals(self, values: Iterable[str]) -> int:
        """How many decimals the longest of a column of numbers has, when spelt plainly."""
        texts = strings(values)
        if self.decimal != ",":  # Most are plain already, and a million take seconds to spell.
            is_plain = matches(texts, r"-?[0-9]{1,15}(?:\.[0-9]{1,15})?")
            texts = pa.concat_arrays(
                [texts.filter(is_plain), strings(self.plain(texts.filter(~is_plain)))]
            )
        else:
            texts = strings(self.plain(texts))
        fractions = pc.replace_substring_regex(texts, r"^[^.]*\.?", "")
        return pc.max(pc.utf8_length(fractions)).as_py() or 0

    def spell(self, number: float) -> str:
        """Any point of the column's scale, as the end of an interval spells it."""
        if self.kind == "date":
            return moments.spell_days(np.array([round(number, 6)]), self.unit)[0]
        if self.kind == "time":
            return moments.spell_time(number)
        return self.order[round(number)] if self.kind == "ordered" else spell_number(number)

    def point(self, plain: str) -> float:
        """The reverse of `spell`. It raises ValueError for any other text."""
        if self.kind == "date":
            return moments.day_of(plain)
        return moments.second_of(plain) if self.kind == "time" else float(plain)

    def is_gap(self, values: Iterable[str]) -> np.ndarray:
        """Which values are a missing marker, or one of the column's missing codes."""
        texts = strings(values)
        return is_missing(texts) | self._is_coded_missing(texts)

    def _is_coded_missing(self, texts: pa.Array) -> np.ndarray:
        if not self.missing:
            return np.zeros(len(texts), dtype=bool)
        codes = strings(self.missing)
        found = np.array(pc.is_in(folded_values(texts), folded_values(codes)), dtype=bool)
        if self.kind != "code":  # Elsewhere -9.0 is -9, and so is a value label for it.
            as_numbers = ColumnSchema(kind="number", codes=self.codes, decimal=self.decimal)
            scale = self if self.is_scale else as_numbers
            found |= np.isin(np.asarray(scale.numbers(texts)), np.asarray(scale.numbers(codes)))
        return found

    def is_stray(self, values: Iterable[str]) -> np.ndarray:
        """Which values are neither of the column's kind nor missing. A `*` hides a value."""
        texts = strings(values)
        if (numbers := self.numbers(texts)) is None:
            return np.zeros(len(texts), dtype=bool)
        stray = np.isnan(numbers)
        others = texts.filter(stray)
        stray[stray] = ~self.is_gap(others) & ~matches(others, r"\*")
        return stray

    def read(self, values: Iterable[str]) -> pa.Array:
        """The cells as a run sees them: missing codes and strays blank, and the tails folded."""
        coded = strings(values).dictionary_encode()
        texts = coded.dictionary
        read, blank = texts, self._is_coded_missing(texts)
        if self.blanks_strays:
            blank |= self.is_stray(texts)
        if self.has_tails:
            ends, sides = self.ends(texts)
            bottom, top = self.tails
            read = pc.if_else((ends >= top) & (sides >= 0), f">={self.top}", read)
            read = pc.if_else((ends < bottom) & (sides <= 0), f"<{self.bottom}", read)
            # `<100` may or may not be above a top of 90, so nothing true is left to say.
            blank |= ((ends > top) & (sides < 0)) | ((ends < bottom) & (sides > 0))
        return strings(pc.if_else(blank, "", read).take(coded.indices))


def _looked_up(texts: pa.Array, keys: pa.Array, numbers: Iterable[float]) -> np.ndarray:
    places = pc.index_in(texts, keys).fill_null(len(keys)).to_numpy()
    return np.array([*numbers, np.nan], dtype=float)[places]


Schema = Mapping[str, ColumnSchema]
UNKNOWN = ColumnSchema()
