"""`project` with nothing but its columns named, on small and ordinary tables."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import anonopt
from anonopt.attacks.views import with_views
from anonopt.operators.projection import sanitizing
from anonopt.operators.projection.leak import margin
from anonopt.operators.projection.split import Split
from anonopt.privacy.noise import SimulatedRandomness

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QUICK = {"keep_rest": True, "evaluations": 60, "jobs": 1}


def diabetes():
    frame = load_diabetes(as_frame=True, scaled=False).frame
    return frame.assign(target=(frame["target"] > 140).astype(int), site="north")


@pytest.fixture(scope="module", autouse=True)
def seeded_noise():
    """On 111 test rows, the draw alone moves the accuracy between 0.54 and 0.69."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sanitizing, "SystemRandomness", lambda: SimulatedRandomness(0))
        yield


@pytest.fixture(scope="module")
def released():
    options = QUICK | {"fix": "mask=1", "family": "shaped"}
    return anonopt.project(diabetes(), "age,sex", "target", **options)


def test_a_small_table_is_released_with_a_cross_validated_leak_and_a_margin(released):
    assert released.measures["leak"] <= 0.1 and released.measures["balanced_accuracy"] > 0.53
    assert "4-fold cross-validation" in released.guarantee.statement
    assert 0.02 < released.measures["leak_margin"] < 0.14
    assert "points higher" in released.guarantee.statement
    assert "Constant columns were skipped: 'site'." in released.warnings


def test_new_records_need_no_private_column_that_the_plan_does_not_use(released):
    rows = diabetes()
    blind = rows.drop(columns=["age", "sex"])
    assert released.transform(blind).equals(released.transform(rows))
    applied = anonopt.apply(released, blind)
    assert len(applied.table) == len(rows) and "cosine" not in applied.measures
    assert any("not checked again" in warning for warning in applied.warnings)
    with pytest.raises(anonopt.InputError, match="no column"):
        anonopt.apply(released, rows[["age", "sex", "target"]])


def test_the_floor_that_a_refusal_names_works():
    with pytest.raises(anonopt.RequirementError, match="was tried") as refusal:
        anonopt.project(diabetes(), "age,sex", "target", min_cosine=0.98, **QUICK)
    floor = float(re.search(r"([\d.]+) was tried", str(refusal.value))[1])
    result = anonopt.project(diabetes(), "age,sex", "target", min_cosine=floor, **QUICK)
    assert result.measures["cosine"] >= floor


@pytest.mark.parametrize("sizes", [[1] * 120, [1] * 500, [20] * 60 + [1] * 440])
@pytest.mark.parametrize("truth", [0.2, 0.08])
def test_the_margin_covers_the_true_leak_nineteen_times_in_twenty(sizes, truth):
    rng, agents = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    guess, rest = rng.normal(size=(2, 2000, len(sizes)))[:, :, agents]
    secret = truth**0.5 * guess + (1 - truth) ** 0.5 * rest
    held_out = 1 - np.mean((secret - truth**0.5 * guess) ** 2, axis=1) / secret.var(axis=1)
    unlucky = max(np.quantile(held_out, 0.05), 0)
    assert truth - 0.01 < unlucky + margin(unlucky, agents) < truth + (0.02 if unlucky else 0.08)


def test_the_margin_is_defined_for_no_leak_and_for_a_whole_one():
    assert 0.1 < margin(0.0, np.arange(100)) < 0.15
    assert margin(1.0, np.arange(100)) == 0


def test_the_margin_counts_agents_and_not_their_rows():
    rng, agents = np.random.default_rng(0), np.arange(2400) // 24
    frame = pd.DataFrame(rng.normal(size=(2400, 3)), columns=["a", "b", "c"])
    frame = frame.assign(id=agents, age=rng.normal(size=100)[agents], ill=frame["a"] > 0)
    options = QUICK | {"evaluations": 4, "family": "drop", "max_leak": 0.5}
    result = anonopt.project(frame, "age", "ill", agent="id", **options)
    assert result.measures["leak_margin"] > 0.1


def test_the_search_never_rotates_the_test_rows_in_and_agents_stay_whole():
    agents = np.arange(600) // 3
    split = Split.of(agents, 0)
    searched, tested = (split.rotations(agents, with_test=flag) for flag in (False, True))
    assert [own.test.tolist() for own in searched] == [split.test.tolist()] * 2
    assert sorted(np.concatenate([own.test for own in (split, *tested)])) == list(range(600))
    for own in (*searched, *tested):
        assert sum(len(set(agents[rows])) for rows in (own.fit, own.validation, own.test)) == 200


def test_a_threshold_counts_as_a_secret_of_its_own():
    """Knowing who is young explains little of age, and all of being young."""
    ages = np.random.default_rng(0).integers(18, 90, 3000).astype(float)
    views = with_views(ages[:, None], np.zeros(1, np.intp), ["number"], np.arange(3000))[0]
    told = [np.corrcoef(view, ages < 24)[0, 1] ** 2 for view in views.T]
    assert told[0] < 0.3 and max(told) > 0.8
