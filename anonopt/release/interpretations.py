"""The ways in which an attacker may take a table's cells, of which the most telling counts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from anonopt.attacks.battery import Battery, vector_columns
from anonopt.attacks.images import KnownMechanism, shown_part
from anonopt.attacks.neighbours import pairing_auc
from anonopt.attacks.scene import TRUE_SHARE
from anonopt.errors import InputError
from anonopt.hierarchy.covers import Domain, definitions
from anonopt.release.release import Release
from anonopt.release.undoing.linear import rescaled_columns, unmixed_columns
from anonopt.release.undoing.margins import tightened_columns
from anonopt.release.undoing.recodings import renamed_columns, undone_columns
from anonopt.release.undoing.remnants import remnants, unowned_remnants
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Rows

#: The recipe's attack knows less of what labels mean, so it is taken only if it gains this much.
_CLEAR_GAIN = 0.01
#: Twins are tried on so many rows, and must show this much more than the attacks did.
_LEAST_TWINNED, _MOST_TWINNED, _CLEAR_GAP = 50, 10_000, 0.05
#: A plug-in is run on so many halves of the members, to see which ends of its intervals recur.
_HALVES = 6


@dataclass(frozen=True)
class Interpretations:
    """
    table:      the release's own as text, with a column for each of `read`
    known:      the columns that the attacker knows of a person; `following` are worked out
    read:       made-up columns for the exact values that the attacker reads off a row
    given:      the columns of the people that a plug-in is given
    """

    release: Release
    table: pd.DataFrame
    members: pd.DataFrame
    others: pd.DataFrame
    known: Sequence[str]
    following: Sequence[str]
    read: Sequence[str]
    secrets: Sequence[str]
    given: Sequence[str]
    mechanism: KnownMechanism | None
    schema: Schema
    people: Rows
    links: Mapping[str, Rows]
    seed: int

    def strongest(self) -> Battery:
        best, *rest = self._by_cells()
        if rest:
            best = max(best, *rest, key=lambda own: (not any(own.blind_spots()), own.untrained_auc))
        if self.release.recipe is None:
            return best
        if (rerun := self._by_recipe()) is not None:
            # It sees past labels that cannot be read only if it gives the members those labels.
            is_trusted = not any(best.blind_spots()) or rerun.scene.covered_share >= TRUE_SHARE
            if is_trusted and rerun.untrained_auc > best.untrained_auc + _CLEAR_GAIN:
                best = rerun
        if best.scene.covered_share < TRUE_SHARE or {*self.table} - {*self.members}:
            self._refuse_hidden_copies(best.untrained_auc)
        return best

    def _refuse_hidden_copies(self, found: float) -> None:
        """Nobody can foresee every recoding, but any that keeps people apart keeps twins together.

        So a plug-in is given some people twice, and as many rows of different people.
        """
        rows = min(len(self.table), len(self.members), _MOST_TWINNED) // 2 * 2
        twins, strangers = (
            self._cells_of(self.members.iloc[np.arange(rows) // step]) for step in (2, 1)
        )
        if twins.empty or min(len(twins), len(strangers)) < _LEAST_TWINNED:
            return
        # Members who have no row are told no better than by chance.
        share = min(len(self.table) / len(self.members), 1)
        auc = pairing_auc(twins, strangers)
        if 0.5 + share * (auc.low - 0.5) > found + _CLEAR_GAP:
            raise InputError(
                "The rows keep people apart, under a recoding that attackers could not undo. "
                f"Whoever can may tell members with an AUC of {0.5 + share * (auc.value - 0.5):.2f}"
                ". Publish bands, or add noise to each row."
            )

    def _battery(self, table: pd.DataFrame, **changed: Any) -> Battery:
        usual: dict[str, Any] = {
            "members": self.members,
            "others": self.others,
            "qi": [*self.known, *self.read],
            "sensitive": [name for name in self.secrets if name not in self.known],
            "hierarchies": definitions(self.release.hierarchies),
            "mechanism": self.mechanism,
            "schema": self.schema,
            "people": self.people,
            "following": [*self.following, *self.read],
            "links": self.links,
            "seed": self.seed,
        }
        return Battery(table, **usual | changed)

    def _by_cells(self) -> Iterator[Battery]:
        """With recodings undone; as written, in which heavy noise may tell more; and bared."""
        table, mechanism, undone = self.table, self.mechanism, {}
        counts = self.release.measures.get("generalization", self.release.measures)
        # Our own labels, means and medians say what they mean.
        if not self.release.artificial and "column_loss" not in counts:
            vectors = vector_columns(table[[]] if mechanism else table, self.members.columns)
            renamed = renamed_columns(vectors, self.members, self.known, self.schema)
            named = table.assign(**{name: table[new] for name, new in renamed.items()})
            names, words = {*self.known, *self.secrets}, definitions(self.release.hierarchies)
            undone = {name: named[name].astype(str) for name in renamed}
            undone |= undone_columns(named, self.members, sorted(names), self.schema, words)
            plain = table.assign(**undone).drop(columns=[*renamed.values()])
            if undone:
                yield self._battery(plain)
            if unmixed := unmixed_columns(named, self.members, sorted(names), self.schema):
                yield self._battery(plain.assign(**unmixed))
            remade = cache(self._cells_of_halves)
            if tightened := tightened_columns(table, self.members, self.known, self.schema, remade):
                yield self._battery(plain.assign(**tightened))
            yield from self._by_remnants()
        if self.release.artificial and self.release.recipe is not None:
            for rescaled in rescaled_columns(table, self.members, self.known, self.schema):
                yield self._battery(table.assign(**rescaled))
            yield from self._by_remnants()
        yield self._battery(table)
        is_exact = mechanism is not None and {*mechanism.columns} <= {*self.known}
        if not (self.release.artificial or is_exact) and (bared := self._bared_vectors()):
            yield self._battery(table.assign(**undone, **bared), mechanism=None)

    def _by_remnants(self) -> Iterator[Battery]:
        """By what the noise left alone: beside the noisy columns, and without them."""
        table, count, noisy = self.table, len(self.members), set()
        people = pd.concat([self.members, self.others], ignore_index=True)
        if self.release.artificial:
            found = unowned_remnants(table, people, count, self.known, self.schema)
        else:
            found = remnants(table, people, self.known, self.schema)
        for place, (sources, shown, true) in enumerate(found, 1):
            name = f"remnant {place} of {' and '.join(sources)}"
            ours, theirs = (
                [f"{value:.9f}" if np.isfinite(value) else "" for value in own.round(9) + 0.0]
                for own in (shown, true)
            )
            table, people = table.assign(**{name: ours}), people.assign(**{name: theirs})
            noisy |= {*sources}
        qi = [*self.known, *self.read, *(name for name in table if name not in self.table)]
        for left_out in ([], sorted(noisy)) if noisy else ():
            yield self._battery(
                table.drop(columns=left_out), members=people[:count], others=people[count:], qi=qi
            )

    def _bared_vectors(self) -> dict[str, pd.Series]:
        """The vectors, less what the other published columns put into them, if that is much."""
        table, members = self.table, self.members
        vectors = vector_columns(table, members.columns).dropna(axis=1)
        if vectors.empty:
            return {}
        shown = [name for name in table if name in members and name not in self.known]
        theirs, beside = (
            [Domain(name, cells[name], self.schema.get(name, UNKNOWN)) for name in names]
            for cells, names in ((members.iloc[table.index], self.known), (table, shown))
        )
        rows, rng = np.arange(len(table)), np.random.default_rng(self.seed)
        part = shown_part(theirs, beside, rows, vectors.to_numpy(), rng)
        return {} if part is None else {name: (vectors - part)[name] for name in vectors}

    def _cells_of(self, people: pd.DataFrame) -> pd.DataFrame:
        """What a plug-in's code makes of what is known of these people, by their places."""
        assert self.release.recipe is not None
        people = people[[name for name in people if name in self.given]].reset_index(drop=True)
        # What the attacker neither knows nor sees is somebody else's, and so works as noise.
        lots, seen = np.random.default_rng(self.seed).permutation(len(people)), [*self.table]
        unknown = {n: people[n].array.take(lots) for n in people if n not in (*self.known, *seen)}
        made = self.release.recipe(people.assign(**unknown))
        return made[[n for n in made if n in seen and (n in self.known or n not in self.members)]]

    def _cells_of_halves(self) -> list[pd.DataFrame]:
        count, rng, found = len(self.members), np.random.default_rng(self.seed), []
        for _ in range(_HALVES if self.release.recipe else 0):
            half = rng.permutation(count)[: count // 2]
            if len(made := self._cells_of(self.members.iloc[half])):
                found.append(made.set_axis(half[made.index]))
        return found

    def _by_recipe(self) -> Battery | None:
        """With each person's values replaced by the cells that a plug-in's code gives them."""
        members, others = self.members, self.others
        if (made := self._cells_of(pd.concat([members, others]))).empty:
            return None
        made = made.astype(str).reindex(range(len(members) + len(others)), fill_value="")
        return self._battery(
            self.table,
            members=members.assign(**made[: len(members)].to_dict("list")),
            others=others.assign(**made[len(members) :].to_dict("list")),
            qi=list(dict.fromkeys([*self.known, *self.read, *made])),
            hierarchies={},
            mechanism=None,
            schema={name: own for name, own in self.schema.items() if name not in made},
        )
