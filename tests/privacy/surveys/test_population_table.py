import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.cli import main
from anonopt.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
TOWNS = pd.DataFrame({"town": [*"aaaaaabbbbcd"], "sex": "f"})


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_overlapping_labels_are_counted_as_by_brute_force(seed):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"age": rng.integers(20, 40, 200), "town": rng.choice([*"abc"], 200)})
    classes = [
        (
            age - rng.integers(3),
            age + rng.integers(1, 3),
            "".join(sorted({town, rng.choice([*"ab"])})),
        )
        for age, town in people[:30].to_numpy()
    ]
    fits = np.array(
        [people["age"].between(lo, hi) & people["town"].isin([*own]) for lo, hi, own in classes]
    )
    rows = [(f"[{lo}, {hi}]", "{" + "|".join(own) + "}") for lo, hi, own in classes]
    table = pd.DataFrame(rows, columns=["age", "town"])
    found = anonopt.audit(table, qi="age,town", population=people).sample
    sizes = fits.sum(axis=1)
    assert found["k_map"] == sizes.min()
    assert found["expected_reidentifications"] == pytest.approx((1 / sizes).sum())
    assert fits.sum(axis=0).max() > 1 and found["greatest_presence"] is None


def test_presence_is_not_passed_where_narrow_classes_use_up_a_wide_one():
    """Both people of c and d are surely in, though the wide class has 2 rows for 6 people."""
    table = pd.DataFrame({"town": ["b"] * 4 + ["{b|c|d}"] * 2})
    audit = anonopt.audit(table, qi="town", population=TOWNS, delta_presence="0,1")
    assert audit.passed is False and "several classes" in repr(audit)


@pytest.mark.parametrize(
    ("labels", "k"), [(["a", "b", "*"], 2), (["a", "{b|*}"], 6), (["a", "b", "*", "*", "*"], 4)]
)
def test_a_pool_of_rare_values_is_not_taken_for_everyone(labels, k):
    table = pd.DataFrame({"town": labels, "sex": "f"})
    assert anonopt.audit(table, qi="town,sex", population=TOWNS).sample["k_map"] == k


def test_the_checks_pass_at_their_limits_and_fail_beyond():
    def passed(**limits):
        table, tree = pd.DataFrame({"town": ["a", "a", "a", "north", "north"]}), {"town": lines}
        return anonopt.audit(table, qi="town", population=TOWNS, hierarchies=tree, **limits).passed

    lines = [["a", "a", "*"], *([town, "north", "*"] for town in "bcd")]
    assert passed(k_map=6, delta_presence=(1 / 3, 0.5))
    assert not any(
        [passed(k_map=7), passed(delta_presence="0,49%"), passed(delta_presence="0.4,1")]
    )


def test_the_command_reads_a_release_and_exits_by_its_verdict(tmp_path, capsys):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"Age": rng.integers(20, 60, 3000), "sex": rng.choice([*"fm"], 3000)})
    people.rename(columns=str.lower).to_csv(tmp_path / "all.csv", sep=";", index=False)
    table = anonopt.anonymize(people[:300], "Age,sex", 5, evaluations=100, jobs=1).table
    table.to_csv(tmp_path / "table.csv", index=False)
    words = ["audit", str(tmp_path / "table.csv"), "--qi", "Age,sex", "--json", "--population"]
    with pytest.raises(SystemExit, match="1"):
        main([*words, str(tmp_path / "all.csv"), "--k-map", "5", "--delta-presence", "0,0.05"])
    found = json.loads(capsys.readouterr().out)
    assert [check["passed"] for check in found["checks"]] == [True, False]
    assert found["k_map"] > 3 * found["k"] and found["greatest_presence"] > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k_map": 2}, "need the table of the population"),
        ({"population": TOWNS[:-1]}, "more rows than the population"),
        ({"population": TOWNS[["sex"]]}, "population table cannot be used"),
        ({"population": TOWNS[:0]}, "population table cannot be used"),
        ({"population": TOWNS, "population_size": 99}, "Leave out"),
        ({"population": TOWNS, "delta_presence": "0.2"}, "two shares"),
        ({"population": TOWNS, "delta_presence": "0.2,0.1"}, "lower limit first"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        anonopt.audit(TOWNS, qi="town", **options)


@pytest.mark.parametrize("stars", [1, 2, 3])
def test_suppressed_rows_are_among_the_people_who_fit_no_class(stars):
    people = pd.DataFrame({"town": ["a"] * 50 + ["b", "c", "d"]})
    table = pd.DataFrame({"town": ["a"] * 5 + ["*"] * stars})
    audit = anonopt.audit(table, qi="town", population=people, delta_presence="0,0.5")
    chance = stars / (~people["town"].isin(table["town"])).sum()
    assert audit.sample["greatest_presence"] == pytest.approx(chance)
    assert audit.passed == (chance <= 0.5)
