"""The accountants against reference values, and against slow, plain versions of themselves."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import binom, multinomial, norm

from anonopt.privacy.gaussian import gaussian_epsilon
from anonopt.privacy.network import published
from anonopt.privacy.network.fixed import gossip_exposures, schedule_exposure
from anonopt.privacy.network.graph import metropolis_weights, worst_delays
from anonopt.privacy.network.responses import blanket_epsilon, response_epsilon, response_gamma
from anonopt.privacy.network.study import (
    Account,
    Study,
    blanket_account,
    gaussian_account,
    sampled_account,
    spent,
    walk_account,
)
from anonopt.privacy.network.walk import (
    ORDERS,
    Delays,
    complete_delays,
    renyi_epsilon,
    walk_divergences,
    walk_epsilon,
)

DELTA = 1e-6
CUBE = np.array([(u, u ^ (1 << bit)) for u in range(16) for bit in range(4)])
quick = settings(derandomize=True, database=None, deadline=None, max_examples=15)


def close(expected):
    return pytest.approx(expected, rel=1e-3)


def divergence(delays, order=2.0):
    return walk_divergences(4, delays, 12, None, np.array([order]))[0]


def first_arrivals(weights, user, observers, steps=128):
    position, chances, stops = np.eye(len(weights))[user], [], [user, *observers]
    for _ in range(steps):
        position = position @ weights
        chances.append(position[stops].sum())
        position[stops] = 0
    return Delays.of(np.array(chances))


def test_renyi_conversion():
    assert renyi_epsilon(ORDERS / 2, DELTA) == close(5.22154)


def test_ring_sum():
    study = Study(1, DELTA, 1000, topology="ring")
    assert spent(study, Account("ring", 10, sigma=10)) == close(1.36757)
    assert gaussian_account(study, "ring", 10).z == close(13.3596)


def test_walk_divergences():
    found = walk_divergences(4, complete_delays(2000), 12, None, np.array([2.0, 8, 13]))
    assert found == close([0.00522387, 0.0277197, 0.160030])


@pytest.mark.parametrize(
    ("users", "colluders", "closing", "epsilon"),
    [
        (10, 1, None, 3.06339),
        (100, 1, None, 1.75266),
        (2000, 1, None, 1.01753),
        (20_000, 1, None, 0.790184),
        (2000, 10, None, 1.33975),
        (2000, 100, None, 2.18127),
        (2000, 1, 0, 1.41663),
        (2000, 1, 100, 1.02156),
    ],
)
def test_walk_epsilon(users, colluders, closing, epsilon):
    assert walk_epsilon(4, DELTA, complete_delays(users, colluders), 12, closing) == close(epsilon)


@pytest.mark.parametrize(
    ("epsilon", "central", "network", "local"),
    [(1, 0.7867, 3.2628, 11.708), (10, 0.3726, 0.4729, 1.4995)],
)
def test_the_noise_of_the_sgd_experiment(epsilon, central, network, local):
    study = Study(epsilon, DELTA, 2000)
    accounts = [
        sampled_account(study, 20_000),
        walk_account(study, 12, 100),
        gaussian_account(study, "local", 12),
    ]
    assert [account.scaled(0.8).sigma for account in accounts] == close([central, network, local])
    assert all(spent(study, account) <= epsilon for account in accounts)


@pytest.mark.parametrize(("contributions", "least"), [(1, 9), (2, 5), (12, 3)])
def test_the_fewest_users_for_which_a_walk_beats_local_noise(contributions, least):
    z = gaussian_account(Study(1, DELTA, 3), "local", contributions).z
    gains = (
        n
        for n in range(3, 30)
        if walk_epsilon(z, DELTA, complete_delays(n), contributions, None) < 1
    )
    assert next(gains) == least


def test_a_coalition_of_everyone_else_gets_the_local_figure():
    account = walk_account(Study(1, DELTA, 10, colluders=9), 4, 100)
    assert (account.accountant, account.z) == ("local", close(2 * 4.22468))
    assert account.fallback


@quick
@given(st.integers(3, 400), st.floats(0.5, 20), st.sampled_from([1.5, 4.0, 32.0, 256.0]))
def test_merging_long_delays_never_lowers_the_divergence(users, z, order):
    steps, p = np.arange(1, 60 * users), 2 / users
    terms = math.log(p) + (steps - 1) * math.log1p(-p) + order * (order - 1) / (2 * z * z * steps)
    exact = logsumexp(terms) / (order - 1)
    found = walk_divergences(z, complete_delays(users), 1, None, np.array([order]))[0]
    assert exact * (1 - 1e-9) <= found <= exact * 1.001


@quick
@given(st.floats(0.01, 30), st.integers(3, 5000), st.integers(1, 30), st.integers(0, 300))
def test_solved_noise_spends_the_budget_and_no_more(epsilon, users, visits, closing):
    study = Study(epsilon, DELTA, users)
    assert 0.999 * epsilon < spent(study, walk_account(study, visits, closing)) <= epsilon


@pytest.mark.parametrize(("colluders", "closing"), [(1, 0), (1, 20), (3, 20)])
def test_the_walk_accountant_covers_the_exact_loss_of_sampled_routes(colluders, closing):
    """Given its route, a walk is a Gaussian mechanism, so δ is the mean of exact values."""
    users, cap, hops, z, delta = 10, 4, 40, 2.0, 0.01
    epsilon = walk_epsilon(z, delta, complete_delays(users, colluders), cap, closing)
    exposures = []
    for holders in np.random.default_rng(0).integers(users, size=(500, hops + closing)):
        own = holders == users - 1
        marks = own & (np.cumsum(own) <= cap) & (np.arange(len(own)) < hops)
        windows = np.split(marks, np.flatnonzero(holders < colluders))
        windows = [windows[0], *(window[1:] for window in windows[1:])]
        exposures.append(schedule_exposure(w for w in windows if w.any()))
    mu = np.sqrt(np.maximum(exposures, 1e-12)) / z
    exact = norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)
    assert delta / 1000 < exact.mean() < delta


def test_graph_walks_are_scored_by_the_worst_pair():
    weights = metropolis_weights(16, CUBE)
    near, far = (divergence(first_arrivals(weights.toarray(), 0, [v])) for v in (1, 15))
    assert (near, far) == close((0.393767, 0.276549))
    assert near <= divergence(worst_delays(weights)) < 1.005 * near
    assert gaussian_epsilon(4 / math.sqrt(12), DELTA) == close(4.15182)


def test_a_complete_graph_given_as_edges_matches_the_closed_form():
    weights = metropolis_weights(12, np.array(list(itertools.combinations(range(12), 2))))
    assert divergence(worst_delays(weights)) == close(divergence(complete_delays(12)))


@quick
@given(st.integers(0, 10_000), st.integers(1, 3))
def test_no_user_and_no_coalition_on_a_random_graph_is_worse_off_than_reported(seed, colluders):
    generator, users = np.random.default_rng(seed), 6
    tree = [(user, generator.integers(user)) for user in range(1, users)]
    weights = metropolis_weights(users, np.vstack([tree, generator.integers(users, size=(4, 2))]))
    dense = weights.toarray()
    assert np.allclose(dense, dense.T) and np.allclose(dense.sum(axis=1), 1)
    worst = max(
        divergence(first_arrivals(dense, user, observers), 8.0)
        for user in range(users)
        for observers in itertools.combinations(set(range(users)) - {user}, colluders)
    )
    assert worst * (1 - 1e-9) <= divergence(worst_delays(weights, colluders), 8.0) < 1.2 * worst


@pytest.mark.parametrize(
    ("options", "answer", "gamma", "epsilon"),
    [(2, 1, 0.537883, 0.14875), (10, 2, 0.610163, 0.27291)],
)
def test_ring_histogram(options, answer, gamma, epsilon):
    assert response_gamma(answer, options) == close(gamma)
    assert response_epsilon(gamma, options) == close(answer)
    exact = blanket_epsilon(gamma, DELTA, 1000, options, 1, terms=1e9)
    assert exact == close(epsilon)
    assert exact <= blanket_epsilon(gamma, DELTA, 1000, options, 1) < 1.015 * exact


@pytest.mark.parametrize("rounds", [1, 2])
def test_the_blanket_against_every_possible_token(rounds):
    users, gamma, delta = 9, 0.6, 0.01

    def tokens(blanket_chances):
        """The chance of each blanket size and counts, if the user holds 0 and if it holds 1."""
        both = []
        for size, chance in blanket_chances:
            for first, second in itertools.product(range(size + 2), repeat=2):
                counts = np.array([first, second, size + 1 - first - second])
                if counts[2] >= 0:
                    rest = multinomial.pmf(counts - np.eye(3, dtype=int), size, [1 / 3] * 3)
                    both.append(chance * ((1 - gamma) * rest[:2] + gamma * rest.mean()))
        return np.array(both).T

    usual = tokens((size, binom.pmf(size, users - 2, gamma)) for size in range(users - 1))
    views = [usual, tokens([(math.ceil(gamma * users), 1.0)])]
    if rounds == 2:
        views = [np.einsum("hi,hj->hij", view, usual) for view in views]
    epsilon = blanket_epsilon(gamma, delta, users, 3, rounds)
    exact = max(np.maximum(view[0] - math.exp(epsilon) * view[1], 0).sum() for view in views)
    assert 0.99 * delta < exact <= delta


def test_a_ring_of_three_has_no_blanket_to_hide_in():
    account = blanket_account(Study(1, 1e-13, 3, topology="ring"), 2, 4)
    assert (account.accountant, account.gamma) == ("response", close(response_gamma(0.5, 4)))


def test_published_bounds():
    composed = [published.advanced_composition(0.1, uses, 1e-6) for uses in (10, 100)]
    assert composed == close([1.76743, 6.30823])
    sums = [published.complete_sum_bound(0.1, n, 100 * n, 100, 1e-7) for n in (100, 1000)]
    assert sums == close([2.5916, 0.7798])
    assert published.advanced_composition(0.1, 100, 1e-7) == close(6.7294)


@pytest.mark.parametrize(
    ("visits", "least"), [(100, 18), (published.visit_bound(100, 1, 1e-7), 15)]
)
def test_the_fewest_users_for_which_the_published_sum_beats_local_noise(visits, least):
    local = published.advanced_composition(0.1, visits, 1e-7)
    gains = (
        n
        for n in range(3, 30)
        if published.complete_sum_bound(0.1, n, 100 * n, visits, 1e-7) < local
    )
    assert next(gains) == least


def test_published_ring_bounds_are_looser_and_keep_to_their_conditions():
    assert published.ring_sum_bound(10, 10, DELTA) > 1.36757
    assert published.ring_sum_bound(3, 10, DELTA) is None
    ours = blanket_epsilon(response_gamma(0.5, 2), DELTA, 4000, 2, 1)
    assert ours < published.ring_histogram_bound(0.5, 4000, 1, DELTA) < 0.5
    assert published.ring_histogram_bound(1, 4000, 1, DELTA) is None


def test_a_fixed_schedule():
    assert schedule_exposure([[0, 1, 0, 0, 1, 0]]) == close(5 / 6)


def exact_weights(users, edges):
    dense = metropolis_weights(users, edges).toarray()
    return [[Fraction(chance).limit_denominator(100) for chance in row] for row in dense]


def test_gossip_hides_nothing_from_the_worst_observer():
    exposures = gossip_exposures(exact_weights(16, CUBE), 0, 10)
    assert [exposures[user] for user in (1, 3, 7, 15)] == [1, Fraction(2, 3), 1, 1]
    path = exact_weights(6, np.array(list(itertools.pairwise(range(6)))))
    assert gossip_exposures(path, 0, 5)[5] == 1


@settings(quick, max_examples=6)
@given(st.floats(0.05, 0.9), st.integers(50, 200), st.integers(2, 12), st.integers(1, 3))
def test_merging_a_blankets_counts_never_lowers_epsilon(gamma, users, options, rounds):
    coarse, exact = (blanket_epsilon(gamma, 1e-4, users, options, rounds, n) for n in (2e4, 1e9))
    assert coarse >= exact * (1 - 1e-4)
