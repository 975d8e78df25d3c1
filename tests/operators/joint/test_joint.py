import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import anonopt
from anonopt.commands.registry import make_job, read_job
from anonopt.engine.operator import Plan
from anonopt.errors import InputError, RequirementError, VerificationError
from anonopt.release import gate
from anonopt.storage.bundled import bundled
from anonopt.tables import as_text

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")


def patients(rows=1500, seed=0):
    """`months` is the age again; a, b and c tell nothing of any quasi-identifier."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((rows, 3)).round(3), columns=[*"abc"])
    table["age"], table["town"] = rng.integers(20, 80, rows), rng.choice([*"PQRS"], rows)
    table["months"] = 12 * table["age"] + rng.integers(12, size=rows)
    return table.assign(ill=table["a"] + table["age"] / 20 > 2.5)


TABLE = patients()
JOB = {
    "qi": "age,town",
    "k": 30,
    "target": "ill",
    "project": "months,a,b,c",
    "objective": "loss",
    "classifier": "logistic",
    "max_leak": 0.25,
    "min_cosine": 0.5,
    "jobs": 1,
}


@pytest.fixture(scope="module")
def result():
    return anonopt.anonymize(TABLE, **JOB, evaluations=120)


def test_the_table_is_k_anonymous_and_the_vectors_do_not_undo_it(result):
    published, names = result._release.table, [n for n in result.table if n.startswith("z")]
    assert set(published) == {"age", "town", "ill", *names}
    assert published.groupby(["age", "town"]).size().min() >= 30
    ages = TABLE["age"][published.index]
    hidden = ages - ages.groupby(published["age"]).transform("mean")
    within = published[names] - published[names].groupby(published["age"]).transform("mean")
    assert LinearRegression().fit(within, hidden).score(within, hidden) < 0.25
    assert result.measures["projection"]["cosine"] >= 0.5
    syntactic, empirical = result.guarantee.parts
    assert (result.guarantee.kind, empirical.kind) == ("composite", "empirical")
    assert set(names) <= set(syntactic.not_covered)
    assert any("not k-anonymous" in limit for limit in result.guarantee.limits)


def test_giving_back_the_exact_age_is_a_leak_even_beside_narrow_bands():
    job = make_job("anonymize", JOB | {"k": 5, "recoding": "levels", "builders": ["age=bands:10"]})
    joint = job.operator(TABLE)
    raw = joint.vectors.space.decode(joint.vectors.starts()[0]) | {"family": "drop", "clip": 4.0}
    genome = np.r_[1, 0, joint.vectors.space.encode(raw)]
    assert joint.evaluate(genome[None]).violations[0] > 0.5
    with pytest.raises(RequirementError, match=r"reached 0\.[89]\d+ for 'age'"):
        joint.release(Plan(genome))
    # With the age published exactly there is nothing to give back, so the same vectors pass.
    exact = make_job("anonymize", job.options.model_dump(exclude_defaults=True) | {"k": 1})
    genome[0] = 0
    assert exact.operator(TABLE).confirm(genome[None]).feasible[0]


def test_a_code_with_many_rare_values_is_protected_too():
    rng = np.random.default_rng(0)
    places = rng.integers(400, size=len(TABLE))
    table = TABLE.assign(town=[f"0{place:03}" for place in places], months=places / 7)
    joint = make_job("anonymize", JOB).operator(table)
    coarsest = joint.split(joint.starts()[0])["generalization"]
    raw = joint.vectors.space.decode(joint.vectors.starts()[0]) | {"family": "drop", "clip": 4.0}
    assert (
        joint.evaluate(np.r_[coarsest, joint.vectors.space.encode(raw)][None]).violations[0] > 0.1
    )


def test_the_verifier_checks_both_parts(result):
    written = as_text(result.table)
    for changed in (written.assign(z1="0"), written.assign(age="30"), written.drop(columns="z1")):
        with pytest.raises(VerificationError):
            gate.check(result._release, changed, result._data)


def test_a_saved_plan_carries_over(result):
    applied = anonopt.apply(result, patients(3000, seed=1))
    assert list(applied.table) == list(result.table)
    assert applied.table.groupby(["age", "town"]).size().min() >= 30
    assert "When this plan was made" in applied.guarantee.statement


def test_a_point_of_a_front_is_released_with_its_vectors():
    front = anonopt.front(TABLE, **JOB | {"k": "10..60", "evaluations": 60})
    k = int(front.points["k"].iloc[0])
    table = front.pick(k).table
    assert "z1" in table
    assert table.groupby(["age", "town"]).size().min() >= k >= 10


def test_what_cannot_be_done_is_refused():
    with pytest.raises(InputError, match="levels and cuts"):
        anonopt.anonymize(TABLE, **JOB, recoding="local")
    with pytest.raises(InputError, match="'age'"):
        anonopt.anonymize(TABLE, **JOB | {"project": "age,a"})
    with pytest.raises(RequirementError, match=r"mean cosine of 0\.99"):
        anonopt.anonymize(TABLE, **JOB | {"min_cosine": 0.99}, evaluations=5)


def test_the_shipped_adult_job_names_real_columns():
    job = read_job(bundled("datasets/adult-joint.toml"))
    assert job.options.project
    assert set(job.needs.named) <= set(pd.read_csv(job.options.table, nrows=1))


def test_noise_is_added_where_attackers_beat_the_screen():
    job = make_job("anonymize", JOB | {"recoding": "levels", "builders": ["age=bands:10"]})
    joint = job.operator(TABLE)
    space = joint.vectors.space
    genes = space.decode(joint.vectors.starts()[0]) | {"family": "drop", "clip": 4.0, "sigma": 0.23}
    # Months are blurred by 0.23 · 17.3 years, which gives back a third of what a band hides.
    measures = joint.release(Plan(np.r_[1, 0, space.encode(genes)])).measures["projection"]
    assert measures["sigma"] > 0.3
    assert measures["leak"] <= 0.25


def test_the_little_that_narrow_bands_hide_is_measured_in_full():
    """Four-year bands hide 0.4% of the variance of age."""
    options = {"k": 5, "recoding": "levels", "builders": ["age=bands:4"]}
    table = TABLE.assign(months=2026 - TABLE["age"])
    joint = make_job("anonymize", JOB | options).operator(table)
    raw = joint.vectors.space.decode(joint.vectors.starts()[0]) | {"family": "drop", "clip": 8.0}
    genome = np.r_[1, 0, joint.vectors.space.encode(raw)]
    assert joint.vectors.designer.mechanism(genome[2:]).sigma.min() > 0
    assert joint.evaluate(genome[None]).violations[0] > 0.3
    with pytest.raises(RequirementError, match=r"reached 0\.[5-7]\d+ for 'age'"):
        joint.release(Plan(genome))


def test_apply_refuses_rows_that_a_pseudonym_links(tmp_path):
    options = {"pseudonyms": "id", "key_file": tmp_path / "key", "evaluations": 30}
    first = anonopt.anonymize(TABLE.assign(id=TABLE.index), **JOB, **options)
    with pytest.raises(InputError, match="which rows belong together"):
        anonopt.apply(first, TABLE.assign(id=TABLE.index // 5))


def test_apply_reads_projected_dates_in_the_format_that_it_is_given():
    rng = np.random.default_rng(0)
    month, day = rng.integers(1, 13, (2, len(TABLE)))
    dates = pd.to_datetime({"year": 2020, "month": month, "day": day})
    options = {"project": "seen,b", "keep": "row", "min_cosine": 0.9, "evaluations": 30}
    table = TABLE.assign(row=TABLE.index, seen=dates.dt.strftime("%d/%m/%Y"))
    first = anonopt.anonymize(table, **JOB | options, date_format="%d/%m/%Y")
    swapped = table.assign(seen=dates.dt.strftime("%m/%d/%Y"))
    new = anonopt.apply(first, swapped, date_format="%m/%d/%Y").table
    vectors, days = new.filter(regex="^z"), dates.dt.day_of_year[new["row"].astype(int)]
    assert LinearRegression().fit(vectors, days).score(vectors, days) > 0.6
