"""Columns that follow from the quasi-identifiers are found, and others are not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.datasets import load_adult
from anonopt.privacy.dependence.cells import Cells
from anonopt.privacy.dependence.partial_formulas import partial_formula
from anonopt.privacy.dependence.search import determined_columns
from anonopt.utility.features import Feature


def numbers(values):
    return Cells(np.unique(values, return_inverse=True)[1], np.asarray(values, dtype=float))


def codes(values):
    return Cells(np.unique(values, return_inverse=True)[1])


@pytest.mark.parametrize("rows", [200, 5000])
def test_each_kind_of_rule_is_found_with_its_columns(rows):
    rng = np.random.default_rng(0)
    born, start = rng.integers(25_000, size=rows), rng.integers(1000, size=rows)
    stay, zips = rng.integers(1, 30, rows), rng.integers(100_000, size=rows)
    height, weight = rng.normal(1.7, 0.1, rows).round(2), rng.normal(75, 12, rows).round()
    region, sex = rng.integers(6, size=rows), rng.integers(2, size=rows)
    measured = {"born": born, "in": start, "out": start + stay, "height": height, "kg": weight}
    qi = {name: numbers(own) for name, own in measured.items()}
    qi |= {"zip": codes(zips), "region": codes(region), "sex": codes(sex)}
    others = {
        "stay": numbers(stay),
        "mistyped stay": numbers(np.where(rng.random(rows) < 0.05, 99, stay)),
        "age": numbers((30_000 - born) // 365),
        "bmi": numbers((weight / height**2).round(1)),
        "state": codes(zips // 10_000),
        "stratum": codes(rng.permutation(12)[2 * region + sex]),
        "noisy weight": numbers(rng.permutation(6)[region] + rng.normal(0, 0.02, rows)),
        "related": numbers(weight + rng.normal(0, 6, rows)),
        "unrelated": numbers(rng.normal(size=rows)),
        "mostly no": codes(rng.random(rows) < 0.03),
        "constant": numbers(np.ones(rows)),
        "serial": numbers(np.arange(rows)),
    }
    assert determined_columns(qi, others) == {
        "stay": ("in", "out"),
        "mistyped stay": ("in", "out"),
        "age": ("born",),
        "bmi": ("height", "kg"),
        "state": ("zip",),
        "stratum": ("region", "sex"),
        "noisy weight": ("region",),
    }


def test_in_the_census_only_the_number_of_an_education_follows():
    table = load_adult().head(8000).astype(str)
    features = {name: Feature.of(table[name]) for name in table}
    cells = {
        name: Cells(own.codes, None if own.numbers is None else own.numbers[own.codes])
        for name, own in features.items()
    }
    qi = {name: cells.pop(name) for name in ("age", "sex", "race", "education", "occupation")}
    assert determined_columns(qi, cells) == {"education-num": ("education",)}


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(st.integers(1, 400), st.integers(2, 50), st.integers(0, 2**32))
def test_a_column_drawn_by_itself_does_not_follow_even_if_the_file_is_sorted_by_it(
    rows, values, seed
):
    rng = np.random.default_rng(seed)
    qi = {name: numbers(rng.integers(size, size=rows)) for name, size in (("a", 3), ("b", 10**6))}
    assert not determined_columns(qi, {"c": numbers(np.sort(rng.integers(values, size=rows)))})


@pytest.mark.parametrize("wrong", [1, 15, 60])
def test_wild_cells_and_zeros_hide_no_formula(wrong):
    rng = np.random.default_rng(wrong)
    start, stay = rng.integers(18_000, 19_400, 1500), rng.geometric(0.12, 1500)
    height, weight = rng.normal(1.7, 0.1, 1500).round(2), rng.normal(75, 12, 1500).round(1)
    end, bmi = start + stay, (weight / height**2).round(1)
    end[:wrong], weight[-wrong:], bmi[-wrong:] = 47_000, 0, 0
    qi = {"in": start, "out": end, "height": height, "kg": weight}
    found = determined_columns(
        {name: numbers(own) for name, own in qi.items()},
        {"stay": numbers(stay), "bmi": numbers(bmi)},
    )
    assert found == {"stay": ("in", "out"), "bmi": ("height", "kg")}


def test_a_stay_follows_though_most_are_day_cases_and_a_rare_gain_does_not():
    rng = np.random.default_rng(0)
    start = rng.integers(1400, size=1500)
    stay, gain = (np.where(rng.random(1500) < 0.92, 0, rng.geometric(0.1, 1500)) for _ in "ab")
    qi = {"in": numbers(start), "out": numbers(start + stay)}
    others = {"stay": numbers(stay), "gain": numbers(gain)}
    assert determined_columns(qi, others) == {"stay": ("in", "out")}


def test_the_parts_of_a_date_follow_from_it():
    days = np.random.default_rng(0).integers(-10_000, 15_000, 1000)
    born = pd.to_datetime(days, unit="D")
    parts = {form: codes(born.strftime(form)) for form in ("%m-%d", "%B", "%d", "%A")}
    found = determined_columns({"born": numbers(days)._replace(is_date=True)}, parts)
    assert found == dict.fromkeys(parts, ("born",))


def test_blanks_zeros_and_rounding_hide_no_formula():
    rng = np.random.default_rng(1)
    start, days = rng.integers(1800, size=3000), rng.integers(1, 2190, 3000)
    some = np.where(rng.random((2, 3000)) < 0.35, 1, np.nan)
    hours, rate = rng.integers(1, 60, 3000) * (rng.random(3000) < 0.8), rng.uniform(9, 90, 3000)
    pay, bonus = rng.uniform(2e4, 5e4, 3000), rng.uniform(0, 3e4, 3000) * some[1]
    for terms, result in (
        ((start, (start + days) * some[0]), days * some[0]),
        ((hours, rate), hours * rate),
        ((pay, bonus), pay + np.nan_to_num(bonus)),
        ((start, start + days), days // 365),
    ):
        qi = dict(zip("ab", map(numbers, terms), strict=True))
        assert determined_columns(qi, {"c": numbers(result)}) == {"c": ("a", "b")}


def gappy(values, share, rng):
    texts = pd.Series(np.where(rng.random(len(values)) < share, "", np.asarray(values).astype(str)))
    feature = Feature.of(texts)
    return Cells.of(feature.codes, feature.values, feature.schema)


@pytest.mark.parametrize(("in_qi", "in_kept"), [(0, 0.3), (0, 0.9), (0.3, 0), (0.3, 0.3)])
def test_blanks_on_either_side_hide_no_rule(in_qi, in_kept):
    rng = np.random.default_rng(0)
    born = pd.to_datetime(rng.integers(-10_000, 15_000, 5000), unit="D")
    zips, sex = rng.integers(40, size=5000), rng.integers(2, size=5000)
    qi = {"born": born.strftime("%Y-%m-%d"), "zip": zips, "sex": sex}
    kept = {"birthday": born.strftime("%d %b"), "weekday": born.day_name()}
    kept |= {"weight": rng.random((40, 2)).round(3)[zips, sex], "ward": rng.integers(9, size=5000)}
    found = determined_columns(
        {name: gappy(own, in_qi, rng) for name, own in qi.items()},
        {name: gappy(own, in_kept, rng) for name, own in kept.items()},
    )
    assert found == {"birthday": ("born",), "weekday": ("born",), "weight": ("zip", "sex")}


@pytest.mark.parametrize("blank", [0, 0.3, 0.9])
def test_independent_columns_do_not_follow_whatever_their_blanks(blank):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        qi, kept = (
            {f"{side}{n}": gappy(rng.integers(n, size=300), share, rng) for n in (2, 12, 900)}
            for side, share in (("q", blank / 3), ("k", blank))
        )
        assert not determined_columns(qi, kept)
        assert not determined_columns(kept, qi)


def test_a_word_for_no_answer_hides_no_rule_and_makes_none():
    rng = np.random.default_rng(0)
    zips, is_stated = rng.integers(200, size=1500), rng.random(1500) < 0.7
    towns = {"town": zips // 4, "other": rng.integers(50, size=1500)}
    kept = {
        n: codes(np.where(is_stated, own.astype(str), "Not stated")) for n, own in towns.items()
    }
    assert determined_columns({"zip": codes(zips)}, kept) == {"town": ("zip",)}


def test_a_cap_and_a_floor_hide_no_formula():
    rng = np.random.default_rng(0)
    start, nights = rng.integers(1400, size=1000), rng.integers(1, 30, 1000)
    rate = rng.uniform(50, 400, 1000).round(2)
    qi = {"in": numbers(start), "out": numbers(start + nights), "rate": numbers(rate)}
    bills = {"bill": rate * nights, "other": rng.permutation(rate * nights)}
    found = determined_columns(qi, {n: numbers(own.clip(900, 4000)) for n, own in bills.items()})
    assert found == {"bill": ("in", "out", "rate")}


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
def test_a_column_that_follows_can_help_another_to_show_a_value():
    rng = np.random.default_rng(1)
    # With few grades, the hours would be found to follow from the grade and the pay.
    grade, hours = rng.integers(60, size=600), rng.integers(500, 2200, 600)
    rate = rng.permutation(np.arange(60) + 15.5)[grade]
    table = pd.DataFrame({"grade": [f"G{own}" for own in grade], "pay": rate * hours})
    table = table.assign(rate=rate, hours=hours)
    result = anonopt.anonymize(
        table, ["grade", "pay"], 5, keep=["rate", "hours"], evaluations=60, jobs=1
    )
    read = result.table.assign(pay=result.table.rate.astype(float) * result.table.hours.astype(int))
    unique = (~read.duplicated(["grade", "rate", "pay"], keep=False)).sum()
    assert result.measures["determined"]["unique_rows"] == unique > 500
    assert "the pay shown by rate and hours" in repr(result).splitlines()[0]


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
@pytest.mark.parametrize("name", ["energy", "clearance", "hour", "wait"])
def test_rules_by_sex_and_by_the_clock_are_counted(name):
    rng, rows = np.random.default_rng(0), 600
    age, kg, cm = (
        rng.integers(18, 90, rows),
        rng.integers(45, 120, rows),
        rng.integers(150, 200, rows),
    )
    sex, wait = rng.choice(["F", "M", "X"], rows, p=[0.49, 0.49, 0.02]), rng.integers(5, 600, rows)
    came = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(10**6, size=rows), "m")
    left, body = came + pd.to_timedelta(wait, "m"), {"age": age, "kg": kg, "cm": cm, "sex": sex}
    qi, kept = {
        "energy": (body, 10 * kg + 6.25 * cm - 5 * age + np.where(sex == "F", -161, 5)),
        "clearance": (body, ((140 - age) * kg / 72 * np.where(sex == "F", 0.85, 1)).round(1)),
        "hour": ({"came": came.strftime("%Y-%m-%d %H:%M")}, came.hour),
        "wait": ({"came": came.strftime("%H:%M"), "left": left.strftime("%H:%M")}, wait),
    }[name]
    table = pd.DataFrame({**qi, name: kept, "unrelated": rng.permutation(kept)})
    result = anonopt.anonymize(table, list(qi), 5, keep=[name, "unrelated"], evaluations=60, jobs=1)
    found = result.measures["determined"]
    assert name in found["columns"] and "unrelated" not in found["columns"]
    assert found["unique_rows"] == (~result.table.duplicated([*qi, name], keep=False)).sum() > 100


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
@pytest.mark.parametrize("column", ["premium", "working days"])
def test_a_tariff_by_region_and_age_is_counted_and_so_are_working_days(column):
    rng = np.random.default_rng(1)
    born = np.datetime64("1940-01-01") + rng.integers(21_900, size=1500)
    region, start = (
        rng.integers(30, size=1500),
        np.datetime64("2022-01-01") + rng.integers(700, size=1500),
    )
    end = start + rng.geometric(0.2, 1500)
    if column == "premium":
        qi = {"born": born.astype(str), "region": [f"r{own}" for own in region]}
        kept = rng.uniform(50, 900, (30, 6)).round(2)[
            region, (born - born.min()).astype(int) // 3650
        ]
    else:
        qi, kept = {"from": start.astype(str), "to": end.astype(str)}, np.busday_count(start, end)
    table = pd.DataFrame({**qi, column: kept})
    result = anonopt.anonymize(table, list(qi), 5, keep=[column], evaluations=60, jobs=1)
    found = result.measures["determined"]
    assert found["columns"] == {column: list(qi)}
    assert found["unique_rows"] == (~result.table.duplicated(keep=False)).sum() > 0


def partly(share, rows=1000):
    rng = np.random.default_rng(3)
    height, weight = rng.integers(150, 200, rows), rng.integers(500, 1100, rows) / 10
    admitted, stay = rng.integers(19_000, 20_000, rows), rng.geometric(0.2, rows)
    follows, bmi = rng.random(rows) < share, weight / (height / 100) ** 2
    qi = {"height": height, "weight": weight, "in": admitted, "out": admitted + stay}
    columns = {
        "bmi": np.where(follows, bmi, rng.normal(26, 5, rows)).round(1),
        "stay": np.where(follows, stay, rng.geometric(0.2, rows)),
        "correlated": (bmi + rng.normal(0, 1.5, rows)).round(1),
        "mostly zero": np.where(rng.random(rows) < 0.7, 0, rng.poisson(weight)),
        "capped": np.minimum(weight + rng.normal(0, 9, rows), 85).round(),
    }
    return {name: numbers(own) for name, own in qi.items()}, columns, follows


@pytest.mark.parametrize("share", [0.0, 0.3, 0.7])
def test_a_formula_that_holds_in_some_rows_is_found_with_those_rows(share):
    qi, columns, follows = partly(share)
    found = {name: partial_formula(qi, numbers(own), 0.1, 0.002) for name, own in columns.items()}
    terms = {name: set(own.needed) for name, own in found.items() if own}
    assert terms == ({"bmi": {"height", "weight"}, "stay": {"in", "out"}} if share else {})
    for name in terms:
        marked = found[name].holds(qi, numbers(columns[name]))
        assert marked[follows].all()
        assert marked[~follows].mean() < 0.2


@pytest.mark.parametrize(("towns", "is_named"), [(20, True), (3, False)])
def test_a_copy_in_some_rows_raises_an_alarm_without_a_rehearsal(towns, is_named):
    rng = np.random.default_rng(0)
    town, elsewhere = np.array(list("abcdefghijklmnopqrst"))[rng.integers(towns, size=(2, 400))]
    people = pd.DataFrame({"town": town, "born": np.where(rng.random(400) < 0.6, town, elsewhere)})
    result = anonopt.anonymize(people, qi=["town"], keep=["born"], k=150, evaluations=30)
    assert ("undoes its label: born from town" in repr(result)) == is_named
