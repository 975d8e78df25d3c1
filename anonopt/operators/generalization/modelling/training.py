"""A release as rows of plain values, on which a model can learn to predict from raw ones."""

from __future__ import annotations

import numpy as np
import pandas as pd

from anonopt.operators.generalization.measures import draws
from anonopt.operators.generalization.modelling.transform import Labeller
from anonopt.tables.schema import ColumnSchema, Schema
from anonopt.utility.features import Codes, Feature, Floats

#: Stands for every category that a model was not trained on.
OTHER = "*"


def typed(cells: pd.Series, schema: ColumnSchema) -> pd.Series:
    """A column of text as floats if its values have an order, and otherwise as it is."""
    numbers = schema.numbers(cells)
    return cells if numbers is None else pd.Series(numbers, cells.index)


def training_rows(release: Labeller, schema: Schema) -> pd.DataFrame:
    """The published features, typed, with a random value from under each label.

    These are the draws behind the reported accuracy, except that a fitted model must not remember
    a value that fewer than k rows hold. So such a number is blurred, and such a category unnamed.
    """
    problem, table, k = release.problem, release.table, release.problem.requirement.k
    drawn, columns = draws(problem, release.recoded)[0], {}
    for name in problem.published:
        if name in (*problem.averages, *problem.clustered):
            # An average is spelt plainly, however the column's own cells are.
            own = ColumnSchema(kind=schema[name].kind, unit=schema[name].unit)
            columns[name] = typed(table[name].astype(object), own)
        elif name in drawn:
            feature, codes = problem.features[name], drawn[name][release.recoded.kept]
            columns[name] = pd.Series(_common(feature, schema[name], k, codes), table.index)
        elif name not in (problem.target, *problem.pseudonyms):
            columns[name] = typed(table[name], schema[name])
    return pd.DataFrame(columns)


def _common(feature: Feature, schema: ColumnSchema, k: int, codes: Codes) -> np.ndarray:
    is_rare, numbers = feature.counts < k, schema.numbers(feature.values)
    if numbers is None:
        return np.where(is_rare, OTHER, np.array(feature.values, dtype=object))[codes]
    return np.where(is_rare, _means_of_neighbours(numbers, feature.counts, k), numbers)[codes]


def _means_of_neighbours(numbers: Floats, counts: Floats, k: int) -> Floats:
    """For each number, the mean of the run of k or more rows that it lies in."""
    known = ~np.isnan(numbers)
    ordered = np.sort(np.repeat(numbers[known], counts[known].astype(int)))
    if len(ordered) < k:
        return np.full(len(numbers), np.nan)
    runs = np.minimum(np.arange(len(ordered)) // k, len(ordered) // k - 1)
    means = np.bincount(runs, ordered) / np.bincount(runs)
    places = np.minimum(np.searchsorted(ordered, numbers), len(ordered) - 1)
    return np.where(known, means[runs[places]], np.nan)
