"""Keep generalized dates in the order that every row of the input has them in.

Each column is labelled on its own, so an admission may get `2020` and its discharge `2020-03`. But
then the admission was in March at the latest. Each label is therefore narrowed to the days that the
others leave possible. The new labels follow from the class's old ones, so they part no class, and
each of their ends is an end that the class would have published anyway.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from anonopt.hierarchy import Hierarchy
from anonopt.hierarchy.builders import periods_of
from anonopt.hierarchy.labels import interval_label, set_label
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.exposure.kept import stretches, unchanged_columns
from anonopt.operators.generalization.problem import Problem
from anonopt.release.meanings import Glossary
from anonopt.tables import encode
from anonopt.tables.dataset import Stretch
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.schema.moments import day_of
from anonopt.utility.features import Floats, Mask

Pair = tuple[str, str]


@dataclass(frozen=True)
class DateOrder:
    """`pairs` holds an earlier and a later column, whose published cells could be read reversed."""

    problem: Problem
    pairs: tuple[Pair, ...]

    @classmethod
    def of(cls, problem: Problem, table: pd.DataFrame) -> DateOrder:
        """An order that the labels keep by themselves is left out, so that nobody is told of it."""
        names = [*problem.qi, *unchanged_columns(problem)]
        dates = [name for name in names if problem.schema[name].kind == "date"]
        labelled = set(problem.qi) - set(problem.averages)
        pairs = [
            (early, late)
            for early, late in permutations(dates, 2)
            if labelled & {early, late} and problem.schema[early].unit == problem.schema[late].unit
        ]
        # Narrower labels would leave fewer of the population than the search counted on.
        if not pairs or problem.requirement.looks_to_population:
            return cls(problem, ())
        spans = {
            name: _Spans(table[name], problem.schema[name], problem.hierarchies.get(name))
            for name in labelled.intersection(dates)
        }
        is_ordered, may_reverse = dict.fromkeys(pairs, True), dict.fromkeys(pairs, False)
        places = pd.Index(table.index)
        for stretch in stretches(problem, [name for name in dates if name not in problem.qi]):
            days = {name: _days(problem, name, stretch) for name in dates}
            shown = places.get_indexer(stretch.rows)
            ends = {name: (own[shown >= 0],) * 2 for name, own in days.items()}
            shown = shown[shown >= 0]
            ends |= {name: (own.first[shown], own.last[shown]) for name, own in spans.items()}
            for early, late in pairs:
                is_ordered[early, late] &= not (days[early] > days[late]).any()
                may_reverse[early, late] |= bool((ends[early][1] > ends[late][0]).any())
        return cls(problem, tuple(p for p in pairs if is_ordered[p] and may_reverse[p]))

    def limits(self) -> Iterator[str]:
        if self.pairs:
            orders = ", nor ".join(f"{late} before {early}" for early, late in self.pairs)
            yield (
                f"No row has {orders}. The time between two such dates is known only to the width "
                "of their labels, so the labels' middles overstate a short one."
            )
        for early, late in self.pairs:
            for exact, labelled in (early, late), (late, early):
                if exact not in self.problem.qi:
                    yield (
                        f"{exact} is published unchanged. By that order it narrows some rows' "
                        f"labels of {labelled}, which k does not count."
                    )

    @property
    def narrowing(self) -> list[Pair]:
        """The pairs whose labels bound one another. An exact cell would part a class, and the ends
        of tight labels or of a supplied hierarchy are held to other rules than ours."""
        spelt = {column.name for column in self.problem.columns if column.holders}
        return [pair for pair in self.pairs if spelt.issuperset(pair)]

    def narrowed(self, table: pd.DataFrame) -> pd.DataFrame:
        pairs = self.narrowing
        columns = [c for c in self.problem.columns if any(c.name in pair for pair in pairs)]
        spans = {c.name: _Spans(table[c.name], c.schema) for c in columns}
        first = {name: own.first for name, own in spans.items()}
        last = {name: own.last for name, own in spans.items()}
        for early, late in pairs * len(columns):
            # A label that also stands for a missing date says nothing of that row's other dates.
            first[late] = np.maximum(
                first[late], np.where(spans[early].sure, first[early], -np.inf)
            )
            last[early] = np.minimum(last[early], np.where(spans[late].sure, last[late], np.inf))
        table = table.copy(deep=False)
        for column in columns:
            if not column.floor:  # Else the job has asked for labels that are no finer.
                name = column.name
                table[name] = spans[name].within(first[name], last[name], column)
        return table

    def narrowed_for(self, rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        """`table` has the labels of any `rows`. One whose dates are out of order keeps its own."""
        if not self.narrowing:
            return table
        is_reversed = np.zeros(len(rows), dtype=bool)
        for pair in self.narrowing:
            early, late = (self.problem.schema[name].ends(rows[name])[0] for name in pair)
            is_reversed |= early > late
        return table.where(pd.Series(is_reversed, table.index), self.narrowed(table), axis=0)


def _days(problem: Problem, name: str, stretch: Stretch) -> Floats:
    schema = problem.schema[name]
    if name in stretch.cells:
        return schema.ends(stretch.cells[name].values)[0][stretch.cells[name].codes]
    feature = problem.features[name]
    return schema.ends(feature.values)[0][feature.codes[stretch.rows]]


class _Spans:
    """For each cell, the first and the last day that it may stand for; NaN if it is missing.

    sure:  it stands for no missing date
    """

    def __init__(
        self, cells: pd.Series, schema: ColumnSchema, hierarchy: Hierarchy | None = None
    ) -> None:
        self._cells, self._schema, self._glossary = cells, schema, Glossary(schema, hierarchy)
        self._codes, texts = encode(cells)
        meanings, days = self._glossary.meanings(texts), schema.ends(texts)[0]
        self._meanings = [meanings.get(text) for text in texts]
        ends = np.array([self._ends(*own) for own in zip(self._meanings, days, strict=True)])
        self.first, self.last = ends[self._codes].T
        is_range = [not {"values", "unnamed"} & set(own or ()) for own in self._meanings]
        self.sure: Mask = np.array(is_range)[self._codes] & ~np.isnan(self.first)

    def _ends(self, meaning: Mapping[str, str] | None, day: float = np.nan) -> tuple[float, float]:
        if meaning is None:
            return day, day
        # Spelt by the column first, since a month or a quarter is placed at its first day.
        first, last = (
            day_of(self._schema.spell(day_of(meaning[key]))) if key in meaning else far
            for key, far in (("minimum", -np.inf), ("maximum", np.inf))
        )
        return first, last

    def within(self, first: Floats, last: Floats, column: Column) -> pd.Series:
        """The cells, with each closed range cut down to these days."""
        is_cut = ((first > self.first) | (last < self.last)) & (first <= last)
        rows = np.flatnonzero(is_cut & np.isfinite(self.first) & np.isfinite(self.last))
        if not len(rows):
            return self._cells
        parts = (self._codes, first, last)
        kinds = number_rows((pd.factorize(own[rows])[0] for own in parts), len(rows))
        texts = []
        for row in rows[first_rows(kinds)]:
            span = self._spelt(first[row], last[row], column.kind == "tree")
            missing = (self._meanings[self._codes[row]] or {}).get("values")
            texts.append(set_label([span, *missing]) if missing else span)
        cells = self._cells.to_numpy(dtype=object, copy=True)
        cells[rows] = np.array(texts, dtype=object)[kinds]
        return pd.Series(cells, self._cells.index, dtype=self._cells.dtype.name)

    def _spelt(self, first: float, last: float, as_period: bool) -> str:
        periods = periods_of(str(np.datetime64(int(first), "D")))[1:] if as_period else []
        for period, meaning in self._glossary.meanings(periods).items():
            if self._ends(meaning) == (first, last):
                return period
        return interval_label(self._schema.spell(first), self._schema.spell(last))
