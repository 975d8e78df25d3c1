"""Balanced accuracy or R²: a closed form to guide the search, and a real model to judge it.

A target of classes is integer codes, -1 where it is missing; a numeric one is floats, or NaN.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from anonopt.tables.vectors import Floats, Rows, whitener
from anonopt.utility.classifiers import failures_explained, make_model
from anonopt.utility.targets import r_squared

Labelled = tuple[Floats, np.ndarray]
_MOST_SCORES = 8


def target_scores(records: Floats, labels: Rows | Floats) -> Floats:
    """The linear scores that predict the target, as columns, the strongest first."""
    records, labels = _labelled((records, labels))
    if len(labels) == 0:
        return np.empty((records.shape[1], 0))
    white = whitener(records)
    if _is_numeric(labels):
        slopes = (records @ white).T @ (labels - labels.mean())
        return white @ slopes[:, None] / max(float(np.linalg.norm(slopes)), 1e-300)
    model = LogisticRegression(class_weight="balanced", max_iter=300).fit(records @ white, labels)
    directions = np.linalg.svd(model.coef_.T, full_matrices=False)[0]
    return white @ directions[:, : min(len(model.classes_) - 1, _MOST_SCORES)]


def quick_score(train: Labelled, test: Labelled) -> float:
    train, test = _labelled(train), _labelled(test)
    if not _is_testable(train, test):
        return 0.0
    return _quick_r_squared(train, test) if _is_numeric(train[1]) else _quick_accuracy(train, test)


def model_score(model: Any, train: Labelled, test: Labelled, seed: int) -> float:
    """The score of a model that is trained on whitened vectors."""
    train, test = _labelled(train), _labelled(test)
    if not _is_testable(train, test):
        return 0.0
    (vectors, labels), (held, truth) = train, test
    centre, white = vectors.mean(axis=0), whitener(vectors)
    inputs, asked = (vectors - centre) @ white, (held - centre) @ white
    model = make_model(model, seed, regression=_is_numeric(labels))
    with failures_explained(model):
        if _is_numeric(labels):
            return r_squared(model.fit(inputs, labels).predict(asked), truth)
        _fit_balanced(model, inputs, labels, seed)
        return _balanced(model.predict(asked) == truth, truth)


def _quick_r_squared(train: Labelled, test: Labelled) -> float:
    (vectors, amounts), (held, truth) = train, test
    centre, mean = vectors.mean(axis=0), amounts.mean()
    centred = vectors - centre
    gram = centred.T @ centred
    ridge = np.diag(1e-6 * np.diag(gram) + 1e-30)
    slopes = np.linalg.solve(gram + ridge, centred.T @ (amounts - mean))
    return r_squared((held - centre) @ slopes + mean, truth)


def _quick_accuracy(train: Labelled, test: Labelled) -> float:
    """Linear discriminant analysis, with near misses counted in part, to make it smooth."""
    (vectors, labels), (held, truth) = train, test
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.equal.outer(np.arange(len(classes)), codes) @ vectors / counts[:, None]
    within = (vectors.T @ vectors - (means.T * counts) @ means) / len(vectors)
    ridge = 1e-6 * np.einsum("ij,ij->j", vectors, vectors) / len(vectors) + 1e-30
    weights = np.linalg.solve(within + np.diag(ridge), means.T)
    scores = held @ weights - np.einsum("ij,ji->i", means, weights) / 2
    is_own = np.equal.outer(truth, classes)
    lead = np.where(is_own, scores, -np.inf).max(1) - np.where(is_own, -np.inf, scores).max(1)
    width = 0.03 * np.std(scores - scores.mean(axis=1, keepdims=True)) + 1e-12
    return _balanced(expit(lead / width), truth)


def _fit_balanced(model: Any, inputs: Floats, labels: Rows, seed: int) -> None:
    weights = compute_sample_weight("balanced", labels)
    if has_fit_parameter(model, "sample_weight"):
        model.fit(inputs, labels, sample_weight=weights)
    else:
        rows = np.random.default_rng(seed).choice(len(labels), len(labels), p=weights / len(labels))
        model.fit(inputs[rows], labels[rows])


def _is_numeric(labels: Rows | Floats) -> bool:
    return labels.dtype.kind == "f"


def _is_testable(train: Labelled, test: Labelled) -> bool:
    return len(test[1]) > 0 and len(train[1]) > 0 and bool(np.ptp(train[1]) > 0)


def _balanced(hits: np.ndarray, truth: Rows) -> float:
    counts = np.bincount(truth)
    return float(np.mean(np.bincount(truth, hits)[counts > 0] / counts[counts > 0]))


def _labelled(sample: Labelled) -> Labelled:
    known = ~np.isnan(sample[1]) if _is_numeric(sample[1]) else sample[1] >= 0
    return sample if known.all() else (sample[0][known], sample[1][known])
