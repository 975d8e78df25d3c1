import numpy as np
import pandas as pd
import pytest

from anonopt.datasets import load_adult
from anonopt.tables import encode, is_missing, parse_numbers, sort_rows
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


def test_adult_has_the_figures_that_uci_states():
    adult = load_adult()
    assert adult.shape == (48_842, 15)
    assert (adult != "?").all(axis=1).sum() == 45_222
    assert (adult[:32_561] != "?").all(axis=1).sum() == 30_162
    assert round((adult["salary-class"] == ">50K").mean(), 4) == 0.2393
