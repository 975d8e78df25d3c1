"""The classifiers that can be asked for by name."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from anonopt.errors import InputError

NAMES = ("logistic", "boosting", "naive-bayes", "neural-net")
_OTHER_SPELLINGS = {
    "logistic-regression": "logistic",
    "gradient-boosting": "boosting",
    "bayes": "naive-bayes",
    "nb": "naive-bayes",
    "neural": "neural-net",
    "mlp": "neural-net",
}


def make_classifier(classifier: Any, seed: int) -> Any:
    """A fresh scikit-learn classifier, from one of `NAMES`, a class's name, or an estimator."""
    from sklearn.base import clone

    if isinstance(classifier, str):
        model = _named(classifier)
    elif hasattr(classifier, "fit") and hasattr(classifier, "predict"):
        model = clone(classifier)
    else:
        raise InputError(f"The classifier must be a name or an estimator, not {classifier!r}.")
    # An estimator without a seed would draw on numpy's global generator.
    unseeded = [
        k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, seed % 2**32))


@contextmanager
def failures_explained(model: Any) -> Iterator[None]:
    """A user's estimator may raise anything."""
    try:
        yield
    except Exception as error:
        raise InputError(f"The classifier {type(model).__name__} failed: {error}") from error


def _named(spelling: str) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neural_network import MLPClassifier

    name = spelling.strip().lower().replace("_", "-").replace(" ", "-")
    match _OTHER_SPELLINGS.get(name, name):
        case "logistic":
            return LogisticRegression(max_iter=300)
        case "boosting":
            return HistGradientBoostingClassifier()
        case "naive-bayes":
            # Rare categories have almost no variance, and would otherwise decide every row.
            return GaussianNB(var_smoothing=1e-2)
        case "neural-net":
            return MLPClassifier(hidden_layer_sizes=(32,), max_iter=30, learning_rate_init=0.003)
    return _from_scikit_learn(name, spelling)


@cache
def _scikit_learn_classifiers() -> dict[str, Any]:
    """Listed once, when the job is checked: listing imports modules, which is unsafe in threads."""
    from sklearn.utils import all_estimators

    return {title.lower(): kind for title, kind in all_estimators("classifier")}


def _from_scikit_learn(name: str, spelling: str) -> Any:
    known = _scikit_learn_classifiers()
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
