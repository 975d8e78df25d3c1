"""A private linear model, tuned by simulating its training on public or synthetic rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from anonopt.engine.operator import Plan
from anonopt.errors import InputError, RequirementError
from anonopt.operators.network import base
from anonopt.operators.network.base import NetworkOperator, Setting, scale
from anonopt.operators.network.features import (
    Geometry,
    ScaledColumn,
    Target,
    linear_model,
)
from anonopt.operators.network.options import MOST_ROUNDS
from anonopt.operators.network.pooling import Pool
from anonopt.operators.network.routes import Floats, Integers, Values
from anonopt.operators.network.sgd import Examples, SgdProtocol, SgdRun
from anonopt.operators.network.statistics import Descent
from anonopt.operators.network.tuning_rows import Labelled, tuning_rows
from anonopt.privacy.network.transcript import Draws, Transcript, Witness
from anonopt.privacy.network.verify import LONGEST_STEP
from anonopt.privacy.noise import Randomness, SimulatedRandomness, SystemRandomness
from anonopt.release.release import Figure, Release
from anonopt.search.scores import Scores
from anonopt.search.space import Choice, Genomes, Real

# Release noise takes about 20 µs a draw, and a hop draws once for each weight.
_TUNED_DRAWS, _MOST_DRAWS = 400_000, 50_000_000
#: The rows of a simulated user when no limit is given. The private table's are not looked at.
_ASSUMED_ROWS = 4
# A model that is expected to gain less than this is as likely as not to gain nothing.
_LEAST_GAIN = 0.005
_WALK_GENES = ("hops", "slack", "closing", "radius")
_REPEATS, _CONFIRMING_REPEATS = 3, 24


@dataclass(frozen=True)
class Training:
    """Options of the training. One that is None is tuned, or has no limit."""

    clip: float | None = None
    step_size: float | None = None
    radius: float | None = None
    rows_per_user: int | None = None
    warm_start: bool = False
    methods: tuple[str, ...] = ("walk",)
    rounds: int | None = None
    go_on: bool = False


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
        self.public = sample and sample[sample.labels != 0]
        self.sample = tuning_rows(features, sample, np.random.default_rng(setting.seed))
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
        if "rounds" in training.methods:
            genes += [Choice("method", training.methods), scale("rounds", 5, 60, training.rounds)]
        super().__init__(setting, genes)

    def starts(self) -> Genomes:
        usual = {"slack": 1, "closing": 4, "clip": 0.3, "constant": 0.4}
        walks: list[Values] = [
            usual | {"reach": reach, "hops": visits * self.study.users, "method": "walk"}
            for reach in (30, 3, 200)
            for visits in (10, 2)
        ]
        pooled = {"method": "rounds", "rounds": 30, "clip": 0.5, "constant": 0.4, "whitening": 0.3}
        rounds: list[Values] = [pooled | {"reach": reach} for reach in (200, 40, 1000)]
        return self.genomes(*(s for s in (*rounds, *walks) if s["method"] in self.training.methods))

    def repair(self, genomes: Genomes) -> Genomes:
        """The genes of the method that a plan does not use are put at their least."""
        genomes, names = super().repair(genomes), [gene.name for gene in self.space.genes]
        for genome in genomes:
            unused = np.isin(names, _WALK_GENES if _pools(self.space.decode(genome)) else "rounds")
            genome[unused] = self.space.low[unused]
        return genomes

    def error(self, values: Values, repeats: range = range(_REPEATS)) -> float:
        basis = self._basis(values)
        held, start = self.sample, np.zeros(len(basis))
        if self.training.warm_start:
            # A start that was fitted to the rows it is judged on would look beyond improving.
            held, start = self.sample[1::2], self.sample[::2].fit(basis)
        rows = held.signed(basis)
        rehearsed = (self._descend if _pools(values) else self._walk)(values, rows, start)
        draws = (SimulatedRandomness((self.setting.seed, repeat)) for repeat in repeats)
        return float(np.mean([rows @ rehearsed(randomness) <= 0 for randomness in draws]))

    def forecast(self, plan: Plan) -> str:
        """With fresh noise, since the search has picked a plan that was lucky with its own."""
        fresh = range(1000, 1000 + _CONFIRMING_REPEATS)
        expected = 1 - self.error(self.space.decode(plan.genome), fresh)
        rows = "made-up rows of this shape" if self.is_synthetic else "rows like the tuning rows"
        text = (
            f"On {rows}, this training reaches an accuracy of about {expected:.2f}, and the "
            f"majority guess {self.sample.majority:.2f}."
        )
        if expected <= self.sample.majority + _LEAST_GAIN and not self.training.go_on:
            raise RequirementError(
                f"{text} So no ε was spent. More users, a greater epsilon or fewer features would "
                "help. To train all the same, give --go-on."
            )
        return text

    def statistic(self, values: Values, start: Floats | None = None) -> Descent:
        basis, rounds = self._basis(values), min(round(values["rounds"]), MOST_ROUNDS)
        clip = min(float(values["clip"]), 1.0)
        return Descent(
            features=tuple(self.features),
            target=self.target,
            basis=basis.tolist(),
            start=(self._start(basis) if start is None else start).tolist(),
            people=self.setting.people,
            rounds=rounds,
            clip=clip,
            step_size=self.training.step_size or values["reach"] / (clip * rounds),
        )

    def _walk(self, values: Values, rows: Floats, start: Floats) -> Callable[[Randomness], Floats]:
        protocol, each = self.protocol(values), self.training.rows_per_user or _ASSUMED_ROWS
        each = min(each, 16, len(rows))

        def trained(randomness: Randomness) -> Floats:
            first = randomness.integers(len(rows) - each + 1, self.study.users)
            return protocol.run(Examples(rows, first, first + each), start, randomness).tokens[-1]

        return trained

    def _descend(
        self, values: Values, rows: Floats, start: Floats
    ) -> Callable[[Randomness], Floats]:
        descent, people = self.statistic(values, start), self.setting.people
        deviation = Pool.calibrated(self.study, descent).standard_error()
        gradient = descent.gradients(rows, np.full(len(rows), people / len(rows)))

        def trained(randomness: Randomness) -> Floats:
            totals: list[Floats] = []
            for noise in randomness.gaussian(deviation, (descent.rounds, descent.width)):
                totals.append(gradient(totals) + noise)
            return descent.token(totals)

        return trained

    def _start(self, basis: Floats) -> Floats:
        if self.public and self.training.warm_start:
            return self.public.fit(basis)
        return np.zeros(len(basis))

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
        return self.protocol(values).run(examples, self._start(basis), randomness), basis

    def release(self, plan: Plan) -> Release:
        values = self.space.decode(plan.genome)
        basis = self._basis(values)
        transcript: Transcript | Draws
        settings: dict[str, Any] = {"target": self.target.column, "positive": self.target.meaning}
        if _pools(values):
            pool = Pool.calibrated(self.study, descent := self.statistic(values))
            account, (document, transcript, totals) = pool.account, self.pooled(pool)
            weights = basis @ descent.token(totals)
            settings |= {name: document[name] for name in ("clip", "step_size", "rounds", "start")}
        else:
            run = self.train(values, randomness := Witness(SystemRandomness()))[0]
            protocol, weights = self.protocol(values), basis @ run.tokens[-1]
            settings |= {name: getattr(protocol, name) for name in ("clip", "step_size", "radius")}
            settings["start"] = "fitted to the tuning rows" if self.training.warm_start else "zero"
            account, document = protocol.account, linear_model(self.features, weights) | settings
            transcript = Transcript(run.holders, run.contributed, randomness, len(basis))
        columns = dict.fromkeys((f.column for f in self.features), "a feature of the noised model")
        accuracies = self._accuracies(weights, basis)
        return self.publish(
            account,
            transcript,
            document,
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
        private = self.private
        some = private[:: len(private.labels) // 50_000 + 1]
        accuracies = {
            "accuracy": private.accuracy(weights),
            "accuracy_without_privacy": private.accuracy(basis @ some.fit(basis)),
            "accuracy_of_majority": private.majority,
        }
        if self.setting.provenance.tuning == "public" and self.public:
            accuracies["accuracy_of_public_rows"] = private.accuracy(basis @ self.public.fit(basis))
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


def _pools(values: Values) -> bool:
    return values.get("method") == "rounds"


def _figures(accuracies: dict[str, float]) -> list[Figure]:
    text = {name: f"{value:.3f}" for name, value in accuracies.items()}
    figures = [
        Figure("Training accuracy (private)", text["accuracy"], text["accuracy_without_privacy"]),
        Figure("  of the majority guess", text["accuracy_of_majority"]),
    ]
    if "accuracy_of_public_rows" in text:
        figures.append(Figure("  of the public rows alone", text["accuracy_of_public_rows"]))
    return figures
