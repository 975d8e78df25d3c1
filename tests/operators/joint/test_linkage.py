"""A projected birthday adds nothing to a birth date's R², and yet finds its row."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.operators.joint.linkage import added_linkage
from anonopt.operators.projection.mechanism import Mechanism

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")


def joint(has_birthday):
    rng = np.random.default_rng(0)
    born = pd.DatetimeIndex(np.datetime64("1950-01-01") + rng.integers(18_000, size=1200))
    other = born if has_birthday else born[rng.permutation(len(born))]
    table = pd.DataFrame(
        {"born": born.strftime("%Y-%m-%d"), "day": other.day, "weekday": other.day_of_week}
    )
    years = [[day, day[:4], "*"] for day in table["born"].unique()]
    options = {"hierarchies": {"born": years}, "recoding": "levels", "max_level": {"born": 1}}
    return anonopt.anonymize(
        table, "born", project="day,weekday", min_cosine=0.9, evaluations=40, jobs=1, **options
    )


def test_vectors_that_link_a_birth_date_to_its_row_are_not_released():
    with pytest.raises(anonopt.RequirementError, match="their own row"):
        joint(has_birthday=True)


def test_vectors_that_do_not_are_released_with_what_reads_back(tmp_path):
    result = joint(has_birthday=False)
    result.save(tmp_path / "run")
    package = json.loads((tmp_path / "run/release/datapackage.json").read_text())
    born = package["resources"][0]["schema"]["fields"][0]
    assert set(born["labels"]) == set(result.table["born"])
    measures = result.measures
    assert measures["projection"]["added_linkage"] < 0.03
    assert min(measures["projection"]["read_back"].values()) > 0.7
    page = (tmp_path / "run/report.html").read_text()
    assert "by the labels alone" in page and "By the vectors, it found the very row" in page
    assert measures["attacks"]["kind"] == "joint"
    assert measures["attacks"]["vector_linkage"]["harm"] < 0.05


def test_the_attacker_looks_up_what_a_postcode_determines():
    rng = np.random.default_rng(0)
    area = rng.integers(450, size=900)
    poverty, rent = rng.normal(size=(2, 450)).round(3)[:, area]
    table = pd.DataFrame({"area": [f"A{n:03}" for n in area], "poverty": poverty, "rent": rent})
    districts = [[own, own[:3], "*"] for own in table["area"].unique()]
    options = {"hierarchies": {"area": districts}, "recoding": "levels", "max_level": {"area": 1}}
    with pytest.raises(anonopt.RequirementError, match="their own row"):
        anonopt.anonymize(
            table,
            "area",
            project="poverty,rent",
            min_cosine=0.95,
            evaluations=40,
            jobs=1,
            **options,
        )


@pytest.mark.parametrize("visits", [1, 6])
def test_linkage_is_of_people_and_sees_through_clipping(visits):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1000, 2)).round(3)
    person = np.arange(len(values)).repeat(visits)
    features, classes = values[person], person % 25
    known = pd.DataFrame(features, columns=["a", "b"]).astype(str)
    mechanism = Mechanism(np.eye(2), np.full(2, 0.005), clip=0.2)

    images = mechanism.clean(features)
    vectors = images + rng.normal(0, 0.005, images.shape)
    hits = []
    for rows in pd.Series(classes).groupby(classes).indices.values():
        chances = np.exp(-(((images[rows, None] - vectors[rows]) / 0.005) ** 2).sum(axis=2) / 2)
        likeliest = (chances / chances.sum(axis=0)).argmax(axis=1)
        hits += list(person[rows][likeliest] == person[rows])

    frame = pd.DataFrame({"id": person.astype(str)})
    problem = SimpleNamespace(frame=frame, person="id", schema={}, seed=0, published=())
    encoder = SimpleNamespace(names=["a", "b"], owners=np.arange(2))
    records, kept = SimpleNamespace(features=features, encoder=encoder), person >= 0
    found = added_linkage(problem, known, {"class": classes}, kept, records, mechanism)
    assert found == pytest.approx(np.mean(hits) - 1 / 40, abs=0.05) and found > 0.5


def test_linkage_is_by_the_likeliest_of_the_published_rows_and_not_the_nearest():
    rng = np.random.default_rng(0)
    features, classes = rng.normal(size=(2000, 5)).round(3), np.arange(2000) % 50
    known = pd.DataFrame(features[:, :2], columns=["a", "b"]).astype(str)
    vectors = features + rng.normal(0, 0.4, features.shape)

    hits = []
    for rows in pd.Series(classes).groupby(classes).indices.values():
        gaps = features[rows, None, :2] - vectors[rows, :2]
        chances = np.exp(-(gaps**2).sum(axis=2) / (2 * 0.4**2))
        hits += list((chances / chances.sum(axis=0)).argmax(axis=1) == np.arange(len(rows)))

    problem = SimpleNamespace(frame=known, person=None, schema={}, seed=0, published=())
    encoder = SimpleNamespace(names=list("abcde"), owners=np.arange(5))
    records, kept = SimpleNamespace(features=features, encoder=encoder), classes >= 0
    job = problem, known, {"class": classes}, kept, records, Mechanism(np.eye(5), np.full(5, 0.4))
    assert added_linkage(*job, vectors) == pytest.approx(np.mean(hits) - 1 / 40, abs=0.015)
    assert added_linkage(*job, rng.permutation(vectors)) < 0.015


def test_a_yes_or_no_in_the_vector_does_not_pass_for_noise():
    rng = np.random.default_rng(0)
    features = np.c_[rng.uniform(-1.7, 1.7, 1500).round(3), rng.choice([-1.0, 1.0], 1500)]
    known, classes = pd.DataFrame({"a": features[:, 0]}).astype(str), np.arange(1500) % 50
    vectors = features.sum(axis=1) + rng.normal(0, 0.05, 1500)

    hits = []
    for rows in pd.Series(classes).groupby(classes).indices.values():
        gaps = features[rows, :1] - vectors[rows]
        chances = sum(np.exp(-(((gaps + answer) / 0.05) ** 2) / 2) for answer in (-1, 1))
        hits += list((chances / chances.sum(axis=0)).argmax(axis=1) == np.arange(len(rows)))

    problem = SimpleNamespace(frame=known, person=None, schema={}, seed=0, published=())
    encoder = SimpleNamespace(names=["a", "b"], owners=np.arange(2))
    records, kept = SimpleNamespace(features=features, encoder=encoder), classes >= 0
    job = problem, known, {"class": classes}, kept, records, Mechanism(np.ones((2, 1)), np.r_[0.05])
    found = added_linkage(*job, vectors[:, None])
    assert found == pytest.approx(np.mean(hits) - 1 / 30, abs=0.015) and found > 0.4


def test_what_a_published_column_puts_into_the_vector_is_taken_out():
    rng = np.random.default_rng(0)
    start, wait = rng.normal(size=1500).round(3), rng.normal(size=1500)
    wait, classes = (wait + start).round(3), np.arange(1500) % 50
    features = (start + 2 * wait)[:, None]
    vectors = features + rng.normal(0, 0.05, features.shape)

    hits = []
    for rows in pd.Series(classes).groupby(classes).indices.values():
        gaps = start[rows, None] - (vectors[rows, 0] - 2 * wait[rows])
        hits += list(np.abs(gaps).argmin(axis=1) == np.arange(len(rows)))

    frame = pd.DataFrame({"start": start, "wait": wait}).astype(str)
    problem = SimpleNamespace(frame=frame, person=None, schema={}, seed=0, published=list(frame))
    encoder = SimpleNamespace(names=["end"], owners=np.arange(1))
    records, kept = SimpleNamespace(features=features, encoder=encoder), classes >= 0
    job = frame[["start"]], {"class": classes}, kept, records, Mechanism(np.eye(1), np.r_[0.05])
    found = added_linkage(problem, *job, vectors)
    assert found == pytest.approx(np.mean(hits) - 1 / 30, abs=0.04) and found > 0.5
    assert added_linkage(problem, *job, rng.permutation(vectors)) < 0.02
