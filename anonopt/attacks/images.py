"""Attacks on projected rows. A record's image is the vector that its known columns lead to."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from anonopt.attacks.neighbours import Nearest
from anonopt.attacks.scene import Scene
from anonopt.hierarchy.covers import Domain
from anonopt.tables.vectors import Flags, Floats, Rows

_FOLDS, _MOST_EXAMPLES = 4, 40_000
_MOST_COMMON, _MOST_RARE, _BINS = 50, 300, 16
#: Of more coordinates than this, the directions in which records differ most are weighed.
_MOST_WEIGHED = 64
#: Published columns are taken out of vectors if they explain this share of a coordinate.
_LEAST_SHOWN = 0.05
_COMPONENTS, _MOST_FITTED, _PAIRS_AT_ONCE = (1, 3, 8), 10_000, 2**21


@dataclass(frozen=True)
class KnownMechanism:
    """What an attacker who has the projection can work out.

    columns:  those that it projects
    vectors:  each person's vector before the noise, the members first
    noise:    the noise's covariance
    """

    columns: Sequence[str]
    vectors: pd.DataFrame
    noise: Floats

    def leading(self, count: int) -> KnownMechanism:
        return KnownMechanism(
            self.columns, self.vectors.iloc[:, :count], self.noise[:count, :count]
        )


@dataclass(frozen=True)
class Images:
    """`white` turns a vector's distance from its image into standard deviations."""

    of_records: Floats
    white: Floats

    @classmethod
    def learnt(
        cls,
        scene: Scene,
        domains: Sequence[Domain],
        people: Rows,
        vectors: Floats,
        rng: np.random.Generator,
    ) -> Images:
        """From some people's vectors. No record's image is learnt from its own."""
        chosen = rng.permutation(len(people))[:_MOST_EXAMPLES]
        records, vectors = scene.record_of[people[chosen]], vectors[chosen]
        holders = np.unique(scene.record_of, return_index=True)[1]
        images, detail = _effects(domains, len(domains), holders, records, vectors, rng)
        # Where the projection is linear, all that the fine inputs learn is noise.
        images += detail * _trust(detail[records], vectors - images[records])
        errors = vectors - images[records]
        noise = errors.T @ errors / len(errors)
        return cls(images, _whitener(noise, vectors))

    @classmethod
    def exact(cls, scene: Scene, mechanism: KnownMechanism) -> Images:
        vectors = mechanism.vectors.to_numpy()
        holders = np.unique(scene.record_of, return_index=True)[1]
        return cls(vectors[holders], _whitener(mechanism.noise, vectors))

    def nearest_rows(
        self, scene: Scene, classes: Rows, vectors: Floats, rng: np.random.Generator
    ) -> Nearest:
        """Among the rows of the classes that cover each record."""
        groups = [(records, rows) for records, _, rows in by_class(scene.links(), classes)]
        centre = vectors.mean(axis=0)
        images, vectors = ((own - centre) @ self.white for own in (self.of_records, vectors))
        return Nearest.among(images, vectors, groups, rng)

    def likelihoods(
        self,
        links: csr_array,
        classes: Rows,
        vectors: Floats,
        asked: Flags,
        people: Floats,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats]:
        """Over its classes' rows: the chance that the record gave the row, over that anybody did.

        Under much noise a member's own row is seldom the nearest, yet it adds to this sum. `links`
        gives that ratio by the labels alone, for each record and class. Anybody is first a model
        of the release, and then a register of the `people` who hold each record.
        """
        (scores, by_register), centre = np.zeros((2, len(asked))), vectors.mean(axis=0)
        if not len(vectors) > 1:
            return scores, by_register
        images, rows = ((own - centre) @ self.white for own in (self.of_records, vectors))
        # A direction that holds only noise tells nothing, and would blur the model of the crowd.
        spreads, axes = np.linalg.eigh(images.T @ images / len(images))
        axes = axes[:, spreads >= min(spreads[-1], 1) / 100][:, -_MOST_WEIGHED:]
        images, rows = images @ axes, rows @ axes
        apart = _less_classmates(rows, classes) if links.shape[1] > 1 else rows
        fitted = rng.permutation(apart)[:_MOST_FITTED]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            crowds = [
                GaussianMixture(parts, reg_covar=0.05, random_state=0).fit(fitted)
                for parts in _COMPONENTS
            ]
        # A model with more parts than it needs would learn the members themselves.
        density = min(crowds, key=lambda crowd: crowd.bic(fitted)).score_samples(apart)
        # In many coordinates both chances are tiny, so they are divided as logarithms.
        offsets = (rows**2 + np.log(2 * np.pi)).sum(axis=1) / 2 + density
        images, rows, offsets = (own.astype(np.float32) for own in (images, rows, offsets))
        halves = (images**2).sum(axis=1)[:, None] / 2
        for records, ratios, places in by_class(links, classes):
            if not len(own := records[asked[records]]):
                continue
            theirs, holders = images[own], people[own].astype(np.float32)
            for part in np.array_split(places, 1 + len(own) * len(places) // _PAIRS_AT_ONCE):
                logs = theirs @ rows[part].T - offsets[part] - halves[own]
                chances = np.exp(np.clip(logs, -70, 70))
                scores[own] += ratios[asked[records]] * chances.sum(axis=1) / len(places)
                by_register[own] += chances @ (1 / (holders @ chances))
        return scores, by_register


def shown_part(
    known: Sequence[Domain],
    shown: Sequence[Domain],
    owners: Rows,
    vectors: Floats,
    rng: np.random.Generator,
) -> Floats | None:
    """What the columns that are `shown` beside each vector put into it; None if next to nothing.

    Anybody can take that out, and what is left may follow far more closely from what is `known`.
    """
    if not shown:
        return None
    rows = rng.permutation(len(owners))[:_MOST_EXAMPLES]
    part, detail = _effects([*shown, *known], len(shown), owners, rows, vectors[rows], rng)
    part += detail * _trust(detail, vectors - part - (vectors - part).mean(axis=0))
    return part if (part.var(axis=0) > _LEAST_SHOWN * vectors.var(axis=0)).any() else None


def _effects(
    domains: Sequence[Domain],
    counted: int,
    holders: Rows,
    records: Rows,
    vectors: Floats,
    rng: np.random.Generator,
) -> Floats:
    """For each holder, the coarse and the fine effect of the first `counted` columns.

    `records` has each vector's place among the holders, and teaches only the other folds.
    """
    folds = rng.integers(_FOLDS, size=len(holders))
    stages = []
    for parts in zip(*(_inputs(domain, holders) for domain in domains), strict=True):
        inputs = hstack([csr_array(np.ones((len(holders), 1))), *parts], format="csr")
        stages.append((inputs, 1 + sum(own.shape[1] for own in parts[:counted])))
    effects = np.zeros((2, len(holders), vectors.shape[1]))
    for fold in range(_FOLDS):
        is_example = folds[records] != fold
        left = vectors[is_example]
        # The fine inputs are many, so they get only what the coarse ones leave, and are shrunk.
        for (inputs, width), ridge, part in zip(stages, (1e-4, 5.0), effects, strict=True):
            known = inputs[records[is_example]]
            gram = (known.T @ known).toarray() + ridge * np.eye(known.shape[1])
            slopes = np.linalg.solve(gram, known.T @ left)
            left = left - known @ slopes
            part[folds == fold] = inputs[folds == fold][:, :width] @ slopes[:width]
    return effects


def by_class(links: csr_array, classes: Rows) -> Iterator[tuple[Rows, Floats, Rows]]:
    """For each class that has rows: the records that it covers, their links, and its rows."""
    covered = links.T.tocsr()
    records, entries = (np.split(o, covered.indptr[1:-1]) for o in (covered.indices, covered.data))
    rows = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes)))
    return (own for own in zip(records, entries, rows, strict=False) if len(own[2]))


