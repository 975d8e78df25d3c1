"""A person with several rows is looked for by all of them."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

import anonopt
from anonopt.attacks.battery import Battery
from anonopt.attacks.histories import fitting_histories

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QI = ["ward", "week"]


def visits(people, each, seed, wards=30, weeks=50):
    rng, rows = np.random.default_rng(seed), people * each
    table = {"ward": rng.integers(wards, size=rows), "week": rng.integers(weeks, size=rows)}
    table = "x" + pd.DataFrame(table).astype(str)
    return table.assign(id=[f"p{seed}-{row // each}" for row in range(rows)])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(2, 4), st.sampled_from([20, 300]))
def test_the_best_history_is_the_one_that_trying_them_all_finds(seed, each, people):
    members, others = (visits(people, each, seed + own, 3, 4) for own in (0, 1))
    release = members.sample(frac=0.8, random_state=seed).reset_index(drop=True)
    release.loc[release["ward"] == "x0", "week"] = "*"
    everyone = pd.concat([members, others], ignore_index=True)
    scene = Battery(release[QI], members, others, QI).scene
    shares = fitting_histories(scene, *(pd.factorize(own["id"])[0] for own in (everyone, release)))

    def counted(table):
        weeks = table["week"].mask(table["ward"] == "x0", "*")
        return [Counter(own) for _, own in (table["ward"] + weeks).groupby(table["id"], sort=False)]

    histories = counted(release)
    longest = [
        max((own.total() for own in histories if own <= rows), default=0)
        for rows in counted(everyone)
    ]
    assert shares[::each, 0] == pytest.approx(np.array(longest) / each)


def test_many_visits_tell_more_than_one_though_no_id_is_published():
    members, others = visits(500, 10, 0), visits(500, 10, 1)
    seen = (members["ward"] + members["week"]).value_counts()
    scores = (
        np.log((own["ward"] + own["week"]).map(seen).fillna(0) + 0.1).groupby(own["id"]).sum()
        for own in (members, others)
    )
    counted = mannwhitneyu(*scores).statistic / 500**2
    found = anonopt.attack(members[QI], members=members, others=others, qi=QI, person="id")
    assert found.membership.by_attacker["covering classes"] + 0.15 < counted
    assert found.membership_auc > counted - 0.02


def test_a_published_id_gives_histories_away_and_an_independent_sample_nobody():
    members, others, strangers = (visits(400, 8, seed, 5, 5) for seed in range(3))
    people = {"members": members, "others": others, "qi": QI, "person": "id"}
    assert anonopt.attack(members[QI], **people).membership_auc < 0.6
    assert anonopt.attack(members.assign(id=members["id"] + "?"), **people).membership_auc > 0.99
    assert anonopt.attack(strangers, **people).membership.auc.low < 0.5


def test_no_limit_is_met_while_pseudonyms_show_whole_histories(tmp_path):
    job = {"person": "id", "max_membership": 0.65, "evaluations": 30, "jobs": 1}
    members = visits(600, 8, 0, 5, 5)
    kept = {"max_level": {"ward": 0, "week": 0}, **job}
    result = anonopt.anonymize(members, QI, 5, **kept)
    assert result.measures["attacks"]["membership_auc"] < 0.65
    with pytest.raises(anonopt.RequirementError, match="id shows which rows belong together"):
        anonopt.anonymize(members, QI, 5, pseudonyms="id", key_file=tmp_path / "key", **kept)
