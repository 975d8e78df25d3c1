"""What is predicted, a class or a quantity, and how guesses at it are scored."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from anonopt.errors import InputError
from anonopt.tables import is_missing
from anonopt.utility.classifiers import only_task
from anonopt.utility.features import Feature, Floats

Rows = NDArray[np.intp]
Guesses = NDArray[Any]

#: Numbers with no more different values than this, such as ratings, are classes unless declared.
FEW_VALUES = 20
MOST_CLASSES = 100
TEACHER_CLASSES = 6
# Boosting keeps its gradients in single precision.
LARGEST_QUANTITY = 1e30


def is_quantity(target: Feature, classifier: Any) -> bool:
    """A model that does only one of the two tasks settles it. Otherwise the column does."""
    task = only_task(classifier)
    numbers = target.numbers if target.schema.kind == "number" else None
    if task == "regression" and numbers is None:
        raise InputError("A regressor needs a target of numbers. Name a classifier instead.")
    if task is not None:
        return task == "regression"
    few = 2 if target.schema.source("kind") == "job" else FEW_VALUES
    return numbers is not None and len(np.unique(numbers[~np.isnan(numbers)])) > few


def r_squared(guesses: Guesses, truth: Floats, weights: Floats | None = None) -> float:
    """The share of the variance that the guesses explain; 0 where there is none to explain."""
    variance = _variance(truth, weights) if len(truth) else 0.0
    return 1 - _mean((guesses - truth) ** 2, weights) / variance if variance > 0 else 0.0


def _mean(values: NDArray[Any], weights: Floats | None) -> float:
    """`weights` has one entry for each row, and `values` may have a line of rows for each draw."""
    return float(np.average(values, axis=-1, weights=weights).mean())


def _variance(values: Floats, weights: Floats | None) -> float:
    return _mean((values - _mean(values, weights)) ** 2, weights)


def _score(errors: Floats, weights: Floats) -> tuple[float, float]:
    """One less the mean error, and its standard error."""
    mean = _mean(errors, weights)
    return 1 - mean, float(np.linalg.norm(weights * (errors - mean)) / weights.sum())


class Classes:
    """A wrong guess is an error of 1. With nothing to go by, the guess is the majority."""

    is_quantity, score_name = False, "accuracy"

    def __init__(self, feature: Feature, weights: Floats | None = None) -> None:
        self.truth, self._names = feature.codes, feature.values
        self.weights = np.ones(len(self.truth)) if weights is None else weights
        self.known = ~is_missing(feature.values)[feature.codes]

    def obstacle(self, rows: Rows) -> str | None:
        if 2 <= (count := len(np.unique(self.truth[rows]))) <= MOST_CLASSES:
            return None
        return (
            f"a classifier's target needs 2 to {MOST_CLASSES} different values, and has {count:,}"
        )

    def learnable(self, rows: Rows) -> Rows:
        """Classifiers that stop early split their rows by class, and fail on a class of one."""
        common = np.bincount(self.truth[rows], minlength=1) > 1
        return rows[common[self.truth[rows]]] if common.sum() > 1 else rows[:0]

    def blind_guess(self, rows: Rows) -> int:
        return int(np.bincount(self.truth[rows], self.weights[rows], minlength=1).argmax())

    def errors(self, guesses: Guesses | float, rows: Rows) -> Floats:
        return np.not_equal(guesses, self.truth[rows]).astype(float)

    def score(self, errors: Floats, rows: Rows) -> tuple[float, float]:
        """The accuracy that these rows' errors come to, and its standard error."""
        return _score(errors, self.weights[rows])

    def as_vectors(self, guesses: Guesses) -> Floats:
        return np.equal.outer(guesses, np.arange(len(self._names))).astype(float)

    def mean_vector(self, rows: Rows) -> Floats:
        weights = self.weights[rows]
        return np.bincount(self.truth[rows], weights, len(self._names)) / weights.sum()

    def forecast(self, model: Any, inputs: Any) -> Floats:
        """Each class's probability; a model that gives none is sure of its guess."""
        if not hasattr(model, "predict_proba"):
            return self.as_vectors(model.predict(inputs))
        return model.predict_proba(inputs) @ self.as_vectors(model.classes_)

    def lessons(self, rows: Rows) -> Guesses:
        """What the teacher learns: the commonest classes, and the rest as one."""
        labels = self.truth[rows]
        by_frequency = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        return np.minimum(by_frequency[labels], TEACHER_CLASSES - 1)

    def figures(self, guesses: Guesses, rows: Rows) -> dict[str, Any]:
        """`guesses` has a line for each draw."""
        truth, weights, classes = self.truth[rows], self.weights[rows], {}
        for code in np.unique(truth):
            is_called, is_true = guesses == code, np.broadcast_to(truth == code, guesses.shape)
            hits, called, held = (
                float((own * weights).sum()) for own in (is_called & is_true, is_called, is_true)
            )
            classes[self._names[code]] = {
                "precision": hits / called if called else None,
                "recall": hits / held,
            }
        return {"accuracy": _mean(guesses == truth, weights), "classes": classes}


class Quantity:
    """A guess's error is its squared distance. With nothing to go by, the guess is the mean."""

    is_quantity, score_name = True, "r2"

    def __init__(self, feature: Feature, weights: Floats | None = None) -> None:
        assert feature.numbers is not None
        self.truth = feature.numbers[feature.codes]
        self.known = ~np.isnan(self.truth)
        self.weights = np.ones(len(self.truth)) if weights is None else weights

    def obstacle(self, rows: Rows) -> str | None:
        if np.abs(self.truth[self.known]).max() > LARGEST_QUANTITY:
            return f"the target holds a number beyond {LARGEST_QUANTITY:g}"
        return None if len(np.unique(self.truth[rows])) > 1 else "the target hardly ever varies"

    def learnable(self, rows: Rows) -> Rows:
        return rows if len(rows) > 1 else rows[:0]

    def blind_guess(self, rows: Rows) -> float:
        return _mean(self.truth[rows], self.weights[rows]) if len(rows) else 0.0

    def errors(self, guesses: Guesses | float, rows: Rows) -> Floats:
        return (guesses - self.truth[rows]) ** 2

    def score(self, errors: Floats, rows: Rows) -> tuple[float, float]:
        """The R² that these rows' errors come to, and its standard error."""
        weights = self.weights[rows]
        return _score(errors / _variance(self.truth[rows], weights), weights)

    def as_vectors(self, guesses: Guesses) -> Floats:
        return np.reshape(guesses, (-1, 1))

    def mean_vector(self, rows: Rows) -> Floats:
        return np.array([self.blind_guess(rows)])

    def forecast(self, model: Any, inputs: Any) -> Floats:
        return self.as_vectors(model.predict(inputs))

    def lessons(self, rows: Rows) -> Guesses:
        """What the teacher learns: standardized, so that the unit makes no difference."""
        truth = self.truth[rows]
        return (truth - truth.mean()) / truth.std()

    def figures(self, guesses: Guesses, rows: Rows) -> dict[str, Any]:
        """`guesses` has a line for each draw."""
        truth, weights = self.truth[rows], self.weights[rows]
        rmse = _mean((guesses - truth) ** 2, weights) ** 0.5
        return {"r2": r_squared(guesses, truth, weights), "rmse": rmse}
