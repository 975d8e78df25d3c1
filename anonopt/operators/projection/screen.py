"""The search's cheap estimate of a leak, in closed form.

A linear attacker is not enough: a search would soon find matrices that hide a secret from it and
from nobody else. So this one also gets bends along each of the table's own columns, which is how
categories and flags are read back, and random bends for their interactions. Its R² is corrected
for chance, and so estimates what it would reach with unlimited training data.
"""

from __future__ import annotations

import numpy as np

from anonopt.tables.vectors import Floats, Rows, whitener

_ROWS_PER_BEND = 40


def unexplained(inputs: Floats, wanted: Floats) -> Floats:
    """Each column's residual variance after a linear fit, corrected for what chance explains."""
    count = len(inputs)
    inputs, wanted = inputs - inputs.mean(axis=0), wanted - wanted.mean(axis=0)
    gram = (inputs.T @ inputs).astype(float)
    cross = (inputs.T @ wanted.astype(inputs.dtype)).astype(float)
    inverse = np.linalg.inv(gram + np.diag(1e-4 * np.diag(gram) + 1e-9 * count))
    left = np.einsum("ij,ij->j", wanted, wanted) - np.einsum("ij,ij->j", cross, inverse @ cross)
    return np.maximum(left, 0.0) / max(count - 1 - np.sum(inverse * gram), 1.0)


def whitened(vectors: Floats) -> Floats:
    """In single precision, which is ample for whitened numbers and twice as fast."""
    return np.asarray((vectors - vectors.mean(axis=0)) @ whitener(vectors), dtype=np.float32)


def bends(white: Floats, side: Floats, records: Floats, seed: int, most: int = 144) -> Floats:
    """Nonlinear functions of whitened vectors and of what is published beside them."""
    each = min(len(white) // _ROWS_PER_BEND, most) // 3
    linear = np.hstack([white, side], dtype=np.float32)
    decoder = white.T @ records.astype(np.float32, copy=False) / len(records)
    strength = np.sqrt((decoder**2).sum(axis=0))
    axes = np.argsort(-strength, kind="stable")[:each]
    along = white @ (decoder[:, axes] / np.maximum(strength[axes], 1e-12))
    rng = np.random.default_rng(seed)
    mixed = rng.standard_normal((linear.shape[1], each), dtype=np.float32)
    mixed[: white.shape[1]] /= np.sqrt(max(white.shape[1], 1))
    mixed[white.shape[1] :] *= 2
    curved = np.hstack([along - 0.7, -0.3 - along, linear @ mixed], dtype=np.float32)
    return np.maximum(curved, 0, out=curved)


def cells(white: Floats, most: int) -> Rows:
    """Each row's nearest among the first rows. In few dimensions this reads any curve."""
    centres = white[: max(min(most, len(white) // _ROWS_PER_BEND), 1)]
    return (white @ centres.T - np.einsum("ij,ij->i", centres, centres) / 2).argmax(axis=1)
