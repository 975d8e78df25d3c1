"""Columns that were once read as plain text, from the user's table to the release."""

import json
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt import AnonoptWarning, InputError, RequirementError, VerificationError
from anonopt.privacy.cells import set_members
from anonopt.release import gate
from tests.clinic import command, quietly, read

RNG = np.random.default_rng
BANDS = ["Under 18", "18-24", "25-34", "35-44", "45-54", "55-64", "65+"]
RECODINGS = ["levels", "cuts", "local"]


def table(**columns):
    return pd.DataFrame({name: list(map(str, cells)) for name, cells in columns.items()})


def run(frame, qi="x", k=10, **options):
    options = {"evaluations": 150, "jobs": 1, "max_suppression": 0.1} | options
    return quietly(anonopt.anonymize, frame, qi=qi, k=k, **options)


def warned(frame, qi="x", k=10, **options):
    with pytest.warns(AnonoptWarning) as caught:
        result = anonopt.anonymize(frame, qi=qi, k=k, evaluations=150, jobs=1, **options)
    return result, " ".join(str(warning.message) for warning in caught)


def behind(result, frame, name="x"):
    """Each label, with the input's cells that it stands for."""
    labels = result._release.table[name]
    return frame[name][labels.index].groupby(labels).agg(set).to_dict()


def inspected(frame, **options):
    return {column.name: column for column in quietly(anonopt.inspect, frame, **options).columns}


def days(count):
    return np.datetime64("1940-01-01") + RNG(0).integers(0, 25_000, count)


@pytest.mark.parametrize("stray", ["unknown", "0000-00-00", "see Ann Lee"])
def test_one_stray_word_among_dates_is_named_and_missing(stray):
    result, told = warned(table(x=[*days(599), stray]))
    assert f"{stray!r} in row 600" in told
    assert result.table["x"].str.fullmatch(r"\{?\[[-0-9]{10}, [-0-9]{10}\](\|\})?").all()


def test_an_impossible_date_is_named_with_its_row_and_cause():
    told = warned(table(x=["25.04.1990", "31.04.1990", "01.05.1990", "02.05.1990"]), k=2)[1]
    assert "'31.04.1990' in row 2: April 1990 has 30 days" in told


def test_incomes_with_a_stray_word_are_numbers_and_never_drafted_as_sensitive():
    frame = table(income=[*RNG(0).lognormal(10, 1, 999).astype(int), "unknown"])
    column = inspected(frame)["income"]
    assert (column.type, column.role, column.missing) == ("number", "qi", 1)
    assert run(frame, "income").table["income"].str.match(r"\{?\[").all()


def test_numbers_mixed_with_many_words_stop_the_run():
    frame = table(x=[*range(100), *["none"] * 30])
    with pytest.raises(InputError, match="--kind x=number"):
        run(frame)
    assert run(frame, missing="x=none").table["x"].str.fullmatch(r"|\{?\[.*").all()


@pytest.mark.parametrize("recoding", RECODINGS)
@pytest.mark.parametrize(
    ("cells", "ends"),
    [
        ([f"${cents / 100:,.2f}" for cents in RNG(0).integers(10**5, 10**7, 150)], r"[0-9.]+"),
        ([f"{share / 10}%" for share in RNG(0).integers(0, 1000, 150)], r"[0-9.]+"),
        ([str(day)[:7] for day in days(150)], r"[0-9]{4}(-[0-9]{2})?"),
        ([f"{str(day)[:4]}Q{n % 4 + 1}" for n, day in enumerate(days(150))], r"[0-9]{4}(-Q[1-4])?"),
        ([f"{n // 60}:{n % 60:02}" for n in RNG(0).integers(0, 1440, 150)], r"[0-9]{2}:[0-9]{2}"),
    ],
    ids=["amounts", "percentages", "months", "quarters", "times"],
)
def test_scales_get_ranges_and_their_plans_carry_over(cells, ends, recoding):
    result = run(table(x=cells), recoding=recoding)
    labels = set(result.table["x"]) - {"*"}
    assert len(labels) > 1
    assert all(re.fullmatch(rf"\[{ends}, {ends}\]|{ends}-{ends}", label) for label in labels)
    if recoding != "local":
        assert quietly(anonopt.apply, result, table(x=cells)).table.equals(result.table)


