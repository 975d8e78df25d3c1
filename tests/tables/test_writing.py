import csv

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.errors import InputError
from anonopt.tables import guarded_cells, read_written, write_table

each_format = pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
RISKY = ["=1+1", "'=1+1", "@SUM(A1)", "+cmd", "-1+1", "\t=1", " =1", "'-5"]
HARMLESS = ["-5", "-1.5e3", "-", "<script>", "a|b}", "'tis", "02139", "NA", "", 'a,"b"\nc']
TRICKY = pd.DataFrame({"=name": RISKY + HARMLESS, "n": ["-5", "7.50", "1234567890123456"] * 6})


@each_format
@pytest.mark.parametrize(
    "frame", [TRICKY, pd.DataFrame({"job": ["", "cook", ""]}), TRICKY[:0]], ids=len
)
def test_a_table_comes_back_as_it_was_in_the_same_bytes(tmp_path, suffix, frame):
    first, second = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    write_table(frame, first)
    write_table(frame, second)
    assert read_written(first).to_dict("list") == frame.to_dict("list")
    assert first.read_bytes() == second.read_bytes()


def test_formulas_stay_text_in_a_csv_and_numbers_stay_numbers(tmp_path):
    write_table(TRICKY, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == ["'=name", *(f"'{cell}" for cell in RISKY), *HARMLESS]
    assert guarded_cells(TRICKY) == 1 + len(RISKY)


def test_a_workbook_holds_no_formula_and_rounds_no_number(tmp_path):
    write_table(TRICKY, tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert [cell.value for cell in sheet["B"][1:4]] == [-5, "7.50", "1234567890123456"]


@each_format
def test_floats_come_back_exactly(tmp_path, suffix):
    numbers = [*np.random.default_rng(0).normal(size=20), 1.0, -1e-9, 1e22]
    write_table(pd.DataFrame({"x": numbers}), tmp_path / f"a.{suffix}")
    assert [float(text) for text in read_written(tmp_path / f"a.{suffix}")["x"]] == numbers


def test_what_a_format_cannot_hold_is_refused_before_writing(tmp_path):
    with pytest.raises(InputError, match="32,767 characters"):
        write_table(pd.DataFrame({"a": ["x" * 40_000]}), tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="must end in"):
        write_table(TRICKY, tmp_path / "a.json")
    assert not list(tmp_path.iterdir())


def test_reading_back_forgives_no_short_row(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n3\n")
    with pytest.raises(InputError, match="not a table as anonopt writes"):
        read_written(tmp_path / "a.csv")


PIECES = [*"'=-+@5.e ,;\"\t\r\n\x00\x01\ufeffé<&", "_x000D_", "<r>", "</r>"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)


@each_format
@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(name=CELLS, column=st.lists(CELLS, min_size=1, max_size=8))
def test_no_two_cells_become_one(tmp_path_factory, suffix, name, column):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    write_table(pd.DataFrame({name: column}), path)
    assert read_written(path).to_dict("list") == {name: column}
