"""The conditions on a public table that differential privacy rests on, as far as they show."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.tables.columns import a_few, folded
from anonopt.tables.frames import unnamed
from anonopt.tables.values import parse_numbers, people_of

#: The assumption that goes with every check of the private rows, these included.
ACCEPTED_INPUT = (
    "The guarantee holds given that the input was accepted. Each cell is read without regard to "
    "other rows, but a refusal depends on the rows, and so must stay with the data's owner. The "
    "table's layout (its columns, how their cells are stored or merged, and which lines are rows "
    "of data) is taken to be public: whatever wrote it must not have spelt one row by looking at "
    "the others."
)
# Strangers' tables with no more kinds of record than this may well have the same counts.
_FEW_RECORDS = 8


def check_public(
    public: pd.DataFrame, private: pd.DataFrame, used: Sequence[str], user: str | None, remedy: str
) -> None:
    """Both tables spell the `used` columns alike. Their other columns help to tell rows apart."""
    theirs = {folded(name): name for name in public} | {folded(name): name for name in used}
    if user is not None and folded(user) in theirs:
        _check_users(public[theirs[folded(user)]], private[user], remedy)
    left_out = {user, *unnamed(list(private))}.difference(used)
    pairs = {
        name: _comparable(public[name if name in used else theirs[folded(name)]], private[name])
        for name in private
        if name not in left_out and folded(name) in theirs
    }
    open_rows, own_rows = (
        pd.DataFrame({name: pair[side] for name, pair in pairs.items()}) for side in range(2)
    )
    check_not_a_copy(open_rows[list(used)], own_rows[list(used)], remedy)
    check_separate(open_rows, own_rows, remedy)


def _check_users(public: pd.Series, private: pd.Series, remedy: str) -> None:
    theirs, ours = (set(people_of(ids)) - {""} for ids in (public, private))
    if shared := sorted(theirs & ours):
        raise InputError(
            f"The users {a_few(shared)} are in both the public table and the private one. "
            f"{remedy} If they are other people under the same names, rename them."
        )


def _comparable(*columns: pd.Series) -> list[pd.Series]:
    """As numbers where both are, so that `1.50` is `1.5`."""
    numbers = [own for own in map(parse_numbers, columns) if own is not None]
    if len(numbers) == len(columns):
        return [pd.Series(own + 0.0) for own in numbers]
    return [column.str.lower().reset_index(drop=True) for column in columns]


def check_separate(public: pd.DataFrame, protected: pd.DataFrame, remedy: str) -> None:
    """Refuse a public table that shares more records with the protected one than chance explains.

    A stranger matches a protected record about as often as those match each other (Good-Turing).
    """
    check_not_a_copy(public, protected, remedy, whole=True)
    theirs, ours = _hashes(public), _hashes(protected)
    if theirs.empty or ours.empty:
        return
    # Either table may be a small part of the other, so look from both sides.
    for own, other in ((theirs, ours), (ours, theirs)):
        chance = other.duplicated(keep=False).mean()
        doubt = math.sqrt(chance * (1 - chance) * (1 / len(own) + 2 / len(other)))
        slack = 5 * doubt + 0.2 * min(chance, 1 - chance) + 3 / len(other) + 3 / len(own)
        if own.isin(other).mean() > chance + slack:
            raise InputError(
                f"{theirs.isin(ours).mean():.0%} of the public table's records are also in the "
                f"protected table. {remedy}"
            )
    if _counts_agree_too_well(theirs, ours):
        raise InputError(
            "The public table repeats its records so much as the protected table does that many "
            f"of its rows must be the same people's. {remedy}"
        )


def _counts_agree_too_well(theirs: pd.Series, ours: pd.Series) -> bool:
    """Where every record is common, shared rows show only in a chi-squared far under its mean.

    Strangers' copies of a record fall into the two tables as a binomial does, or less evenly.
    """
    kinds = pd.factorize(np.concatenate([theirs, ours]))[0]
    totals = np.bincount(kinds)
    own = np.bincount(kinds[: len(theirs)], minlength=len(totals))[totals > 1]
    totals, part = totals[totals > 1], len(theirs) / len(kinds)
    spread = part * (1 - part)
    chi_squared = np.sum((own - totals * part) ** 2 / (totals * spread))
    variance = np.sum(2 + (1 - 6 * spread) / (totals * spread))
    return bool(len(totals) - chi_squared > 5 * math.sqrt(max(variance, 0.0)) + 3)


def check_not_a_copy(
    public: pd.DataFrame, protected: pd.DataFrame, remedy: str, *, whole: bool = False
) -> None:
    """`whole` says that the tables share no other column which could tell their rows apart."""
    if len(public) != len(protected):
        return
    theirs, ours = _hashes(public), _hashes(protected)
    kinds = ours.nunique()
    shuffled = np.array_equal(np.sort(theirs), np.sort(ours))
    if kinds > 1 and (
        np.array_equal(theirs, ours) or (shuffled and (whole or kinds > _FEW_RECORDS))
    ):
        raise InputError(
            "The public table holds the same rows as the private one: all its records are also in "
            f"the protected table. {remedy}"
        )


def _hashes(records: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(records, index=False)