@pytest.mark.parametrize("recoding", RECODINGS)
def test_an_open_ended_age_comes_last(recoding):
    frame = table(x=[*range(20, 90), *range(20, 90), "90+", "90+"])
    labels = behind(run(frame, recoding=recoding, max_suppression=0), frame)
    [(label, cells)] = [pair for pair in labels.items() if "90+" in pair[1]]
    assert (
        label == "*" or min(int(cell[:2]) for cell in cells) >= int(label.removeprefix(">=")) > 20
    )


@pytest.mark.parametrize("recoding", RECODINGS)
@pytest.mark.parametrize("by", ["guess", "job", "type"])
def test_only_neighbouring_levels_are_joined(recoding, by):
    levels = BANDS if by == "guess" else [*"gfedcba"]
    frame = table(x=np.repeat(levels, [6, 30, 6, 30, 6, 30, 6]))
    if by == "type":
        frame["x"] = pd.Categorical(frame["x"], levels, ordered=True)
    order = {"x": levels} if by == "job" else None
    labels = set(run(frame, k=6 + (by == "job"), recoding=recoding, order=order).table["x"])
    labels |= set(
        run(frame.iloc[3:], k=5, recoding=recoding, order=order, max_suppression=0).table["x"]
    )
    for members in filter(None, map(set_members, labels)):
        places = [levels.index(member) for member in members if member != "*"]
        assert places == list(range(places[0], places[-1] + 1))


def test_ordered_closeness_takes_bands():
    frame = table(x=[*"aabb"], band=["5-9", "20-24", "10-14", "15-19"])
    options = {"qi": "x", "sensitive": "band", "t_closeness": "ordered:0.17"}
    # Each class is a quarter off at two of the three steps.
    assert anonopt.audit(frame, **options).sensitive["band"]["t_ordered"] == pytest.approx(1 / 6)
    assert run(frame, k=2, **options).table["x"].tolist() == [*"aabb"]


def test_codes_that_are_declared_a_category_get_sets():
    frame = table(x=[1] * 9 + [5] * 3 + [7] * 3, y=[*"aaaaaabbbaababb"])
    result = run(frame, "x,y", k=3, kind={"x": "category"}, max_suppression=0, weights="y=9")
    assert "{5|7}" in set(result.table["x"])


def test_two_spellings_are_two_codes_once_declared_so():
    frame = table(x="aa", icd=["250.0", "250.00"])
    with pytest.raises(InputError, match="--kind icd=code"):
        run(frame, k=2, sensitive="icd", l_diversity=2)
    result = run(frame, k=2, sensitive="icd", l_diversity=2, kind="icd=code")
    assert set(result.table["icd"]) == {"250.0", "250.00"}


@pytest.mark.parametrize(
    ("cells", "options", "mean"),
    [
        ([19891230, 19891231, 19900101], {"date_format": "%Y%m%d"}, "1989-12-31"),
        ([19891230, 19891231, 19900101], {"kind": "x=date"}, "1989-12-31"),
        ([60, 62, 64, 999], {"missing": "x=999"}, "62"),
        (["1989-12", "1990-01", "1990-02"], {}, "1990-01"),
        (["8:00", "9:00", "13:30"], {}, "10:10"),
        (["$1,000.50", "$3,000.50"], {}, "2000.5"),
        ([80, 104], {"top": "x=90"}, "85"),
    ],
)
def test_means_follow_the_schema(cells, options, mean):
    assert set(run(table(x=cells), k=len(cells), means="x", **options).table["x"]) == {mean}


def test_a_missing_code_is_warned_of_and_once_declared_adds_no_diversity():
    frame, options = table(x="aaa", hiv=[1, 1, -9]), {"sensitive": "hiv", "l_diversity": 2}
    assert "--missing hiv=-9" in warned(frame, k=3, **options)[1]
    with pytest.raises(RequirementError, match="only 1 different"):
        run(frame, k=3, missing="hiv=-9", **options)
    assert not quietly(anonopt.audit, frame, qi="x", missing="hiv=-9", **options).passed


def test_lists_that_share_an_item_say_so():
    options = {"k": 3, "sensitive": "dx", "l_diversity": 3}
    with pytest.raises(InputError, match="3 of its 3 values share 'HIV'"):
        run(table(x="aaa", dx=["HIV", "HIV,asthma", "asthma,HIV"]), **options)
    frame = table(x="aaa", dx=["HIV", "HIV; asthma", "flu; HIV"])
    result, told = warned(frame, **options)
    assert "all share 'HIV'" in told
    assert result.measures["homogeneous"]["dx"] == 1
    assert "all share 'HIV'" in " ".join(quietly(anonopt.audit, frame, qi="x", **options).warnings)


