"""Cosine utility: how well each published row still points the way that its original did."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from anonopt.utility.features import Codes, Feature, Floats, Mask


def mean_cosine(
    features: Sequence[Feature], labels: Sequence[Codes], kept: Mask, worth: Floats | None = None
) -> float:
    """A row is coded as standardized numbers and centred one-hot categories.

    A published cell stands for the mean code of the published rows that share its label, and a
    suppressed row for zero. `labels` holds, per column, the label of each kept row. `worth` is
    how much each row counts in the mean.
    """
    weight = np.ones(len(kept)) if features[0].weight is None else features[0].weight
    terms, kept_weight = np.zeros((3, int(kept.sum()))), weight[kept]
    for feature, label in zip(features, labels, strict=True):
        terms += label_terms(feature, feature.codes[kept], label, kept_weight)
    worth = weight if worth is None else worth
    return float((cosines(terms) * worth[kept]).sum() / worth.sum())


def cosines(terms: Floats) -> Floats:
    """Each row's cosine, from the sum of its columns' terms."""
    dot, own, published = terms
    lengths = np.sqrt(np.maximum(own * published, 0))
    # A row that sits at the centre has no direction to lose.
    return np.divide(dot, lengths, out=(own < 1e-12).astype(float), where=lengths > 1e-12)


def label_terms(feature: Feature, codes: Codes, label: Codes, weight: Floats) -> Floats:
    """Per row, this column's part of x·y, x·x and y·y."""
    sizes = np.bincount(label, weight)[label]

    def label_mean(per_row: Floats) -> Floats:
        return np.bincount(label, weights=per_row * weight)[label] / sizes

    if feature.standardized is not None:
        own = feature.standardized[codes]
        mean = label_mean(own)
        return np.array([own * mean, own**2, mean**2])
    shares = feature.counts / feature.counts.sum()
    pairs = label.astype(np.int64) * len(shares) + codes
    pair = pd.factorize(pairs)[0]
    overall, centre = shares[codes], shares @ shares
    dot = np.bincount(pair, weight)[pair] / sizes - overall - label_mean(overall) + centre
    return np.array([dot, 1 - 2 * overall + centre, label_mean(dot)])
