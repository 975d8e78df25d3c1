"""The learned attackers. They know the mechanism, and sanitize records like ours to train on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor

from anonopt.tables.vectors import Flags, Floats, Rows, whitener

NAMES = (
    "linear regression",
    "a quadratic form",
    "a neural net",
    "nearest neighbours",
    "boosted trees",
    "their blend",
)
LINEAR, QUADRATIC, NET, NEIGHBOURS, TREES, BLEND = NAMES
_FRESH_LINEAR = "linear regression on the tuning rows"
_MOST_AXES, _NEIGHBOURS = 96, 40
_BINS, _BINNED_ROWS = 96, 10_000
_MOST_PAIRED, _PAIRED_ROWS, _ROWS_AT_ONCE = 64, 24_000, 2000

#: A published code for each row of the table, and the secrets to look up among rows that share it.
Cohort = tuple[Rows, Flags]


@dataclass(frozen=True)
class Effort:
    """`rows` counts each noisy copy of a record; `trees` is how many secrets get boosted trees."""

    rows: int
    scored_rows: int
    layers: tuple[int, ...]
    epochs: int
    trees: int
    rounds: int


CONFIRMING = Effort(rows=16_000, scored_rows=8_000, layers=(64,), epochs=10, trees=2, rounds=50)
REPORTING = Effort(
    rows=75_000, scored_rows=25_000, layers=(128, 64), epochs=12, trees=4, rounds=160
)


@dataclass(frozen=True, eq=False)
class Sample:
    """vectors: the projection's output. side: all else that is published of the same rows.
    secrets: what the attacker wants, NaN where it is not known.
    """

    rows: Rows
    vectors: Floats
    side: Floats
    secrets: Floats

    def blind(self) -> Sample:
        """The same rows without the projection."""
        return replace(self, vectors=self.vectors[:, :0])


def squared_errors(secrets: Floats, guesses: Floats | float) -> Floats:
    return np.nansum((secrets - guesses) ** 2, axis=0)


class Attack:
    """Trains on the first sample, stops and blends on the second, and is scored on the third.

    `records` are the table's before sanitizing. Trees split along axes, so they are given
    the best linear estimate of the record, whose axes are the table's own columns.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        records: Floats,
        cohorts: Sequence[Cohort],
        effort: Effort,
        seed: int,
    ) -> None:
        self._samples, self._effort, self._seed = samples, effort, seed % 2**32
        train, records = samples[0], records[samples[0].rows]
        centre, white = train.vectors.mean(axis=0), whitener(train.vectors)
        self._white = [(sample.vectors - centre) @ white for sample in self._samples]
        side_centre = train.side.mean(axis=0)
        self._inputs = [
            np.hstack([vectors, sample.side - side_centre], dtype=np.float32)
            for vectors, sample in zip(self._white, self._samples, strict=True)
        ]
        decoder = self._white[0].T @ records / len(records)
        self._decoder = decoder[:, np.argsort(-(decoder**2).sum(axis=0))[:_MOST_AXES]]
        self._wanted = np.nan_to_num(train.secrets)
        self._slopes = _least_squares(self._inputs[0], self._wanted)
        #: Each attacker's guesses for the tuning rows and for the test rows.
        self._guesses = {
            LINEAR: [_with_ones(inputs) @ self._slopes for inputs in self._inputs[1:]],
            _FRESH_LINEAR: self._fresh_linear(),
            NET: self._net(),
        }
        missed = self._wanted - _with_ones(self._inputs[0]) @ self._slopes
        self._guesses[QUADRATIC] = self._quadratic(missed)
        self._guesses[NEIGHBOURS] = self._neighbours(cohorts, missed)

    def tuning_errors(self) -> Floats:
        """Each secret's least squared error so far, which shows where trees are worth growing."""
        secrets = self._samples[1].secrets
        return np.min([squared_errors(secrets, tune) for tune, _ in self._guesses.values()], axis=0)

    def grow_trees(self, chosen: Rows) -> None:
        guesses = [np.zeros_like(sample.secrets) for sample in self._samples[1:]]
        axes = _binned(
            [
                np.hstack([white @ self._decoder, sample.vectors[:, :8]])
                for white, sample in zip(self._white, self._samples, strict=True)
            ]
        )
        axes = [
            np.hstack([own, sample.side]) if self._white[0].size else sample.side
            for own, sample in zip(axes, self._samples, strict=True)
        ]
        for secret in chosen:
            wanted = self._samples[0].secrets[:, secret]
            known = ~np.isnan(wanted)
            if not known.any():
                continue
            train, tune, test = (
                np.c_[own, _with_ones(inputs) @ self._slopes[:, secret]]
                for own, inputs in zip(axes, self._inputs, strict=True)
            )
            model = self._boost(train[known], wanted[known], tune, secret)
            guesses[0][:, secret], guesses[1][:, secret] = model.predict(tune), model.predict(test)
        self._guesses[TREES] = guesses

    def errors(self) -> dict[str, Floats]:
        """By attacker, each secret's squared error on the test rows."""
        secrets = self._samples[2].secrets
        errors = {name: squared_errors(secrets, test) for name, (_, test) in self._guesses.items()}
        errors[LINEAR] = np.minimum(errors[LINEAR], errors.pop(_FRESH_LINEAR))
        return errors | {BLEND: squared_errors(secrets, self._blend())}

    def _fresh_linear(self) -> list[Floats]:
        """A shaped matrix is fitted to show no correlation in the very rows that train the others.

        So this one learns from the tuning rows, and guesses each fifth of those from the rest.
        """
        tune, wanted = self._inputs[1], np.nan_to_num(self._samples[1].secrets)
        unseen = np.empty_like(wanted)
        for known, held in KFold(5).split(tune):
            unseen[held] = _with_ones(tune[held]) @ _least_squares(tune[known], wanted[known])
        if self._samples[1] is self._samples[2]:
            return [unseen, unseen]
        return [unseen, _with_ones(self._inputs[2]) @ _least_squares(tune, wanted)]

    def _quadratic(self, missed: Floats) -> list[Floats]:
        """A secret may show only in how coordinates vary together, and a little in each pair.

        The others need far more records to learn that. This one weighs each product of two by its
        covariance with what the linear guess `missed`, and fits the sum's scale on the tuning rows.
        """
        guesses = [guess.copy() for guess in self._guesses[LINEAR]]
        if not self._white[0].size:
            return guesses
        axes = np.linalg.svd(self._decoder, full_matrices=False)[0][:, :_MOST_PAIRED]
        train, *asked = ((own @ axes).astype(np.float32) for own in self._white)
        train, missed = train[:_PAIRED_ROWS], missed[:_PAIRED_ROWS].astype(np.float32)
        missed -= missed.mean(axis=0)
        weights = sum(products.T @ missed[rows] for rows, products in _products(train))
        sums = [np.vstack([own @ weights for _, own in _products(part)]) for part in asked]
        centre, size = sums[0].mean(axis=0, dtype=float), sums[0].std(axis=0, dtype=float) + 1e-9
        for secret, left in enumerate((self._samples[1].secrets - guesses[0]).T):
            if (known := ~np.isnan(left)).any():
                scores = [(own[:, secret] - centre[secret]) / size[secret] for own in sums]
                # A flag's chance levels off at both ends.
                curves = [np.c_[own, np.tanh(own)] for own in scores]
                slopes = _least_squares(curves[0][known], left[known])
                for guess, own in zip(guesses, curves, strict=True):
                    guess[:, secret] += _with_ones(own) @ slopes
        return guesses

    def _net(self) -> list[Floats]:
        train, tune, test = self._inputs
        sizes = np.maximum(self._wanted.std(axis=0), 0.1 * self._wanted.std() + 1e-9)
        wanted = (self._wanted / sizes).astype(np.float32)
        net = MLPRegressor(
            hidden_layer_sizes=self._effort.layers,
            alpha=0.01,
            batch_size=min(256, max(len(train) // 16, 1)),
            learning_rate_init=0.004,
            random_state=np.random.RandomState(self._seed),
        )
        best = [np.zeros_like(sample.secrets) for sample in self._samples[1:]]
        least, stalled = np.full(len(sizes), np.inf), 0
        for _ in range(self._effort.epochs):
            net.partial_fit(train, wanted if len(sizes) > 1 else wanted.ravel())
            guesses = [net.predict(rows).reshape(len(rows), -1) * sizes for rows in (tune, test)]
            errors = squared_errors(self._samples[1].secrets, guesses[0])
            stalled = 0 if (errors / sizes**2).sum() < (least / sizes**2).sum() else stalled + 1
            better, least = errors < least, np.minimum(errors, least)
            best = [np.where(better, new, old) for new, old in zip(guesses, best, strict=True)]
            if stalled == 4:
                break
        return best

    def _neighbours(self, cohorts: Sequence[Cohort], missed: Floats) -> list[Floats]:
        """Where records repeat and the noise is slight, a look-up beats any smooth model.

        It corrects the linear guess by that guess's errors on the nearest rows of the same cohort.
        """
        guesses = [guess.copy() for guess in self._guesses[LINEAR]]
        asked = (2,) if self._samples[1] is self._samples[2] else (1, 2)
        for codes, secrets in cohorts if self._white[0].size else ():
            own = [codes[sample.rows] for sample in self._samples]
            for code in np.unique(own[0]):
                known = np.flatnonzero(own[0] == code)[: self._effort.rows // 5]
                if not self._wanted[known][:, secrets].any():
                    continue
                guess = _look_up(self._white[0][known], missed[known][:, secrets])
                for part in asked:
                    if (rows := own[part] == code).any():
                        guesses[part - 1][np.ix_(rows, secrets)] += guess(self._white[part][rows])
        return guesses if len(asked) == 2 else [guesses[1]] * 2

    def _boost(
        self, train: Floats, wanted: Floats, tune: Floats, secret: int
    ) -> HistGradientBoostingRegressor:
        model = HistGradientBoostingRegressor(
            learning_rate=max(0.1, 8 / self._effort.rounds),
            max_iter=self._effort.rounds,
            min_samples_leaf=int(np.clip(len(train) // 200, 10, 100)),
            max_features=0.3,
            max_bins=_BINS,
            early_stopping=True,
            n_iter_no_change=8,
            random_state=self._seed,
        )
        held = np.nan_to_num(self._samples[1].secrets[:, secret])
        return model.fit(train, wanted, X_val=tune, y_val=held)

    def _blend(self) -> Floats:
        tune, test = (np.stack(part, axis=2) for part in zip(*self._guesses.values(), strict=True))
        blend = np.zeros(test.shape[:2])
        for secret, wanted in enumerate(self._samples[1].secrets.T):
            known = ~np.isnan(wanted)
            weights = _least_squares(tune[known, secret], wanted[known])
            blend[:, secret] = _with_ones(test[:, secret]) @ weights
        return blend


def _binned(parts: list[Floats]) -> list[Floats]:
    """Ranks among the first part's quantiles. Done once, it saves each tree model half its time."""
    edges = np.quantile(parts[0][:_BINNED_ROWS], np.arange(1, _BINS) / _BINS, axis=0)
    binned = [np.empty(part.shape) for part in parts]
    for part, ranks in zip(parts, binned, strict=True):
        for axis, own in enumerate(edges.T):
            ranks[:, axis] = np.searchsorted(own, part[:, axis])
    return binned


def _products(points: Floats) -> Iterator[tuple[slice, Floats]]:
    """Of each two coordinates, for a few rows at a time."""
    first, second = np.triu_indices(points.shape[1])
    # A square varies twice as much as a product does.
    scale = np.where(first == second, np.sqrt(0.5), 1).astype(points.dtype)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        columns = np.ascontiguousarray(points[rows].T)
        yield rows, (columns[first] * columns[second]).T * scale


def _look_up(points: Floats, values: Floats) -> Callable[[Floats], Floats]:
    method = "kd_tree" if points.shape[1] <= 6 else "brute"
    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(points)), algorithm=method).fit(
        points
    )

    def guess(asked: Floats) -> Floats:
        distances, nearest = index.kneighbors(asked)
        weights = 1 / (distances + 1e-3 * distances[:, -1:] + 1e-9)
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        shape = len(asked), len(points)
        return csr_array((weights.ravel(), nearest.ravel(), starts), shape=shape) @ values

    return guess


def _with_ones(inputs: Floats) -> Floats:
    return np.c_[inputs, np.ones(len(inputs))]


def _least_squares(inputs: Floats, wanted: Floats) -> Floats:
    inputs = _with_ones(inputs)
    gram = inputs.T @ inputs
    return np.linalg.solve(gram + np.diag(1e-4 * np.diag(gram) + 1e-9), inputs.T @ wanted)
