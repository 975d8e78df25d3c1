"""A numeric target. Attackers' cohorts and randomized response work on bands of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from anonopt.tables.schema import ColumnSchema
from anonopt.tables.vectors import Floats, Rows
from anonopt.utility.targets import LARGEST_QUANTITY

BANDS = 16
_FOLDS, _LEAST_TOLD = 5, 0.01


@dataclass(frozen=True, eq=False)
class Amounts:
    """values: each row's number, NaN if it is missing. A band ends at its border, inclusive."""

    values: Floats
    borders: Floats

    @classmethod
    def of(cls, values: Floats, most_classes: int, epsilon: float | None) -> Amounts:
        """Few numbers may be codes with no order, so attackers get a band for each."""
        known = values[~np.isnan(values)]
        distinct = np.unique(known)
        if epsilon is None and len(distinct) <= most_classes:
            return cls(values, distinct[:-1])
        count = BANDS if epsilon is None else _bands_within(epsilon)
        quantiles = np.quantile(known, np.arange(1, count) / count, method="lower")
        return cls(values, np.unique(np.minimum(quantiles, distinct[-2])))

    @cached_property
    def bands(self) -> Rows:
        return bands_of(self.values, self.borders)

    @cached_property
    def standardized(self) -> Floats:
        """Each row's z-score, and that of its rank. A missing number stands at the mean."""
        both = pd.DataFrame({"value": self.values, "rank": pd.Series(self.values).rank()})
        return ((both - both.mean()) / both.std()).fillna(0).to_numpy()

    def looked_up(self, secrets: Floats, known: Rows, agents: Rows) -> Floats:
        """Each secret's mean among other agents' `known` rows with the very same number.

        A number may be a code, whose neighbours tell nothing. Secrets that it does not help to
        guess are left out.
        """
        codes, folds = pd.factorize(self.values, use_na_sentinel=False)[0], agents % _FOLDS
        wanted, guesses = np.nan_to_num(secrets), np.zeros(secrets.shape, dtype=np.float32)
        for fold in range(_FOLDS):
            rows, sums = known[folds[known] != fold], np.zeros((codes.max() + 1, wanted.shape[1]))
            np.add.at(sums, codes[rows], wanted[rows])
            means = sums / (np.bincount(codes[rows], minlength=len(sums))[:, None] + 1)
            guesses[folds == fold] = means[codes[folds == fold]]
        centred = wanted[known] - wanted[known].mean(axis=0)
        spread = centred.var(axis=0) * guesses[known].var(axis=0)
        shared = np.maximum((centred * guesses[known]).mean(axis=0), 0)
        return guesses[:, shared**2 > _LEAST_TOLD * spread]

    def answers(self, random_share: float) -> Floats:
        """The number to publish for each band under randomized response.

        They lie further apart than the bands' means, by as much as the random answers pull them
        together. So a record's expected answer is its band's mean, and a regression is unbiased.
        """
        known = self.bands >= 0
        means = np.bincount(self.bands[known], self.values[known]) / np.bincount(self.bands[known])
        return (means - random_share * means.mean()) / (1 - random_share)


def numbers_in(cells: pd.Series) -> Floats:
    """NaN for a cell that is no finite number. No cell changes how another is read."""
    numbers = ColumnSchema(kind="number", decimal=".").ends(cells)[0]
    return np.where(np.abs(numbers) <= LARGEST_QUANTITY, numbers, np.nan)


def bands_of(values: Floats, borders: Sequence[float] | Floats) -> Rows:
    """Each number's band, or -1 if it is missing."""
    return np.where(np.isnan(values), -1, np.searchsorted(borders, values))


def _bands_within(epsilon: float) -> int:
    """Wide bands lose about 1/n² of the variance, and random answers add about n/e^ε of it.

    The target is taken to get half of the budget.
    """
    return min(round(2 * math.exp(min(epsilon, 20) / 6)), BANDS)
