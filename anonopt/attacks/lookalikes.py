"""Made-up people who stand in for others, where a release has used every real person.

They are not quite of the members' population, so an AUC against them means little by itself. But
they are as wrong for one release as for another, and so tell which of two gives more away.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

_BATCHES, _PEOPLE_EACH, _MOST_DONORS = 16, 750, 6_000


def lookalikes(members: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Members, whose every value in turn is passed on to another who is alike in a few columns."""
    codes = np.array([pd.factorize(members[name])[0] for name in members])
    width, count = codes.shape
    # Among people who are alike in nearly all columns, passing values on would only copy records.
    alike = min((width - 1) // 2, 2)
    # The columns have lots of their own, so that tables of any length get the same ones.
    for_columns, for_rows = np.random.default_rng(seed).spawn(2)
    made = []
    for _ in range(_BATCHES):
        donors = np.tile(for_rows.permutation(count)[:_MOST_DONORS], (width, 1))
        for column in for_columns.permutation(width):
            keys = for_columns.permutation(np.delete(np.arange(width), column))[:alike]
            lots = for_rows.permutation(donors.shape[1])
            order = np.lexsort([lots, *(codes[n, donors[n]] for n in keys)])
            donors[column, order] = np.roll(donors[column, order], 1)
        made.append(donors[:, :_PEOPLE_EACH])
    rows = zip(members, np.hstack(made), strict=True)
    return pd.DataFrame({name: members[name].array.take(own) for name, own in rows})
