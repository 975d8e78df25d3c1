"""What a run really did, and whether that is what its account says."""

from __future__ import annotations

import math
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, gammainc

from anonopt.privacy import discrete
from anonopt.privacy.network.responses import blanket_size
from anonopt.privacy.network.study import Account, Study
from anonopt.privacy.noise import Randomness

# Drawn together with a run's noise and thrown away: one draw alone shows nothing of its spread.
_SPARE = 2000


class Witness(Randomness):
    """Passes on another source's draws, and keeps count. No count depends on anybody's rows."""

    def __init__(self, source: Randomness) -> None:
        self._source = source
        #: What the run used, and then the same with the spare ones.
        self.draws, self.answers = 0, 0
        self.all_draws, self.all_answers = 0, 0
        self.squares, self.changed = 0.0, 0

    def gaussian(self, sigma: float, shape: int | tuple[int, ...]) -> NDArray[np.float64]:
        count = int(np.prod(shape))
        noise = self._source.gaussian(sigma, count + _SPARE)
        self.draws += count
        self.all_draws += len(noise)
        self.squares += float(noise @ noise)
        return noise[:count].reshape(shape)

    def respond(self, truths: NDArray[np.int64], options: int, gamma: float) -> NDArray[np.int64]:
        asked = np.append(truths, np.zeros(_SPARE, np.int64))
        given = self._source.respond(asked, options, gamma)
        self.answers += len(truths)
        self.all_answers += len(asked)
        self.changed += int((given != asked).sum())
        return given[: len(truths)]

    def uniform(self, count: int) -> NDArray[np.float64]:
        return self._source.uniform(count)

    def integers(self, high: int, count: int) -> NDArray[np.int64]:
        return self._source.integers(high, count)


@dataclass(frozen=True)
class Transcript:
    """Each hop's holder, whether it contributed there, and the noise. `width` is the token's."""

    holders: NDArray[np.int64]
    contributed: NDArray[np.bool_]
    noise: Witness
    width: int = 1

    def problems(
        self, study: Study, account: Account, document: Mapping[str, Any]
    ) -> Iterator[str]:
        task = document["task"]
        hops, closing = _route(study, account)
        if len(self.holders) != hops:
            yield f"the run made {len(self.holders):,} hops, and its account has {hops:,}"
        if self.contributed[len(self.contributed) - closing :].any():
            yield "a user contributed during the closing step"
        turns = np.bincount(self.holders[self.contributed], minlength=study.users)
        if turns.max() > account.contributions:
            yield "a user contributed more often than was accounted for"
        if task != "sgd" and study.topology == "graph" and turns.min() < account.contributions:
            yield "the walk ended before every user had contributed"
        draws = self.width * _noisy_hops(study, account, hops, int(turns.sum()))
        answers = int(turns.sum()) if account.options else 0
        if (self.noise.draws, self.noise.answers) != (draws, answers):
            yield (
                f"the run drew noise {self.noise.draws + self.noise.answers:,} times, and its "
                f"account needs {draws + answers:,}"
            )
        yield from _too_little(self._chance_of_no_more_noise(account), study)

    def _chance_of_no_more_noise(self, account: Account) -> float:
        noise = self.noise
        if account.options:
            rate = account.gamma * (1 - 1 / account.options)
            return float(bdtr(noise.changed, noise.all_answers, rate))
        return float(gammainc(noise.all_draws / 2, noise.squares / account.sigma**2 / 2))


class Draws:
    """The noise of pooled totals, in whole steps of `grid`. It is drawn here, and kept count of.

    `expected` is how many draws the account needs of this process.
    """

    def __init__(self, account: Account, grid: float, below: discrete.Below | None = None) -> None:
        self._is_laplace, self._below = account.noise == "laplace", below or secrets.randbelow
        self._deviation = Fraction(account.sigma) / Fraction(grid)
        self.grid, self.count, self.expected = grid, 0, 0
        self._seen: list[int] = []

    def draw(self, count: int) -> list[int]:
        self.count += count
        return self._drawn(count)

    def problems(
        self, study: Study, account: Account, document: Mapping[str, Any]
    ) -> Iterator[str]:
        if self.count != self.expected:
            yield f"the run drew noise {self.count:,} times, not {self.expected:,} times"
        self._drawn(max(_SPARE - len(self._seen), 0))
        sizes = np.abs(np.array(self._seen, dtype=float)) * self.grid / account.sigma
        if account.noise == "laplace":
            chance = gammainc(len(sizes), math.sqrt(2) * sizes.sum())
        else:
            chance = gammainc(len(sizes) / 2, sizes @ sizes / 2)
        yield from _too_little(float(chance), study)

    def _drawn(self, count: int) -> list[int]:
        if self._is_laplace:
            scale = Fraction(math.ceil(self._deviation / math.sqrt(2)))
            noise = [discrete.laplace(scale, self._below) for _ in range(count)]
        else:
            variance = Fraction(math.ceil(self._deviation**2))
            noise = [discrete.gaussian(variance, self._below) for _ in range(count)]
        self._seen += noise
        return noise


def _too_little(chance: float, study: Study) -> Iterator[str]:
    """`chance` is that of an honest run's drawing no more noise than this one did."""
    # Withholding an honest run adds at most e^ε times its chance to δ, so that must be tiny.
    if chance <= 1e-12 * study.delta * math.exp(-study.epsilon):
        yield "the noise that was drawn is smaller than its account states"


def _route(study: Study, account: Account) -> tuple[int, int]:
    """All the hops (or items) that the account implies, and how many at the end only add noise."""
    rounds = study.users * account.contributions
    if account.accountant == "blanket":
        opening = blanket_size(study.users, account.gamma)
        return opening + rounds + account.closing, account.closing
    if account.accountant == "ring":
        # Its closing step is a draw at the last hop, and no hop of its own.
        return rounds, 0
    return (account.hops or rounds) + account.closing, account.closing


def _noisy_hops(study: Study, account: Account, hops: int, contributions: int) -> int:
    if account.options:
        return 0
    if account.accountant == "ring":
        # The first hop, the last, and one in every n − 1.
        return 1 + math.ceil((hops - 1) / (study.users - 1))
    return contributions if account.accountant == "local" else hops
