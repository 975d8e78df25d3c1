"""Dry runs of a mechanism, with noise that is the same for every plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from anonopt.attacks.attackers import REPORTING, Effort, Sample
from anonopt.operators.projection.floors import MOST_WITHHELD, Mode, Sent, send
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.records import Records
from anonopt.tables.vectors import Floats, Rows

_FIT_ROWS, _VALIDATION_ROWS = 5000, 5000
_MOST_COPIES = 3
# With more validation rows than this, the last attackers train on half of them.
_PLENTY = 4000
LEAST_RELEASED = 20


@dataclass(frozen=True, eq=False)
class Batch:
    """Records as they were sent, with their rows in the table."""

    rows: Rows
    sent: Sent

    @property
    def released(self) -> Rows:
        return self.rows[self.sent.released]


def samples(
    batches: Sequence[Batch], side: Callable[[Rows], Floats], secrets: Floats
) -> list[Sample]:
    """What attackers get of each batch. A batch that is given twice gives one sample twice."""
    made = {
        batch: Sample(
            batch.released, batch.sent.visible(), side(batch.released), secrets[batch.released]
        )
        for batch in dict.fromkeys(batches)
    }
    return [made[batch] for batch in batches]


class Trial:
    """`rows` are the fit rows and then the validation rows that guide the search."""

    def __init__(self, records: Records, mode: Mode, seed: int) -> None:
        self.records, self.mode, self.seed = records, mode, seed
        fit, validation = records.split.fit[:_FIT_ROWS], records.split.validation[:_VALIDATION_ROWS]
        self.rows, self.fit_count = np.concatenate([fit, validation]), len(fit)
        self.features, floors = records.features[self.rows], records.floors.values
        # A higher floor sends a longer prefix. An average would hide what its few agents give away,
        # so every record is tried at the highest.
        self._floors = np.full_like(floors, floors.max()) if mode == "prefix" else floors
        draws = records.features.shape[1] + int(records.is_private.sum())
        self._normals = np.random.default_rng([seed, 0]).standard_normal((len(self.rows), draws))

    def at_own_floors(self) -> Trial:
        """This very trial, unless it holds some agents to a higher floor than their own."""
        if np.array_equal(self._floors, self.records.floors.values):
            return self
        own = copy(self)
        own._floors = self.records.floors.values
        return own

    def quick(self, mechanism: Mechanism) -> Batch:
        return self._send(mechanism, self.rows, self.features, self._normals)

    def simulate(self, mechanism: Mechanism, rows: Rows, draw: int) -> Batch:
        rng = np.random.default_rng([self.seed, draw])
        normals = rng.standard_normal((len(rows), mechanism.draws))
        return self._send(mechanism, rows, self.records.features[rows], normals)

    def for_confirming(self, mechanism: Mechanism, effort: Effort) -> tuple[Batch, Batch, Batch]:
        """Rows to train, tune and test on. The last two are the same, which favours attackers."""
        split = self.records.split
        held = self.simulate(mechanism, split.validation[: effort.scored_rows], 1)
        return self._training(mechanism, split.fit, effort), held, held

    def for_reporting(self, mechanism: Mechanism, sent: Sent) -> tuple[Batch, Batch, Batch]:
        """The test rows are taken from `sent`, the very vectors that are to be published."""
        split, most = self.records.split, REPORTING.scored_rows
        halves = len(split.validation) > _PLENTY and 0.25 < split.spare.mean() < 0.75
        spare = split.spare & halves
        train = np.concatenate([split.fit, split.validation[spare]])
        return (
            self._training(mechanism, train, REPORTING),
            self.simulate(mechanism, split.validation[~spare][:most], 3),
            Batch(split.test[:most], sent[split.test[:most]]),
        )

    def utility_shortfall(self, batch: Batch) -> float:
        """How far a plan is from its floors, with room for what unseen rows may bring."""
        if self.mode == "mean":
            return self.records.floors.expected_shortfall(batch.rows, batch.sent.cosine)
        room = 1.5 / np.sqrt(len(self.records.split.test))
        return max(1 - batch.sent.released.mean() - (MOST_WITHHELD - room), 0.0)

    def _training(self, mechanism: Mechanism, rows: Rows, effort: Effort) -> Batch:
        """An attacker who knows the mechanism can add noise to a record as often as it likes."""
        copies = _MOST_COPIES if mechanism.draws else 1
        return self.simulate(mechanism, np.tile(rows, copies)[: effort.rows], 2)

    def _send(self, mechanism: Mechanism, rows: Rows, features: Floats, normals: Floats) -> Batch:
        vectors = mechanism.clean(features)
        if mechanism.draws:
            vectors += mechanism.noise(normals)
        return Batch(rows, send(mechanism, self.mode, features, self._floors[rows], vectors))
