"""The attacks count people and not rows, and know what follows from the quasi-identifiers."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from tests.attacks.people import QI, people, tight

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QUICK = {"evaluations": 100, "jobs": 1}


def visits(count, each, seed=0):
    table = people(count, seed).assign(patient=[f"p{n}" for n in range(count)])
    return table.loc[table.index.repeat(each)].reset_index(drop=True)


def stays(rows=900):
    rng = np.random.default_rng(0)
    admitted, nights = rng.integers(18_000, 19_400, rows), rng.geometric(0.12, rows)
    dates = {"admitted": admitted, "discharged": admitted + nights}
    days = {name: pd.to_datetime(own, unit="D").strftime("%Y-%m-%d") for name, own in dates.items()}
    return pd.DataFrame(days).assign(stay=nights)


def test_a_rehearsal_keeps_the_rows_of_a_pseudonym_together(tmp_path):
    members, others = visits(300, 5), visits(300, 5, seed=1)
    options = {"pseudonyms": "patient", "key_file": tmp_path / "key", "recoding": "local"}
    result = anonopt.anonymize(members, QI, attack=True, **options, **QUICK)
    real = anonopt.attack(result, members=members, others=others, qi=QI, person="patient")
    assert result.measures["attacks"]["members"] == 150
    assert result.measures["attacks"]["membership_auc"] > real.membership_auc - 0.1 > 0.6


def test_repeated_rows_make_no_interval_narrower():
    members, others, widths = visits(150, 20), visits(150, 20, seed=1), []
    for step in (1, 20):
        tables = {"members": members[::step], "others": others[::step]}
        found = anonopt.attack(tight(members[::20]), **tables, qi=QI, person="patient")
        assert (found.members, found.others) == (150, 150)
        widths.append(found.membership.auc.high - found.membership.auc.low)
    assert widths[0] == pytest.approx(widths[1], rel=0.2)
    with pytest.raises(anonopt.RequirementError, match="150 people are too few"):
        anonopt.anonymize(members, QI, person="patient", max_membership=0.55, **QUICK)


def test_a_rehearsed_attacker_knows_a_stay_despite_a_date_in_the_wrong_century():
    table = stays()
    table.loc[0, "admitted"] = "1923-05-01"
    result = anonopt.anonymize(table, "admitted,discharged", keep="stay", attack=True, **QUICK)
    unique = (result.table.value_counts() == 1).sum()
    assert result.measures["determined"]["unique_rows"] == unique > 100
    assert result.measures["attacks"]["known"] == ["admitted", "discharged", "stay"]


def test_a_front_counts_the_columns_that_follow():
    front = anonopt.front(stays(), "admitted,discharged", (2, 5), keep="stay", **QUICK)
    point = front.points.iloc[0]
    table = front.pick(int(point["k"])).table
    assert point["average_risk"] == pytest.approx(len(table.drop_duplicates()) / len(table))
    assert "With stay counted, k is 1" in front.warnings[0]


def test_a_small_class_that_covers_only_its_members_proves_them():
    rng = np.random.default_rng(0)
    members = pd.DataFrame({"age": [*rng.integers(20, 60, 997), 90, 91, 92]})
    others = pd.DataFrame({"age": rng.integers(20, 60, 200)})
    release = pd.DataFrame({"age": [f"[{n}0, {n}9]" for n in members["age"] // 10]})
    assert anonopt.attack(release, members=members, others=others, qi="age").members_proven == 3
