"""What a survey's release claims of its weights and households, beside `ClassRequirements`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.privacy.claims import Written
from anonopt.privacy.counts import class_ids
from anonopt.privacy.surveys.sample import households_in, weights_in
from anonopt.privacy.verifier import rejected
from anonopt.tables.dataset import Dataset

#: How far the sum of all weights may move, and how far the sum for one value.
WHOLE_TOLERANCE, PART_TOLERANCE = 0.001, 0.01


@dataclass(frozen=True)
class CalibratedWeights:
    """A class has one weight, so weights part no class, and the input's weighted totals hold.

    totals:  by column, the values whose totals hold, beside that of the whole table
    sums:    columns of means whose weighted sums hold, against the sum of the absolute values
    """

    column: str
    qi: Sequence[str]
    totals: Mapping[str, Sequence[str]]
    sums: Sequence[str] = ()

    def guarantee(self) -> None:
        return None

    def check(self, written: Written, data: Dataset) -> None:
        table, before = written.table, pd.Series(weights_in(data, self.column))
        after = pd.to_numeric(table[self.column], errors="coerce")
        if not (after > 0).all():
            raise rejected(f"some weights in {self.column!r} are not numbers above 0")
        if class_ids(table, [*self.qi, self.column]).max() != class_ids(table, self.qi).max():
            raise rejected(f"the weights in {self.column!r} tell the rows of a class apart")
        if not abs(after.sum() / before.sum() - 1) <= WHOLE_TOLERANCE:
            raise rejected(f"the weights sum to {after.sum():,.0f}, not {before.sum():,.0f}")
        for name, values in self.totals.items():
            ratios = after.groupby(table[name]).sum() / before.groupby(data.frame[name]).sum()
            if not ((ratios.reindex(values) - 1).abs() <= PART_TOLERANCE).all():
                raise rejected(f"the weighted totals of {name!r} are not those of the input")
        for name in self.sums:
            amounts = before * data.schema[name].ends(data.frame[name])[0]
            error = (after * pd.to_numeric(table[name], errors="coerce")).sum() - amounts.sum()
            if not abs(error) <= PART_TOLERANCE * amounts.abs().sum():
                raise rejected(f"the weighted sum of {name!r} is not that of the input")


@dataclass(frozen=True)
class WholeHouseholds:
    """Each household is published whole or not at all, under a number that tells nothing new."""

    column: str

    def guarantee(self) -> None:
        return None

    def check(self, written: Written, data: Dataset) -> None:
        table, everyone = written.aligned, households_in(data.frame[self.column])
        own = everyone[table.index]
        if split := int((np.bincount(own)[own] != np.bincount(everyone)[own]).sum()):
            raise rejected(f"{split:,} rows are published without the rest of their household")
        numbers = household_numbers(table.drop(columns=self.column), own)
        if table[self.column].tolist() != numbers:
            raise rejected(f"the ids in {self.column!r} do not follow from the published cells")


def household_numbers(table: pd.DataFrame, households: np.ndarray) -> list[str]:
    """From 1, in the order of a hash of each household's published text.

    The input's ids and its order often follow the region or the interviewer. They only break ties
    here, between households that the file shows as just the same.
    """
    codes = pd.factorize(households)[0]
    hashes = np.zeros(codes.max() + 1, dtype=np.uint64)
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy()
    np.add.at(hashes, codes, pd.util.hash_array(rows))
    ranks = np.argsort(np.argsort(hashes, kind="stable"))
    return (ranks[codes] + 1).astype(str).tolist()
