"""Cosine utility: how well each published row still points the way that its original did."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from anonopt.utility.features import Codes, Feature, Floats, Mask


def mean_cosine(features: Sequence[Feature], labels: Sequence[Codes], kept: Mask) -> float:
    """A row is coded as standardized numbers and centred one-hot categories.

    A published cell stands for the mean code of the published rows that share its label, and a
    suppressed row for zero. `labels` holds, per column, the label of each kept row.
    """
    terms = np.zeros((3, int(kept.sum())))
    for feature, label in zip(features, labels, strict=True):
        terms += _terms(feature, feature.codes[kept], label)
    dot, own, published = terms
    lengths = np.sqrt(np.maximum(own * published, 0))
    # A row that sits at the centre has no direction to lose.
    cosines = np.divide(dot, lengths, out=(own < 1e-12).astype(float), where=lengths > 1e-12)
    return float(cosines.sum() / len(kept))


def _terms(feature: Feature, codes: Codes, label: Codes) -> Floats:
    """Per row, this column's part of x·y, x·x and y·y."""
    sizes = np.bincount(label)[label]

    def label_mean(per_row: Floats) -> Floats:
        return np.bincount(label, weights=per_row)[label] / sizes

    if feature.standardized is not None:
        own = feature.standardized[codes]
        mean = label_mean(own)
        return np.array([own * mean, own**2, mean**2])
    shares = feature.counts / feature.counts.sum()
    pairs = label.astype(np.int64) * len(shares) + codes
    _, pair, pair_rows = np.unique(pairs, return_inverse=True, return_counts=True)
    overall, centre = shares[codes], shares @ shares
    dot = pair_rows[pair] / sizes - overall - label_mean(overall) + centre
    return np.array([dot, 1 - 2 * overall + centre, label_mean(dot)])
