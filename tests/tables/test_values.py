import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.datasets import load_adult
from anonopt.errors import InputError
from anonopt.tables import encode, is_missing, parse_dates, parse_numbers, sort_rows
from anonopt.tables.cleaning import clean_values


def test_numbers_and_gaps():
    values = ["-5", "+2", ".5", "1e3", "?", "", "NA"]
    np.testing.assert_array_equal(parse_numbers(values), [-5, 2, 0.5, 1000, *[np.nan] * 3])
    assert is_missing(["", "?", "NA", "None", "0"]).tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("odd", ["02139", "inf", "1e999", "1_000", "0x10", "about 70"])
def test_one_cell_that_is_no_number_makes_the_column_text(odd):
    assert parse_numbers(["1", odd]) is None


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("70,5|81|?", "70.5|81|?"),
        ("0,125|1,250", "0.125|1.250"),
        ("1,234.5|52,000", "1234.5|52000"),
        ("1,999,999|52,000", "1999999|52000"),
        ("1.999.999|52.000", "1999999|52000"),
        ("1\u202f234,5|52 000", "1234.5|52000"),
        ("1'234.5|7", "1234.5|7"),
        ("−3|７０", "-3|70"),
        ("(310.75)|4.5-|2", "-310.75|-4.5|2"),
    ],
)
def test_amounts_are_respelt(typed, clean):
    assert clean_values(typed.split("|")).to_pylist() == clean.split("|")


@pytest.mark.parametrize(
    "typed",
    [
        "02139|10001",
        "1.234|2.500",
        "1,234|2,500",
        "612 345 678|698 765 432",
        "123.456.789|987.654.321",
        "1|2-|3",
        "(1)|(2)",
        "1,2|1,2,3",
        "03.04.1990|25.04.1990",
        "70,5|81.5",
    ],
)
def test_codes_and_doubtful_amounts_stay_as_typed(typed):
    assert clean_values(typed.split("|")).to_pylist() == typed.split("|")


@pytest.mark.parametrize("order", [["-3", "9", "10", "10.0", "", "?"], ["a2", "A10", "b", "NA"]])
def test_codes_follow_the_natural_order_whatever_the_rows_order(order):
    for rows in (order * 2, order[::-1]):
        codes, values = encode(pd.Series(rows))
        assert (values, [values[code] for code in codes]) == (order, rows)


def test_sorted_rows_forget_their_order():
    frame = pd.DataFrame({"age": ["10", "9", "9", "9"], "x": [0.0, 2.5, -1.0, 10.0]})
    expected = pd.DataFrame({"age": ["9", "9", "9", "10"], "x": [-1.0, 2.5, 10.0, 0.0]})
    for seed in range(4):
        assert sort_rows(frame.sample(frac=1, random_state=seed)).equals(expected)


def days(text, date_format=None):
    found = parse_dates(text.split("|"), column="born", date_format=date_format)
    return found if found is None else [str(day) for day in found]


@pytest.mark.parametrize(
    ("text", "date_format"),
    [
        ("03.04.1990|25.04.1990|?", None),
        ("4/3/1990|4/25/1990|", None),
        ("1990/04/03|1990-4-25|", None),
        ("3 Apr 1990|April 25th, 1990|", None),
        ("03APR1990|25-apr-1990|", None),
        ("1990-04-03T23:30:00-05:00|1990-04-25 8:00|", None),
        ("1990-04-03|25/04/1990 1:05 PM|", None),
        ("19900403|19900425|", "%Y%m%d"),
        ("03.04.90|25.04.90|", "dd.mm.yy"),
        ("1990-04-03|1990-04-25|", "%d.%m.%Y"),
    ],
)
def test_spellings_of_two_days_in_april(text, date_format):
    assert days(text, date_format) == ["1990-04-03", "1990-04-25", "NaT"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("03.04.1990|05.04.1990", "'born'.*'03.04.1990'.*--date-format %d.%m.%Y or %m.%d.%Y"),
        ("25/04/90|26/04/90", "two digits"),
        ("25.04.1990|04.25.1990", "not a date in the column's order"),
        ("1990-02-28|1990-03-01|1990-02-31", "'1990-02-31' is not a date"),
    ],
)
def test_unclear_dates_are_asked_about(text, message):
    with pytest.raises(InputError, match=message):
        days(text)


def test_a_format_settles_the_order_and_the_century():
    assert days("03.04.1990", "%m.%d.%Y") == ["1990-03-04"]
    assert days("03/04/1990", "%d.%m.%Y") == ["1990-04-03"]
    assert days("03.04.65", "%d.%m.%y") == ["1965-04-03"]
    with pytest.raises(InputError, match="date format 'soon'"):
        days("03.04.1990", "soon")


@pytest.mark.parametrize("text", ["1990|1991", "cook", "|?", "1.2.10|1.3.11", "40-47-84|60-16-13"])
def test_other_columns_are_not_dates(text):
    assert days(text) is None


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.dates(dt.date(1000, 1, 1)), max_size=4),
    st.sampled_from(["%d.%m.%Y", "%m/%d/%Y", "%Y-%m-%d", "%d %B %Y", "%b %d, %Y"]),
)
def test_dates_agree_with_strftime(dates, spelling):
    dates = [*dates, dt.date(2000, 1, 31)]
    assert days("|".join(d.strftime(spelling) for d in dates)) == [str(d) for d in dates]


def test_adult_has_the_figures_that_uci_states():
    adult = load_adult()
    assert adult.shape == (48_842, 15)
    assert (adult != "?").all(axis=1).sum() == 45_222
    assert (adult[:32_561] != "?").all(axis=1).sum() == 30_162
    assert round((adult["salary-class"] == ">50K").mean(), 4) == 0.2393
