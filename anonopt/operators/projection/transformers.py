"""Each family as a scikit-learn transformer."""

from __future__ import annotations

import hashlib
import math
import os
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from anonopt.errors import InputError
from anonopt.operators.projection import matrices
from anonopt.operators.projection.mechanism import Mechanism, project_raw
from anonopt.tables.vectors import Flags, Floats

_SECRET = os.urandom(32)
_AMOUNT = [Interval(Real, 0, None, closed="left")]
_BOUND = [Interval(Real, 0, None, closed="neither"), None]
_M = [Interval(Integral, 1, None, closed="left"), None]


class _Sanitizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Standardize, project, clip to length `clip`, and add noise of deviation `sigma`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "m": _M,
        "sigma": _AMOUNT,
        "clip": _BOUND,
        "standardize": ["boolean"],
        "private": ["array-like"],
        "norm_bound": _BOUND,
        "rescale": ["boolean"],
        "scope": [StrOptions({"shared", "agent", "record"})],
        "random_state": ["random_state"],
        "alpha": _AMOUNT,
        "penalty": _AMOUNT,
        "reward": _AMOUNT,
        "mask": ["boolean"],
        "d": [Interval(Integral, 0, None, closed="left")],
    }
    m: int | None
    private: Any
    sigma: float
    clip: float | None
    standardize: bool

    def fit(self, X: Any, y: Any = None) -> Self:
        self._validate_params()
        raw = validate_data(self, X, dtype=np.float64)
        n = raw.shape[1]
        self.mean_ = raw.mean(axis=0) if self.standardize else np.zeros(n)
        varies = np.ptp(raw, axis=0) > 0
        self.scale_ = np.where(varies, raw.std(axis=0), 1.0) if self.standardize else np.ones(n)
        self.jitter_: Floats | None = None
        self.matrix_ = self._fit_matrix((raw - self.mean_) / self.scale_, y)
        self._n_features_out = self.matrix_.shape[1]
        return self

    def transform(self, X: Any) -> Floats:
        return self._sanitize(self._records(X), self.matrix_)

    def inverse_transform(self, X: Any) -> Floats:
        """The back-projection, which anyone who knows the matrix can work out."""
        check_is_fitted(self)
        return np.asarray(X, dtype=float) @ np.linalg.pinv(self.matrix_) * self.scale_ + self.mean_

    def _fit_matrix(self, records: Floats, labels: Any) -> Floats:
        raise NotImplementedError

    def _records(self, X: Any) -> Floats:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False, ensure_all_finite=False)

    def _sanitize(self, raw: Floats, matrix: Floats) -> Floats:
        sigma = np.full(matrix.shape[1], float(self.sigma))
        mechanism = Mechanism(matrix, sigma, self.clip or math.inf, jitter=self.jitter_)
        try:
            vectors = project_raw(raw, self.mean_, self.scale_, mechanism)
        except FloatingPointError:
            raise InputError("X holds NaN or inf. Fill or remove those values.") from None
        if mechanism.draws:
            vectors += mechanism.noise(_secret_normals(vectors, mechanism))
        return vectors

    def _dimension(self, available: int) -> int:
        if (self.m or 1) > available:
            raise InputError(
                f"m is {self.m or 1}, above the {available} column(s) that can be projected "
                f"(n_features = {self.n_features_in_})."
            )
        return self.m or (available + 1) // 2

    def _private_flags(self) -> Flags:
        n = self.n_features_in_
        places: dict[Any, int] = {place: place for place in range(n)}
        places |= {name: place for place, name in enumerate(getattr(self, "feature_names_in_", ()))}
        if unknown := [column for column in self.private if column not in places]:
            raise InputError(f"private names {unknown[0]!r}, which is not a column of X.")
        return np.isin(np.arange(n), [places[column] for column in self.private])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = bool(self.sigma or getattr(self, "alpha", 0))
        return tags


def _secret_normals(vectors: Floats, mechanism: Mechanism) -> Floats:
    """Noise keyed by a secret from the operating system, and by the whole batch.

    scikit-learn expects a repeated call to repeat its result. So within one process the very same
    batch gets the same noise, which tells nothing new, and any other batch gets fresh noise.
    """
    stream = hashlib.shake_256(_SECRET)
    for part in (vectors, mechanism.matrix, mechanism.noise_covariance()):
        stream.update(np.ascontiguousarray(part).data)
    words = np.frombuffer(stream.digest(8 * len(vectors) * mechanism.draws), dtype=np.uint64)
    return ndtri(((words >> 12) + 0.5) / 2**52).reshape(len(vectors), -1)


class _RandomSanitizer(_Sanitizer):
    scope: str
    random_state: Any

    def transform(self, X: Any, agents: Any = None) -> Floats:
        """With `scope="agent"`, `agents` names each row's agent; without it they are all one's."""
        raw = self._records(X)
        if self.scope == "shared" or (self.scope == "agent" and agents is None):
            return self._sanitize(raw, self.matrix_)
        if self.scope == "record":
            owners = [record.tobytes() for record in raw]
        elif len(owners := [str(agent).encode() for agent in agents]) != len(raw):
            raise InputError(f"There are {len(raw)} records, but {len(owners)} agents.")
        rows_of: dict[bytes, list[int]] = {}
        for row, owner in enumerate(owners):
            rows_of.setdefault(owner, []).append(row)
        vectors = np.empty((len(raw), self._n_features_out))
        for owner, rows in rows_of.items():
            rng = np.random.default_rng([self.seed_, *hashlib.sha256(owner).digest()[:16]])
            vectors[rows] = self._sanitize(raw[rows], self._draw(rng, *self.matrix_.shape))
        return vectors

    def fit_transform(self, X: Any, y: Any = None, agents: Any = None) -> Floats:
        return self.fit(X, y).transform(X, agents)

    def _fit_matrix(self, records: Floats, labels: Any) -> Floats:
        if self.random_state is None:
            self.seed_ = int.from_bytes(os.urandom(16))
        else:
            self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        n = records.shape[1]
        return self._draw(np.random.default_rng(self.seed_), n, self._dimension(n))

    def _draw(self, rng: np.random.Generator, n: int, m: int) -> Floats:
        raise NotImplementedError


