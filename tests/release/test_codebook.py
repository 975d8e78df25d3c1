"""The codebook, typed files and `read_release`, judged by frictionless, Arrow and openpyxl."""

import datetime as dt
import json
import shutil

import frictionless
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import anonopt
from anonopt import InputError, VerificationError
from anonopt.extend import Integer, Operator, Release, Scores, Space, tune
from anonopt.release import typed
from tests.paths import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
JOB = {"k": 10, "evaluations": 30, "jobs": 1}
QI = ["age", "born", "job"]


def people(rows=200):
    rng = np.random.default_rng(0)
    born = np.datetime64("1960-01-01") + rng.integers(0, 9000, rows)
    table = pd.DataFrame(
        {
            "age": rng.integers(20, 80, rows),
            "born": born.astype(str),
            "job": rng.choice(["cook", "vet", "=nurse", "clerk"], rows),
            "visits": rng.choice(["1", "2", "30", "NA", ""], rows),
            "pay": rng.choice(["$1,200.50", "$980", "?"], rows),
            "seen": rng.choice(["31.01.2020", "01.02.2021", ""], rows),
            "at": rng.choice(["08:05", "14:30"], rows),
            "zip": rng.choice(["02139", "10001"], rows),
            "ward": rng.choice(["1", "5"], rows),
            "smokes": rng.choice(["True", "False", ""], rows),
            "record": rng.choice(["12345678901234567890", "12345678901234567891"], rows),
            "-note": rng.choice(["a", "@b", "NA"], rows),
        }
    )
    table.loc[0, "job"] = "lighthouse keeper"
    return table


def released(folder, table=None, **options):
    source = people() if table is None else table
    if options.get("stream"):
        source.to_csv(source := folder / "people.csv", index=False)
    kinds = {"ward": "code", "record": "number"} if table is None else {}
    job = {"qi": QI, "keep_rest": True, "kind": kinds} | JOB | options
    return anonopt.anonymize(source, **job).save(folder / "run") / "release"


def fields(folder):
    package = json.loads((folder / "datapackage.json").read_text())
    return {field["name"]: field for field in package["resources"][0]["schema"]["fields"]}


def assert_valid(folder):
    report = frictionless.validate(str(folder / "datapackage.json"))
    assert report.flatten(["type", "note", "rowNumber", "fieldName"]) == []


