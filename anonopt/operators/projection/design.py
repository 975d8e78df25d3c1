"""The projection's genes, and the mechanism that each genome stands for."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.projection import matrices
from anonopt.operators.projection.accuracy import target_scores
from anonopt.operators.projection.bounds import norm_bound
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.records import Records
from anonopt.operators.projection.requirement import Limits
from anonopt.operators.projection.screen import unexplained
from anonopt.search.space import Bit, Choice, Gene, Genomes, Integer, Real, Space
from anonopt.tables.vectors import Flags, Floats, norms

Genes = Mapping[str, Any]

#: This many calls of `Designer.noisier` go from the least noise to the most.
NOISE_STEPS = 30
_MOST_FIT_ROWS = 100_000
_TELLING = 0.03
# Recorded values are rounded, and exact sums of rounded values can be solved for them. No trained
# attacker does that, so the search must not be allowed to settle on no noise.
_LEAST_NOISE = 0.05
# The ends of these genes' ranges stand for "none", so that a search can settle there.
_NO_NOISE, _NO_BOUND = 0.015, 3.0

_SHAPING = (
    Real("penalty", 0.01, 1e4, log=True),
    Real("reward", 0.1, 100, log=True),
    Bit("mask"),
    Real("mask_above", 0.02, 1, log=True),
    Bit("score"),
    Real("score_cap", 0.02, 4, log=True),
    Real("score_sigma", 0.01, 3, log=True),
    Real("score_penalty", 0.01, 1e3, log=True),
)
_HIDE = tuple(Bit(f"hide_{rank + 1}") for rank in range(8))
_ALPHA, _LABEL_SHARE = Real("alpha", 0.1, 30, log=True), Real("label_share", 0.05, 0.95)
_PLAIN = {
    "sigma": 0.01,
    "norm_bound": 1.0,
    "clip": 4.0,
    "alpha": 3.0,
    "label_share": 0.3,
    "penalty": 1e3,
    "reward": 1.0,
    "mask": False,
    "mask_above": 1.0,
    "score": False,
    "score_cap": 4.0,
    "score_sigma": 0.01,
    "score_penalty": 0.01,
}


def read_settings(given: Any) -> dict[str, bool | float]:
    """Fixed values for the genes that have no option of their own, from `a=1,b=2` or a mapping."""
    if isinstance(given, str):
        given = {name: value for name, _, value in (t.partition("=") for t in given.split(","))}
    if not isinstance(given, Mapping):
        raise InputError("fix should be written as GENE=VALUE, with commas between.")
    known, settings = {gene.name: gene for gene in (*_SHAPING, _ALPHA, _LABEL_SHARE, *_HIDE)}, {}
    for spelling, value in given.items():
        if (gene := known.get(str(spelling).strip().lower().replace("-", "_"))) is None:
            raise InputError(f"There is no gene {spelling!r} to fix. Use {', '.join(known)}.")
        low, high = (gene.low, gene.high) if isinstance(gene, Real) else (0, 1)
        text = str(value).strip().lower()
        number = pd.to_numeric({"true": 1, "false": 0}.get(text, text), errors="coerce")
        if not low <= number <= high:
            raise InputError(f"{gene.name} is {value!r}, but it must be from {low:g} to {high:g}.")
        settings[gene.name] = float(number) if isinstance(gene, Real) else bool(number)
    return settings


def _telling(views: Floats, plain: Floats, records: Floats) -> Floats:
    """The views that the other columns tell more of than the plain secrets do. To shun the rest
    would give up directions for their chance correlations."""
    if not views.size:
        return views
    gains = unexplained(plain, views) - unexplained(np.c_[plain, records], views)
    chance = 3 * math.sqrt(2 * records.shape[1]) / len(records)
    return views[:, gains > (_TELLING + chance) * views.var(axis=0)]


class Designer:
    """Learns from the fit rows once, and then turns genomes into mechanisms cheaply.

    As genes, `norm_bound` and `clip` are multiples of the matrix's and the vectors' natural size.
    Where the job fixes them, they are absolute.
    """

    def __init__(self, records: Records, requirement: Limits, seed: int) -> None:
        rows = records.split.fit[:_MOST_FIT_ROWS]
        fit, labels = records.features[rows], records.labels[rows]
        self.requirement, self._seed, self._n = requirement, seed, fit.shape[1]
        self._private, self._owners = records.is_private, records.encoder.owners
        self._names = records.encoder.names
        # The label is published, so what must be shunned is what it does not already tell.
        secrets = pd.DataFrame(records.secrets[rows])
        untold = (secrets - secrets.groupby(labels).transform("mean")).fillna(0).to_numpy()
        plain, views = np.hsplit(untold, [records.secret_encoder.width])
        self.moments = matrices.Moments.of(fit, np.c_[plain, _telling(views, plain, fit)], labels)
        if records.amounts:
            covariance = fit.T @ records.amounts.standardized[rows, :1] / len(rows)
            self.moments = replace(self.moments, labels=covariance)
        self._weights = target_scores(fit, records.truth[rows])
        self._typical_norm = float(np.median(norms(fit)))
        self._exposure = self.moments.exposure()
        self._hideable = self._most_exposing_columns()
        self.families = self._possible_families()
        self.fixed: dict[str, Any] = dict(requirement.fixed)
        self.space = Space(gene for gene in self._genes() if gene.name not in self.fixed)

    def genes(self, genome: Genomes) -> dict[str, Any]:
        return {"m": self._n} | _PLAIN | self.space.decode(genome) | self.fixed

    def mechanism(self, genome: Genomes) -> Mechanism:
        genes = self.genes(genome)
        if self.requirement.mode == "prefix":
            basis = self._matrix({**genes, "m": self._n, "mask": False})[0]
            return Mechanism(matrices.orthonormal(basis), np.zeros(self._n))
        matrix, leading = self._matrix(genes)
        # A score has a small variance. Published at about 1, it suits any classifier's defaults.
        cap = genes["score_cap"] if genes["score_cap"] < _NO_BOUND else math.inf
        scores = matrix[:, :leading]
        scores /= matrices.deviations(scores, self.moments.covariance) * min(cap, 1)
        unit = self._unit(matrix, genes)
        matrix = matrix * unit
        sigma = np.full(matrix.shape[1], self._sigma(genes, unit))
        if "sigma" not in self.fixed:
            own = genes["score_sigma"] * (genes["score_sigma"] > _NO_NOISE)
            sigma[:leading] = unit * max(own, _LEAST_NOISE)
        caps = (unit * max(cap, 1),) * leading if cap < math.inf else ()
        mechanism = Mechanism(matrix, sigma, caps=caps)
        if genes["family"] == "asup":
            directions = matrices.asup_directions(self.moments.covariance, self._private)
            mechanism = replace(mechanism, jitter=unit * genes["alpha"] * directions)
        mechanism = replace(mechanism, clip=self._clip(mechanism, genes))
        if (budget := self.requirement.budget) is None:
            return mechanism
        exact = budget.sigma(mechanism.clip, genes["label_share"])
        return replace(mechanism, sigma=np.full(mechanism.m, exact))

    def active(self, genome: Genomes) -> Flags:
        """Which genes make a difference to this genome's mechanism."""
        genes, idle = self.genes(genome), {"alpha"}
        if not genes["mask"]:
            idle |= {"mask_above", *(gene.name for gene in _HIDE)}
        if not genes["score"]:
            idle |= {"score_cap", "score_sigma", "score_penalty"}
        if genes["family"] != "shaped":
            idle = {gene.name for gene in (*_SHAPING, *_HIDE, _ALPHA)}
            idle -= {"alpha"} if genes["family"] == "asup" else set()
        return np.array([gene.name not in idle for gene in self.space.genes])

    def neighbour(self, genome: Genomes, rng: np.random.Generator) -> Genomes:
        """The genome with one to three active genes moved, by a step of any size."""
        space, moved = self.space, genome.copy()
        chances = self.active(genome) * np.where(space.is_real, 1.0, 0.4)
        for place in rng.choice(len(space), rng.integers(1, 4), p=chances / chances.sum()):
            low, high = space.low[place], space.high[place]
            if space.is_real[place]:
                moved[place] += (high - low) * 10 ** rng.uniform(-1.7, -0.3) * rng.normal()
            elif space.is_choice[place] or high - low == 1:
                moved[place] = (moved[place] + rng.integers(1, max(high, 1) + 1) - low) % (
                    high - low + 1
                ) + low
            else:
                moved[place] += rng.choice([-1, 1]) * rng.geometric(0.5)
        return space.snap(moved)

    def noisier(self, genome: Genomes) -> Genomes:
        """The genome with a fifth more noise or, where σ is at its most, as much less signal."""
        names, step = np.array([gene.name for gene in self.space.genes]), math.log(1.2)
        is_noise = np.isin(names, ("sigma", "score_sigma"))
        moved = np.where(is_noise, np.maximum(genome, math.log(_LEAST_NOISE)) + step, genome)
        moved[names == "norm_bound"] -= np.maximum(moved - self.space.high, 0)[
            names == "sigma"
        ].sum()
        return self.space.snap(moved)

    def starts(self) -> Genomes:
        """The corners where good plans lie, and for each family one that is nearly all noise."""
        free = max(self._n - self.moments.secrets.shape[1], 1)
        quiet = {"m": 1, "sigma": 6.0, "norm_bound": 0.25, "clip": 1.0, "alpha": 30.0}
        plans: list[dict[str, Any]] = []
        if "shaped" in self.families:
            sharp = {"score": True, "score_cap": 0.05}
            blurred = {"score": True, "score_cap": 1.0, "score_sigma": 0.3, "score_penalty": 10.0}
            plans += [sharp | {"m": 1, "clip": 0.5}, sharp | {"m": free}, {"m": free}]
            for above, part, sigma in product((0.15, 0.06), (1, 3, 5), (0.2, 0.4)):
                masked = {"mask": True, "mask_above": above, "penalty": 30.0, "sigma": sigma}
                plans.append(masked | {"m": math.ceil(len(self._names) / part)})
            plans += [plan | blurred for plan in plans[3::3]]
            plans.append({"mask": True, "mask_above": 0.3})
        plans += [{"family": family, **more} for family in self.families for more in ({}, quiet)]
        return self._genomes(plans)

    def unmasked(self) -> Genomes:
        """Shaped plans that use every column, and hold back by noise, clip or one direction."""
        ladder = product((self._n, self._n - 1), (0.01, 0.15, 0.4), (0.3, 4.0), (0.01, 3.0))
        names = ("m", "sigma", "clip", "penalty")
        return self._genomes([dict(zip(names, values, strict=True)) for values in ladder])

    def _genomes(self, plans: Sequence[dict[str, Any]]) -> Genomes:
        usual: dict[str, Any] = {gene.name: False for gene in self.space.genes} | _PLAIN
        usual |= {"family": self.families[0], "m": self._n}
        return self.space.snap(np.array([self.space.encode(usual | plan) for plan in plans]))

    def _genes(self) -> list[Gene]:
        need = self.requirement
        genes: list[Gene] = [Choice("family", self.families)]
        if need.mode == "prefix":
            shaping = ("penalty", "reward", "score", "score_penalty")
            return genes + [g for g in _SHAPING if g.name in shaping and "shaped" in self.families]
        genes += [Integer("m", 1, self._n), Real("norm_bound", 0.25, 4, log=True)]
        if need.budget is None:
            genes += [Real("sigma", 0.01, 6, log=True), Real("clip", 0.25, 4, log=True)]
        else:
            genes += [Real("clip", 0.02, 2, log=True), _LABEL_SHARE]
        if "asup" in self.families:
            genes.append(_ALPHA)
        if "shaped" in self.families:
            genes += [*_SHAPING, *_HIDE[: len(self._hideable)]]
        return genes

    def _possible_families(self) -> tuple[str, ...]:
        m, public = self.requirement.fixed.get("m"), int((~self._private).sum())
        if m is not None and m > self._n:
            raise InputError(
                f"m is {m}, but the columns come to only n = {self._n} coordinates, and a "
                "projection cannot have more."
            )
        own = {"drop": public, "asup": self._n}
        families = tuple(f for f in self.requirement.families if m in (None, own.get(f, m)))
        if not families:
            family = self.requirement.families[0]
            raise InputError(f"The family {family} always has m = {own[family]} here, not {m}.")
        return families

    def _most_exposing_columns(self) -> Sequence[int]:
        exposure = np.zeros(len(self._names))
        np.maximum.at(exposure, self._owners, self._exposure)
        public = np.unique(self._owners[~self._private])
        ranked = public[np.argsort(-exposure[public], kind="stable")]
        return ranked[: min(len(_HIDE), len(public) - 1)].tolist()

    def _matrix(self, genes: Genes) -> tuple[Floats, int]:
        """Columns of about unit length, and how many of the first are label scores."""
        rng, n, m = np.random.default_rng(self._seed), self._n, genes["m"]
        match genes["family"]:
            case "nrp":
                return matrices.nrp(rng, n, m), 0
            case "brp":
                return matrices.brp(rng, n, m), 0
            case "pca":
                return matrices.top_eigenvectors(self.moments.covariance, m), 0
            case "drop":
                return matrices.drop(self._private), 0
            case "asup":
                return np.eye(n), 0
        kept = self._kept(genes)
        m = min(m, int(kept.sum()))
        weights = self._weights[:, : m if genes["score"] else 0]
        scores = matrices.score_directions(self.moments, kept, weights, genes["score_penalty"])
        shaping = {"penalty": genes["penalty"], "reward": genes["reward"], "scores": scores}
        matrix = matrices.shaped(self.moments, kept, m, **shaping)
        # A fixed m is the table's width: past what the mask leaves, coordinates are only noise.
        width = genes["m"] if "m" in self.fixed else m
        return np.pad(matrix, ((0, 0), (0, width - m))), scores.shape[1]

    def _kept(self, genes: Genes) -> Flags:
        if not genes["mask"]:
            return np.ones(self._n, dtype=bool)
        hidden = [c for rank, c in enumerate(self._hideable) if genes[f"hide_{rank + 1}"]]
        public = ~(self._private | np.isin(self._owners, hidden))
        # Coordinate by coordinate, so that a category can keep the levels that tell little.
        return public & (self._exposure <= max(genes["mask_above"], self._exposure[public].min()))

    def _unit(self, matrix: Floats, genes: Genes) -> float:
        """The factor that gives the matrix its Frobenius norm."""
        size = float(np.linalg.norm(matrix))
        norm = self.fixed.get("norm_bound", genes["norm_bound"] * size)
        if (cell := self.requirement.cell) is not None:
            norm = min(norm, norm_bound(self._n, cell, self._typical_norm))
        return norm / size

    def _sigma(self, genes: Genes, unit: float) -> float:
        if "sigma" in self.fixed:
            return genes["sigma"]
        sigma = genes["sigma"] * (genes["sigma"] > _NO_NOISE)
        if "norm_bound" in self.fixed:
            sigma *= unit
        return max(sigma, unit * _LEAST_NOISE)

    def _clip(self, mechanism: Mechanism, genes: Genes) -> float:
        if "clip" in self.fixed:
            return genes["clip"]
        if genes["clip"] >= _NO_BOUND:
            return math.inf
        sizes = matrices.deviations(mechanism.matrix, self.moments.covariance)
        sizes[: len(mechanism.caps)] = np.minimum(sizes[: len(mechanism.caps)], mechanism.caps)
        return genes["clip"] * max(float(np.linalg.norm(sizes)), 1e-9)
