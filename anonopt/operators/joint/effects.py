"""What published columns with many values foretell, for attackers who get no input for each value.

Pay may say little of age until one knows the usual pay of each of 300 jobs. A mean for each value,
of the vectors and of the secrets, gives every attacker that knowledge in a few inputs.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from anonopt.operators.projection.leak import share
from anonopt.operators.projection.screen import whitened
from anonopt.tables.vectors import Flags, Floats, Rows

_FOLDS, _SWEEPS = 5, 5
_LEAST_GAIN, _MOST_INPUTS, _MOST_TAKEN = 0.01, 16, 3
_LEAST_REPEATS = 20


class Effects:
    """An additive model: a regression on `plain`, and an effect for each code of each factor.

    A row is foretold from the other folds' `known` rows alone, and so never from its own value.
    """

    def __init__(self, factors: Sequence[Rows], plain: Floats, known: Flags, seed: int) -> None:
        self._factors = _usable(factors)
        self._plain = np.c_[plain - plain.mean(axis=0), np.ones(len(plain))].astype(np.float32)
        self._folds = np.random.default_rng(seed).permutation(len(plain)) % _FOLDS
        self._known = known

    def add_strongest(self, candidates: Sequence[Rows], vectors: Floats) -> list[Rows]:
        """Take on, one by one, the few candidates that explain most of what is left."""
        white, candidates, taken = whitened(vectors), _usable(candidates), list[Rows]()
        rows = np.flatnonzero(self._known & (self._folds != 0))
        while candidates and len(taken) < _MOST_TAKEN:
            left = (white - self._fit(white, 0)[1])[rows]
            gains = [_explained(own[rows], left) for own in candidates]
            if max(gains) < _LEAST_GAIN:
                break
            taken.append(candidates.pop(int(np.argmax(gains))))
            self._factors.append(taken[-1])
        return taken

    def foretold(self, values: Floats) -> Floats:
        """The guesses for those columns of `values` of which the factors tell more than `plain`."""
        return self._guesses(values[:, self._worthwhile(values)])

    def surprises(self, vectors: Floats, firsts: Rows, owners: Rows) -> Floats:
        """What is left of each vector, in the directions in which the factors move it.

        A row may have been sent several times: `owners` has each vector's row, and `firsts` each
        row's first vector.
        """
        white = whitened(vectors)
        plainly, fully = self._fit(white[firsts], 0)
        along = white @ np.linalg.eigh((fully - plainly).T @ (fully - plainly))[1]
        along = along[:, self._worthwhile(along[firsts])]
        left = along - self._guesses(along[firsts])[owners]
        return left / np.maximum(left.std(axis=0), 1e-6)

    def _worthwhile(self, values: Floats) -> Rows:
        if not self._factors:
            return np.arange(0)
        held = self._known & (self._folds == 0)
        plainly, fully = (((values - own)[held] ** 2).sum(axis=0) for own in self._fit(values, 0))
        gains = share(plainly - fully, plainly)
        best = np.argsort(-gains, kind="stable")[:_MOST_INPUTS]
        return best[gains[best] >= _LEAST_GAIN]

    def _guesses(self, values: Floats) -> Floats:
        guesses = np.empty(values.shape, dtype=np.float32)
        for fold in range(_FOLDS if values.size else 0):
            guesses[self._folds == fold] = self._fit(values, fold)[1][self._folds == fold]
        return guesses

    def _fit(self, values: Floats, fold: int) -> tuple[Floats, Floats]:
        """Every row's guess without the factors and with them, by backfitting outside `fold`."""
        rows = np.flatnonzero(self._known & (self._folds != fold))
        plain, left = self._plain[rows], values[rows].astype(np.float32)
        gram = (plain.T @ plain).astype(float)
        inverse = np.linalg.inv(gram + np.diag(1e-4 * np.diag(gram) + 1e-6)).astype(np.float32)
        slopes = first = inverse @ (plain.T @ left)
        left -= plain @ slopes
        effects = [np.zeros((own.max() + 1, left.shape[1]), np.float32) for own in self._factors]
        for _ in range(_SWEEPS):
            for factor, effect in zip(self._factors, effects, strict=True):
                left += effect[factor[rows]]
                effect[:] = _shrunk_means(factor[rows], left, len(effect))
                left -= effect[factor[rows]]
            step = inverse @ (plain.T @ left)
            slopes, left = slopes + step, left - plain @ step
        added = sum(effect[factor] for factor, effect in zip(self._factors, effects, strict=True))
        return self._plain @ first, self._plain @ slopes + added


def _usable(factors: Sequence[Rows]) -> list[Rows]:
    """With codes from 0, and without those that are constant or hardly ever repeat."""
    codes = (pd.factorize(factor)[0] for factor in factors)
    return [own for own in codes if 0 < own.max() < len(own) - _LEAST_REPEATS]


def _explained(codes: Rows, values: Floats) -> float:
    """The greatest share of a column that the codes' means would foretell in new rows."""
    means = _shrunk_means(codes, values, codes.max() + 1)
    return float(share(np.bincount(codes) @ means**2, (values**2).sum(axis=0, dtype=float)).max())


def _shrunk_means(codes: Rows, values: Floats, size: int) -> Floats:
    """Each code's mean, drawn towards zero as far as chance explains it (empirical Bayes)."""
    counts, rows = np.bincount(codes, minlength=size)[:, None], len(codes)
    members = csr_array((np.ones(rows, np.float32), (codes, np.arange(rows))), (size, rows))
    means, groups = members @ values / np.maximum(counts, 1), np.count_nonzero(counts)
    explained = (counts * means**2).sum(axis=0)
    total = np.einsum("ij,ij->j", values, values, dtype=float)
    within = np.maximum(total - explained, 0) / max(rows - groups, 1)
    between = np.maximum(explained - groups * within, 0) / rows * (rows - groups >= _LEAST_REPEATS)
    return means * share(between * counts, between * counts + within)
