"""A tree of categories for local recoding: values are joined if their holders are otherwise alike.

A class is made of rows that agree in most columns, so the labels that it needs are those of values
which such rows hold. This is average linkage, on how often neighbouring rows hold two values.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from anonopt.hierarchy.categories import MOST_MEMBERS
from anonopt.hierarchy.labels import ROOT, set_label
from anonopt.tables import encode

#: The table of pairs grows with the square of this.
MOST_VALUES = 200
#: A level is kept each time the groups have fallen to this share. More levels would fit the classes
#: more closely, which loses less and makes it easier to tell who is in the table.
_LEVEL_SHARE = 0.6
#: How far closeness is measured against rows, and not against values; see `linked_groups`.
_POWER = 0.5
_MOST_ROWS = 50_000
_SORTS = 4
#: As a context for other columns, one with more values than this is cut into a few stretches.
_WIDE, _STRETCHES = 48, 8


class Neighbours:
    """The different rows of some columns. Neither their order nor their counts matter."""

    def __init__(self, columns: Mapping[str, pd.Series]) -> None:
        self.columns = columns

    @cached_property
    def _rows(self) -> pd.DataFrame:
        codes = pd.DataFrame({name: encode(cells)[0] for name, cells in self.columns.items()})
        hashes = pd.util.hash_pandas_object(codes, index=False).to_numpy()
        return codes.iloc[np.unique(hashes, return_index=True)[1][:_MOST_ROWS]]

    def pairs(self, name: str, size: int) -> np.ndarray:
        """[value, value], coded by `encode`: how often they meet when sorted by the others."""
        contexts = [_coarse(codes) for other, codes in self._rows.items() if other != name]
        own, pairs = self._rows[name].to_numpy(), np.zeros((size, size))
        rng = np.random.default_rng(0)
        for _ in range(_SORTS):
            keys = [rng.random(len(own)), *(contexts[n] for n in rng.permutation(len(contexts)))]
            line = own[np.lexsort(keys)]
            np.add.at(pairs, (line[1:], line[:-1]), 1)
        return pairs + pairs.T


def _coarse(codes: pd.Series) -> np.ndarray:
    if codes.max() < _WIDE:
        return codes.to_numpy()
    return (codes.rank(method="min").to_numpy() - 1) * _STRETCHES // len(codes)


def linked_groups(values: list[str], pairs: np.ndarray, is_rare: np.ndarray) -> list[list[str]]:
    """Each value's label on each level. Rare values join no group: the root is their only label."""
    named = np.flatnonzero(~is_rare)
    groups = [[value] for value in named.tolist()]
    # A pair that never met still counts a little, so that the rarest are joined first among those.
    links, rows = pairs[np.ix_(named, named)] + 0.01, pairs.sum(axis=1)[named] + 1
    levels, wanted = [], len(groups) * _LEVEL_SHARE
    while len(groups) > 2 - is_rare.any():
        sizes = np.array([len(group) for group in groups])
        # By rows alone, unlike values would stay apart however cheap a label for both is; by sizes
        # alone, the commonest value would swallow the others one by one.
        mass = rows**_POWER * sizes ** (1 - _POWER)
        closeness = np.triu(links / np.outer(mass, mass), 1) * (
            np.add.outer(sizes, sizes) <= MOST_MEMBERS
        )
        if not closeness.any():
            break
        one, other = divmod(int(closeness.argmax()), len(groups))
        groups[one] = sorted(groups[one] + groups.pop(other))
        links[one] += links[other]
        links[:, one] += links[:, other]
        rows[one] += rows[other]
        links, rows = np.delete(np.delete(links, other, 0), other, 1), np.delete(rows, other)
        if len(groups) <= wanted or len(groups) <= 2 - is_rare.any():
            levels.append(_labels(groups, values))
            wanted = len(groups) * _LEVEL_SHARE
    return levels


def _labels(groups: list[list[int]], values: list[str]) -> list[str]:
    labels = [ROOT] * len(values)
    for group in groups:
        is_plain = len(group) == 1 and not values[group[0]].startswith("{")
        label = values[group[0]] if is_plain else set_label(values[place] for place in group)
        for place in group:
            labels[place] = label
    return labels
