"""Pooled totals: their noise, what an observer can get from them, and the models they train."""

import json
import math
import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from dp_accounting import get_epsilon_gaussian, get_sigma_gaussian
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.operators.network.features import ScaledColumn, Target
from anonopt.operators.network.pooling import Pool
from anonopt.operators.network.statistics import Descent, Histogram, Sum
from anonopt.operators.network.users import Users
from anonopt.privacy.network.study import pooled_account, spent
from anonopt.release import gate
from tests.operators.network.studies import people, study
from tests.operators.network.test_audit import DELTA, EPSILON, loss_found
from tests.toys import command

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
BUDGET = {"epsilon": 1, "delta": 1e-6, "jobs": 1}
UNIT_SUM = Sum(column="x", bounds=(0, 1), rows_per_user=1)


def sites(count, topology, **options):
    return replace(study(count, topology=topology, **options), unit="person")


def descent(rounds=4, basis=((1, 0), (0, 1)), **changed):
    settings = {"features": [ScaledColumn("x")], "target": Target("y", None), "start": [0, 0]}
    settings |= {"people": 10, "clip": 0.4, "step_size": 1} | changed
    return Descent(rounds=rounds, basis=basis, **settings)


@pytest.mark.parametrize(("trust", "gaussian"), [("central", 42.25), ("local", 1336)])
def test_the_smaller_noise_is_chosen(trust, gaussian):
    draws = 1 if trust == "central" else 1000
    alone = pooled_account(study(1000, trust), 1, 10)
    assert alone.sigma * draws**0.5 == pytest.approx(gaussian, rel=1e-3)
    chosen = pooled_account(study(1000, trust), 1, 10, 10)
    assert (chosen.noise, chosen.sigma) == ("laplace", pytest.approx(10 * 2**0.5))
    assert pooled_account(study(1000, trust), 100, 10, 10).noise == "gaussian"


@pytest.mark.parametrize(
    ("topology", "colluders"), [("ring", 1), ("complete", 1), ("complete", 2), ("complete", 4)]
)
def test_no_coalition_can_get_more_from_its_view_than_is_accounted_for(topology, colluders):
    """A view is linear in the inputs, so its exact loss is a Mahalanobis distance."""
    own, rounds = sites(5, topology, colluders=colluders), 7
    pool = Pool.calibrated(own, descent(rounds))
    variances = np.isin(range(5), pool.noisers) * pool.account.sigma**2
    worst = 0
    for coalition in combinations(range(5), colluders):
        # Shares are uniform, so only the total shows. On a ring, so does the arriving token.
        view = np.array([np.ones(5), *([np.arange(5) < coalition[0]] * (topology == "ring"))])
        view[:, coalition] = 0
        covariance = view * variances @ view.T
        for shift in view.T * 0.8:
            scaled = np.linalg.pinv(covariance) @ shift
            assert covariance @ scaled == pytest.approx(shift)  # No part of it is free of noise.
            worst = max(worst, rounds * shift @ scaled)
    assert get_epsilon_gaussian(worst**-0.5, 1e-6) == pytest.approx(1, abs=1e-6)
    assert spent(own, pool.account) <= 1


def audited(pool, victim):
    """The second party watches the token arrive, and every round's total."""
    draws, step = pool.draws(random.Random(0).randrange), pool.statistic.sensitivity[0]

    def evidence(secret, _):
        seen = 0
        for _ in range(pool.statistic.rounds):
            own = [np.array([secret * step * (party == victim)]) for party in range(4)]
            sent = [pool.contribution(party, own[party], draws)[0] for party in range(4)]
            sent[1] = 0
            if pool.account.accountant == "ring":
                sent = sent[:1] if victim == 0 else sent[1:]
            seen += sum(sent) * pool.grid
        return seen

    return loss_found(evidence, 600)


@pytest.mark.parametrize("statistic", [UNIT_SUM, descent(2)], ids=["laplace", "gaussian"])
@pytest.mark.parametrize(("topology", "victim"), [("ring", 0), ("ring", 2), ("complete", 3)])
def test_an_observer_finds_no_more_loss_than_is_reported(statistic, topology, victim):
    pool = Pool.calibrated(sites(4, topology, epsilon=EPSILON, delta=DELTA), statistic)
    assert audited(pool, victim) <= EPSILON
    cut = replace(pool.account, sigma=pool.account.sigma / 4)
    assert audited(replace(pool, account=cut), victim) > EPSILON


