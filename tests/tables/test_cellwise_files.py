"""Under ε, one more row of a file changes nothing that is read of the others."""

from contextlib import suppress

import pandas as pd
import pytest

from anonopt import InputError
from anonopt.commands import registry
from anonopt.tables.reading import read_table
from anonopt.tables.schema import ColumnSchema

RANGE = {"missing_ranges": {"x": [{"lo": -9, "hi": 0}]}}


@pytest.mark.parametrize(
    ("declared", "cells"),
    [
        ({"variable_value_labels": {"x": {1: "0", 2: "1-2"}}}, ["0", "1-2", "0"]),
        ({"variable_value_labels": {"x": {1: "0 years"}}, **RANGE}, ["0 years", "2", ""]),
        (RANGE, ["1", "2", ""]),
    ],
)
def test_a_code_that_one_row_holds_changes_no_other_cell(tmp_path, declared, cells):
    write = pytest.importorskip("pyreadstat").write_sav
    options = {"table": tmp_path / "t.sav", "public": pd.DataFrame({"x": [0, 1, 2]})}
    job = registry.make_job("synthesize", options | {"keep": "x", "epsilon": 1, "delta": 1e-9})

    def read(codes):
        write(pd.DataFrame({"x": codes}), str(options["table"]), **declared)
        return job.load()

    fewer, more = read([1.0, 2.0]), read([1.0, 2.0, 0.0])
    assert (list(fewer.frame["x"]), list(more.frame["x"])) == (cells[:2], cells)
    assert fewer.schema == more.schema
    assert fewer.tables["public"].equals(more.tables["public"])


def test_an_open_ended_date_on_two_lines_is_read_alone():
    column, cell = ColumnSchema(kind="date", date_format="%d %b %Y"), "<1 Jan\n2020"
    for others in ([], ["<2 Jan 2020"]):
        days, sides = column.ends([cell, *others])
        assert (days[0], sides[0]) == (18262, -1)


def synthesis_input(table, **options):
    given = {"table": table, "keep_rest": True, "epsilon": 1, "delta": 1e-9}
    return registry.make_job("synthesize", given | options).load()


def test_codes_that_were_made_from_the_rows_change_no_other_cell(tmp_path):
    pytest.importorskip("pyreadstat")
    found = []
    for more in ([], ["Nurse ", "Astronaut"]):
        jobs = pd.DataFrame({"job": ["Cook", "Nurse", "Pilot", *more]}, dtype="category")
        jobs.to_stata(tmp_path / "t.dta", write_index=False)
        found.append(synthesis_input(tmp_path / "t.dta", missing="job=0"))
        assert list(found[-1].frame["job"][:3]) == ["Cook", "Nurse", "Pilot"]
    assert found[0].schema == found[1].schema


def test_the_number_of_rows_chooses_no_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for name, rows in (("controls", 5), ("cases", 6)):
            pd.DataFrame({"age": range(rows)}).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(InputError, match="Choose with --sheet"):
        synthesis_input(tmp_path / "t.xlsx")
    assert synthesis_input(tmp_path / "t.xlsx", sheet="controls").rows == 5


def test_an_odd_first_person_is_not_taken_for_the_header(tmp_path):
    table = pd.DataFrame({"pay": ["declined", *range(40)], "crp": ["spoilt", *range(50, 90)]})
    table.to_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match="a title, the header or a person"):
        synthesis_input(tmp_path / "t.csv")
    assert synthesis_input(tmp_path / "t.csv", keep="pay").rows == 41


def test_a_first_row_with_a_figure_is_never_published_as_the_header(tmp_path):
    rows = [f"{20 + n},{1000 + 7 * n}" for n in range(40)]
    (tmp_path / "t.csv").write_text("\n".join(rows))
    assert synthesis_input(tmp_path / "t.csv").rows == 40
    (tmp_path / "t.csv").write_text("\n".join(["90+,187345", *rows]))
    with pytest.raises(InputError, match="--columns"):
        synthesis_input(tmp_path / "t.csv")


@pytest.mark.parametrize("separator", [" ", ","])
def test_one_blank_cell_shifts_no_column_of_a_file_from_r(tmp_path, separator):
    rows = [[f'"{n}"', str(20 + n), '"F"', "" if n == 9 else '"cook"'] for n in range(1, 41)]
    lines = map(separator.join, [['"age"', '"sex"', '"job"'], *rows])
    (tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
    assert set(synthesis_input(tmp_path / "t.csv").frame["sex"]) == {"F"}
    assert set(read_table(tmp_path / "t.csv")["job"]) == {"cook", ""}


AUSTIN = ["Austin, TX|no", "Dallas, TX|yes"] * 20
TWO_HEADERS = ["Person,,Outcome,", "area,job,2020,outcome", *["N1,,low,no", "N2,cook,high,yes"] * 9]


@pytest.mark.parametrize(
    ("lines", "more", "options"),
    [
        (AUSTIN, "Abroad|no", {"columns": "place,answer"}),
        (["City, State|answer", *AUSTIN], "Abroad|no", {}),
        (["x", *["yes,"] * 40], '"a\nb",', {"keep": "x"}),
        (TWO_HEADERS, "N1,cook,low,no", {"keep": "outcome"}),
        (TWO_HEADERS, "N1,,low,no", {"keep": "outcome"}),
    ],
)
def test_one_more_line_changes_no_separator_and_no_header(tmp_path, lines, more, options):
    found = []
    for own in (lines, [*lines, more], [*lines, more, more]):
        (tmp_path / "t.txt").write_text("\n".join(own) + "\n")
        with suppress(InputError):
            frame = synthesis_input(tmp_path / "t.txt", **options).frame
            found.append(frame.head(10).to_dict("list"))
    assert all(own == found[0] for own in found)


def test_blank_records_count_at_the_top_of_a_single_column_too(tmp_path):
    (tmp_path / "t.txt").write_text("\n" * 5 + "yes\nno\n" * 10)
    assert synthesis_input(tmp_path / "t.txt", columns="x").rows == 25
