"""How a table's rows stand for a population: their weights and their households."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.tables.dataset import Dataset
from anonopt.tables.schema import UNKNOWN, Tally
from anonopt.tables.schema.guessing import guess
from anonopt.tables.values import people_of

#: No row stands for more people. Below it, no sum of weights overflows.
MOST_PEOPLE = 1e12


@dataclass(frozen=True)
class Sample:
    """
    weights:     how many people of the population each row stands for; None if that is not known
    households:  each row's household, numbered from 0
    """

    weights: np.ndarray | None = None
    households: np.ndarray | None = None

    @classmethod
    def of(cls, data: Dataset, population_size: int | None) -> Sample:
        """By the roles `sample_weight` and `household`. Weights are scaled to a given size."""
        name, household, rows = data.column("sample_weight"), data.column("household"), data.rows
        weights = weights_in(data, name) if name else None
        if population_size is not None:
            if population_size < rows:
                raise InputError(
                    f"population_size is {population_size:,}, but the table has {rows:,} rows."
                )
            shares = np.ones(rows) if weights is None else weights
            weights = shares * population_size / shares.sum()
        if weights is not None and (light := weights < 1 - 1e-9).any():
            raise InputError(
                f"{light.sum():,} of the weights in {name!r} are below 1, the first in row "
                f"{light.argmax() + 1:,}, but a row stands at least for itself. If they are "
                "relative weights, give the whole population's size with --population-size."
            )
        return cls(weights, households_in(data.frame[household]) if household else None)

    def part(self, rows: np.ndarray) -> Sample:
        return Sample(
            None if self.weights is None else self.weights[rows],
            None if self.households is None else pd.factorize(self.households[rows])[0],
        )


def weights_in(data: Dataset, name: str) -> np.ndarray:
    """The column's numbers, as the table gives them."""
    cells = data.frame[name]
    schema = guess(name, data.schema.get(name, UNKNOWN), Tally.of(cells))
    schema.refuse_doubt()
    weights, sides = schema.updated("job", kind="number").ends(cells)
    if (wrong := ~((weights > 0) & (weights <= MOST_PEOPLE)) | (sides != 0)).any():
        raise InputError(
            f"Every row needs a weight: a number above 0 and at most {MOST_PEOPLE:,.0f}. In "
            f"{name!r} there is none in {wrong.sum():,} of the rows, first in row "
            f"{wrong.argmax() + 1:,}."
        )
    return weights


def households_in(ids: pd.Series) -> np.ndarray:
    """Two spellings of an id, such as `7` and `7.0`, are one household."""
    plain = people_of(ids)
    if (blank := (plain == "").to_numpy()).any():
        raise InputError(
            f"Every row needs a household. In {ids.name!r} there is none in {blank.sum():,} of the "
            f"rows, first in row {blank.argmax() + 1:,}. Give who lives alone an id of their own."
        )
    return pd.factorize(plain)[0]
