"""Job files, plans and fronts: version 1 still opens, and no damage gets past as a crash."""

import json
import shutil
import tomllib
from contextlib import suppress

import pandas as pd
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from anonopt import AnonoptError, InputError
from anonopt.commands.apply import Apply
from anonopt.commands.pick import pick_job
from anonopt.commands.registry import options_of, read_job
from anonopt.runs.job import Job
from anonopt.runs.jobfile import job_text
from anonopt.runs.pipeline import run
from anonopt.storage.stored import plain, read_json, to_json
from tests.clinic import QI, TOWNS, anonymize, clinic, command, read, smallest_class, stored
from tests.paths import SAMPLES

TABLE = SAMPLES / "clinic.csv"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=80)
ODD = [
    *(0, -1, 1, 63, 2**62, 0.5, 1e308, True, "", "age", "town", "illness", "*", "\0", "~nobody/x"),
    *("mean", "hierarchy", "intervals", "sets", "levels", "[1, 2]", "[1-, .]", "%", "a:b=c"),
    *([], [[]], [1], ["age"], [["a"], ["a", "b"]], {}, {"age": 1}, {"model": "t-closeness"}),
    {"[30, 20]": ["25"], "[1990-01-01, 1990-13-01]": []},
]


def applied(table, plan):
    return run(*Job.parse(Apply(plan), {}).on(table))


def places(content, path=()):
    """The path to every value, but to the first of a list's alone."""
    yield path
    if isinstance(content, dict):
        for key, item in content.items():
            yield from places(item, (*path, key))
    elif isinstance(content, list) and content:
        yield from places(content[0], (*path, 0))


def damaged(content, data, odd=(*ODD, None, 10**400, "\ud800")):
    content = json.loads(json.dumps(content))
    *above, last = data.draw(st.sampled_from(list(places(content))[1:]))
    holder = content
    for key in above:
        holder = holder[key]
    if data.draw(st.integers(0, 5)) == 0:
        del holder[last]
    else:
        holder[last] = data.draw(st.sampled_from(odd))
    return content


def test_a_version_1_job_file_runs(tmp_path):
    assert command("anonymize", SAMPLES / "anonymize-1.toml", "--out", tmp_path) == 0
    table = read(tmp_path / "release/table.csv")
    assert smallest_class(table) >= 3
    assert table.groupby(QI)["illness"].nunique().min() >= 2
    assert pd.to_numeric(table["age"]).between(20, 80).all()


def test_a_job_file_as_people_save_it_is_the_same_job(tmp_path):
    text = (SAMPLES / "anonymize-1.toml").read_text()
    (tmp_path / "clean.toml").write_text(text)
    typed = text.replace("= 1\n", '= "1"\n').replace("max_suppression", "Max-Suppression")
    (tmp_path / "typed.toml").write_bytes(typed.replace("\n", "\r").encode("utf-16"))
    assert read_job(tmp_path / "typed.toml").options == read_job(tmp_path / "clean.toml").options


def test_a_version_1_run_gives_its_release_again(tmp_path):
    assert command("apply", SAMPLES / "run-1", TABLE, "--out", tmp_path) == 0
    assert read(tmp_path / "release/table.csv").equals(read(SAMPLES / "run-1/release/table.csv"))
    assert stored(SAMPLES / "run-1/result.json").keys() <= stored(tmp_path / "result.json").keys()
    assert read_job(SAMPLES / "run-1/job.toml").options.table.samefile(TABLE)


@pytest.mark.parametrize("folder", ["front-1", "front-local-1"])
def test_every_point_of_a_version_1_front_opens(folder):
    for point in stored(SAMPLES / folder / "front.json")["points"]:
        result = run(pick_job(SAMPLES / folder, {"k": point["k"]}))
        assert smallest_class(result.table) >= point["k"]
        assert result.measures["loss"] == pytest.approx(point["loss"])


@SEEDED
@given(st.data())
def test_a_damaged_plan_is_refused_or_still_keeps_its_promise(data):
    plan = damaged(stored(SAMPLES / "run-1/plan.json"), data)
    with suppress(AnonoptError):
        result = applied(read(TABLE), plan)
        assert (
            smallest_class(result.table, list(plan["columns"])) >= result.guarantee.parameters["k"]
        )
        assert to_json(result.plan).encode()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": ""}, "at target"),
        ({"person": ""}, "at person"),
        ({"person": "illness"}, "must not be published"),
        ({"pseudonyms": ["illness"]}, "one role"),
        ({"hierarchies": {}}, "lacks its hierarchy"),
        ({"requirement": {"k": 0, "max_suppression": 0}}, "at requirement.k"),
    ],
)
def test_a_damaged_plan_is_told_where(change, message):
    with pytest.raises(InputError, match=message):
        applied(TABLE, stored(SAMPLES / "run-1/plan.json") | change)


