"""What a household's id tells of one member's quasi-identifiers.

The id shows the household's size, and one member's exact region is that of all. So labels can be
narrowed from the release alone, and it takes no knowledge of the other members to use that.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.tables.distinct import first_rows

#: A rule holds if chance would give this many times its exceptions.
_BEYOND_CHANCE = 10


def narrowed_labels(
    problem: Problem, recoded: Recoded, table: pd.DataFrame, households: np.ndarray
) -> dict[str, np.ndarray]:
    """The quasi-identifiers that the id narrows, as a reader could rewrite their cells.

    `households` numbers the input's rows.
    """
    homes, kept, found = pd.factorize(households)[0], recoded.kept, {}
    shared, sizes = shared_columns(
        {name: problem.features[name].codes for name in problem.qi}, homes
    )
    for name in shared:
        codes, shown = problem.features[name].codes, table[name].to_numpy(dtype=object)
        if name in sizes:
            cells = problem.frame[name].to_numpy(dtype=object)[kept]
        elif name not in problem.averages:
            labels = recoded.labels[name]
            order = np.lexsort((labels.codes, labels.covered[labels.codes]))
            alike = [homes[kept][order], codes[kept][order]]
            cells = shown.copy()
            cells[order] = pd.Series(shown[order]).groupby(alike).transform("first")
        else:
            continue
        if (cells != shown).any():
            found[name] = cells
    return found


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
