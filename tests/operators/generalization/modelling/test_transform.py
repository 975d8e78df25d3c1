import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from tests.operators.projection.people import encoded, people, project

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QI = ["age", "pay", "town"]
WAYS = {
    "levels": {"recoding": "levels"},
    "cuts": {"recoding": "cuts"},
    "local": {"recoding": "local"},
    "local free": {"recoding": "local", "labels": "free"},
}


def staff(rows, seed):
    rng = np.random.default_rng(seed)
    towns = rng.choice(list("abcdefg"), rows, p=[0.3, 0.3, 0.2, 0.1, 0.09, 0.005, 0.005])
    pay = rng.lognormal(8, 0.5, rows).round(2)
    cells = {"age": rng.integers(18, 80, rows), "pay": pay, "town": towns}
    return pd.DataFrame(cells).assign(id=range(rows), note="unused")


def run(table=None, qi=QI, **options):
    table = staff(600, 0) if table is None else table
    return anonopt.anonymize(table, qi, 8, keep="id", evaluations=150, jobs=1, **options)


@pytest.fixture(scope="module", params=WAYS)
def result(request):
    return run(**WAYS[request.param])


def is_true(label, value):
    if label.startswith("{"):
        return any(is_true(member, value) for member in label[1:-1].split("|"))
    if ends := re.fullmatch(r"\[(.*), (.*)\]", label):
        return float(ends[1]) <= value <= float(ends[2])
    return label == "*" or (label == value if isinstance(value, str) else float(label) == value)


def test_published_rows_get_their_published_cells(result):
    labelled = result.transform(staff(600, 0)).set_index("id")
    published = result.table.set_index("id")
    assert len(labelled) == 600
    pd.testing.assert_frame_equal(labelled.loc[published.index], published)


def test_new_rows_keep_their_order_and_get_true_labels_of_the_release(result):
    rows = staff(400, 1).set_axis(np.arange(400)[::-1] // 2)
    labelled = result.transform(rows)
    assert labelled.index.equals(rows.index)
    assert list(labelled) == list(result.table)
    for name in QI:
        assert all(map(is_true, labelled[name], rows[name]))
        assert labelled[name].isin(result.table[name]).mean() > 0.97


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(-50, 300), st.floats(0, 1e6).map(lambda x: round(x, 3)), st.sampled_from("afz"))
def test_any_single_row_gets_true_labels(result, age, pay, town):
    row = pd.DataFrame({"Age": [age], "pay": [pay], "town": [town]})
    assert all(map(is_true, result.transform(row).iloc[0], [age, pay, town]))


def test_gaps_words_and_no_rows_at_all_are_taken(result):
    odd = pd.DataFrame(
        {"age": [None, "old", 40], "pay": [None, 3000, 3000], "town": [None, "a", "a"]}
    )
    labelled = result.transform(odd)
    assert list(labelled["age"][:2]) == ["*", "*"]
    assert labelled.iloc[2].equals(result.transform(odd[2:]).iloc[0])
    assert result.transform(odd[:0]).shape == (0, 3)
    with pytest.raises(anonopt.InputError, match="town"):
        result.transform(odd.drop(columns="town"))


@pytest.mark.parametrize("recoding", ["cuts", "local"])
def test_a_gap_gets_its_label_however_pandas_read_it(recoding, tmp_path):
    table, file = staff(600, 0), tmp_path / "staff.csv"
    table.assign(pay=table["pay"].mask(table["id"] % 4 == 0)).to_csv(file, index=False, na_rep="NA")
    rows = pd.read_csv(file)
    labels = run(file, recoding=recoding).transform(rows)["pay"]
    assert labels[rows["pay"].isna()].str.contains("NA").mean() > 0.9


@pytest.mark.parametrize("recoding", ["cuts", "local"])
def test_means_are_those_of_a_class_near_the_row(recoding):
    result, rows = run(qi="age,pay", means="age,pay", recoding=recoding), staff(300, 1)
    means, published = result.transform(rows), result.table.set_index("id")
    assert len(means[["age", "pay"]].merge(published.drop_duplicates())) == 300
    assert np.corrcoef(means["age"].astype(float), rows["age"])[0, 1] > 0.9
    own = result.transform(staff(600, 0)).set_index("id")
    pd.testing.assert_frame_equal(own.loc[published.index], published)


def test_a_hierarchys_word_covers_a_leaf_that_no_row_held():
    lines = [[town, "north" if town in "abcz" else "south", "*"] for town in "abcdefgz"]
    result = run(qi="town", hierarchies={"town": lines}, min_level={"town": 1})
    assert list(result.transform(pd.DataFrame({"town": list("zgy")}))["town"]) == [
        "north",
        "south",
        "*",
    ]


def test_pseudonyms_and_streamed_tables_are_labelled_as_published(tmp_path):
    table = staff(600, 0).assign(note=lambda t: "n" + t["id"].astype(str))
    table.to_csv(tmp_path / "staff.csv", index=False)
    result = run(tmp_path / "staff.csv", pseudonyms="note", key_file=tmp_path / "key", stream=True)
    published = result.table.set_index("id")
    labelled = result.transform(table).set_index("id")
    pd.testing.assert_frame_equal(labelled.loc[published.index], published)


def test_a_projection_gives_the_vectors_that_its_noise_is_added_to():
    result, rows = project(people(), family="pca", max_leak=1, clip=1e3), people(50, seed=1)
    expected = encoded(result.plan, rows) @ np.array(result.plan["matrix"])
    vectors = result.transform(rows)
    assert list(vectors) == list(result.table)
    assert vectors.drop(columns="ill").to_numpy() == pytest.approx(expected)
