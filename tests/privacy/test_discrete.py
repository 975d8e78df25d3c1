"""The exact samplers against their closed forms."""

import random
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

from anonopt.privacy import discrete
from anonopt.privacy.noise import SystemRandomness


def fits(drawn, outcomes, chances):
    counts = np.array([*map(Counter(drawn).__getitem__, outcomes)])
    expected, rare = chances * len(drawn), chances * len(drawn) < 5
    pooled = [np.append(own[~rare], own[rare].sum() + 1e-9) for own in (counts, expected)]
    return stats.chisquare(*pooled).pvalue > 1e-4


@pytest.mark.parametrize("variance", [Fraction(1, 5), Fraction(1), Fraction(7.3), Fraction(400)])
def test_each_whole_number_has_its_gaussian_chance(variance):
    below, outcomes = random.Random(0).randrange, np.arange(-200, 201)
    drawn = [discrete.gaussian(variance, below) for _ in range(15_000)]
    assert fits(drawn, outcomes, special.softmax(-(outcomes**2) / (2 * float(variance))))
    assert not fits(drawn, outcomes, special.softmax(-(outcomes**2) / (2.4 * float(variance))))


def test_a_choice_has_its_exponential_chance_however_large_the_scores():
    below, scores = random.Random(0).randrange, [0, 3, 3, 10, -4, -(10**12)]
    drawn = [
        discrete.choose([10**30 + s for s in scores], Fraction(0.3), below) for _ in range(9000)
    ]
    assert fits(drawn, range(6), special.softmax(0.3 * np.array(scores)))
    assert 5 not in drawn


@pytest.mark.system_randomness
def test_no_seed_reaches_the_noise_of_a_release():
    def drawn():
        random.seed(0)
        np.random.seed(0)
        source = SystemRandomness()
        choices = [source.choose(np.zeros(99, int), Fraction(1)) for _ in range(9)]
        return source.discrete_gaussian(Fraction(900), 20).tolist(), choices

    assert all(one != other for one, other in zip(drawn(), drawn(), strict=True))
