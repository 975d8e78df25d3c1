import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import nbinom

import anonopt
from anonopt.errors import InputError
from anonopt.privacy.surveys.individual import individual_risk
from anonopt.privacy.surveys.uniques import pitman


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from([1, 2]), st.floats(-14, 5))
def test_risk_is_the_expected_inverse_of_a_negative_binomial(size, exponent):
    weight, unseen = 1 + math.exp(exponent), np.arange(10_000)
    expected = (nbinom.pmf(unseen, size, 1 / weight) / (size + unseen)).sum()
    found = individual_risk(np.zeros(size, int), np.full(size, weight))
    assert found == pytest.approx(expected, rel=1e-8)


def test_an_audit_sums_the_risks_of_people_and_households():
    table = pd.DataFrame({"a": [*"xyyy*"], "w": [10, 2, 4, 6, 9], "h": ["1", "1.0", "2", "3", "3"]})
    audit = anonopt.audit(table[:4], qi="a", sample_weight="w", household="h")
    alone, shared = math.log(10) / 9, 0.25 / 2.25
    found = json.loads(json.dumps(audit.to_json()))
    assert found["expected_reidentifications"] == pytest.approx(alone + 3 * shared)
    together = 1 - (1 - alone) * (1 - shared)
    assert found["household_reidentifications"] == pytest.approx(2 * together + 2 * shared)
    assert (found["unique_households"], found["not_examined"]) == (1, [])
    with pytest.warns(anonopt.AnonoptWarning):
        starred = anonopt.audit(table, qi="a", sample_weight="w", household="h")
    assert starred.sample == audit.sample


def test_population_uniques_are_near_the_true_count():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({name: rng.geometric(0.3, 30_000) for name in "abcde"})
    people["b"] += people["a"] % 3
    truth = (~people.duplicated(keep=False))[:3000].sum()
    found = anonopt.audit(people[:3000], qi=list("abcde"), population_size=30_000).sample
    assert found["estimates"]["log_linear"]["population_uniques"] == pytest.approx(truth, rel=0.1)
    assert found["population_uniques"] == pytest.approx(truth, rel=0.2)


def test_pitman_recovers_its_own_process():
    rng, labels, repeats, classes = np.random.default_rng(1), [], [], 0
    for seated in range(40_000):  # θ = 50 and α = 1/2: a class's pull is its repeats, and a half.
        draw = rng.random() * (seated + 50)
        if draw < len(repeats) + classes / 2:
            own = repeats[int(draw)] if draw < len(repeats) else int(2 * (draw - len(repeats)))
            repeats.append(own)
        else:
            own, classes = classes, classes + 1
        labels.append(own)
    found = pitman(np.bincount(labels[:8000]), 40_000)
    assert found["in_whole_population"] == pytest.approx((np.bincount(labels) == 1).sum(), rel=0.15)


def test_a_failed_fit_is_unavailable_and_a_census_is_counted():
    table = pd.DataFrame({"a": range(200), "b": [0, 1] * 100})
    audit = anonopt.audit(table, qi="a,b", population_size=10_000)
    assert audit.sample["population_uniques"] is audit.sample["expected_matches"] is None
    assert "unavailable" in repr(audit)
    assert anonopt.audit(table, qi="a,b", population_size=200).sample["population_uniques"] == 200


def test_relative_weights_are_scaled_and_decimal_commas_are_read(tmp_path):
    path = tmp_path / "survey.csv"
    path.write_text("a;w\nx;0,5\ny;1,5\n")
    with pytest.warns(anonopt.AnonoptWarning, match="decimal marks"):
        found = anonopt.audit(path, qi="a", sample_weight="w", population_size=40).sample
    assert found["expected_reidentifications"] == pytest.approx(
        math.log(10) / 9 + math.log(30) / 29
    )


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("0.5", {"sample_weight": "w"}, "below 1, the first in row 2"),
        ("", {"sample_weight": "w"}, "needs a weight"),
        ("many", {"sample_weight": "w"}, "needs a weight"),
        ("-3", {"sample_weight": "w"}, "needs a weight"),
        ("", {"household": "w"}, "needs a household"),
        ("2", {"population_size": 2}, "has 3 rows"),
        ("2", {"population_size": 9, "person": "w"}, "one row for each person"),
    ],
)
def test_bad_input_is_refused(cell, options, message):
    with pytest.raises(InputError, match=message):
        anonopt.audit(pd.DataFrame({"a": [*"xyz"], "w": ["4", cell, "5"]}), qi="a", **options)


def test_inspect_tells_a_survey_weight_from_a_body_weight():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"hh_id": np.arange(300) // 3, "age": rng.integers(0, 90, 300)})
    table["weight"] = rng.integers(50, 99, 300)
    assert not anonopt.inspect(table).named("sample_weight")
    found = anonopt.inspect(table.assign(sampling_weight=rng.uniform(20, 90, 300)))
    assert found.named("sample_weight") == ["sampling_weight"]
    assert found.named("household") == ["hh_id"]
    shared = table.assign(weight=table["weight"].groupby(table["hh_id"]).transform("first"))
    assert anonopt.inspect(shared).named("sample_weight") == ["weight"]
    panel = anonopt.inspect(table.rename(columns={"hh_id": "person_id", "weight": "wgt"}))
    assert (panel.named("person"), panel.named("sample_weight")) == (["person_id"], ["wgt"])
