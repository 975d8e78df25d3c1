"""Cell suppression, judged by plain counts of the published table."""

import json
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.engine.optimize import optimize
from anonopt.errors import InputError, RequirementError
from tests.clinic import command
from tests.operators.generalization.local.tables import QI, TOWNS, operator, people, published

CELLS = {"recoding": "cells", "evaluations": 60, "jobs": 1}
#: At k = 2 the first two rows need a star only in `age`, which has two values.
LONE_STAR = pd.DataFrame(map(list, ["aYx", "aOx", "bYy", "bYy", "cOz", "cOz"]), columns=QI)


def starred(frame, evaluations=60, **options):
    """The published table, indexed by the input's rows."""
    task = operator(frame, **({"qi": QI, "recoding": "cells"} | options))
    return published(task, optimize(task, evaluations=evaluations, jobs=1).plan)


def stars(table):
    return (table[QI] == "*").sum()


def fewest_stars(rows, k):
    """Over every partition of the rows into classes of k or more."""

    @cache
    def least(left):
        if not left:
            return 0
        groups = ((left[0], *c) for n in range(k - 1, len(left)) for c in combinations(left[1:], n))
        return min(
            (
                len(group) * sum(len(set(cells)) > 1 for cells in rows[list(group)].T)
                + least(tuple(row for row in left if row not in group))
                for group in groups
            ),
            default=np.inf,
        )

    return least(tuple(range(len(rows))))


@pytest.mark.parametrize("seed", range(5))
def test_small_tables_get_the_fewest_stars_there_are(seed):
    cells = np.random.default_rng(seed).choice(list("xyz"), (10, 3))
    frame = pd.DataFrame(cells, columns=QI).assign(land="here")
    public = {name: [[value, "*"] for value in "xyz"] for name in QI}
    table = starred(frame, 200, qi=[*QI, "land"], k=2 + seed % 2, hierarchies=public)
    assert stars(table).sum() == fewest_stars(cells, 2 + seed % 2)


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(st.integers(0, 999), st.integers(8, 80), st.integers(2, 5))
def test_a_cell_is_its_value_or_a_star_and_every_row_stays(seed, rows, k):
    rng = np.random.default_rng(seed)
    pools = (["a", "b", "", "?", "*", "{a|b}"], ["1", "2", "30", "90+", ""], ["x", "[1, 5]", "NA"])
    frame = pd.DataFrame({n: rng.choice(own, rows) for n, own in zip(QI, pools, strict=True)})
    table = starred(
        frame,
        20,
        k=k,
        max_suppression=0.5,
        schema={"job": {"kind": "category"}, "age": {"kind": "number"}},
    )
    assert len(table) == rows
    assert ((table == frame) | (table == "*")).all(axis=None)
    assert table.groupby(QI).size().min() >= k


def test_weights_move_the_stars_and_a_limit_forbids_them():
    frame = people()
    plain, weighted = stars(starred(frame, k=3)), stars(starred(frame, k=3, weights={"age": 20}))
    assert weighted["age"] < plain["age"] / 2
    protected = starred(frame, k=3, max_level={"town": 0})
    assert plain["town"] > 0
    assert protected["town"].tolist() == frame["town"].tolist()


def test_only_rows_that_a_protected_column_isolates_are_removed():
    frame = people()
    frame.loc[:1, "town"] = "hamlet"
    assert starred(frame, k=3, max_level={"town": 0}).index.tolist() == list(range(2, 300))
    with pytest.raises(RequirementError, match="raise max_level of town"):
        starred(frame, k=3, max_level={"town": 0}, max_suppression=0)


def test_a_least_level_is_shown_in_place_of_the_value():
    frame, county = people(), {line[0]: line[1] for line in TOWNS}
    options = {"hierarchies": {"town": TOWNS}, "builders": {"age": "bands:10,20"}, "k": 6}
    table = starred(frame, min_level={"town": 1, "age": 1}, **options)
    assert ((table["town"] == frame["town"].map(county)) | (table["town"] == "*")).all()
    assert set(table["age"]) == {"*", *(f"[{n}, {n + 9}]" for n in (20, 30, 40, 50))}
    result = anonopt.anonymize(frame, QI, **options, **CELLS)
    assert set(result.table["town"]) <= {"*", *county}
    assert any("hierarchy of town only at a --min-level" in own for own in result.warnings)


