"""How well a model trained on a release predicts the target of untouched rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from anonopt.parallel.thread_limits import thread_limits
from anonopt.utility.classifiers import failures_explained, make_model, model_name
from anonopt.utility.features import Codes, Feature, Floats, Mask
from anonopt.utility.targets import Classes, Guesses, Quantity, Rows, is_quantity

#: One or more draws, each with a random value from under every label of the generalized columns.
Draws = Sequence[Mapping[str, Codes]]

FOLDS = 3
#: One tuning row in this many checks a single fit.
CHECKED = 4
TEST_SHARE = 0.2
LEAST_ROWS = 30
# More rows than this would change the figures little and cost minutes.
MOST_ROWS = 60_000
MOST_CATEGORIES = 64


class Prediction:
    """A target to predict, with the rows split once and for all.

    `test` rows are for the report alone: nothing that the search sees depends on their labels.
    `tuning` rows teach the cheap score, and rank the finalists in validation folds. The rows of one
    person stay on one side of every split. With sample `weights`, a model is still fitted on the
    rows as they are, and each of its errors counts by its row's weight.
    """

    def __init__(
        self,
        features: Mapping[str, Feature],
        target: Feature,
        *,
        classifier: Any,
        seed: int,
        people: Codes | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.features, self.classifier, self.seed = dict(features), classifier, seed
        kind = Quantity if is_quantity(target, classifier) else Classes
        self.target = kind(target, weights)
        labelled = np.flatnonzero(self.target.known)
        owners = np.arange(len(labelled)) if people is None else people[labelled]
        owners = np.unique(owners, return_inverse=True)[1]
        count = int(owners.max(initial=0)) + 1
        place = np.random.default_rng(seed).permutation(count)[owners]
        order = np.argsort(place, kind="stable")
        held_out = place[order] % round(1 / TEST_SHARE) == 0
        self.hidden = np.ones(len(target.codes), dtype=bool)
        self.hidden[labelled[order][~held_out]] = False
        self.test = labelled[order][held_out][: int(MOST_ROWS * TEST_SHARE)]
        self.tuning = labelled[order][~held_out][: int(MOST_ROWS * (1 - TEST_SHARE))]
        places = place[order][~held_out][: len(self.tuning)]
        self._fold, self._is_checked = places % FOLDS, places % CHECKED == 0
        self.checked = self.tuning[self._is_checked]
        self._units = count

    def obstacle(self) -> str | None:
        """Why accuracy cannot be measured on this table, if it cannot."""
        if self._units < LEAST_ROWS:
            return f"it takes at least {LEAST_ROWS} rows (or people) with a known target"
        return self.target.obstacle(self.tuning)

    def signal(self, names: Sequence[str], rows: Rows) -> Floats:
        """The class probabilities, or the quantity, that boosting gives from these columns alone.

        The cheap score is how much of their variance a plan keeps between its classes. A row's own
        label is noise beside them, so the score neither overfits nor rewards pure classes.
        """
        teacher = make_model("boosting", self.seed, regression=self.target.is_quantity).set_params(
            max_iter=40,
            learning_rate=0.2,
            max_leaf_nodes=16,
            min_samples_leaf=int(np.clip(len(self.tuning) // 20, 2, 40)),
            l2_regularization=5.0,
            early_stopping=False,
        )
        lessons = self.target.lessons(self.tuning)
        asked = self._matrix(teacher, self._raw(rows, names))
        # On a busy machine, OpenMP's threads spend ten times as long waiting for each other.
        with thread_limits(ThreadpoolController()):
            teacher.fit(self._matrix(teacher, self._raw(self.tuning, names)), lessons)
            if self.target.is_quantity:
                return teacher.predict(asked)[:, None]
            shares = teacher.predict_proba(asked)
        return np.ascontiguousarray(shares[:, 1:] if shares.shape[1] == 2 else shares)

    def validation_cost(self, draws: Draws, kept: Mask) -> float:
        """Errors over the validation folds, as a share of the blind guess's."""
        blind = self.target.errors(self.target.blind_guess(self.tuning), self.tuning)
        errors, weights = self._validation_errors(draws, kept), self.target.weights[self.tuning]
        return float((errors * weights).sum() / (blind * weights).sum())

    def validation_score(self, draws: Draws, kept: Mask) -> tuple[float, float]:
        """The accuracy or R² over the validation folds, and its standard error."""
        return self.target.score(self._validation_errors(draws, kept), self.tuning)

    def score(self, train: Rows, test: Rows) -> tuple[float, float]:
        """The accuracy or R², with its standard error, on a split of the caller's own."""
        train, test = (rows[self.target.known[rows]] for rows in (train, test))
        (guesses,) = self._predict(train, {}, [test])
        return self.target.score(self.target.errors(guesses, test), test)

    def misses(self, draws: Draws, kept: Mask) -> Floats:
        """[draw, row of `checked`, class]: how far a fit on the other tuning rows is off.

        The squares of a blind forecast's misses sum to 1.
        """
        target, train, check = self.target, self.tuning[~self._is_checked], self.checked
        truth, blind = target.as_vectors(target.truth[check]), target.mean_vector(train)
        misses = np.repeat([truth - blind], len(draws), axis=0)
        scale = np.sqrt(target.weights[check])[:, None]
        unit = np.sqrt(((scale * misses[0]) ** 2).sum()) or 1.0
        asked = self._raw(check)
        for drawn, own in zip(draws, misses, strict=True):
            if (model := self._fitted(train[kept[train]], drawn)) is not None:
                with failures_explained(model):
                    own[:] = truth - target.forecast(model, self._matrix(model, asked))
        return scale * misses / unit

    def report(self, draws: Draws, kept: Mask) -> dict[str, Any]:
        """Held-out figures for the release, the raw table and the blind guess."""
        target, name = self.target, self.target.score_name
        guess = np.full((1, len(self.test)), target.blind_guess(self.tuning))
        blind = target.figures(guess, self.test)[name]
        with thread_limits(ThreadpoolController()):
            raw = self._figures(self.tuning, [{}])
            release = self._figures(self.tuning[kept[self.tuning]], draws)
        lift = raw[name] - blind
        return {
            "classifier": model_name(self.classifier, regression=target.is_quantity),
            "score": name,
            "test_rows": len(self.test),
            "mean_guess" if target.is_quantity else "majority": blind,
            "raw": raw,
            "release": release,
            "retained": (release[name] - blind) / lift if lift > 0 else None,
        }

    def _validation_errors(self, draws: Draws, kept: Mask) -> Floats:
        """Each tuning row's error when its fold is left out, averaged over the draws."""
        errors = np.zeros(len(self.tuning))
        for fold, drawn in product(range(FOLDS), draws):
            train, check = self.tuning[self._fold != fold], self.tuning[self._fold == fold]
            (guesses,) = self._predict(train[kept[train]], drawn, [check])
            errors[self._fold == fold] += self.target.errors(guesses, check) / len(draws)
        return errors

    def _figures(self, train: Rows, draws: Draws) -> dict[str, Any]:
        each = (self._predict(train, drawn, [self.test, self.tuning]) for drawn in draws)
        guesses, fitted = map(np.array, zip(*each, strict=True))
        name = self.target.score_name
        training = {f"training_{name}": self.target.figures(fitted, self.tuning)[name]}
        return self.target.figures(guesses, self.test) | training

    def _predict(self, train: Rows, drawn: Mapping[str, Codes], asked: list[Rows]) -> list[Guesses]:
        """Train on the release's rows, and predict the target of raw ones."""
        if (model := self._fitted(train, drawn)) is None:
            return [np.full(len(rows), self.target.blind_guess(train)) for rows in asked]
        with failures_explained(model):
            return [model.predict(self._matrix(model, self._raw(rows))) for rows in asked]

    def _fitted(self, train: Rows, drawn: Mapping[str, Codes]) -> Any:
        """The user's model, or None if the rows have nothing to teach it."""
        if not self.features or not len(learnable := self.target.learnable(train)):
            return None
        model = make_model(self.classifier, self.seed, regression=self.target.is_quantity)
        cells = self._raw(learnable) | {name: codes[learnable] for name, codes in drawn.items()}
        with failures_explained(model):
            model.fit(self._matrix(model, cells), self.target.truth[learnable])
        return model

    def _raw(self, rows: Rows, names: Sequence[str] | None = None) -> dict[str, Codes]:
        return {name: self.features[name].codes[rows] for name in names or self.features}

    def _matrix(self, model: Any, cells: Mapping[str, Codes]) -> Any:
        parts: list[Any] = []
        for name, codes in cells.items():
            feature = self.features[name]
            if feature.standardized is not None:
                parts.append(feature.standardized[codes])
                continue
            by_frequency = np.argsort(np.argsort(-feature.counts, kind="stable"))
            width = min(len(feature.values), MOST_CATEGORIES)
            common = np.minimum(by_frequency, width - 1)[codes]
            parts.append(pd.Categorical.from_codes(common, pd.RangeIndex(width)))
        return design_matrix(model, parts)


def design_matrix(model: Any, parts: Sequence[Floats | pd.Categorical]) -> Any:
    """Numbers and one-hot categories side by side; boosting takes categories as they are."""
    if getattr(model, "categorical_features", None) == "from_dtype":
        return pd.DataFrame({f"x{number}": part for number, part in enumerate(parts)})
    return np.column_stack(
        [
            np.eye(len(part.categories), dtype=np.float32)[part.codes]
            if isinstance(part, pd.Categorical)
            else part
            for part in parts
        ]
    )