@SEEDED
@given(st.data())
def test_a_damaged_front_is_refused_or_still_keeps_its_promise(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp() / "damaged" / "front"
    shutil.copytree(SAMPLES / "front-1", folder, dirs_exist_ok=True)
    shutil.copy(TABLE, folder.parent)
    front = damaged(stored(SAMPLES / "front-1/front.json"), data)
    (folder / "front.json").write_text(json.dumps(front))
    with suppress(AnonoptError):
        result = run(pick_job(folder, {"k": 2}))
        assert smallest_class(result.table, list(front["plan"]["columns"])) >= 2


@SEEDED
@given(st.sampled_from(list(options_of("anonymize").model_fields)), st.sampled_from(ODD))
def test_any_value_for_any_option_of_a_job_file_is_refused_or_posed(tmp_path_factory, name, value):
    options = {"table": str(TABLE), "qi": QI, "sensitive": "illness", "target": "frail"}
    path = tmp_path_factory.getbasetemp() / "odd.toml"
    path.write_text(tomli_w.dumps(options | {name: value}), encoding="utf-8")
    with suppress(AnonoptError):
        job = read_job(path)
        assert job.method.problem(job.options, job.load()).requirement.k >= 1
        assert tomllib.loads(job_text(job))["command"] == "anonymize"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"k = " + b"9" * 5000, "not valid TOML"),
        (b"k = " + b"[" * 5000, "not valid TOML"),
        (b'table = "a\\u0000b"', "null character"),
        (rb'table = "C:\Users\t.csv"', "single quotes"),
        ("k =\xa05".encode(), "k =.xa05"),
        (b"K = 1\nk = 2", "twice"),
        (b"format_version = 2", "upgrade"),
        (b'qi = "a"\nmax_supression = 0', "Did you mean 'max_suppression'"),
        (b"#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_job_files_that_cannot_be_read(tmp_path, content, message):
    (tmp_path / "job.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_job(tmp_path / "job.toml")


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe{", b"[" * 100_000, b"{}"], ids=len)
def test_json_that_cannot_be_read(tmp_path, content):
    (tmp_path / "plan.json").write_bytes(content)
    with pytest.raises(InputError, match=r"damaged|format_version"):
        read_json(tmp_path / "plan.json")


@SEEDED
@given(
    st.recursive(
        st.none() | st.floats() | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_what_is_written_is_json(value):
    assert json.loads(to_json({"value": value})) == {"format_version": 1, "value": plain(value)}


def test_a_job_with_a_python_classifier_does_not_rerun_without_it(tmp_path, capsys):
    options = {"target": "frail", "classifier": DecisionTreeClassifier(), "objective": "loss"}
    job = anonymize(TABLE, **options).save(tmp_path / "run") / "job.toml"
    assert command("anonymize", job, "--out", tmp_path / "again") == 2
    assert "classifier came from Python" in capsys.readouterr().err
    assert read_job(job, overrides={"classifier": "logistic"}).options.classifier == "logistic"
    assert "anonopt anonymize job.toml" not in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("given", [pd.DataFrame(TOWNS), "towns.csv"], ids=["frame", "path"])
def test_a_job_with_hierarchies_from_python_reruns_as_the_same_job(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    clinic().to_csv("t.csv", index=False)
    pd.DataFrame(TOWNS).to_csv("towns.csv", index=False, header=False)
    anonymize("t.csv", hierarchies={"town": given}).save("run")
    assert command("anonymize", "run/job.toml", "--out", "again") == 0
    assert stored(tmp_path / "again/plan.json") == stored(tmp_path / "run/plan.json")


def test_a_version_2_plan_reads_the_table_by_its_schema(tmp_path):
    assert command("apply", SAMPLES / "plan-2.json", TABLE, "--out", tmp_path) == 0
    table, raw = read(tmp_path / "release/table.csv"), read(TABLE)
    assert (table["age"] == ">=70").sum() == (raw["age"].astype(int) >= 70).sum()
    assert (table["illness"] == "").sum() == (raw["illness"] == "mumps").sum()


@settings(SEEDED, max_examples=25)
@given(st.data())
def test_a_damaged_schema_is_refused_or_still_gives_a_verified_release(data):
    plan = stored(SAMPLES / "plan-2.json")
    with suppress(AnonoptError):
        result = applied(read(TABLE), plan | {"schema": damaged(plan["schema"], data)})
        assert smallest_class(result.table, ["age", "sex"]) >= 3


def test_a_version_1_plan_keeps_the_cells_that_a_schema_would_now_read():
    cells = {"pay": ["$5", "$7", "unknown"] * 2, "lab": ["1", "2", "3", "4", "5", "unknown"]}
    columns = {
        "pay": {"labels": "sets", "groups": {"{$5|unknown}": ["$5", "unknown"], "$7": ["$7"]}}
    }
    plan = {"operator": "generalization", "recoding": "cuts", "columns": columns}
    plan |= {"requirement": {"k": 2, "max_suppression": 0}, "published": [*cells]}
    table = applied(pd.DataFrame(cells), plan | {"sensitive": ["lab"]}).table
    assert set(table["pay"]) == {"{$5|unknown}", "$7"}
    assert sorted(table["lab"]) == cells["lab"]
