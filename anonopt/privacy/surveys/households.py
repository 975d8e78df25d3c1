"""The columns that the rows of one household, or of one pseudonym, have in common."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from anonopt.tables.distinct import first_rows

#: A rule holds if chance would give this many times its exceptions.
_BEYOND_CHANCE = 10


def shared_columns(
    columns: Mapping[str, np.ndarray], households: np.ndarray
) -> tuple[list[str], list[str]]:
    """The coded columns that a household's members share, and those that follow from its size."""
    homes = pd.factorize(households)[0]
    heads, sizes = first_rows(homes), np.bincount(homes)
    shared = [name for name, codes in columns.items() if _is_shared(codes, homes)]
    return shared, [name for name in shared if _is_shared(columns[name][heads], sizes)]


def _is_shared(codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the rows of a group have one value, always or nearly, and not by chance."""
    order = np.argsort(groups, kind="stable")
    differ = (np.diff(codes[order]) != 0)[np.diff(groups[order]) == 0]
    by_chance = len(differ) * (1 - np.square(np.bincount(codes) / len(codes)).sum())
    return bool(_BEYOND_CHANCE * (differ.sum() + 1) <= by_chance)
