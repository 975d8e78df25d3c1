import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.cli import main
from anonopt.errors import InputError, RequirementError, VerificationError
from anonopt.release import gate
from tests.commands.test_resume import moments
from tests.toys import command, contents

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
QI = ["region", "age", "sex"]
ROLES = {"sample_weight": "wgt", "household": "hh_id", "keep": "serial,pay", "jobs": 1}


@pytest.fixture(scope="module")
def survey():
    """Ids follow the region, and a weight tells it."""
    rng = np.random.default_rng(0)
    regions = np.sort(rng.integers(0, 6, 600))
    home = np.repeat(np.arange(600), rng.integers(1, 5, 600))
    table = pd.DataFrame({"hh_id": home + 7000, "region": np.array([*"ABCDEF"])[regions[home]]})
    table["age"] = rng.gamma(4, 9, len(home)).astype(int)
    table["sex"] = rng.choice(["f", "m"], len(home))
    table.loc[::200, "sex"] = "x"
    table["pay"] = (rng.gamma(2, 500, len(home)) * (1 + regions[home] / 3)).round()
    return table.assign(wgt=100.5 + 60 * regions[home], serial=rng.permutation(len(home)))


def released(survey, **options):
    result = anonopt.anonymize(survey, QI, 3, **{"evaluations": 300, **ROLES, **options})
    kinds = {"wgt": float, "pay": float, "serial": int, "hh_id": int}
    table = result.table.astype({name: kinds[name] for name in result.table if name in kinds})
    return result, table.merge(survey, on="serial", suffixes=("", "_was"))


@pytest.fixture(scope="module")
def exact_regions(survey):
    return released(survey, max_level={"region": 0, "sex": 0}, max_suppression=0.1)


def test_households_are_whole_and_their_ids_tell_nothing(survey, exact_regions):
    result, table = exact_regions
    assert 0 < len(survey) - len(table) <= 0.1 * len(survey)
    assert survey["hh_id"].isin(table["hh_id_was"]).sum() == len(table)
    pairs = table[["hh_id", "hh_id_was"]].drop_duplicates()
    assert sorted(pairs["hh_id"]) == list(range(1, pairs["hh_id_was"].nunique() + 1))
    assert abs(pairs.corr().iloc[0, 1]) < 0.15
    members = table[QI].agg("/".join, axis=1).groupby(table["hh_id"]).agg(sorted).map(tuple)
    unique = (~members.duplicated(keep=False)).sum()
    assert result.measures["risk"]["unique_households"] == unique
    assert repr(result).startswith(f"At risk: {unique} of")
    assert result.guarantee.verified and "links a household" in result.guarantee.statement


def test_totals_and_means_hold_after_suppression(survey, exact_regions):
    result, table = exact_regions
    assert table.groupby([*QI, "wgt"]).size().min() >= 3
    ratios = table.groupby("region")["wgt"].sum() / survey.groupby("region")["wgt"].sum()
    assert ratios.to_numpy() == pytest.approx(1, abs=0.005)
    means = [np.average(own["pay"], weights=own["wgt"]) for own in (table, survey)]
    assert means[0] == pytest.approx(means[1], rel=0.005)
    audit = anonopt.audit(survey, qi=QI, sample_weight="wgt", household="hh_id").sample
    assert result.measures["risk"]["before"] == audit


