"""Randomized response, alone and hidden in a ring's blanket of uniform answers.

Between two visits an observer sees only the counts of the other users' answers. Tell it every
truthful answer but u's: u's then hides among the B uniform ones. With h the counts of those B + 1
items, the likelihood of "u holds j" is proportional to γ + (1 − γ) L h_j / (B + 1).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from anonopt.privacy.network.walk import Floats

#: Below this δ, the rounding in composing by Fourier transform could matter.
LEAST_BLANKET_DELTA = 1e-12
_LOSS_STEPS = 20_000


def response_gamma(epsilon: float, options: int) -> float:
    """The chance of a uniform answer that makes one answer ε-private."""
    return options / (math.exp(min(epsilon, 30.0)) + options - 1)


def response_epsilon(gamma: float, options: int) -> float:
    return math.log1p(options * (1 - gamma) / gamma)


def blanket_size(users: int, gamma: float) -> int:
    """How many uniform items open the ring's token, and how many close it."""
    return math.ceil(gamma * users)


def rough_blanket_gamma(z: float, users: int, options: int) -> float:
    """The γ at which a round resembles Gaussian noise of multiplier z. A guide for tuning only."""
    # Solves 2 L (1 − γ)² / (γ n) = 1 / z².
    half = 1 + users / (4 * options * z * z)
    return 1 / (half + math.sqrt(half * half - 1))


def blanket_epsilon(
    gamma: float, delta: float, users: int, options: int, rounds: int, terms: float = 2e6
) -> float:
    """ε of a ring histogram, with its opening and closing items, against one observer.

    Where the exact sum has more than `terms` terms, counts are merged in the observer's favour.
    Infinite where this accountant has nothing to offer, such as with no blanket to speak of.
    """
    if delta < LEAST_BLANKET_DELTA or not 1 / users <= gamma < 1:
        return math.inf
    tail = delta * 1e-5 / rounds
    spread = math.sqrt(2 * options / (gamma * users)) * (1 - gamma)
    top = min(response_epsilon(gamma, options) * 1.001, 20 * spread)
    fixed = np.array([blanket_size(users, gamma)])
    per_count = math.sqrt(terms / (15 * math.sqrt(2 * (fixed[0] + 1) / options) + 1))
    sizes, chances = _merged_binomial(users - 2, gamma, tail, int(per_count))
    usual = _round(gamma, options, sizes, chances, tail, top, int(per_count))
    # At most one of u's rounds lies before the observer's first visit or after its last.
    outer = _round(gamma, options, fixed, np.ones(1), tail, top, int(per_count) * 8)
    if rounds > 1:
        others = usual.self_compose(rounds - 1)
        usual, outer = usual.compose(others), outer.compose(others)
    return float(max(usual.get_epsilon_for_delta(delta), outer.get_epsilon_for_delta(delta)))


def _merged_binomial(
    trials: int, chance: float, tail: float, most: int
) -> tuple[NDArray[np.int64], Floats]:
    """At most `most` runs of likely outcomes: each one's least, and its probability."""
    low, high = _likely(trials, chance, tail)
    firsts = np.arange(low, high + 1, -(-(high - low + 1) // most))
    chances = binom.pmf(np.arange(low, high + 1), trials, chance)
    return firsts, np.add.reduceat(chances, firsts - low)


def _likely(trials: Any, chance: float, tail: float) -> tuple[int, int]:
    """Bernstein's range for a binomial. What lies outside it is charged to δ, whatever it is."""
    mean, logarithm = np.asarray(trials) * chance, -math.log(tail)
    reach = np.sqrt(2 * logarithm * mean * (1 - chance)) + logarithm * 2 / 3
    return max(int(np.min(mean - reach)), 0), int(min(np.max(mean + reach) + 1, np.max(trials)))


def _round(
    gamma: float,
    options: int,
    blankets: NDArray[np.int64],
    chances: Floats,
    tail: float,
    top: float,
    most: int,
) -> Any:
    """One round's privacy loss distribution, over blankets of these sizes and chances.

    Only the two bins in question matter. Their total s is alike under both hypotheses; given s,
    u's item is a true one among them with chance θ, and the rest are fair coins. Fewer coins and
    a greater θ both help the observer, so a run of totals is given its least s and greatest θ.
    """
    from dp_accounting.pld import pld_pmf, privacy_loss_distribution

    items = blankets[:, None] + 1
    low, high = _likely(items, 2 / options, tail)
    totals = np.arange(low, high + 1)
    masses = chances[:, None] * binom.pmf(totals, items, 2 / options)
    masses *= gamma + (1 - gamma) * options * totals / (2 * items)
    interval, stride = top / _LOSS_STEPS, -(-len(totals) // most)
    losses = np.zeros(2 * _LOSS_STEPS + 2)
    for start in range(0, len(totals), stride):
        run = totals[start : start + stride]
        mass = masses[:, start : start + stride].sum(axis=1, keepdims=True)
        if run[0] == 0:
            # Two empty bins tell nothing; a run that merely starts there is given up as lost.
            losses[_LOSS_STEPS if run[-1] == 0 else -1] += mass.sum()
            continue
        # The offset a of the loss ln((a + h₁) / (a + h₂)), scaled to give the run's greatest θ.
        offset = gamma * items / ((1 - gamma) * options) * run[0] / run[-1]
        first, last = _likely(run[0], 0.5, tail)
        heads = np.arange(first, last + 1)
        weights = mass / (offset + run[0] / 2) * (offset + heads) * binom.pmf(heads, run[0], 0.5)
        steps = np.ceil(np.log((offset + heads) / (offset + (run[0] - heads))) / interval)
        cells = np.clip(steps, -_LOSS_STEPS, _LOSS_STEPS + 1).astype(np.intp) + _LOSS_STEPS
        losses += np.bincount(cells.ravel(), weights.ravel(), len(losses))
    # Whatever was left out as unlikely counts as a total loss of privacy.
    unbounded = losses[-1] + max(1 - losses.sum(), 0) + tail
    pmf = pld_pmf.DensePLDPmf(interval, -_LOSS_STEPS, losses[:-1], unbounded, True)
    return privacy_loss_distribution.PrivacyLossDistribution(pmf)