class NRP(_RandomSanitizer):
    """The paper's projection: Gaussian entries, rescaled to the Frobenius norm `norm_bound` (√m).

    A random matrix alone hides very little. `rescale=False`, and a matrix for each `"agent"` or
    `"record"` as the `scope`, are there to replicate the paper; the last two leave nothing to
    train on. `random_state` fixes the matrix, never the noise.
    """

    def __init__(
        self,
        m: int | None = None,
        *,
        norm_bound: float | None = None,
        rescale: bool = True,
        scope: str = "shared",
        sigma: float = 0.0,
        clip: float | None = None,
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.m, self.norm_bound, self.rescale, self.scope = m, norm_bound, rescale, scope
        self.sigma, self.clip, self.standardize = sigma, clip, standardize
        self.random_state = random_state

    def _draw(self, rng: np.random.Generator, n: int, m: int) -> Floats:
        matrix = matrices.nrp(rng, n, m, rescale=False)
        return matrices.with_norm(matrix, self.norm_bound or m**0.5) if self.rescale else matrix


class BRP(_RandomSanitizer):
    """Random orthonormal columns. Like `NRP`, alone it hides very little."""

    def __init__(
        self,
        m: int | None = None,
        *,
        scope: str = "shared",
        sigma: float = 0.0,
        clip: float | None = None,
        standardize: bool = True,
        random_state: Any = None,
    ) -> None:
        self.m, self.scope, self.random_state = m, scope, random_state
        self.sigma, self.clip, self.standardize = sigma, clip, standardize

    def _draw(self, rng: np.random.Generator, n: int, m: int) -> Floats:
        return matrices.brp(rng, n, m)


class PCA(_Sanitizer):
    """The top `m` principal components: the most faithful projection, and no protection."""

    def __init__(
        self,
        m: int | None = None,
        *,
        sigma: float = 0.0,
        clip: float | None = None,
        standardize: bool = True,
    ) -> None:
        self.m, self.sigma, self.clip, self.standardize = m, sigma, clip, standardize

    def _fit_matrix(self, records: Floats, labels: Any) -> Floats:
        return matrices.top_eigenvectors(_covariance(records), self._dimension(records.shape[1]))


class Drop(_Sanitizer):
    """Every column but the `private` ones (positions or names), whose correlates stay readable."""

    def __init__(
        self,
        private: Any = (0,),
        *,
        sigma: float = 0.0,
        clip: float | None = None,
        standardize: bool = True,
    ) -> None:
        self.private, self.sigma, self.clip, self.standardize = private, sigma, clip, standardize

    def _fit_matrix(self, records: Floats, labels: Any) -> Floats:
        private = self._private_flags()
        if private.all():
            raise InputError(f"Every column is private (n_features = {len(private)}).")
        return matrices.drop(private)


class ASUPStyle(_Sanitizer):
    """The whole record, with noise of deviation `alpha` along the effect of each private column.

    It has the property of ASUP (Wang, Song & Tay 2021), but is not their algorithm.
    """

    def __init__(
        self,
        private: Any = (0,),
        *,
        alpha: float = 1.0,
        sigma: float = 0.0,
        clip: float | None = None,
        standardize: bool = True,
    ) -> None:
        self.private, self.alpha = private, alpha
        self.sigma, self.clip, self.standardize = sigma, clip, standardize

    def _fit_matrix(self, records: Floats, labels: Any) -> Floats:
        directions = matrices.asup_directions(_covariance(records), self._private_flags())
        self.jitter_ = self.alpha * directions
        return np.eye(records.shape[1])


class Shaped(_Sanitizer):
    """The directions that keep the record (and, by `reward`, the label) and shun `private`.

    `penalty` weighs correlation with the private columns. `mask` leaves those out altogether,
    with the `d` public columns that correlate with them most. Uncorrelated means private only for
    Gaussian data: `anonopt.project` measures what is left.
    """

    def __init__(
        self,
        private: Any = (0,),
        m: int | None = None,
        *,
        penalty: float = 1000.0,
        reward: float = 1.0,
        mask: bool = False,
        d: int = 0,
        sigma: float = 0.0,
        clip: float | None = None,
        standardize: bool = True,
    ) -> None:
        self.private, self.m, self.penalty, self.reward = private, m, penalty, reward
        self.mask, self.d = mask, d
        self.sigma, self.clip, self.standardize = sigma, clip, standardize

    def _fit_matrix(self, records: Floats, labels: Any) -> Floats:
        private = self._private_flags()
        classes = None if labels is None else np.asarray(labels).ravel()
        moments = matrices.Moments.of(records, records[:, private], classes)
        kept = np.ones_like(private)
        if self.mask:
            order = np.argsort(-np.where(private, np.inf, moments.exposure()), kind="stable")
            kept[order[: private.sum() + self.d]] = False
        m = self._dimension(int(kept.sum()))
        return matrices.shaped(moments, kept, m, penalty=self.penalty, reward=self.reward)


def _covariance(records: Floats) -> Floats:
    return np.atleast_2d(np.cov(records.T, bias=True))
