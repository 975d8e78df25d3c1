"""Which columns, taken together, single people out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.commands.inspection.profiles import Profile
from anonopt.privacy.counts import people_per_class

_MOST_CANDIDATES = 15
_MOST_COLUMNS = 6


@dataclass(frozen=True)
class Combination:
    columns: tuple[str, ...]
    #: Rows that no other person's row matches in these columns.
    unique_rows: int


def revealing_combinations(profiles: list[Profile], person: pd.Series | None) -> list[Combination]:
    """A growing set of columns, each step adding the one that singles out the most rows."""
    left = sorted(profiles, key=lambda column: -column.distinct)[:_MOST_CANDIDATES]
    ids = np.zeros(len(left[0].codes) if left else 0, np.int64)
    names: tuple[str, ...] = ()
    steps: list[Combination] = []
    while left and len(names) < _MOST_COLUMNS:
        best = left.pop(int(np.argmax([_score(ids, column) for column in left])))
        ids, names = _refined(ids, best), (*names, best.name)
        rows = np.bincount(ids)
        sizes = rows if person is None else people_per_class(ids, person)
        steps.append(Combination(names, int(rows[sizes == 1].sum())))
        if steps[-1].unique_rows == len(ids):
            break
    return steps


def _refined(ids: np.ndarray, column: Profile) -> np.ndarray:
    return pd.factorize(ids * len(column.counts) + column.codes)[0]


def _score(ids: np.ndarray, column: Profile) -> int:
    """Unique rows first, and then classes."""
    sizes = np.bincount(_refined(ids, column))
    return int((sizes == 1).sum()) * (len(ids) + 1) + len(sizes)
