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


def r_squared(guesses: Guesses, truth: Floats) -> float:
    """The share of the variance that the guesses explain; 0 where there is none to explain."""
    variance = float(truth.var()) if len(truth) else 0.0
    return 1 - float(np.mean((guesses - truth) ** 2)) / variance if variance > 0 else 0.0


class Classes:
    """A wrong guess is an error of 1. With nothing to go by, the guess is the majority."""

    is_quantity, score_name = False, "accuracy"

    def __init__(self, feature: Feature) -> None:
        self.truth, self._names = feature.codes, feature.values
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
        return int(np.bincount(self.truth[rows], minlength=1).argmax())

    def errors(self, guesses: Guesses | float, rows: Rows) -> Floats:
        return np.not_equal(guesses, self.truth[rows]).astype(float)

    def score(self, errors: Floats, rows: Rows) -> tuple[float, float]:
        """The accuracy that these rows' errors come to, and its standard error."""
        return 1 - float(errors.mean()), float(errors.std() / np.sqrt(len(rows)))

    def as_vectors(self, guesses: Guesses) -> Floats:
        return np.equal.outer(guesses, np.arange(len(self._names))).astype(float)

    def mean_vector(self, rows: Rows) -> Floats:
        return np.bincount(self.truth[rows], minlength=len(self._names)) / len(rows)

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
        truth, classes = np.broadcast_to(self.truth[rows], guesses.shape), {}
        for code in np.unique(truth):
            hits, called = ((guesses == code) & (truth == code)).sum(), (guesses == code).sum()
            classes[self._names[code]] = {
                "precision": float(hits / called) if called else None,
                "recall": float(hits / (truth == code).sum()),
            }
        return {"accuracy": float((guesses == truth).mean()), "classes": classes}


class Quantity:
    """A guess's error is its squared distance. With nothing to go by, the guess is the mean."""

    is_quantity, score_name = True, "r2"

    def __init__(self, feature: Feature) -> None:
        assert feature.numbers is not None
        self.truth = feature.numbers[feature.codes]
        self.known = ~np.isnan(self.truth)

    def obstacle(self, rows: Rows) -> str | None:
        if np.abs(self.truth[self.known]).max() > LARGEST_QUANTITY:
            return f"the target holds a number beyond {LARGEST_QUANTITY:g}"
        return None if len(np.unique(self.truth[rows])) > 1 else "the target hardly ever varies"

    def learnable(self, rows: Rows) -> Rows:
        return rows if len(rows) > 1 else rows[:0]

    def blind_guess(self, rows: Rows) -> float:
        return float(self.truth[rows].mean()) if len(rows) else 0.0

    def errors(self, guesses: Guesses | float, rows: Rows) -> Floats:
        return (guesses - self.truth[rows]) ** 2

    def score(self, errors: Floats, rows: Rows) -> tuple[float, float]:
        """The R² that these rows' errors come to, and its standard error."""
        shares = errors / self.truth[rows].var()
        return 1 - float(shares.mean()), float(shares.std() / np.sqrt(len(rows)))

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
        truth = self.truth[rows]
        rmse = float(np.sqrt(np.mean((guesses - truth) ** 2)))
        return {"r2": r_squared(guesses, truth), "rmse": rmse}
