"""What workbooks, Stata, SPSS and Parquet files hold beyond plain cells."""

import datetime as dt
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter

import anonopt
from anonopt import AnonoptWarning, InputError
from anonopt.tables import as_text, read_table
from anonopt.tables.reading import load_frame, load_table

pyreadstat = pytest.importorskip("pyreadstat")
pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
RELEASE = [["age", "sex"], *[["30-39", "F"]] * 3]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book, folder):
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def test_merged_cells_are_filled_down_and_make_no_new_people(tmp_path):
    rows = [
        ["Title"],
        [None, "ward", "age"],
        [None, "A", 30],
        [None, None, 41],
        [None, "B", 52],
        [],
    ]
    book = workbook(People=[*rows, [None, "C", 63]])
    for cells in ("B3:B4", "B5:B6", "C5:C6"):
        book["People"].merge_cells(cells)
    with pytest.warns(AnonoptWarning, match="In 'ward', merged cells were filled down"):
        table = read_table(saved(book, tmp_path))
    assert table.to_numpy().tolist() == [["A", "30"], ["A", "41"], ["B", "52"], ["C", "63"]]


def test_merged_and_hidden_cells_of_an_ods_file(tmp_path):
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'  # noqa: E501

    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
        '<table:table table:name="People"><table:table-column/>'
        '<table:table-column table:visibility="collapse"/>'
        f"<table:table-row>{cell('ward')}{cell('age')}</table:table-row><table:table-row>"
        + cell("A", 'table:number-rows-spanned="2"')
        + f'{cell(30)}</table:table-row><table:table-row table:visibility="filter">'
        f"<table:covered-table-cell/>{cell(41)}</table:table-row>"
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", content)
    loaded = load_table(path)
    assert loaded.frame.to_numpy().tolist() == [["A", "30"], ["A", "41"]]
    assert loaded.hidden_columns == ["age"]
    assert any("1 row hidden, from row 3" in note for note in loaded.notes)


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_formulas_with_no_stored_value(tmp_path, writer):
    table = pd.DataFrame({"born": [1990, 1980], "age": ["=2024-A2", "=2024-A3"]})
    table.to_excel(path := tmp_path / "t.xlsx", index=False, engine=writer)
    with pytest.raises(InputError, match="formulas in 'age' have no stored value"):
        read_table(path, wanted=["age"])
    with pytest.warns(AnonoptWarning, match="formulas in 'age'"):
        assert read_table(path, wanted=["born"])["age"].tolist() == ["", ""]


def test_formulas_with_one_are_read(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["born", 1990, 2024])
        sheet.write("B1", "age")
        sheet.write_formula("B2", "=2024-A2", None, 34)
        sheet.write_formula("B3", "=2024-A3", None, 0)
    assert read_table(path, wanted=["age"])["age"].tolist() == ["34", "0"]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
@pytest.mark.parametrize("sheet", [None, "Release"])
def test_an_audit_fails_for_a_hidden_sheet(tmp_path, state, sheet):
    book = workbook(Release=RELEASE, Raw=[["name", "born"], ["Ann", 1990]], Blank=[])
    book["Raw"].sheet_state = book["Blank"].sheet_state = state
    found = anonopt.audit(saved(book, tmp_path), qi=["age", "sex"], k=3, sheet=sheet)
    assert (found.passed, found.k) == (False, 3)
    assert "hidden sheet 'Raw'" in repr(found)
    assert "Blank" not in repr(found)
    measured = anonopt.audit(tmp_path / "t.xlsx", qi=["age", "sex"])
    assert measured.passed is None
    assert any("hidden sheet 'Raw'" in warning for warning in measured.warnings)


def test_an_audit_names_the_other_visible_sheets(tmp_path):
    path = saved(workbook(Release=RELEASE, About=[["Read me"]]), tmp_path)
    found = anonopt.audit(path, qi=["age", "sex"], k=3)
    assert found.passed
    assert any("the sheet 'About'" in warning for warning in found.warnings)
    path = saved(workbook(Release=RELEASE, Raw=[["born", "sex"], [1990, "F"]]), tmp_path)
    assert "the sheet 'Raw'" in anonopt.audit(path, qi=["age", "sex"], k=3).checks[-1].found
    assert anonopt.audit(path, qi=["age", "sex"], k=3, sheet="Release").passed


def test_an_audit_counts_hidden_rows_and_names_hidden_columns(tmp_path):
    book = workbook(Release=[*RELEASE, ["71", "M"]])
    book["Release"].row_dimensions[5].hidden = True
    found = anonopt.audit(saved(book, tmp_path), qi=["age", "sex"], k=3)
    assert (found.passed, found.k) == (False, 1)
    assert any("1 row hidden, from row 5" in warning for warning in found.warnings)

    book = workbook(
        Release=[[*row, name] for row, name in zip(RELEASE, ["name", *"ABC"], strict=True)]
    )
    book["Release"].column_dimensions["C"].hidden = True
    found = anonopt.audit(saved(book, tmp_path), qi=["age", "sex"], k=3)
    assert found.passed is False
    assert "hidden column 'name'" in found.checks[-1].found


def test_an_audit_fails_for_a_pivot_tables_copy_of_the_rows(tmp_path):
    with zipfile.ZipFile(path := saved(workbook(Release=RELEASE), tmp_path), "a") as archive:
        archive.writestr("xl/pivotCache/pivotCacheRecords1.xml", "<pivotCacheRecords/>")
    assert "pivot table" in anonopt.audit(path, qi="age", k=3).checks[-1].found


