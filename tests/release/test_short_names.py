"""In a column of many values a set has a short name, and the codebook has its members."""

import json

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt import VerificationError
from anonopt.release import codebook
from anonopt.tables import read_written

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
FREE = {"recoding": "local", "labels": "free"}
JOB = {"qi": "employer", "keep": "row", "k": 5, "evaluations": 20, "jobs": 1}


def staff(employers=210):
    """Each employer has 6 people, 3 of each sex, so that k = 5 must join some."""
    names = [f"Employer|{number} and Sons" for number in range(employers)]
    table = pd.DataFrame({"employer": np.repeat(names, 6), "sex": ["F", "M"] * 3 * employers})
    return table.assign(row=np.arange(len(table)))


def anonymized(table, **options):
    job = JOB | {"qi": ["employer", "sex"], "max_level": {"sex": 0}} | options
    return anonopt.anonymize(table, **job)


def members(folder):
    package = json.loads((folder / "release" / "datapackage.json").read_text())
    return package["resources"][0]["schema"]["fields"][0]["labels"]


@pytest.mark.parametrize(
    "options",
    [{}, {"recoding": "levels"}, {"recoding": "local"}, {"stream": True}, FREE],
    ids=str,
)
def test_each_row_is_among_the_members_of_its_set(tmp_path, options):
    (table := staff()).to_csv(tmp_path / "staff.csv", index=False)
    result = anonymized(tmp_path / "staff.csv", keep_order=True, **options)
    folder = result.save(tmp_path / "run")
    written, labels = read_written(folder / "release" / "table.csv"), members(folder)
    assert written.equals(result.table)
    assert written["employer"].str.fullmatch(r"\{set \d+\}|\*").all()
    named = written[written["employer"] != "*"]
    assert len(named) > len(table) / 2
    for label, row in zip(named["employer"], named["row"].astype(int), strict=True):
        assert table["employer"][row] in labels[label]["values"]
    assert written.groupby(["employer", "sex"]).size().min() >= 5
    assert set(read_written(folder / "in-order.csv")["employer"]) <= {*written["employer"], "*"}
    assert set(anonopt.read_release(folder, "draw")["employer"]) <= set(table["employer"])
    assert (folder / "plan.json").stat().st_size < (tmp_path / "staff.csv").stat().st_size * 2


def test_a_column_of_200_values_keeps_its_spelling():
    assert anonymized(staff(200), recoding="levels").table["employer"].str.contains("Sons").all()


def test_a_value_cannot_pass_for_a_short_name():
    table = staff().replace("Employer|7 and Sons", "{set 1}")
    assert anonymized(table, recoding="levels").table["employer"].str.startswith("{set #").all()


def test_a_plan_with_short_names_carries_over(tmp_path):
    first = anonymized(staff(), recoding="levels")
    again = anonopt.apply(first.save(tmp_path / "run"), staff())
    assert again.table.equals(first.table)
    assert members(again.save(tmp_path / "again")) == members(tmp_path / "run")


def test_new_rows_get_the_same_names_and_an_attack_sees_through_them(tmp_path):
    table = staff()
    result = anonymized(table, recoding="levels")
    assert set(result.transform(table)["employer"]) == set(result.table["employer"])
    others = table.assign(employer=table["employer"] + " Ltd")
    for release in (result, result.save(tmp_path / "run") / "release"):
        found = anonopt.attack(release, members=table, others=others, qi=["employer", "sex"])
        assert found.membership_auc > 0.9


@pytest.mark.parametrize("stream", [False, True])
def test_the_gate_reads_the_members_from_the_written_codebook(tmp_path, monkeypatch, stream):
    staff().to_csv(tmp_path / "staff.csv", index=False)
    result = anonymized(tmp_path / "staff.csv", stream=stream)
    monkeypatch.setattr(codebook, "_listed", lambda _: {"short": True, "values": ["a", "b"]})
    with pytest.raises(VerificationError):
        result.save(tmp_path / "run")
    assert not (tmp_path / "run" / "release").exists()
