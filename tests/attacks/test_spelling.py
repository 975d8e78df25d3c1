"""Another program's spelling changes no figure."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.attacks.spelling import spelt_like, with_leading_zeros
from anonopt.tables.schema import guess_column


def people(seed):
    rng = np.random.default_rng(seed)
    table = {
        "age": rng.integers(18, 80, 60),
        "pay": rng.integers(5, 400, 60) * 113,
        "zip": [f"{701 * own:05}" for own in rng.integers(1, 30, 60)],
        "ill": rng.choice(["Flu", "Gout"], 60),
        "fee": rng.integers(1, 9, 60) * 1250,
    }
    return pd.DataFrame(table).astype(str)


def respelt(table):
    def dollars(cells):
        return cells.str.replace(r"\d+", lambda own: f"${int(own[0]):,}", regex=True)

    return table.assign(
        age=table["age"] + ".0",
        pay=dollars(table["pay"]),
        zip=table["zip"].str.lstrip("0"),
        ill=table["ill"].str.upper(),
        fee=dollars(table["fee"]),
    )


@cache
def attacked(changed="", source=0):
    release = people(source)
    release["pay"] = [f"{low}-{low + 499}" for low in release["pay"].astype(int) // 500 * 500]
    tables = {"release": release, "members": people(0), "others": people(1)}
    tables = {name: respelt(own) if name == changed else own for name, own in tables.items()}
    return anonopt.attack(**tables, qi=["age", "pay", "zip"], sensitive="ill").to_json()


@pytest.mark.parametrize("changed", ["release", "members", "others"])
def test_a_respelt_table_gives_the_figures_of_the_clean_one(changed):
    assert attacked(changed) == attacked()
    assert attacked()["linkage"]["members"] == 1


def test_nothing_is_found_in_a_respelt_release_of_other_people():
    found = attacked("release", source=2)
    assert found["membership_auc_interval"][0] < 0.5 and found["members_proven"] == 0


@pytest.mark.parametrize(
    ("known", "changes", "staying"),
    [
        (
            ["-1250", "20", "1250"],
            {"1,250": "1250", "($1,250)": "-1250", "[$20, $2,500[": "[20, 2500[", "$9+": "9+"},
            ["[1,250]", "(1,250)", "20,30", "10-20k", "20s", "2x", "under 20", "*"],
        ),
        (["20", "1250"], {"1.250,00 €": "1250", "20,00 € - 30,50 €": "20.00 - 30.50"}, []),
        (["02139", "02141"], {"2139.0": "02139", "{2139|2141}": "{02139|02141}"}, ["021**"]),
        (["Ann", "ann", "Bo"], {"BO": "Bo"}, ["ANN"]),
    ],
)
def test_only_what_surely_means_the_same_is_respelt(known, changes, staying):
    cells = spelt_like(pd.Series([*changes, *staying]), known, guess_column("x", known))
    assert cells.tolist() == [*changes.values(), *staying]


def test_masks_give_codes_their_zeros_back_and_intervals_do_not():
    cells = pd.Series(["2139", "10001", ""])
    assert with_leading_zeros(cells, [pd.Series(["021**"])]).tolist() == ["02139", "10001", ""]
    assert with_leading_zeros(cells, [pd.Series(["00-04", "0.125"])]).equals(cells)
