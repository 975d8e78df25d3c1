"""From what is known of a column and the values that it holds, to the schema that a run uses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables.coded import Coded
from anonopt.tables.columns import a_few
from anonopt.tables.schema import moments
from anonopt.tables.schema.amounts import amounts
from anonopt.tables.schema.column import SCALES, UNKNOWN, ColumnSchema, Schema
from anonopt.tables.schema.guessing import (
    MOST_LEVELS,
    Tally,
    ask_format,
    guess,
    is_gap_word,
    unclear_mark,
)
from anonopt.tables.schema.notes import kind_in_words
from anonopt.tables.values import NUMBER, is_missing, matches, strings


def settle(name: str, known: ColumnSchema, tally: Tally, *, private: bool = False) -> ColumnSchema:
    """The column's schema.

    With `private`, the values may cause a refusal, but never change the schema.
    """
    if private and known.source("day_first") == "guess":  # It was a guess about another table.
        known = known.without("day_first")
    if known.day_first is None:
        known = known.updated("job", day_first=moments.day_comes_first(known.date_format))
    if known.kind is None and known.order:
        known = known.updated(known.source("order") or "job", kind="ordered")
    if known.codes:  # The 99 behind `Refused` is no place on the scale.
        kept = compress(known.codes.items(), ~is_gap_word(known.codes))
        known = known.model_copy(update={"codes": dict(kept)})
    tails = {end: text for end in ("bottom", "top") if (text := getattr(known, end)) is not None}
    known = known.model_copy(update=dict.fromkeys(tails))  # Until they are spelt plainly.
    tally = tally.where(~is_missing(tally.values))
    if known.decimal and not private and matches(tally.values, NUMBER).all():
        known = known.without("decimal")  # The reader has applied it to such a column already.
    tally = tally.where(~known.is_gap(tally.values) & ~matches(tally.values, r"\*"))

    column = known if private else guess(name, known, tally)
    is_declared = known.source("kind") == "job"
    if is_declared or tails:
        column.refuse_doubt()
    column = _with_tails(name, column, tails)
    if private:
        column = _refusing_unclear(name, column, tally)
    if column.kind == "ordered" and not column.order and (private or len(tally.values)):
        raise InputError(
            f"The order of {name!r} cannot be told from its values. Give it, lowest first: "
            f"--order {name}=a,b,c. Over {MOST_LEVELS} numbers are better read as numbers."
        )
    if known.kind and not private and (is_declared or column.blanks_strays):
        _check_fit(name, column, tally)
    if column.kind not in ("date", None) and not column.doubt:
        column = column.without("date_format", "day_first")
    return column if column.kind in ("number", None) else column.without("decimal")


def _with_tails(name: str, column: ColumnSchema, tails: dict[str, str]) -> ColumnSchema:
    """With the top and the bottom spelt plainly. If nothing else tells the kind, they do."""
    if not tails:
        return column
    if column.kind is None:
        like = guess(name, ColumnSchema(decimal="."), Tally.of(tails.values()))
        column = column.updated("job", kind=like.kind, unit=like.unit)
    if column.kind not in SCALES:
        raise InputError(
            f"The column {name!r} is read as {column.kind}, so it has no {' or '.join(tails)}. "
            f"If it holds numbers, dates or times, say so: --kind {name}=number."
        )
    # A job's numbers have a decimal point, whatever its table has.
    spelling = column.model_copy(update={"decimal": "."})
    plain = dict(zip(tails, spelling.plain(tails.values()), strict=True))
    for end in (end for end, text in plain.items() if not text):
        example = column.spell({"number": 90, "date": 10_957, "time": 79_200}[column.kind])
        raise InputError(
            f"The {end} of {name!r} is {tails[end]!r}, which is not a {column.kind}. "
            f"Write it like {example}."
        )
    column = column.model_copy(update=plain)
    if column.tails[0] >= column.tails[1]:
        raise InputError(f"The bottom of {name!r} must lie below its top.")
    return column


def _refusing_unclear(name: str, column: ColumnSchema, tally: Tally) -> ColumnSchema:
    """Refuse a cell that only the other rows could explain."""
    if column.kind == "date" and column.day_first is None:
        found = moments.readings(tally.values, column.date_format, column.unit)
        if (unclear := found.unclear | (found.short & found.possible)).any():
            raise InputError(ask_format(name, tally, unclear))
    if column.kind == "number" and column.decimal != ".":
        # The reader has made each bare number plain, so the mark must not be applied again.
        point, comma = (amounts(tally.values, mark).numbers for mark in ".,")
        if (unclear := (np.abs(point - comma) > 0) & ~matches(tally.values, NUMBER)).any():
            raise InputError(unclear_mark(name, tally.example(unclear)))
        return column.without("decimal")
    return column


def _check_fit(name: str, column: ColumnSchema, tally: Tally) -> None:
    stray = column.is_stray(tally.values)
    others = a_few(tally.values.filter(stray).to_pylist())
    if stray.any() and column.source("order") == "job":
        raise InputError(
            f"The order of {name!r} lacks {others}. Name each value in --order {name}=a,b,c (or "
            "a|b|c, if they hold commas), or in --missing."
        )
    if stray.sum() > (~stray).sum() and tally.rows(stray) > tally.rows(~stray):
        raise InputError(
            f"The column {name!r} should hold {kind_in_words(column)}, but most of its values do "
            f"not fit: {others}. Correct them, or name them in --missing."
        )


def guess_column(name: str, cells: Iterable[str], known: ColumnSchema = UNKNOWN) -> ColumnSchema:
    return settle(name, known, Tally.of(cells))


def guess_schema(frame: pd.DataFrame, known: Schema | None = None) -> dict[str, ColumnSchema]:
    """The schema of every column of a frame of text."""
    known = known or {}
    return {n: guess_column(n, frame[n], known.get(n, UNKNOWN)) for n in map(str, frame)}


def read_frame(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The frame with each column that has a schema as `ColumnSchema.read` gives it."""
    return _respelt(frame, {name: own.read for name, own in schema.items() if own.changes_cells})


def with_plain_numbers(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """For those who only compute with numbers: `$1,250.00` becomes `1250.00`, and `>=90` `90`."""

    def plain(column: ColumnSchema, values: pa.Array) -> pa.Array:
        numbers = strings(column.plain(values))
        return pc.if_else(matches(values, NUMBER) | matches(numbers, ""), values, numbers)

    amounts = {name: own for name, own in schema.items() if own.kind == "number"}
    return _respelt(frame, {name: partial(plain, own) for name, own in amounts.items()})


def _respelt(
    frame: pd.DataFrame, spell: Mapping[str, Callable[[pa.Array], pa.Array]]
) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    for name in spell.keys() & set(frame):
        old = Coded.of(frame[name])
        if (new := old.respelt(spell[name](old.values))) is not old:
            is_coded = isinstance(frame[name].dtype, pd.CategoricalDtype)
            changed[name] = new.categorical() if is_coded else new.texts().to_pandas().array
    return changed
