"""The table of everyone whom the rows were drawn from, for k-map and δ-presence.

Labels are drawn round the population's values and not round the table's. So a class's labels fit
just the people whom the search counted, and their ends tell nothing of who is in the table.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Labels, label_groups
from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.operators.generalization.rows import Rows
from anonopt.privacy.counts import class_ids
from anonopt.privacy.surveys.population import exact_presence
from anonopt.tables.columns import a_few
from anonopt.tables.dataset import Dataset
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.utility.features import Codes, Mask


def population_of(options: GeneralizationOptions, data: Dataset) -> Dataset | None:
    """Its quasi-identifiers, once it is known to hold the table's people."""
    if options.population is None:
        return None
    qi = list(data.roles["qi"])
    everyone = data.tables["population"][qi]
    if len(everyone) < data.rows:
        raise InputError(
            f"The population has {len(everyone):,} rows and the table {data.rows:,}. The "
            "population must hold the table's people too."
        )
    found = exact_presence(data.frame[qi], everyone)
    short = (found.people < found.rows)[class_ids(data.frame, qi)]
    if short.any():
        row = short.argmax()
        cells = data.frame[qi].iloc[row]
        absent = [name for name in qi if not (everyone[name] == cells[name]).any()]
        cause = f", whose {' and '.join(absent)} nobody has there" if absent else ""
        raise InputError(
            f"For {short.sum():,} of the table's {data.rows:,} rows the population has too few "
            f"people with the same quasi-identifiers, first for row {row + 1:,} "
            f"({a_few(cells, 12)}){cause}. It must hold the table's people too, spelt "
            "alike: correct it, or add them."
        )
    return Dataset(everyone, schema=data.schema)


def sampled(column: Column, cells: pd.Series) -> Column:
    """A column that was made of the population's cells, with the table's `cells` as its rows."""
    codes = pd.Index(column.feature.values).get_indexer(cells).astype(np.int32)
    return replace(column, feature=replace(column.feature, codes=codes), everyone=column.feature)


def with_everyone(rows: Rows, columns: Sequence[Column]) -> Rows:
    """The table's rows, and after them each kind of person in the population."""
    codes = np.array([c.everyone.codes for c in columns if c.everyone], dtype=np.uint32)
    kinds = number_rows(codes, codes.shape[1])
    added = (0, int(kinds.max()) + 1)
    return Rows(
        np.hstack([rows.codes, codes[:, first_rows(kinds)]]),
        np.pad(rows.tallied, [(0, 0), added], constant_values=-1),
        np.pad(rows.weight, added),
        np.pad(rows.signal, [added, (0, 0)]),
        np.pad(rows.worth, added) if len(rows.worth) else rows.worth,
        np.pad(np.bincount(kinds).astype(float), (len(rows.weight), 0)),
    )


def labels_as_planned(
    column: Column, group_of_value: Codes, kept: Mask, k: int, level: int | None
) -> Labels:
    """Each label covers all of its group's values, whether or not a published row holds them."""
    values = np.arange(len(group_of_value), dtype=np.int32)
    each_once = replace(column, feature=replace(column.feature, codes=values))
    labels = label_groups(each_once, group_of_value, np.ones(len(values), dtype=bool), k, level)
    return labels.of_rows(column.feature.codes[kept])
