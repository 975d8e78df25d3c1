"""`anonopt.project` and its command, as a user calls them."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score

import anonopt
from anonopt.cli import main
from anonopt.commands.registry import make_job, read_job
from anonopt.engine.operator import Plan
from anonopt.errors import InputError, RequirementError, VerificationError
from anonopt.operators.projection.apply import apply_plan
from anonopt.release import gate
from anonopt.tables import as_text
from tests.operators.projection.people import cosines, encoded, in_order, people, project
from tests.paths import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")

TABLE = people()


@pytest.fixture(scope="module")
def result():
    return project(TABLE)


def operator(table, **options):
    usual = {"private": "secret", "target": "ill", "agent": "who", "keep_rest": True}
    return make_job("project", usual | options).operator(table)


def test_the_release_trains_a_classifier_and_hides_the_secret(result):
    published = in_order(result)
    z = published.drop(columns="ill")
    assert list(z) == [f"z{place + 1}" for place in range(result.measures["m"])]
    assert list(published["ill"]) == list(TABLE["ill"])
    assert cross_val_score(LogisticRegression(), z, TABLE["ill"]).mean() > 0.88
    assert cross_val_score(LinearRegression(), z, TABLE["secret"]).mean() < 0.1
    assert cosines(result, TABLE).groupby(TABLE["who"]).mean().min() >= 0.5
    assert result.measures["cosine"] == pytest.approx(cosines(result, TABLE).mean(), abs=0.04)
    assert result.guarantee.kind == "empirical"
    assert "boosted trees" in result.guarantee.statement
    assert result.guarantee.not_covered == ("ill",)
    assert len(result.measures["reconstruction"]) == 5


def test_the_reported_leak_of_a_known_mechanism():
    """Noise of variance 1 on `twin` leaves an R² of 1 / (1.04 · 2), and is drawn afresh."""
    options = {"family": "drop", "sigma": 1, "norm_bound": 7**0.5, "clip": 1e3, "evaluations": 1}
    table = people(4000)
    first, second = (project(table, max_leak=1, min_cosine=0, **options) for _ in range(2))
    assert first.measures["leak"] == pytest.approx(1 / 2.08, abs=0.11)
    assert first.plan["matrix"] == second.plan["matrix"]
    assert (in_order(first)["z1"] - in_order(second)["z1"]).std() == pytest.approx(2**0.5, rel=0.08)


def test_safer_plans_leak_ever_less_and_keep_the_floor():
    """With noise of deviation s on `twin`, the R² is 1 / (1.04 (1 + s²))."""
    own = operator(people(4000), family="drop", min_cosine=0.5, max_leak=0.4)
    ladder = own.safer(own.starts()[0])
    leaks = [1 / 1.04 / (1 + own.designer.mechanism(plan).sigma[0] ** 2) for plan in ladder]
    assert len(leaks) >= 2
    assert (np.array(leaks) < 0.97 * np.array([0.8, 0.55, 0.3])[: len(leaks)] + 0.03).all()
    strict = operator(people(4000), family="drop", min_cosine=0.95, max_leak=0.4)
    assert not len(strict.safer(strict.starts()[0]))


def test_useless_vectors_and_exact_vectors_are_pointed_out(result):
    fixed = {"family": "brp", "m": 2, "max_leak": 1, "min_cosine": 0, "evaluations": 1}
    with pytest.warns(anonopt.AnonoptWarning, match="tell little of 'ill'"):
        drowned = project(TABLE, sigma=1e3, **fixed)
    with pytest.warns(anonopt.AnonoptWarning, match="exact, with no noise"):
        exact = project(TABLE, sigma=0, **fixed)
    said = ["no noise" in " ".join(own.guarantee.limits) for own in (exact, drowned, result)]
    assert said == [True, False, False]


def test_a_leak_with_no_correlation_is_seen_at_every_stage():
    table = TABLE.assign(secret=TABLE["c"].abs(), twin=TABLE["d"] * TABLE["e"])
    own = operator(table, family="drop", sigma=0, min_cosine=0)
    plain = own.starts()[:1]
    assert own.evaluate(plain).violations[0] > 0.5
    assert not own.confirm(plain).feasible[0]
    with pytest.raises(RequirementError, match=r"on the test rows .* past the limit of 0\.1"):
        own.release(Plan(plain[0]))


def test_the_search_never_sees_the_test_rows_and_agents_stay_together():
    own = operator(TABLE)
    split = own.records.split
    parts = [set(TABLE["who"][rows]) for rows in (split.fit, split.validation, split.test)]
    assert sum(map(len, parts)) == len(set.union(*parts)) == 24
    changed = TABLE.copy()
    changed.loc[split.test] = people(seed=9).loc[split.test]
    other, genomes = operator(changed), own.starts()[:4]
    for score in (lambda op: op.evaluate(genomes), lambda op: op.confirm(genomes[1:2])):
        assert np.array_equal(score(own).objectives, score(other).objectives)
        assert np.array_equal(score(own).violations, score(other).violations)


def test_every_genome_can_be_scored():
    own = operator(TABLE.assign(f=np.where(TABLE["f"] > 0, "x", "y")))
    scores = own.evaluate(own.space.sample(np.random.default_rng(0), 60))
    assert np.isfinite(scores.objectives).all()
    assert np.isfinite(scores.violations).all()


@pytest.mark.parametrize("mode", ["mean", "gate", "prefix"])
def test_each_agent_gets_its_own_floor(mode):
    floors = TABLE["who"].map({"p1": 0.65, "p2": 0.1}).fillna(0.4)
    table = TABLE.assign(floor=floors.where(floors != 0.4))
    options = {"floor_column": "floor", "floor_mode": mode, "min_cosine": 0.4, "max_leak": 0.7}
    result = project(table, **options)
    reached, published = cosines(result, table), in_order(result)
    if mode == "mean":
        reached = reached.groupby(table["who"]).transform("mean")
    assert (reached >= floors[published.index]).all()
    assert result.measures["withheld"] == len(table) - len(published)
    if mode == "prefix":
        lengths = published.notna().sum(axis=1).groupby(table["who"]).mean()
        assert len(published) == len(table)
        assert lengths["p1"] > lengths["p0"] > lengths["p2"]


def test_a_gate_withholds_exactly_the_records_under_the_floor():
    options = {"family": "pca", "m": 5, "sigma": 0, "max_leak": 1, "evaluations": 1}
    result = project(TABLE, floor_mode="gate", min_cosine=0.7, **options)
    records = encoded(result.plan, TABLE)
    shares = np.linalg.norm(records @ result.plan["matrix"], axis=1) / np.linalg.norm(
        records, axis=1
    )
    assert list(in_order(result).index) == list(np.flatnonzero(shares >= 0.7))
    assert any("withheld" in warning for warning in result.warnings)


def test_fixed_settings_are_kept():
    own = operator(TABLE, m=3, sigma=0.25, norm_bound=2, clip=1.5, fix="mask=true")
    for genome in own.space.sample(np.random.default_rng(0), 20):
        mechanism = own.designer.mechanism(genome)
        assert (mechanism.m, set(mechanism.sigma), mechanism.clip) == (3, {0.25}, 1.5)
        assert np.linalg.norm(mechanism.matrix) == pytest.approx(2)


def test_the_papers_objective_sinks_to_the_floor(result):
    paper = project(TABLE, objective="paper", min_cosine=0.2, max_leak=1, evaluations=40)
    assert 0.2 <= paper.measures["cosine"] < 0.5 < result.measures["cosine"]


def test_categories_gaps_and_letter_case():
    colours = np.array(["red", "green", "blue"])[np.digitize(TABLE["c"], [-0.5, 0.5])]
    clean = TABLE.assign(c=colours, d=TABLE["d"].mask(TABLE.index % 9 == 0).astype(str))
    typed = clean.assign(c=clean["c"].mask(TABLE.index % 2 == 0, clean["c"].str.upper()))
    typed["d"] = typed["d"].where(TABLE.index % 9 != 0, "?")
    first, second = operator(clean).records, operator(typed).records
    assert first.features.shape == (len(TABLE), 10)
    assert np.array_equal(first.features, second.features)
    variances = np.bincount(first.encoder.owners, first.features[first.split.fit].var(axis=0))
    assert variances == pytest.approx(1)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (TABLE.assign(secret=3), {}, "'secret' is constant"),
        (TABLE.assign(c="x"), {"keep_rest": False, "keep": "c"}, "'c' is constant"),
        (TABLE.assign(c=[f"note {i}" for i in TABLE.index]), {}, "'c' holds only text"),
        (TABLE.assign(c=TABLE["c"].mask(TABLE.index == 4, np.inf)), {}, "infinite .* row 5"),
        (TABLE.assign(c=[*TABLE["c"][200:], *["oops"] * 200]), {}, "mixes .* numbers .* 'oops'"),
        (TABLE.assign(ill="no"), {}, "target 'ill' is constant"),
        (TABLE.assign(ill=TABLE["a"].map("class {}".format)), {}, "Group them into classes"),
        (TABLE.assign(who="one"), {}, "too few agents"),
        (TABLE[:50], {}, "50 rows, which is too few"),
        (TABLE[:0], {}, "0 rows, which is too few"),
        (TABLE, {"m": 9}, "m is 9, .* n = 8"),
        (TABLE, {"family": "drop", "m": 2}, "always has m = 7"),
        (TABLE, {"keep_rest": False}, "--keep-rest"),
        (TABLE, {"agent": "secret"}, "two roles"),
        (TABLE, {"min_cosine": 1.5}, "min_cosine is 1.5"),
        (TABLE, {"floor_column": "a"}, "numbers from 0 to 1"),
        (TABLE.assign(a=TABLE["a"].rank(pct=True)), {"floor_column": "a"}, "two floors"),
        (TABLE, {"floor_mode": "prefix", "sigma": 1}, "sigma cannot be set"),
        (TABLE, {"fix": "masks=1"}, "no gene 'masks'"),
        (TABLE, {"objective": "loss"}, "no objective 'loss'"),
    ],
)
def test_bad_input_names_its_cause(table, options, cause):
    with pytest.raises(InputError, match=cause):
        project(table, **options)


def test_what_cannot_be_met_is_said():
    with pytest.raises(RequirementError, match=r"cosine floor of 0\.99 .* within reach"):
        project(TABLE, min_cosine=0.99)
    with pytest.raises(RequirementError, match="'ill' alone gives away 'secret'"):
        project(TABLE.assign(ill=TABLE["secret"] > 0))


def test_the_verifier_rejects_a_changed_file(result):
    written = as_text(result.table)
    for changed in (written[1:], written.assign(z1="0"), written.assign(ill="yes")):
        with pytest.raises(VerificationError):
            gate.check(result._release, changed, result._data)


def test_a_saved_plan_sanitizes_a_new_agent(result):
    new = people(60, seed=5).assign(who="newcomer")
    release = apply_plan(json.loads(json.dumps(result.plan)), as_text(new))
    expected = encoded(result.plan, new) @ result.plan["matrix"]
    free = slice(len(result.plan["caps"]), None)
    assert result.plan["clip"] is None
    noise = (release.table.drop(columns="ill").to_numpy() - expected) / result.plan["sigma"]
    assert noise[:, free].std() == pytest.approx(1, abs=0.25)
    assert "When this plan was made" in release.claims[0].guarantee().statement
    assert list(apply_plan(result.plan, as_text(new[:1].drop(columns="ill"))).table)[-1] != "ill"


def test_a_plan_is_refused_where_it_does_not_carry_over(result):
    new = people(seed=5)
    with pytest.raises(RequirementError, match="does not carry over"):
        apply_plan(result.plan, as_text(new.assign(secret=new["c"] + new["d"])))
    with pytest.raises(InputError, match="no column 'c'"):
        apply_plan(result.plan, as_text(new.drop(columns="c")))
    with pytest.raises(InputError, match="'c' should hold numbers"):
        apply_plan(result.plan, as_text(new.assign(c="x")))
    for damage in ({"matrix": [[1]]}, {"sigma": [-1]}, {"evidence": None}, {"columns": 3}):
        with pytest.raises(InputError, match="plan is damaged"):
            apply_plan(result.plan | damage, as_text(new))


def test_the_command_and_the_stored_samples(tmp_path):
    TABLE.to_csv(tmp_path / "people.csv", index=False, sep=";")
    job, out = SAMPLES / "project-1.toml", tmp_path / "run"
    (tmp_path / "job.toml").write_text(job.read_text())
    with pytest.raises(SystemExit) as stop:
        main(["project", str(tmp_path / "job.toml"), "-m", "4", "--out", str(out), "--quiet"])
    assert stop.value.code == 0
    assert list(pd.read_csv(out / "release/table.csv")) == ["z1", "z2", "z3", "z4", "ill"]
    assert "Guarantee (empirical)" in (out / "release/datasheet.md").read_text()
    assert read_job(out / "job.toml").options.m == 4
    for run in (out, SAMPLES / "projection-plan-1.json"):
        assert len(anonopt.apply(run, people(100, seed=2)).table) == 100


def test_features_are_read_by_their_schema_and_so_are_new_records():
    table = TABLE.assign(
        c=TABLE["c"].map("{:.3f} kg".format), d=(TABLE["d"] > 0) + 2 * (TABLE["d"] > 1)
    )
    table.loc[4, "c"] = "oops"
    with pytest.warns(anonopt.AnonoptWarning, match="'oops' in row 5"):
        result = project(table, kind="d=category")
    columns = {column["name"]: column for column in result.plan["columns"]}
    assert (columns["c"]["kind"], columns["d"]["kind"]) == ("number", "category")
    assert columns["c"]["centre"][0] == pytest.approx(TABLE["c"].mean(), abs=0.2)
    with pytest.warns(anonopt.AnonoptWarning, match="'oops' in row 5"):
        assert len(anonopt.apply(result, table).table) == len(table)
