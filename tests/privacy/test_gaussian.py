import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from anonopt.errors import InputError
from anonopt.privacy.gaussian import gaussian_epsilon, gaussian_sigma


@pytest.mark.parametrize(("epsilon", "sigma"), [(0.5, 8.05762), (1, 4.22468), (10, 0.541087)])
def test_sigma_matches_the_reference(epsilon, sigma):
    assert gaussian_sigma(epsilon, 1e-6) == pytest.approx(sigma, rel=1e-5)
    assert gaussian_sigma(epsilon, 1e-6, 3.0) == pytest.approx(3 * sigma, rel=1e-5)


def test_epsilon_matches_the_reference():
    assert gaussian_epsilon(2.0, 1e-6, sensitivity=2.0) == pytest.approx(4.88655, rel=1e-5)
    assert gaussian_epsilon(0.0, 1e-6) == math.inf


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.floats(1e-3, 50), st.floats(1e-12, 0.3))
def test_solved_noise_meets_the_closed_form_and_is_never_short(epsilon, delta):
    sigma = gaussian_sigma(epsilon, delta)
    mu = 1 / sigma
    spent = norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)
    assert delta * (1 - 1e-4) < spent <= delta
    assert gaussian_epsilon(sigma, delta) <= epsilon


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, 1e-6), "epsilon"),
        ((math.nan, 1e-6), "epsilon"),
        ((math.inf, 1e-6), "epsilon"),
        ((1, 0), "delta"),
        ((1, 1), "delta"),
        ((1, 1e-6, 0), "sensitivity"),
    ],
)
def test_a_meaningless_budget_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        gaussian_sigma(*arguments)
