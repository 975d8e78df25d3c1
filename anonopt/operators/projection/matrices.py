"""The matrix of each family. All take standardized records, or their moments."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from anonopt.tables.vectors import Flags, Floats, norms

_RIDGE = 0.01


def nrp(rng: np.random.Generator, n: int, m: int, *, rescale: bool = True) -> Floats:
    """Gaussian entries, rescaled to a Frobenius norm of √m. A larger m adds columns."""
    matrix = rng.standard_normal((m, n)).T
    return with_norm(matrix, math.sqrt(m)) if rescale else matrix


def brp(rng: np.random.Generator, n: int, m: int) -> Floats:
    """Uniformly random orthonormal columns."""
    return orthonormal(nrp(rng, n, m))


def drop(private: Flags) -> Floats:
    """The public columns, unchanged."""
    return np.eye(len(private))[:, ~private]


def asup_directions(covariance: Floats, private: Flags) -> Floats:
    """H_sᵀ, r × n: how the record moves with each private column."""
    return np.linalg.pinv(covariance[np.ix_(private, private)]) @ covariance[private]


def with_norm(matrix: Floats, norm: float) -> Floats:
    return matrix * (norm / np.linalg.norm(matrix))


def orthonormal(matrix: Floats) -> Floats:
    """Orthonormal columns; each run of leading ones spans what the matrix's does."""
    q, r = np.linalg.qr(matrix)
    return q * np.where(np.diag(r) < 0, -1.0, 1.0)


def top_eigenvectors(symmetric: Floats, m: int) -> Floats:
    """Of a covariance, these are the principal components."""
    vectors = np.linalg.eigh(symmetric)[1][:, ::-1][:, :m]
    largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]
    return vectors * np.sign(largest)


@dataclass(frozen=True, eq=False)
class Moments:
    """All that the shaped family needs to know of the records that it is fitted on.

    covariance:  Σ
    spread:      U = n·mean(yyᵀ/‖y‖²), whose top eigenvectors have the best mean squared cosine
    secrets:     K, the covariance of each column with each standardized secret
    labels:      the covariance of each column with each class indicator, but the first
    """

    covariance: Floats
    spread: Floats
    secrets: Floats
    labels: Floats

    @classmethod
    def of(cls, records: Floats, secrets: Floats, labels: np.ndarray | None = None) -> Moments:
        count, n = records.shape
        units = records / np.maximum(norms(records), 1e-300)[:, None]
        centred = records - records.mean(axis=0)
        secrets = np.nan_to_num(secrets)
        sizes = secrets.std(axis=0)
        secrets = secrets / np.where(sizes > 0, sizes, 1)
        classes = (
            np.empty((count, 0)) if labels is None else np.equal.outer(labels, np.unique(labels))
        )
        return cls(
            covariance=centred.T @ centred / count,
            spread=n * units.T @ units / count,
            secrets=centred.T @ secrets / count,
            labels=centred.T @ classes[:, 1:] / count,
        )

    def exposure(self) -> Floats:
        """Each column's largest absolute correlation with a secret."""
        sizes = deviations(np.eye(len(self.covariance)), self.covariance)
        return np.abs(self.secrets).max(axis=1, initial=0.0) / sizes


def shaped(
    moments: Moments,
    kept: Flags,
    m: int,
    *,
    penalty: float,
    reward: float,
    scores: Floats | None = None,
) -> Floats:
    """The top eigenvectors of U + reward·wwᵀ − penalty·KKᵀ on the kept columns.

    `scores`, from `score_directions`, become the leading columns. The others then shun them too,
    so that they do not give away what a cap or noise on a score holds back.
    """
    scores = np.empty((len(kept), 0)) if scores is None else scores[:, :m]
    block = np.ix_(kept, kept)
    covariance, lead = moments.covariance[block], scores[kept]
    label = _unit(_ridge(covariance, moments.labels[kept], _RIDGE))
    along = covariance @ lead
    shunned = np.hstack([moments.secrets[kept], along / deviations(lead, covariance)])
    gain = moments.spread[block] + reward * label @ label.T - penalty * shunned @ shunned.T
    # Choosing among the directions at right angles to the scores' own keeps A well conditioned.
    rest = np.linalg.qr(along, mode="complete")[0][:, lead.shape[1] :]
    matrix = np.zeros((len(kept), m))
    matrix[kept, : lead.shape[1]] = lead
    if m > lead.shape[1]:
        others = top_eigenvectors(rest.T @ gain @ rest, m - lead.shape[1])
        matrix[kept, lead.shape[1] :] = rest @ others
    return matrix


def score_directions(moments: Moments, kept: Flags, weights: Floats, penalty: float) -> Floats:
    """Unit directions on the kept columns that best mimic the linear scores `weights`.

    `penalty` weighs a score's squared correlations with the secrets against its squared error.
    """
    secrets = moments.secrets[kept]
    system = moments.covariance[np.ix_(kept, kept)] + penalty * secrets @ secrets.T
    directions = np.zeros((len(kept), min(weights.shape[1], len(system))))
    wanted = moments.covariance[kept] @ weights[:, : directions.shape[1]]
    directions[kept] = _unit(_ridge(system, wanted, 1e-6))
    return directions


def _ridge(system: Floats, right: Floats, ridge: float) -> Floats:
    return np.linalg.solve(system + ridge * np.eye(len(system)), right)


def _unit(columns: Floats) -> Floats:
    return columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-300)


def deviations(directions: Floats, covariance: Floats) -> Floats:
    """The standard deviation of the records along each column of `directions`; never zero."""
    return np.sqrt(np.maximum(np.einsum("ij,ij->j", directions, covariance @ directions), 1e-18))
