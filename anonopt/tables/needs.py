"""What a method needs of its table, and the one place where names become the table's columns."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import pandas as pd

from anonopt.errors import InputError
from anonopt.tables.columns import find_name, refuse_namesakes
from anonopt.tables.frames import unnamed
from anonopt.tables.schema import Schema

Roles = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Needs:
    """
    roles:           for each role its columns, or its one column or None, as the user typed them
    rest:            the role that also takes every column that has no other
    may_share:       sets of roles that one column may hold together
    tables:          further tables by name, each with the roles whose columns it must have too
    groups_rows:     rows hide one another, so an empty one must not be counted among them.
                     Under ε no row is ever dropped
    spends_epsilon:  the release draws privacy noise. So no row may change how another is read,
                     and a run that has begun to draw is never resumed
    cannot_merge:    why equal rows cannot be merged and left on disk; None if they can
    carried:         the role whose columns are only copied, and so do not keep rows from merging
    as_named:        the columns take the spelling given here, as those of a stored plan do
    schema:          what the method knows of some columns, from a plan or from its own options
    copied:          the roles whose cells are not computed on, and so keep their stray words
    untouched:       no cell is changed and nothing is guessed, as when a file itself is judged
    key_file:        a secret that must stay out of the run folder
    counted:         the further tables whose people are counted. Their numbers are spelt as the
                     main table's, and a cell that does not fit must not pass for a missing one
    """

    roles: Mapping[str, Sequence[str] | str | None] = field(default_factory=dict)
    rest: str | None = None
    may_share: Sequence[Collection[str]] = ()
    tables: Mapping[str, tuple[Path | pd.DataFrame, Sequence[str]]] = field(default_factory=dict)
    groups_rows: bool = True
    spends_epsilon: bool = False
    cannot_merge: str | None = "this command needs every row in memory"
    carried: str | None = None
    as_named: bool = False
    schema: Schema = field(default_factory=dict)
    copied: Collection[str] = ()
    untouched: bool = False
    key_file: Path | None = None
    counted: Collection[str] = ()

    @property
    def named(self) -> tuple[str, ...]:
        """Every column that is named. The header is the first row that holds them."""
        return tuple(name for names in self.roles.values() for name in _listed(names))

    def resolve(self, columns: Sequence[str]) -> Roles:
        """Each role's columns, spelt as the table spells them."""
        known = [str(column) for column in columns]
        found = {
            role: tuple(dict.fromkeys(find_name(name, known) for name in _listed(names)))
            for role, names in self.roles.items()
        }
        for pair in combinations(found, 2):
            shared = [name for name in found[pair[0]] if name in found[pair[1]]]
            if shared and not any(set(pair) <= set(roles) for roles in self.may_share):
                raise InputError(
                    f"The column {shared[0]!r} has two roles: it is named in both "
                    f"{' and '.join(pair)}. Name it once."
                )
        if self.rest:
            taken = {*unnamed(known), *(name for names in found.values() for name in names)}
            rest = [name for name in known if name not in taken]
            refuse_namesakes(rest)
            found[self.rest] = (*found.get(self.rest, ()), *rest)
        return found


def _listed(names: Sequence[str] | str | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or ()
