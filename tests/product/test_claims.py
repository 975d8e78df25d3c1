"""What a run says of its release is what a plain count of the published table finds."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from tests.clinic import command, read

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QUICK = {"evaluations": 200, "jobs": 1}
in_both_ways = pytest.mark.parametrize("stream", [False, True], ids=["in memory", "streamed"])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """From a file, which is streamed in many stretches."""
    monkeypatch.setattr("anonopt.streaming.sources.STRETCH_BYTES", 2048)

    def anonymize(table, **options):
        table.to_csv(tmp_path / "table.csv", index=False)
        return anonopt.anonymize(tmp_path / "table.csv", **QUICK | options)

    return anonymize


def stays(rows=400):
    rng = np.random.default_rng(0)
    admitted = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=rows), "D")
    stay = rng.integers(1, 40, rows)
    discharged = admitted + pd.to_timedelta(stay, "D")
    columns = {"admitted": admitted.date, "discharged": discharged.date, "stay": stay}
    return pd.DataFrame(columns | {"ward": rng.choice(list("abcdefgh"), rows)}).astype(str)


def unique_rows(table, columns):
    return int((table.value_counts(columns) == 1).sum())


@in_both_ways
def test_a_kept_difference_of_two_dates_is_named_and_its_count_leads(run, stream):
    result = run(stays(), qi="admitted,discharged", keep="stay,ward", k=5, stream=stream)
    unique = unique_rows(result.table, ["admitted", "discharged", "stay"])
    assert unique > 50
    assert result.measures["determined"]["columns"] == {"stay": ["admitted", "discharged"]}
    first, *rest = repr(result).splitlines()
    assert first.startswith(f"At risk: With stay counted, k is 1, not 5: {unique} rows are unique")
    assert [line.split()[-1] for line in rest if line.startswith("Unique rows")] == [str(unique)]
    assert any("--qi admitted,discharged,stay" in warning for warning in result.warnings)
    assert "does not hold once stay" in result.guarantee.statement
    assert result.guarantee.verified


def test_the_flag_that_is_named_mends_it(run):
    result = run(stays(), qi="admitted,discharged,stay", keep="ward", k=5)
    assert repr(result).startswith("Verified: 5-anonymous")
    assert result.measures["determined"] is None


@pytest.mark.parametrize("name", ["stay", "treatment days"])
def test_inspect_drafts_a_determined_column_as_a_quasi_identifier(name):
    table = stays(60).assign(sex=list("fm") * 30).rename(columns={"stay": name})
    table[name] = (table[name].astype(int) // 3).astype(str)
    guesses = {column.name: column for column in anonopt.inspect(table).columns}
    assert (guesses[name].role, guesses[name].reason) == (
        "qi",
        "follows from 'admitted' and 'discharged'",
    )
    assert guesses["ward"].role == "left out"


@in_both_ways
def test_a_kept_weight_that_differs_by_region_is_named(run, stream):
    regions = ["Cape"] * 3 + ["Isle"] * 4 + ["Town"] * 9
    weights = {"Cape": 1.5, "Isle": 2.25, "Town": 0.8}
    table = pd.DataFrame({"region": regions, "weight": [weights[own] for own in regions]})
    result = run(table, qi="region", keep="weight", k=5, max_suppression=0, stream=stream)
    assert result.table["region"].nunique() == 2
    assert repr(result).startswith("At risk: With weight counted, k is 3, not 5")
    assert result.measures["determined"]["rows_below_k"] == 7


def clinics(rows=600):
    rng = np.random.default_rng(0)
    county = pd.Series(rng.choice(list("abcdefgh"), rows))
    columns = {"age": rng.integers(20, 80, rows), "county": county}
    kept = {"clinic": county + rng.choice(list("1234"), rows), "ward": rng.integers(9, size=rows)}
    return pd.DataFrame(columns | kept).astype(str)


@in_both_ways
def test_a_kept_clinic_that_tells_its_county_is_named_and_counted(run, stream):
    result = run(clinics(), qi="age,county", keep="clinic,ward", k=20, stream=stream)
    read_off = result.table.assign(county=result.table["clinic"].str[0]).astype(str)
    sizes, found = read_off.value_counts(["age", "county"]), result.measures["determined"]
    assert found["columns"] == {"the county shown by clinic": ["county"]}
    assert (found["k"], found["rows_below_k"]) == (sizes.min(), sizes[sizes < 20].sum())
    assert repr(result).startswith("At risk: With the county shown by clinic counted, k is")
    assert any("county follows from clinic" in warning for warning in result.warnings)


def test_a_rehearsal_reads_the_county_off_the_clinic(run):
    table = clinics()
    table["county"] = np.random.default_rng(1).integers(100, size=len(table)).astype(str)
    table["clinic"] = "c" + table["county"] + table["clinic"].str[1]
    plain, told = (
        run(table, qi="age,county", keep=keep, k=30, attack=True).measures["attacks"]
        for keep in ("ward", "clinic")
    )
    assert "the county shown by clinic" in told["known"]
    assert told["membership_auc"] > plain["membership_auc"] + 0.1


@pytest.mark.parametrize("shown", [{"shift_dates": "came,left"}, {"microaggregate": "nights"}])
def test_a_rehearsal_reads_a_stay_off_shifted_dates_and_off_means(run, shown):
    rng, rows = np.random.default_rng(0), 1200
    came = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D")
    stay = rng.integers(1, 41, size=rows)
    everyone = pd.DataFrame({"age": rng.integers(20, 80, size=rows), "stay": stay, "nights": stay})
    everyone = everyone.assign(came=came, left=came + pd.to_timedelta(stay, "D"))
    members = everyone[: rows // 2]
    result = run(members.astype(str), qi="age,stay", k=20, attack=True, **shown)

    table = result.table
    if "nights" in table:
        stays = table["nights"].astype(float).round()
    else:
        stays = (pd.to_datetime(table["left"]) - pd.to_datetime(table["came"])).dt.days
    ends = table["age"].str.findall(r"\d+").map(lambda own: list(map(int, own)) or [20, 79])
    low, high = (ends.str[end].to_numpy() for end in (0, -1))
    ages = everyone[["age"]].to_numpy()
    fits = (stay[:, None] == stays.to_numpy()) & (low <= ages) & (ages <= high)
    ranks = pd.Series(fits @ (1 / (high - low + 1))).rank()
    counted = (ranks[: len(members)].mean() - (len(members) + 1) / 2) / len(members)

    assert counted > 0.58
    assert result.measures["attacks"]["membership_auc"] > counted


def test_the_time_between_shifted_dates_undoes_a_band_of_stays(run):
    rng, rows = np.random.default_rng(0), 400
    came = pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(700, size=rows), "D")
    stay, borders, bands = rng.integers(40, size=rows), [1, 2, 20], np.array(list("dbca"))
    table = pd.DataFrame({"came": came, "left": came + pd.to_timedelta(stay, "D")}).astype(str)
    table["band"] = bands[np.digitize(stay, borders)]
    result = run(table, qi="band", shift_dates="came,left", k=20, max_suppression=0)

    days = (pd.to_datetime(result.table["left"]) - pd.to_datetime(result.table["came"])).dt.days
    smallest = result.table.groupby(["band", np.digitize(days, borders)]).size().min()
    assert result.measures["determined"]["k"] == smallest < 20
    assert any("so leave one of them out" in own and "--qi" not in own for own in result.warnings)


def test_a_limit_on_membership_is_refused_where_a_shifted_date_tells_the_age(run):
    rng, rows, today = np.random.default_rng(0), 1200, pd.Timestamp("2024-01-01")
    days = rng.integers(18 * 365, 90 * 365, size=rows)
    everyone = pd.DataFrame({"age": days // 365, "zip": rng.integers(100, 130, size=rows)})
    everyone["born"] = today - pd.to_timedelta(days, "D")
    members = everyone[: rows // 2].astype(str)
    job = {"qi": "age,zip", "k": 5, "shift_dates": "born", "max_level": "zip=0"}

    table = run(members, **job).table
    told = (today - pd.to_datetime(table["born"])).dt.days.to_numpy() / 365
    is_near = np.abs(everyone[["age"]].to_numpy() + 0.5 - told) < 1
    fits = is_near & (everyone[["zip"]].to_numpy() == table["zip"].astype(int).to_numpy())
    ranks = pd.Series(fits.sum(axis=1)).rank()
    counted = (ranks[: len(members)].mean() - (len(members) + 1) / 2) / len(members)
    assert counted > 0.7
    assert run(members, **job, attack=True).measures["attacks"]["membership_auc"] > counted - 0.04

    with pytest.raises(anonopt.InputError, match=r"cannot be held\. The shifted born"):
        run(members, **job, max_membership=0.65)


def test_a_column_that_is_blank_with_a_quasi_identifier_does_not_tell_it(run):
    table = clinics()
    table.loc[40:, ["county", "ward"]] = ""
    found = run(table, qi="age,county", keep="ward", k=5).measures["determined"]
    assert not any("shown" in name for name in (found or {}).get("columns", ()))


def test_a_determined_column_that_parts_no_class_raises_no_alarm(run):
    table = pd.DataFrame({"region": list("abc") * 9, "weight": [1, 2, 3] * 9})
    result = run(table, qi="region", keep="weight", k=5)
    assert result.measures["determined"]["k"] == 9
    assert repr(result).startswith("Verified: 5-anonymous")
    assert not result.warnings


@in_both_ways
def test_people_who_are_unique_by_their_linked_rows_are_counted(run, tmp_path, stream):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"patient": rng.integers(150, size=400), "ward": rng.choice(list("abcde"), 400)}
    )
    options = {"person": "patient", "pseudonyms": "patient", "key_file": tmp_path / "key"}
    result = run(table, qi="ward", k=5, stream=stream, **options)
    histories = result.table.groupby("patient", observed=True)["ward"].agg(
        lambda own: "".join(sorted(own))
    )
    unique = int((histories.value_counts() == 1).sum())
    assert unique > 10
    assert repr(result).startswith(f"At risk: {unique} of {len(histories)} people are unique")
    assert (
        "with several of a person&#39;s rows"
        in (result.save(tmp_path / "run") / "report.html").read_text()
    )


def test_a_large_group_that_bears_all_of_the_removal_is_named(run):
    jobs = [f"rare {n}" for n in range(20)] + ["clerk", "nurse"] * 240
    table = pd.DataFrame({"sex": ["f"] * 200 + ["m"] * 300, "job": jobs})
    result = run(table, qi="sex,job", k=5, recoding="levels", max_level={"sex": 0, "job": 0})
    assert result.table["sex"].value_counts().to_dict() == {"f": 180, "m": 300}
    named = {"column": "sex", "text": "sex is f", "rows": 200, "removed": 20}
    assert result.measures["hardest_hit"] == [named]


@in_both_ways
def test_the_recipient_is_told_of_a_removal_and_the_steward_of_its_skew(run, tmp_path, stream):
    table = pd.DataFrame(
        {"age": [30 + n % 10 for n in range(97)] + [61, 75, 88], "died": ["no"] * 97 + ["yes"] * 3}
    )
    result = run(table, qi="age", keep="died", k=5, stream=stream, max_level="age=0")
    groups = {(own["text"], own["rows"], own["removed"]) for own in result.measures["hardest_hit"]}
    assert groups == {("age is at least 61", 3, 3), ("died is yes", 3, 3)}
    assert any("3 of the 3 rows where died is yes" in warning for warning in result.warnings)
    folder = result.save(tmp_path / "run")
    assert "died is yes" in (folder / "report.html").read_text()
    datasheet = (folder / "release/datasheet.md").read_text()
    assert "died is yes" not in datasheet
    assert "3 of the input's 100 rows" in datasheet


def test_a_value_that_is_given_away_is_named(run):
    outcomes = ["well"] * 12 + ["died"] * 5 + ["well", "died"] * 4
    table = pd.DataFrame({"ward": list("a" * 12 + "b" * 5 + "c" * 8), "outcome": outcomes})
    result = run(table, qi="ward", sensitive="outcome", k=5)
    assert result.measures["given_away"] == {"outcome": {"well": 12, "died": 5}}
    lines = [line.split() for line in repr(result).splitlines()]
    assert ["as", "well", "48.0%"] in lines
    assert ["as", "died", "20.0%"] in lines
    assert any("'well' for 12, 'died' for 5" in warning for warning in result.warnings)


def test_exact_rows_are_not_called_lost_and_a_wiped_out_column_is(run):
    table = pd.DataFrame({"age": [30, 30, 30, 30, 70], "sex": list("ffffm")})
    result = run(table, qi="age,sex", k=4, max_suppression=0.2)
    assert result.table.to_numpy().tolist() == [["30", "f"]] * 4
    assert not [warning for warning in result.warnings if "is left" in warning]
    table = pd.DataFrame({"age": [30] * 4 + [50] * 4, "sex": list("fm") * 4})
    result = run(table, qi="age,sex", k=4, weights="age=2")
    assert any(warning.startswith("Nothing is left of sex:") for warning in result.warnings)


@pytest.mark.parametrize(
    ("search", "verdict"),
    [("exact", "proven optimal"), ("hybrid", "the best found, and not proven best")],
)
def test_the_summary_names_the_objective_and_whether_it_is_proven(
    tmp_path, capsys, search, verdict
):
    stays().to_csv(tmp_path / "t.csv", index=False)
    words = ("--qi", "stay,ward", "--recoding", "levels", "--search", search, "--jobs", 1)
    assert (
        command(
            "anonymize",
            tmp_path / "t.csv",
            *words,
            "--objective",
            "discernibility",
            "--out",
            tmp_path / "run",
        )
        == 0
    )
    sizes = read(tmp_path / "run/release/table.csv").value_counts()
    printed = capsys.readouterr().out
    expected = (sizes**2).sum() + 400 * (400 - sizes.sum())
    assert ["Discernibility", f"{expected:,}"] in [line.split() for line in printed.splitlines()]
    assert f"Objective: discernibility; {verdict}." in printed


def test_a_class_of_people_that_a_kept_column_parts_is_not_blamed_on_rows(run, tmp_path):
    table = pd.concat([stays(150).rename_axis("pid").reset_index()] * 2)
    options = {"person": "pid", "pseudonyms": "pid", "key_file": tmp_path / "key"}
    summary = repr(run(table, qi="admitted,discharged", keep="stay", k=5, **options))
    assert "With stay counted, k is 1" in summary and "k counts rows" not in summary


def test_a_run_counts_the_records_in_its_medians_and_calls_that_a_measurement(run):
    rng = np.random.default_rng(0)
    towns = [f"t{n}" for n in rng.integers(80, size=800)]
    table = pd.DataFrame({"town": towns, "pay": rng.integers(10**6, size=800)})
    result = run(table, qi="town,pay", medians="pay", k=3, max_level={"town": 0}, attack=True)
    shown = result.table.astype({"town": str, "pay": float}).drop_duplicates()
    exact = len(shown.merge(table.astype({"pay": float})))
    assert f"At risk: {exact} exact records can be deduced" in repr(result).split("Verified")[0]
    assert "measurements, not proofs" in repr(result)


def visits():
    rng = np.random.default_rng(0)
    owner = rng.integers(250, size=600)
    own = {"region": rng.choice([*"ABCDEF"], 250)[owner], "job": rng.choice([*"pqrstu"], 600)}
    return pd.DataFrame({"id": owner, **own, "ill": rng.choice(["flu", "gout"], 600)})


def test_a_limit_on_the_average_risk_is_counted_with_a_determined_column(run):
    result = run(stays(), qi="admitted,discharged", keep="stay", k=1, max_average_risk=0.1)
    risk = len(result.table.drop_duplicates()) / len(result.table)
    assert repr(result).startswith(f"At risk: With stay counted, the average risk is {risk:.3g},")
    assert "does not hold once stay" in result.guarantee.statement


def test_a_limit_on_the_average_risk_is_counted_by_pseudonyms(run, tmp_path):
    table = visits()[["id", "region"]]
    options = {"pseudonyms": "id", "key_file": tmp_path / "key", "max_average_risk": 0.015}
    result = run(table, qi="region", k=1, **options)
    risk = (1 / result.table.groupby("region")["id"].transform("nunique")).mean()
    assert f"At risk: Risk counts rows: by id, the average risk is {risk:.3g}" in repr(result)


@pytest.mark.parametrize("link", ["household", "pseudonyms"])
def test_the_figures_allow_for_labels_that_linked_rows_narrow(run, tmp_path, link):
    options = {link: "id", "recoding": "cells", "weights": {"job": 9}, "out": tmp_path / "run"}
    if link == "pseudonyms":
        options |= {"person": "id", "key_file": tmp_path / "key"}
    result = run(visits(), qi="region,job", sensitive="ill", k=15, **options)
    table = result.table.astype(str)
    table["region"] = table.groupby("id")["region"].transform("max")
    classes = table.groupby(["region", "job"])
    k = classes["id"].transform("size" if link == "household" else "nunique").min()
    alone = (classes["ill"].transform("nunique") == 1).mean()
    assert k < 15 and f"With that counted, k is {k}, not 15" in repr(result)
    (line,) = (own for own in repr(result).splitlines() if own.startswith("Smallest class"))
    assert "with the region shown by id" in line and line.split()[-1] == str(k)
    assert result.measures["narrowed"]["homogeneous"]["ill"] == pytest.approx(alone)
    assert link != "household" or "individual risk, by the labels alone" in repr(result)
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert "one of 15" not in page and ("find the very" if k == 1 else f"to one of {k}") in page


def test_an_audit_leads_with_the_households_that_are_unique():
    table = visits()
    members = (table["region"] + table["job"]).groupby(table["id"]).agg(lambda x: str(sorted(x)))
    told = f"{(~members.duplicated(keep=False)).sum()} of {len(members)} households are unique"
    audit = anonopt.audit(table, qi="region,job", household="id", k=5)
    assert audit.passed and repr(audit).startswith(f"At risk: {told}")
    assert audit.warnings[0].startswith(told)


def test_a_rehearsal_counts_the_rows_of_a_household(run):
    rng, homes = np.random.default_rng(0), 800
    heads = pd.DataFrame({"size": rng.integers(1, 9, homes), "town": rng.integers(40, size=homes)})
    heads["town"] = "T" + heads["town"].astype(str)
    is_member = heads.index < homes // 2
    members = heads[is_member].reset_index(names="home")
    members = members.loc[members.index.repeat(members["size"])].astype(str)
    levels = {
        "min_level": {"size": 2},
        "max_level": {"town": 0},
        "builders": {"size": "bands:4,16"},
    }
    result = run(members, qi="size,town", household="home", k=2, attack=True, **levels)

    shown = result.table.groupby("home")["town"].agg(size="size", town="first").value_counts()
    ranks = shown.reindex(pd.MultiIndex.from_frame(heads)).fillna(0).rank().to_numpy()
    counted = (ranks[is_member].mean() - (homes // 2 + 1) / 2) / (homes // 2)

    assert result.table["size"].nunique() == 1 and counted > 0.7
    assert result.measures["attacks"]["membership_auc"] > counted - 0.04


def test_a_rehearsal_narrows_the_labels_that_a_pseudonym_links(run, tmp_path):
    rng, count = np.random.default_rng(0), 800
    people = pd.DataFrame(
        {"town": rng.integers(25, size=count), "job": rng.integers(30, size=count)}
    )
    people, is_member = "x" + people.astype(str), np.arange(count) < count // 2
    members = people[is_member].reset_index(names="id")
    members = members.loc[members.index.repeat(8)].astype(str)
    members["ward"] = rng.choice(list("abcd"), len(members), p=[0.7, 0.1, 0.1, 0.1])
    options = {"person": "id", "pseudonyms": "id", "key_file": tmp_path / "key", "attack": True}
    result = run(members, qi="town,job,ward", recoding="cells", k=3, **options)

    table = result.table.astype(str)
    shown = table.mask(table == "*").groupby("id")[["town", "job"]].first().value_counts()
    ranks = shown.reindex(pd.MultiIndex.from_frame(people)).fillna(0).rank().to_numpy()
    counted = (ranks[is_member].mean() - (count // 2 + 1) / 2) / (count // 2)

    assert counted > 0.65
    assert result.measures["attacks"]["membership_auc"] > counted - 0.04
