"""Local recodings meet their requirement, by plain pandas counts of the published cells."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.commands.anonymize import anonymize
from anonopt.errors import RequirementError
from tests.operators.generalization.local.tables import QI, TOWNS, is_truthful, loss, people, solve


def shares(table):
    """[class, illness]"""
    return pd.crosstab([table[name] for name in QI], table.illness, normalize="index")


def wholes(frame, table):
    return [own.illness.value_counts(normalize=True) for own in (frame, table)]


def entropy(q):
    return -(q * np.log(q.where(q > 0))).sum(axis=1)


MODELS = {
    ("l_diversity", "distinct:3"): lambda q, p: (q > 0).sum(axis=1) >= 3,
    ("l_diversity", "entropy:2.5"): lambda q, p: entropy(q) >= np.log(2.5),
    ("l_diversity", "recursive:2,2"): lambda q, p: q.max(axis=1) < 2 * (1 - q.max(axis=1)),
    ("alpha", 0.6): lambda q, p: q.max(axis=1) <= 0.6 + 1e-9,
    ("t_closeness", 0.12): lambda q, p: (q - p).abs().sum(axis=1) / 2 <= 0.12 + 1e-9,
    ("beta_likeness", 0.5): lambda q, p: ((q - p) / p).max(axis=1) <= 0.5 + 1e-9,
    ("delta_disclosure", 0.5): lambda q, p: np.log(q / p + 1e-99).abs().max(axis=1) < 0.5,
}


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_each_model_holds_in_many_small_classes(model):
    frame = people()
    table, _ = solve(frame, k=4, sensitive="illness", **dict([model]))
    for whole in wholes(frame, table):
        assert MODELS[model](shares(table), whole).all()
    assert table.groupby(QI).size().min() >= 4
    assert len(table) >= 285 and len(shares(table)) >= 20 and is_truthful(frame, table)


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.integers(12, 90), st.integers(1, 6), st.sampled_from([0, 0.1, 1]), st.integers(0, 99))
def test_any_table_is_k_anonymous_true_and_scored_at_its_loss(rows, k, limit, seed):
    frame = people(rows, seed)
    table, outcome = solve(frame, evaluations=20, k=k, max_suppression=limit)
    assert table.groupby(QI).size().min() >= k
    assert rows - len(table) <= limit * rows and is_truthful(frame, table)
    assert outcome.scores.objectives[0, 0] == pytest.approx(loss(frame, table))


def test_closeness_holds_against_the_table_that_suppression_leaves():
    frame = people(400)
    frame.loc[frame.town == "t0", "illness"] = "mumps"
    options = {"sensitive": "illness", "max_level": {"town": 0}, "max_suppression": 0.3}
    table, _ = solve(frame, t_closeness=0.2, **options)
    assert "t0" not in set(table.town)
    for whole in wholes(frame, table):
        assert ((shares(table) - whole).abs().sum(axis=1) / 2).max() <= 0.2 + 1e-9


def test_a_table_that_fails_as_a_whole_loses_only_rows_of_its_common_value():
    frame = people().assign(illness=["flu"] * 155 + ["gout"] * 75 + ["mumps"] * 70)
    table, _ = solve(frame, sensitive="illness", alpha=0.5)
    assert shares(table).max(axis=None) <= 0.5
    assert 140 <= (table.illness == "flu").sum() <= 145


def test_k_counts_people():
    table, _ = solve(
        people().sort_values("age").assign(patient=np.arange(300) // 5), person="patient"
    )
    assert table.groupby(QI).patient.nunique().min() >= 5
    assert table.groupby(QI).ngroups >= 20


def test_average_risk_is_met_without_waste():
    table, _ = solve(people(), k=2, max_average_risk=0.1)
    assert 0.085 <= table.groupby(QI).ngroups / len(table) <= 0.1


def test_labels_stay_between_the_least_and_greatest_level():
    table, _ = solve(people(), k=30, min_level={"town": 1}, max_level={"town": 1})
    assert set(table.town) == {line[1] for line in TOWNS}


def test_a_greatest_level_that_needs_too_much_suppression_is_explained():
    with pytest.raises(RequirementError, match="max_level of town"):
        solve(people(), k=60, max_level={"town": 0})


def test_each_range_is_tight_for_its_class():
    frame = pd.DataFrame({"age": [20, 21, 60, 61], "pay": [1, 2, 8, 9]})
    table = anonymize(frame, ["age", "pay"], k=2, recoding="local", labels="free").table
    assert table.to_numpy().tolist() == [["[20, 21]", "[1, 2]"]] * 2 + [["[60, 61]", "[8, 9]"]] * 2


def test_ten_rows_of_twenty_columns_give_a_valid_table_and_a_warning():
    frame = pd.DataFrame(np.random.default_rng(0).choice(list("xy"), (10, 20))).add_prefix("c")
    with pytest.warns(Warning, match="Almost nothing is left"):
        result = anonymize(frame, list(frame), k=6, recoding="local", time=0.2)
    assert len(result.table) == 10 and len(result.table.drop_duplicates()) == 1


def test_a_blank_cell_is_generalized_like_any_other():
    frame = pd.DataFrame({"job": ["cook", "cook", ""], "age": ["30", "", "31"]})
    table, _ = solve(frame, qi=["job", "age"], k=2)
    assert len(table) == 3 and len(table.drop_duplicates()) == 1


@pytest.mark.parametrize("distance", ["ordered", "hierarchical"])
def test_the_verifier_passes_several_requirements_at_once(distance):
    frame = people().assign(pay=np.random.default_rng(1).integers(6, size=300).astype(str))
    bands = [[str(pay), f"band{pay // 2}", "*"] for pay in range(6)]
    result = anonymize(
        frame,
        QI,
        recoding="local",
        hierarchies={"town": TOWNS, "pay": bands},
        sensitive="pay",
        person="patient",
        t_closeness=f"{distance}:0.15",
        l_diversity="distinct:4",
        max_average_risk=0.12,
        evaluations=40,
    )
    classes = result.table.groupby(QI)
    assert classes.pay.nunique().min() >= 4 and 15 <= classes.ngroups <= 36
