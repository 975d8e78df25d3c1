"""The adversaries who rebuild whole records, and the paper's three measures of their success."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from anonopt.errors import InputError
from anonopt.tables.vectors import Flags, Floats, Rows, norms

_BLOCK = 256


class Mechanism(Protocol):
    """What an informed adversary knows of a linear mechanism."""

    @property
    def matrix(self) -> Floats: ...

    @property
    def inverse(self) -> Floats: ...

    def noise_covariance(self) -> Floats: ...


@dataclass(frozen=True)
class AttackMetrics:
    """breach: the share of records rebuilt to within the radius; lower is more private.
    displacement: the mean error, in units of a record's length; guessing the mean gives about 1.
    resemblance: the share of a record's nearest neighbours that it keeps; lower is more private.
    """

    breach: float
    displacement: float
    resemblance: float


def attack_metrics(
    records: Floats,
    rebuilt: Floats,
    *,
    radius: float = 0.5,
    neighbours: int = 10,
    unit: float | None = None,
) -> AttackMetrics:
    """Compare records with their reconstructions, row by row. Time grows with the rows squared.

    Errors are in `unit`s, by default the root-mean-square length of the centred records.
    """
    records, rebuilt = np.asarray(records, dtype=float), np.asarray(rebuilt, dtype=float)
    if records.ndim != 2 or records.shape != rebuilt.shape or min(len(records) - 1, neighbours) < 1:
        raise InputError("The measures need two arrays of one shape, with at least 2 rows.")
    errors = norms(records - rebuilt) / (unit or np.sqrt(records.var(axis=0).sum()))
    count = min(neighbours, len(records) - 1)
    shared = 0
    for start in range(0, len(records), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, len(records)))
        shared += int((_nearest(records, rows, count) & _nearest(rebuilt, rows, count)).sum())
    return AttackMetrics(
        breach=float(np.mean(errors <= radius)),
        displacement=float(errors.mean()),
        resemblance=shared / (count * len(records)),
    )


def _nearest(points: Floats, rows: Rows, count: int) -> Flags:
    """For each of the rows, which other points are its nearest. A tie goes to the earlier one."""
    distances = cdist(points[rows], points, "sqeuclidean")
    distances[np.arange(len(rows)), rows] = np.inf
    edge = np.partition(distances, count - 1, axis=1)[:, [count - 1]]
    inside, tied = distances < edge, distances == edge
    return inside | (tied & (tied.cumsum(axis=1) <= count - inside.sum(axis=1, keepdims=True)))


def random_inverse(vectors: Floats, other_matrix: Floats) -> Floats:
    """The paper's adversary inverts another matrix of the same family. It is for replication."""
    return vectors @ np.linalg.pinv(other_matrix)


def mean_guess(vectors: Floats, n: int) -> Floats:
    """Ignores the release. Standardized records have mean zero."""
    return np.zeros((len(vectors), n))


def knows_matrix(vectors: Floats, mechanism: Mechanism) -> Floats:
    return vectors @ mechanism.inverse


def knows_prior(vectors: Floats, mechanism: Mechanism, covariance: Floats) -> Floats:
    """The best linear estimate, where nothing is clipped."""
    return vectors @ _best_linear(mechanism.matrix, covariance, mechanism.noise_covariance())


def knows_pairs(
    vectors: Floats, mechanism: Mechanism, covariance: Floats, pairs: tuple[Floats, Floats]
) -> Floats:
    """Estimates a secret matrix from some records and their vectors, and then uses the prior."""
    records, published = pairs
    inverse = np.linalg.pinv(records)
    unexplored = np.trace(covariance @ (np.eye(len(covariance)) - inverse @ records))
    doubt = np.mean(mechanism.matrix**2) * max(unexplored, 0.0) * np.eye(mechanism.matrix.shape[1])
    noise = mechanism.noise_covariance() + doubt
    return vectors @ _best_linear(inverse @ published, covariance, noise)


def _best_linear(matrix: Floats, covariance: Floats, noise: Floats) -> Floats:
    seen = matrix.T @ covariance
    return np.linalg.pinv(seen @ matrix + noise, hermitian=True, rtol=1e-12) @ seen
