"""Microaggregation, judged by plain counts and sums of the published table."""

import re
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.errors import InputError, RequirementError, VerificationError
from anonopt.release import gate
from anonopt.tables import sort_rows
from tests.toys import command

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
AMOUNTS = ["wage", "rent", "tax"]
QUICK = {"evaluations": 12, "jobs": 1}


def firms(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    size = rng.lognormal(size=(rows, 1))
    amounts = (1000 * size * rng.lognormal(0, 0.4, (rows, 3))).round(1)
    return pd.DataFrame(amounts, columns=AMOUNTS).assign(
        town=rng.choice(["Ayr", "Elgin", "Oban"], rows),
        age=rng.integers(20, 70, rows),
        ill=rng.choice(["flu", "gout", "none"], rows),
    )


def clustered(frame, qi=AMOUNTS, k=3, **options):
    return anonopt.anonymize(frame, qi, k, **(QUICK | {"recoding": "clusters"} | options))


def apart(frame, k=3, **options):
    usual = QUICK | {"microaggregate": AMOUNTS}
    return anonopt.anonymize(frame, ["town", "age"], k, **(usual | options))


def numbers(result, names=AMOUNTS):
    """Indexed by the input's rows."""
    return result._release.table[names].replace("", np.nan).astype(float)


def groups(result, names=AMOUNTS):
    return result._release.table.groupby(names).ngroup()


def lost(frame, shown):
    return (((frame[shown.columns] - shown) ** 2).mean() / frame[shown.columns].var(ddof=0)).mean()


def least_loss(points, k):
    """Over every partition of the rows into groups of k or more."""
    points = (points - points.mean(axis=0)) / points.std(axis=0)

    @cache
    def least(left):
        if not left:
            return 0
        parts = ([left[0], *c] for n in range(k - 1, 2 * k - 1) for c in combinations(left[1:], n))
        return min(
            (
                len(part) * points[part].var(axis=0).sum()
                + least(tuple(row for row in left if row not in part))
                for part in parts
            ),
            default=np.inf,
        )

    return least(tuple(range(len(points)))) / points.size


def test_the_file_holds_the_means_of_groups_of_k(tmp_path):
    frame = firms()
    result = clustered(frame, k=4)
    result.save(tmp_path / "run")
    written, shown = anonopt.read_release(tmp_path / "run"), numbers(result)
    assert len(written) == len(frame) and written.groupby(AMOUNTS).size().min() >= 4
    assert np.allclose(frame[AMOUNTS].groupby(groups(result)).transform("mean"), shown, atol=1e-3)
    assert np.allclose(written.sum(), frame[AMOUNTS].sum())
    assert result.measures["loss"] == pytest.approx(lost(frame, shown), rel=1e-4)
    datasheet = (tmp_path / "run/release/datasheet.md").read_text()
    assert "variances and inequality shrink" in datasheet and "everybody's own" in datasheet
    assert "ends of an interval" not in datasheet


@pytest.mark.parametrize("seed", range(3))
def test_a_small_table_gets_the_best_partition(seed):
    frame = firms(11, seed)
    best = least_loss(frame[AMOUNTS].to_numpy(), 3)
    assert lost(frame, numbers(clustered(frame, evaluations=30))) == pytest.approx(best, rel=1e-4)


def test_groups_follow_natural_clusters_of_any_size():
    sizes = [3, 5, 4, 5, 5, 4, 3, 5] * 3
    centres = np.random.default_rng(1).uniform(0, 1e6, (len(sizes), 3)).round()
    frame = pd.DataFrame(np.repeat(centres, sizes, axis=0), columns=AMOUNTS)
    frame += np.random.default_rng(2).integers(10, size=frame.shape)
    found = groups(clustered(frame, evaluations=40)).value_counts()
    assert sorted(found) == sorted(sizes)


def test_one_seed_gives_one_table_on_any_number_of_threads():
    frame = firms(800)
    one, two = (clustered(frame, evaluations=5, jobs=jobs).table for jobs in (1, 2))
    assert one.equals(two)


def test_a_column_with_more_weight_loses_less():
    frame = firms()
    for make in clustered, apart:
        plain, heavy = (numbers(make(frame, weights={"tax": w}), ["tax"]) for w in (1, 30))
        assert lost(frame, heavy) < lost(frame, plain)


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ({"l_diversity": "distinct:3"}, lambda own: own.nunique() == 3),
        ({"max_average_risk": 0.2}, lambda own: len(own) >= 5),
        (
            {"t_closeness": 0.2},
            lambda own: own.value_counts(normalize=True).sub(1 / 3).clip(0).sum() <= 0.2 + 1e-9,
        ),
    ],
)
def test_models_hold_where_the_sensitive_value_follows_the_amounts(options, holds):
    frame = firms()
    frame["ill"] = pd.qcut(frame.wage.rank(method="first"), 3, ["a", "b", "c"]).astype(str)
    result = clustered(frame, sensitive="ill", **options)
    classes = result.table.groupby(AMOUNTS).ill
    assert len(result.table) == len(frame) and classes.apply(holds).all()
    assert classes.ngroups > 3


