"""A row that is nobody must not help to make up a class."""

import pandas as pd
import pytest

import anonopt
from anonopt import AnonoptWarning, InputError, RequirementError
from anonopt.streaming import sources

pytestmark = pytest.mark.filterwarnings("ignore:Almost nothing is left")
OPTIONS = {"keep_rest": True, "evaluations": 20, "jobs": 1}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "again", ['age,"Visit (1)\nnote"', "age,Visit (1)  note", "AGE,visit (1) note"]
)
def test_a_header_repeated_in_another_spelling(tmp_path, stream, again):
    (tmp_path / "t.csv").write_text(f'age,"Visit (1)\nnote"\n21,flu\n{again}\n21,gout\n')
    table = anonopt.anonymize(tmp_path / "t.csv", "age", 2, stream=stream, **OPTIONS).table
    assert table.to_numpy().tolist() == [["21", "flu"], ["21", "gout"]]


@pytest.mark.parametrize("form", ["frame", "parquet", "streamed"])
def test_empty_rows_hide_nobody_in_a_typed_table_either(tmp_path, form):
    table = pd.DataFrame({"job": [*"aaa", None, None, None], "pay": [1, 2, 3, 4, None, None]})
    if form != "frame":
        table.to_parquet(table := tmp_path / "t.parquet")
    stream = {"stream": True} if form == "streamed" else {}
    with pytest.warns(AnonoptWarning, match="2 rows with every cell empty"):
        result = anonopt.anonymize(table, "job", 3, max_suppression=0, **stream, **OPTIONS)
    assert result.table["pay"].tolist() == ["1", "2", "3", "4"]
    assert result.table["job"].nunique() == 1


def test_empty_rows_hide_no_new_row():
    people = pd.DataFrame({"job": [None] * 3, "pay": [1, 2, 3]})
    result = anonopt.anonymize(people, "job", 3, **OPTIONS)
    with pytest.raises(RequirementError), pytest.warns(AnonoptWarning, match="2 rows with every"):
        anonopt.apply(result, people.assign(pay=[1, None, None]))
    with pytest.raises(InputError, match="0 rows"):
        anonopt.anonymize(people.assign(pay=None), "job", 3, **OPTIONS)


def one_alone_beside_empty_rows():
    rows = [("30", "a", "flu")] * 6 + [(None, None, "HIV")] + [(None, None, None)] * 2
    return pd.DataFrame(rows, columns=["age", "zip", "illness"])


@pytest.mark.parametrize("form", ["frame", "parquet", "csv"])
def test_an_audit_counts_no_empty_row(tmp_path, form):
    table = one_alone_beside_empty_rows()
    if form != "frame":
        getattr(table, f"to_{form}")(table := tmp_path / f"t.{form}")
    with pytest.warns(AnonoptWarning, match="2 rows with every cell empty"):
        found = anonopt.audit(table, qi=["age", "zip"], k=3)
    assert (found.passed, found.k, found.rows) == (False, 1, 7)


@pytest.mark.parametrize("stream", [False, True])
def test_a_saved_row_number_fills_no_row(tmp_path, stream):
    one_alone_beside_empty_rows().to_csv(path := tmp_path / "t.csv")
    result = anonopt.anonymize(path, "age", 3, max_suppression=0, stream=stream, **OPTIONS)
    assert (len(result.table), result.table["age"].nunique()) == (7, 1)


@pytest.mark.filterwarnings("ignore:.*give away illness")
@pytest.mark.parametrize("stream", [False, True])
def test_rows_that_may_be_nobody_are_named(tmp_path, stream):
    table = one_alone_beside_empty_rows().assign(year=2024)
    table.to_csv(path := tmp_path / "t.csv", index=False, na_rep="NA")
    with pytest.warns(AnonoptWarning, match="has a value in 2 of the rows"):
        anonopt.anonymize(path, ["age", "zip"], 3, sensitive="illness", stream=stream, **OPTIONS)


@pytest.mark.parametrize("stretch", [None, 1, 1000])
@pytest.mark.parametrize(
    ("join", "fault"),
    [("42,Total\n,\nage,job", "labelled 'Total' stands above"), ("Job,age", "in another order")],
)
def test_exports_that_were_joined_badly_are_refused(tmp_path, monkeypatch, stretch, join, fault):
    monkeypatch.setattr(sources, "STRETCH_BYTES", stretch)
    (path := tmp_path / "t.csv").write_text(f"age,job\n21,a\n21,b\n{join}\n21,c\n21,Total\n")
    with pytest.raises(InputError, match=fault):
        anonopt.anonymize(path, "age", 2, stream=bool(stretch), **OPTIONS)


@pytest.mark.parametrize("stream", [False, True])
def test_a_marked_header_after_a_bare_carriage_return(tmp_path, stream):
    (path := tmp_path / "t.csv").write_bytes('\ufeff"age","job"\r21,a\r21,b\r'.encode() * 2)
    table = anonopt.anonymize(path, "age", 2, stream=stream, **OPTIONS).table
    assert table["job"].tolist() == [*"aabb"]