def test_weights_do_not_tell_which_region_a_merged_class_is_from(survey):
    """Here each class lies in one region, so even its mean weight would give that back."""
    table = survey.assign(age=survey["hh_id"] // 4)
    options = {"min_level": {"region": 1}, "max_level": {"age": 0}, "max_suppression": 0.2}
    trees = {"region": pd.DataFrame([[name, "*"] for name in "ABCDEF"])}
    _, table = released(table, hierarchies=trees, household=None, keep="serial", **options)
    assert set(table["region"]) == {"*"}
    by_region = table.groupby("region_was")["wgt"].mean()
    assert by_region.max() < 1.1 * by_region.min()


@pytest.mark.parametrize("options", [{"l_diversity": 2, "sensitive": "ill"}, {"means": "age"}])
def test_other_requirements_still_hold(survey, options):
    _, table = released(survey.assign(ill=survey["serial"] % 3), **options)
    assert survey["hh_id"].isin(table["hh_id_was"]).sum() == len(table)
    assert table.groupby([*QI, "wgt"]).size().min() >= 3


def test_a_search_whose_households_do_not_fit_is_made_again(survey, monkeypatch):
    design = "anonopt.operators.generalization.surveys.design.Survey.search_limits"
    monkeypatch.setattr(design, lambda *_: [0.05, 0.0])
    assert len(released(survey, max_suppression=0.002)[1]) == len(survey)


def test_a_mean_that_the_new_weights_cannot_keep_is_named(survey):
    """The well paid were oversampled, and two classes cannot make up for that."""
    table = survey.assign(wgt=np.where(survey["pay"] > 2000, 10, 400))
    result = anonopt.anonymize(table, "sex", 3, sample_weight="wgt", keep="pay", evaluations=20)
    assert any("means of pay differ notably" in limit for limit in result.guarantee.limits)


def test_totals_do_not_spell_out_a_lone_removed_row():
    table = pd.DataFrame({"town": [*"a" * 100, "z"], "sex": [*"fm" * 50, "f"], "wgt": 100})
    options = {"sample_weight": "wgt", "max_level": {"town": 0}, "evaluations": 20}
    result = anonopt.anonymize(table, "town,sex", 3, **options)
    assert result.table["wgt"].tolist() == ["101"] * 100


def test_nor_the_many_rows_of_one_removed_person():
    table = pd.DataFrame({"town": [*"a" * 100, *"zzzz"], "sex": [*"fm" * 50, *"ffff"], "wgt": 100})
    options = {"sample_weight": "wgt", "max_level": {"town": 0}, "evaluations": 20}
    table["who"] = [*range(100), *[100] * 4]
    result = anonopt.anonymize(table, "town,sex", 3, person="who", **options)
    assert result.table["wgt"].tolist() == ["104"] * 100


def _one_weight_changed(table):
    table.loc[table.index[0], "wgt"] = "1"
    return table


def _weights_moved(table):
    return table.assign(wgt=f"{table['wgt'].astype(float).mean():.3f}")


@pytest.mark.parametrize(
    ("spoil", "claim", "message"),
    [
        (_one_weight_changed, -2, "tell the rows of a class apart"),
        (lambda table: table.assign(wgt="100"), -2, "sum to"),
        (_weights_moved, -2, "totals of 'region'"),
        (lambda table: table[table["hh_id"].duplicated()], -1, "rest of their household"),
        (lambda table: table.assign(hh_id=table["hh_id"] + "0"), -1, "do not follow"),
    ],
)
def test_the_gate_rejects_a_false_claim(exact_regions, spoil, claim, message):
    release, data = exact_regions[0]._release, exact_regions[0]._data
    table = spoil(release.table.copy())
    with pytest.raises(VerificationError, match=message):
        gate.check(replace(release, table=table, claims=[release.claims[claim]]), table, data)


def test_the_draft_runs_and_its_folder_says_what_is_artificial(survey, tmp_path):
    path, job, out = tmp_path / "survey.csv", tmp_path / "job.toml", tmp_path / "run"
    survey.drop(columns="serial").to_csv(path, index=False)
    anonopt.inspect(path).write(job)
    with pytest.raises(SystemExit, match="0"):
        main(["anonymize", str(job), "--out", str(out), "--evaluations", "200"])
    assert "households are one of a kind" in (out / "report.html").read_text()
    assert (out / "release/datasheet.md").read_text().count(", artificial:") == 2
    assert "population_uniques" in json.loads((out / "result.json").read_text())["measures"]["risk"]
    assert anonopt.read_release(out / "release")["wgt"].sum() == pytest.approx(
        survey["wgt"].sum(), rel=1e-3
    )


def assert_sound(survey, table, k):
    """By plain counts of a release, whose `serial` leads back to the input."""
    table = table.astype({"serial": int, "wgt": float})
    both = table.merge(survey, on="serial", suffixes=("", "_was"))
    assert table.groupby([*QI, "wgt"]).size().min() >= k
    assert survey["hh_id"].isin(both["hh_id_was"]).sum() == len(table)
    assert (
        table["hh_id"].nunique() == both["hh_id_was"].nunique() == table["hh_id"].astype(int).max()
    )
    assert table["wgt"].sum() == pytest.approx(survey["wgt"].sum(), rel=1e-3)
    assert list(table) == [name for name in survey if name in table]
    return both


@pytest.fixture(scope="module")
def dated(survey):
    return survey.assign(
        asked=pd.Timestamp("2024-01-01") + pd.to_timedelta(survey["serial"] % 300, "D")
    )


def assert_shifted(both):
    days = (pd.to_datetime(both["asked"]) - both["asked_was"]).dt.days
    assert days.abs().between(1, 365).all() and days.groupby(both["hh_id"]).nunique().max() == 1


@pytest.mark.parametrize("recoding", ["cuts", "local"])
def test_each_point_of_a_front_is_a_surveys_release(dated, tmp_path, recoding):
    dated.to_csv(path := tmp_path / "survey.csv", index=False)
    options = {"recoding": recoding, "shift_dates": "asked", "crosstab": "sex", **ROLES}
    options |= {"evaluations": 900 if recoding == "cuts" else 20, "max_suppression": 0.1}
    front = anonopt.front(path, QI, "3..5", out=tmp_path / "front", **options)
    assert front.points["suppressed"].any() == (recoding == "cuts")
    for point in front.points.itertuples():
        table = front.pick(point.k).table
        assert_shifted(assert_sound(dated, table, point.k))
        assert len(dated) - len(table) == point.suppressed <= 0.1 * len(dated)
    assert command("pick", tmp_path / "front", "-k", point.k, "--out", tmp_path / "run") == 0
    picked = pd.read_csv(tmp_path / "run/release/table.csv", dtype=str)
    assert_shifted(assert_sound(dated, picked, point.k))
    assert set(picked["serial"]) == set(table["serial"])
    assert "<h3>sex</h3>" in (tmp_path / "run/report.html").read_text()
    dated.assign(wgt=dated["wgt"] + 1).to_csv(path, index=False)
    assert command("pick", tmp_path / "front", "-k", point.k, "--out", tmp_path / "late") == 2


def test_a_plan_carries_over_to_the_next_wave(dated):
    result, _ = released(dated, shift_dates="asked", max_suppression=0.1)
    wave = dated[dated["hh_id"] % 7 > 0].assign(wgt=lambda own: 2 * own["wgt"])
    applied = anonopt.apply(result, wave[wave.columns[::-1]], max_suppression=0.5)
    assert_shifted(assert_sound(wave, applied.table, 3))
    assert applied.measures["risk"]["population_size"] == pytest.approx(wave["wgt"].sum())
    assert any("got a new shift" in limit for limit in applied.guarantee.limits)
    lost = 1 - len(applied.table) / len(wave)
    with pytest.raises(RequirementError, match="With their households"):
        anonopt.apply(result, wave, max_suppression=0.9 * lost)
    with pytest.raises(InputError, match="no column 'wgt'"):
        anonopt.apply(result, wave.drop(columns="wgt"))
    result.plan["layout"] = QI
    with pytest.raises(InputError, match="damaged"):
        anonopt.apply(result, wave)


def test_a_panel_counts_people_and_estimates_no_risk(survey):
    panel = pd.concat([survey.assign(who=survey["serial"])] * 3).assign(
        serial=range(3 * len(survey))
    )
    result, _ = released(panel, person="who")
    assert assert_sound(panel, result.table, 9).groupby(QI)["who"].nunique().min() >= 3
    assert "risk" not in result.measures


def test_a_limit_on_membership_draws_no_sample_of_a_weighted_table(survey):
    result, _ = released(survey, max_membership=0.62)
    assert_sound(survey, result.table, result.guarantee.parameters["k"])
    assert result.measures["attacks"]["membership_auc"] <= 0.62
    assert "rows that hh_id links" in result.measures["attacks"]["membership_attackers"]


def test_a_run_resumes_in_either_search_for_whole_households(survey, tmp_path, monkeypatch):
    design = "anonopt.operators.generalization.surveys.design.Survey.search_limits"
    monkeypatch.setattr(design, lambda *_: [0.05, 0.0])
    survey.to_csv(path := tmp_path / "survey.csv", index=False)
    words = ["anonymize", path, "--qi", ",".join(QI), "-k", 3, "--max-suppression", 0.002]
    words += ["--household", "hh_id", "--sample-weight", "wgt", "--evaluations", 300, "--jobs", 1]
    killed = moments([*words, "--out", tmp_path / "run"], tmp_path / "run", monkeypatch)
    by_searches = {len([*own.glob("checkpoint/search-*.npz")]): own for own in killed}
    for folder in by_searches[1], by_searches[2]:
        assert command("resume", folder, "--quiet") == 0
        assert contents(folder / "release") == contents(tmp_path / "run/release")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"project": "pay", "keep": None}, "project does not go with"),
        ({"person": "serial", "population_size": 10**6}, "does not go with person"),
        ({"keep": "wgt"}, "two roles"),
    ],
)
def test_what_cannot_be_sound_is_refused(survey, options, message):
    with pytest.raises(InputError, match=message):
        released(survey, **options)


def test_a_survey_is_not_streamed(survey, tmp_path):
    survey.to_csv(path := tmp_path / "survey.csv", index=False)
    with pytest.raises(InputError, match="need every row in memory"):
        anonopt.anonymize(path, QI, stream=True, **ROLES)
