"""A scikit-learn meta-estimator that trains on anonymized rows, and predicts on raw ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from anonopt.commands.anonymize import anonymize
from anonopt.errors import InputError
from anonopt.operators.generalization.modelling.training import OTHER, training_rows, typed
from anonopt.operators.generalization.modelling.transform import Labeller
from anonopt.tables import as_text, find_columns
from anonopt.tables.schema import ColumnSchema, read_frame
from anonopt.utility.accuracy import MOST_CATEGORIES, design_matrix

_ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
_REFUSED = ("target", "project", "stream", "out", "sample_weight", "household", "shift_dates")


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class AnonymizedModel(MetaEstimatorMixin, BaseEstimator):
    """Anonymize the training rows, fit `estimator` on the release, and predict on raw rows.

    >>> model = AnonymizedModel(RandomForestClassifier(), ["age", "zip"], k=10)  # doctest: +SKIP
    >>> cross_val_score(model, X, y)  # doctest: +SKIP

    estimator:  a classifier or a regressor
    qi:         the quasi-identifiers, by name or position; by default every column. The other
                columns are features as they are
    options:    further keywords of `anonymize`, such as `{"evaluations": 2000, "means": "age"}`
    encode:     whether the estimator gets standardized numbers and one-hot categories. If not, it
                gets a DataFrame of floats and text. By default, unless it holds an encoder

    Fitting sets `estimator_` and `result_`, the run's Result. That holds the raw rows, so a pickle
    or a copy of the model leaves it out.
    """

    def __init__(
        self,
        estimator: Any,
        qi: Sequence[str | int] | str | None = None,
        k: int = 5,
        *,
        recoding: str = "cuts",
        options: Mapping[str, Any] | None = None,
        encode: bool | None = None,
    ) -> None:
        self.estimator, self.qi, self.k = estimator, qi, k
        self.recoding, self.options, self.encode = recoding, options, encode

    def fit(self, X: Any, y: Any) -> Self:
        features, target = _as_frame(X), str(getattr(y, "name", None) or "target")
        y = column_or_1d(y, warn=True)
        check_consistent_length(features, y)
        if pd.isna(y).any():
            raise InputError("y has missing values. Leave those rows out.")
        if is_classifier(self):
            check_classification_targets(y)
        self._names = list(as_text(features[:0]))
        while target.casefold() in map(str.casefold, self._names):
            target += "_"
        self._encodes = self.encode
        if self.encode is None:
            steps = self.estimator.get_params().values()
            self._encodes = not any(isinstance(step, _ENCODERS) for step in steps)
        table = features.set_axis(self._names, axis=1).assign(**{target: y})
        self.result_ = anonymize(table, self._qi(), self.k, **self._keywords(target))

        release = self.result_._release.transform
        assert isinstance(release, Labeller)
        schema = release.problem.schema
        rows = training_rows(release, schema)
        self._schema = {name: _without_values(schema[name]) for name in rows}
        self._note_inputs(rows)
        published = _as_given(release.table[target], y)
        self.estimator_ = clone(self.estimator).fit(self._inputs(rows), published)
        self.n_features_in_ = features.shape[1]
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        return self

    def predict(self, X: Any) -> Any:
        return self._call("predict", X)

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    @available_if(_inner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Any:
        return self._call("predict_log_proba", X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or the R² of a regressor."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in super().__getstate__().items() if name != "result_"}

    def _qi(self) -> Sequence[str] | str:
        if self.qi is None or isinstance(self.qi, str):
            return self._names if self.qi is None else self.qi
        places = dict(enumerate(self._names))
        return [places.get(name, str(name)) for name in self.qi]  # type: ignore[arg-type]

    def _keywords(self, target: str) -> dict[str, Any]:
        options = dict(self.options or {})
        for name in options.keys() & {*_REFUSED, "qi", "k", "recoding"}:
            raise InputError(f"AnonymizedModel does not take {name!r} among its options.")
        # The run encodes the rows itself, so an estimator that wants them raw cannot guide it.
        guide = "HistGradientBoosting" + ("Classifier" if is_classifier(self) else "Regressor")
        usual = {"classifier": self.estimator if self._encodes else guide, "keep_rest": True}
        kind = {"kind": "category" if is_classifier(self) else "number"}
        schema = {**options.get("schema", {}), target: kind}
        return usual | options | {"target": target, "recoding": self.recoding, "schema": schema}

    def _note_inputs(self, rows: pd.DataFrame) -> None:
        """Each number's mean and deviation, and each category's values, commonest first."""
        numbers = rows.select_dtypes("number")
        self._means, deviations = numbers.mean().fillna(0), numbers.std(ddof=0)
        self._deviations = deviations.where(deviations > 0, 1)
        self._categories = {
            name: rows[name].value_counts().index for name in rows if name not in numbers
        }

    def _inputs(self, rows: pd.DataFrame) -> Any:
        parts: dict[str, Any] = {}
        for name, cells in rows.items():
            known = self._categories.get(str(name))
            if known is None:
                scores = (cells - self._means[name]) / self._deviations[name]
                parts[str(name)] = scores.fillna(0).to_numpy() if self._encodes else cells
            elif self._encodes:
                common = known.drop(OTHER, errors="ignore")[: MOST_CATEGORIES - 1]
                codes = common.get_indexer(cells) + 1
                parts[str(name)] = pd.Categorical.from_codes(codes, pd.RangeIndex(len(common) + 1))
            else:
                parts[str(name)] = (
                    cells.where(cells.isin(known), OTHER) if OTHER in known else cells
                )
        if self._encodes:
            return design_matrix(self.estimator, [*parts.values()])
        return pd.DataFrame(parts)

    def _call(self, method: str, X: Any) -> Any:
        check_is_fitted(self, "estimator_")
        frame = _as_frame(X)
        if not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            if frame.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {frame.shape[1]} features, but AnonymizedModel is expecting "
                    f"{self.n_features_in_} features as input."
                )
            frame = frame.set_axis(self._names, axis=1)
        text, names = as_text(frame, decimal=(self.options or {}).get("decimal")), [*self._schema]
        text = read_frame(text[[*find_columns(names, text)]].set_axis(names, axis=1), self._schema)
        rows = pd.DataFrame({name: typed(text[name], self._schema[name]) for name in names})
        return getattr(self.estimator_, method)(self._inputs(rows))


def _as_frame(X: Any) -> pd.DataFrame:
    if hasattr(X, "toarray") or np.ndim(X) != 2:
        raise InputError("X must be a DataFrame or a dense array, with a column for each feature.")
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(X).rename(columns="x{}".format)


def _as_given(published: pd.Series, y: np.ndarray) -> np.ndarray:
    """The release's target, in the type that the caller gave it."""
    given = pd.unique(y)
    texts = as_text(pd.DataFrame({"y": given}))["y"]
    places = published.map(dict(zip(texts, range(len(given)), strict=True)))
    if places.isna().any():
        raise InputError("The options change the target's values. Change them in y instead.")
    return np.asarray(given)[places.to_numpy(dtype=int)]


def _without_values(schema: ColumnSchema) -> ColumnSchema:
    """What it takes to read a cell. Doubts and strays quote one, and categories list theirs."""
    order = schema.order if schema.kind == "ordered" else ()
    return schema.model_copy(update={"doubt": None, "strays": {}, "order": order})
