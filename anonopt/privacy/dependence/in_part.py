"""Columns that follow from quasi-identifiers in only some of the rows.

A former address may repeat the present one. A stay may be the days between two dates, except where
it was typed in. Last year's pay may be this year's less a rise for six people in ten: whatever such
a rule is, rows that are neighbours by the one are then neighbours by the other, far more often than
rows that lie a little apart. A correlation, unless it is very close, does as much for both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from anonopt.privacy.dependence.cells import Cells
from anonopt.privacy.dependence.partial_formulas import partial_formula
from anonopt.tables.values import people_of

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
#: A column copies another if they agree in twice the rows that chance explains, and in at least
#: this share and this number more.
_COPIED_SHARE, _COPIED_ROWS = 0.01, 10
#: Answers on one short scale often agree too, so a copy is plain only if chance explains no more.
_MOST_BY_CHANCE = 0.1


class PartialRule(NamedTuple):
    """`rows` marks those that seem to follow it, given the quasi-identifiers and the `column`.

    A rule that is not `is_plain` is worth an attacker's try, but no alarm.
    """

    sources: tuple[str, ...]
    column: str
    rows: Callable[[Mapping[str, Cells], Cells], np.ndarray]
    is_plain: bool = True


def partial_rules(qi: Mapping[str, Cells], others: Mapping[str, Cells]) -> list[PartialRule]:
    """Those by which `others` follow from `qi`. The first for any two columns is the surest."""
    fine, also_fine = (
        {name: own for name, own in columns.items() if len(np.unique(own.codes)) >= _LEAST_VALUES}
        for columns in (qi, others)
    )
    chance = _FALSE_ALARM / max(len(fine) * len(also_fine), 1)
    found = [
        PartialRule((name,), other, partial(_following_rows, name))
        for name, other in product(fine, also_fine)
        if _share(qi[name], others[other], chance) >= _LEAST_SHARE
    ]
    for other, cells in others.items():
        if formula := partial_formula(qi, cells, _LEAST_SHARE, _FALSE_ALARM / len(others)):
            found.append(PartialRule(formula.needed, other, formula.holds))
    return [*found, *_copies(qi, others)]


def _copies(qi: Mapping[str, Cells], others: Mapping[str, Cells]) -> Iterator[PartialRule]:
    values = {name: _spelt(own) for name, own in {**qi, **others}.items()}
    shares = {name: own[own != ""].value_counts() / len(own) for name, own in values.items()}
    for name, copy in product(qi, others):
        if chance := shares[name].mul(shares[copy]).sum():
            excess = _are_equal(values[name], values[copy]).mean() - chance
            if excess >= max(chance, _COPIED_SHARE, _COPIED_ROWS / len(values[name])):
                is_plain = excess >= _LEAST_SHARE and chance <= _MOST_BY_CHANCE
                yield PartialRule((name,), copy, partial(_equal_rows, name), bool(is_plain))


def _spelt(cells: Cells) -> pd.Series:
    assert cells.texts is not None
    return people_of(cells.texts).take(cells.codes).reset_index(drop=True)


def _equal_rows(name: str, qi: Mapping[str, Cells], other: Cells) -> np.ndarray:
    return _are_equal(_spelt(qi[name]), _spelt(other))


def _are_equal(one: pd.Series, other: pd.Series) -> np.ndarray:
    return np.asarray((one == other) & (one != ""))


def _following_rows(name: str, qi: Mapping[str, Cells], other: Cells) -> np.ndarray:
    """Marks the rows that seem to follow the rule: a few of the others too, to be cautious."""
    rows = _in_order(qi[name], other)
    ranks, marked = _ranks(other.codes[rows]), np.zeros(len(other.codes), dtype=bool)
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
