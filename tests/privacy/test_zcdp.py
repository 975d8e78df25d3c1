"""The ledger's accounts against dp-accounting, OpenDP and plain sums."""

import dp_accounting
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from anonopt import VerificationError
from anonopt.privacy.noise import SimulatedRandomness
from anonopt.privacy.zcdp import LEAST_HOLDERS, Ledger, epsilon_for, rho_for


def ledger(rho=1.0, delta=1e-6):
    return Ledger(rho, delta, SimulatedRandomness(0))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0.01, 50), st.sampled_from([1e-3, 1e-6, 1e-12]))
def test_a_budget_is_worth_what_dp_accounting_says(epsilon, delta):
    rho = rho_for(epsilon, delta)
    accountant = dp_accounting.rdp.RdpAccountant(1 + np.geomspace(0.02, 1e5, 3000))
    accountant.compose(dp_accounting.ZCDpEvent(rho))
    assert accountant.get_epsilon(delta) == pytest.approx(epsilon, rel=1e-4)
    assert epsilon_for(rho, delta) <= epsilon


def test_the_draws_cost_no_more_by_the_discrete_gaussians_own_loss_distribution():
    from dp_accounting.pld import privacy_loss_distribution as pld

    book = ledger(rho_for(1, 1e-9))
    for share, cap in ((0.2, 1), (0.3, 3), (0.5, 2)):
        book.counts("", np.zeros(1, int), share * book.rho, cap)
    first, second, third = (
        pld.from_discrete_gaussian_mechanism(float(own.parameter) ** 0.5, own.sensitivity)
        for own in book.draws
    )
    assert 0.9 < first.compose(second).compose(third).get_epsilon_for_delta(1e-9) <= 1


def test_a_choice_costs_what_opendp_says():
    dp = pytest.importorskip("opendp.prelude")
    book, borrowed = ledger(), {"contrib"} - pytest.importorskip("opendp.mod").GLOBAL_FEATURES
    book.choice("", np.arange(4), 0.01, 130)
    [draw] = book.draws
    dp.enable_features(*borrowed)
    try:
        space = dp.vector_domain(dp.atom_domain(T=int)), dp.linf_distance(T=int)
        theirs = dp.m.make_noisy_max(
            *space, dp.zero_concentrated_divergence(), float(1 / draw.parameter)
        )
    finally:
        dp.disable_features(*borrowed)
    assert theirs.map(130) == pytest.approx(draw.rho) == pytest.approx(0.01)


@pytest.mark.parametrize("rho", [1e-4, 0.05, 1])
def test_a_threshold_is_passed_by_chance_no_more_often_than_its_delta(rho):
    book = ledger()
    book.values("", {}, rho, 1e-7)
    [draw], noise = book.draws, np.arange(-2000, 2001)
    chances = special.softmax(-(noise**2) / (2 * float(draw.parameter)))
    assert chances[LEAST_HOLDERS + noise >= draw.threshold].sum() <= draw.delta <= 1e-7


def test_one_holder_is_never_named_whatever_the_noise_and_the_order_tells_nothing():
    book = ledger()
    book.randomness.discrete_gaussian = lambda variance, count: np.full(count, 10**6)
    assert list(book.values("job", {"z": 2, "lone": 1, "a": 9}, 0.1, 1e-7)) == ["a", "z"]


def test_nothing_is_drawn_past_the_budget():
    book = ledger(1, 1e-6)
    book.counts("", np.zeros(1, int), 0.6, 1)
    book.values("", {}, 0.001, 9e-7)
    with pytest.raises(VerificationError, match="does not cover"):
        book.choice("", np.zeros(1, int), 0.5, 1)
    with pytest.raises(VerificationError, match="does not cover"):
        book.values("", {}, 0.001, 9e-7)
    assert len(book.draws) == 2
