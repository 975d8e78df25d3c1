"""Columns with one name, and rows with names of their own."""

import pandas as pd
import pytest

import anonopt
from anonopt import AnonoptWarning, InputError
from anonopt.tables import read_table

NOTES = "age,note,sex,note\n30,a,F,b\n30,c,F,d\n"
JOB = {"k": 2, "evaluations": 5, "jobs": 1}


@pytest.fixture(params=["file", "streamed", "frame"])
def two_notes(request, tmp_path):
    (path := tmp_path / "t.csv").write_text(NOTES)
    if request.param == "frame":
        return {"table": pd.read_csv(path).set_axis(["age", "note", "sex", "note "], axis=1)}
    return {"table": path, "stream": request.param == "streamed"}


def test_columns_of_one_name_are_read_if_the_job_does_not_use_them(two_notes):
    result = anonopt.anonymize(qi="age", keep="sex", **two_notes, **JOB)
    assert result.table.to_dict("list") == {"age": ["30", "30"], "sex": ["F", "F"]}
    assert result.left_out == ("note (column 2)", "note (column 4)")
    chosen = anonopt.anonymize(qi="age", keep="note (column 4)", **two_notes, **JOB)
    assert chosen.table["note (column 4)"].tolist() == ["b", "d"]


@pytest.mark.parametrize("use", [{"keep": "Note"}, {"keep_rest": True}, {"sensitive": "note"}])
def test_and_refused_if_it_does(two_notes, use):
    with pytest.raises(InputError, match="more than one column named 'note'"):
        anonopt.anonymize(qi="age", **use, **two_notes, **JOB)


def test_inspect_gives_neither_copy_a_role(tmp_path):
    (path := tmp_path / "t.csv").write_text("age,sex,age\n" + "30,F,30\n41,M,41\n" * 9)
    with pytest.warns(AnonoptWarning, match="more than one column named 'age'"):
        found = anonopt.inspect(path)
    assert [column.name for column in found.columns if column.role == "qi"] == ["sex"]


@pytest.mark.filterwarnings("ignore:The header of")
@pytest.mark.parametrize("wanted", [(), ("age",)])
@pytest.mark.parametrize(
    "text",
    [
        ",age\n0,30\n1,41\n",
        '"","age"\n"1",30\n"2",41\n',
        '"age"\n"1",30\n"2",41\n',
        '"age","sex"\n"1",30,"F"\n"2",41,NA\n',
        '"age","sex"\n"Ann",30,"F"\n"Bo",41,"M"\n',
        '"age" "sex"\n"1" 30 "F"\n"7" 41 "M"\n',
        "age\tsex\n4\t30\tF\n9\t41\tM\n",
        "age,sex\n1,30,F\n2,41,M\n",
    ],
)
def test_row_names_of_pandas_and_r(tmp_path, text, wanted):
    (path := tmp_path / "t.csv").write_text(text)
    table = read_table(path, wanted=wanted)
    assert list(table)[:2] == ["column_1", "age"]
    assert table["age"].tolist() == ["30", "41"]


@pytest.mark.parametrize("stream", [False, True])
def test_row_names_are_named_and_not_published(tmp_path, stream):
    (path := tmp_path / "t.csv").write_text('"age","sex"\n"Ann",30,"F"\n"Bo",30,"M"\n')
    with pytest.warns(AnonoptWarning, match="one name short"):
        result = anonopt.anonymize(path, "age", keep_rest=True, stream=stream, **JOB)
    assert result.table.to_dict("list") == {"age": ["30", "30"], "sex": ["F", "M"]}


@pytest.mark.parametrize("text", ["id,kg\n1,70,5\n2,81,2\n", "age,kg\n30,70,5\n41,81,2\n"])
def test_an_unquoted_decimal_comma_is_not_taken_for_row_names(tmp_path, text):
    (path := tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match="the row has 3 fields"):
        read_table(path, wanted=["kg"])