def figures(cells):
    return [float(figure) for cell in set(cells) for figure in re.findall(r"[0-9.]+", cell)]


DECADES = [[age, f"{age // 20 * 20}-{age // 20 * 20 + 19}", "*"] for age in range(120)]


@pytest.mark.parametrize("recoding", RECODINGS)
@pytest.mark.parametrize(
    "options",
    [
        {"top": "x=92", "bottom": "x=18"},
        {"builders": {"x": "bands:5,10,20,bottom=18,top=92"}},
        {"schema": {"X": {"top": 92, "bottom": 18}}, "hierarchies": {"x": DECADES}},
    ],
)
def test_no_label_names_anything_beyond_the_tails(recoding, options):
    frame = table(x=[*range(10, 96), *[97] * 12, *[3] * 12])
    result = run(frame, recoding=recoding, **options)
    assert 18 <= min(figures(result.table["x"])) < max(figures(result.table["x"])) <= 92
    for label, cells in behind(result, frame).items():
        assert "97" not in cells or label[0] in ">*"
        assert "3" not in cells or label[0] in "<*"


def test_a_builders_top_holds_for_classes_that_need_no_band():
    result = run(table(x=[30, 30, 97, 97]), k=2, builders={"x": "bands:5,top=90"})
    assert result.table["x"].tolist() == ["30", "30", ">=90", ">=90"]


@pytest.mark.parametrize("role", ["keep", "sensitive", "target"])
def test_a_top_holds_in_any_role_and_the_gate_checks_it(role):
    frame = table(x="aaaaaaa", lab=[1.5, 2, 3, 4, 250.5, "two hundred", "> 300"])
    result = run(frame, k=2, top={"lab": 100}, **{role: "lab"})
    assert sorted(result.table["lab"]) == ["", "1.5", "2", "3", "4", ">=100", ">=100"]
    assert "values from 100 on" in result._release.columns["lab"]
    for leak in ("250.5", "[4, 101]", "{2|>=300}", "90-120"):
        with pytest.raises(VerificationError, match="beyond its top"):
            gate.check(result._release, result.table.replace("4", leak), result._data)


def test_an_audit_fails_a_file_with_values_beyond_a_top():
    frame = table(x=["[30, 39]", ">=90", "[85, 94]", "97"])
    [check] = anonopt.audit(frame, qi="x", top="x=90").checks
    assert (check.passed, check.found) == (False, "2 rows beyond")
    assert anonopt.audit(frame[:2], qi="x", top="x=90").passed


def test_a_kept_column_keeps_its_stray_words():
    frame = table(x="aaaa", y=[1, 2, 3, "unknown"])
    assert run(frame, k=2, keep="y").table["y"].tolist() == ["1", "2", "3", "unknown"]


@pytest.fixture
def people(tmp_path):
    rng, path = RNG(0), tmp_path / "people.csv"
    table(
        age=[*rng.integers(18, 100, 297), 999, 999, "n.k."],
        born=[f"{day:%d/%m/%Y}" for day in days(300).tolist()],
        grade=rng.choice(["low", "mid", "high"], 300),
        lab=rng.integers(0, 200, 300),
    ).to_csv(path, index=False)
    return path


FLAGS = (
    "--qi age,born,grade --keep lab --missing age=999 --top age=90,lab=150 "
    "--order grade=low,mid,high"
)
QUICK = "--evaluations 400 --jobs 1 --quiet"


def test_flags_job_file_streaming_and_apply_read_alike(tmp_path, people):
    first, *others = outs = [tmp_path / name for name in ("flags", "job", "streamed", "applied")]
    words = [people, *f"{FLAGS} {QUICK}".split()]
    assert command("anonymize", *words, "--out", first) == 0
    job = tomllib.loads((first / "job.toml").read_text())
    assert job["schema"]["age"] == {"missing": ["999"], "top": "90"}
    assert command("anonymize", first / "job.toml", "--out", outs[1]) == 0
    assert command("anonymize", *words, "--stream", "--out", outs[2]) == 0
    assert command("apply", first, people, "--out", outs[3]) == 0
    release, plan = read(first / "release/table.csv"), json.loads((first / "plan.json").read_text())
    assert max(figures(release["age"])) <= 90 and max(figures(release["lab"])) == 150
    assert plan["format_version"] == 2
    for out in others:
        assert read(out / "release/table.csv").equals(release)
        assert json.loads((out / "plan.json").read_text())["schema"] == plan["schema"]