def test_an_impossible_model_is_refused():
    frame = firms().assign(ill=["a"] * 230 + ["b"] * 10)
    with pytest.raises(RequirementError, match="raise max_suppression"):
        clustered(frame, sensitive="ill", alpha=0.5)


@pytest.mark.parametrize("make", [clustered, apart])
@pytest.mark.parametrize("role", ["person", "household"])
def test_the_rows_of_one_owner_are_no_group(make, role):
    """They are equal, so the least loss would publish each owner's own amounts."""
    frame = firms(60).loc[np.repeat(np.arange(60), 3)].rename_axis("id").reset_index()
    result = make(frame, **{role: "id"})
    shown = numbers(result)
    assert frame.id.groupby(groups(result)).nunique().min() >= 3
    assert not np.isin(shown, frame[AMOUNTS]).all(axis=1).any()


@pytest.mark.parametrize("make", [clustered, apart])
def test_zeros_and_blanks_stay_where_they_are(make):
    frame = firms()
    frame.loc[::3, "wage"], frame.loc[::4, "rent"], frame.loc[::5, "tax"] = 0, 0, np.nan
    result = make(frame, keep_zeros="wage,rent", max_suppression=0)
    shown = numbers(result)
    assert (shown == 0).equals(frame[AMOUNTS] == 0) and shown.isna().equals(frame[AMOUNTS].isna())
    assert np.allclose(shown.sum(), frame[AMOUNTS].sum())
    assert groups(result).value_counts().min() >= 3


def test_a_rare_pattern_hides_and_is_reported():
    frame = firms()
    frame.loc[7, "wage"] = 0
    frame.loc[~frame.index.isin([3, 9]), "tax"] = np.nan
    result = clustered(frame, keep_zeros="wage")
    shown, found = numbers(result), result.measures["microaggregation"]
    assert shown.tax.isna().all() and (shown.wage > 0).all()
    assert (found["zeros_lost"], found["blanked"]) == ({"wage": 1}, {"tax": 2})
    assert any("zeros of wage are not kept" in text for text in result.warnings)
    assert not any("Zeros are kept" in text for text in result.guarantee.limits)


def test_dates_get_a_mean_date():
    days = pd.Timestamp("1990-01-01") + pd.to_timedelta([0, 2, 7, 900, 901, 905], "D")
    result = clustered(pd.DataFrame({"born": days.strftime("%Y-%m-%d")}), ["born"])
    assert result.table.born.tolist() == ["1990-01-04"] * 3 + ["1992-06-21"] * 3


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local", "cells"])
def test_a_block_goes_with_any_recoding_and_is_not_claimed_with_the_keys(recoding):
    frame = firms()
    result = apart(frame, recoding=recoding, evaluations=40)
    table, shown = result.table, numbers(result)
    assert min(table.groupby(names).size().min() for names in (["town", "age"], AMOUNTS)) >= 3
    means = frame.loc[shown.index, AMOUNTS].groupby(groups(result)).transform("mean")
    assert np.allclose(means, shown, atol=1e-3)
    assert "the table is not k-anonymous" in result.guarantee.statement
    assert set(result.guarantee.not_covered) == set(AMOUNTS)
    unique = (~table.duplicated(keep=False)).sum()
    assert f"{unique} of {len(table)} rows are unique" in result._release.alarms[0]


