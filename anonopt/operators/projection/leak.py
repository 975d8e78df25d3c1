"""The leak: the largest held-out R² of any private column, for any of the attackers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from anonopt.attacks.attackers import CONFIRMING, NAMES, Attack, Effort, squared_errors
from anonopt.errors import RequirementError
from anonopt.operators.projection.records import Records, indicators
from anonopt.operators.projection.screen import bends, cells, unexplained, whitened
from anonopt.operators.projection.trial import LEAST_RELEASED, Batch, Trial, samples
from anonopt.tables.vectors import Floats, Rows

# The last attackers have more rows and more capacity than the search's. They find about this many
# times the nonlinear part of a leak that those found, and a little more of any leak.
_BEYOND_THE_SCREEN, _BEYOND_CONFIRMING, _STRONGER = 1.8, 1.2, 0.05
# A plan whose linear leak is this far over the bar is not worth the nonlinear screen.
_HOPELESS = 0.2
_FEW_COORDINATES, _CELLS = 8, 48


@dataclass(frozen=True)
class Leaks:
    """What each attacker learnt of each private column."""

    leaks: Mapping[str, Mapping[str, float]]

    @property
    def by_column(self) -> dict[str, float]:
        columns = next(iter(self.leaks.values()))
        return {name: max(0.0, *(own[name] for own in self.leaks.values())) for name in columns}

    @property
    def worst(self) -> tuple[float, str, str]:
        """The leak, its column and its attacker."""
        leak, column, attacker = max(
            (leak, column, name) for name, own in self.leaks.items() for column, leak in own.items()
        )
        return max(leak, 0.0), column, attacker

    def to_json(self) -> dict[str, object]:
        leak, column, attacker = self.worst
        return {
            "leak": leak,
            "leak_column": column,
            "leak_attacker": attacker,
            "leak_by_column": self.by_column,
            "leak_by_attacker": {name: max(own.values()) for name, own in self.leaks.items()},
        }


def aim(limit: float, test_rows: int) -> float:
    """What to aim for, so that the test rows' figure is unlikely to pass the limit by chance."""
    return limit - min(2.5 * _standard_error(limit, test_rows) + _STRONGER * limit, limit / 2)


def margin(leak: float, agents: Rows) -> float:
    """How far above a measured leak the true one may lie, with 95% confidence.

    That is the true leak which test rows understate so much one time in twenty. `agents` has each
    test row's agent. One agent's rows may all tell the same, and an agent with many outweighs the
    others, so the rows count as Kish's effective number.
    """
    rows = len(agents) ** 2 / np.sum(np.bincount(agents) ** 2)

    def excess(true: float) -> float:
        # A held-out R² is biased low by about 1 / rows, and its longer low tail costs as much.
        return true - 1.645 * _standard_error(true, rows) - 2 * (1 - true) / rows - leak

    return float(brentq(excess, leak, 1.0)) - leak


def _standard_error(leak: float, rows: float) -> float:
    return 2 * math.sqrt(leak) * (1 - leak) / math.sqrt(rows)


def luck_of_the_worst(values: int | Rows, rows: int, limit: float) -> Floats:
    """What the most exposed of several values seems to leak in `rows` by chance alone.

    The search forgives this much, or a small table's 45 ages would stop every plan. The last
    test forgives nothing.
    """
    return np.minimum(4 * np.log(values) / rows, 0.3 * limit)


def likely_at_last(confirmed: Floats) -> Floats:
    """What the last attackers are likely to reach, given the rows of `Leak.confirm`."""
    return confirmed[0] + _BEYOND_CONFIRMING * (confirmed.max(axis=0) - confirmed[0])


def share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros_like(part), where=whole > 1e-12)


