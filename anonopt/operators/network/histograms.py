"""The histogram protocols.

Every user gives the same number of answers. One option beyond the bins stands for "no such row",
so neither the messages nor the correction for random answers depend on how many rows a user has.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from anonopt.operators.network import routes
from anonopt.operators.network.routes import Floats, Integers
from anonopt.privacy.network import responses
from anonopt.privacy.network.study import (
    Account,
    Study,
    blanket_account,
    response_account,
)
from anonopt.privacy.noise import Randomness

_OFF_THE_RING = "no accountant here amplifies a histogram anywhere but on a ring"


@dataclass(frozen=True)
class HistogramRun:
    """Each item that was put in the token, and by whom. Only `counts` may be published."""

    holders: Integers
    items: Integers
    counts: Floats
    contributed: NDArray[np.bool_]


@dataclass(frozen=True)
class HistogramProtocol:
    study: Study
    account: Account
    bins: int
    answers: int

    @classmethod
    def calibrated(
        cls, study: Study, bins: int, answers: int, hops: int = 0, *, roughly: bool = False
    ) -> HistogramProtocol:
        """With the least noise that meets the study's ε; `roughly` is quick, for tuning only."""
        if study.trust == "local":
            account = response_account(study, answers, bins + 1)
        elif study.topology != "ring":
            account = replace(response_account(study, answers, bins + 1, _OFF_THE_RING), hops=hops)
        else:
            account = (_rough_account if roughly else blanket_account)(study, answers, bins + 1)
            if account.accountant == "blanket":
                closing = responses.blanket_size(study.users, account.gamma)
                account = replace(account, closing=closing)
        return cls(study, account, bins, answers)

    def run(self, truths: Integers, randomness: Randomness) -> HistogramRun:
        """`truths` has a row of answers for each user, in random order."""
        account, users, options = self.account, self.study.users, self.bins + 1
        if account.hops:
            holders = routes.counting_route(self.study, account, randomness)
        else:
            holders = routes.ring_route(users, users * self.answers)
        turns = routes.visit_numbers(holders, users)
        real = turns < self.answers
        items = truths[holders[real], turns[real]]
        blanket = np.zeros(self._opening(), np.int64), np.full(account.closing, users - 1)
        holders = np.concatenate([blanket[0], holders, blanket[1]])
        given = randomness.integers(options, len(holders))
        real = np.pad(real, (len(blanket[0]), len(blanket[1])))
        given[real] = randomness.respond(items, options, account.gamma)
        at_random = len(given) - (1 - account.gamma) * len(items)
        counts = np.bincount(given, minlength=options)[:-1] - at_random / options
        share = routes.coverage(self.study, account)[0]
        return HistogramRun(holders, given, counts / (1 - account.gamma) / share, real)

    def as_run(self, run: HistogramRun) -> HistogramProtocol:
        """With the hops that were made, which on a given graph are not known beforehand."""
        if not self.account.hops or self.study.topology != "graph":
            return self
        return replace(self, account=replace(self.account, hops=len(run.holders)))

    def variances(self, counts: Floats) -> Floats:
        """Of each bin's estimate, if these are the true counts. On the complete graph, at most."""
        account, options = self.account, self.bins + 1
        share = routes.coverage(self.study, account)[0]
        counts = np.clip(counts, 0, self.study.users * self.answers)
        real = share * self.study.users * self.answers
        uniform = max(account.hops - real, 0) + self._opening() + account.closing
        stray = account.gamma / options
        kept = 1 - account.gamma + stray
        token = (
            share * counts * kept * (1 - kept)
            + (real - share * counts) * stray * (1 - stray)
            + uniform * (options - 1) / options**2
        )
        unvisited = self.answers * counts * (1 - share) / share
        return token / ((1 - account.gamma) * share) ** 2 + unvisited

    def _opening(self) -> int:
        if self.account.accountant != "blanket":
            return 0
        return responses.blanket_size(self.study.users, self.account.gamma)


def _rough_account(study: Study, rounds: int, options: int) -> Account:
    local = response_account(study, rounds, options)
    gamma = responses.rough_blanket_gamma(study.z * math.sqrt(rounds), study.users, options)
    return local if local.gamma <= gamma else replace(local, accountant="blanket", gamma=gamma)
