"""How well a classifier trained on a release predicts the target of untouched rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anonopt.tables import is_missing
from anonopt.utility.classifiers import failures_explained, make_classifier
from anonopt.utility.features import Codes, Feature, Floats, Mask

Rows = NDArray[np.intp]
#: One or more draws, each with a random value from under every label of the generalized columns.
Draws = Sequence[Mapping[str, Codes]]

FOLDS = 3
TEST_SHARE = 0.2
LEAST_ROWS = 30
MOST_CLASSES = 100
# More rows than this would change the figures little and cost minutes.
MOST_ROWS = 60_000
MOST_CATEGORIES = 64
TEACHER_CLASSES = 6


class Prediction:
    """A target to predict, with the rows split once and for all.

    `test` rows are for the report alone: nothing that the search sees depends on their labels.
    `tuning` rows teach the cheap score, and rank the finalists in validation folds. The rows of one
    person stay on one side of every split.
    """

    def __init__(
        self,
        features: Mapping[str, Feature],
        target: Feature,
        *,
        classifier: Any,
        seed: int,
        people: Codes | None = None,
    ) -> None:
        self.features, self.target, self.seed = dict(features), target, seed
        self.classifier = classifier
        make_classifier(classifier, seed)  # A misspelt name should stop the run before the search.
        labelled = np.flatnonzero(~is_missing(target.values)[target.codes])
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
        self._fold = place[order][~held_out][: len(self.tuning)] % FOLDS
        self._units = count

    def obstacle(self) -> str | None:
        """Why accuracy cannot be measured on this table, if it cannot."""
        classes = len(np.unique(self.target.codes[self.tuning]))
        if self._units < LEAST_ROWS:
            return f"it takes at least {LEAST_ROWS} rows (or people) with a known target"
        if not 2 <= classes <= MOST_CLASSES:
            return f"the target needs 2 to {MOST_CLASSES} different values, and has {classes:,}"
        return None

    def signal(self, names: Sequence[str], rows: Rows) -> Floats:
        """The class probabilities that boosting gives these rows from these columns alone.

        The cheap score is how much of their variance a plan keeps between its classes. A row's own
        label is noise beside them, so the score neither overfits nor rewards pure classes.
        """
        from sklearn.ensemble import HistGradientBoostingClassifier

        labels = self.target.codes[self.tuning]
        by_frequency = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        labels = np.minimum(by_frequency[labels], TEACHER_CLASSES - 1)
        teacher = HistGradientBoostingClassifier(
            max_iter=40,
            learning_rate=0.2,
            max_leaf_nodes=16,
            min_samples_leaf=int(np.clip(len(labels) // 20, 2, 40)),
            l2_regularization=5.0,
            early_stopping=False,
            random_state=self.seed % 2**32,
        )
        teacher.fit(self._matrix(teacher, self._raw(self.tuning, names)), labels)
        shares = teacher.predict_proba(self._matrix(teacher, self._raw(rows, names)))
        return np.ascontiguousarray(shares[:, 1:] if shares.shape[1] == 2 else shares)

    def validation_cost(self, draws: Draws, kept: Mask) -> float:
        """Errors over the validation folds, as a share of the majority guess's."""
        errors = 0.0
        for fold, drawn in product(range(FOLDS), draws):
            train, check = self.tuning[self._fold != fold], self.tuning[self._fold == fold]
            (guesses,) = self._predict(train[kept[train]], drawn, [check])
            errors += int((guesses != self.target.codes[check]).sum()) / len(draws)
        return errors / max(len(self.tuning) - np.bincount(self.target.codes[self.tuning]).max(), 1)

    def report(self, draws: Draws, kept: Mask) -> dict[str, Any]:
        """Held-out figures for the release, the raw table and the majority guess."""
        truth = self.target.codes[self.test]
        majority = float((truth == np.bincount(self.target.codes[self.tuning]).argmax()).mean())
        raw = self._figures(self.tuning, [{}])
        release = self._figures(self.tuning[kept[self.tuning]], draws)
        lift = raw["accuracy"] - majority
        name = self.classifier
        return {
            "classifier": name if isinstance(name, str) else type(name).__name__,
            "test_rows": len(truth),
            "majority": majority,
            "raw": raw,
            "release": release,
            "retained": (release["accuracy"] - majority) / lift if lift > 0 else None,
        }

    def _figures(self, train: Rows, draws: Draws) -> dict[str, Any]:
        each = (self._predict(train, drawn, [self.test, self.tuning]) for drawn in draws)
        guesses, fitted = map(np.array, zip(*each, strict=True))
        truth, classes = np.tile(self.target.codes[self.test], (len(draws), 1)), {}
        for code in np.unique(truth):
            hits, called = ((guesses == code) & (truth == code)).sum(), (guesses == code).sum()
            classes[self.target.values[code]] = {
                "precision": float(hits / called) if called else None,
                "recall": float(hits / (truth == code).sum()),
            }
        return {
            "accuracy": float((guesses == truth).mean()),
            "training_accuracy": float((fitted == self.target.codes[self.tuning]).mean()),
            "classes": classes,
        }

    def _predict(self, train: Rows, drawn: Mapping[str, Codes], asked: list[Rows]) -> list[Codes]:
        """Train on the release's rows, and predict the target of raw ones."""
        counts = np.bincount(self.target.codes[train], minlength=1)
        # Classifiers that stop early split their rows by class, and fail on a class of one.
        train = train[counts[self.target.codes[train]] > 1]
        if (counts > 1).sum() < 2:
            return [np.full(len(rows), counts.argmax(), dtype=np.int32) for rows in asked]
        model = make_classifier(self.classifier, self.seed)
        cells = self._raw(train) | {name: codes[train] for name, codes in drawn.items()}
        with failures_explained(model):
            model.fit(self._matrix(model, cells), self.target.codes[train])
            return [model.predict(self._matrix(model, self._raw(rows))) for rows in asked]

    def _raw(self, rows: Rows, names: Sequence[str] | None = None) -> dict[str, Codes]:
        return {name: self.features[name].codes[rows] for name in names or self.features}

    def _matrix(self, model: Any, cells: Mapping[str, Codes]) -> Any:
        """Standardized numbers and one-hot categories; boosting takes categories as they are."""
        import pandas as pd

        native = getattr(model, "categorical_features", None) == "from_dtype"
        parts: list[Any] = []
        for name, codes in cells.items():
            feature = self.features[name]
            if feature.standardized is not None:
                parts.append(feature.standardized[codes])
                continue
            by_frequency = np.argsort(np.argsort(-feature.counts, kind="stable"))
            width = min(len(feature.values), MOST_CATEGORIES)
            common = np.minimum(by_frequency, width - 1)[codes]
            if native:
                parts.append(pd.Categorical.from_codes(common, pd.RangeIndex(width)))
            else:
                parts.append(np.eye(width, dtype=np.float32)[common])
        if native:
            return pd.DataFrame({f"x{number}": part for number, part in enumerate(parts)})
        return np.column_stack(parts)
