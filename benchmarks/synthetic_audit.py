"""An empirical audit of `synthesize`: how well can an attacker tell whether one row is there?

The attacker knows all other rows and sees every noisy answer, which is more than a release shows.
The mechanism runs on the table with the row or without, and its answers are then replayed to the
other table. That gives their exact likelihood ratio, which is the best test there is. The test's
errors bound ε from below (Nasr et al. 2023, with the trade-off curve of Gaussian noise).
"""

import argparse
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy import special, stats

from anonopt.commands.registry import make_job
from anonopt.engine.operator import Plan
from anonopt.operators.synthetic import method
from anonopt.privacy.gaussian import gaussian_epsilon
from anonopt.privacy.noise import SystemRandomness
from anonopt.privacy.zcdp import Ledger

DELTA = 1e-9
CONFIDENCE = 0.95


class Transcript:
    """Records the answers of one run, and gives them again to a run on any other table.

    `log_chances` has, for each run, how likely its own exact counts made those answers.
    """

    def __init__(self) -> None:
        self.answers: list[tuple[Any, Any]] = []
        self.log_chances: list[float] = []

    @contextmanager
    def run(self) -> Iterator[None]:
        earlier = iter(self.answers) if self.answers else None
        self.log_chances.append(0.0)
        transcript = self

        class Recorded(Ledger):
            def _answered(self, answer: Any) -> Any:
                if earlier is None:
                    transcript.answers.append((self.draws[-1], answer))
                    return answer
                draw, answer = next(earlier)
                if draw != self.draws[-1]:
                    raise AssertionError(f"The rows decided what was asked: {draw.about}.")
                return answer

            def _weigh(self, noise: np.ndarray) -> None:
                transcript.log_chances[-1] -= noise @ noise / (2 * float(self.draws[-1].parameter))

            def counts(self, about: str, exact: np.ndarray, *cost: Any) -> np.ndarray:
                noisy = self._answered(super().counts(about, exact, *cost))
                self._weigh(noisy - exact)
                return noisy

            def choice(self, about: str, scores: np.ndarray, *cost: Any) -> int:
                chosen = self._answered(super().choice(about, scores, *cost))
                odds = float(self.draws[-1].parameter) * scores
                transcript.log_chances[-1] += special.log_softmax(odds)[chosen]
                return chosen

            def values(self, column: str, holders: Mapping[str, int], *cost: Any) -> dict[str, int]:
                named = self._answered(super().values(column, holders, *cost))
                self._weigh(np.array([n - holders.get(value, 0) for value, n in named.items()]))
                self.named[column] = set(named)
                return named

        with mock.patch.object(method, "Ledger", Recorded):
            yield


@contextmanager
def noise_scaled(factor: Fraction) -> Iterator[None]:
    """A faulty sampler, of which the ledger knows nothing."""
    honest = SystemRandomness.discrete_gaussian

    def scaled(self: SystemRandomness, variance: Fraction, count: int) -> np.ndarray:
        return honest(self, variance * factor**2, count)

    with mock.patch.object(SystemRandomness, "discrete_gaussian", scaled):
        yield


def audited_epsilon(epsilon: float, trials: int) -> tuple[float, int]:
    """A lower bound on ε, and how often the attacker was wrong."""
    repeats = round(1500 / epsilon)
    table = pd.DataFrame({"ward": [*"abab"] * repeats, "visits": [*"0001"] * repeats})
    job = make_job("synthesize", {"epsilon": epsilon, "delta": DELTA, "keep_rest": True})
    neighbours = [job.load(table), job.load(table[1:])]
    wrong = 0
    for trial in range(trials):
        transcript = Transcript()
        for data in neighbours if trial % 2 else neighbours[::-1]:
            with transcript.run():
                operator = job.method.build(job.options, data)
                operator.release(Plan(operator.starts()[0]))
        real, other = transcript.log_chances
        wrong += int(other >= real)
    errors = stats.beta.ppf(CONFIDENCE, wrong + 1, trials - wrong)
    separation = -2 * stats.norm.ppf(errors)
    return gaussian_epsilon(1 / separation, DELTA) if separation > 0 else 0.0, wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epsilon", type=float, default=4)
    parser.add_argument("--trials", type=int, default=600)
    given = parser.parse_args()
    for name, factor in (("as it is", Fraction(1)), ("noise halved", Fraction(1, 2))):
        with noise_scaled(factor):
            bound, wrong = audited_epsilon(given.epsilon, given.trials)
        verdict = "passes" if bound <= given.epsilon else "is caught"
        print(f"{name}: {wrong} of {given.trials} wrong, so ε ≥ {bound:.2f}; it {verdict}")


if __name__ == "__main__":
    main()
