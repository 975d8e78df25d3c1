"""Second headers, second tables, subtotals and remarks, in every way that a table is read."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt import InputError
from anonopt.options.groups import ReadingOptions
from anonopt.parallel.workers import workers_for
from anonopt.streaming import sources
from anonopt.streaming.spool import spool
from anonopt.tables import delimited
from anonopt.tables.reading import load_frame, load_table

WAYS = ["csv", "streamed csv", "xlsx", "parquet", "streamed parquet", "frame"]
HEADER = "region,age,sex,pay"
NORTH = ["North,30,F,100", "North,41,M,250", "North,52,F,75"]
SOUTH = ["South,33,M,300", "South,47,F,120", "South,58,F,90"]
PEOPLE = [*NORTH, *SOUTH]
MANY = PEOPLE * 120
QUESTIONS = "Where do you live?,How old are you?,What is your sex?,What do you earn?"
IDS = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(4))


@pytest.fixture(params=WAYS)
def read(request, tmp_path, monkeypatch):
    """From lines of CSV to the rows that count as people, and the notes."""
    monkeypatch.setattr(sources, "STRETCH_BYTES", 700)
    monkeypatch.setattr(sources, "_BATCH_CELLS", 200)
    way, path = request.param, tmp_path / f"t.{request.param.split()[-1]}"

    def read_lines(*lines):
        text = "\n".join(lines) + "\n"
        frame = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        if way.endswith("csv"):
            path.write_text(text, encoding="utf-8")
        elif way.endswith("parquet"):
            frame.to_parquet(path)
        elif way == "xlsx":
            book = openpyxl.Workbook()
            for row in [list(frame), *frame.to_numpy().tolist()]:
                book.active.append([cell or None for cell in row])
            book.save(path)
        if way.startswith("streamed"):
            frame, notes = streamed(path)
        else:
            loaded = load_frame(frame) if way == "frame" else load_table(path)
            frame, notes = loaded.frame, loaded.notes
        return [",".join(row) for row in frame.to_numpy()], " ".join(notes)

    return read_lines


def streamed(path):
    if path.suffix == ".csv":
        source = sources.text_source(path, ReadingOptions(), (), None)
    else:
        source = sources.parquet_source(path)
    with workers_for(None, 1, []) as workers:
        table = spool(source, source.names, path.parent, workers)
    parts = [part.read(table.names) for part in table.parts]
    texts = [pd.DataFrame({n: c.texts().to_pylist() for n, c in part.items()}) for part in parts]
    return pd.concat(texts), table.notes


@pytest.mark.parametrize(
    "extra",
    [
        [QUESTIONS, IDS],
        [IDS],
        [QUESTIONS],
        ["Region of residence,Age in years,Sex at birth,Weekly pay"],
        ["#adm1+name,#age,#sex,#value+pay"],
        ["------,---,---,---"],
        ["string,integer,factor,double"],
    ],
    ids=["Qualtrics", "ids", "questions", "labels", "HXL", "rule", "types"],
)
def test_further_rows_of_the_header_are_nobody(read, extra):
    rows, notes = read(HEADER, *extra, *PEOPLE)
    assert rows == PEOPLE
    assert f"{len(extra)} row{'s' * (len(extra) > 1)} below the header" in notes


def test_nor_are_they_when_two_exports_were_joined(read):
    top = [HEADER, QUESTIONS, IDS]
    assert read(*top, *MANY, *top, *SOUTH)[0] == [*MANY, *SOUTH]


def test_a_header_carried_into_the_rows_is_named(read):
    rows, notes = read(HEADER, *NORTH, HEADER.upper(), *SOUTH)
    assert rows == PEOPLE
    assert "repeat" in notes


@pytest.mark.parametrize("above", [PEOPLE, MANY], ids=["near the top", "far down"])
@pytest.mark.parametrize(
    ("join", "fault"),
    [
        ([",,,", "Staff,,,", "town,years,gender,salary"], "header of a second table"),
        (["sex,age,,"], "header of a second table"),
        ([",,sex,"], "header of a second table"),
        ([",,,", "Visits in 2024,,,", HEADER], "'Visits in 2024' .* second table"),
    ],
)
def test_a_second_table_is_refused(read, above, join, fault):
    with pytest.raises(InputError, match=fault):
        read(HEADER, *above, *join, *SOUTH)


@pytest.mark.parametrize(
    ("north", "south", "grand"),
    [
        ("Subtotal,,,425", "Subtotal,,,510", "Total,,,935"),
        ("North Total,,,425", "South Total,,,510", "Grand Total,,,935"),
        ("North,123,All,425", "South,138,All,510", "All,261,All,935"),
        ('Summe Nord,,,"425,00 €"', 'Summe Süd,,,"510,00 €"', "Gesamt:,,,935"),
    ],
)
def test_subtotals_are_left_out(read, north, south, grand):
    rows, notes = read(HEADER, *NORTH, north, *SOUTH, south, grand)
    assert rows == PEOPLE
    assert "3 rows of totals" in notes


def test_a_subtotal_sums_rows_of_many_stretches(read):
    lines = [*MANY, f"Total A,,,{935 * 120}", *NORTH, "Total B,,,425"]
    assert read(HEADER, *lines)[0] == [*MANY, *NORTH]


@pytest.mark.parametrize(
    "row", ["Subtotal,41,F,1", "North Average,41,,141.7", "North total,,,1", ",,,425"]
)
def test_what_only_looks_like_totals_is_refused(read, row):
    with pytest.raises(InputError, match="seems to hold totals"):
        read(HEADER, *NORTH, row, *SOUTH)


@pytest.mark.parametrize(
    "remark", ["Source: our own records,,,", "(6 rows affected),,,", "* pay is before tax,,,"]
)
def test_a_remark_is_nobody(read, remark):
    rows, notes = read(HEADER, *NORTH, remark, *SOUTH)
    assert rows == PEOPLE
    assert "1 row with only a heading or a remark" in notes


def test_a_lone_word_may_be_somebody_and_is_named(read):
    rows, notes = read(HEADER, *NORTH, "East,,,", *SOUTH)
    assert len(rows) == 7
    assert "Counted as people: 1 row" in notes


@pytest.mark.parametrize("place", [0, 3, 720])
def test_unusual_people_are_people(read, place):
    odd = ["Isles,unknown,X,refused", "Total,35,F,99", "Total Wine,36,M,7", ",20,F,5", "All,,F,3"]
    lines = [*MANY[:place], *odd, *MANY[place:], "West,,M,1"]
    assert read(HEADER, *lines) == (lines, "")


def test_a_new_class_of_a_sorted_release_is_no_header(read):
    lines = ["North,30,F,100"] * 4 + ["South,old,M,high"] * 4
    assert read(HEADER, *lines) == (lines, "")


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(st.integers(0, 10_000), st.integers(3, 60))
def test_no_person_of_a_random_table_is_left_out(seed, rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "operation": rng.choice(["Total hip", "Total knee", "Stent", "Biopsy"], rows),
            "rating": rng.choice(["Good", "Average", "Poor", ""], rows),
            "age": rng.integers(18, 90, rows),
            "year": 2024,
        }
    )
    table.loc[len(table)] = ["Stent", "", 50, 2024]
    assert len(load_frame(table).frame) == rows + 1


def test_a_table_above_the_one_that_is_read_is_named(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "\n".join(["ward,beds,,", "A,3,,", "", HEADER, *PEOPLE])
    )
    loaded = load_table(path)
    assert len(loaded.frame) == 6
    assert "2 rows above the header of t.csv were not read, starting with 'ward'" in loaded.notes[0]
    assert delimited.find_layout(path.read_bytes(), "t.csv").notes == tuple(loaded.notes)