@pytest.mark.parametrize("topology", ["ring", "complete"])
def test_a_total_is_unbiased_with_the_stated_error(topology):
    bins = Histogram(column="x", rows_per_user=1, bins=[*"ab"], categories=[*"ab"], groups=[0, 1])
    pool = Pool.calibrated(sites(5, topology), bins)
    draws = pool.draws(random.Random(1).randrange)
    totals = [pool.simulate(lambda _: np.array([7.0, 0]), draws)[0] for _ in range(1500)]
    assert np.mean(totals, axis=0) == pytest.approx([7, 0], abs=0.1 * pool.standard_error())
    assert np.std(totals, axis=0) == pytest.approx(pool.standard_error(), rel=0.1)


CELLS = st.sampled_from(["", "0", "1", "-3", "0.5", "1e300", "-1e300"])
SIZES = st.sampled_from([0, 1, -2, 1e-170, 1e-320, 1e200])


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(
        st.lists(st.tuples(CELLS, st.sampled_from(["0", "1", ""])), max_size=5),
        min_size=2,
        max_size=2,
    ),
    st.lists(SIZES, min_size=4, max_size=4),
    SIZES,
)
def test_no_rows_and_no_settings_move_a_step_past_its_sensitivity(versions, basis, total):
    statistics = [
        Sum(column="x", bounds=(-2, 5), rows_per_user=2),
        Histogram(column="x", rows_per_user=2, bins=["a", "b"], edges=[-5, 0.2, 2], groups=[0, 1]),
        descent(basis=[basis[:2], basis[2:]]),
    ]
    for statistic in statistics:
        vectors = []
        for rows in versions:
            frame = pd.DataFrame([("1", "1"), *rows], columns=["x", "y"], dtype=str)
            step = statistic.step(frame, Users(np.minimum(np.arange(len(frame)), 1), 2))
            vectors.append(step([np.full(2, total)]))
        moved, (l2, l1) = vectors[0] - vectors[1], statistic.sensitivity
        assert np.linalg.norm(moved) <= l2 * (1 + 1e-9)
        assert np.abs(moved).sum() <= (l1 or math.inf) * (1 + 1e-9)


def hospitals(count=3000):
    table = people(count, rows=1)
    return table.assign(site=np.arange(count) % 5)


@pytest.mark.parametrize("topology", ["ring", "complete"])
def test_people_within_sites_cost_little_more_than_a_curator(topology):
    table = hospitals()
    result = anonopt.network_sum(
        table, column="age", bounds=(0, 100), site="site", user="id", topology=topology, **BUDGET
    )
    estimate = result.documents["estimate.json"]
    assert estimate["standard_error"] <= 1.5 * 100 * get_sigma_gaussian(1, 1e-6)
    assert estimate["value"] == pytest.approx(
        table["age"].sum(), abs=20 * estimate["standard_error"]
    )
    assert "any one person at one of 5 sites" in result.guarantee.statement
    for key, value in [("noisers", 1), ("sigma", 100), ("sensitivity", 50), ("contributions", 2)]:
        damaged = estimate | {"privacy": estimate["privacy"] | {key: value}}
        with pytest.raises(anonopt.VerificationError):
            gate.check(result._release, {"estimate.json": damaged}, result._data)


def test_declared_categories_are_learnt_with_no_public_rows():
    table = hospitals()
    table["ill"] = (table["job"] == "nurse").astype(int)
    options = {"keep": "job,age", "bounds": "age=0:100", "evaluations": 6, "users": len(table)}
    result = anonopt.network_sgd(
        table, target="ill", order={"job": "cook,nurse,pilot,clerk"}, **options, **BUDGET
    )
    model = result.documents["model.json"]
    assert model["privacy"]["accountant"] == "ring"
    slopes = model["coefficients"]
    scores = table["job"].map(lambda job: slopes[f"job={job}"]) + slopes["age"] * table["age"]
    assert ((scores + model["intercept"] > 0) == table["ill"]).mean() > 0.95


def test_no_epsilon_is_spent_on_a_model_that_would_lose_to_the_majority(tmp_path, capsys):
    hospitals(60).to_csv(table := tmp_path / "t.csv", index=False)
    words = ["network", "sgd", table, "--site", "site", "--target", "ill", "--keep", "age,pay"]
    words += ["--epsilon", 0.01, "--delta", 1e-6, "--evaluations", 6, "--out", tmp_path / "run"]
    assert command(*words) == 1
    assert "no ε was spent" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
    assert command(*words, "--go-on") == 0
    assert "majority guess" in capsys.readouterr().err
    assert json.loads((tmp_path / "run/release/model.json").read_text())["rounds"] >= 1
