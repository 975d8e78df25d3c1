"""Rows as points: each column standardized, with an axis more for each kind of gap to keep."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.operators.generalization.averages import Scale, own_numbers
from anonopt.operators.generalization.labelling import Averages
from anonopt.operators.generalization.problem import Problem
from anonopt.utility.features import Floats, Mask

#: How far a zero or a blank lies from any other value, where a whole row's variance is 1.
GAP_DISTANCE = 4.0


@dataclass(frozen=True)
class Axes:
    """`numbers` is [row, column] of the input, and `shares` weighs the columns."""

    numbers: Floats
    shares: Floats
    keeps_zeros: Mask

    @classmethod
    def of(cls, problem: Problem, names: Sequence[str]) -> Axes:
        shares = np.array([problem.clustered[name] for name in names])
        numbers = np.column_stack([own_numbers(problem.features[name]) for name in names])
        return cls(numbers, shares / (shares.sum() or 1), np.isin(names, problem.keep_zeros))

    def standardized(self, numbers: Floats) -> Floats:
        """Zeros that are kept count for no scale, or a rare kind of income would outweigh all."""
        scores = np.empty(numbers.shape)
        for place, own in enumerate(self.numbers.T):
            scale = Scale.of(own[own != 0] if self.keeps_zeros[place] else own)
            scores[:, place] = np.nan_to_num(scale(numbers[:, place])) * self.shares[place] ** 0.5
        return scores

    def gaps(self, numbers: Floats) -> Mask:
        """[row, kind of gap]: where these rows have a blank, or a zero that is to be kept."""
        blanks = np.isnan(numbers[:, np.isnan(self.numbers).any(axis=0)])
        return np.hstack([blanks, numbers[:, self.keeps_zeros] == 0])


def with_gaps(points: Floats, gaps: Mask) -> Floats:
    return np.ascontiguousarray(np.hstack([points, np.where(gaps, GAP_DISTANCE, 0.0)]))


def nearest_means(
    problem: Problem, block: Mapping[str, Averages], rows: pd.DataFrame
) -> dict[str, pd.Series]:
    """For any rows of text, the published means of the group that lies nearest."""
    from scipy.spatial import KDTree

    axes = Axes.of(problem, list(block))
    codes = pd.DataFrame({name: own.codes for name, own in block.items()}).drop_duplicates()
    published = np.column_stack([own.centres[codes[name]] for name, own in block.items()])
    new = np.column_stack([problem.schema[name].ends(rows[name])[0] for name in block])
    groups, points = (with_gaps(axes.standardized(own), axes.gaps(own)) for own in (published, new))
    nearest = codes.iloc[KDTree(groups).query(np.clip(points, -1e100, 1e100))[1]]
    return {
        name: pd.Series(own.texts.take(nearest[name].to_numpy()), rows.index)
        for name, own in block.items()
    }
