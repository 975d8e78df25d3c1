"""Whether a public table is, as far as shows, about other people than the private one."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.network.users import user_codes
from anonopt.privacy.separation import check_not_a_copy, check_separate
from anonopt.tables import parse_numbers
from anonopt.tables.columns import a_few, folded
from anonopt.tables.frames import unnamed
from anonopt.tables.values import names_nobody

_REMEDY = (
    "Use a public table of other people. To tune on the private rows, give --tune-on-private; "
    "ε then excludes the tuning."
)


def check_public(
    public: pd.DataFrame, private: pd.DataFrame, used: Sequence[str], user: str | None
) -> None:
    """Both tables spell the `used` columns alike. Their other columns help to tell rows apart."""
    theirs = {folded(name): name for name in public} | {folded(name): name for name in used}
    if user is not None and folded(user) in theirs:
        _check_users(public[theirs[folded(user)]], private[user])
    left_out = {user, *unnamed(list(private))}.difference(used)
    pairs = {
        name: _comparable(public[name if name in used else theirs[folded(name)]], private[name])
        for name in private
        if name not in left_out and folded(name) in theirs
    }
    open_rows, own_rows = (
        pd.DataFrame({name: pair[side] for name, pair in pairs.items()}) for side in range(2)
    )
    check_not_a_copy(open_rows[list(used)], own_rows[list(used)], _REMEDY)
    check_separate(open_rows, own_rows, _REMEDY)


def _check_users(public: pd.Series, private: pd.Series) -> None:
    theirs, ours = (set(user_codes(ids[~names_nobody(ids)])[1]) for ids in (public, private))
    if shared := sorted(theirs & ours):
        raise InputError(
            f"The users {a_few(shared)} are in both the public table and the private one. "
            f"{_REMEDY} If they are other people under the same names, rename them."
        )


def _comparable(*columns: pd.Series) -> list[pd.Series]:
    """As numbers where both are, so that `1.50` is `1.5`."""
    numbers = [own for own in map(parse_numbers, columns) if own is not None]
    if len(numbers) == len(columns):
        return [pd.Series(own + 0.0) for own in numbers]
    return [column.str.lower().reset_index(drop=True) for column in columns]
