"""A seeded audit. It plays an observer who must tell two neighbouring data sets apart.

The last user is the victim, and the one before it watches: it gets the route, the token when it
arrives and leaves, and the published result. How often it guesses right gives a lower bound on ε,
with 99.9% confidence for each threshold. δ is large, so that a few thousand runs have power.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta

from anonopt.operators.network.histograms import HistogramProtocol
from anonopt.operators.network.sgd import Examples, SgdProtocol
from anonopt.operators.network.sums import SumProtocol
from anonopt.privacy.noise import SimulatedRandomness
from tests.operators.network.studies import study

EPSILON, DELTA, RUNS = 1.0, 0.02, 1000


def loss_found(evidence, runs=RUNS):
    """`evidence(secret, randomness)` is one run's score, higher if the secret seems to be 1."""
    randomness = SimulatedRandomness(0)
    low, high = ([evidence(secret, randomness) for _ in range(runs)] for secret in (0, 1))
    thresholds = np.quantile(low, [0.5, 0.8, 0.9, 0.95, 0.99, 1])
    hits, alarms = (np.greater.outer(scores, thresholds).sum(axis=0) for scores in (high, low))
    least_hit = np.nan_to_num(beta.ppf(0.001, hits, runs - hits + 1))
    most_alarm = beta.ppf(0.999, alarms + 1, runs - alarms)
    return math.log(max(np.max((least_hit - DELTA) / most_alarm), 1))


def watched(holders, tokens, users, account, noisy, colluders=1):
    """The likelihood-ratio score, from what the token gained between the observers' visits."""
    is_observer = (holders >= users - 1 - colluders) & (holders < users - 1)
    own = holders == users - 1
    own &= np.cumsum(own) <= account.contributions
    if account.accountant == "walk":
        own[len(own) - account.closing :] = False
    windows, unseen = np.cumsum(is_observer), ~is_observer
    gained, turns, draws = (
        np.bincount(windows[unseen], amounts[unseen])
        for amounts in (np.diff(tokens, prepend=0), own, noisy)
    )
    return np.sum(turns * gained / np.maximum(draws, 1e-9))


def audit_sum(protocol):
    users, account = protocol.study.users, protocol.account

    def evidence(secret, randomness):
        run = protocol.run(np.append(np.full(users - 1, 0.5), secret), randomness)
        hops = np.arange(len(run.holders))
        noisy = np.ones(len(hops))
        if account.accountant == "ring":
            noisy = (hops % (users - 1) == 0) | (hops == hops[-1]) & bool(account.closing)
        return watched(run.holders, run.tokens, users, account, noisy, protocol.study.colluders)

    return loss_found(evidence)


def audit_sgd(protocol):
    """Only the victim has a row, and its clipped gradient points one way or the other."""
    users = protocol.study.users
    first, end = np.zeros(users, np.int64), np.eye(users, dtype=np.int64)[-1]

    def evidence(secret, randomness):
        data = Examples(np.array([[2.0 * secret - 1]]), first, end)
        run = protocol.run(data, np.zeros(1), randomness)
        noisy = np.ones(len(run.holders))
        return watched(run.holders, run.tokens[:, 0], users, protocol.account, noisy)

    return loss_found(evidence)


def audit_histogram(protocol):
    """Everybody else has no row. The observer sees what was added after its own last turn."""
    users = protocol.study.users

    def evidence(secret, randomness):
        truths = np.append(np.full(users - 1, 2), secret)[:, None]
        run = protocol.run(truths, randomness)
        counts = np.bincount(run.items[np.argmax(run.holders == users - 2) + 1 :], minlength=3)
        return counts[1] - counts[0]

    return loss_found(evidence)


def small(users, topology, trust="network", colluders=1):
    return study(users, trust, topology, epsilon=EPSILON, delta=DELTA, colluders=colluders)


def summing(*arguments, visits=3, **options):
    return SumProtocol.calibrated(small(*arguments, **options), 0, 1, visits, hops=40, closing=10)


def training(topology, visits):
    shape = {"hops": 13 * visits, "visits": visits, "closing": 10}
    return SgdProtocol.calibrated(
        small(8, topology), **shape, clip=0.1, step_size=0.1, radius=100.0
    )


MECHANISMS = {
    "ring sum": (audit_sum, lambda: summing(5, "ring")),
    "complete sum": (audit_sum, lambda: summing(8, "complete")),
    "complete sum, colluders": (audit_sum, lambda: summing(12, "complete", colluders=3)),
    "graph sum": (audit_sum, lambda: summing(8, "graph", visits=10)),
    "complete sgd": (audit_sgd, lambda: training("complete", 3)),
    "graph sgd": (audit_sgd, lambda: training("graph", 10)),
    "ring histogram": (
        audit_histogram,
        lambda: HistogramProtocol.calibrated(small(100, "ring"), 2, 1),
    ),
    "local histogram": (
        audit_histogram,
        lambda: HistogramProtocol.calibrated(small(5, "ring", "local"), 2, 1),
    ),
}


def altered(protocol, **changes):
    return replace(protocol, account=replace(protocol.account, **changes))


@pytest.mark.parametrize("name", MECHANISMS)
def test_the_observer_finds_no_more_loss_than_is_reported(name):
    audit, make = MECHANISMS[name]
    protocol = make()
    assert not protocol.account.fallback
    assert audit(protocol) <= EPSILON


@pytest.mark.parametrize("name", MECHANISMS)
def test_the_observer_catches_noise_that_was_cut(name):
    audit, make = MECHANISMS[name]
    protocol = make()
    account = protocol.account
    cut = {"sigma": account.sigma / 4}
    if account.options:
        cut = {"gamma": account.gamma / 4, "closing": account.closing // 4}
    assert audit(altered(protocol, **cut)) > EPSILON


@pytest.mark.parametrize("name", ["ring sum", "ring histogram"])
def test_the_observer_catches_a_missing_closing_step(name):
    audit, make = MECHANISMS[name]
    assert audit(altered(make(), closing=0)) > EPSILON
