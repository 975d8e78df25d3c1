import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt import projection
from anonopt.attacks import reconstruction
from anonopt.errors import InputError
from anonopt.operators.projection import matrices
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.privacy.gaussian import gaussian_sigma

quick = settings(derandomize=True, database=None, deadline=None, max_examples=40)
A = np.array([[1.0, 0], [0, 1], [1, 1]])
Y = np.array([[1.0, 2, 2]])


def noiseless(matrix):
    return Mechanism(matrix, np.zeros(matrix.shape[1]))


def test_the_worked_record():
    mechanism = noiseless(A)
    z = mechanism.clean(Y)
    assert z.tolist() == [[3, 4]]
    assert reconstruction.knows_matrix(z, mechanism)[0] == pytest.approx([2 / 3, 5 / 3, 7 / 3])
    estimate = reconstruction.knows_prior(z, mechanism, np.diag([1.0, 4, 1]))
    assert estimate[0] == pytest.approx(np.array([11, 20, 16]) / 9)


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_the_cosine_ignores_the_scale_of_the_matrix(scale):
    mechanism = noiseless(scale * A)
    assert mechanism.cosine(Y, mechanism.clean(Y)) == pytest.approx([0.981307], abs=1e-6)
    assert mechanism.cosine(0 * Y, mechanism.clean(0 * Y)) == [0]


def test_the_three_attack_metrics():
    records, rebuilt = np.array([[0, 1, 3, 7]]).T, np.array([[0.2, 2.5, 3, 1]]).T
    metrics = projection.attack_metrics(records, rebuilt, neighbours=1, unit=1)
    assert (metrics.breach, metrics.displacement, metrics.resemblance) == pytest.approx(
        (0.5, 1.925, 0.25)
    )


@pytest.mark.parametrize(
    ("m", "mean"), [(5, 0.302409), (10, 0.438376), (25, 0.703582), (40, 0.893310)]
)
@pytest.mark.parametrize("draw", [matrices.nrp, matrices.brp])
def test_the_mean_cosine_of_a_random_matrix(draw, m, mean):
    assert projection.expected_cosine(50, m) == pytest.approx(mean, abs=1e-6)
    rng = np.random.default_rng(0)
    records, mechanism = rng.standard_normal((4000, 50)), noiseless(draw(rng, 50, m))
    assert mechanism.cosine(records, mechanism.clean(records)).mean() == pytest.approx(
        mean, abs=0.006
    )


def test_the_dimension_that_a_floor_needs():
    needed = [projection.dimension_for_floor(50, floor) for floor in (0.5, 0.7, 0.8, 0.9)]
    assert needed == [21, 33, 40, 46]


def test_the_distance_bounds():
    assert projection.distance_probability(200, 0.3) == pytest.approx(0.2843, abs=5e-5)
    independent = projection.distance_probability(200, 0.3, orthonormal=False)
    assert independent == pytest.approx(0.9205, abs=5e-5)
    assert projection.gaussian_distance_probability(200, 0.3) == pytest.approx(0.9969, abs=5e-5)
    assert projection.min_dimension(600, 0.4) == 471
    assert projection.distance_probability(25, 0.4) < 0
    with pytest.raises(InputError, match=r"ln 1\.5"):
        projection.distance_probability(200, 0.41)


@quick
@given(st.integers(2, 5000), st.floats(0.01, 0.405))
def test_the_bounds_hold_where_they_say(m, gamma):
    bound = projection.distance_probability(m, gamma, orthonormal=False)
    assert bound <= projection.gaussian_distance_probability(m, gamma) + 1e-12
    assert projection.equivalent_dimension(m, gamma) < 1.243 * m
    points, dimension = m, projection.min_dimension(m, gamma)
    if dimension < points**4.5 / 16:
        assert projection.distance_probability(dimension, gamma) > 0.5


def test_the_norm_bound_holds_only_for_the_top_eigenvector():
    bound = projection.norm_bound(2, cell=0.5, record_norm=1)
    assert np.linalg.norm(np.diag([1.5, 1.2])) <= bound == 3
    assert np.linalg.norm(np.diag([1, 100])) > bound


@pytest.mark.parametrize(
    ("epsilon", "exact", "rule"),
    [
        (0.5, 7.031827, 9.516209),
        (1, 3.730632, 4.862053),
        (4, 1.081162, 1.361056),
        (8, 0.600229, 0.766889),
    ],
)
def test_the_noise_for_epsilon(epsilon, exact, rule):
    assert gaussian_sigma(epsilon, 1e-5, 1.0) == pytest.approx(exact, abs=2e-6)
    assert projection.kenthapadi_sigma(epsilon, 1e-5) == pytest.approx(rule, abs=1e-6)


def test_asup_style_noise_raises_only_the_private_cramer_rao_bound():
    rng, n, r, alpha = np.random.default_rng(0), 9, 2, 1.7
    covariance = np.cov(rng.standard_normal((n, 40)))
    jitter = alpha * matrices.asup_directions(covariance, np.arange(n) < r)
    model = np.hstack([jitter.T / alpha, rng.standard_normal((n, 3))])

    def bound(mechanism):
        return np.linalg.inv(model.T @ np.linalg.solve(mechanism.noise_covariance(), model))

    before = bound(Mechanism(np.eye(n), np.full(n, 0.1)))
    after = bound(Mechanism(np.eye(n), np.full(n, 0.1), jitter=jitter))
    assert after[r:, r:] == pytest.approx(before[r:, r:])
    assert np.trace(after[:r, :r] - before[:r, :r]) == pytest.approx(r * alpha**2)


def test_n_known_pairs_give_a_secret_matrix_away():
    rng = np.random.default_rng(1)
    records, mechanism = rng.standard_normal((60, 12)), noiseless(matrices.nrp(rng, 12, 5))
    z, prior = mechanism.clean(records), np.eye(12)
    informed = reconstruction.knows_prior(z, mechanism, prior)
    assert reconstruction.knows_pairs(z, mechanism, prior, (records[:12], z[:12])) == (
        pytest.approx(informed, abs=1e-8)
    )
    partly = reconstruction.knows_pairs(z, mechanism, prior, (records[:6], z[:6]))
    errors = [np.mean((guess - records) ** 2) for guess in (informed, partly, 0 * records)]
    assert errors == sorted(errors)


@quick
@given(st.integers(0, 1000), st.floats(0.01, 100), st.floats(1e-3, 1e6))
def test_clipping_bounds_every_vector(seed, clip, size):
    rng = np.random.default_rng(seed)
    records, matrix = size * rng.standard_normal((20, 6)), matrices.nrp(rng, 6, 3)
    clipped = Mechanism(matrix, np.zeros(3), clip).clean(records)
    for vector, whole in zip(clipped, records @ matrix, strict=True):
        assert vector == pytest.approx(whole * min(1, clip / math.hypot(*whole)))
