"""Records as rows of numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]

MOST_LEVELS = 50
# A rarer level shares one coordinate with the other rare ones.
_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE = 5, 0.002


def norms(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def whitener(vectors: Floats) -> Floats:
    """A matrix that makes the centred vectors uncorrelated, with unit variance."""
    if vectors.shape[1] == 0:
        return np.empty((0, 0))
    covariance = np.atleast_2d(np.cov(vectors, rowvar=False))
    sizes = np.sqrt(np.maximum(np.diag(covariance), 1e-30))
    values, axes = np.linalg.eigh(covariance / np.outer(sizes, sizes))
    real = values > 1e-9
    return axes[:, real] / np.sqrt(values[real]) / sizes[:, None] if real.any() else 0 * axes


def common_enough(counts: Rows, rows: int) -> Flags:
    """Which values have enough of the rows for a coordinate of their own."""
    return counts >= max(_LEAST_LEVEL_ROWS, _LEAST_LEVEL_SHARE * rows)
