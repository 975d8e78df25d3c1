"""Balanced accuracy: a closed form to guide the search, and a real classifier to judge it."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import has_fit_parameter

from anonopt.tables.vectors import Floats, Rows, whitener
from anonopt.utility.classifiers import failures_explained, make_classifier

Labelled = tuple[Floats, Rows]
_MOST_SCORES = 8


def class_scores(records: Floats, labels: Rows) -> Floats:
    """The linear scores that tell the classes apart, as columns, the strongest first."""
    records, labels = _labelled((records, labels))
    if len(labels) == 0:
        return np.empty((records.shape[1], 0))
    white = whitener(records)
    model = LogisticRegression(class_weight="balanced", max_iter=300).fit(records @ white, labels)
    directions = np.linalg.svd(model.coef_.T, full_matrices=False)[0]
    return white @ directions[:, : min(len(model.classes_) - 1, _MOST_SCORES)]


def quick_accuracy(train: Labelled, test: Labelled) -> float:
    """Linear discriminant analysis, with near misses counted in part, to make it smooth."""
    (vectors, labels), (held, truth) = _labelled(train), _labelled(test)
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(classes) < 2 or len(truth) == 0:
        return 0.0
    means = np.equal.outer(np.arange(len(classes)), codes) @ vectors / counts[:, None]
    within = (vectors.T @ vectors - (means.T * counts) @ means) / len(vectors)
    ridge = 1e-6 * np.einsum("ij,ij->j", vectors, vectors) / len(vectors) + 1e-30
    weights = np.linalg.solve(within + np.diag(ridge), means.T)
    scores = held @ weights - np.einsum("ij,ji->i", means, weights) / 2
    is_own = np.equal.outer(truth, classes)
    lead = np.where(is_own, scores, -np.inf).max(1) - np.where(is_own, -np.inf, scores).max(1)
    width = 0.03 * np.std(scores - scores.mean(axis=1, keepdims=True)) + 1e-12
    return _balanced(expit(lead / width), truth)


def balanced_accuracy(classifier: Any, train: Labelled, test: Labelled, seed: int) -> float:
    """The mean recall of a class-weighted classifier that is trained on whitened vectors."""
    (vectors, labels), (held, truth) = _labelled(train), _labelled(test)
    if len(np.unique(labels)) < 2 or len(truth) == 0:
        return 0.0
    centre, white = vectors.mean(axis=0), whitener(vectors)
    model, weights = make_classifier(classifier, seed), compute_sample_weight("balanced", labels)
    inputs = (vectors - centre) @ white
    with failures_explained(model):
        if has_fit_parameter(model, "sample_weight"):
            model.fit(inputs, labels, sample_weight=weights)
        else:
            rows = np.random.default_rng(seed).choice(
                len(labels), len(labels), p=weights / len(labels)
            )
            model.fit(inputs[rows], labels[rows])
        return _balanced(model.predict((held - centre) @ white) == truth, truth)


def _balanced(hits: np.ndarray, truth: Rows) -> float:
    counts = np.bincount(truth)
    return float(np.mean(np.bincount(truth, hits)[counts > 0] / counts[counts > 0]))


def _labelled(sample: Labelled) -> Labelled:
    known = sample[1] >= 0
    return sample if known.all() else (sample[0][known], sample[1][known])
