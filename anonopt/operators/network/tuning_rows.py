"""The rows on which a model's training is tuned: public ones, or ones that are made up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from anonopt.operators.network.features import ScaledColumn, signed_rows
from anonopt.operators.network.routes import Floats

_MOST_ROWS, _MADE_UP_ROWS = 5000, 3000
# With fewer rows than this for each feature, the plan that learns them by heart would look best.
_ENOUGH_FOR_A_FEATURE = 15
_MADE_UP_POSITIVES = 0.3


@dataclass(frozen=True)
class Labelled:
    """Standardized rows, and their labels of ±1."""

    rows: Floats
    labels: Floats

    def __getitem__(self, which: np.ndarray | slice) -> Labelled:
        return Labelled(self.rows[which], self.labels[which])

    def signed(self, basis: Floats) -> Floats:
        return signed_rows(self.rows, self.labels, basis)

    def accuracy(self, weights: Floats) -> float:
        return float(np.mean((self.rows @ weights[:-1] + weights[-1] > 0) == (self.labels > 0)))

    @property
    def majority(self) -> float:
        """The accuracy of guessing the commoner class."""
        return float(max(np.mean(self.labels > 0), np.mean(self.labels < 0)))

    def fit(self, basis: Floats) -> Floats:
        """The token of ordinary logistic regression, with no privacy."""
        rows = self.signed(basis)

        def loss(token: Floats) -> tuple[float, Floats]:
            margins = rows @ token
            penalty = 0.01 * token
            value = np.logaddexp(0, -margins).sum() + penalty @ token / 2
            return value, penalty - expit(-margins) @ rows

        return minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x


def tuning_rows(
    features: Sequence[ScaledColumn], sample: Labelled | None, generator: np.random.Generator
) -> Labelled:
    columns = pd.factorize(np.array([feature.column for feature in features]))[0]
    if sample is None:
        return _made_up(features, columns, generator)
    sample = sample[sample.labels != 0]
    if len(sample.labels) >= _ENOUGH_FOR_A_FEATURE * len(features):
        return sample[generator.permutation(len(sample.labels))[:_MOST_ROWS]]
    return _crossed(sample, columns, generator)


def _crossed(sample: Labelled, columns: np.ndarray, generator: np.random.Generator) -> Labelled:
    """More rows like these. Each takes its columns from several rows of one class."""
    order = np.argsort(sample.labels)
    labels = sample.labels[generator.integers(len(order), size=_MADE_UP_ROWS)]
    first, end = (np.searchsorted(sample.labels[order], labels, side) for side in ("left", "right"))
    donors = generator.integers(first[:, None], end[:, None], (_MADE_UP_ROWS, columns.max() + 1))
    return Labelled(np.take_along_axis(sample.rows[order], donors[:, columns], axis=0), labels)


def _made_up(
    features: Sequence[ScaledColumn], columns: np.ndarray, generator: np.random.Generator
) -> Labelled:
    """Off-centre numbers, uneven categories, and labels that a linear model mostly predicts."""
    spreads = generator.permutation(np.geomspace(1, 0.3, len(features)))
    rows = generator.standard_normal((_MADE_UP_ROWS, len(features))) * spreads
    rows += generator.normal(0, 0.3, len(features))
    for column in np.unique(columns):
        own = np.flatnonzero(columns == column)
        if (first := features[own[0]]).level is not None:
            shares = 1 / np.arange(1, len(own) + 1) ** 1.5
            held = generator.choice(len(own), _MADE_UP_ROWS, p=shares / shares.sum())
            rows[:, own] = (np.eye(len(own))[held] - first.centre) / first.spread
    scores = rows @ generator.standard_normal(len(features))
    scores = scores / (scores.std() or 1) + generator.normal(0, 0.6, len(scores))
    return Labelled(rows, np.where(scores > np.quantile(scores, 1 - _MADE_UP_POSITIVES), 1.0, -1.0))
