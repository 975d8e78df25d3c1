"""These tests read the operating system's randomness, so their bounds fail about once in 1e8."""

import numpy as np
import pytest
from scipy import stats

from anonopt.privacy import noise

RARE = 1e-9
pytestmark = pytest.mark.system_randomness


@pytest.fixture(params=["opendp", "fallback"])
def sampler(request, monkeypatch):
    if request.param == "opendp":
        pytest.importorskip("opendp")
    else:
        monkeypatch.setattr(noise, "has_opendp", lambda: False)
    return request.param


def test_noise_is_gaussian_with_the_given_deviation(sampler):
    drawn = noise.add_gaussian(np.full((3, 3000), 5.0), 0.37)
    assert drawn.shape == (3, 3000)
    assert len(np.unique(drawn)) > 8990
    assert stats.kstest(drawn.ravel(), "norm", args=(5.0, 0.37)).pvalue > RARE
    assert drawn.std() == pytest.approx(0.37, rel=0.05)


def test_the_low_bits_of_a_value_do_not_show_through(sampler):
    steps = noise.add_gaussian(np.full(50, 1 / 3), 2.0) / noise.noise_grid(2.0)
    assert (steps == np.rint(steps)).all()
    assert len(set(steps % 2)) == 2


def test_the_datasheet_says_which_sampler_was_used(sampler):
    assert ("not floating-point safe" in noise.noise_statement()) == (sampler == "fallback")


def test_opendp_features_are_left_as_they_were():
    features = pytest.importorskip("opendp.mod").GLOBAL_FEATURES
    before = set(features)
    noise.add_gaussian(1.0, 1.0)
    assert features == before


def test_no_release_without_noise():
    with pytest.raises(ValueError, match="positive sigma"):
        noise.add_gaussian([1.0], 0.0)


def test_routes_are_uniform():
    drawn = noise.SystemRandomness().integers(5, 50_000)
    assert stats.chisquare(np.bincount(drawn)).pvalue > RARE
    assert set(drawn) == set(range(5))


def test_randomized_response_tells_the_truth_as_often_as_stated():
    answers = noise.SystemRandomness().respond(np.full(40_000, 2), 4, 0.4)
    assert stats.chisquare(np.bincount(answers), [4000, 4000, 28_000, 4000]).pvalue > RARE
