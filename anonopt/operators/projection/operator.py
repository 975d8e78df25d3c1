"""The projection as an operator: a cheap score and a dear one. `publishing` adds the release."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np
import pandas as pd

from anonopt.attacks.attackers import CONFIRMING
from anonopt.engine.operator import Operator
from anonopt.engine.optimize import optimize
from anonopt.errors import AnonoptError, RequirementError
from anonopt.operators.projection.accuracy import Labelled, model_score, quick_score
from anonopt.operators.projection.design import NOISE_STEPS, Designer
from anonopt.operators.projection.floors import Floors
from anonopt.operators.projection.leak import Leak, check_target, likely_at_last, target_leak
from anonopt.operators.projection.mechanism import Mechanism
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
# Of two plans that are about as useful, the one that new records need no private column for wins.
_NEEDING_PRIVATE_COLUMNS = 0.003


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
    _gives_advice = True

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

    @cached_property
    def folds(self) -> list[ProjectionSearch]:
        """On a small table a plan is judged on several splits, each with a matrix of its own."""
        return [self, *self.rotated(with_test=False)]

    def rotated(self, *, with_test: bool) -> list[ProjectionSearch]:
        records, folds = self.records, []
        if records.split.is_small:
            for split in records.split.rotations(records.agents, with_test=with_test):
                with suppress(AnonoptError):  # A rare class or secret may be absent from a part.
                    folds.append(self._like(replace(records, split=split), self.requirement))
        return [fold for fold in folds if fold.space.genes == self.space.genes]

    def warm_up(self) -> None:
        self.evaluate(self.starts()[:1])

    def starts(self) -> Genomes:
        return self.designer.starts()

    def evaluate(self, genomes: Genomes) -> Scores:
        return _scores(self._screened, genomes)

    def confirm(self, genomes: Genomes) -> Scores:
        return _scores(self._confirmed, genomes)

    def safer(self, genome: Genomes) -> Genomes:
        """The plan with ever more noise, for as long as it keeps its cosine floor."""
        added, ladder = (self._screened(genome).leaks - self.leak.of_target).max(), [genome]
        shares = list(_SAFER_SHARES)
        for _ in range(NOISE_STEPS):
            genome = self.designer.noisier(genome)
            if not shares or (found := self._screened(genome)).shortfall:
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
        need, found = self.requirement, self._screened(closest)
        if not found.excess and not found.shortfall:
            found = self._confirmed(closest)
        floors = self.records.floors.values
        floor = f"{floors.max():g}" if np.ptp(floors) == 0 else f"up to {floors.max():g}"
        each = " for each agent" if self.records.floors.single_agents else ""
        wanted = [f"a cosine floor of {floor}{each}"] if floors.any() else []
        reached = f"a mean cosine of {found.cosine:.2f}"
        relax = "Lower the agents' floors" if np.ptp(floors) else "Lower --min-cosine"
        if not floors.any():
            relax = "Use more rows"
        if need.mode == "mean" and (reach := self._floor_within_reach()):
            relax += f" ({reach:g} was tried, and is within reach)"
        if need.max_leak < 1:
            column, leak = max(self.records.by_column(found.leaks).items(), key=lambda c: c[1])
            wanted.append(f"a leak of at most {need.max_leak:g}")
            reached += f" and a leak of {leak:.2f}, in {column!r}"
            relax += ", raise --max-leak"
        if need.max_membership is not None:
            wanted.append(f"a membership AUC of at most {need.max_membership:g}")
            relax += ", raise --max-membership"
        if need.budget is not None:
            relax += ", raise --epsilon"
        return (
            f"No projection was found that meets {' with '.join(wanted)}, with room for chance. "
            f"The closest has {reached}. {relax}, fix fewer settings, or search for longer."
        )

    def _floor_within_reach(self) -> float | None:
        """A lower floor for all, at which a short search has found and confirmed a plan."""
        safe = [start.cosine for start in map(self._screened, self.starts()) if not start.excess]
        highest = min(max(safe, default=0.0) - 0.02, self.records.floors.values.max() - 0.05)
        for floor in np.floor(20 * highest - np.array([0, 2, 4])) / 20:
            if floor < 0.1 or not self._gives_advice:
                break
            floors = Floors(np.full(len(self.records.agents), floor), self.records.agents)
            lowered = replace(self.requirement, min_cosine=floor)
            search = self._like(replace(self.records, floors=floors), lowered)
            search._gives_advice = False
            with suppress(RequirementError):
                optimize(search, evaluations=2 * len(self.starts()), seed=self.seed, jobs=1)
                return float(floor)
        return None

    def _like(self, records: Records, requirement: Limits) -> ProjectionSearch:
        return type(self)(self.table, records, requirement, self.seed)

    def _screened(self, genome: Genomes) -> Assessment:
        found = [fold._screen(genome) for fold in self.folds]
        leaks = np.mean([one.leaks for one in found], axis=0)
        return self._pooled(found, leaks, self.leak.screen_bar)

    def _confirmed(self, genome: Genomes) -> Assessment:
        screened = self._screened(genome)
        if screened.shortfall or screened.excess > self.requirement.max_leak / 2:
            return screened
        found = [fold._confirm(genome) for fold in self.folds]
        leaks = likely_at_last(np.mean([one.leaks for one in found], axis=0))
        if (
            self.records.split.is_small
        ):  # Attackers with little to learn from may miss what is there.
            leaks = np.maximum(leaks, screened.leaks)
        return self._pooled(found, leaks, self.leak.confirm_bar)

    def _pooled(self, found: list[Assessment], leaks: Floats, bar: Floats) -> Assessment:
        """The mean over the folds. The floor must hold for the first, which is the one released."""
        # Past the aim, any leak makes the last test likelier to fail, so it is not free.
        utility = fmean(one.utility for one in found) - 0.5 * max(leaks.max() - self.leak.aim, 0.0)
        excess = max((leaks - bar).max(), *(one.excess for one in found))
        return replace(found[0], utility=utility, leaks=leaks, excess=excess)

    def _screen(self, genome: Genomes) -> Assessment:
        mechanism, labels = self.designer.mechanism(genome), self.labels(genome)
        batch = self.trial.quick(mechanism)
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
        return self._assess(mechanism, batch, accuracy, leaks, shortfall)

    def _confirm(self, genome: Genomes) -> Assessment:
        mechanism, labels = self.designer.mechanism(genome), self.labels(genome)
        batches = self.trial.for_confirming(mechanism, CONFIRMING)
        train, held = batches[:2]
        accuracy = model_score(
            self.requirement.classifier,
            self.examples(train, self.targets(genome)),
            self.examples(held, self.records.truth),
            self.seed,
        )
        leaks = np.zeros_like(self.leak.of_target)[None]
        if self.requirement.max_leak < 1:
            leaks = self.leak.confirm(batches, labels)
            if self.requirement.budget is None:
                # The label's own part is known better from all the rows than from these.
                leaks += self.leak.of_target - target_leak(self.records, held.rows)
        return self._assess(mechanism, held, accuracy, leaks, 0.0)

    def _assess(
        self, mechanism: Mechanism, batch: Batch, accuracy: float, leaks: Floats, shortfall: float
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
        if mechanism.matrix[self.records.is_private].any():
            utility -= _NEEDING_PRIVATE_COLUMNS
        return Assessment(utility, cosine, leaks, 0.0, shortfall)


def _scores(assess: Callable[[Genomes], Assessment], genomes: Genomes) -> Scores:
    found = [assess(genome) for genome in genomes]
    return Scores([1 - one.utility for one in found], [one.excess + one.shortfall for one in found])
