"""The one attacker whom rehearsals, comparisons and a plug-in's limit all face."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import pandas as pd

from anonopt.attacks.battery import Battery, vector_columns
from anonopt.attacks.images import KnownMechanism
from anonopt.attacks.lookalikes import lookalikes
from anonopt.errors import InputError
from anonopt.hierarchy.covers import definitions
from anonopt.privacy.dependence.search import shown_name
from anonopt.privacy.surveys.households import shared_columns
from anonopt.release.attacked import (
    as_if_kept,
    both_groups,
    id_columns,
    people_by,
    read_off,
    shown_in_part,
    with_narrowed_labels,
    worked_out,
)
from anonopt.release.gate import as_written
from anonopt.release.interpretations import Interpretations
from anonopt.release.release import Release
from anonopt.tables.columns import a_few
from anonopt.tables.dataset import Dataset
from anonopt.tables.vectors import Flags, Rows


class Adversary:
    """Knows what a release protects, what follows from that, and what the published rows show.

    The rules are found once and in the whole table, so that all its parts face the same attacker.
    """

    def __init__(self, data: Dataset, seed: int = 0) -> None:
        self._data, self._seed, self._qi = data, seed, data.columns("qi")
        self.ids = id_columns(data)
        self._shown_by: dict[tuple[str, ...], dict[str, str]] = {}
        self._wider: dict[tuple[tuple[str, ...], ...], Adversary] = {}

    def battery(
        self,
        release: Release,
        members: pd.DataFrame,
        others: pd.DataFrame,
        mechanism: KnownMechanism | None = None,
    ) -> Battery:
        """Unless its rows are made up, the table's index gives their places among the members."""
        assert release.table is not None
        data, table = self._data, as_written(release.table)
        _refuse_new_text(table, members)
        # A plug-in may publish columns to which the job gave no role, and name quasi-identifiers
        # in its claims alone.
        claimed = (n for n in release.quasi_identifiers if n in data.frame)
        qi = tuple(dict.fromkeys((*self._qi, *claimed)))
        roleless = tuple(n for n in table if n in data.frame and n not in data.columns(*data.roles))
        if roleless or set(qi) != set(self._qi):
            if (qi, roleless) not in self._wider:
                kept = tuple(n for n in (*data.columns("keep"), *roleless) if n not in qi)
                wider = replace(data, roles={**data.roles, "qi": qi, "keep": kept})
                self._wider[qi, roleless] = Adversary(wider, self._seed)
            return self._wider[qi, roleless].battery(release, members, others, mechanism)
        known = self._protected(release, members, mechanism)
        read: dict[str, str] = {}
        linked: dict[str, Rows] = {}
        if release.artificial:
            table = table.reset_index(drop=True)
        else:
            counts = release.measures.get("generalization", release.measures)
            read, links = self._read_off(table), counts.get("narrowed", {}).get("links", {})
            # A date tells a value only to within a year, and a tight label must stay where it is
            # to tell what it names. Taking the values as known errs on the side of caution.
            dates = counts.get("narrowed_by_dates", {})
            # So it does where two columns share pseudonyms, since a split cuts some of those ties.
            is_exact = release.has_tight_labels or "tied_rows" in counts
            for source, names in [
                *dates.items(),
                *(links.items() if is_exact else ()),
            ]:
                read |= {shown_name(n, [source]): n for n in names if n not in read.values()}
            for link, names in links.items():
                unread = [name for name in names if name not in read.values()]
                table = with_narrowed_labels(table, members, link, unread)
            linked = self._linked(table, members, counts.get("linked_people", ()))
            in_part = {
                shown_name(name, [column]): (name, rows_of)
                for (name, column), rows_of in self._in_part.items()
                if column in table and name not in read.values()
            }
            read |= {told: name for told, (name, _) in in_part.items()}
            table, members, others = self._with_exact(read, table, members, others)
            # Only some rows show the value, but hiding it in the rest would split a tight class.
            for told, (_, rows_of) in () if release.has_tight_labels else in_part.items():
                table[told] = table[told].astype(str).where(rows_of(members)[table.index], "*")
        shown = {*table, *data.columns("project")}
        known = list(dict.fromkeys([*known, *(own for own in self._worked_out if own in shown)]))
        return Interpretations(
            release,
            table,
            members,
            others,
            known=known,
            read=[*read],
            secrets=data.columns("sensitive", "target"),
            mechanism=mechanism,
            schema={**self._seen.schema, **{name: data.schema[qi] for name, qi in read.items()}},
            people=both_groups(members, others, *self.ids),
            following=self._worked_out,
            links=linked,
            given=[*data.frame],
            seed=self._seed,
        ).strongest()

    def against_lookalikes(self, release: Release, members: pd.DataFrame) -> float:
        """The membership AUC by the labels alone, with made-up people for the others."""
        assert release.table is not None
        qi = [name for name in self._protected(release, members, None) if name in release.table]
        # A plug-in's made-up rows may be as true as labels are; those drawn under ε are not.
        if (release.artificial and self._data.under_epsilon) or not (qi := list(dict.fromkeys(qi))):
            return 0.5
        table = as_written(release.table[qi])
        return Battery(
            table.reset_index(drop=True) if release.artificial else table,
            members[qi],
            lookalikes(members[qi], self._seed),
            qi,
            hierarchies=definitions(release.hierarchies),
            schema=self._data.schema,
            seed=self._seed,
        ).untrained_auc

    def labels_per_row(self, release: Release) -> dict[str, float]:
        """How fine each protected column is and, under an empty name, the classes."""
        assert release.table is not None
        known = self._protected(release, self._data.frame, None)
        table = release.table[[name for name in release.table if name in known]]
        counts = {"": len(table.drop_duplicates()), **table.nunique(dropna=False).to_dict()}
        return {str(name): count / len(table) for name, count in counts.items() if table.size}

    def _protected(
        self, release: Release, members: pd.DataFrame, mechanism: KnownMechanism | None
    ) -> list[str]:
        """The quasi-identifiers or, where a method has none, all that it releases of a person."""
        assert release.table is not None
        data = self._data
        secret = data.columns("sensitive", "person", "agent", "pseudonyms")
        return list(
            (*release.quasi_identifiers, *self._qi)
            or (mechanism.columns if mechanism else ())
            or [name for name in members if name in release.table and name not in secret]
            or data.columns(*data.roles)
            or members
        )

    @cached_property
    def _seen(self) -> Dataset:
        return as_if_kept(self._data)

    @cached_property
    def _worked_out(self) -> list[str]:
        data = self._data
        if self._qi or not data.columns("private") or data.under_epsilon:
            return worked_out(self._seen, self._qi)
        # A projection publishes its target unchanged, and whoever knows the features may know it.
        target = data.columns("target")
        return worked_out(
            data, [n for n in data.columns("private", "keep") if n not in target], target
        )

    @cached_property
    def _in_part(self) -> dict[tuple[str, str], Callable[[pd.DataFrame], Flags]]:
        unchanged = self._data.columns("keep", "sensitive", "target")
        names = [n for n in unchanged if n in self._data.frame and n not in self._worked_out]
        return shown_in_part(self._data, self._qi, names)

    def _read_off(self, table: pd.DataFrame) -> dict[str, str]:
        """The quasi-identifiers whose exact values each row shows, by a name that says how."""
        unchanged = tuple(
            name
            for name in self._seen.columns("keep", "sensitive", "target")
            if name in table or name not in self._data.frame
        )
        if unchanged not in self._shown_by:
            found = read_off(self._seen, self._qi, unchanged, self._worked_out)
            self._shown_by[unchanged] = self._with_sizes(found)
        return dict(self._shown_by[unchanged])

    def _linked(
        self, table: pd.DataFrame, members: pd.DataFrame, personal: Iterable[str]
    ) -> dict[str, Rows]:
        """The rows that each published id links. A `personal` column, such as a record number, is
        taken to tell every two people apart."""
        ids = self._data.columns("household", "pseudonyms", "person", "agent")
        found = {name: people_by(table, name) for name in ids if name in table}
        owners = people_by(members, self._data.column("person"))[table.index]
        return dict.fromkeys(personal, owners) | found

    def _with_sizes(self, shown: Mapping[str, str]) -> dict[str, str]:
        """Whoever counts the rows of a published id has a household's size, whatever its label."""
        frame, found = self._data.frame, dict(shown)
        for link in self._data.columns("household", "pseudonyms"):
            codes = {n: pd.factorize(frame[n])[0] for n in self._qi if n not in found.values()}
            sizes = shared_columns(codes, people_by(frame, link))[1]
            found |= {shown_name(name, [link]): name for name in sizes}
        return found

    def _with_exact(
        self,
        read: Mapping[str, str],
        table: pd.DataFrame,
        members: pd.DataFrame,
        others: pd.DataFrame,
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """What can be read off a row is as good as one more column, published unchanged."""
        data = self._data
        sources = {
            name: name
            for name in self._seen.columns("keep")
            if name in self._worked_out and name not in data.columns("keep")
        } | dict(read)

        def widened(people: pd.DataFrame) -> pd.DataFrame:
            is_plain = all(source in people for source in sources.values())
            seen = people if is_plain else as_if_kept(replace(data, frame=people)).frame
            return people.assign(**{name: seen[source] for name, source in sources.items()})

        members, others = widened(members), widened(others)
        table = table.assign(**{name: members[name].array.take(table.index) for name in sources})
        return table, members, others


def _refuse_new_text(table: pd.DataFrame, members: pd.DataFrame) -> None:
    """New columns of numbers are attacked as vectors. Other new ones would go unseen, and may be a
    quasi-identifier under another name."""
    read = {*members, *vector_columns(table, members.columns)}
    if unread := [name for name in table if name not in read and table[name].nunique() > 1]:
        raise InputError(
            f"Attackers cannot read {a_few(unread)}, since the input has no such column. "
            "Publish each column under the name of the one that it is made from."
        )
