"""One genome for two operators: generalize the quasi-identifiers, and project other columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from anonopt.attacks.attackers import CONFIRMING
from anonopt.engine.compose import Composed
from anonopt.engine.operator import Plan
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.joint.leak import AddedLeak, only_kept
from anonopt.operators.joint.linkage import added_linkage
from anonopt.operators.joint.screen import Codes
from anonopt.operators.joint.vectors import Vectors
from anonopt.operators.projection.design import NOISE_STEPS
from anonopt.operators.projection.leak import aim
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.tables.vectors import Flags, Rows

# The share of a refinement's effort that goes to the projection.
_NUDGED_SHARE = 0.35
_RETREATS, _UNLINKING_STEPS = 2, 3
# The last attackers have more rows and more capacity, and find about this many times as much.
_BEYOND_CONFIRMING = 1.25


class JointSearch(Composed):
    """The two costs are weighted by their numbers of columns, and the added leak binds them."""

    def __init__(
        self, generalization: GlobalRecoding, vectors: Vectors, known: pd.DataFrame
    ) -> None:
        super().__init__({"generalization": generalization, "projection": vectors})
        self.generalization, self.vectors, self.problem = (
            generalization,
            vectors,
            generalization.problem,
        )
        records, self.max_leak = vectors.records, vectors.requirement.max_leak
        self.leak = AddedLeak(vectors.trial, self.problem, self.max_leak)
        self.objective_name = f"{generalization.objective_name}, with the projection"
        self.finalists, self.known = 3, known
        self._settled: dict[bytes, tuple[Genomes, float]] = {}
        self.refine_effort = min(max(self.refine_effort, 20), 80)
        self.patience = min(self.patience, 6000)
        self._aim = aim(self.max_leak, len(records.split.test))
        self._weight = len(records.roles.features) / (
            len(records.roles.features) + len(self.problem.qi)
        )

    def evaluate(self, genomes: Genomes) -> Scores:
        return Scores.join([self._score(genome) for genome in genomes])

    def confirm(self, genomes: Genomes) -> Scores:
        return Scores.join([self._score(genome, dearly=True) for genome in genomes])

    def starts(self) -> Genomes:
        """Each of the projection's starts beside the coarsest table, which meets k if any does."""
        tables, vectors = self.generalization.starts(), self.vectors.starts()
        beside_coarsest = np.hstack([np.tile(tables[0], (len(vectors), 1)), vectors])
        return np.vstack([beside_coarsest, super().starts()[1 : len(tables)]])

    def refine(self, genome: Genomes, effort: int, seed: int) -> Genomes:
        """Refine the table, and then nudge the projection until it suits the new labels."""
        nudges, rng = int(effort * _NUDGED_SHARE), np.random.default_rng(seed)
        table, vectors = self.split(genome).values()
        if self.generalization.refine_effort:
            table = self.generalization.refine(table, effort - nudges, seed)
        else:
            nudges = effort
        if nudges > 1 and (own := self.generalization.evaluate(table[None])).feasible[0]:
            vectors = self.nudged(table, own, vectors, nudges, rng)
        return np.hstack([table, vectors])

    def nudged(
        self, table: Genomes, own: Scores, vectors: Genomes, effort: int, rng: np.random.Generator
    ) -> Genomes:
        """A hill climb of the projection beside `table`, whose own scores are `own`."""
        labels = self._labels(table)
        mark = self._together(own, labels, vectors)
        for _ in range(effort - 1):
            another = self.vectors.another(vectors, rng)
            if (score := self._together(own, labels, another, mark)).beats(mark)[0]:
                vectors, mark = another, score
        return vectors

    def groups(self, table: Genomes) -> tuple[dict[str, Rows], Flags]:
        """Each row's label in each quasi-identifier, -1 if it is suppressed, and the kept rows."""
        recoded, groups = self.generalization.recode(Plan(table)), {}
        for name, labels in recoded.labels.items():
            groups[name] = np.full(len(recoded.kept), -1)
            groups[name][recoded.kept] = labels.codes
        return groups, recoded.kept

    def why_infeasible(self, closest: Genomes) -> str:
        table, vectors = self.split(closest).values()
        if not self.generalization.evaluate(table[None]).feasible[0]:
            return self.generalization.why_infeasible(table)
        batch = self.vectors.batch(vectors)
        leaks = self.leak.screen(batch, self._labels(table))
        floor, column = self.vectors.requirement.min_cosine, self.problem.qi[leaks.argmax()]
        added = f"about {min(leaks.max(), 1):.2f} to {column!r}"
        if leaks.max() <= self._aim and not self.vectors.trial.utility_shortfall(batch):
            added = f"about {min(self._attack(table, vectors), 1):.2f} for trained attackers"
        if (linkage := self._unlinked(table, vectors)[1]) > self._aim:
            added += f", and {linkage:.2f} to the chance of linking a person to their own row"
        return (
            f"No projection was found that keeps a mean cosine of {floor:g} and adds a leak of at "
            f"most {self.max_leak:g}, with room for chance: the search aims at {self._aim:.2f}, "
            "and a little over the floor. The closest has a mean cosine of "
            f"{batch.sent.cosine.mean():.2f}, and adds {added}. "
            "Lower --min-cosine, raise --max-leak, or project fewer columns."
        )

    def _score(self, genome: Genomes, *, dearly: bool = False) -> Scores:
        table, vectors = self.split(genome).values()
        own = (self.generalization.confirm if dearly else self.generalization.evaluate)(table[None])
        labels = self._labels(table) if own.feasible[0] else []
        scores = self._together(own, labels, vectors)
        if not dearly or not scores.feasible[0]:
            return scores
        vectors, excess = self._settle(genome)
        return Scores(self._together(own, labels, vectors).objectives, [excess])

    def _settle(self, genome: Genomes) -> tuple[Genomes, float]:
        """The projection, with more noise if attackers beat the screen, and any excess leak.

        Without this a slightly hopeful screen would cost the whole table, not a little cosine.
        """
        table, vectors = self.split(genome).values()
        if (key := genome.tobytes()) not in self._settled:
            leak = self._attack(table, vectors)
            for _ in range(_RETREATS):
                if leak <= self._aim or (safer := self._retreat(table, vectors, leak)) is None:
                    break
                vectors, leak = safer, self._attack(table, safer)
            vectors, linkage = self._unlinked(table, vectors) if leak <= self._aim else (vectors, 0)
            self._settled[key] = vectors, max(leak - self._aim, linkage - self._aim, 0.0)
        return self._settled[key]

    def _unlinked(self, table: Genomes, vectors: Genomes) -> tuple[Genomes, float]:
        """The projection with the noise that stops it from linking rows, if its floor allows."""
        groups, kept = self.groups(table)
        trial, designer = self.vectors.trial, self.vectors.designer
        for _ in range(0, NOISE_STEPS, _UNLINKING_STEPS):
            records, mechanism = self.vectors.records, designer.mechanism(vectors)
            linkage = added_linkage(self.problem, self.known, groups, kept, records, mechanism)
            if linkage <= self._aim:
                break
            noisier = vectors
            for _ in range(_UNLINKING_STEPS):
                noisier = designer.noisier(noisier)
            if trial.utility_shortfall(self.vectors.batch(noisier)):
                break
            vectors = noisier
        return vectors, linkage

    def _retreat(self, table: Genomes, vectors: Genomes, leak: float) -> Genomes | None:
        """Add noise until the screen has fallen as far as `leak` must. None if the floor breaks."""
        if leak > 2 * self.max_leak:
            return None
        # Not `_labels`: a table that was picked from a front has labels, but no kernel.
        groups, labels = self.groups(table)[0], []
        for column in self.problem.columns:
            labels.append(np.full(len(column.feature.values), -1))
            np.maximum.at(labels[-1], column.feature.codes, groups[column.name])
        wanted = self.leak.screen(self.vectors.batch(vectors), labels).max() * self._aim / leak
        for _ in range(NOISE_STEPS):
            vectors = self.vectors.designer.noisier(vectors)
            batch = self.vectors.batch(vectors)
            if self.vectors.trial.utility_shortfall(batch):
                break
            if self.leak.screen(batch, labels).max() <= 0.85 * wanted:
                return vectors
        return None

    def _together(
        self, own: Scores, labels: Sequence[Codes], vectors: Genomes, rival: Scores | None = None
    ) -> Scores:
        """The table's own scores with a projection's. No leak is sought if `rival` wins."""
        batch, objectives = self.vectors.batch(vectors), own.objectives.copy()
        objectives[:, 0] += self._weight * (self.vectors.cost(batch) - objectives[:, 0])
        violations = own.violations + self.vectors.trial.utility_shortfall(batch)
        if not own.feasible[0]:
            # No leak is above 1, so a table that fails k ranks below all that meet it.
            return Scores(objectives, violations + 1)
        if rival is None or Scores(objectives, violations).beats(rival)[0]:
            violations += max(self.leak.screen(batch, labels).max() - self._aim, 0.0)
        return Scores(objectives, violations)

    def _labels(self, table: Genomes) -> list[Codes]:
        """Each value's label, read from the kernel's workspace in a tenth of `recode`'s time."""
        own = self.generalization
        labels = own.score_on(own.rows, own.rules, table[None])[1].mapping.label
        firsts = own.coding.first_atom
        return [labels[at:][atoms] for at, atoms in zip(firsts, own.atom_of, strict=False)]

    def _attack(self, table: Genomes, vectors: Genomes) -> float:
        (groups, kept), mechanism = self.groups(table), self.vectors.designer.mechanism(vectors)
        batches = only_kept(self.vectors.trial.for_confirming(mechanism, CONFIRMING), kept)
        return _BEYOND_CONFIRMING * self.leak.attack(batches, groups, kept, CONFIRMING).worst[0]
