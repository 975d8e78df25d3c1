"""Plain counts of a table's classes, behind the verifier, the audit and the risk figures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from anonopt.tables import is_missing
from anonopt.tables.schema import UNKNOWN, ColumnSchema
from anonopt.tables.values import people_of


def distinct(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code, and the values that the codes stand for. No value is dropped."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes, pd.Series(np.asarray(values, dtype=object), dtype=object).fillna("").map(str)


def class_ids(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the classes from 0, in order of appearance. Missing is a value of its own."""
    ids = np.zeros(len(frame), dtype=np.int64)
    for name in columns:
        codes, values = pd.factorize(frame[name], use_na_sentinel=False)
        # Renumbering after each column keeps the product below rows², however wide the table.
        ids = pd.factorize(ids * len(values) + codes)[0]
    return ids


def tally(ids: np.ndarray, weights: np.ndarray | None = None, length: int = 0) -> np.ndarray:
    """How many rows have each id."""
    return np.bincount(ids, weights, minlength=length).astype(np.int64)


def people_per_class(ids: np.ndarray, person: pd.Series) -> np.ndarray:
    """The fewest people that each class can hold.

    A row with no id may belong to someone who is already counted, so it adds nobody, and a class
    of such rows alone is one person.
    """
    return np.maximum(ValueCounts.of(ids, people_of(person)).distinct_values(), 1)


@dataclass(frozen=True)
class ValueCounts:
    """How often each known value of a column occurs in each class, zeros left out.

    Entry i says that class `group[i]` holds `values[value[i]]` in `count[i]` rows. Entries are
    sorted by class, then by value code. A class with no known value has no entry.
    """

    classes: int
    values: pd.Series
    group: np.ndarray
    value: np.ndarray
    count: np.ndarray
    schema: ColumnSchema = UNKNOWN

    @classmethod
    def of(
        cls,
        ids: np.ndarray,
        column: pd.Series,
        weights: np.ndarray | None = None,
        schema: ColumnSchema = UNKNOWN,
    ) -> ValueCounts:
        """Count (class id, value, weight) rows. The same pair may come any number of times."""
        codes, values = distinct(column)
        known = ~np.asarray(is_missing(values), dtype=bool)[codes]
        weights = np.ones(len(ids), dtype=np.int64) if weights is None else weights
        rows = cls(
            int(ids.max(initial=-1)) + 1, values, ids[known], codes[known], weights[known], schema
        )
        return rows.merged(np.arange(len(values)), values)

    def merged(self, codes: np.ndarray, values: pd.Series) -> ValueCounts:
        """The counts once each value `v` is replaced by `values[codes[v]]`."""
        width = max(len(values), 1)
        pairs, entry = np.unique(self.group * width + codes[self.value], return_inverse=True)
        group, value = np.divmod(pairs, width)
        return ValueCounts(
            self.classes, values, group, value, tally(entry, self.count), self.schema
        )

    def totals(self) -> pd.Series:
        """The whole table's count of each known value, indexed by the value."""
        totals = pd.Series(tally(self.value, self.count, len(self.values)), index=self.values)
        return totals[totals > 0].groupby(level=0, sort=False).sum()

    @cached_property
    def known(self) -> np.ndarray:
        """Each class's number of rows with a known value."""
        return tally(self.group, self.count, self.classes)

    @cached_property
    def share(self) -> np.ndarray:
        """Each entry's share of its class's known values."""
        return self.count / self.known[self.group]

    def distinct_values(self) -> np.ndarray:
        return tally(self.group, length=self.classes)

    def sum_by_class(self, terms: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, terms, minlength=self.classes).astype(float)

    def max_by_class(self, terms: np.ndarray) -> np.ndarray:
        largest = np.full(self.classes, -np.inf)
        np.maximum.at(largest, self.group, terms)
        return largest
