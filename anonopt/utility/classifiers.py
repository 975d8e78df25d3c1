"""The classifiers and regressors that can be asked for by name."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

from anonopt.errors import InputError

NAMES = ("logistic", "linear", "boosting", "naive-bayes", "neural-net")
_OTHER_SPELLINGS = {
    "logistic-regression": "logistic",
    "gradient-boosting": "boosting",
    "bayes": "naive-bayes",
    "nb": "naive-bayes",
    "neural": "neural-net",
    "mlp": "neural-net",
}


def make_model(model: Any, seed: int, *, regression: bool = False) -> Any:
    """A fresh scikit-learn estimator, from one of `NAMES`, a class's name, or an estimator.

    `regression` chooses between the two estimators that most of `NAMES` stand for.
    """
    from sklearn.base import clone

    if isinstance(model, str):
        fresh = _named(model, regression)
    elif hasattr(model, "fit") and hasattr(model, "predict"):
        fresh = clone(model)
    else:
        raise InputError(f"The classifier must be a name or an estimator, not {model!r}.")
    # An estimator without a seed would draw on numpy's global generator.
    unseeded = [
        k for k, v in fresh.get_params().items() if k.endswith("random_state") and v is None
    ]
    return fresh.set_params(**dict.fromkeys(unseeded, seed % 2**32))


def only_task(model: Any) -> Literal["classification", "regression"] | None:
    """The one task that the model can do, or None for a name that stands for both."""
    from sklearn.base import RegressorMixin, is_regressor

    regresses = {
        is_regressor(own) if hasattr(own, "__sklearn_tags__") else isinstance(own, RegressorMixin)
        for own in (make_model(model, 0, regression=wanted) for wanted in (False, True))
    }
    if len(regresses) > 1:
        return None
    return "regression" if regresses.pop() else "classification"


def model_name(model: Any, *, regression: bool = False) -> str:
    if not isinstance(model, str):
        return type(model).__name__
    return "linear" if regression and _plain(model) == "logistic" else model


@contextmanager
def failures_explained(model: Any) -> Iterator[None]:
    """A user's estimator may raise anything."""
    try:
        yield
    except Exception as error:
        raise InputError(f"The classifier {type(model).__name__} failed: {error}") from error


def _plain(spelling: str) -> str:
    name = spelling.strip().lower().replace("_", "-").replace(" ", "-")
    return _OTHER_SPELLINGS.get(name, name)


def _named(spelling: str, regression: bool) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.preprocessing import StandardScaler

    match name := _plain(spelling):
        case "logistic" | "linear":
            return Ridge() if regression else LogisticRegression(max_iter=300)
        case "boosting":
            return (
                HistGradientBoostingRegressor() if regression else HistGradientBoostingClassifier()
            )
        case "naive-bayes":
            # Rare categories have almost no variance, and would otherwise decide every row.
            return GaussianNB(var_smoothing=1e-2)
        case "neural-net":
            net = {"hidden_layer_sizes": (32,), "max_iter": 30, "learning_rate_init": 0.003}
            if regression:
                return TransformedTargetRegressor(MLPRegressor(**net), transformer=StandardScaler())
            return MLPClassifier(**net)
    return _from_scikit_learn(name, spelling)


@cache
def _scikit_learn_models() -> dict[str, Any]:
    """Listed once, when the job is checked: listing imports modules, which is unsafe in threads."""
    from sklearn.utils import all_estimators

    return {title.lower(): kind for title, kind in all_estimators(["classifier", "regressor"])}


def _from_scikit_learn(name: str, spelling: str) -> Any:
    known = _scikit_learn_models()
    if name not in known:
        nearest = difflib.get_close_matches(name, [*NAMES, *known], n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(
            f"There is no classifier {spelling!r}.{hint} Name one of {', '.join(NAMES)}, "
            "or a scikit-learn class such as RandomForestClassifier."
        )
    try:
        return known[name]()
    except TypeError:
        raise InputError(f"{spelling} needs arguments; pass it as an object from Python.") from None
