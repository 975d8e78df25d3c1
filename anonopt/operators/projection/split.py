"""Which rows fit the matrix, which guide the search, and which are kept for the report."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.projection.encoding import categories
from anonopt.tables.values import people_of
from anonopt.tables.vectors import Rows

LEAST_ROWS = 200
_LEAST_PART, _FEW_TEST_ROWS = 30, 500


@dataclass(frozen=True, eq=False)
class Split:
    """Half, a quarter and a quarter of the rows, each shuffled so that its head is a fair sample.

    `spare` marks half of the validation agents, on whom the last attackers may train as well.
    """

    fit: Rows
    validation: Rows
    test: Rows
    spare: np.ndarray

    @property
    def is_small(self) -> bool:
        """Whether one quarter of the rows is too few to judge a leak by."""
        return len(self.test) < _FEW_TEST_ROWS

    def rotations(self, agents: Rows, *, with_test: bool) -> list[Split]:
        """The splits in which each other quarter takes its turn at being held out.

        With `with_test` it is held out for the last test. Otherwise it guides the search, and the
        test rows stay where they are.
        """
        own = agents[self.fit]
        in_first = np.isin(own, pd.unique(own)[::2])
        first, second = self.fit[in_first], self.fit[~in_first]
        turns = [(second, self.validation, first), (first, self.validation, second)]
        if not with_test:
            parts = [(np.r_[one, other], held, self.test) for one, other, held in turns]
        else:
            parts = [(np.r_[one, other], self.test, held) for one, other, held in turns]
            parts.append((self.fit, self.test, self.validation))
        splits = (Split(*rows, np.zeros(len(rows[1]), bool)) for rows in parts)
        return [own for own in splits if min(len(own.validation), len(own.test)) >= _LEAST_PART]

    @classmethod
    def of(cls, agents: Rows, seed: int, test: Rows | None = None) -> Split:
        """`agents` has a code for each row; all the rows of one agent land in one part.

        `test` gives the test rows, where another operator has already set some aside.
        """
        if len(agents) < LEAST_ROWS:
            raise InputError(
                f"The table has {len(agents):,} rows, which is too few: a projection needs "
                f"{LEAST_ROWS}, so that attackers can be trained on some and tested on others."
            )
        rng, sizes = np.random.default_rng(seed), np.bincount(agents)
        order = rng.permutation(len(sizes))
        held = np.isin(order, () if test is None else agents[test])
        order, middles = np.concatenate([order[~held], order[held]]), np.empty(len(sizes))
        seen = (
            0.75
            if test is None
            else 1 - sizes[order[len(order) - held.sum() :]].sum() / len(agents)
        )
        middles[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(agents)
        rows = rng.permutation(len(agents))
        part = np.digitize(middles[agents[rows]], [seen * 2 / 3, seen])
        fit, validation, test = (rows[part == number] for number in range(3))
        if min(len(fit), len(validation), len(test)) < _LEAST_PART:
            raise InputError(
                f"There are too few agents ({len(sizes):,}, the largest with {sizes.max():,} of "
                f"{len(agents):,} rows) to keep separate ones for fitting, tuning and testing."
            )
        return cls(fit, validation, test, middles[agents[validation]] < seen * 5 / 6)


def agent_codes(frame: pd.DataFrame, column: str | None) -> Rows:
    """A row with no agent named is an agent of its own."""
    if column is None:
        return np.arange(len(frame))
    codes, levels = categories(people_of(frame[column]))
    if "" in levels:
        unnamed = codes == levels.index("")
        codes[unnamed] = len(levels) + np.arange(unnamed.sum())
    return np.unique(codes, return_inverse=True)[1]
