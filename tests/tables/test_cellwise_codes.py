"""Under ε, one more row of a statistics file changes nothing that is read of the others."""

import pandas as pd
import pytest

from anonopt.commands import registry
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
