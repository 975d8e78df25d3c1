"""Carry a plug-in's plan out on other people, as an attacker could who has its code.

No search of the published table finds every recoding. But whatever the code does to a person's
values, it does again when it is given them again.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.release.gate import as_written
from anonopt.release.release import Release

#: An operator may leave some rows out at random, so those are given again, up to so many times.
_MOST_RUNS = 6


def by_recipe(
    carry_out: Callable[[pd.DataFrame], Release], rows: int, people: pd.DataFrame
) -> pd.DataFrame:
    """What the plan publishes of each of the `people`, by their place; some may have no row.

    It is given as many `rows` at a time as it was made for, and never learns who is a member.
    """
    rng, found = np.random.default_rng(0), [pd.DataFrame()]
    is_done = np.zeros(len(people), dtype=bool)
    for _ in range(_MOST_RUNS + len(people) // rows):
        given = rng.permutation(np.lexsort([rng.random(len(people)), is_done])[:rows])
        try:
            with warnings.catch_warnings(action="ignore"), quiet_classifiers():
                table = carry_out(people.iloc[given].reset_index(drop=True)).table
            assert table is not None
            table = table[table.index < len(given)]  # Made-up rows may be more than were given.
            table = as_written(table).set_axis(given[table.index])
        except Exception:  # A plan may fit no other rows than its own.
            break
        found.append(new := table[~is_done[table.index] & ~table.index.duplicated()])
        is_done[new.index] = True
        if is_done.all() or new.empty:
            break
    return pd.concat(found)
