"""Rows that belong together only through two columns of ids."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.release.attacked import id_columns
from anonopt.runs.rehearsal import Stage
from anonopt.tables.dataset import Dataset

QI = ["age", "sex", "zip"]


def people(count):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "sex": rng.choice(["F", "M"], count),
            "zip": rng.choice([f"Z{n:02}" for n in range(30)], count // 2).repeat(2),
            "id": [f"P{n}" for n in range(count)],
        }
    )


def test_a_person_of_two_households_is_on_one_side_of_a_rehearsal(monkeypatch):
    waves = [people(200).assign(home=[f"{w}-{n // 2}" for n in range(200)]) for w in range(2)]
    table, sides, split = pd.concat(waves, ignore_index=True), [], Stage.split

    def watched(stage, *folds):
        sides.append(split(stage, *folds))
        return sides[-1]

    monkeypatch.setattr(Stage, "split", watched)
    anonopt.anonymize(table, qi=QI, person="id", household="home", attack=True, evaluations=20)
    (members, others), *_ = sides
    assert members.sum() == others.sum() == 200
    for name in ("id", "home"):
        assert not set(table[name][members]) & set(table[name][others])


@pytest.mark.parametrize("prefix", ["P", "Q"])
def test_rows_that_a_spouses_pseudonym_ties_are_counted(tmp_path, prefix):
    table = people(300).assign(spouse=[f"{prefix}{n ^ 1}" for n in range(300)])
    result = anonopt.anonymize(
        table,
        qi=QI,
        pseudonyms=["id", "spouse"],
        key_file=tmp_path / "key",
        recoding="local",
        max_suppression=0,
        evaluations=20,
    )
    if prefix == "Q":
        assert "tied_rows" not in result.measures
        return
    published = result.table.set_index("id")
    labels = published[QI].astype(str).agg(" ".join, axis=1)
    couples = pd.Series(map(frozenset, zip(labels, published.spouse.map(labels), strict=True)))
    assert result.measures["tied_rows"]["groups"] == 150
    assert result.measures["tied_rows"]["unique"] == (couples.value_counts() == 2).sum()
    assert result.measures["narrowed"]["k"] < 5
    assert "Linked rows are not covered" in str(result)


def test_a_patients_episodes_are_on_one_side_of_a_rehearsal():
    rows, doctors = np.arange(3000), np.random.default_rng(0).integers(300, size=3000)
    ids = {"episode": rows // 2, "patient": rows // 6, "hospital": rows // 120, "doctor": doctors}
    data = Dataset(pd.DataFrame(ids).astype(str), {"pseudonyms": tuple(ids)})
    assert id_columns(data) == ["patient"]


def test_an_episode_number_that_two_patients_share_does_not_split_the_patients():
    rows = np.arange(3000)
    table = pd.DataFrame({"episode": rows // 2, "patient": rows // 6}).astype(str)
    table.loc[0, "episode"] = table["episode"].iloc[-1]
    assert id_columns(Dataset(table, {"pseudonyms": tuple(table)})) == ["patient"]


@pytest.mark.parametrize(
    ("role", "unit"), [("keep", "row"), ("pseudonyms", "value of id"), ("person", None)]
)
def test_a_rehearsal_says_whom_it_guessed_to_be_a_person(tmp_path, role, unit):
    table = pd.concat([people(200)] * 2, ignore_index=True)
    options = {role: "id"} | ({"key_file": tmp_path / "key"} if role == "pseudonyms" else {})
    result = anonopt.anonymize(
        table, qi=["sex"], max_membership=0.9, evaluations=20, out=tmp_path / "run", **options
    )
    counted = len(table) if unit == "row" else table["id"].nunique()
    assert result.measures["attacks"]["members"] + result.measures["attacks"]["others"] == counted
    pages = (tmp_path / "run" / name for name in ("report.html", "release/datasheet.md"))
    for text in (str(result), *(page.read_text() for page in pages)):
        assert f"took each {unit} for a person" in text if unit else "took each" not in text


@pytest.fixture
def visits(tmp_path):
    """Every ward fills a class of 32 in the whole table, and none does in a rehearsal."""
    wards = [f"w{n}" for n in range(30)]
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(1200) // 6, "ward": rng.permutation(wards * 40)})
    assert table.groupby("id")["ward"].agg(lambda own: tuple(sorted(own))).is_unique
    options = {"person": "id", "pseudonyms": "id", "key_file": tmp_path / "key", "evaluations": 20}
    hierarchies = {"ward": pd.DataFrame({0: wards, 1: "*"})}
    return {
        "table": table,
        "qi": "ward",
        "recoding": "levels",
        "hierarchies": hierarchies,
    } | options


def test_histories_that_only_the_whole_table_shows_are_found_and_held_to_the_limit(visits):
    shown = anonopt.anonymize(k=32, attack=True, **visits)
    assert shown.table["ward"].nunique() == 30
    assert shown.measures["attacks"]["membership_auc"] > 0.95
    assert anonopt.anonymize(k=32, max_membership=0.8, **visits).table["ward"].nunique() == 1


def test_so_are_those_of_a_picked_point(visits):
    point = anonopt.front(k="32..33", attack=True, **visits).pick(32)
    assert "At risk: This point is estimated to tell who is in the table" in str(point)
    front = anonopt.front(k="32..33", max_membership=0.8, **visits)
    with pytest.raises(anonopt.RequirementError, match=r"past the limit of 0\.8"):
        front.pick(32)


def test_a_picked_point_is_attacked_by_the_rows_that_a_kept_number_links(visits):
    table = visits["table"].assign(card=[f"c{own * 7919 % 1009}" for own in visits["table"]["id"]])
    job = visits | {"table": table, "pseudonyms": (), "key_file": None, "keep": "card"}
    point = anonopt.front(k="32..33", attack=True, **job).pick(32)
    assert point.table.groupby("card")["ward"].agg(lambda own: tuple(sorted(own))).is_unique
    assert point.measures["attacks"]["membership_auc"] > 0.95