def test_a_household_keeps_one_value_of_what_it_shares():
    frame = firms().assign(home=np.arange(240) // 3)
    frame["rent"] = frame.groupby("home").rent.transform("first")
    table = apart(frame, household="home").table
    assert (table.groupby("home").rent.nunique() == 1).all()
    assert table.groupby("rent").home.nunique().min() >= 3
    assert table.groupby(["wage", "tax"]).home.nunique().min() >= 3


def test_weighted_sums_hold_though_the_weights_follow_the_amounts():
    frame = firms(400)
    frame["w"] = np.where(frame.wage > frame.wage.median(), 10, 80)
    table = clustered(frame, sample_weight="w").table.astype(float)
    assert np.allclose(table.w @ table[AMOUNTS], frame.w @ frame[AMOUNTS], rtol=0.002)
    assert (table.groupby(AMOUNTS).w.nunique() == 1).all()


def test_weighted_sums_of_a_block_hold_by_region_or_are_said_not_to():
    frame = firms(1000)
    frame["w"] = np.where(frame.town == "Ayr", 30, 60) + np.where(frame.wage > 1000, 0, 9)
    result = apart(frame, sample_weight="w", max_level={"town": 0}, recoding="local")
    table = result.table.astype({"w": float, "wage": float})
    before, after = ((own.w * own.wage).groupby(own.town).sum() for own in (frame, table))
    assert np.allclose(before.sort_index(), after.sort_index(), rtol=0.01)

    frame["w"] = np.where(frame.wage > 1000, 10, 80)
    result = apart(frame.assign(age=40), sample_weight="w")
    assert any("wage" in text and "differ notably" in text for text in result.guarantee.limits)


@pytest.mark.parametrize(
    ("forge", "fault"),
    [
        (lambda table, frame: table.assign(wage=frame.wage), "too few others"),
        (lambda table, frame: table.assign(wage="5"), "not their class's mean"),
        (lambda table, frame: table.assign(wage=""), "not their class's mean"),
    ],
)
def test_the_gate_rejects_forged_means(forge, fault):
    result = apart(firms(), max_suppression=0)
    release = result._release
    forged = replace(release, table=forge(release.table, result._data.frame))
    with pytest.raises(VerificationError, match=fault):
        gate.check(forged, sort_rows(forged.table), result._data)


def test_the_gate_rejects_the_mean_of_one_known_value():
    frame = pd.DataFrame({"wage": [1, 2, 3], "tax": [77, None, None]})
    result = clustered(frame, ["wage", "tax"])
    forged = replace(result._release, table=result._release.table.assign(tax="77"))
    with pytest.raises(VerificationError, match="mean of 3 known values"):
        gate.check(forged, sort_rows(forged.table), result._data)


@pytest.mark.parametrize("make", [clustered, apart])
def test_new_rows_get_the_nearest_means_and_the_plan_does_not_carry_over(make, tmp_path):
    frame, new = firms(), firms(30, seed=5)
    result = make(frame, out=tmp_path / "run")
    centres = numbers(result).drop_duplicates().to_numpy()
    gaps = (new[AMOUNTS].to_numpy()[:, None] - centres) / frame[AMOUNTS].std().to_numpy()
    nearest = centres[(gaps**2).sum(axis=2).argmin(axis=1)]
    assert np.allclose(result.transform(new)[AMOUNTS].astype(float), nearest)
    with pytest.raises(InputError, match="means are those of groups of the old rows"):
        anonopt.apply(tmp_path / "run", new)


def test_a_target_is_still_predicted():
    frame = firms(300)
    frame["rich"] = np.where(frame.wage > frame.wage.median(), "yes", "no")
    for make in clustered, apart:
        report = make(frame, target="rich", classifier="logistic").measures["prediction"]
        assert report["release"]["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"qi": ["wage", "town"]}, "'town' holds neither numbers.*--microaggregate"),
        ({"microaggregate": "town"}, "'town' holds neither numbers"),
        ({"microaggregate": "wage"}, "two roles"),
        ({"keep_zeros": "age"}, "keep_zeros names 'age'"),
        ({"max_level": {"wage": 0}}, "Leave out max_level"),
        ({"medians": "wage"}, "Leave out medians"),
        ({"objective": "discernibility"}, "does not aim"),
        ({"blending": 1}, "blending is for"),
    ],
)
def test_what_does_not_fit_is_refused(options, fault):
    with pytest.raises(InputError, match=fault):
        clustered(firms(), **options)


