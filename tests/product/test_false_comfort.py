"""Ordinary inputs that could make a release look safer than it is."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.privacy.risk import percent
from anonopt.tables import read_table
from tests.toys import command

QUICK = {"evaluations": 100, "jobs": 1}


def test_a_repeated_flag_adds_columns(tmp_path):
    (tmp_path / "t.csv").write_text("age,zip\n20,a\n30,a\n")
    arguments = (tmp_path / "t.csv", "--qi", "age", "--qi", "zip", "-k", 2)
    assert command("audit", *arguments) == 1
    assert command("anonymize", *arguments, "--keep-rest", "--out", tmp_path / "run") == 0
    assert pd.read_csv(tmp_path / "run/release/table.csv")["age"].tolist() == ["[0, 49]"] * 2


@pytest.mark.parametrize("check", [anonopt.anonymize, anonopt.audit])
@pytest.mark.parametrize(
    ("values", "model", "message"),
    [
        (["+", "+", "+", "-"], {"t_closeness": 0.01}, "would count as missing"),
        (["yes", "yes", "yes", "NA"], {"beta_likeness": 1}, "would count as missing"),
        (["HIV", "hiv", "flu", "cold"], {"l_diversity": 2}, "'HIV' and 'hiv'"),
        (["flu", "flu.", "HIV", "cold"], {"l_diversity": 2}, "would count as two"),
        (["flu", "\uff46lu", "HIV", "cold"], {"l_diversity": 2}, "would count as two"),
        (["a b", "a  b", "c", "d"], {"l_diversity": 2}, "count as two values"),
        (["5", "5.0", "6", "7"], {"l_diversity": 2}, "'5' and '5.0'"),
    ],
)
def test_a_model_is_not_met_by_spelling(check, values, model, message):
    frame = pd.DataFrame({"zip": list("aabb"), "s": values})
    with pytest.raises(anonopt.InputError, match=message):
        check(frame, qi="zip", k=2, sensitive="s", **model)


def test_a_marker_in_a_sensitive_column_is_named():
    frame = pd.DataFrame({"zip": list("aaa"), "s": ["US", "DE", "NA"]})
    with pytest.warns(anonopt.AnonoptWarning, match="'NA' counts as missing"):
        anonopt.anonymize(frame, "zip", 2, sensitive="s", l_diversity=2, **QUICK)


@pytest.mark.parametrize(
    "values", [[*range(10, 25), 987654], [f"job{n % 5}" for n in range(15)] + ["senator"]]
)
def test_a_built_label_does_not_quote_a_suppressed_row(values):
    frame = pd.DataFrame({"x": values, "sex": ["f"] * 15 + ["m"]})
    options = {"recoding": "levels", "max_suppression": 0.1, "max_level": "sex=0"}
    table = anonopt.anonymize(frame, "x,sex", 3, **options, **QUICK).table
    assert (len(table), table["x"].nunique() > 1) == (15, True)
    assert str(values[-1]) not in table.to_csv()


def test_a_first_row_is_not_mistaken_for_units_or_a_title(tmp_path):
    (tmp_path / "units.csv").write_text("sex,dx\nM,-\nF,flu\nF,cold\n")
    (tmp_path / "title.csv").write_text("Register,\n99,\n30,flu\n30,cold\n")
    assert read_table(tmp_path / "units.csv")["sex"].tolist() == ["M", "F", "F"]
    ages = read_table(tmp_path / "title.csv", columns=["age", "dx"])["age"]
    assert ages.tolist() == ["99", "30", "30"]


def test_keep_rest_does_not_publish_saved_row_numbers(tmp_path):
    pd.DataFrame({"age": [2, 1, 2, 1], "pay": [8, 7, 6, 5]}).to_csv(tmp_path / "t.csv")
    result = anonopt.anonymize(tmp_path / "t.csv", "age", 2, keep_rest=True, **QUICK)
    assert (list(result.table), result.left_out) == (["age", "pay"], ("column_1",))


def test_suppression_cannot_change_how_a_kept_column_is_read():
    frame = pd.DataFrame({"x": list("aabbc"), "s": ["1,5", "2,5", "1,5", "3", "unknown"]})
    table = anonopt.anonymize(frame, "x", 2, keep="s", max_suppression=0.2, max_level="x=0").table
    assert table["s"].tolist() == ["1,5", "2,5", "1,5", "3"]


def test_a_few_exposed_rows_are_not_rounded_to_none():
    assert (percent(5 / 12_005), percent(0)) == ("under 0.1%", "0.0%")


def test_a_joint_run_refuses_spellings_that_its_attackers_cannot_see():
    frame = pd.DataFrame(
        {"age": range(400), "x": range(400), "ill": ["Yes", "yes", "no", "no"] * 100}
    )
    with pytest.raises(anonopt.InputError, match="'ill' spells one value"):
        anonopt.anonymize(frame, "age", project="x", target="ill", **QUICK)


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
@pytest.mark.parametrize(
    "ids", [("ann", "Ann"), ("Åsa Li", "åsa  li"), ("7", "7.0"), ("ann", "*"), ("ann", " ann ")]
)
@pytest.mark.parametrize("stream", [False, True])
def test_one_person_is_not_two_by_spelling(tmp_path, ids, stream):
    path = tmp_path / "t.csv"
    pd.DataFrame({"id": [*ids, "bo", "cy"], "zip": list("aabb")}).to_csv(path, index=False)
    assert anonopt.audit(path, qi="zip", person="id").k == 1
    result = anonopt.anonymize(path, "zip", 2, person="id", stream=stream, **QUICK)
    assert result.table["zip"].nunique() == 1
    with pytest.raises(anonopt.RequirementError, match="the table has 3"):
        anonopt.anonymize(path, "zip", 4, person="id", stream=stream, **QUICK)


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
@pytest.mark.parametrize("values", [("HIV", "hiv"), ("5", "5.0"), ("5", "*")])
def test_a_spelling_does_not_hide_that_a_class_gives_its_value_away(values):
    frame = pd.DataFrame({"zip": list("aabb"), "s": [*values, "1", "2"]})
    limits = anonopt.anonymize(frame, "zip", 2, sensitive="s", **QUICK).guarantee.limits
    assert "50.0% of the published rows" in limits[0]
    audit = anonopt.audit(frame, qi="zip", sensitive="s")
    assert audit.sensitive["s"]["homogeneous_share"] == 0.5
    assert any("count as two values" in text for text in audit.warnings) == ("*" not in values)


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"who": range(200), "age": rng.integers(20, 60, 200)})
    people["salary"], people["blood"] = rng.permutation(200) * 37, rng.choice([*"ABO"], 200)
    table = people.loc[people.index.repeat(rng.integers(2, 5, 200))].reset_index(drop=True)
    table["ward"] = rng.choice([*"WXYZ"], len(table))
    return table.assign(cost=rng.integers(250, size=len(table)))


@pytest.mark.parametrize("stream", [False, True])
def test_a_kept_value_of_each_persons_own_links_their_rows(visits, stream, tmp_path):
    visits.to_csv(tmp_path / "visits.csv", index=False)
    options = {"keep": "salary,blood,cost", "stream": stream, "evaluations": 30, "jobs": 1}
    run = tmp_path / "run"
    result = anonopt.anonymize(
        tmp_path / "visits.csv", "age,ward", 5, person="who", out=run, **options
    )
    table = pd.read_csv(run / "release/table.csv", dtype=str)
    histories = (table["age"] + table["ward"]).groupby(table["salary"]).agg(sorted).map(tuple)
    unique = (~histories.duplicated(keep=False)).sum()
    assert list(result.measures["linked_people"]) == ["salary"]
    assert repr(result).startswith(f"At risk: {unique} of {len(histories)} people")
    assert "salary link rows" in (run / "release/datasheet.md").read_text()
    assert "The values of salary link" in (run / "report.html").read_text()


@pytest.mark.parametrize("person", [None, "who"])
def test_person_is_advised_only_where_it_was_not_given(visits, person, tmp_path):
    options = {"pseudonyms": "who", "key_file": tmp_path / "key", "evaluations": 30, "jobs": 1}
    result = anonopt.anonymize(visits, "age,ward", 5, person=person, **options)
    (warning,) = (own for own in result.warnings if "share their pseudonym" in own)
    assert ("--person" in warning) == (person is None)


def test_a_kept_column_that_undoes_a_tail_undoes_the_k_map():
    people = pd.DataFrame({"age": [*np.repeat(np.arange(60, 90), 20), *range(90, 110)]})
    table = people[::2].assign(born=lambda rows: 2024 - rows["age"])
    options = {"population": people, "k_map": 10, "top": {"age": 90}, "keep": "born"}
    result = anonopt.anonymize(table, "age", **options, **QUICK)
    ages = 2024 - result.table["born"].astype(int)
    assert ages.map(people["age"].value_counts()).min() == 1
    assert repr(result).startswith("At risk: Once published, born undoes the labels")


@pytest.mark.parametrize(
    ("visit", "owner"), [("patient_visit_id", "patient_id"), ("order_id", "email")]
)
def test_a_draft_does_not_take_one_persons_visits_for_people(visit, owner):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(100), 6)
    frame = pd.DataFrame(
        {
            visit: [f"V{row // 2:05}" for row in range(len(who))],
            owner: [f"u{own}@x.org" if owner == "email" else f"P{own:04}" for own in who],
            "age": rng.integers(18, 90, 100)[who],
        }
    )
    columns = anonopt.inspect(frame).to_json()["columns"]
    assert [own["name"] for own in columns if own["role"] == "person"] == [owner]


@pytest.mark.parametrize("stream", [False, True])
def test_a_kept_column_that_shows_an_age_shows_it_in_the_tail_too(stream, tmp_path):
    rng = np.random.default_rng(0)
    ages = np.array([*np.repeat(np.arange(60, 90), 40), *range(90, 100), 90, 90])
    letters = np.where(ages < 90, rng.choice([*"xy"], len(ages)), "x")
    cohorts = [f"c{age * 7919 % 1009}{own}" for age, own in zip(ages, letters, strict=True)]
    pd.DataFrame({"age": ages, "cohort": cohorts}).to_csv(tmp_path / "t.csv", index=False)
    options = {"top": {"age": 90}, "keep": "cohort", "stream": stream, "out": tmp_path / "run"}
    result = anonopt.anonymize(tmp_path / "t.csv", "age", 5, **options, **QUICK)
    sizes, found = pd.Series(ages).value_counts(), result.measures["determined"]
    assert (found["unique_rows"], found["classes"]) == ((sizes == 1).sum(), len(sizes))
    assert repr(result).startswith("At risk: With the age shown by cohort counted, k is 1")


@pytest.mark.parametrize(
    ("date_format", "spell"),
    [
        ("%Y-%m-%d", lambda stay: stay),
        ("%Y-%m-%d %H:%M", lambda stay: stay),
        ("%Y-%m-%d %H:%M", lambda stay: [str(own.to_pytimedelta()) for own in stay]),
        ("%Y%m%d", lambda stay: stay.days),
    ],
)
@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
def test_a_stay_is_counted_however_it_and_its_dates_are_spelt(date_format, spell):
    rng, unit = np.random.default_rng(0), "h" if "%H" in date_format else "D"
    came = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(1000, size=300), "D")
    stay = pd.to_timedelta(rng.integers(1, 90, 300), unit)
    dates = {"came": came.strftime(date_format), "left": (came + stay).strftime(date_format)}
    frame = pd.DataFrame({**dates, "stay": spell(stay)})
    result = anonopt.anonymize(frame, "came,left", 5, keep="stay", **QUICK)
    unique = (result.table.value_counts() == 1).sum()
    assert result.measures["determined"]["unique_rows"] == unique > 0


@pytest.mark.parametrize("gappy", ["county", "clinic"])
def test_a_clinic_shows_its_county_though_either_is_often_blank(gappy):
    rng = np.random.default_rng(0)
    county = pd.Series(rng.integers(80, size=800)).map("C{}".format)
    frame = pd.DataFrame({"age": rng.integers(18, 90, 800), "county": county})
    frame["clinic"] = county + rng.choice(list("abc"), 800)
    frame["ward"] = np.where(rng.random(800) < 0.3, "", rng.choice(list("xyz"), 800))
    frame.loc[rng.random(800) < 0.3, gappy] = ""
    with pytest.warns(anonopt.AnonoptWarning, match="county follows from clinic"):
        result = anonopt.anonymize(frame, "age,county", 5, keep="clinic,ward", **QUICK)
    found, table = result.measures["determined"], result.table
    assert list(found["columns"]) == ["the county shown by clinic"]
    shown = table.assign(exact=table["clinic"].str[:-1])
    # A row with no clinic may be anybody's whom its labels cover, so only full rows are certain.
    if gappy == "county":
        assert found["unique_rows"] >= (shown.value_counts(["age", "county", "exact"]) == 1).sum()
    assert found["k"] == shown.value_counts(["age", "county", "exact"]).min() == 1


def test_the_datasheet_says_that_a_lone_star_spells_out_records(tmp_path):
    frame = pd.DataFrame({"age": np.repeat([30, 40, 50], 5), "sex": list("FMMMM") * 3})
    result = anonopt.anonymize(frame, "age,sex", 5, recoding="cells", max_level="age=0", **QUICK)
    starred = result.table[result.table["sex"] == "*"]
    lone_women = frame[frame["sex"] == "F"]
    assert set(starred["age"].astype(int)) == set(lone_women["age"])
    result.save(tmp_path / "run")
    assert "only * is in a column of two" in (
        tmp_path / "run/release/datasheet.md"
    ).read_text().replace("\\", "")


def test_a_small_risk_is_not_rounded_to_none():
    frame = pd.DataFrame({"x": ["a"] * 6_000 + ["b"] * 5})
    assert 0 < (1 / frame.groupby("x")["x"].transform("size")).mean() < 0.0005
    summary = str(anonopt.anonymize(frame, "x", 5, **QUICK))
    [line] = [own for own in summary.splitlines() if own.startswith("Average risk")]
    assert line.count("under 0.1%") == 2


def test_an_inspection_rounds_no_risk_to_none():
    frame = pd.DataFrame({"sex": ["F", "M"] * 3_000 + ["X"]})
    assert (frame["sex"].value_counts() == 1).sum() == 1
    text = str(anonopt.inspect(frame))
    assert "1 row (under 0.1%) is unique" in text and "under 0.1% on average" in text
    assert " 0.0%  by" not in text


def test_the_datasheet_does_not_round_removed_rows_to_none(tmp_path):
    frame = pd.DataFrame({"x": ["a", "b"] * 1_500 + ["c"]})
    result = anonopt.anonymize(frame, "x", 5, out=tmp_path / "run", **QUICK)
    assert len(result.table) == 3_000
    assert "rows (under 0.1%) were removed" in (tmp_path / "run/release/datasheet.md").read_text()


def test_the_summary_says_once_that_unchanged_columns_may_undo_k():
    frame = pd.DataFrame(
        {"x": list("ab") * 30, "ill": list("pqr") * 20, "ward": list("uvwyz") * 12}
    )
    result = anonopt.anonymize(frame, "x", 5, sensitive="ill", l_diversity=2, keep="ward", **QUICK)
    assert repr(result).count("can be worked out") == 1
    assert "If one of those or a sensitive column" in repr(result)


def _by_practice(tmp_path, **options):
    """A pseudonym stands for the one practice of each ZIP code."""
    rng = np.random.default_rng(0)
    zips = rng.integers(0, 30, 400)
    frame = pd.DataFrame({"id": range(400), "age": rng.integers(20, 60, 400)})
    frame = frame.assign(zip=[f"z{n}" for n in zips], practice=[f"p{n * 7 % 30}" for n in zips])
    key = tmp_path / "key"
    key.write_text("0123456789abcdef" * 4)
    key.chmod(0o600)
    roles = {"person": "id", "pseudonyms": "practice", "key_file": key}
    with pytest.warns(anonopt.AnonoptWarning):
        return anonopt.anonymize(frame, "age,zip", 5, **roles, **options, **QUICK)


def test_the_pseudonym_of_a_group_is_counted_where_it_undoes_a_label(tmp_path):
    result = _by_practice(tmp_path)
    sizes = result.table.groupby(["age", "zip", "practice"], observed=True).size()
    assert result.measures["determined"]["unique_rows"] == (sizes == 1).sum() > 0


def test_a_rehearsal_knows_the_pseudonym_of_a_group(tmp_path):
    assert "practice" in _by_practice(tmp_path, attack=True).measures["attacks"]["known"]
