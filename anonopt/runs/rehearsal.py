"""A run has no outsiders of its own, so it releases some people and attacks with the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anonopt.attacks.battery import LEAST_PEOPLE, Battery
from anonopt.attacks.findings import Attacks
from anonopt.engine.method import Method
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError, RequirementError
from anonopt.options.groups import SearchOptions
from anonopt.release.adversary import Adversary
from anonopt.release.attacked import assumed, people_by
from anonopt.release.rehearsed import Rehearsal
from anonopt.release.release import Release
from anonopt.tables.dataset import Dataset
from anonopt.tables.vectors import Flags, Floats, Rows

#: A larger table is rehearsed on this many of its rows.
MOST_ROWS = 150_000
#: With fewer evaluations a search may never come to refine its plan, and so seem to leak less.
_FEWEST = 100
#: Look-alikes are easier to tell than real others, and more rows widen the gap by about this share.
_UNLIKENESS = 0.1
#: A release is finer than its rehearsal if it has this many times the labels to a row.
_FINER = 1.2

#: A release, and the rows of the table from which it was made.
Made = tuple[Release, Flags]


@dataclass(frozen=True)
class Stage:
    """A job, and what it takes to try it on a part of its table."""

    method: Method[Any]
    options: Any
    data: Dataset
    tuner: Tuner

    def lots(self, rng: np.random.Generator) -> Floats:
        """For each row, its person's place from 0 to 1 in a random order."""
        count = self.people.max(initial=0) + 1
        return (rng.permutation(count) / count)[self.people]

    @cached_property
    def people(self) -> Rows:
        return people_by(self.data.frame, *self._adversary.ids)

    @cached_property
    def _adversary(self) -> Adversary:
        return Adversary(self.data, getattr(self.options, "seed", 0))

    @cached_property
    def _lots(self) -> Floats:
        seed = getattr(self.options, "seed", 0)
        return self.lots(np.random.default_rng(seed)) * max(self.data.rows / MOST_ROWS, 1)

    def split(self, fold: int, folds: int) -> tuple[Flags, Flags]:
        """The members' rows and the others'."""
        is_used, is_other = self._lots < 1, (self._lots * folds).astype(int) == fold
        return is_used & ~is_other, is_other

    def part(self, rows: Flags) -> Dataset:
        return replace(self.data, frame=self.data.frame[rows].reset_index(drop=True))

    def solve(
        self, rows: Flags, effort: float, changed: Mapping[str, Any] | None = None
    ) -> Release:
        """A release of these rows that nobody will see, for this share of the run's time."""
        if not rows.any():
            raise InputError("The table has too few people to leave some of them out.")
        options = self.budgeted(effort, changed or {}, rows.mean())
        search = options if isinstance(options, SearchOptions) else SearchOptions()
        tuner = Tuner(search, display=self.tuner.display, stop=self.tuner.stop)
        release = (
            None if tuner.stop.is_set() else self.method.solve(options, self.part(rows), tuner)
        )
        if release is None or tuner.stop.is_set():
            raise RequirementError("The run was stopped before its rehearsal had ended.")
        return release

    def budgeted(self, effort: float, changed: Mapping[str, Any], rows: float = 1.0) -> Any:
        """The options with a share of the budget. An evaluation costs less on a share of `rows`."""
        budget: dict[str, Any] = {}
        if time := getattr(self.options, "time", None):
            budget["time"] = time * effort
        if evaluations := getattr(self.options, "evaluations", None):
            budget["evaluations"] = min(max(int(evaluations * effort / rows), _FEWEST), evaluations)
        return self.options.model_copy(update={**budget, **changed})

    def attack(self, release: Release, made_from: Flags, members: Flags, others: Flags) -> Battery:
        """On the members' rows alone of a release that was made from the rows `made_from`."""
        table = release.table
        assert table is not None
        if not release.artificial:
            owners = np.flatnonzero(made_from)[table.index]
            places = (np.cumsum(members) - 1)[owners]
            table = table.set_axis(places)[members[owners]]
        insiders, outsiders = self.part(members).frame, self.data.frame[others]
        return self._battery(replace(release, table=table), insiders, outsiders)

    def _battery(self, release: Release, members: pd.DataFrame, others: pd.DataFrame) -> Battery:
        everyone = pd.concat([members, others], ignore_index=True)
        mechanism = self.method.mechanism(release.plan, everyone)
        return self._adversary.battery(release, members, others, mechanism)

    def rehearsed(self, release: Release) -> Attacks:
        """The attacks on a release like this one, of half of the people."""
        if self.data.merging:
            raise InputError("The table was streamed; --attack brings it into memory.")
        everyone = np.ones(self.data.rows, dtype=bool)
        if self.method.sends_rows_alone(self.options):
            # Leaving rows out costs no search here, so the rehearsal can be nearer full size.
            return self.attack(release, everyone, *self.split(0, 4)).run()
        trial, found = self.halved()
        drift = self.drift([trial], found.membership_auc, (release, everyone))
        return found.with_membership(
            found.membership.auc.raised(drift), found.membership.true_positives
        )

    def halved(self) -> tuple[Made, Attacks]:
        """A release of half of the people, and the attacks on it with the other half."""
        members, others = self.split(0, 2)
        trial = self.solve(members, 0.4)
        return (trial, members), self.attack(trial, members, members, others).run()

    def drift(self, rehearsed: Sequence[Made], auc: float, real: Made) -> float:
        """How much greater the real release's AUC seems to be than `auc`, that of its rehearsals.

        More rows may just fill classes of k that fewer do not, and a longer search finds them.
        """
        by_labels = self.drift_of_labels(self.lookalike_auc(rehearsed), auc, real)
        return max(by_labels, self.drift_of_part(self.labels_per_row(rehearsed), auc, *real))

    def labels_per_row(self, made: Sequence[Made]) -> dict[str, float]:
        each = pd.DataFrame([self._adversary.labels_per_row(release) for release, _ in made])
        return {str(name): float(own) for name, own in each.mean().items()}

    def lookalike_auc(self, made: Sequence[Made]) -> float:
        against = self._adversary.against_lookalikes
        return float(np.mean([against(release, self.part(rows).frame) for release, rows in made]))

    def drift_of_labels(self, then: float, auc: float, real: Made) -> float:
        """`then` is the rehearsals' AUC against look-alikes, and `auc` that against real others."""
        return max(self.lookalike_auc([real]) - then - _UNLIKENESS * max(then - auc, 0.0), 0.0)

    def drift_of_part(
        self, then: Mapping[str, float], auc: float, release: Release, made_from: Flags
    ) -> float:
        """Attack the real release less a quarter of its people, where look-alikes fall short.

        They have one row each, yet a finer label can make linked rows unique together. And they
        hold each value as often as the members do, so they miss what a column's counts tell once
        it has more `labels_per_row` than it had `then`. Only a clear gap counts.
        """
        now = self._adversary.labels_per_row(release)
        is_finer = any(own > _FINER * then.get(name, 1.0) for name, own in now.items())
        if release.artificial or not (is_finer or self.people.max() + 1 < self.data.rows):
            return 0.0
        sides = [own & made_from for own in self.split(0, 4)]
        if min(len(np.unique(self.people[own])) for own in sides) < LEAST_PEOPLE:
            return 0.0
        battery = self.attack(release, made_from, *sides)
        if not (is_finer or battery.links) or battery.membership.auc.low <= auc:
            return 0.0
        return battery.membership.auc.value - auc

    @property
    def assumption(self) -> str | None:
        return assumed(self.data, self.method.beyond_attacks())

    def deduced(self, release: Release, rehearsed: int | None) -> int | None:
        """The records that the release itself spells out. None unless its labels are known to be
        tight, for the ends of any wide label are held by somebody in a large class."""
        if rehearsed is None or not (rehearsed or release.has_tight_labels):
            return None
        everyone = self.data.frame  # With no others, a recipe has nobody to be tried on.
        return self._battery(replace(release, recipe=None), everyone, everyone).sure_records


def with_rehearsal(stage: Stage, release: Release) -> Release:
    def rehearse() -> Rehearsal:
        found = stage.rehearsed(release)
        return Rehearsal.of(found, stage.assumption, stage.deduced(release, found.records_deduced))

    return Rehearsal.attempted(rehearse).added_to(release)