def test_pick_reads_the_table_as_its_front_did(tmp_path, people):
    words = f"{FLAGS} {QUICK} -k 3..9".split()
    assert command("front", people, *words, "--out", tmp_path / "front") == 0
    assert command("pick", tmp_path / "front", "-k", 3, "--out", tmp_path / "pick") == 0
    release = read(tmp_path / "pick/release/table.csv")
    assert max(figures(release["age"])) <= 90 and max(figures(release["lab"])) == 150


def test_new_rows_are_read_by_the_plans_schema():
    born = ["25/03/1990", "03/04/1990", "03/04/1990"]
    first = run(table(x=born, lab=[1, 2, 300]), k=1, keep="lab", top="lab=100", medians="x")
    new = table(x=["03/04/1990"] * 2, lab=[500, 7])
    assert quietly(anonopt.apply, first, new).table.to_numpy().tolist() == [
        ["1990-04-03", "7"],
        ["1990-04-03", ">=100"],
    ]
    assert first.transform(new)["lab"].tolist() == [">=100", "7"]
    with pytest.raises(InputError, match="made for another top"):
        anonopt.apply(first, new, top="x=2000-01-01")


@pytest.mark.parametrize("suffix", [".sav", ".dta"])
def test_roles_and_kinds_come_from_a_files_labels(tmp_path, suffix):
    pyreadstat = pytest.importorskip("pyreadstat")
    rng, path = RNG(0), tmp_path / f"survey{suffix}"
    frame = pd.DataFrame({"v1": [*range(20, 91)] * 2, "v2": rng.integers(1, 3, 142)})
    frame["v3"] = rng.integers(0, 2, 142)
    write = pyreadstat.write_sav if suffix == ".sav" else pyreadstat.write_dta
    labels = {"v1": {90: "Ninety or more"}, "v2": {1: "F", 2: "M"}}
    names = ["Age", "Sex", "HIV diagnosis"]
    write(frame, str(path), column_labels=names, variable_value_labels=labels)
    columns = inspected(path)
    assert [column.role for column in columns.values()] == ["qi", "qi", "sensitive"]
    assert columns["v2"].reason == "almost anyone could know it"
    assert run(path, "v1", max_suppression=0).table["v1"].str.fullmatch(r"\[\d+, \d+\]").all()


def test_an_spss_ordinal_keeps_its_order_and_its_missing_codes(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    pyreadstat.write_sav(
        pd.DataFrame({"x": [1] * 4 + [2, 3] * 2 + [9] * 4, "y": [*"aaabaabbaabb"]}),
        str(path := tmp_path / "survey.sav"),
        variable_value_labels={"x": {1: "never", 2: "often", 3: "always", 9: "no reply"}},
        variable_measure={"x": "ordinal"},
        missing_ranges={"x": [9]},
    )
    schema = run(path, k=2).plan["schema"]["x"]
    assert (schema["order"], schema["sources"]["order"]) == (["never", "often", "always"], "file")
    assert set(run(path, k=2).table["x"]) == {"never", "often", "always", ""}


@pytest.mark.parametrize("rest", ["", "none"])
def test_write_ins_are_left_out_as_free_text(rest):
    told = ["as Dr Lee said", "Ann's cancer", "gout (Bob)"]
    column = inspected(table(age=range(60), diagnosis_other=[rest] * 57 + told))["diagnosis_other"]
    assert (column.role, column.reason) == ("identifier", "seems to hold free text")


def test_many_different_figures_are_measurements_and_serial_numbers_are_not():
    rng = RNG(0)
    frame = table(
        crp=rng.lognormal(1, 1, 500).round(3),
        platelets=rng.integers(150_000, 450_000, 500),
        a=rng.permutation(500) + 1000,
        b=rng.integers(10**7, 10**8, 500),
    )
    roles = [column.role for column in inspected(frame).values()]
    assert roles == ["qi", "qi", "identifier", "identifier"]


def test_inspect_shows_the_schema_and_drafts_a_job_that_runs(tmp_path, capsys):
    rng, path, job = RNG(0), tmp_path / "a.csv", tmp_path / "job.toml"
    pay = [f"${amount:,}" for amount in rng.integers(1000, 90_000, 200)]
    table(age=rng.choice([*BANDS, "Refused"], 200), pay=pay).to_csv(path, index=False)
    assert command("inspect", path, "--top", "pay=80000", "--write", job) == 0
    assert "unit $ (guessed); top 80000 (declared)" in capsys.readouterr().out
    assert tomllib.loads(job.read_text())["schema"] == {
        "age": {"kind": "ordered", "order": BANDS, "missing": ["Refused"]},
        "pay": {"kind": "number", "unit": "$", "top": "80000"},
    }
    assert command("anonymize", job, *QUICK.split(), "--out", tmp_path / "run") == 0


def test_under_epsilon_a_column_is_what_the_job_says_and_no_more():
    amounts = table(x=["$10", "$20", "$9,000.50", "999", "ten"] * 20)
    options = {"column": "x", "epsilon": 10_000, "delta": 1e-6, "bounds": (0, 1000), "users": 100}
    with pytest.raises(InputError, match="--kind x=number"):
        quietly(anonopt.network_sum, amounts, trust="central", **options)
    declared = {"x": {"top": 100, "missing": 999}}
    result = quietly(anonopt.network_sum, amounts, trust="central", schema=declared, **options)
    assert result.plan["schema"]["x"]["sources"] == dict.fromkeys(("top", "missing", "kind"), "job")
    assert result.documents["estimate.json"]["value"] == pytest.approx(20 * (10 + 20 + 100), abs=60)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "x=integer"}, "Use one of number"),
        ({"kind": "z=number"}, "no column 'z'"),
        ({"top": "90"}, "COLUMN=VALUE"),
        ({"top": ["x=90", "x=80"]}, "given twice"),
        ({"schema": {"x": {"tpo": 90}}}, "has no 'tpo'"),
        ({"schema": {"x": "number"}}, "a table for each column"),
        ({"top": "x=80", "builders": {"x": "bands:top=90"}}, "Give it once"),
    ],
)
def test_a_schema_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        run(table(x=[1, 2]), k=2, **options)


