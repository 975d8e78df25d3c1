"""Number the distinct rows of coded columns."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def number_rows(columns: Iterable[NDArray[np.integer]], count: int) -> NDArray[np.intp]:
    """One number for each combination of codes, from 0 in order of first appearance."""
    keys, span = np.zeros(count, dtype=np.int64), 1
    for codes in columns:
        size = int(codes.max(initial=0)) + 2  # -1 is a code too.
        if span * size >= 2**62:
            keys, span = pd.factorize(keys)[0], count
        keys *= size
        keys += codes
        span *= size
    return pd.factorize(keys)[0]


def isolated_rows(columns: Iterable[NDArray[np.integer]], count: int, k: int) -> int:
    """How many rows have a combination of codes that fewer than k have."""
    sizes = np.bincount(number_rows(columns, count))
    return int(sizes[sizes < k].sum())


def first_rows(numbers: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where each number of `number_rows` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def joined_rows(rows: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    """A number for each of `count` rows, equal for those that a chain of shared ids joins.

    Entry i says that row `rows[i]` holds the id numbered `ids[i]`.
    """
    from scipy.sparse import coo_array, csgraph

    size = count + ids.max(initial=0) + 1
    graph = coo_array((np.ones(len(rows), dtype=bool), (rows, count + ids)), shape=(size, size))
    return pd.factorize(csgraph.connected_components(graph, directed=False)[1][:count])[0]
