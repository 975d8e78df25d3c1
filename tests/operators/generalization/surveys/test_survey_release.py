import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.cli import main
from anonopt.errors import InputError, VerificationError
from anonopt.release import gate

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
    with pytest.raises(InputError, match="cannot carry over"):
        anonopt.apply(out, survey)


def test_what_would_break_the_weights_is_refused(survey):
    with pytest.raises(InputError, match="front does not take household"):
        anonopt.front(survey, QI, household="hh_id")
    with pytest.raises(InputError, match="do not go with"):
        anonopt.anonymize(survey, QI, sample_weight="wgt", max_membership=0.6)
    with pytest.raises(InputError, match="two roles"):
        anonopt.anonymize(survey, QI, sample_weight="wgt", keep="wgt")
