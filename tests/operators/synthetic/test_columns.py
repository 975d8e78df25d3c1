"""Each kind of column comes out as that kind, with no domain given or with one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt import InputError, RequirementError
from anonopt.operators.synthetic.forms import Forms
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import strings
from tests.operators.synthetic.patients import cells, distance, patients, synthesized

ROWS = 3000
rng = np.random.default_rng(0)
DAYS = pd.Series(pd.Timestamp("1990-01-01") + pd.to_timedelta(rng.integers(0, 4000, ROWS), "D"))


@pytest.mark.parametrize(
    ("numbers", "pattern"),
    [
        (rng.integers(1990, 2020, ROWS), r"\d{4}"),
        (rng.normal(-119, 2, ROWS).round(2), r"-1\d\d(\.\d\d?)?"),
        (rng.lognormal(10, 1, ROWS).round(-2), r"\d+00"),
        (rng.random(ROWS).round(6) / 1000, r"0(\.\d+)?"),
        (np.where(rng.random(ROWS) < 0.7, 0, rng.integers(1000, 9000, ROWS)), r"0|\d{4}"),
    ],
)
def test_numbers_keep_their_distribution_and_their_step(numbers, pattern):
    from scipy.stats import ks_2samp

    made = cells(pd.DataFrame({"x": numbers}))["x"]
    assert made.str.fullmatch(pattern).all()
    assert ks_2samp(made.astype(float), numbers).statistic < 0.04


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%b %Y", "%Y-%m-%d 08:15"]
)
def test_dates_come_out_in_iso_form_whichever_way_they_were_written(spelling):
    made = cells(pd.DataFrame({"day": DAYS.dt.strftime(spelling)}))["day"]
    days = pd.to_datetime(made, format="%Y-%m" if spelling == "%b %Y" else "%Y-%m-%d")
    assert days.notna().all()
    for share in (0.1, 0.5, 0.9):
        assert abs((days.quantile(share) - DAYS.quantile(share)).days) < 90


def test_gaps_words_codes_and_times_keep_their_shares():
    table = pd.DataFrame(
        {
            "pay": rng.choice(["10", "20", "", "NA"], ROWS),
            "children": rng.choice(["0", "1", "2", "3+"], ROWS),
            "zip": rng.choice(["02139", "10001", "94110"], ROWS),
            "job": rng.choice(["nurse", "?", ""], ROWS),
            "at": rng.choice(["08:15", "17:30"], ROWS),
        }
    )
    made = cells(table, 8, date_format="%d%m%Y")
    for name in table:
        assert distance(made[[name]], table[[name]].replace("NA", "")) < 0.03


def test_one_extreme_value_does_not_show():
    made = cells(pd.DataFrame({"pay": [*rng.integers(1000, 5000, ROWS), 9_000_000]}))
    assert made["pay"].astype(int).between(1000, 4999).all()


def test_public_values_come_through_where_paid_ones_would_be_too_rare():
    def table(seed):
        own = np.random.default_rng(seed)
        return pd.DataFrame(
            {
                "town": own.integers(40, size=2400),
                "age": 5 * own.integers(4, 16, 2400),
                "x": own.random(2400).round(4),
            }
        ).assign(town=lambda t: "t" + t["town"].astype(str))

    unaided = synthesized(table(0), 1)
    assert (unaided.table["town"] == "(other)").mean() > 0.8
    assert "'town'" in " ".join(unaided.warnings)
    made = cells(table(0), 1, public=table(1).rename(columns=str.upper))
    assert made["town"].nunique() > 35
    assert set(made["age"]) == set(table(1)["age"].astype(str))
    assert made["x"].astype(float).between(0, 1).all()


def test_a_table_that_the_noise_drowns_is_not_published():
    with pytest.raises(RequirementError, match="noise hides"):
        synthesized(patients(20), 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ()}, "--keep"),
        ({"epsilon": 0}, "greater than 0"),
        ({"rows_per_person": 2}, "needs --person"),
        ({"keep": "age,town", "person": "town"}, "two roles"),
        ({"keep_order": True}, "no order"),
        ({"public": pd.DataFrame({"z": [1]})}, "none of the columns"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        synthesized(patients(50), **options)


CELL = st.text("0123456789-/.:,e+<> $a", max_size=12) | st.sampled_from(
    ["13/01/2020", "01/13/2020", "01/02/2020", "9999-12-31", "1e999", "2020-Q1", "1,234", "٣"]
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(CELL, min_size=1, max_size=5))
def test_a_cells_form_depends_on_no_other_cell(texts):
    forms = Forms(ColumnSchema())
    assert forms.of(strings(texts)).tolist() == [forms.of(strings([own]))[0] for own in texts]


def test_what_the_job_declares_is_public_and_binding():
    table = patients().assign(zip=rng.choice([10001, 94110], 4000), pay=["1,250", "999"] * 2000)
    declared = {"kind": "zip=code", "order": "town=Cork,Bath,Ayr", "missing": "pay=999"}
    result = synthesized(table, bottom="age=30", top="age=60", decimal=",", **declared)
    made = result.table.astype(str)
    assert distance(made[["age"]].astype(int) // 10, table[["age"]].clip(30, 60) // 10) < 0.04
    assert made["age"].astype(int).between(30, 60).all()
    assert (set(made["zip"]), set(made["pay"])) == ({"10001", "94110"}, {"1.25", ""})
    thresholds = [own["about"] for own in result.measures["ledger"] if own["kind"] == "values"]
    assert thresholds == [f"the values of {name}" for name in ("ill", "ward", "zip")]


def test_a_budget_that_promises_little_is_not_simply_verified():
    assert str(synthesized(patients(500), 50)).startswith("At risk: An ε of 50")
    assert str(synthesized(patients(500), 5)).startswith("Verified: ")


def test_a_scale_that_is_thinly_filled_throughout_gets_no_holes():
    ages = [[str(age), "*"] for age in range(100)]
    made = cells(pd.DataFrame({"age": np.arange(1800) % 100}), 1, hierarchies={"age": ages})
    assert made["age"].nunique() > 90
