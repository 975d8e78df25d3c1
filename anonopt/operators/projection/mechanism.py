"""The one mechanism behind every family: z = clip(Aᵀy) + noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dgemm

from anonopt.tables.vectors import Floats, norms

# Rows at a time: a block and its product stay in the processor's cache.
_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Mechanism:
    """How one standardized record becomes one published vector.

    matrix:  A, n × m
    sigma:   the deviation of each coordinate's Gaussian noise
    clip:    the longest that Aᵀy may be before the noise
    caps:    a bound on each of the leading coordinates, which are then label scores
    jitter:  further noise, as rows that are each added with a standard normal weight
    """

    matrix: Floats
    sigma: Floats
    clip: float = math.inf
    caps: tuple[float, ...] = ()
    jitter: Floats | None = None

    @property
    def m(self) -> int:
        return self.matrix.shape[1]

    @property
    def draws(self) -> int:
        """The standard normal numbers that one record's noise takes."""
        if self.jitter is not None:
            return self.m + len(self.jitter)
        return self.m if self.sigma.any() else 0

    @cached_property
    def inverse(self) -> Floats:
        """m × n: `z @ inverse` is A(AᵀA)⁻¹z, the record as far as z tells it."""
        return np.linalg.pinv(self.matrix)

    def clean(self, records: Floats) -> Floats:
        """The vectors before their noise."""
        return self.bound(records @ self.matrix)

    def bound(self, vectors: Floats) -> Floats:
        """Cap and clip, in place."""
        if self.caps:
            scores, caps = vectors[:, : len(self.caps)], np.array(self.caps)
            np.clip(scores, -caps, caps, out=scores)
        if self.clip < math.inf:
            vectors *= (self.clip / np.maximum(norms(vectors), self.clip))[:, None]
        return vectors

    def noise(self, normals: Floats) -> Floats:
        """The noise made of standard normal numbers, `draws` or more for each record."""
        noise = normals[:, : self.m] * self.sigma
        if self.jitter is not None:
            noise += normals[:, self.m : self.draws] @ self.jitter
        return noise

    def noise_covariance(self) -> Floats:
        own = np.diag(self.sigma**2)
        return own if self.jitter is None else own + self.jitter.T @ self.jitter

    def cosine(self, records: Floats, vectors: Floats) -> Floats:
        """Each record's utility: its cosine with the back-projection of its vector."""
        return cosines(records, vectors @ self.inverse)


def cosines(first: Floats, second: Floats) -> Floats:
    """Row by row, and 0 where either row is zero."""
    lengths = norms(first) * norms(second)
    dots = np.einsum("ij,ij->i", first, second)
    return np.divide(dots, lengths, out=np.zeros_like(dots), where=lengths > 0)


def project_raw(raw: Floats, centre: Floats, scale: Floats, mechanism: Mechanism) -> Floats:
    """`mechanism.clean((raw - centre) / scale)` in one pass, with no copy of the records."""
    matrix = np.ascontiguousarray(mechanism.matrix / scale[:, None])
    offsets = np.tile(-centre @ matrix, (min(_BLOCK, len(raw)), 1))
    vectors = np.empty((len(raw), mechanism.m))
    for start in range(0, len(raw), _BLOCK):
        block = vectors[start : start + _BLOCK]
        # BLAS adds the product to the offsets in place, so centring costs no pass of its own.
        block[:] = offsets[: len(block)]
        dgemm(1.0, matrix.T, raw[start : start + _BLOCK].T, 1.0, block.T, overwrite_c=True)
        # A NaN or an infinity reaches every coordinate of its record, so one column shows it.
        if not np.isfinite(block[:, 0]).all():
            raise FloatingPointError("a record holds NaN or an infinity")
        mechanism.bound(block)
    return vectors
