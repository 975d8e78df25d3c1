"""What projected columns give back of the quasi-identifiers that generalization hid.

A quasi-identifier's added leak is the share of an attacker's squared error that the vectors remove,
for an attacker who has every other published column. A plain gain in R² would not do: ages in
five-year bands already have an R² of 0.99, so giving back the exact age would add almost nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from anonopt.operators.generalization.problem import Problem
from anonopt.operators.joint_screen import CELLS, LEAST_HIDDEN, Codes, ColumnScreen
from anonopt.operators.projection.attackers import Attack, Effort, squared_errors
from anonopt.operators.projection.encoding import Encoder, categories, fit_column
from anonopt.operators.projection.leak import Findings, share
from anonopt.operators.projection.mechanism import Flags, Floats, Rows
from anonopt.operators.projection.records import indicators
from anonopt.operators.projection.screen import bends, cells, whitened
from anonopt.operators.projection.trial import Batch, Trial, samples

_MOST_LABELS, _MOST_BENDS = 16, 6
_SIGNATURES = 4


class AddedLeak:
    """`groups` maps each quasi-identifier to a code for each row's label."""

    def __init__(self, trial: Trial, problem: Problem) -> None:
        records, frame, self._trial = trial.records, problem.frame, trial
        others = [name for name in problem.published if name not in problem.qi]
        self._names, encoder = records.roles.private, records.secret_encoder
        self._secrets = []
        for place, column in enumerate(encoder.columns):
            own = np.nan_to_num(records.secrets[:, encoder.owners == place])
            self._secrets.append(
                np.c_[own, _signatures(frame[column.name], column.levels)] if column.other else own
            )
        labels = records.labels[trial.rows]
        commonest = indicators(labels, 4)[:, 1:]
        self._base = np.c_[np.ones(len(labels)), commonest].astype(np.float32)
        classes = self._base.cumsum(axis=1).argmax(axis=1)
        self._screened = [
            ColumnScreen(column.feature.codes[trial.rows].astype(np.intp), own[trial.rows], classes)
            for column, own in zip(problem.columns, self._secrets, strict=True)
        ]
        fitted = [
            fit_column(name, frame[name], records.split.fit, problem.date_format, strict=False)
            for name in others
        ]
        #: The published columns that are neither generalized nor projected.
        self.others = Encoder(fitted).encode(frame) if fitted else np.empty((len(frame), 0))

    def screen(self, batch: Batch, labels_of_values: Sequence[Codes]) -> Floats:
        """The cheap estimate for each quasi-identifier, given the label of each of its codes."""
        white, trial = whitened(batch.sent.vectors), self._trial
        inputs = np.hstack(
            [self._base, white, bends(white, white[:, :0], trial.features, trial.seed, _MOST_BENDS)]
        )
        base, places = self._base.shape[1], cells(white, CELLS)
        return np.array(
            [
                max(column.by_regression(labels, inputs, base), column.by_cells(labels, places))
                for column, labels in zip(self._screened, labels_of_values, strict=True)
            ]
        )

    def attack(
        self, batches: Sequence[Batch], groups: Mapping[str, Rows], kept: Flags, effort: Effort
    ) -> Findings:
        """Run every attacker with the vectors and without. `batches` hold only `kept` rows."""
        means = [
            pd.DataFrame(own).groupby(np.where(kept, groups[name], -1)).transform("mean").to_numpy()
            for name, own in zip(self._names, self._secrets, strict=True)
        ]
        hidden = np.hstack(self._secrets) - np.hstack(means)
        owners = np.repeat(np.arange(len(means)), [own.shape[1] for own in means])
        is_hidden = np.abs(hidden[kept]).max(axis=0) > 1e-9
        if not is_hidden.any():
            return Findings({"no attacker": dict.fromkeys(self._names, 0.0)})
        side = np.hstack([self.side(groups), *(own for own in means if own.shape[1] == 1)])
        hidden, test = hidden[:, is_hidden], batches[2].rows
        scale = _Scale(owners, is_hidden, np.hstack(self._secrets)[test].var(axis=0) * len(test))

        seen = samples(batches, side.__getitem__, hidden)
        blind = {sample: sample.blind() for sample in seen}
        cohorts = [(groups[name], owners[is_hidden] == i) for i, name in enumerate(self._names)]
        without, having = (
            Attack(own, self._trial.records.features, cohorts, effort, self._trial.seed)
            for own in ([blind[sample] for sample in seen], seen)
        )
        before = without.tuning_errors()
        gains = (before - having.tuning_errors()) / scale.weights(
            before, len(batches[1].rows) / len(test)
        )
        for attack in (without, having):
            attack.grow_trees(np.argsort(-gains)[: effort.trees])
        before = np.min([*without.errors().values(), squared_errors(hidden[test], 0.0)], axis=0)
        return Findings(
            {
                attacker: dict(zip(self._names, scale.leaks(before, after), strict=True))
                for attacker, after in having.errors().items()
            }
        )

    def side(self, groups: Mapping[str, Rows]) -> Floats:
        """All that is published beside the vectors, as numbers."""
        return np.hstack([self.labels(groups), self.others], dtype=np.float32)

    def labels(self, groups: Mapping[str, Rows]) -> Floats:
        return np.hstack([indicators(groups[name], _MOST_LABELS) for name in self._names])


class _Scale:
    """Turns the hidden coordinates' squared errors into a leak for each column."""

    def __init__(self, owners: Rows, is_hidden: Flags, totals: Floats) -> None:
        self._least = LEAST_HIDDEN * np.bincount(owners, totals) + 1e-12
        self._owners, self._totals = owners[is_hidden], totals[is_hidden]

    def weights(self, errors: Floats, size: float = 1.0) -> Floats:
        return np.maximum(self._by_column(errors), size * self._least)[self._owners]

    def leaks(self, before: Floats, after: Floats) -> list[float]:
        leaks = self._by_column((before - after) / self.weights(before))
        # One value of a category may be given back whole while the column as a whole is not.
        np.maximum.at(leaks, self._owners, share(before - after, self._totals))
        return np.minimum(leaks, 1.0).tolist()

    def _by_column(self, values: Floats) -> Floats:
        return np.bincount(self._owners, values, len(self._least))


def only_kept(batches: Sequence[Batch], kept: Flags) -> tuple[Batch, Batch, Batch]:
    """The batches without the rows that generalization suppresses."""
    train, tune, test = (
        replace(batch, rows=batch.rows[kept[batch.rows]], sent=batch.sent[kept[batch.rows]])
        for batch in batches
    )
    return train, test if batches[1] is batches[2] else tune, test


def _signatures(values: pd.Series, common: Sequence[str]) -> Floats:
    """Stand-ins for values too rare for a coordinate each, such as ZIP codes: their place in the
    order, and random signs, which can be guessed only as well as the value itself."""
    codes, levels = categories(values)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(levels), _SIGNATURES))
    table = np.c_[np.linspace(-1.7, 1.7, len(levels)), signs / np.sqrt(_SIGNATURES)]
    table[np.isin(levels, common)] = 0
    return table[codes]