FORMS = {
    "csv": {},
    "parquet": {"format": "parquet"},
    "xlsx": {"format": "xlsx"},
    "typed parquet": {"format": "parquet", "typed": True},
    "typed xlsx": {"format": "xlsx", "typed": True},
    "streamed": {"stream": True},
    "streamed and typed": {"format": "parquet", "typed": True, "stream": True},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_valid_and_reads_back_alike(tmp_path, form):
    folder = released(tmp_path, **FORMS[form])
    assert_valid(folder)
    table, source = anonopt.read_release(folder), people()
    kinds = {name: column.dtype.kind for name, column in table.items()}
    assert [kinds[name] for name in ("visits", "pay", "seen", "at", "smokes")] == [*"ifMmb"]
    assert set(table["visits"].dropna()) == {1, 2, 30}
    assert set(table["pay"].dropna()) == {1200.5, 980}
    assert set(table["seen"].dropna()) == {pd.Timestamp("2020-01-31"), pd.Timestamp("2021-02-01")}
    for name in ("zip", "ward", "record"):
        assert set(table[name]) == set(source[name])
    assert set(table["-note"].dropna()) == {"a", "@b"}


@pytest.mark.parametrize("form", FORMS)
def test_a_class_with_no_known_value_is_valid_and_kept(tmp_path, form):
    table = pd.DataFrame({"age": ["30"] * 3 + ["NA"] * 3, "pay": ["1"] * 3 + ["?"] * 3})
    folder = released(tmp_path, table, qi="age", k=3, **FORMS[form])
    assert_valid(folder)
    assert anonopt.read_release(folder)["age"].isna().tolist() == [False] * 3 + [True] * 3


def test_typed_files_have_real_types_and_nulls(tmp_path):
    folder = released(tmp_path, format="parquet", typed=True)
    table = pyarrow.parquet.read_table(folder / "table.parquet")
    types = [table[name].type for name in ("visits", "pay", "seen", "smokes", "zip")]
    assert types == [pa.int64(), pa.float64(), pa.date32(), pa.bool_(), pa.large_string()]
    assert set(table["visits"].to_pylist()) == {1, 2, 30, None}

    shutil.rmtree(tmp_path / "run")
    sheet = openpyxl.load_workbook(released(tmp_path, format="xlsx", typed=True) / "table.xlsx")
    columns = {name: set(cells) for name, *cells in sheet.active.iter_cols(values_only=True)}
    assert columns["visits"] == {1, 2, 30, None}
    assert columns["seen"] == {dt.datetime(2020, 1, 31), dt.datetime(2021, 2, 1), None}
    assert columns["ward"] == {"1", "5"}


@pytest.mark.parametrize("form", ["typed parquet", "typed xlsx", "streamed and typed"])
@pytest.mark.parametrize(
    "spoil",
    [lambda cells: cells[::-1], lambda cells: pa.nulls(len(cells), cells.type)],
    ids=["moved", "lost"],
)
def test_the_gate_checks_the_typed_file(tmp_path, monkeypatch, form, spoil):
    honest = typed._typed

    def spoilt(cells, entry, name):
        column = honest(cells, entry, name)
        return spoil(column) if entry.name == "pay" else column

    monkeypatch.setattr(typed, "_typed", spoilt)
    with pytest.raises(VerificationError, match="'pay'"):
        released(tmp_path, **FORMS[form])
    assert not (tmp_path / "run" / "release").exists()


def test_the_codebook_names_no_rare_or_suppressed_value(tmp_path):
    table = people().assign(grade=["top secret"] + ["low", "high"] * 99 + ["low"])
    table["grade"] = pd.Categorical(table["grade"], ["low", "high", "top secret"], ordered=True)
    for recoding in ("cuts", "levels", "local"):
        (home := tmp_path / recoding).mkdir()
        folder = released(home, table[[*QI, "grade"]], qi=[*QI, "grade"], recoding=recoding)
        text = (folder / "datapackage.json").read_text()
        assert "lighthouse" not in text
        assert "top secret" not in text


def test_a_supplied_hierarchys_words_and_open_ends_are_explained(tmp_path):
    (trees := tmp_path / "trees").mkdir()
    (trees / "job.csv").write_text("cook,food,*\nbaker,food,*\nvet,care,*\nnurse,care,*\n")
    (trees / "age.csv").write_text("21,20-29,*\n25,20-29,*\n61,old,*\n77,old,*\n")
    table = pd.DataFrame({"job": ["cook", "baker", "vet", "nurse"], "age": [21, 25, 61, 77]})
    table["stay"] = [3, 4, 95, 400]
    levels = {"qi": ["job", "age"], "recoding": "levels", "search": "exact"}
    folder = released(tmp_path, table, **levels, k=2, hierarchies=trees, top={"stay": 90})
    found = fields(folder)
    assert found["job"]["labels"]["care"] == {"values": ["vet", "nurse"]}
    assert found["age"]["labels"] == {
        "20-29": {"minimum": 20, "maximum": 29},
        "old": {"minimum": 61, "maximum": 77},
    }
    assert (found["stay"]["top"], found["stay"]["labels"]) == ("90", {">=90": {"minimum": 90}})
    means = anonopt.read_release(folder, "mean").sort_values("stay")
    assert means[["age", "stay"]].to_numpy().tolist() == [[24.5, 3], [24.5, 4], [69, 90], [69, 90]]


@pytest.mark.parametrize("recoding", ["cuts", "levels", "local"])
def test_means_and_draws_lie_under_their_labels(tmp_path, recoding):
    table = people(600).drop(0)[[*QI, "visits"]]
    folder = released(tmp_path, table, qi=["age", "born"], k=20, recoding=recoding)
    labels, means, draws = (anonopt.read_release(folder, how) for how in ("labels", "mean", "draw"))
    assert labels["age"].cat.ordered
    assert draws.equals(anonopt.read_release(folder.parent, "draw"))
    assert not draws.equals(anonopt.read_release(folder, "draw", seed=1))
    assert (draws["age"].dtype, draws["born"].dtype.kind) == ("Int64", "M")
    ends = labels["age"].astype(str).str.extract(r"\[(\d+), (\d+)\]").astype(float).dropna()
    assert (means["age"][ends.index] == ends.mean(axis=1)).all()
    assert draws["age"][ends.index].between(ends[0], ends[1]).all()
    assert draws["age"].mean() == pytest.approx(table["age"].mean(), abs=3)
    assert abs(means["born"].mean() - pd.to_datetime(table["born"]).mean()).days < 500


def test_sets_are_drawn_from_and_means_stay_numbers(tmp_path):
    table = pd.DataFrame({"job": [*"ab" * 3, *"cd" * 3] * 2, "age": [*range(12), *range(40, 52)]})
    folder = released(tmp_path, table, qi=["job", "age"], k=6, means="age", max_suppression=0)
    assert_valid(folder)
    labels, draws = anonopt.read_release(folder), anonopt.read_release(folder, "draw")
    assert labels["age"].dtype.kind in "if"
    assert set(draws["job"]) <= {*"abcd"}
    assert all(
        own in label or label == "*" for own, label in zip(draws["job"], labels["job"], strict=True)
    )


@pytest.mark.parametrize("stream", [False, True])
def test_the_recipient_is_told_of_removed_rows(tmp_path, stream):
    table = pd.DataFrame({"age": [30] * 50 + [40] * 47 + [70, 80, 90], "dead": [0] * 97 + [1] * 3})
    folder = released(tmp_path, table, qi="age", stream=stream)
    assert len(anonopt.read_release(folder)) == 97
    assert "3 of the input's 100 rows (3.0%) were removed" in (folder / "datasheet.md").read_text()
    assert json.loads((folder / "datapackage.json").read_text())["rowsRemoved"] == 3


class Own(Operator):
    space = Space([Integer("unused", 0, 1)])

    def evaluate(self, genomes):
        return Scores(genomes[:, 0], 0 * genomes[:, 0])

    def release(self, plan):
        table = {
            "age": [0.1 + 0.2, np.nan, 1e-300],
            7: [1, 2, 2**40],
            "far": [np.inf, 1, 2],
            "seen": pd.to_datetime(["1890-01-01 10:30", "2020-01-01 00:00", None]),
            "nothing": [None] * 3,
        }
        return Release(table=pd.DataFrame(table))


@pytest.mark.parametrize("form", [form for form in FORMS if "streamed" not in form])
def test_any_table_of_a_plug_in_gets_a_codebook(tmp_path, form):
    result = tune(lambda _: Own(), people(3), keep="age", evaluations=2, jobs=1, **FORMS[form])
    assert_valid(folder := result.save(tmp_path / "run") / "release")
    table = anonopt.read_release(folder)
    assert table["age"].dropna().tolist() == [1e-300, 0.1 + 0.2]
    assert table["7"].tolist() == [2**40, 1, 2]


def test_months_and_values_with_an_open_end_have_means(tmp_path):
    table = pd.DataFrame({"month": ["2020-01", "2020-09", "2021-02", "2021-08"], "due": "2022-05"})
    table["age"] = ["21", "52", "89", "90+"]
    folder = released(tmp_path, table, qi="month", k=2, recoding="levels", search="exact")
    means = anonopt.read_release(folder, "mean")
    assert means["month"].dt.year.tolist() == [2020, 2020, 2021, 2021]
    assert (means["age"].tolist(), means["due"][0]) == ([21, 52, 89, 90], pd.Timestamp("2022-05"))


def test_a_release_from_before_codebooks_is_read(tmp_path):
    (tmp_path / "table.csv").write_text('age,job,pay\n"[20, 29]",{a|b},5\n30,c,NA\n')
    table = anonopt.read_release(tmp_path, "mean")
    assert table["age"].tolist() == [24.5, 30]
    assert table["pay"].tolist() == [5, pd.NA]


def test_the_stored_codebook_is_read():
    table = anonopt.read_release(SAMPLES / "codebook-1", "mean")
    assert table["age"].tolist() == [69, 69, 24.5, 24.5]


def test_what_cannot_be_read_is_named(tmp_path):
    with pytest.raises(InputError, match="no published table"):
        anonopt.read_release(tmp_path)
    (tmp_path / "table.csv").write_text("age\n30\n")
    (tmp_path / "datapackage.json").write_text('{"format_version": 1, "resources": []}')
    with pytest.raises(InputError, match="does not describe table"):
        anonopt.read_release(tmp_path)
    with pytest.raises(InputError, match="'labels', 'mean' or 'draw'"):
        anonopt.read_release(tmp_path, "median")


@pytest.mark.parametrize("values", ["mean", "draw"])
def test_an_open_label_is_read_as_far_as_the_top_or_the_bottom(values, tmp_path):
    table = pd.DataFrame({"age": np.repeat(np.arange(15, 95), 5), "id": range(400)})
    tails = {"top": {"age": 90}, "bottom": {"age": 18}}
    result = anonopt.anonymize(table, "age", keep="id", **tails, **JOB | {"k": 150})
    assert {label[:2] for label in result.table["age"]} == {"<=", ">="}
    read = anonopt.read_release(result.save(tmp_path / "run"), values)
    truth = table["age"].clip(18, 90)[read["id"].to_numpy(int)].to_numpy()
    errors = (read["age"] - truth).groupby(result.table["age"].to_numpy()).mean()
    assert read["age"].between(18, 90).all() and errors.abs().max() < 4
