import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import anonopt
from anonopt.operators.projection.amounts import Amounts
from tests.operators.projection.people import in_order, people, project


def patients(rows=1200, seed=0):
    table = people(rows, seed)
    noise = np.random.default_rng(seed + 100).normal(0, 3, rows)
    return table.assign(ill=(100 + 10 * table["a"] + 10 * table["b"] + noise).round(2))


@pytest.fixture(scope="module")
def result():
    return project(patients())


def test_the_reported_r_squared_is_what_a_recipient_gets(result):
    table, new = result.table.astype(float), anonopt.apply(result, patients(seed=1)).table
    model = LinearRegression().fit(table.drop(columns="ill"), table["ill"])
    score = model.score(new.drop(columns="ill"), new["ill"].astype(float))
    assert score > 0.85
    assert result.measures["r2"] == pytest.approx(score, abs=0.04)
    assert list(in_order(result)["ill"].astype(float)) == list(patients()["ill"])


def test_how_a_number_was_typed_is_not_published(result):
    table = patients(seed=1).assign(ill=lambda t: t["ill"].round())
    typed = np.where(table["secret"] > 0, table["ill"].map("{:.2f}".format), table["ill"])
    assert not anonopt.apply(result, table.assign(ill=typed)).table["ill"].str.contains(r"\.").any()


@pytest.mark.parametrize("values", [40, 600])
def test_a_secret_in_the_targets_fine_detail_stops_the_release(values):
    table = people(3000)
    code = 2 * np.random.default_rng(1).integers(values // 2, size=3000) + (table["secret"] > 0)
    with pytest.raises(anonopt.RequirementError, match="'secret'"):
        project(table.assign(ill=code))


def test_randomized_bands_keep_each_bands_mean():
    values = np.random.default_rng(0).exponential(5, 4000)
    amounts = Amounts.of(values, 50, epsilon=6)
    answers = amounts.answers(0.3)
    for band, answer in enumerate(answers):
        expected = 0.7 * answer + 0.3 * answers.mean()
        assert expected == pytest.approx(values[amounts.bands == band].mean())


def test_under_a_budget_only_the_public_tables_numbers_are_published():
    private = patients(3000, seed=1).astype({"ill": object})
    private.loc[:1, "ill"] = ["secret word", 1e9]
    options = {"epsilon": 8, "delta": 1e-6, "public": patients(), "min_cosine": 0, "max_leak": 1}
    result = project(private, **options)
    assert set(result.table["ill"]) == set(result.plan["differential"]["classes"])
    assert result.table["ill"].astype(float).mean() == pytest.approx(100, abs=4)
    assert (
        np.corrcoef(in_order(result)["ill"].astype(float)[2:], list(private["ill"][2:]))[0, 1] > 0.2
    )


def test_projected_columns_beside_labels_report_r_squared():
    table = patients().assign(age=np.arange(1200) % 50)
    options = {"project": "a,b,c", "max_leak": 0.3, "evaluations": 40, "classifier": "linear"}
    result = anonopt.anonymize(table, "age", 50, target="ill", jobs=1, **options)
    assert (
        result.measures["projection"]["raw_r2"] >= result.measures["projection"]["r2"] - 0.01 > 0.5
    )
