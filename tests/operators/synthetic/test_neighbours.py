"""However odd one person's cells are, they change what no other person's cells count as."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from anonopt import InputError
from anonopt.commands.registry import make_job
from anonopt.operators.synthetic.forms import Forms
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import strings

SPELLINGS = [
    ["1", "2", "30", "007", "-9", "999", "+4", " 5 ", "1e3", "9007199254740993", "inf", "nan"],
    ["1.5", "2.50", "1.250", "1,5", "1,250", "1 250", "1'250.5", "−3", "(4)", ".5", "5."],
    ["€5", "5 €", "$1,000", "10%", "12 kg", "90+", "<0.5", ">=65", "18-24", "[1, 2]", "*"],
    ["2020-01-02", "2020-1-2", "1999-12-31 23:59", "2020-01-02T03:04:05.123456789", "0001-01-01"],
    ["01/02/2020", "13/02/2020", "2 Jan 2020", "2020-03", "20200102", "2020-01-02T03:00+02:00"],
    ["10:30", "23:59:59", "9:05 pm", "24:00", "today"],
    ["yes", "Yes", "YES ", "no", "TRUE", "false", "é", "é", "a b", "a  b", "=1+1", "'=1+1"],
    ["", "NA", "n/a", "?", "unknown", "None", "-", "x", "Total", "a\nb", 'say "no"', "a;b"],
]
DECLARED = [{}, {"kind": "x=number"}, {"kind": "x=date"}, {"kind": "x=category"}]
DECLARED += [{"kind": "x=time"}, {"decimal": ","}, {"decimal": "."}, {"top": "x=90"}]
DECLARED += [{"missing": "x=-9"}, {"date_format": "%d/%m/%Y"}]


def read(cells, form, declared, home):
    table = pd.DataFrame({"x": cells, "y": "k"})
    options = {"epsilon": 1, "delta": 1e-6, "keep": "x,y", **declared}
    if form == "frame":
        return make_job("synthesize", options).load(table)
    file = home / ("table.csv" if form == "streamed" else f"table.{form}")
    if form == "parquet":
        table.to_parquet(file)
    else:
        table.to_csv(file, index=False)
    return make_job("synthesize", options | {"table": file, "stream": form == "streamed"}).load()


@pytest.mark.parametrize("form", ["frame", "csv", "parquet", "streamed"])
@settings(derandomize=True, database=None, deadline=None, max_examples=15)
@given(
    usual=st.sampled_from(SPELLINGS).flatmap(
        lambda own: st.lists(st.sampled_from(own), min_size=1, max_size=4)
    ),
    odd=st.sampled_from(np.concatenate(SPELLINGS).tolist()),
    declared=st.sampled_from(DECLARED),
    comes_first=st.booleans(),
)
def test_one_more_row_changes_no_other_cell_and_no_schema(
    tmp_path_factory, form, usual, odd, declared, comes_first
):
    home, cells = tmp_path_factory.mktemp("neighbours"), usual * 3
    try:
        without = read(cells, form, declared, home)
        with_her = read([odd, *cells] if comes_first else [*cells, odd], form, declared, home)
    except InputError:
        reject()  # A refusal publishes nothing.
    others = with_her.frame["x"].tolist()
    assert (others[1:] if comes_first else others[:-1]) == without.frame["x"].tolist()
    assert with_her.schema == without.schema


@pytest.mark.parametrize("kind", [None, "number"])
def test_a_cell_has_the_same_form_and_number_in_any_company(kind):
    forms, everything = Forms(ColumnSchema(kind=kind)), np.concatenate(SPELLINGS).tolist()
    coarsest = {
        (own.schema.kind, own.schema.unit, own.schema.day_first): own for own in forms.scales
    }
    for reading in (forms.of, *(own.numbers for own in coarsest.values())):
        alone = {cell: reading(strings([cell]))[0] for cell in everything}
        for company in (*SPELLINGS, everything, everything[::-1]):
            np.testing.assert_array_equal(reading(strings(company)), [alone[c] for c in company])