def _less_classmates(rows: Floats, classes: Rows) -> Floats:
    """What is left of each row once the other rows of its class have foretold it."""
    sums = np.column_stack([np.bincount(classes, own) for own in rows.T])
    means = (sums[classes] - rows) / np.bincount(classes)[classes, None]
    return rows - means * _trust(means, rows)


def _trust(guesses: Floats, truths: Floats) -> Floats:
    """For each coordinate, the share of a guess that it is best to believe."""
    return ((guesses * truths).sum(axis=0) / ((guesses**2).sum(axis=0) + 1e-300)).clip(0, 1)


def _inputs(domain: Domain, people: Rows) -> tuple[csr_array, csr_array]:
    """Coarse: sizes, a date's parts and common categories. Fine: bins and single values."""
    values, ordered = domain.codes[people], len(domain.positions)
    numbers = [domain.positions]
    if domain.is_date:
        days = pd.DatetimeIndex(domain.positions.astype("datetime64[D]"))
        numbers += [
            part.to_numpy(float) for part in (days.year, days.month, days.day, days.day_of_week)
        ]
    coarse = [_indicators(np.where(values < ordered, -1, values), _MOST_COMMON)]
    fine = [_indicators(values, _MOST_RARE)]
    for own in numbers if ordered else ():
        cells = np.where(values < ordered, own[np.minimum(values, ordered - 1)], np.median(own))
        coarse.append(csr_array(((cells - cells.mean()) / (cells.std() or 1.0))[:, None]))
        edges = np.quantile(cells, np.arange(1, _BINS) / _BINS)
        fine.append(_indicators(np.unique(edges).searchsorted(cells), _BINS))
    return hstack(coarse), hstack(fine)


def _indicators(codes: Rows, most: int) -> csr_array:
    """A column for each of the commonest codes that several rows share; -1 has none."""
    counts = np.bincount(codes[codes >= 0], minlength=1)
    common = np.sort(np.argsort(-counts, kind="stable")[: min(most, (counts > 2).sum())])
    rows = np.flatnonzero(np.isin(codes, common))
    places = rows, common.searchsorted(codes[rows])
    return csr_array((np.ones(len(rows)), places), shape=(len(codes), len(common)))


def _whitener(noise: Floats, vectors: Floats) -> Floats:
    """Rounding is a noise too, so that a mechanism which adds none has a finite scale."""
    values, axes = np.linalg.eigh(noise + np.diag(1e-8 * vectors.var(axis=0) + 1e-30))
    return axes / np.sqrt(np.maximum(values, 1e-30))