def test_an_audit_names_the_index_that_pandas_kept_in_a_parquet_file(tmp_path):
    pd.DataFrame({"age": [30, 30]}, index=["Ann", "Bo"]).to_parquet(path := tmp_path / "t.parquet")
    assert "index" in " ".join(anonopt.audit(path, qi="age", k=2).warnings)


@pytest.mark.parametrize(
    ("write", "codes", "about"),
    [
        ("write_sav", [np.nan] * 4 + [9], {"missing_ranges": {"job": [9]}}),
        ("write_sav", [np.nan] * 4 + [97], {"missing_ranges": {"job": [{"lo": 90, "hi": 99}]}}),
        ("write_dta", [".a"] * 4 + [".b"], {"missing_user_values": {"job": ["a", "b"]}}),
        ("write_sav", [1] * 4 + [2], {}),
        ("write_dta", [1] * 4 + [2], {}),
    ],
)
def test_an_audit_counts_the_codes_that_the_file_holds(tmp_path, write, codes, about):
    codes = [code.lstrip(".") if isinstance(code, str) else code for code in codes]
    table = pd.DataFrame({"sex": "F", "job": pd.Series([*codes, *[3] * 5], dtype=object)})
    path, labels = tmp_path / f"t.{write[-3:]}", {"job": {1: "Cook", 2: "Cook ", 9: "Other"}}
    getattr(pyreadstat, write)(table, str(path), variable_value_labels=labels, **about)
    found = anonopt.audit(path, qi=["sex", "job"], k=5)
    assert (found.passed, found.k, found.unique_rows) == (False, 1, 1)


def test_stata_as_stata_shows_it(tmp_path):
    formats = {"month": "%tm", "quarter": "%tq", "day": "%tdDD/NN/CCYY", "zip": "%05.0f"}
    table = pd.DataFrame({"month": [722, -1], "quarter": [241, 0], "day": [21915, -1]})
    table = table.assign(zip=[2139, 10001], seen=pd.to_datetime(["2020-01-01 10:30", None]))
    pyreadstat.write_dta(table, str(path := tmp_path / "t.dta"), variable_format=formats)
    assert read_table(path).to_numpy().tolist() == [
        ["2020-03", "2020-Q2", "2020-01-01", "02139", "2020-01-01 10:30:00"],
        ["1959-12", "1960-Q1", "1959-12-31", "10001", ""],
    ]
    pd.DataFrame({"kg": np.float32([70.1, 64])}).to_stata(path, write_index=False)
    assert read_table(path)["kg"].tolist() == ["70.1", "64"]


def test_spss_as_spss_shows_it(tmp_path):
    day = dt.date(1990, 4, 25)
    table = pd.DataFrame(
        {"zip": [2139], "day": day, "month": day, "at": dt.time(8, 5), "long": 1e5}
    )
    formats = {"zip": "N5", "day": "EDATE10", "month": "MOYR8", "long": "TIME8"}
    pyreadstat.write_sav(table, str(path := tmp_path / "t.sav"), variable_format=formats)
    assert read_table(path).iloc[0].tolist() == [
        *("02139", "1990-04-25", "1990-04", "08:05:00", "27:46:40")
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_parquet_keeps_far_dates_and_long_lists(tmp_path, stream):
    items = list(range(2000))
    table = pa.table(
        {"sex": ["F"] * 2, "until": [dt.datetime(9999, 12, 31)] * 2, "items": [items] * 2}
    )
    pyarrow.parquet.write_table(
        table,
        path := tmp_path / "t.parquet",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    result = anonopt.anonymize(path, "sex", 2, keep_rest=True, stream=stream, evaluations=5, jobs=1)
    assert result.table.iloc[0].tolist() == ["F", "9999-12-31", str(items)]
    assert as_text(table.to_pandas())["items"][0] == str(items)


def test_spss_states_labels_orders_and_missing_codes(tmp_path):
    table = pd.DataFrame({"v1": [2, 1, 9], "v2": [21, 90, 30], "v3": [1, 2, 1], "v4": 2139})
    pyreadstat.write_sav(
        table,
        str(path := tmp_path / "t.sav"),
        column_labels={"v1": "Health"},
        variable_value_labels={
            "v1": {1: "Poor", 2: "Good", 3: "Best", 9: "Refused"},
            "v2": {90: "Ninety plus"},
            "v3": {1: "F", 2: "M"},
        },
        variable_measure={"v1": "ordinal", "v2": "scale", "v3": "nominal"},
        missing_ranges={"v1": [9]},
        variable_format={"v4": "N5"},
    )
    health, age, sex, zip_code = load_table(path).schema.values()
    assert (health.label, health.order) == ("Health", ("Poor", "Good", "Best"))
    assert (health.missing, health.source("order")) == (("Refused",), "file")
    assert age.numbers(["21", "Ninety plus"]).tolist() == [21, 90]
    assert (sex.kind, zip_code.kind) == ("category", "code")


def test_pandas_and_parquet_state_dates_and_orders(tmp_path):
    table = pd.DataFrame(
        {
            "size": pd.Categorical(["L", "S", "L"], ["S", "M", "L"], ordered=True),
            "seen": pd.to_datetime(["2020-01-02"] * 3),
            "zip": 10001,
        }
    )
    table.to_parquet(path := tmp_path / "t.parquet", row_group_size=2)
    for loaded in (load_frame(table), load_table(path)):
        assert [column.kind for column in loaded.schema.values()] == ["ordered", "date", None]
        assert loaded.schema["size"].order == ("S", "M", "L")
    assert load_frame(table.astype({"zip": "category"})).schema["zip"].kind == "category"
