import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest

from anonopt.errors import AnonoptWarning, InputError
from anonopt.tables import as_text, limits, read_table


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_sheet_with_a_title_a_margin_and_a_footnote(tmp_path):
    rows = [
        ["Register"],
        [],
        [None, "born", "zip", "kg", "land"],
        [None, dt.datetime(1990, 4, 3), 2139, 70.5, "NA"],
        [],
        [None, dt.date(1985, 4, 25), "01002", 64, None],
        [],
        [None, "Source: our own records"],
    ]
    book = workbook(tmp_path / "a.xlsx", People=rows)
    book["People"]["C4"].number_format = "00000"
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").to_dict("list") == {
        "born": ["1990-04-03", "1985-04-25"],
        "zip": ["02139", "01002"],
        "kg": ["70.5", "64"],
        "land": ["NA", ""],
    }


def test_choosing_a_sheet(tmp_path):
    path = tmp_path / "a.xlsx"
    men, women = [["age", "kg"], [30, 80]], [["age", "cm"], [40, 170], [41, 160]]
    workbook(path, About=[["Read me"]], Blank=[], Men=men, Women=women)
    assert read_table(path, wanted=["age", "kg"])["age"].tolist() == ["30"]
    assert read_table(path, sheet="men")["age"].tolist() == ["30"]
    with pytest.warns(AnonoptWarning, match="'Women' was read, not 'About', 'Men'"):
        assert len(read_table(path)) == 2
    with pytest.raises(InputError, match=r"'Men', 'Women'.*--sheet"):
        read_table(path, wanted=["age"])
    with pytest.raises(InputError, match="no sheet 'Kids'"):
        read_table(path, sheet="Kids")
    with pytest.raises(InputError, match="is empty"):
        read_table(path, sheet="Blank")


def test_workbook_limits(tmp_path, monkeypatch):
    path = tmp_path / "a.xlsx"
    book = workbook(path, People=[["age"], [30]])
    book["People"]["ZZ1000000"] = "stray"
    book.save(path)
    with pytest.raises(InputError, match="1,000,000 rows and 702 columns"):
        read_table(path)
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(path)


TYPED = pd.DataFrame(
    {
        "age": [30.0, np.nan],
        "kg": np.array([0.1, 64], "float32"),
        "number": pd.array([2**60 + 1, None], "Int64"),
        "born": pd.to_datetime(["1990-04-03", None]),
        "seen": pd.to_datetime(["2024-01-15 10:30", "2024-01-16 00:00"]),
        "job": pd.Categorical([" cook ", None]),
        "smoker": [True, False],
        "zip": ["02139", None],
    },
    index=[7, 3],
)
TEXT = {
    "age": ["30", ""],
    "kg": ["0.1", "64"],
    "number": ["1152921504606846977", ""],
    "born": ["1990-04-03", ""],
    "seen": ["2024-01-15 10:30:00", "2024-01-16"],
    "job": ["cook", ""],
    "smoker": ["True", "False"],
    "zip": ["02139", ""],
}


def test_a_dataframe_becomes_text_once_and_for_all():
    frame = as_text(TYPED)
    assert frame.to_dict("list") == TEXT
    assert list(frame.index) == [0, 1]
    assert as_text(frame).equals(frame)
    mixed = pd.DataFrame({0: [1, "a", None, 2.0, pd.NaT, [1]]})
    assert as_text(mixed)["0"].tolist() == ["1", "a", "", "2", "", "[1]"]


def test_a_real_float_is_safe_from_another_columns_decimal_commas():
    frame = as_text(pd.DataFrame({"dose": [1.234, 2.125], "kg": ["70,5", "81"]}))
    assert frame.to_dict("list") == {"dose": ["1.234", "2.125"], "kg": ["70.5", "81"]}


def test_parquet_gives_the_same_text_and_no_row_numbers(tmp_path):
    TYPED.iloc[[0, 1, 0]].to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").head(2).to_dict("list") == TEXT


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_stata_and_spss_show_their_value_labels(tmp_path, suffix):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{suffix}")
    path = tmp_path / f"a.{suffix}"
    frame = pd.DataFrame({"sex": [1, 2, 3], "age": [30, np.nan, 41], "zip": ["02139", "1", "2"]})
    write(frame, str(path), variable_value_labels={"sex": {1: "F", 2: "M"}})
    assert read_table(path).to_dict("list") == {
        "sex": ["F", "M", "3"],
        "age": ["30", "", "41"],
        "zip": ["02139", "1", "2"],
    }
    path.write_bytes(b"not that at all")
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path)
