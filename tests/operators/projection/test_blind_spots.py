"""Ways of giving a private value away that one R², over all records, would not show."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.attacks.attackers import CONFIRMING, Attack, Sample
from anonopt.commands.registry import make_job
from anonopt.engine.operator import Plan
from anonopt.errors import InputError, RequirementError
from anonopt.tables import as_text
from tests.operators.projection.people import in_order, people, project

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")

ROWS = 3000


def hiding(kind):
    """`twin` tells something of the secret, but hardly its size."""
    rng, table = np.random.default_rng(1), people(ROWS)
    if kind == "outliers":
        told = rng.integers(18, 80, ROWS)
        secret = np.where(rng.random(ROWS) < 0.01, 9999, told)
    elif kind == "codes":
        secret = rng.integers(1, 6, ROWS)
        told = secret == 3
    else:
        told = rng.random(ROWS) < 0.3
        secret = np.where(told, table["secret"], np.nan)
    twin = (told - told.mean()) / told.std() + 0.05 * rng.standard_normal(ROWS)
    assert pd.Series(secret).corr(pd.Series(twin)) ** 2 < 0.02
    return table.assign(secret=secret, twin=twin.round(3))


@pytest.mark.parametrize("kind", ["outliers", "codes", "gaps"])
def test_a_private_number_is_not_given_away_in_another_form(kind):
    table = hiding(kind)
    bare = project(table, family="drop", sigma=0, max_leak=1, min_cosine=0, evaluations=1)
    assert bare.measures["leak"] > 0.85
    vectors = np.c_[in_order(project(table)).drop(columns="ill"), np.ones(ROWS)]
    assert np.linalg.lstsq(vectors, table["twin"])[1][0] / ROWS > 0.75


@pytest.mark.parametrize("spelling", ["D{:02}", "1{:02}"])
def test_a_value_beyond_the_fifty_commonest_is_attacked_by_itself(spelling):
    """A drug shows the least common of 60 diagnoses, whether they are text or numbers."""
    counts = np.where(np.arange(60) == 30, 42, 62)
    codes = np.random.default_rng(0).permutation(np.repeat(np.arange(60), counts))
    table = people(len(codes))[["a", "b", "ill"]].assign(
        secret=[spelling.format(code) for code in codes], drug=np.where(codes == 30, "arv", "none")
    )
    job = {"private": "secret", "target": "ill", "keep_rest": True, "family": "drop", "sigma": 0}
    operator = make_job("project", job).operator(as_text(table))
    records = operator.records
    assert max(np.corrcoef(view, codes == 30)[0, 1] for view in records.secrets.T) > 0.999
    assert not operator.evaluate(operator.starts()).feasible.any()


@pytest.mark.parametrize("part", ["day_of_week", "month"])
def test_a_private_dates_weekday_and_month_are_attacked(part):
    days = pd.to_datetime(np.random.default_rng(0).integers(9000, size=1500), unit="D")
    is_shown = getattr(days, part) == 5
    table = people(1500)[["a", "ill"]].assign(secret=days.strftime("%F"), flag=is_shown * 1)
    job = {"private": "secret", "target": "ill", "keep_rest": True, "family": "drop", "sigma": 0}
    secrets = make_job("project", job).operator(as_text(table)).records.secrets
    assert max(np.corrcoef(view, is_shown)[0, 1] for view in secrets.T) > 0.999


def test_new_records_are_checked_in_those_forms_too():
    harmless = hiding("codes").assign(twin=people(ROWS, seed=2)["a"])
    plan = project(harmless, family="drop", sigma=0.05)
    with pytest.raises(RequirementError, match="does not carry over"):
        anonopt.apply(plan, hiding("codes"))


def test_a_far_outlier_does_not_break_the_attackers():
    table = people()
    table.loc[table["who"] == "p0", "f"] = 1e99
    for seed in range(3):
        options = {"seed": seed, "min_cosine": 0, "max_leak": 1, "evaluations": 1}
        assert len(project(table, family="pca", **options).table) == len(table)


def with_floors(high):
    table = people(2400, agents=100).drop(columns="twin")
    return table.assign(floor=np.where(table["who"] == "p0", high, 0.5))


def test_one_agents_long_prefixes_are_not_averaged_away():
    options = {"floor_column": "floor", "floor_mode": "prefix"}
    job = {"private": "secret", "target": "ill", "agent": "who", "keep_rest": True} | options
    operator = make_job("project", job).operator(as_text(with_floors(1.0)))
    assert not operator.evaluate(operator.starts()).feasible.any()
    with pytest.raises(RequirementError, match=r"reached (0\.99|1\.00)"):
        operator.release(Plan(operator.starts()[0]))

    plan = project(with_floors(0.6), max_leak=0.3, **options)
    assert len(anonopt.apply(plan, with_floors(0.6)[:100]).table) == 100
    with pytest.raises(RequirementError, match="longer prefixes"):
        anonopt.apply(plan, with_floors(0.95)[:100])
    with pytest.raises(InputError, match="not measured with: 'aged 42'"):
        anonopt.apply(plan, with_floors(0.6)[:100].assign(ill="aged 42"))


def joint_leak(table, **options):
    """What the public columns add, sent nearly bare beside quasi-identifiers that are all `*`."""
    job = {"qi": "secret", "project": "twin,a", "k": 30, "recoding": "levels"} | options
    joint = make_job("anonymize", job).operator(table)
    bare = joint.vectors.space.decode(joint.vectors.starts()[0]) | {"family": "drop", "clip": 4.0}
    genome = np.r_[joint.generalization.space.high, joint.vectors.space.encode(bare)]
    return joint.leak.screen(
        joint.vectors.batch(genome[1:]), joint._labels(genome[:1])
    ).max(), joint._attack(genome[:1], genome[1:])


@pytest.mark.parametrize("kind", ["outliers", "codes", "gaps"])
def test_nor_is_a_quasi_identifier(kind):
    assert min(joint_leak(hiding(kind))) > 0.75


def test_rare_values_beside_one_common_value_are_attacked():
    rng = np.random.default_rng(0)
    place = rng.permutation(np.arange(6000) % 900)
    table = people(6000).assign(secret=[f"P{code:03}" for code in place], twin=place)
    blank = rng.random(6000) < 0.1
    table.loc[blank, "secret"], table.loc[blank, "twin"] = "", rng.integers(900, size=blank.sum())
    assert min(joint_leak(table)) > 0.25


def test_vectors_are_not_published_beside_a_pseudonym_that_links_them(tmp_path):
    job = {"qi": "secret", "project": "a,b", "pseudonyms": "who", "key_file": tmp_path / "key"}
    with pytest.raises(InputError, match="which rows belong together"):
        anonopt.anonymize(people(), **job, k=2)


@pytest.mark.parametrize("correlation", [0.16, 0.0])
def test_a_secret_that_shows_only_in_many_weak_correlations_is_found(correlation):
    """Two groups have the same means and spreads, and opposite correlations in 18 pairs."""
    rng = np.random.default_rng(0)
    secret, vectors = rng.choice([-1.0, 1.0], (4000, 1)), rng.standard_normal((4000, 36))
    vectors[:, 1::2] *= np.sqrt(1 - correlation**2)
    vectors[:, 1::2] += correlation * secret * vectors[:, ::2]
    train, _, test = parts = np.split(np.arange(4000), [2000, 3000])
    seen = [Sample(own, vectors[own], np.zeros((len(own), 1)), secret[own]) for own in parts]
    errors = Attack(seen, vectors, [], CONFIRMING, 0).errors()
    leak = 1 - min(own[0] for own in errors.values()) / len(test)

    first, second = (np.cov(vectors[train][secret[train, 0] == side].T) for side in (1, -1))
    scores = (vectors[test] @ (first - second) * vectors[test]).sum(axis=1)
    assert leak == pytest.approx(np.corrcoef(scores, secret[test, 0])[0, 1] ** 2, abs=0.03)
    assert (leak > 0.15) == bool(correlation)


def test_the_guarantee_says_that_a_group_of_values_may_be_read():
    """A column tells which half of 40 regions a record is in, and so little of any one region."""
    codes = np.random.default_rng(0).integers(0, 40, 2000)
    is_north = codes < 20
    table = people(2000).assign(secret=[f"R{code:02}" for code in codes], twin=is_north * 1.0)
    result = project(table, family="drop", sigma=0.05, min_cosine=0, evaluations=1)
    vectors = np.c_[in_order(result).drop(columns="ill"), np.ones(2000)]
    read = vectors @ np.linalg.lstsq(vectors, is_north)[0] > 0.5
    assert result.measures["leak"] < 0.1 and (read == is_north).mean() > 0.99
    assert "single values of secret: which group" in result.guarantee.statement
