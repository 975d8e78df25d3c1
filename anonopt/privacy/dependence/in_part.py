"""Finely measured columns that follow from a quasi-identifier in only some of the rows.

Last year's pay may be this year's less a fixed rise for six people in ten. Whatever such a rule is,
rows that are neighbours by the one are then neighbours by the other, far more often than rows that
lie a little apart. A correlation, unless it is very close, does as much for both.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product

import numpy as np

from anonopt.privacy.dependence.cells import Cells

#: A column is fine if it has this many values, apart from any that hold more than this share.
_LEAST_VALUES, _HEAPED = 30, 0.05
#: Two cells are near if their ranks differ by no more than this share of the rows, or this number.
_NEAR_SHARE, _NEAR_ROWS = 0.002, 4
#: Rows lie a little apart at this share of the table.
_APART = 0.05
#: A rule must hold in this share of the rows, and make neighbours near this many times as often.
_LEAST_SHARE, _LEAST_RATIO = 0.1, 3
#: The chance that a table with no such column is said to have one.
_FALSE_ALARM = 0.01
#: Up to so many rows that agree in both columns may be one household, and count once.
_HOUSEHOLD = 8
_NEIGHBOURS = 4


def partial_rules(qi: Mapping[str, Cells], others: Mapping[str, Cells]) -> list[tuple[str, str]]:
    """Each quasi-identifier with each column that follows from it in part."""
    qi, others = (
        {name: own for name, own in columns.items() if len(np.unique(own.codes)) >= _LEAST_VALUES}
        for columns in (qi, others)
    )
    return [
        (name, other)
        for name, other in product(qi, others)
        if _share(qi[name], others[other], _FALSE_ALARM / (len(qi) * len(others))) >= _LEAST_SHARE
    ]


def following_rows(qi: Cells, other: Cells) -> np.ndarray:
    """Marks the rows that seem to follow the rule: a few of the others too, to be cautious."""
    rows = _in_order(qi, other)
    ranks, marked = _ranks(other.codes[rows]), np.zeros(len(qi.codes), dtype=bool)
    for distance in range(1, _NEIGHBOURS + 1):
        is_near = _are_near(ranks, distance)
        marked[rows[is_near | np.roll(is_near, -distance)]] = True
    return marked


def _share(qi: Cells, other: Cells, chance: float) -> float:
    """Roughly how many of the rows follow a rule; 0 if luck of this `chance` would explain them."""
    rows = _in_order(qi, other)
    pairs = qi.codes[rows].astype(np.int64) * (other.codes.max() + 1) + other.codes[rows]
    _, firsts, places, counts = np.unique(
        pairs, return_index=True, return_inverse=True, return_counts=True
    )
    is_used = counts[places] > _HOUSEHOLD
    is_used[firsts] = True
    ranks = _ranks(other.codes[rows[is_used]])
    if len(ranks) < _LEAST_VALUES:
        return 0.0
    near, apart = _are_near(ranks, 1), int(_APART * len(ranks)) + _NEAR_ROWS
    expected = np.mean([_are_near(ranks, apart + step) for step in range(_NEIGHBOURS)])
    expected = max(expected, 2 * _NEAR_ROWS / len(ranks))
    if near.mean() < _LEAST_RATIO * expected:
        return 0.0
    from scipy.special import bdtrc  # Here, since most runs need not wait for scipy.

    if bdtrc(near.sum() - 1, len(near), expected) > chance:
        return 0.0
    # Both rows of a pair must follow the rule.
    return float(np.sqrt(near.mean() - expected) * len(rows) / len(qi.codes))


def _in_order(qi: Cells, other: Cells) -> np.ndarray:
    """By the quasi-identifier, the rows in which neither cell is blank or one of a heap."""
    # A file may be sorted by the very column that is in question.
    rows = np.random.default_rng(0).permutation(len(qi.codes))
    for cells in (qi, other):
        is_fine = np.bincount(cells.codes)[cells.codes] <= _HEAPED * len(cells.codes)
        rows = rows[(is_fine if cells.is_blank is None else is_fine & ~cells.is_blank)[rows]]
    return rows[np.argsort(qi.codes[rows], kind="stable")]


def _ranks(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes)
    return (np.cumsum(counts) - counts / 2)[codes]


def _are_near(ranks: np.ndarray, distance: int) -> np.ndarray:
    """Whether each row is near the one that is so many places before it."""
    return np.abs(ranks - np.roll(ranks, distance)) <= max(_NEAR_SHARE * len(ranks), _NEAR_ROWS)
