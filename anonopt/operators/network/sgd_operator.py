"""A private linear model, tuned by simulating its training on public or synthetic rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from anonopt.engine.operator import Plan
from anonopt.errors import InputError
from anonopt.operators.network import base
from anonopt.operators.network.base import NetworkOperator, Setting, Values, scale
from anonopt.operators.network.features import (
    Geometry,
    ScaledColumn,
    Target,
    linear_model,
    signed_rows,
)
from anonopt.operators.network.routes import Floats, Integers
from anonopt.operators.network.sgd import Examples, SgdProtocol, SgdRun
from anonopt.privacy.network.transcript import Transcript, Witness
from anonopt.privacy.network.verify import LONGEST_STEP
from anonopt.privacy.noise import Randomness, SimulatedRandomness, SystemRandomness
from anonopt.release.release import Figure, Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Real

# Release noise takes about 20 µs a draw, and a hop draws once for each weight.
_TUNED_DRAWS, _MOST_DRAWS = 400_000, 50_000_000
_TUNING_ROWS = 5000
#: The rows of a simulated user when no limit is given. The private table's are not looked at.
_ASSUMED_ROWS = 4
_REPEATS, _CONFIRMING_REPEATS = 3, 24


@dataclass(frozen=True)
class Labelled:
    """Standardized rows, and their labels of ±1."""

    rows: Floats
    labels: Floats

    def __getitem__(self, which: np.ndarray | slice) -> Labelled:
        return Labelled(self.rows[which], self.labels[which])

    def signed(self, basis: Floats) -> Floats:
        return signed_rows(self.rows, self.labels, basis)

    def accuracy(self, weights: Floats) -> float:
        return float(np.mean((self.rows @ weights[:-1] + weights[-1] > 0) == (self.labels > 0)))

    def fit(self, basis: Floats) -> Floats:
        """The token of ordinary logistic regression, with no privacy."""
        rows = self.signed(basis)

        def loss(token: Floats) -> tuple[float, Floats]:
            margins = rows @ token
            penalty = 0.01 * token
            value = np.logaddexp(0, -margins).sum() + penalty @ token / 2
            return value, penalty - expit(-margins) @ rows

        return minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x


@dataclass(frozen=True)
class Training:
    """Options of the training. One that is None is tuned, or has no limit."""

    clip: float | None = None
    step_size: float | None = None
    radius: float | None = None
    rows_per_user: int | None = None
    warm_start: bool = False


class SgdOperator(NetworkOperator):
    task = "sgd"
    result_name = "model"
    file_name = "model.json"
    objective_name = "error rate"
    finalists = 8
    patience = 200

    def __init__(
        self,
        setting: Setting,
        features: Sequence[ScaledColumn],
        target: Target,
        private: Labelled,
        sample: Labelled | None,
        training: Training,
    ) -> None:
        self.features, self.target, self.training = features, target, training
        labelled, width = private.labels != 0, len(features) + 1
        self.private, self.owners = private[labelled], setting.users[labelled]
        self.is_synthetic = sample is None
        generator = np.random.default_rng(setting.seed)
        sample = sample[sample.labels != 0] if sample else _synthetic(len(features), generator)
        self.sample = sample[generator.permutation(len(sample.labels))[:_TUNING_ROWS]]
        self.geometry = Geometry(self.sample.rows)
        if ((setting.hops or 0) + (setting.closing or 0)) * width > _MOST_DRAWS:
            raise InputError(
                f"That many hops with {width} weights need more than the limit of "
                f"{_MOST_DRAWS:,} draws of noise. Lower --hops."
            )
        hops, slack, closing = base.walk_genes(setting, max(_TUNED_DRAWS // width, 2000))
        if setting.study.trust == "central":
            # Its accountant takes a second for each number of hops, so they are not tuned.
            usual = min(10 * setting.study.users, hops.decode(hops.bounds()[1]))
            hops, slack = scale("hops", 0, 0, setting.hops or usual), scale("slack", 1, 1)
        genes = [
            *(hops, slack, closing),
            scale("clip", 0.02, 1, training.clip),
            # How far the token could travel in all. Unlike the step size, its best value stays
            # much the same when the clip or the hops change.
            scale("reach", 0.1, 3000, training.step_size and 1),
            scale("radius", 1, 300, training.radius),
            scale("constant", 0.1, 1),
            Real("whitening", 0, 0 if self.is_synthetic else 1),
        ]
        super().__init__(setting, genes)

    def starts(self) -> Genomes:
        usual = {"slack": 1, "closing": 4, "clip": 0.3, "constant": 0.4}
        return self.genomes(
            *(
                usual | {"reach": reach, "hops": visits * self.study.users}
                for reach in (30, 3, 200)
                for visits in (10, 2)
            )
        )

    def error(self, values: Values, repeats: range = range(_REPEATS)) -> float:
        basis, protocol = self._basis(values), self.protocol(values)
        held, start = self.sample, np.zeros(len(basis))
        if self.training.warm_start:
            # A start that was fitted to the rows it is judged on would look beyond improving.
            held, start = self.sample[1::2], self.sample[::2].fit(basis)
        rows = held.signed(basis)
        each = min(self.training.rows_per_user or _ASSUMED_ROWS, 16, len(rows))
        wrong = 0.0
        for repeat in repeats:
            randomness = SimulatedRandomness((self.setting.seed, repeat))
            first = randomness.integers(len(rows) - each + 1, self.study.users)
            token = protocol.run(Examples(rows, first, first + each), start, randomness).tokens[-1]
            wrong += np.mean(rows @ token <= 0)
        return wrong / len(repeats)

    def confirm(self, genomes: Genomes) -> Scores:
        fresh = range(_REPEATS, _REPEATS + _CONFIRMING_REPEATS)
        return Scores([self.error(self.space.decode(genome), fresh) for genome in genomes])

    def protocol(self, values: Values) -> SgdProtocol:
        shape = base.walk_shape(self.setting, values)
        tuned = min(values["reach"] / (values["clip"] * shape["hops"]), LONGEST_STEP)
        return SgdProtocol.calibrated(
            self.study,
            **shape,
            clip=float(values["clip"]),
            step_size=float(self.training.step_size or tuned),
            radius=float(values["radius"]),
        )

    def train(self, values: Values, randomness: Randomness) -> tuple[SgdRun, Floats]:
        """One run on the private rows, and the map from its tokens to standardized weights."""
        basis, users = self._basis(values), self.owners
        kept = np.flatnonzero(users.places(randomness) < (self.training.rows_per_user or math.inf))
        kept = kept[np.argsort(users.owners[kept], kind="stable")]
        ends: Integers = np.append(0, np.cumsum(users[kept].sizes))
        examples = Examples(self.private[kept].signed(basis), ends[:-1], ends[1:])
        start = self.sample.fit(basis) if self.training.warm_start else np.zeros(len(basis))
        return self.protocol(values).run(examples, start, randomness), basis

    def release(self, plan: Plan) -> Release:
        values, randomness = self.space.decode(plan.genome), Witness(SystemRandomness())
        run, basis = self.train(values, randomness)
        protocol, weights = self.protocol(values), basis @ run.tokens[-1]
        settings = {
            "target": self.target.column,
            "positive": self.target.meaning,
            "clip": protocol.clip,
            "step_size": protocol.step_size,
            "radius": protocol.radius,
            "start": "fitted to the tuning rows" if self.training.warm_start else "zero",
        }
        columns = dict.fromkeys((f.column for f in self.features), "a feature of the noised model")
        accuracies = self._accuracies(weights, basis)
        return self.publish(
            protocol.account,
            Transcript(run.holders, run.contributed, randomness, len(basis)),
            linear_model(self.features, weights) | settings,
            columns=columns | {self.target.column: f"predicted: above 0 is {self.target.meaning}"},
            settings=settings | {name: values[name] for name in ("whitening", "constant")},
            measures=accuracies,
            figures=_figures(accuracies),
            warnings=self._warnings(accuracies),
            limits=["Only the sign of the model's linear form has meaning; it is no probability."],
        )

    def _basis(self, values: Values) -> Floats:
        return self.geometry.basis(values["whitening"], values["constant"])

    def _accuracies(self, weights: Floats, basis: Floats) -> dict[str, float]:
        """On the private rows, which the model was trained on but the search did not see."""
        private, positives = self.private, float(np.mean(self.private.labels > 0))
        some = private[:: len(private.labels) // 50_000 + 1]
        accuracies = {
            "accuracy": private.accuracy(weights),
            "accuracy_without_privacy": private.accuracy(basis @ some.fit(basis)),
            "accuracy_of_majority": max(positives, 1 - positives),
        }
        if self.setting.provenance.tuning == "public":
            accuracies["accuracy_of_public_rows"] = private.accuracy(basis @ self.sample.fit(basis))
        return accuracies

    def _warnings(self, accuracies: dict[str, float]) -> list[str]:
        warnings = []
        if accuracies["accuracy_of_majority"] == 1:
            warnings.append(
                f"The private rows hold only one class of {self.target.column!r}. Check that the "
                f"positive one is spelt {self.target.meaning}."
            )
        elif accuracies["accuracy"] <= accuracies["accuracy_of_majority"]:
            warnings.append(
                "The model is no better than guessing the commoner class. More users, a greater "
                "epsilon, fewer features or --public rows would help."
            )
        if accuracies.get("accuracy_of_public_rows", 0) > accuracies["accuracy"] + 0.01:
            warnings.append(
                "A model of the public rows alone is more accurate than this one, and spends no ε."
                + ("" if self.training.warm_start else " --warm-start begins from it.")
            )
        if self.is_synthetic and (raw := [f for f in self.features if f == ScaledColumn(f.column)]):
            warnings.append(
                f"{len(raw):,} features were not scaled, since that must not use the private rows. "
                "Unless they lie within a few units of 0, give --public or --bounds."
            )
        return warnings


def _figures(accuracies: dict[str, float]) -> list[Figure]:
    text = {name: f"{value:.3f}" for name, value in accuracies.items()}
    figures = [
        Figure("Training accuracy (private)", text["accuracy"], text["accuracy_without_privacy"]),
        Figure("  of the majority guess", text["accuracy_of_majority"]),
    ]
    if "accuracy_of_public_rows" in text:
        figures.append(Figure("  of the public rows alone", text["accuracy_of_public_rows"]))
    return figures


def _synthetic(width: int, generator: np.random.Generator) -> Labelled:
    """Off-centre features of uneven spread, and labels that a linear model mostly predicts."""
    spreads = np.geomspace(1, 0.3, width)
    centred = generator.standard_normal((2000, width))
    scores = centred @ generator.standard_normal(width)
    labels = np.sign(scores / scores.std() + generator.normal(0, 0.3, len(scores)))
    return Labelled(centred * spreads + generator.normal(0, 0.3, width), labels)
