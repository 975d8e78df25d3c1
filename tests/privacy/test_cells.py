"""The verifier's label parser, against the label writers and against any text."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.hierarchy import Hierarchy, interval_label, set_label
from anonopt.privacy.cells import date_bounds, number_bounds, set_members, untrue_cells
from anonopt.tables.schema import ColumnSchema

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)
many = settings(quick, max_examples=400)
awkward = st.text("ab|{}\\[], *1\n", max_size=6)


def covers(label, value, others=(), **options):
    column = pd.Series([value, *others], name="x")
    return not untrue_cells(column, np.array([0]), pd.Series([label]), **options)[0]


@pytest.mark.parametrize(
    ("label", "value", "true"),
    [
        ("*", "", True),
        ("02139", "02139", True),
        ("2139", "02139", False),
        ("", "?", False),
        ("[-5, -1]", "-5", True),
        ("[0.5,1.5]", "1.50", True),
        ("[1000, 2000]", "1e3", True),
        ("[30, 20]", "25", False),
        ("[20, 30]", "?", False),
        ("[20, 30] ", "25", False),
        ("[-inf, inf]", "25", False),
        ("[9007199254740992, 9007199254740992]", "9007199254740993", False),
        ("[9007199254740992, 9007199254740993]", "9007199254740993", True),
        ("{[20, 30]|?}", "30", True),
        ("{[20, 30]|?}", "?", True),
        ("{[20, 30]|?}", "", False),
        ("{[20, 30]|[40, 50]}", "35", False),
        ("{[20, 30]|[40, 50]}", "45", True),
        ("{a|}", "", True),
        ("{}", "", True),
        ("{a|b}", "", False),
        ("{a|b}", "a|b", False),
        ("{a|b}", "{a|b}", True),
        (r"{a\|b\}|c}", "a|b}", True),
        (r"{a\|b}", "a", False),
        (r"{a\\|b}", "a\\", True),
        ("{a|b}c}", "a", False),
        ("{a|*}", "b", True),
        ("[1990-04-01, 1990-04-30]", "1990-04-30", True),
        ("[1990-04-01, 1990-04-30]", "1990-05-01", False),
        ("[1990-04-01, 1990-04-31]", "1990-04-02", False),
        ("[7000, 8000]", "1990-04-02", False),
    ],
)
def test_what_a_label_covers(label, value, true):
    assert covers(label, value) == true


def test_the_whole_column_decides_how_dates_are_spelt():
    april = "[1990-04-01, 1990-04-30]"
    assert covers(april, "03.04.1990", others=["25.04.1990"])
    assert not covers(april, "03/04/1990", schema=ColumnSchema(kind="date", day_first=False))
    assert not covers(april, "", others=["25.04.1990"])


def test_a_hierarchy_label_is_true_only_on_the_value_s_own_line():
    tree = Hierarchy("x", (("2", "11", "any"), ("11", "12", "any"), ("3", "12", "any")))
    assert covers("11", "2", hierarchy=tree)
    assert covers("any", "3", hierarchy=tree)
    assert not covers("12", "2", hierarchy=tree)
    assert not covers("any", "unlisted", hierarchy=tree)


@many
@given(st.lists(awkward, min_size=1, max_size=4))
def test_a_written_set_reads_back(members):
    assert set_members(set_label(members)) == members


@many
@given(st.one_of(awkward.map("{{{}}}".format), awkward.map("[{}]".format), st.text()))
def test_text_is_a_set_only_if_the_writer_would_write_it(text):
    members = set_members(text)
    assert members is None or set_label(members) == text
    assert (number_bounds(text) or date_bounds(text)) is None or text[0] + text[-1] == "[]"


@quick
@given(st.lists(awkward, min_size=1, max_size=4), st.text("ab|}\\", max_size=2))
def test_a_set_covers_its_members_alone(members, value):
    assert covers(set_label(members), members[-1])
    assert covers(set_label(members), value) == (value in members)


@quick
@given(
    st.one_of(
        st.lists(kind, min_size=3, max_size=3)
        for kind in (
            st.integers(-5, 5),
            st.integers(2**60, 2**60 + 5),
            st.floats(-1e30, 1e30),
            st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)),
        )
    )
)
def test_an_interval_covers_what_lies_in_it(points):
    low, value, high = points
    label = interval_label(str(low), str(high))
    assert covers(label, str(value)) == (low <= value <= high)
    assert covers(set_label([label, "?"]), str(value)) == (low <= value <= high)
