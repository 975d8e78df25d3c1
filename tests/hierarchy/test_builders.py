import re
from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.errors import InputError
from anonopt.hierarchy import (
    build_hierarchy,
    check_builder,
    interval_label,
    read_hierarchy,
    set_label,
    write_hierarchy,
)
from tests.hierarchy.checks import assert_is_a_tree

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def above(values, builder=None):
    tree = build_hierarchy("x", values.split() if isinstance(values, str) else values, builder)
    assert_is_a_tree(tree)
    return {leaf: labels for leaf, *labels, _ in tree.chains}


def test_labels():
    assert interval_label("-1e-3", "+2.50") == "[-0.001, 2.50]"
    assert set_label(["a|b}", "c\\"]) == r"{a\|b\}|c\\}"


def test_bands_of_ten():
    assert above("0 9 10 20 -1 ?", "bands:10") == {
        "-1": ["[-10, -1]"],
        "0": ["[0, 9]"],
        "9": ["[0, 9]"],
        "10": ["[10, 19]"],
        "20": ["[20, 29]"],
        "?": ["?"],
    }
    assert above("0.3 70.5", "bands:0.1,5")["0.3"] == ["[0.3, 0.3]", "[0, 4.9]"]


def test_top_and_bottom_coding_hide_the_outliers():
    assert above("3 18 89 90 104", "Bands: 5, 20, bottom = 18, top = 90") == {
        "3": ["<18"] * 2,
        "18": ["[18, 19]"] * 2,
        "89": ["[85, 89]", "[80, 89]"],
        "90": [">=90"] * 2,
        "104": [">=90"] * 2,
    }


def test_ages_get_round_bands():
    ages = [str(age) for age in range(17, 91)]
    assert above(ages)["54"] == ["[50, 54]", "[50, 59]", "[40, 59]", "[40, 79]"]


def test_quantiles_hold_equal_numbers_of_rows():
    labels = above([str(n * n) for n in range(100)], "quantiles:10,2").values()
    assert set(Counter(chain[0] for chain in labels).values()) == {10}
    assert set(Counter(chain[1] for chain in labels).values()) == {50}


def test_a_value_that_most_rows_share_does_not_use_up_the_levels():
    labels = above(["0"] * 5000 + [str(2**power) for power in range(40)])
    assert labels["0"] == ["[0, 0]"] * 3


def test_dates():
    labels = above("03.04.1990 25.04.1990 01.05.1990 01.12.1990 31.12.1993 01.01.1999")
    assert labels["03.04.1990"] == labels["25.04.1990"]
    assert labels["03.04.1990"] == ["1990-04", "1990-Q2", "1990", "1990-1994", "1990-1999"]


def test_codes_are_masked_from_the_right():
    assert above("02139 02138 02140 10001")["02139"] == ["0213*", "021**"]
    icd = above("E11.9 E11 E10.1 J4", "prefix:3,1")
    assert icd["E11.9"] == icd["E11"] == ["E11**", "E****"]
    assert icd["J4"] == ["J4", "J****"]


def test_rare_categories_are_pooled():
    labels = above("cook " * 9 + "vet " * 8 + "spy spy poet", "rare:3")
    assert [labels[job][0] for job in ("cook", "vet", "spy")] == ["cook", "vet", "{poet|spy}"]


def test_groups_stay_readable_however_many_values_there_are():
    labels = above([f"w_{n}" for n in range(2000)], "rare:5")
    assert max(label.count("|") for chain in labels.values() for label in chain) < 100


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("band:5", "Did you mean 'bands'"),
        ("bands:5,12", "levels nest"),
        ("bands:0", "above zero"),
        ("bands:five", "cannot take 'five'"),
        ("bands:top=1,bottom=2", "bottom below top"),
        ("prefix:top=3", "cannot take"),
        ("rare:2.5", "whole numbers"),
        ("dates:3", "too many numbers"),
        ("prefix:" + ",".join(map(str, range(1, 80))), "limit is 64"),
    ],
)
def test_a_wrong_builder_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        check_builder(spec)


@pytest.mark.parametrize("builder", ["bands", "quantiles", "dates"])
def test_a_builder_that_does_not_fit_names_the_column_and_a_cell(builder):
    with pytest.raises(InputError, match=r"'x'.*'old'"):
        above("30 old", builder)


NUMBERS = st.one_of(
    st.integers(-200, 200).map(str),
    st.decimals(-50, 50, places=2).map(str),
    st.floats(-1e30, 1e30).map(repr),
    st.integers(10**17, 10**17 + 9).map(str),
)
NUMERIC = ["auto", "bands", "bands:0.5,5,20,bottom=-7,top=33", "quantiles", "quantiles:6,2,top=-1"]


@quick
@given(st.lists(NUMBERS, min_size=1, max_size=30), st.sampled_from(NUMERIC))
def test_every_number_lies_inside_its_labels(values, builder):
    labels = above(values, builder)
    assert set(labels) == set(values)
    assert len(labels[values[0]]) <= 12
    for value in values:
        for label in labels[value]:
            if label.startswith("<"):
                assert Fraction(value) < Fraction(label[1:])
            elif label.startswith(">="):
                assert Fraction(value) >= Fraction(label[2:])
            else:
                lo, hi = re.fullmatch(r"\[(-?[\d.]+), (-?[\d.]+)\]", label).groups()
                assert Fraction(lo) <= Fraction(value) <= Fraction(hi)


@quick
@given(
    st.lists(st.text('ab{|}\\;,=*?"', max_size=4), min_size=1, max_size=20),
    st.sampled_from(["groups", "rare:2", "prefix"]),
)
def test_any_text_gives_a_true_tree_that_survives_export(tmp_path_factory, values, builder):
    for value, labels in above(values, builder).items():
        for label in set(labels) - {value}:
            if builder == "prefix":
                assert value.startswith(label.rstrip("*"))
            else:
                members = re.findall(r"((?:\\.|[^|}\\])*)[|}]", label[1:])
                assert value in [re.sub(r"\\(.)", r"\1", member) for member in members]
    tree, path = build_hierarchy("x", values, builder), tmp_path_factory.getbasetemp() / "x.csv"
    write_hierarchy(tree, path)
    assert read_hierarchy(path, "x", values).chains == tree.chains
