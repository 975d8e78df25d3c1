"""The estimators are unbiased with the variance that they state, and SGD is the plain algorithm."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from anonopt.operators.network import routes
from anonopt.operators.network.histogram_operator import Tallies
from anonopt.operators.network.histograms import HistogramProtocol
from anonopt.operators.network.sgd import Examples, SgdProtocol
from anonopt.operators.network.sums import SumProtocol
from anonopt.operators.network.users import Users
from anonopt.privacy.noise import SimulatedRandomness
from tests.operators.network.studies import study

RUNS = 1200
SETTINGS = [
    ("local", "ring"),
    ("network", "ring"),
    ("network", "complete"),
    ("network", "graph"),
]


def assert_unbiased(estimates, variances, truth):
    deviation = np.sqrt(np.mean(variances, axis=0))
    assert (np.abs(np.mean(estimates, axis=0) - truth) < 3.5 * deviation / RUNS**0.5).all()
    assert np.std(estimates, axis=0) == pytest.approx(deviation, rel=0.07)


def test_the_error_of_a_ring_sum_matches_the_reference():
    protocol = SumProtocol.calibrated(study(1000, topology="ring"), 0, 10, visits=10)
    assert protocol.standard_error() == pytest.approx(46.28, rel=1e-3)


@pytest.mark.parametrize(("trust", "topology"), SETTINGS[1:])
def test_a_sum_is_unbiased_with_the_stated_error(trust, topology):
    protocol = SumProtocol.calibrated(study(30, trust, topology, epsilon=3), -1, 4, 3, 70, 10)
    assert not protocol.account.fallback
    totals, randomness = np.linspace(2, 4, 30), SimulatedRandomness(1)
    runs = [protocol.run(totals, randomness) for _ in range(RUNS)]
    variances = [protocol.as_run(run).standard_error() ** 2 for run in runs]
    assert_unbiased([run.value for run in runs], variances, totals.sum())


def test_the_error_of_a_walk_allows_for_uneven_visits():
    """With little noise, and totals at both ends of the range, the bound is nearly reached."""
    protocol = SumProtocol.calibrated(study(400, epsilon=300), 0, 1, 2, 500, 10)
    totals, randomness = np.arange(400) % 2 * 1.0, SimulatedRandomness(2)
    values = [protocol.run(totals, randomness).value for _ in range(RUNS)]
    assert protocol.standard_error() > 2 * protocol.noise_error()
    assert_unbiased(values, [protocol.standard_error() ** 2], 200)


def test_a_total_outside_the_range_is_clipped():
    protocol = SumProtocol.calibrated(study(3, topology="ring", epsilon=1e6), 0, 1)
    run = protocol.run(np.array([1e9, -5, 0.5]), SimulatedRandomness(0))
    assert run.value == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize(("trust", "topology"), SETTINGS)
def test_a_histogram_is_unbiased_with_the_stated_error(trust, topology):
    """Half the users hold two rows and half hold one."""
    protocol = HistogramProtocol.calibrated(study(60, trust, topology, delta=1e-3), 3, 2, 150)
    tallies = Tallies(np.repeat([0, 1, 2], [60, 25, 5]), Users.dealt(90, 60))
    truth, randomness = np.array([60.0, 25, 5]), SimulatedRandomness(3)
    runs = [
        protocol.run(tallies.answers(np.arange(3), 2, randomness), randomness) for _ in range(RUNS)
    ]
    variances = [protocol.as_run(run).variances(truth) for run in runs]
    assert_unbiased([run.counts for run in runs], variances, truth)


def test_a_walk_follows_the_graph():
    graph = study(8, topology="graph")
    holders = routes.route(graph, 40_000, SimulatedRandomness(0))
    moves = np.zeros((8, 8))
    np.add.at(moves, (holders[:-1], holders[1:]), 1)
    expected = graph.weights.toarray() * moves.sum(axis=1, keepdims=True)
    assert not moves[expected == 0].any()
    assert stats.chisquare(moves[expected > 0], expected[expected > 0]).pvalue > 0.01


def sgd(trust="network", topology="complete", **changes):
    options = {"hops": 60, "visits": 4, "closing": 5, "clip": 0.3, "step_size": 0.5, "radius": 2.0}
    return SgdProtocol.calibrated(study(12, trust, topology, epsilon=20), **options | changes)


def examples(seed):
    generator = np.random.default_rng(seed)
    ends = np.cumsum([0, *generator.integers(0, 4, 12)])
    rows = generator.normal(size=(ends[-1], 3))
    return Examples(rows / np.linalg.norm(rows, axis=1, keepdims=True), ends[:-1], ends[1:])


@pytest.mark.parametrize("trust", ["network", "local", "central"])
def test_the_compiled_walk_is_the_plain_algorithm(trust):
    protocol, data, start = sgd(trust), examples(0), np.array([0.5, 0, -1])
    run = protocol.run(data, start, SimulatedRandomness(5))
    account, generator = protocol.account, np.random.default_rng(5)
    holders = generator.integers(12, size=60 + (5 if trust == "network" else 0))
    token, visits = start, np.zeros(12)
    for hop, user in enumerate(holders):
        rows = data.rows[data.first[user] : data.end[user]]
        allowed = hop < 60 and (visits[user] < 4 or trust == "central")
        visits[user] += 1
        if allowed or trust == "network":
            pulls = np.minimum(1 / (1 + np.exp(rows @ token)), 0.3)
            gradient = -pulls @ rows / max(len(rows), 1) * allowed
            moved = token - 0.5 * (gradient - account.sigma * generator.normal(size=3)) - start
            token = start + moved * min(1, 2 / np.linalg.norm(moved))
        assert run.tokens[hop] == pytest.approx(token, abs=1e-8)
    assert len(run.tokens) == len(holders)


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.floats(0.01, 1), st.floats(0.01, 8))
def test_no_step_pushes_two_runs_apart(seed, clip, step_size):
    """Amplification by iteration rests on this, for every step size that the accountant accepts."""
    protocol = sgd(clip=clip, step_size=step_size, radius=1e9)
    starts = np.random.default_rng(seed).normal(size=(2, 3))
    one, other = (protocol.run(examples(seed), s, SimulatedRandomness(seed)).tokens for s in starts)
    distances = np.linalg.norm([starts[0] - starts[1], *(one - other)], axis=1)
    assert protocol.account.accountant == "walk"
    assert (np.diff(distances) < 1e-8).all()


@pytest.mark.parametrize(
    ("protocol", "cause"),
    [(lambda: sgd(step_size=8.1), "step size"), (lambda: sgd(topology="ring"), "successor")],
)
def test_a_failed_condition_gives_the_local_noise_and_says_why(protocol, cause):
    account = protocol().account
    assert (account.accountant, account.sigma) == ("local", sgd("local").account.sigma)
    assert account.sigma > sgd().account.sigma
    assert cause in account.fallback
