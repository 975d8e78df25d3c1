"""A row that is nobody must not help to make up a class."""

import pandas as pd
import pytest

import anonopt
from anonopt import InputError, RequirementError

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
    result = anonopt.anonymize(table, "job", 3, max_suppression=0, **stream, **OPTIONS)
    assert result.table["pay"].tolist() == ["1", "2", "3", "4"]
    assert result.table["job"].nunique() == 1


def test_empty_rows_hide_no_new_row():
    people = pd.DataFrame({"job": [None] * 3, "pay": [1, 2, 3]})
    result = anonopt.anonymize(people, "job", 3, **OPTIONS)
    with pytest.raises(RequirementError):
        anonopt.apply(result, people.assign(pay=[1, None, None]))
    with pytest.raises(InputError, match="0 rows"):
        anonopt.anonymize(people.assign(pay=None), "job", 3, **OPTIONS)