class Leak:
    """Attackers see the vector and the published label. Every result has an entry per secret."""

    def __init__(self, trial: Trial, limit: float) -> None:
        self._trial, self._records = trial, trial.records
        records, split = trial.records, trial.records.split
        self._secrets = np.nan_to_num(records.secrets[trial.rows])
        self._secrets -= self._secrets.mean(axis=0)
        self._features = trial.features.astype(np.float32)
        self._known = np.maximum(1 - np.isnan(records.secrets[trial.rows]).mean(axis=0), 0.05)
        #: What the true label gives away by itself, in the rows that the search may use.
        self.of_target = target_leak(records, np.concatenate([split.fit, split.validation]))
        #: The same less what it seems to in the trial's rows, which the screen must make up.
        self.unseen_target = self.of_target - target_leak(records, trial.rows)
        self.aim = aim(limit, len(split.test))
        # Where the label alone comes near the aim, a plan may still add what the errors of fitting
        # and of measuring do.
        n, held = records.features.shape[1], len(trial.rows) - trial.fit_count
        chance = min(2 * n / len(split.fit) + 3 * math.sqrt(2 * n) / held, 0.3 * limit)
        views = records.secret_views
        luck = luck_of_the_worst(np.bincount(views)[views], held, limit)
        self.screen_bar = np.maximum(self.aim + luck, self.of_target + chance)
        self.confirm_bar = np.minimum(self.screen_bar, limit)

    def screen(self, batch: Batch, labels: Rows) -> Floats:
        """The cheap estimate, for `Trial.quick`. `labels` are the table's, as published."""
        released = batch.sent.released
        everyone = slice(None) if released.all() else released
        secrets, features = self._secrets[everyone], self._features[everyone]
        side = _published_target(self._records, labels, batch.released)
        white, total = whitened(batch.sent.visible()), np.mean(secrets**2, axis=0)
        linear = np.hstack([white, side], dtype=np.float32)
        # The matrix was fitted to show no correlation in the fit rows, so they cannot testify.
        held = slice(released[: self._trial.fit_count].sum(), None)
        lines = unexplained(side[held], secrets[held]) - unexplained(linear[held], secrets[held])
        leaks = share(total - unexplained(side, secrets) + np.maximum(lines, 0), total)
        if (leaks - self.screen_bar).max() > _HOPELESS:
            return np.minimum(leaks / self._known + _HOPELESS, 1.0)
        curved = bends(white, side, features, self._trial.seed)
        if white.shape[1] <= _FEW_COORDINATES:
            places = cells(white, _CELLS)
            curved = np.hstack([curved, indicators(places, _CELLS)], dtype=np.float32)
        curves = unexplained(linear, secrets) - unexplained(np.hstack([linear, curved]), secrets)
        chance = math.sqrt(2 * curved.shape[1]) / len(curved)
        leaks += _BEYOND_THE_SCREEN * np.maximum(share(curves, total) - chance, 0)
        return np.minimum(leaks / self._known, 1.0)

    def confirm(self, batches: tuple[Batch, Batch, Batch], labels: Rows) -> Floats:
        """What smaller versions of the last attackers reach: a row each, the linear one first."""
        train, held, _ = batches
        turns = [batches]
        if self._records.split.is_small:
            # Tuned on so few rows and then scored on the same, they would find a leak in noise.
            agents = self._records.agents[held.rows]
            first = np.isin(agents, pd.unique(agents)[::2])
            one, other = (Batch(held.rows[half], held.sent[half]) for half in (first, ~first))
            if min(len(one.released), len(other.released)) >= LEAST_RELEASED:
                turns = [(train, one, other), (train, other, one)]
        found = [self.attack(turn, labels, CONFIRMING) for turn in turns]
        return np.mean([[leaks[name] for name in NAMES] for leaks in found], axis=0)

    def attack(
        self, batches: tuple[Batch, Batch, Batch], labels: Rows, effort: Effort
    ) -> dict[str, Floats]:
        """Each attacker's R² on the last batch."""
        records = self._records
        seen = samples(batches, partial(_published_target, records, labels), records.secrets)
        cohort, (_, tune, test) = (labels, np.ones(len(self.of_target), dtype=bool)), seen
        attack = Attack(seen, records.features, [cohort], effort, self._trial.seed)
        hidden = share(attack.tuning_errors(), squared_errors(tune.secrets, 0.0))
        attack.grow_trees(np.argsort(np.where(hidden > 0, hidden, np.inf))[: effort.trees])
        # Against the mean of all the rows: who passes a gate may itself tell something.
        total = squared_errors(test.secrets, _means(records.secrets[batches[2].rows]))
        return {name: share(total - error, total) for name, error in attack.errors().items()}


def _published_target(records: Records, labels: Rows, rows: Rows) -> Floats:
    side = np.equal.outer(labels[rows], np.arange(len(records.classes))).astype(float)
    return np.hstack([side, records.beyond_class[rows]])


def target_leak(records: Records, rows: Rows) -> Floats:
    """The R² of guessing each secret from the row's target alone."""
    leaks = np.zeros(records.secrets.shape[1])
    side = _published_target(records, records.labels, rows)
    for place, secret in enumerate(records.secrets[rows].T):
        known = ~np.isnan(secret)
        if known.sum() > 1 and (total := secret[known].var(ddof=1)) > 1e-12:
            leaks[place] = 1 - unexplained(side[known], secret[known, None])[0] / total
    return np.maximum(leaks, 0.0)


def check_target(records: Records, leaks: Floats, limit: float) -> None:
    column, leak = max(records.by_column(leaks).items(), key=lambda entry: entry[1])
    if leak > limit:
        raise RequirementError(
            f"The target {records.roles.target!r} alone gives away {column!r} with an R² of "
            f"{leak:.3f}, past the leak limit of {limit:g}. The target is published, so no "
            "projection can help. Raise --max-leak above that."
        )


def _means(secrets: Floats) -> Floats:
    return np.nansum(secrets, axis=0) / np.maximum((~np.isnan(secrets)).sum(axis=0), 1)
