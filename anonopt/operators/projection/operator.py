"""The projection as an operator: a cheap score and a dear one. `publishing` adds the release."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.attacks.attackers import CONFIRMING
from anonopt.engine.operator import Operator
from anonopt.operators.projection.accuracy import Labelled, model_score, quick_score
from anonopt.operators.projection.design import NOISE_STEPS, Designer
from anonopt.operators.projection.leak import Leak, check_target, target_leak
from anonopt.operators.projection.membership import estimated_auc
from anonopt.operators.projection.records import Records
from anonopt.operators.projection.requirement import Limits
from anonopt.operators.projection.trial import LEAST_RELEASED, Batch, Trial
from anonopt.privacy.noise import SimulatedRandomness
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.tables.vectors import Floats, Rows

# What each safer plan may keep of the leak that the refused one adds to the target's.
_SAFER_SHARES = (0.8, 0.55, 0.3)


@dataclass(frozen=True)
class Assessment:
    """`leaks` has an entry per secret; `excess` and `shortfall` are zero for a feasible plan."""

    utility: float
    cosine: float
    leaks: Floats
    excess: float
    shortfall: float


class ProjectionSearch(Operator):
    """Tunes on `records`, and releases `table`. Only with a privacy budget are they different."""

    objective_name = "utility lost"
    finalists = 5
    patience = 500

    def __init__(
        self, table: pd.DataFrame, records: Records, requirement: Limits, seed: int
    ) -> None:
        self.table, self.records, self.requirement, self.seed = table, records, requirement, seed
        records.check_secrets_vary()
        self.trial = Trial(records, requirement.mode, seed)
        self.leak = Leak(self.trial, requirement.max_leak)
        if requirement.budget is None:
            check_target(records, self.leak.of_target, requirement.max_leak)
        self.designer = Designer(records, requirement, seed)
        self.space = self.designer.space

    def starts(self) -> Genomes:
        return self.designer.starts()

    def evaluate(self, genomes: Genomes) -> Scores:
        return _scores(self._screen, genomes)

    def confirm(self, genomes: Genomes) -> Scores:
        return _scores(self._confirm, genomes)

    def safer(self, genome: Genomes) -> Genomes:
        """The plan with ever more noise, for as long as it keeps its cosine floor."""
        added, ladder = (self._screen(genome).leaks - self.leak.of_target).max(), [genome]
        shares = list(_SAFER_SHARES)
        for _ in range(NOISE_STEPS):
            genome = self.designer.noisier(genome)
            if not shares or (found := self._screen(genome)).shortfall:
                break
            if (found.leaks - self.leak.of_target).max() <= shares[0] * added:
                ladder.append(genome)
                shares.pop(0)
        return np.array(ladder)[1:]

    def labels(self, genome: Genomes) -> Rows:
        """The labels as they would be published."""
        if (budget := self.requirement.budget) is None:
            return self.records.labels
        count = len(self.records.classes)
        at_random = budget.random_share(count, self.designer.genes(genome)["label_share"])
        return SimulatedRandomness(self.seed).respond(self.records.labels, count, at_random)

    def targets(self, genome: Genomes) -> Rows | Floats:
        """The target as it would be published, for a model to learn from."""
        amounts, budget = self.records.amounts, self.requirement.budget
        if amounts is None:
            return self.labels(genome)
        if budget is None:
            return amounts.values
        share = self.designer.genes(genome)["label_share"]
        answers = amounts.answers(budget.random_share(len(self.records.classes), share))
        return np.append(answers, np.nan)[self.labels(genome)]

    def examples(self, batch: Batch, targets: Rows | Floats) -> Labelled:
        return batch.sent.visible(), targets[batch.released]

    def why_infeasible(self, closest: Genomes) -> str:
        need, found = self.requirement, self._screen(closest)
        if not found.excess and not found.shortfall:
            found = self._confirm(closest)
        floors = self.records.floors.values
        floor = f"{floors.max():g}" if np.ptp(floors) == 0 else f"up to {floors.max():g}"
        each = " for each agent" if self.records.floors.single_agents else ""
        wanted, reached = f"a cosine floor of {floor}{each}", f"a mean cosine of {found.cosine:.2f}"
        relax = "Lower the agents' floors" if np.ptp(floors) else "Lower --min-cosine"
        safe = [start.cosine for start in map(self._screen, self.starts()) if not start.excess]
        if need.mode == "mean" and 0.15 < (reach := max(safe, default=0.0)) < floors.max():
            relax += f" (a mean of {np.floor(20 * reach - 0.4) / 20:g} is within reach)"
        if need.max_leak < 1:
            column, leak = max(self.records.by_column(found.leaks).items(), key=lambda c: c[1])
            wanted += f" with a leak of at most {need.max_leak:g}"
            reached += f" and a leak of {leak:.2f}, in {column!r}"
            relax += ", raise --max-leak"
        if need.max_membership is not None:
            wanted += f" and a membership AUC of at most {need.max_membership:g}"
            relax += ", raise --max-membership"
        if need.budget is not None:
            relax += ", raise --epsilon"
        return (
            f"No projection was found that meets {wanted}, with room for chance. The closest has "
            f"{reached}. {relax}, fix fewer settings, or search for longer."
        )

    def _screen(self, genome: Genomes) -> Assessment:
        mechanism = self.designer.mechanism(genome)
        batch, labels = self.trial.quick(mechanism), self.labels(genome)
        shortfall, leaks = self.trial.utility_shortfall(batch), np.zeros_like(self.leak.of_target)
        if (limit := self.requirement.max_membership) is not None:
            auc = estimated_auc(mechanism, self.trial.features, batch, len(self.table))
            shortfall += max(auc - limit, 0.0)
        fitted = int(batch.sent.released[: self.trial.fit_count].sum())
        if min(fitted, len(batch.released) - fitted) < LEAST_RELEASED:
            return Assessment(0.0, batch.sent.cosine.mean(), leaks, 1.0, shortfall)
        vectors, published = self.examples(batch, self.targets(genome))
        truth = self.records.truth[batch.released[fitted:]]
        accuracy = quick_score((vectors[:fitted], published[:fitted]), (vectors[fitted:], truth))
        if self.requirement.max_leak < 1:
            leaks = self.leak.screen(batch, labels)
            if self.requirement.budget is None:
                leaks += self.leak.unseen_target
        return self._assess(batch, accuracy, leaks, self.leak.screen_bar, shortfall)

    def _confirm(self, genome: Genomes) -> Assessment:
        screened = self._screen(genome)
        if screened.shortfall or screened.excess > self.requirement.max_leak / 2:
            return screened
        labels = self.labels(genome)
        batches = self.trial.for_confirming(self.designer.mechanism(genome), CONFIRMING)
        train, held = batches[:2]
        accuracy = model_score(
            self.requirement.classifier,
            self.examples(train, self.targets(genome)),
            self.examples(held, self.records.truth),
            self.seed,
        )
        leaks = screened.leaks
        if self.requirement.max_leak < 1:
            leaks = self.leak.confirm(batches, labels)
            if self.requirement.budget is None:
                # The label's own part is known better from all the rows than from these.
                leaks += self.leak.of_target - target_leak(self.records, held.rows)
        return self._assess(held, accuracy, leaks, self.leak.confirm_bar, 0.0)

    def _assess(
        self, batch: Batch, accuracy: float, leaks: Floats, bar: Floats, shortfall: float
    ) -> Assessment:
        released, weights = batch.sent.released, self.requirement.weights
        cosine, chance = batch.sent.cosine[released].mean(), self.records.chance
        # A withheld record teaches nothing.
        gains = {
            "accuracy": chance + (accuracy - chance) * released.mean(),
            "cosine": cosine * released.mean(),
            "paper": (1 - cosine) * released.mean(),
        }
        utility = sum(gains[name] * weights[name] for name in weights) / sum(weights.values())
        # Past the aim, any leak makes the last test likelier to fail, so it is not free.
        utility -= 0.5 * max(leaks.max() - self.leak.aim, 0.0)
        return Assessment(utility, cosine, leaks, max((leaks - bar).max(), 0.0), shortfall)


def _scores(assess: Callable[[Genomes], Assessment], genomes: Genomes) -> Scores:
    found = [assess(genome) for genome in genomes]
    return Scores([1 - one.utility for one in found], [one.excess + one.shortfall for one in found])