def test_a_column_of_mostly_stars_is_warned_of():
    frame = pd.DataFrame({"pay": [*range(100, 130), *[50] * 10], "sex": ["F", "M"] * 20})
    result = anonopt.anonymize(frame, ["pay", "sex"], 5, **CELLS)
    assert result.measures["stars"] == {"pay": 30, "sex": 0}
    assert any("Most cells of pay are starred" in own for own in result.warnings)


def test_a_lone_star_over_two_values_does_not_spell_out_both_records():
    table = starred(LONE_STAR, k=2)
    assert (table == "*").sum(axis=1).tolist() == [2, 2, 0, 0, 0, 0]


def test_models_and_people_are_counted():
    frame = people()
    table = starred(frame, k=4, sensitive="illness", l_diversity=3, person="patient")
    classes = frame.groupby([table[name] for name in QI])
    assert classes["illness"].nunique().min() == 3
    assert classes["patient"].nunique().min() >= 4


def test_the_release_tells_its_stars_from_its_missing_values(tmp_path):
    frame = people().assign(age=lambda own: own["age"].str[0])
    frame.loc[:99, "age"] = ""
    options = {"format": "parquet", "typed": True, "out": tmp_path / "run"}
    result = anonopt.anonymize(frame, QI, 4, **options, **CELLS)
    table = pd.read_parquet(tmp_path / "run/release/table.parquet")
    counts = stars(table)
    assert result.measures["stars"] == counts.to_dict()
    assert counts["age"] > 0
    assert 0 < table["age"].isna().sum() <= 100
    assert "Cells starred, by a plain count" in repr(result)
    datasheet = (tmp_path / "run/release/datasheet.md").read_text()
    assert f"{counts['age']} of 300 cells" in datasheet
    assert "not a wildcard" in datasheet
    package = json.loads((tmp_path / "run/release/datapackage.json").read_text())
    age = package["resources"][0]["schema"]["fields"][1]
    assert (age["labels"], age["missingValues"]) == ({"*": {"unnamed": True}}, [""])

    new = result.transform(frame[QI].head(20))
    assert ((new == frame[QI].head(20)) | (new == "*")).all(axis=None)
    with pytest.raises(InputError, match="cannot carry over"):
        anonopt.apply(tmp_path / "run", frame)


def test_a_survey_keeps_its_households_and_its_total():
    frame = people().assign(home=np.arange(300) // 3, weight=np.arange(300) % 7 + 10)
    table = anonopt.anonymize(frame, QI, 3, household="home", sample_weight="weight", **CELLS).table
    assert set(table["home"].value_counts()) == {3}
    assert len(table) == 300
    assert table["weight"].astype(float).sum() == pytest.approx(frame["weight"].sum(), rel=1e-3)


def test_a_point_that_is_picked_later_keeps_its_protected_column(tmp_path):
    LONE_STAR.to_csv(tmp_path / "t.csv", index=False)
    found = anonopt.front(tmp_path / "t.csv", QI, "2..3", max_level={"town": 0}, **CELLS)
    assert command("pick", found.save(tmp_path / "front"), "-k2", "--out", tmp_path / "run") == 0
    table = pd.read_csv(tmp_path / "run/release/table.csv")
    assert stars(table).tolist() == [0, 2, 2]


def test_free_labels_are_refused():
    with pytest.raises(InputError, match="no label but"):
        anonopt.anonymize(people(), QI, labels="free", **CELLS)


@pytest.mark.parametrize("level", [0, 1])
def test_the_limits_speak_of_intervals_only_if_there_are_some(level):
    frame = pd.DataFrame({"age": np.arange(120) % 40, "wage": np.arange(120) * 7 % 53})
    options = {"min_level": {"age": level}, "microaggregate": "wage", **CELLS}
    result = anonopt.anonymize(frame, "age", 3, **options)
    has_intervals = result.table["age"].str.startswith("[").any()
    assert has_intervals == level == any("interval" in own for own in result.guarantee.limits)
