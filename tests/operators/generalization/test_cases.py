"""Small inputs that break other anonymizers."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt import InputError, RequirementError

every_recoding = pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])


def release(columns, qi, k, **options):
    return anonopt.anonymize(pd.DataFrame(columns), qi, k, evaluations=300, jobs=1, **options)


@every_recoding
@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
def test_a_blank_is_a_class_of_its_own(recoding):
    jobs = {"job": ["cook", "cook", ""]}
    table = release(jobs, "job", 2, recoding=recoding).table
    assert (len(table), table["job"].nunique()) == (3, 1)
    if recoding != "local":
        table = release(jobs, "job", 2, recoding=recoding, max_suppression=0.4).table
        assert table["job"].tolist() == ["cook", "cook"]


@every_recoding
def test_a_gap_that_the_hierarchy_lacks_sits_under_the_root(recoding):
    tree = [["a", "G", "*"], ["b", "G", "*"]]
    columns = {"x": ["a", "b", "?", "?"]}
    table = release(columns, "x", 2, hierarchies={"x": tree}, recoding=recoding).table
    assert sorted(table["x"]) == ["?", "?", "G", "G"]


@every_recoding
def test_a_missing_sensitive_value_stays_and_adds_no_diversity(recoding):
    columns = {"x": list("aaabbcc"), "ill": ["flu", "cold", "", "flu", "", "flu", "cold"]}
    options = {"sensitive": "ill", "l_diversity": 2, "max_suppression": 0.3}
    table = release(columns, "x", 2, recoding=recoding, **options).table
    assert (table[table["ill"] != ""].groupby("x")["ill"].nunique() >= 2).all()
    assert "b" not in table["x"].tolist()
    assert "" in table["ill"].tolist()


@every_recoding
def test_values_that_are_not_generalized_stay_as_typed(recoding):
    columns = {"zip": ["02139"] * 2 + ["10001"] * 2, "country": ["NA"] * 2 + ["US"] * 2}
    assert release(columns, "zip,country", 2, recoding=recoding).table.to_dict("list") == columns


@every_recoding
def test_one_persons_visits_count_once(recoding):
    columns = {
        "id": ["p0"] * 5 + [f"p{n}" for n in range(1, 11)],
        "age": [30] * 5 + [40] * 5 + [80] * 5,
    }
    table = release(columns, "age", 5, person="id", recoding=recoding).table
    assert list(table) == ["age"]
    assert "30" not in table["age"].tolist()
    assert "30" in release(columns, "age", 5, recoding=recoding).table["age"].tolist()


@every_recoding
def test_a_wide_tiny_table_gives_a_valid_release_and_a_warning(recoding):
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(10, 20))).add_prefix("q")
    with pytest.warns(anonopt.AnonoptWarning, match="Almost nothing is left"):
        table = release(frame, list(frame), 5, recoding=recoding).table
    assert table.groupby(list(frame)).size().min() >= 5


def test_a_set_escapes_its_members():
    columns = {"x": ["a|b}", "c\\", "d", "d"]}
    table = release(columns, "x", 2, recoding="local", labels="free").table
    assert set(table["x"]) == {"{a\\|b\\}|c\\\\}", "d"}


def test_dates_form_intervals_in_calendar_order():
    columns = {"born": ["03.04.1990", "25.04.1990", "01.02.2001", "13.01.2001"]}
    labels = set(release(columns, "born", 2).table["born"])
    assert labels == {"[1990-04-01, 1990-04-30]", "[2001-01-01, 2001-02-28]"}


def test_a_label_never_names_a_value_that_only_suppressed_rows_hold():
    columns = {"age": [20, 21, 22, 23, 27], "sex": list("ffffm")}
    table = release(columns, "age,sex", 4, max_suppression=0.2, max_level="sex=0").table
    assert table["age"].tolist() == ["[20, 24]"] * 4


@every_recoding
def test_levels_of_a_column_can_be_limited(recoding):
    tree = [[leaf, leaf[0], "*"] for leaf in ("a1", "a2", "b1", "b2")]
    columns, options = {"x": ["a1", "a1", "b1", "b1", "b2", "b2"]}, {"hierarchies": {"x": tree}}
    table = release(columns, "x", 2, min_level="x=1", recoding=recoding, **options).table
    assert set(table["x"]) == {"a", "b"}
    with pytest.raises(
        RequirementError, match=r"max_suppression to 0\.334; or raise max_level of x"
    ):
        release(columns, "x", 3, max_level={"x": 1}, recoding=recoding, **options)


@every_recoding
@pytest.mark.parametrize(("heavy", "light"), ["xy", "yx"])
def test_the_heavier_column_keeps_its_detail(recoding, heavy, light):
    columns = {"x": list("aabb"), "y": list("cdcd")}
    table = release(columns, "x,y", 2, weights={heavy: 5}, recoding=recoding).table
    assert (table[heavy].nunique(), table[light].nunique()) == (2, 1)


def test_a_column_with_no_role_is_left_out_and_named():
    result = release(
        {"Age": [1, 1, 2, 2], "name": list("wxyz"), "pay": [4, 3, 2, 1]}, "AGE", 2, keep="pay"
    )
    assert result.table.to_dict("list") == {"Age": list("1122"), "pay": list("3412")}
    assert "Left out (no role): name" in repr(result)
    assert result.guarantee.not_covered == ("pay",)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 4}, RequirementError, "at least 4 rows, and the table has 3"),
        ({"k": 0}, InputError, "k is 0"),
        ({"qi": "aeg"}, InputError, "age"),
        ({"max_supression": 0.1}, InputError, "Did you mean 'max_suppression'"),
        ({"max_suppression": 5}, InputError, "max_suppression is 5"),
        ({"objective": "los"}, InputError, "Did you mean 'loss'"),
        ({"objective": "loss:-1"}, InputError, "0 or more"),
        ({"objective": "accuracy"}, InputError, "needs a target"),
        ({"objective": "accuracy", "target": "s"}, InputError, "at least 30 rows"),
        ({"target": "s", "classifier": "bosting"}, InputError, "Did you mean 'boosting'"),
        ({"sensitive": "age"}, InputError, "both qi and sensitive"),
        ({"weights": "s=2"}, InputError, "not a quasi-identifier"),
        ({"search": "exact"}, InputError, "levels"),
        ({"sensitive": "s", "l_diversity": 3}, RequirementError, "only 2 different known values"),
        ({"sensitive": "s", "alpha": 0.4}, RequirementError, "relax no value of s above"),
        ({"max_average_risk": 0.1}, RequirementError, "raise max_average_risk"),
        ({"hierarchies": {"age": [[31, "*"], [32, "*"]]}}, InputError, "99"),
    ],
)
def test_a_job_that_cannot_run_says_why(options, error, message):
    frame = pd.DataFrame({"age": [99, 31, 32], "s": list("aab")})
    with pytest.raises(error, match=message):
        anonopt.anonymize(frame, **{"qi": "age", "k": 2, "evaluations": 100} | options)


def test_a_table_with_no_rows_is_refused():
    with pytest.raises(InputError, match="rows"):
        anonopt.anonymize(pd.DataFrame({"age": []}), "age")


def test_a_missing_number_does_not_stretch_its_classs_interval():
    columns = {"age": ["20", "21", "", "70", "71", "72"], "sex": list("fffmmm")}
    table = release(columns, "age,sex", 3, recoding="local", labels="free").table
    assert set(table["age"]) == {"{[20, 21]|}", "[70, 72]"}


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
def test_a_star_in_the_data_does_not_make_the_label_star_cheap():
    rng = np.random.default_rng(2)
    values = {"a": list("pqr**"), "b": list("uvw**"), "c": list("1234*")}
    frame = pd.DataFrame({name: rng.choice(own, 60) for name, own in values.items()})
    front = anonopt.front(frame, list(values), "2..10", recoding="local", evaluations=200, jobs=1)
    for point in front.points.itertuples():
        assert point.loss == pytest.approx(front.pick(point.k).measures["loss"])