SPELLINGS = {
    "number": lambda n: f"{n / 2:g}",
    "amount": lambda n: f"${n * 37.25:,.2f}",
    "open": lambda n: "<10" if n < 10 else "80+" if n >= 80 else str(n),
    "date": lambda n: str(np.datetime64("1990-01-01") + 17 * n),
    "month": lambda n: str(np.datetime64("1990-01") + n),
    "time": lambda n: f"{n * 13 // 60}:{n * 13 % 60:02}",
    "seconds": lambda n: f"8:{n * 7 // 60:02}:{n * 7 % 60:02}",
}


@settings(derandomize=True, database=None, deadline=None, max_examples=10)
@given(
    st.lists(st.integers(0, 99), min_size=8, max_size=40),
    st.sampled_from(sorted(SPELLINGS)),
    st.sampled_from(
        [*({"recoding": own} for own in RECODINGS), {"recoding": "local", "labels": "free"}]
    ),
    st.fixed_dictionaries({}, optional={"bottom": st.integers(11, 40), "top": st.integers(41, 79)}),
    st.integers(1, 4),
)
def test_any_scale_with_any_tails_passes_the_gate_and_keeps_its_order(ranks, kind, how, tails, k):
    spell = SPELLINGS[kind]
    frame = table(x=[*map(spell, [20, 50, *ranks]), "?"], y=np.arange(len(ranks) + 3) % 2)
    schema = {"x": {end: spell(rank) for end, rank in tails.items()}}
    result = run(frame, "x,y", k, schema=schema, evaluations=60, max_suppression=0, **how)
    outside = [n for n in ranks if not tails.get("bottom", 0) <= n <= tails.get("top", 99)]
    assert not set(result.table["x"]) & set(map(spell, outside))
    if how["recoding"] != "local":
        assert quietly(anonopt.apply, result, frame).table.equals(result.table)


def test_a_synthetic_table_keeps_to_the_declared_values_and_tails():
    frame = table(age=RNG(0).integers(0, 120, 2000), status=RNG(1).choice([1, 5, 7, -9], 2000))
    schema = {"age": {"bottom": 18, "top": 90}, "status": {"order": [1, 5, 7], "missing": -9}}
    made = quietly(anonopt.synthesize, frame, 5, 1e-6, keep_rest=True, schema=schema, evaluations=1)
    assert 18 <= min(figures(made.table["age"])) < max(figures(made.table["age"])) <= 90
    assert {"1", "5", "7"} <= set(made.table["status"]) <= {"1", "5", "7", "", "(other)"}
