"""Under ε the number of records is published, so no record may vanish by what it holds."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import anonopt
from anonopt import InputError
from anonopt.tables.cellwise import Cellwise
from anonopt.tables.reading import load_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
RECORDS = [f"{20 + number},{number % 5},{number % 3}" for number in range(12)]


def saved(folder, lines):
    (path := folder / "t.csv").write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("place", [0, 5, 11])
@pytest.mark.parametrize("record", [",,", "NA,NA,NA", "Source: ours,,", "7,,"])
@pytest.mark.parametrize("columns", [(), ("a", "b", "c")], ids=["header", "no header"])
def test_any_record_stays_a_record(tmp_path, place, record, columns):
    lines = [*RECORDS[:place], record, *RECORDS[place + 1 :]]
    path = saved(tmp_path, lines if columns else ["a,b,c", *lines])
    table = load_table(path, columns=columns, wanted=["a"], cellwise=Cellwise()).frame
    assert [",".join(row) for row in table.to_numpy()] == lines


def test_and_in_a_single_column_or_a_sheet(tmp_path):
    table = load_table(saved(tmp_path, ["a", "", "3", ""]), wanted=["a"], cellwise=Cellwise()).frame
    assert table["a"].tolist() == ["", "3", ""]
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2], [], [3]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert len(load_table(tmp_path / "t.xlsx", wanted=["a"], cellwise=Cellwise()).frame) == 3


@pytest.mark.parametrize("line", ["a,b,c", "years,-,-", "How old?,How many?,Which one?"])
def test_what_is_no_record_is_refused_and_not_skipped(tmp_path, line):
    with pytest.raises(InputError, match="differential privacy"):
        load_table(saved(tmp_path, ["a,b,c", line, *RECORDS]), wanted=["a"], cellwise=Cellwise())


def neighbours(folder):
    """Two files of 201 records that differ in one, and a public table."""
    cells = np.random.default_rng(0).integers(0, [2, 2, 999, 999], (2, 201, 4))
    table, public = (pd.DataFrame(own, columns=[*"abcd"]) for own in cells)
    lines = table.to_csv(index=False).splitlines()
    for record in (lines[7], ",,,"):
        yield saved(folder, [*lines[:7], record, *lines[8:]]), public


BUDGET = {"epsilon": 1, "delta": 1e-6, "evaluations": 4, "jobs": 1}


def test_a_blank_record_changes_nothing_of_a_projection_but_its_noise(tmp_path):
    job = {"private": "a", "target": "b", "keep_rest": True, **BUDGET}
    one, other = (anonopt.project(path, public=rows, **job) for path, rows in neighbours(tmp_path))
    assert len(one.table) == 201
    assert (one.table.shape, one.guarantee) == (other.table.shape, other.guarantee)


def test_nor_of_a_sum(tmp_path):
    job = {"column": "a", "bounds": (0, 9), "users": 200, **BUDGET}
    one, other = (anonopt.network_sum(path, **job) for path, _ in neighbours(tmp_path))
    estimates = [result.documents["estimate.json"] | {"value": 0} for result in (one, other)]
    assert estimates[0] == estimates[1]
    assert one.guarantee == other.guarantee
