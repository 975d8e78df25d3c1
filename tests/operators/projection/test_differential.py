"""Release noise comes from the operating system, so it is checked to six standard errors."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import anonopt
from anonopt.errors import InputError, VerificationError
from tests.operators.projection.people import encoded, in_order, people, project

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")

PROTECTED, PUBLIC = people(4000, seed=1), people(800, seed=2)
PRIVATE = {"epsilon": 6, "delta": 1e-5, "public": PUBLIC, "min_cosine": None, "max_leak": None}


@pytest.fixture(scope="module")
def result():
    return project(PROTECTED, **PRIVATE)


def test_the_vector_and_the_label_spend_exactly_the_budget(result):
    claim, plan, published = result.guarantee.parameters, result.plan, in_order(result)
    assert result.guarantee.kind == "differential"
    assert result.guarantee.covers == tuple(published)
    at_random, ratio = claim["target_random_share"], 2 * plan["clip"] / claim["sigma"]
    left = 6 - math.log((1 - at_random / 2) / (at_random / 2))
    delta = norm.cdf(ratio / 2 - left / ratio) - math.exp(left) * norm.cdf(
        -ratio / 2 - left / ratio
    )
    assert 0.999e-5 < delta <= 1e-5

    flipped = (published["ill"] != PROTECTED["ill"]).mean()
    assert flipped == pytest.approx(at_random / 2, abs=6 * math.sqrt(at_random / 2 / 4000))
    clean = encoded(plan, PROTECTED) @ plan["matrix"]
    for place, cap in enumerate(plan["caps"]):
        clean[:, place] = clean[:, place].clip(-cap, cap)
    clean *= np.minimum(1, plan["clip"] / np.linalg.norm(clean, axis=1))[:, None]
    noise = published.drop(columns="ill").to_numpy() - clean
    assert noise.std() == pytest.approx(claim["sigma"], rel=0.07)
    assert result.measures["measured_on"] == "the public table's test rows"


def test_nothing_but_the_rows_depends_on_the_protected_table(result):
    odd = people(300, seed=7).assign(a=1e9, ill="a secret diagnosis")
    other = project(odd, **PRIVATE)
    assert (other.plan, other.guarantee) == (result.plan, result.guarantee)
    assert other._release.columns == result._release.columns
    assert set(other.table["ill"]) == {"yes", "no"}
    assert other.table["z1"].abs().max() < other.plan["clip"] + 7 * other.plan["sigma"][0]


def test_apply_keeps_the_word_that_the_choice_was_not_paid_for(tmp_path):
    run = project(PROTECTED[:300], chosen_on_private=True, **PRIVATE).save(tmp_path / "run")
    once = anonopt.apply(run, people(5, seed=3))
    twice = anonopt.apply(once, people(5, seed=4), out=tmp_path / "again")
    assert once.guarantee.kind == twice.guarantee.kind == "none"
    for name in ("datasheet.md", "datapackage.json"):
        assert "was not paid for" in (tmp_path / "again" / "release" / name).read_text()


def test_a_saved_plan_keeps_its_guarantee_unless_its_noise_is_lowered(result, tmp_path):
    assert anonopt.apply(result, people(5, seed=3)).guarantee == result.guarantee
    run = result.save(tmp_path / "run")
    text = (run / "plan.json").read_text().replace('"epsilon": 6.0', '"epsilon": 1.0')
    (run / "plan.json").write_text(text)
    with pytest.raises(VerificationError, match="too small for the stated epsilon"):
        anonopt.apply(run, people(5, seed=3))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"public": None}, "--public together"),
        ({"delta": None}, "--delta"),
        ({"epsilon": 0}, "greater than 0"),
        ({"floor_mode": "gate"}, "cannot be differentially private"),
        ({"floor_mode": "prefix"}, "cannot be differentially private"),
        ({"sigma": 0.1}, "sigma cannot be set"),
        ({"public": PROTECTED}, "also in the protected table"),
        ({"public": pd.concat([PUBLIC, PROTECTED[:50]])}, "also in the protected table"),
        ({"public": PUBLIC.drop(columns="a")}, "public table cannot be used.* no column 'a'"),
    ],
)
def test_it_is_not_claimed_where_its_conditions_fail(options, cause):
    with pytest.raises(InputError, match=cause):
        project(PROTECTED, **PRIVATE | options)


def test_no_record_settles_how_anothers_date_is_read():
    def dated(table, *last):
        days = pd.date_range("2020-01-01", periods=len(table)).strftime("%Y-%m-%d")
        return table.assign(day=[*days[len(last) :], *last])

    options, new = PRIVATE | {"public": dated(PUBLIC)}, people(5, seed=3)
    plan = project(dated(PROTECTED[:300]), **options)
    assert any("input was accepted" in sentence for sentence in plan.guarantee.assumptions)
    for other in ("13/01/2020", "01/13/2020"):
        with pytest.raises(InputError, match="--date-format"):
            project(dated(PROTECTED[:300], "01/12/2020", other), **options)
        with pytest.raises(InputError, match="--date-format"):
            anonopt.apply(plan, dated(new, "01/12/2020", other))
    applied = anonopt.apply(plan, dated(new, "01/12/2020"), date_format="%d/%m/%Y")
    assert len(applied.table) == 5
    with pytest.raises(InputError, match="--decimal"):
        anonopt.apply(plan, dated(new).assign(a=["1.250"] * 4 + ["1,5"]))
