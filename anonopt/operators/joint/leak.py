"""What projected columns give back of the quasi-identifiers that generalization hid.

A quasi-identifier's added leak is the share of an attacker's squared error that the vectors remove,
for an attacker who has every other published column. A plain gain in R² would not do: ages in
five-year bands already have an R² of 0.99, so giving back the exact age would add almost nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from anonopt.attacks.attackers import Attack, Effort, Sample, squared_errors
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.joint.effects import Effects
from anonopt.operators.joint.screen import CELLS, LEAST_HIDDEN, Codes, ColumnScreen
from anonopt.operators.projection.encoding import Encoder, categories, fit_column
from anonopt.operators.projection.leak import Leaks, luck_of_the_worst, share
from anonopt.operators.projection.records import indicators
from anonopt.operators.projection.screen import bends, cells, whitened
from anonopt.operators.projection.trial import Batch, Trial, samples
from anonopt.tables.distinct import number_rows
from anonopt.tables.vectors import Flags, Floats, Rows

_MOST_LABELS, _MOST_BENDS, _MOST_USUAL = 16, 6, 4
_SIGNATURES, _MOST_PAIRED = 4, 16


class AddedLeak:
    """`groups` maps each quasi-identifier to a code for each row's label."""

    def __init__(self, trial: Trial, problem: Problem, limit: float) -> None:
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
        widths = np.array([own.shape[1] for own in self._secrets])
        self._luck = luck_of_the_worst(widths, len(trial.rows) - trial.fit_count, limit)
        self._screened = [
            ColumnScreen(codes[place], own[trial.rows], classes, luck)
            for place, own, luck in zip(self._columns, self._secrets, self._luck, strict=True)
        ]
        fitted = [
            fit_column(name, frame[name], records.split.fit, problem.schema[name], strict=False)
            for name in others
        ]
        #: The published columns that are neither generalized nor projected.
        self.others = Encoder(fitted).encode(frame) if fitted else np.empty((len(frame), 0))
        self._other_codes = {name: problem.features[name].codes.astype(np.intp) for name in others}
        # A number may be the code of a category.
        self._many_valued = [own.name for own in fitted if own.kind != "category" or own.other]
        kept = [
            own[trial.rows] for name, own in self._other_codes.items() if name != problem.target
        ]
        everyone = np.ones(len(labels), dtype=bool)
        usual = Effects(kept, self._base[:, 1:], everyone, trial.seed).foretold(trial.features)
        self._base = np.hstack([self._base, usual[:, :_MOST_USUAL]])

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
    ) -> Leaks:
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
            return Leaks({"no attacker": dict.fromkeys(self._names, 0.0)})
        side = np.hstack([self.side(groups), *(own for own in means if own.shape[1] == 1)])
        hidden, test = hidden[:, is_hidden], batches[2].rows
        scale = _Scale(owners, is_hidden, np.hstack(self._secrets)[test].var(axis=0) * len(test))

        seen, blind = self._informed(samples(batches, side.__getitem__, hidden), groups)
        columns = self._columns[owners[is_hidden]]
        cohorts = [(groups[name], columns == i) for i, name in enumerate(self._names)]
        without, having = (
            Attack(own, self._trial.records.features, cohorts, effort, self._trial.seed)
            for own in (blind, seen)
        )
        before = without.tuning_errors()
        gains = (before - having.tuning_errors()) / scale.weights(
            before, len(batches[1].rows) / len(test)
        )
        for attack in (without, having):
            attack.grow_trees(np.argsort(-gains)[: effort.trees])
        before = np.min([*without.errors().values(), squared_errors(hidden[test], 0.0)], axis=0)
        # Only while confirming are the attackers tuned on the rows that score them.
        luck = self._luck * (batches[1] is batches[2])
        found = {
            attacker: self._worst_views(scale.leaks(before, after, luck)).tolist()
            for attacker, after in having.errors().items()
        }
        return Leaks({a: dict(zip(self._names, own, strict=True)) for a, own in found.items()})

    def _informed(
        self, seen: list[Sample], groups: Mapping[str, Rows]
    ) -> tuple[list[Sample], list[Sample]]:
        """The samples with what the many-valued columns foretell: with the vectors, and without."""
        distinct = list(dict.fromkeys(seen))
        rows, vectors, side, secrets = (
            np.concatenate([getattr(sample, part) for sample in distinct])
            for part in ("rows", "vectors", "side", "secrets")
        )
        rows, firsts, owners = np.unique(rows, return_index=True, return_inverse=True)
        (singles, wholes, pairs), plain = self._factors(groups, rows), side[firsts]
        # Anyone can average the published vectors, but the secrets only of the rows to train on.
        everyone, training = np.ones(len(rows), dtype=bool), np.isin(rows, seen[0].rows)
        of_vectors = Effects(singles, plain, everyone, self._trial.seed)
        taken = of_vectors.add_strongest(wholes + pairs, vectors[firsts])
        of_secrets = Effects(singles + taken + wholes, plain, training, self._trial.seed)
        foretold = of_secrets.foretold(secrets[firsts])
        side = np.c_[side, (foretold / np.maximum(foretold.std(axis=0), 1e-9))[owners]]
        ends = np.cumsum([len(sample.rows) for sample in distinct])[:-1]
        surprises = np.split(of_vectors.surprises(vectors, firsts, owners), ends)
        having, blind = {}, {}
        for sample, own, left in zip(distinct, np.split(side, ends), surprises, strict=True):
            having[sample] = replace(sample, side=np.c_[own, left])
            blind[sample] = replace(sample.blind(), side=own)
        return [having[sample] for sample in seen], [blind[sample] for sample in seen]

    def _factors(
        self, groups: Mapping[str, Rows], rows: Rows
    ) -> tuple[list[Rows], list[Rows], list[Rows]]:
        """The columns that lack an input for each value; the class, and it with the kept columns;
        and pairs of columns."""
        labels = [groups[name][rows] for name in self._names]
        others = {name: codes[rows] for name, codes in self._other_codes.items()}
        singles = [own for own in labels if _kinds(own) > _MOST_LABELS]
        singles += [others[name] for name in self._many_valued]
        kept = [own for own in others.values() if _kinds(own) <= len(rows) // 4]
        wholes = [labels] * (len(labels) > 1) + [labels + kept] * bool(kept)
        paired = sorted((own for own in labels + kept if _kinds(own) > 1), key=_kinds)
        return (
            singles,
            [number_rows(columns, len(rows)) for columns in wholes],
            [number_rows(pair, len(rows)) for pair in combinations(paired[:_MOST_PAIRED], 2)],
        )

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

    def leaks(self, before: Floats, after: Floats, luck: Floats) -> list[float]:
        leaks = self._by_column((before - after) / self.weights(before))
        # One value of a category may be given back whole while the column as a whole is not.
        np.maximum.at(leaks, self._owners, share(before - after, self._totals) - luck[self._owners])
        return np.minimum(leaks, 1.0).tolist()

    def _by_column(self, values: Floats) -> Floats:
        return np.bincount(self._owners, values, len(self._least))


def _kinds(codes: Rows) -> int:
    return len(pd.unique(codes))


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
