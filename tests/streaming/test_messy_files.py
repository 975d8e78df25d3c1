"""A file as people save it reads the same in stretches as it does whole."""

import csv
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.streaming import sources
from anonopt.streaming.spelling import examples_of
from anonopt.tables import cleaning, delimited
from anonopt.tables.values import strings
from tests.streaming.registry import assert_same_refusal, assert_same_run, registry, saved

ODD = [
    'say "hi"',
    "a,b;c",
    "one\ntwo",
    "cr\r\nlf",
    "=1+1",
    "'=x",
    "@a",
    "-",
    " pad ",
    "NA",
    "",
    "é",
]


def odd_registry():
    rng = np.random.default_rng(1)
    return registry().assign(
        note=rng.choice(ODD, 400), town=rng.choice(ODD[:6], 400), **{"=a.b": rng.choice(ODD, 400)}
    )


def with_lines(folder, frame, extra, **options):
    """`extra` holds lines by the number that they get in the file."""
    lines = frame.to_csv(index=False, **options).splitlines()
    for number, line in sorted(extra.items()):
        lines.insert(number - 1, line)
    path = folder / "registry.csv"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "saving",
    [
        {},
        {"sep": ";", "encoding": "cp1252", "lineterminator": "\r\n", "quoting": csv.QUOTE_ALL},
        {"sep": "\t", "encoding": "utf-16"},
        {"encoding": "utf-8-sig", "compression": "gzip"},
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_odd_cells(tmp_path, saving):
    result = assert_same_run(saved(odd_registry(), tmp_path, **saving), tmp_path, keep_rest=True)
    assert {"one\ntwo", "=1+1", "'=x", "pad", 'say "hi"'} <= set(result.table["note"])


def test_titles_blank_rows_repeated_headers_and_trailing_separators(tmp_path):
    frame = registry().assign(**{"": ""})
    extra = {1: "Registry 2024", 2: "", 200: "", 201: "," * 9, 300: ",".join(frame), 406: ""}
    result = assert_same_run(with_lines(tmp_path, frame, extra), tmp_path, keep_rest=True)
    assert result.measures["rows"] == 400


def test_a_file_without_a_header(tmp_path):
    frame = registry().replace("Köln", "Kiel")
    path = saved(frame, tmp_path, header=False, sep="|", lineterminator="\r")
    assert_same_run(path, tmp_path, columns=list(frame), keep="fee")


def test_padding_and_inch_marks(tmp_path):
    path = with_lines(tmp_path, registry(), {250: '9 , 30,p1, "Ayr",f,5" nail,flu,1,no'})
    assert '5" nail' in set(assert_same_run(path, tmp_path, keep="note").table["note"])


def test_a_late_cell_decides_how_numbers_are_spelt(tmp_path):
    frame = registry().assign(fee="1.250", rate="2,500", code="1,5", hidden="3")
    frame.loc[399, ["code", "hidden"]] = "x", "0,5"
    result = assert_same_run(saved(frame, tmp_path, sep=";"), tmp_path, keep="fee,rate,code")
    assert list(result.table.loc[0, ["fee", "rate", "code"]]) == ["1250", "2.500", "1,5"]


def test_unclear_commas(tmp_path):
    path = saved(registry().assign(fee="1,250"), tmp_path)
    assert_same_refusal(path, "decimals or thousands", keep="fee")
    assert set(assert_same_run(path, tmp_path, keep="fee", decimal=",").table["fee"]) == {"1.250"}


def test_a_late_byte_decides_the_encoding(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "START_BYTES", 4_000)
    frame = registry(900).replace("Köln", "Kiel")
    frame.loc[899, "note"] = "Grüße"
    path = saved(frame, tmp_path, encoding="cp1252")
    assert "Grüße" in set(assert_same_run(path, tmp_path, keep="note", k=2).table["note"])
    assert_same_refusal(path, "not utf-8 text", encoding="utf-8")


@pytest.mark.parametrize(("label", "rows"), [("Total", 400), ("Sum", 401)])
def test_a_last_row_of_totals(tmp_path, label, rows):
    frame = registry().replace("b", "Sum")
    totals = f",,,,,{label},,{frame['days'].astype(int).sum()},"
    result = assert_same_run(with_lines(tmp_path, frame, {402: totals}), tmp_path, keep="days")
    assert result.measures["rows"] == rows


def test_decimal_commas_above_a_row_of_totals_get_one_warning(tmp_path):
    frame = registry().assign(fee="1,5")
    path = with_lines(tmp_path, frame, {402: "600,0;;;;;Total;;;"}, sep=";")
    assert set(assert_same_run(path, tmp_path, keep="fee").table["fee"]) == {"1.5"}


@pytest.mark.parametrize(
    ("number", "line", "fault"),
    [
        (402, "9,30,p1,Ayr,f,b,flu,1,no,extra", "line 402: the row has 10 fields"),
        (350, "9,30,p1,Ayr,f,b,flu,1,no,extra", "line 350: the row has 10 fields"),
        (351, "9,30,p1", "line 351: the row has 3 fields"),
        (352, '9,30,p1,Ayr,f,"b,flu,1,no', "line 352: a quote is opened"),
        (402, ",,,,,Total,,1,", "does not look like a person"),
    ],
)
def test_a_broken_row_is_refused_by_its_line(tmp_path, spills, number, line, fault):
    assert_same_refusal(with_lines(tmp_path, registry(), {number: line}), fault)
    assert not any(spills.iterdir())


def test_lines_inside_cells_count_towards_a_fault(tmp_path):
    path = saved(odd_registry(), tmp_path, lineterminator="\r\n")
    path.write_bytes(path.read_bytes() + b"1,2,3\r\n")
    assert_same_refusal(path, r"line \d+: the row has 3 fields")


def test_no_rows_and_a_file_cut_short(tmp_path):
    assert_same_refusal(saved(registry()[:0], tmp_path), "0 rows")
    path = tmp_path / "registry.csv.gz"
    path.write_bytes(gzip.compress(registry().to_csv(index=False).encode())[:-99])
    assert_same_refusal(path, "cut short")


def test_typed_parquet_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_BATCH_CELLS", 500)
    frame = registry().astype({"age": "Int64", "days": float, "town": "category"})
    frame.loc[390:, ["age", "days"]] = None
    frame["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index % 9, unit="D")
    frame.set_index(frame.index[::-1] * 2).to_parquet(tmp_path / "r.parquet", row_group_size=90)
    assert_same_run(tmp_path / "r.parquet", tmp_path, keep_rest=True)


NUMERALS = st.one_of(
    st.from_regex(r"-?[0-9]{1,3}([., ][0-9]{3}){0,2}([.,][0-9]{1,3})?", fullmatch=True),
    st.from_regex(r"[0-9]{1,3}([.,][0-9]{3})?", fullmatch=True),
    st.sampled_from(["(1)", "2-", "NA", "x", "1e5", "007", "0", "(1.5)"]),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.lists(NUMERALS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_examples_read_as_the_whole_column_does(stretches):
    examples, whole = [], [value for stretch in stretches for value in stretch]
    for stretch in stretches:
        examples = examples_of(examples, pa.array(stretch, pa.large_string()))
    assert list(cleaning.readings(strings(examples))) == list(cleaning.readings(strings(whole)))