def test_where_age_tells_only_who_has_an_amount_just_the_blank_is_counted():
    frame = firms(2000)[["age", "town", "wage"]]
    frame["wage"] = frame.wage.where(frame.index % 100 == 0, 0).where(frame.age >= 33)
    result = anonopt.anonymize(frame, ["age", "town"], 40, keep="wage", **QUICK)
    found, table = result.measures["determined"], result.table
    assert found["columns"] == {"the blank in wage": ["age"]}
    assert found["k"] == table.groupby(["age", "town", table.wage == ""]).size().min()


def test_rows_go_only_where_the_whole_table_fails_a_model():
    frame = firms().assign(ill=["a"] * 126 + ["b"] * 114)
    result = clustered(frame, sensitive="ill", alpha=0.5)
    assert result.table.ill.value_counts().tolist() == [114, 114]
    assert (result.table.groupby(AMOUNTS).ill.value_counts(normalize=True) == 0.5).all()


def test_too_few_households_are_refused():
    for make in clustered, apart:
        with pytest.raises(RequirementError, match="k households, and the table has 2"):
            make(firms().assign(home=np.arange(240) % 2), household="home")


def test_the_lines_that_a_surveys_draft_suggests_run(tmp_path):
    frame = firms()[[*AMOUNTS, "town"]].rename(columns={"town": "region"})
    frame.loc[::3, "rent"] = 0
    frame.assign(sampling_weight=50).to_csv(tmp_path / "t.csv", index=False)
    assert command("inspect", tmp_path / "t.csv", "--write", tmp_path / "job.toml") == 0
    draft = (tmp_path / "job.toml").read_text()
    job = re.sub('# (microaggregate =|keep_zeros =|max_level =|"wage" =)', r"\1", draft)
    (tmp_path / "job.toml").write_text(job)
    assert (
        command("anonymize", tmp_path / "job.toml", "--evaluations", 20, "--out", tmp_path / "o")
        == 0
    )
    table = pd.read_csv(tmp_path / "o/release/table.csv")
    assert (table.rent == 0).sum() == 80 and table.groupby(AMOUNTS).size().min() >= 5


def test_a_front_is_refused():
    for options in {"recoding": "clusters"}, {"microaggregate": "tax"}:
        with pytest.raises(InputError, match="front does not take"):
            anonopt.front(firms(), qi="wage", **options)


CELL = st.one_of(st.sampled_from([0, 0, None, -1e12, 0.001]), st.integers(-5, 5))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.tuples(CELL, CELL), min_size=4, max_size=30), st.integers(2, 4), st.booleans())
def test_any_table_gets_groups_of_k(rows, k, keeps_zeros):
    frame = pd.DataFrame([(1, 1), *rows], columns=["a", "b"]).assign(other="x")
    zeros = ["a", "b"] if keeps_zeros else []
    result = clustered(frame, ["a", "b"], k, keep="other", keep_zeros=zeros, evaluations=4)
    assert len(result.table) == len(frame)
    assert result.table.value_counts().min() >= k
    if frame.notna().all(axis=None):
        assert np.allclose(numbers(result, ["a", "b"]).sum(), frame[["a", "b"]].sum(), atol=0.5)
