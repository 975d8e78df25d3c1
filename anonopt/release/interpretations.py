"""The ways in which an attacker may take a table's cells, of which the most telling counts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from anonopt.attacks.battery import Battery, vector_columns
from anonopt.attacks.images import KnownMechanism, shown_part
from anonopt.attacks.scene import TRUE_SHARE
from anonopt.hierarchy.covers import Domain, definitions
from anonopt.release.recodings import (
    renamed_columns,
    rescaled_columns,
    undone_columns,
    unmixed_columns,
)
from anonopt.release.release import Release
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Rows

#: The recipe's attack knows less of what labels mean, so it is taken only if it gains this much.
_CLEAR_GAIN = 0.01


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
        if (rerun := self._by_recipe()) is None:
            return best
        # It sees past labels that cannot be read only if it gives the members those very labels.
        if any(best.blind_spots()) and rerun.scene.covered_share < TRUE_SHARE:
            return best
        return rerun if rerun.untrained_auc > best.untrained_auc + _CLEAR_GAIN else best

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
        if self.release.artificial and self.release.recipe is not None:
            for rescaled in rescaled_columns(table, self.members, self.known, self.schema):
                yield self._battery(table.assign(**rescaled))
        yield self._battery(table)
        is_exact = mechanism is not None and {*mechanism.columns} <= {*self.known}
        if not (self.release.artificial or is_exact) and (bared := self._bared_vectors()):
            yield self._battery(table.assign(**undone, **bared), mechanism=None)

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

    def _by_recipe(self) -> Battery | None:
        """With each person's values replaced by the cells that a plug-in's code gives them."""
        if self.release.recipe is None:
            return None
        members, others, known = self.members, self.others, self.known
        names = [name for name in members if name in self.given]
        people = pd.concat([members[names], others[names]], ignore_index=True)
        # What the attacker neither knows nor sees is somebody else's, and so works as noise.
        lots = np.random.default_rng(self.seed).permutation(len(people))
        unknown = {n: people[n].array.take(lots) for n in names if n not in (*known, *self.table)}
        made = self.release.recipe(people.assign(**unknown))
        wanted = [n for n in made if n in self.table and (n in known or n not in members)]
        if not wanted:
            return None
        made = made[wanted].astype(str).reindex(people.index, fill_value="")
        return self._battery(
            self.table,
            members=members.assign(**made[: len(members)].to_dict("list")),
            others=others.assign(**made[len(members) :].to_dict("list")),
            qi=list(dict.fromkeys([*known, *self.read, *wanted])),
            hierarchies={},
            mechanism=None,
            schema={name: own for name, own in self.schema.items() if name not in wanted},
        )
