import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.errors import VerificationError
from anonopt.release import gate
from anonopt.release.date_order import Dates, put_in_order
from anonopt.release.reading import read_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
DATES = ["born", "came", "left"]


def admissions(rows=900, days=1100, seed=0):
    """A third are born in the hospital's own years, and some have not left."""
    rng = np.random.default_rng(seed)
    came = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, days, rows), "D")
    age = np.where(rng.random(rows) < 0.3, rng.integers(0, 60, rows), rng.integers(0, 30000, rows))
    table = pd.DataFrame({"born": came - pd.to_timedelta(age, "D"), "came": came})
    table["left"] = came + pd.to_timedelta(rng.geometric(0.12, rows) - 1, "D")
    table.loc[::15, "left"] = pd.NaT
    return table.assign(sex=rng.choice(["f", "m"], rows), row=range(rows))


def released(table, folder, qi=(*DATES, "sex"), **options):
    options = {"keep": "row", "evaluations": 150, "jobs": 1, "out": folder} | options
    return anonopt.anonymize(table, list(qi), 5, **options)


def span(label):
    """By pandas' own reading of periods. Nothing for a label that may be a missing date."""
    if label in ("", "*") or label.startswith("{"):
        return pd.NaT, pd.NaT
    ends = label.strip("[]").split(", ")
    if len(label) == 9 and "Q" not in label:
        ends = label.split("-")
    return pd.Period(ends[0]).start_time, pd.Period(ends[-1]).end_time.normalize()


def spans(cells):
    found = {label: span(label) for label in set(cells)}
    return pd.DataFrame([found[label] for label in cells], columns=["first", "last"])


def assert_in_order(table, result, folder, names=DATES):
    labelled = [name for name in names if name in result.guarantee.covers]
    ends = {name: spans(result.table[name]) for name in labelled}
    true = table.loc[result.table["row"].astype(int)].reset_index(drop=True)
    for early, late in combinations(labelled, 2):
        assert not (ends[early] > ends[late]).any().any()
    for values in ("mean", "draw"):
        read = anonopt.read_release(folder, values=values)
        for early, late in combinations(names, 2):
            assert (read[early] <= read[late]).mean() > 0.8
            assert not (read[early] > read[late]).any()
        for name, own in ends.items():
            for dates in (read[name].dt.normalize(), true[name]):
                assert not ((dates < own["first"]) | (dates > own["last"])).any()


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])
def test_no_reading_puts_dates_out_of_order(recoding, tmp_path):
    table = admissions()
    apart = {"max_level": {"left": 2}} if recoding == "levels" else {}
    result = released(table, tmp_path / "run", recoding=recoding, weights={"came": 0.3}, **apart)
    assert "narrowed to what the order" in (tmp_path / "run/release/datasheet.md").read_text()
    assert_in_order(table, result, tmp_path / "run")
    assert result.table.groupby([*DATES, "sex"]).size().min() >= 5


def test_an_end_that_many_hold_in_one_column_may_bound_the_other(tmp_path):
    """Everyone comes on a Monday, and hardly anyone leaves on one."""
    table = admissions(days=300).dropna(ignore_index=True)
    table["came"] -= pd.to_timedelta(table["came"].dt.day_of_week, "D")
    table["row"], qi = table.index, DATES[1:]
    result = released(table, tmp_path / "run", qi, weights={"left": 0.1})
    assert_in_order(table, result, tmp_path / "run", qi)
    held = pd.concat([table[name].value_counts() for name in qi], axis=1, sort=True).max(axis=1)
    for name in qi:
        ends = spans(result.table[name])
        assert (ends["first"].dt.day.isin([1, 11, 21]) | (ends["first"].map(held) >= 5)).all()
        after = ends["last"] + pd.Timedelta(days=1)
        assert (after.dt.day.isin([1, 11, 21]) | (ends["last"].map(held) >= 5)).all()

    release, safe = result._release, result._release.claims[1]
    with pytest.raises(VerificationError, match="fewer than 5"):
        gate.check(
            replace(release, claims=[replace(safe, share_ends=())]), release.table, result._data
        )
    rare = held.index[(held < 5) & ~held.index.day.isin([1, 11, 21])][0]
    spoilt = release.table.assign(left=f"[{rare:%Y-%m-%d}, 2021-12-31]")
    with pytest.raises(VerificationError, match="fewer than 5"):
        gate.check(replace(release, claims=[safe]), spoilt, result._data)


