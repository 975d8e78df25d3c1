"""What is public about a column: what the job declares, its hierarchy, and a public table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.operators.synthetic.domain import MOST_NAMES
from anonopt.operators.synthetic.scales import Scale
from anonopt.tables.schema import ColumnSchema, guess_schema
from anonopt.tables.values import strings


@dataclass(frozen=True, eq=False)
class Known:
    """
    source:     where the names or the scale came from, in words
    names:      the categories; with `ranked`, in their order
    scale:      the scale, if its kind and its step are both known
    low, high:  the bounds on the scale's numbers
    """

    schema: ColumnSchema
    source: str | None = None
    names: tuple[str, ...] = ()
    ranked: bool = False
    scale: Scale | None = None
    low: float = -np.inf
    high: float = np.inf

    @property
    def may_need_a_threshold(self) -> bool:
        return not self.names and not self.scale

    def ticks(self, scale: Scale) -> tuple[float, float]:
        """The bounds in ticks."""
        low, high = (
            end if np.isinf(end) else float(scale.ticks(np.array([end]))[0])
            for end in (self.low, self.high)
        )
        return low, high


def known_of(
    name: str, schema: ColumnSchema, hierarchy: Hierarchy | None, public: pd.Series | None
) -> Known:
    """The job's own word comes first, then the hierarchy, and then the public table."""
    # Value labels stay words, and the reader has already made amounts with a comma plain.
    decimal = None if schema.decimal == "," else schema.decimal
    schema = schema.model_copy(update={"codes": {}, "decimal": decimal})
    ends = schema.ends([schema.bottom or "", schema.top or ""])[0]
    low, high = np.where(np.isnan(ends), [-np.inf, np.inf], ends)
    known = Known(schema, low=low, high=high)
    if schema.order:
        return _listed(name, replace(known, source="the job"), schema.order, schema.has_order)
    if hierarchy:
        leaves = pd.Series([chain[0] for chain in hierarchy.chains], dtype="str")
        return _like(name, replace(known, source="its hierarchy"), leaves, complete=True)
    if public is not None and not schema.is_gap(public).all():
        # Where values repeat, a sample has met nearly all that there are.
        complete = 2 * public.nunique() <= len(public)
        return _like(name, replace(known, source="the public table"), public, complete=complete)
    return known


def _like(name: str, known: Known, cells: pd.Series, *, complete: bool) -> Known:
    schema = guess_schema(cells.to_frame(name), {name: known.schema})[name]
    if schema.kind == "ordered":
        return _listed(name, known, schema.order, ranked=True)
    texts = strings(cells.unique())
    if not schema.is_scale or np.isnan(numbers := Scale(schema).numbers(texts)).all():
        return _listed(name, known, sorted(texts.to_pylist()), ranked=False)
    words = texts.filter(np.isnan(numbers) & ~schema.is_gap(texts)).to_pylist()
    numbers = np.unique(np.clip(numbers[~np.isnan(numbers)], known.low, known.high))
    scale = Scale(schema, points=numbers) if complete else Scale(schema).with_step_of(numbers)
    names = tuple(sorted(words)[:MOST_NAMES]) if complete else ()
    return replace(known, names=names, scale=scale, low=numbers[0], high=numbers[-1])


def _listed(name: str, known: Known, values: Iterable[str], ranked: bool) -> Known:
    names = (*dict.fromkeys(filter(None, values)), "")
    if len(names) > MOST_NAMES:
        raise InputError(
            f"The column {name!r} has {len(names) - 1:,} categories in {known.source}, and the "
            f"limit is {MOST_NAMES:,}. Leave it out, or group its values."
        )
    return replace(known, names=names, ranked=ranked)
