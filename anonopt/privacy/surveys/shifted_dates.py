"""Dates that are all moved by one secret number of days for each person."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from anonopt.privacy.claims import Written
from anonopt.privacy.verifier import rejected
from anonopt.tables.dataset import Dataset
from anonopt.tables.values import people_of

MOST_DAYS = 365
#: So many people never draw one shift by chance.
_TOO_MANY_ALIKE = 8


def owners_of(frame: pd.DataFrame, column: str | None) -> np.ndarray:
    """Whose each row is, numbered from 0. A row with no id is its own."""
    rows = np.arange(len(frame))
    if column is None:
        return rows
    ids = people_of(frame[column])
    return pd.factorize(np.where(ids == "", -1 - rows, pd.factorize(ids)[0]))[0]


def date_pairs(shifted: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Each pair of shifted dates, by what the time between them is called."""
    return {f"the time between {a} and {b}": (a, b) for a, b in combinations(shifted, 2)}


def secret_shifts(count: int) -> np.ndarray:
    """From the operating system, each of the days before and after as likely, and never 0."""
    drawn = np.array([secrets.randbelow(2 * MOST_DAYS) for _ in range(count)]) - MOST_DAYS
    return np.where(drawn < 0, drawn, drawn + 1)


@dataclass(frozen=True)
class ShiftedDates:
    """All the dates of one owner have moved alike. It goes with `ClassRequirements`.

    owner:  the input's column of ids; without one, each row has its own shift
    """

    columns: Sequence[str]
    owner: str | None

    def guarantee(self) -> None:
        return None

    def check(self, written: Written, data: Dataset) -> None:
        table, moves = written.aligned, []
        owners = owners_of(data.frame, self.owner)[table.index]
        for name in self.columns:
            before = data.schema[name].ends(data.frame[name])[0][table.index]
            known = ~np.isnan(before)
            if (table[name][~known] != "").any():
                raise rejected(f"{name!r} has cells where the input has no date")
            after = table[name][known].to_numpy(dtype=object).astype("datetime64[D]")
            moves.append(pd.Series(after.astype(np.int64) - before[known], owners[known]))
        shifts = pd.concat(moves)
        if not shifts.abs().between(1, MOST_DAYS).all():
            raise rejected(f"some dates were not shifted by 1 to {MOST_DAYS} days")
        if (shifts.groupby(level=0).nunique() > 1).any():
            raise rejected("the dates of one person were not all shifted alike")
        if shifts.nunique() == 1 and shifts.index.nunique() >= _TOO_MANY_ALIKE:
            raise rejected("everyone's dates were shifted alike")