def test_new_rows_and_streamed_ones_get_the_same_labels(tmp_path):
    table, qi = admissions(), ["came", "left", "sex"]
    table.to_csv(path := tmp_path / "stays.csv", index=False)
    result = released(path, tmp_path / "run", qi, keep="row,born")
    streamed = released(path, tmp_path / "streamed", qi, keep="row,born", stream=True)
    assert streamed.table.equals(result.table)
    assert anonopt.apply(tmp_path / "run", path).table.equals(result.table)
    rows = pd.read_csv(path, dtype=str).loc[result.table["row"].astype(int)]
    assert result.transform(rows)[qi].to_numpy().tolist() == result.table[qi].to_numpy().tolist()
    for folder in ("run", "streamed"):
        assert_in_order(table, result, tmp_path / folder)


def test_an_exact_date_bounds_the_reading_and_never_the_label(tmp_path):
    table = admissions()
    table["left"] += pd.Timedelta(hours=14)
    result = released(
        table, tmp_path / "run", ["came", "sex"], keep="row,left", min_level={"came": 2}
    )
    assert_in_order(table, result, tmp_path / "run", ["came", "left"])
    assert result.table.groupby(["came", "sex"]).size().min() >= 5
    assert any("narrows some rows' labels of came" in own for own in result.guarantee.limits)


def test_one_reversed_row_means_that_there_is_no_order(tmp_path):
    table = admissions()
    table.loc[1, "left"] = table.loc[1, "came"] - pd.Timedelta(days=200)
    released(table, tmp_path / "run", ["came", "left"])
    assert "notBefore" not in json.dumps(
        json.loads((tmp_path / "run/release/datapackage.json").read_text())
    )


def test_a_label_whose_dates_are_all_ruled_out_is_read_as_missing():
    came = ["{[2021-12-01, 2022-09-30]|}"] * 2
    table = pd.DataFrame({"came": came, "left": ["2021-06-30", "2022-12-31"]})
    label = {"minimum": "2021-12-01", "maximum": "2022-09-30", "values": [""]}
    fields = {
        "came": {"type": "string", "kind": "date", "labels": {came[0]: label}},
        "left": {"type": "date", "notBefore": ["came"]},
    }
    for values in ("mean", "draw"):
        assert read_table(table, fields, values)["came"].isna().tolist() == [True, False]


ROW = st.lists(st.tuples(*[st.integers(0, 20)] * 3, st.booleans()), min_size=2, max_size=5)


@settings(derandomize=True, deadline=None)
@given(ROW, st.randoms(), st.booleans())
def test_any_chain_ends_in_order_and_within_its_labels(cells, random, draws):
    true, columns = sorted(cell[0] for cell in cells), {}
    for place, (day, (_, below, above, is_star)) in enumerate(zip(true, cells, strict=True)):
        read = random.randint(day - below, day + above)
        ends = (-np.inf, np.inf) if is_star else (day - below, day + above)
        columns[place] = Dates(*np.array([[read], *zip(ends)], dtype=float), np.array([is_star]))
    labels = [(own.first[0], own.last[0]) for own in columns.values()]
    pairs = random.sample([*combinations(columns, 2)], len(cells) * (len(cells) - 1) // 2)
    put_in_order(columns, pairs, np.random.default_rng(0) if draws else None)
    read = [own.read[0] for own in columns.values()]
    assert read == sorted(read)
    assert all(first <= day <= last for day, (first, last) in zip(read, labels, strict=True))
