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
        self._names, views = records.roles.private, records.secret_views
        # Each view of a column is judged by itself, so that none can drown another.
        firsts = np.unique(views, return_index=True)[1]
        self._columns = records.secret_owners[firsts]
        self._secrets = [np.nan_to_num(records.secrets[:, views == view]) for view in views[firsts]]
        for place, column in enumerate(records.secret_encoder.columns):
            if column.kind == "category":
                rare = _signatures(frame[column.name], column.levels)
                self._secrets[place] = np.c_[self._secrets[place], rare]
        labels = records.labels[trial.rows]
        commonest = indicators(labels, 4)[:, 1:]
        self._base = np.c_[np.ones(len(labels)), commonest].astype(np.float32)
        classes = self._base.cumsum(axis=1).argmax(axis=1)
        codes = [column.feature.codes[trial.rows].astype(np.intp) for column in problem.columns]
        self._screened = [
            ColumnScreen(codes[place], own[trial.rows], classes)
            for place, own in zip(self._columns, self._secrets, strict=True)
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
        labels_of_views = [labels_of_values[place] for place in self._columns]
        return self._worst_views(
            [
                max(view.by_regression(labels, inputs, base), view.by_cells(labels, places))
                for view, labels in zip(self._screened, labels_of_views, strict=True)
            ]
        )

    def attack(
        self, batches: Sequence[Batch], groups: Mapping[str, Rows], kept: Flags, effort: Effort
    ) -> Findings:
        """Run every attacker with the vectors and without. `batches` hold only `kept` rows."""
        labels = [np.where(kept, groups[self._names[place]], -1) for place in self._columns]
        means = [
            pd.DataFrame(own).groupby(label).transform("mean").to_numpy()
            for label, own in zip(labels, self._secrets, strict=True)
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
        columns = self._columns[owners[is_hidden]]
        cohorts = [(groups[name], columns == i) for i, name in enumerate(self._names)]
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
        found = {
            attacker: self._worst_views(scale.leaks(before, after)).tolist()
            for attacker, after in having.errors().items()
        }
        return Findings({a: dict(zip(self._names, own, strict=True)) for a, own in found.items()})

    def side(self, groups: Mapping[str, Rows]) -> Floats:
        """All that is published beside the vectors, as numbers."""
        return np.hstack([self.labels(groups), self.others], dtype=np.float32)

    def labels(self, groups: Mapping[str, Rows]) -> Floats:
        return np.hstack([indicators(groups[name], _MOST_LABELS) for name in self._names])

    def _worst_views(self, leaks: Sequence[float]) -> Floats:
        worst = np.array(leaks[: len(self._names)])
        np.maximum.at(worst, self._columns, leaks)
        return worst


class _Scale:
    """Turns the hidden coordinates' squared errors into a leak for each view of a column."""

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
    if len(levels) <= len(common) + 1:
        return np.empty((len(codes), 0))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(levels), _SIGNATURES))
    table = np.c_[np.linspace(-1.7, 1.7, len(levels)), signs / np.sqrt(_SIGNATURES)]
    table[np.isin(levels, common)] = 0
    return table[codes]
