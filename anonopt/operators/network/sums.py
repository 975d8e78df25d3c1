"""Sums by many turns, on a ring or a walk. At each a user adds an equal share of its total."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from anonopt.operators.network import routes
from anonopt.operators.network.routes import Floats, Integers
from anonopt.privacy.network.study import Account, Study, gaussian_account, walk_account
from anonopt.privacy.noise import Randomness, on_grid


@dataclass(frozen=True)
class SumRun:
    """Each hop's holder, and the token as it left them. Only `value` may be published."""

    holders: Integers
    tokens: Floats
    value: float
    contributed: NDArray[np.bool_]


@dataclass(frozen=True)
class SumProtocol:
    """Every user's total lies from `low` to `high`."""

    study: Study
    account: Account
    low: float
    high: float

    @classmethod
    def calibrated(
        cls, study: Study, low: float, high: float, visits: int = 1, hops: int = 0, closing: int = 0
    ) -> SumProtocol:
        """With the least noise that meets the study's ε. Only a walk uses `hops` and `closing`."""
        if study.topology == "ring":
            account = gaussian_account(study, "ring", visits)
            account = replace(account, hops=visits * study.users, closing=1)
        else:
            account = replace(walk_account(study, visits, closing), hops=hops)
        return cls(study, account.scaled((high - low) / account.contributions), low, high)

    def run(self, totals: Floats, randomness: Randomness) -> SumRun:
        users, account = self.study.users, self.account
        # Centred, so that it matters least which users a walk happens to favour.
        middle = (self.low + self.high) / 2
        shares = (np.clip(totals, self.low, self.high) - middle) / account.contributions
        if account.accountant == "walk":
            holders = routes.counting_route(self.study, account, randomness)
            contributed = routes.contributing(holders, users, account)
        else:
            holders = routes.ring_route(users, users * account.contributions)
            contributed = np.ones(len(holders), bool)
        added = on_grid(shares[holders] * contributed, account.sigma)
        noisy = self._noisy(len(holders))
        added[noisy] += randomness.gaussian(account.sigma, int(noisy.sum()))
        tokens = np.cumsum(added)
        value = float(users * middle + tokens[-1] / self._coverage()[0])
        return SumRun(holders, tokens, value, contributed)

    def as_run(self, run: SumRun) -> SumProtocol:
        """With the hops that were made, which on a given graph are not known beforehand."""
        if self.account.accountant != "walk" or self.study.topology != "graph":
            return self
        hops = len(run.holders) - self.account.closing
        return replace(self, account=replace(self.account, hops=hops))

    def noise_error(self) -> float:
        """The standard deviation of the noise in the result."""
        account = self.account
        draws = account.hops + account.closing
        if account.accountant != "walk":
            draws = int(self._noisy(self.study.users * account.contributions).sum())
        return account.sigma * math.sqrt(draws) / self._coverage()[0]

    def standard_error(self) -> float:
        """The noise, and the most that uneven visits can add whatever the totals are."""
        (mean, variance), users = self._coverage(), self.study.users
        uneven = math.sqrt(max(variance, 0) / (users - 1)) * users / mean
        return math.hypot(self.noise_error(), uneven * (self.high - self.low) / 2)

    def _coverage(self) -> tuple[float, float]:
        return routes.coverage(self.study, self.account)

    def _noisy(self, hops: int) -> NDArray[np.bool_]:
        accountant = self.account.accountant
        noisy = np.full(hops, accountant != "ring")
        if accountant == "ring":
            # Any n − 1 hops in a row, which is what lies between two visits, hold one draw.
            noisy[:: self.study.users - 1] = True
        if self.account.closing:
            noisy[-1] = True
        return noisy
