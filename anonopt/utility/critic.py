"""One fit of the user's model on a release: its error, and the columns along which it errs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anonopt.utility.accuracy import Draws, Prediction
from anonopt.utility.features import Codes, Feature, Floats, Mask

BINS = 16
# Where the model gains less than this from the raw rows, changes in its error are mostly chance.
LEAST_LIFT = 0.1


class Critique(NamedTuple):
    """Squared errors on raw validation rows, as shares of what the model gains from the raw table.

    cost:  the error beyond the raw table's. For classes it is that of their probabilities, which is
           steadier than accuracy
    bias:  for each column, how much of the change in the forecasts follows from a row's value in it
    """

    cost: float
    bias: Floats


class Critic(NamedTuple):
    """`raw_misses` are those of the model when it is trained on the raw table."""

    prediction: Prediction
    names: Sequence[str]
    raw_misses: Floats

    @classmethod
    def fitted(cls, prediction: Prediction, names: Sequence[str]) -> Critic:
        everyone = np.ones_like(prediction.hidden)
        return cls(prediction, names, prediction.misses([{}], everyone)[0])

    def critique(self, draws: Draws, kept: Mask) -> Critique:
        misses, raw_error = self.prediction.misses(draws, kept), float((self.raw_misses**2).sum())
        cost = float((misses**2).sum()) / len(misses) - raw_error
        bias = np.mean([self._by_column(own - self.raw_misses) for own in misses], axis=0)
        lift = max(1 - raw_error, LEAST_LIFT)
        return Critique(cost / lift, bias / lift)

    def importance(self) -> Floats:
        """Each column's share of what the columns, each alone, explain of the raw forecasts."""
        blind = self.prediction.misses([{}], np.zeros_like(self.prediction.hidden))[0]
        explained = self._by_column(blind - self.raw_misses)
        return explained / (explained.sum() or 1.0)

    def _by_column(self, values: Floats) -> Floats:
        features, rows = self.prediction.features, self.prediction.checked
        return np.array([_explained(_bins(features[name])[rows], values) for name in self.names])


def _explained(bins: Codes, values: Floats) -> float:
    """The sum of squares between the bins, less what chance would give."""
    counts, centred = np.bincount(bins), values - values.mean(axis=0)
    sums = np.array([np.bincount(bins, own) for own in centred.T])
    between = float((sums**2 / np.maximum(counts, 1)).sum())
    chance = (np.count_nonzero(counts) - 1) / len(bins) * float((centred**2).sum())
    return max(between - chance, 0.0)


def _bins(feature: Feature) -> Codes:
    """Each row's quantile band, or its category among the commonest."""
    if feature.numbers is None:
        bins = np.minimum(np.argsort(np.argsort(-feature.counts, kind="stable")), 2 * BINS)
    else:
        order = np.argsort(feature.numbers, kind="stable")
        before = np.cumsum(feature.counts[order]) - feature.counts[order]
        bins = (before * BINS // feature.counts.sum())[np.argsort(order)]
    return bins.astype(np.int32)[feature.codes]
