"""The parts of the report that are for an ethics board."""

from dataclasses import replace

import pandas as pd
import pytest

import anonopt
from anonopt.report.page import release_page
from anonopt.report.readers import in_100
from tests.clinic import QI, anonymize, clinic, command, quietly
from tests.report.test_report import Page


def test_the_request_is_shown_as_text_and_stays_in_the_job(tmp_path):
    clinic().to_csv(tmp_path / "t.csv", index=False)
    request = {"purpose": "A study of <b>gout</b>", "recipient": "The county"}
    run = anonymize(tmp_path / "t.csv", **request).save(tmp_path / "run")
    assert (
        command(
            "anonymize", run / "job.toml", "--author", "Records office", "--out", tmp_path / "again"
        )
        == 0
    )
    text = Page((run / "report.html").read_text()).text
    assert "Purpose A study of <b>gout</b> Recipient The county Author Not stated" in text
    assert (
        "The county Author Records office"
        in Page((tmp_path / "again/report.html").read_text()).text
    )


def test_each_reader_is_given_the_figures_of_a_plain_count():
    table = pd.DataFrame(
        {"age": [*range(20, 25), *range(60, 65)], "ill": ["flu"] * 6 + ["gout"] * 4}
    )
    result = quietly(anonopt.anonymize, table, "age", 5, sensitive="ill", evaluations=50, jobs=1)
    text = Page(release_page(result._release)).text
    assert "Before, 10 rows were one of a kind in age. Now no row is." in text
    assert "at worst find the very row. Now they can at worst narrow it down to one of 5." in text
    assert "only one known value of ill for 50 in 100 rows (before: 100)" in text
    assert "“flu” for 5" in text
    assert "get 100 in 100 right. Now they can expect 20 in 100" in text
    assert "puts the right name on a row 100 20" in text
    assert "That was not measured" in text
    assert "Nobody: all 10 rows are published." in text
    assert "(minimality)" in text


def test_the_findings_of_an_attack_are_put_in_words():
    members, others = clinic(300), clinic(300, seed=1)
    result = anonymize(members, recoding="local", labels="free", sensitive="illness")
    found = quietly(
        anonopt.attack, result.table, members=members, others=others, qi=QI, sensitive="illness"
    )
    measures = {**result.measures, "attacks": found.to_json()}
    text = Page(release_page(replace(result._release, measures=measures))).text
    assert f"which was which {found.membership_auc * 100:.0f} times in 100" in text
    assert f"the exact record of {found.records_deduced} of 300 people" in text
    assert "Rows whose labels are all exact show their record as it is" in text
    assert f"in a rehearsal (50 is a guess) not measured {found.membership_auc * 100:.0f}" in text
    assert "The whole release may tell more." in text
    assert "That was not measured" not in text


def test_an_alarm_takes_the_place_of_the_verdict():
    release = replace(anonymize(clinic())._release, alarms=("9 rows are unique.",))
    page = Page(release_page(release))
    assert "At risk: people are less hidden than the requirement suggests 9 rows" in page.text
    assert "Verified" not in page.text


def test_rounding_hides_nobody():
    assert [in_100(share) for share in (0, 1e-6, 0.5, 0.9999, 1)] == [
        "0",
        "under 1",
        "50",
        "over 99",
        "100",
    ]


def test_the_readers_are_told_of_the_worst_secret_though_it_is_named_last():
    table = pd.DataFrame({"ward": list("AAAAABBBBB"), "ill": ["flu"] * 6 + ["gout"] * 4})
    table = table.assign(**{name: list("xyxyxxyxyx") for name in "abc"})
    result = quietly(anonopt.anonymize, table, "ward", 5, sensitive="a,b,c,ill", evaluations=20)
    assert "only one known value of ill for 50 in 100" in Page(release_page(result._release)).text


@pytest.mark.parametrize("mark", ";|,")
def test_each_item_that_a_class_shares_is_counted_though_no_cell_has_just_one(mark):
    others = ["flu", "gout", "ulcer", "acne", "eczema"]
    lists = {
        "A": [["HIV", own] for own in others],
        "B": [["AIDS", "HIV", own] for own in others],
        "C": [["HIV", "flu"]] * 5,
        "D": [[own, "gout" if own == "flu" else "mumps"] for own in others],
    }
    rows = [(ward, mark.join(own)) for ward, cells in lists.items() for own in cells]
    table = pd.DataFrame(rows, columns=["ward", "ill"])
    result = quietly(anonopt.anonymize, table, "ward", 5, sensitive="ill", evaluations=20)
    assert result.measures["homogeneous"] == {"ill": 0.75}
    assert result.measures["given_away"] == {"ill": {"HIV": 15, "AIDS": 5, "flu": 5}}


def test_towns_with_their_states_are_no_lists():
    towns = ["Salem, OR", "Bend, OR", "Eugene, OR", "Salem, MA", "Boston, MA"]
    assert "separator" not in anonopt.inspect(pd.DataFrame({"town": towns * 4})).columns[0].schema
