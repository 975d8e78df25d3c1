"""Pooled totals: in each round every user adds a vector, and a few of them add noise.

On a ring the first and the last user do. Whoever stands between them sees one draw on the token
that arrives, and the other on what is added after it. On the complete graph the vectors are added
up in secret shares, so a coalition sees nothing but the total of everybody else.

Vectors travel as whole numbers, so that no rounding can show the value under the noise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anonopt.operators.network.routes import Floats
from anonopt.operators.network.statistics import Statistic, Step
from anonopt.privacy.discrete import Below
from anonopt.privacy.network.study import Account, Study, pooled_account
from anonopt.privacy.network.transcript import Draws

# Rounding 10,000 entries to this grid adds less to the sensitivity than the accountant's margin.
_GRID_BITS = 44


@dataclass(frozen=True)
class Pool:
    study: Study
    statistic: Statistic
    account: Account

    @classmethod
    def calibrated(cls, study: Study, statistic: Statistic) -> Pool:
        return cls(
            study, statistic, pooled_account(study, statistic.rounds, *statistic.sensitivity)
        )

    @property
    def grid(self) -> float:
        """A power of two that follows from the study alone, and so is the same for every party."""
        return math.ldexp(1.0, math.frexp(self.statistic.sensitivity[0])[1] - 1 - _GRID_BITS)

    def standard_error(self) -> float:
        """Of each entry of a round's total."""
        return self.account.sigma * math.sqrt(self.account.noisers)

    def variances(self, counts: Floats) -> Floats:
        return np.full(len(counts), self.standard_error() ** 2)

    @property
    def noisers(self) -> Sequence[int]:
        if self.account.accountant == "ring":
            return 0, self.study.users - 1
        return range(self.account.noisers)

    def draws(self, below: Below | None = None) -> Draws:
        return Draws(self.account, self.grid, below)

    def contribution(self, user: int, vector: Floats, draws: Draws) -> list[int]:
        """One user's turn: its vector in steps of the grid, with noise if it is to add any."""
        steps = [int(entry) for entry in np.rint(vector / draws.grid)]
        return added(steps, draws.draw(len(steps))) if user in self.noisers else steps

    def total(self, steps: Sequence[int]) -> Floats:
        return np.array(steps, dtype=float) * self.grid

    def simulate(self, everybody: Step, draws: Draws) -> list[Floats]:
        """Each round's total. Vectors only add up, so the first user stands in for all the rows."""
        totals: list[Floats] = []
        nothing = np.zeros(self.statistic.width)
        for _ in range(self.statistic.rounds):
            token = self.contribution(0, everybody(totals), draws)
            for user in self.noisers[1:]:
                token = added(token, self.contribution(user, nothing, draws))
            totals.append(self.total(token))
        draws.expected = self.account.contributions * self.account.noisers * self.statistic.width
        return totals


def added(*vectors: Sequence[int]) -> list[int]:
    return [sum(entries) for entries in zip(*vectors, strict=True)]
