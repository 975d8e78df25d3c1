"""`compare` and `pick --point`, from the command line and from Python."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

import anonopt
from anonopt.commands import registry
from anonopt.commands.comparison.contenders import contenders, job_of
from anonopt.commands.comparison.options import CompareOptions
from anonopt.commands.comparison.picking import point_job
from anonopt.commands.comparison.stored import ComparisonFile
from anonopt.commands.comparison.trials import Bench
from anonopt.extend import Choice, Guarantee, Method, Release, Space, TableOperator, TaskOptions
from anonopt.hierarchy import build_hierarchy, write_hierarchy
from tests.paths import SAMPLES
from tests.toys import command, people

pytestmark = pytest.mark.xdist_group("compare")
QUICK = {"target": "rich", "classifier": "logistic", "evaluations": 1, "jobs": 1}
FLAGS = [word for name, value in QUICK.items() for word in (f"--{name}", value)]
FLAGS += ["--qi", "age,pay", "--set", "cuts.objective=loss", "--set", "cuts.evaluations=60"]


def stored(run, name="compare.json"):
    return json.loads((run / name).read_text())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    home = tmp_path_factory.mktemp("compare")
    people(1200).to_csv(home / "people.csv", index=False)
    words = [*FLAGS, "--methods", "cuts,synthesize,project", "--max-membership", 0.6]
    assert command("compare", home / "people.csv", *words, "--out", home / "run") == 0
    return home / "run"


def test_it_names_the_best_point_within_the_limit_and_releases_nothing(run):
    found = stored(run)
    points, chosen = found["points"], found["points"][found["chosen"]]
    assert {p["method"]: p["guarantee"] for p in points} == {
        "cuts": "syntactic",
        "synthesize": "differential",
    }
    assert chosen["accuracy"] == max(p["accuracy"] for p in points if not p["ruled_out"])
    assert chosen["membership_auc"] <= 0.6 and 0 < chosen["marginal_error"] < 1
    assert "nothing to project" in found["skipped"]["project"]
    assert {file.name for file in run.iterdir()} == {
        "compare.json",
        "job.toml",
        "report.html",
        "result.json",
    }
    page = (run / "report.html").read_text()
    assert "Why it won" in page and "<svg" in page and "not paid for" in page


def test_a_picked_release_has_the_point_s_settings_and_says_what_was_unpaid(run, tmp_path):
    for point in stored(run)["points"]:
        out = tmp_path / str(point["point"])
        assert command("pick", run, "--point", point["point"], "--out", out) == 0
        guarantee, sheet = (
            stored(out, "result.json")["guarantee"],
            (out / "release/datasheet.md").read_text(),
        )
        assert (
            ("not paid for" in sheet)
            == (guarantee["kind"] == "none")
            == (point["method"] != "cuts")
        )
        if point["method"] == "cuts":
            table = pd.read_csv(out / "release/table.csv")
            assert len(table) > 1100
            assert table.value_counts(["age", "pay"]).min() >= point["settings"]["k"]
        else:
            assert guarantee["parameters"]["epsilon"] == point["settings"]["epsilon"]
            assert "chosen_on_private = true" in (out / "job.toml").read_text()


def test_pick_refuses_what_it_cannot_bear_out(run, tmp_path, capsys):
    out, other = ["--out", tmp_path / "out"], tmp_path / "other.csv"
    people(1100).to_csv(other, index=False)
    damaged = shutil.copytree(run, tmp_path / "damaged")
    (damaged / "compare.json").write_text(json.dumps(stored(run) | {"chosen": 99}))
    for words, cause in [
        ([run, "--point", 99], "no point 99"),
        ([run, "-k", 5], "with --point"),
        ([run, "--table", other], "have changed"),
        ([damaged], "is damaged"),
    ]:
        assert command("pick", *words, *out) == 2
        assert cause in capsys.readouterr().err and not out[1].exists()


def test_python_picks_as_the_comparison_asked_and_only_from_the_same_file(
    example_installed, tmp_path
):
    file, options = tmp_path / "people.csv", {"methods": "smudge", "set": {"smudge.evaluations": 4}}
    people(400).to_csv(file, index=False)
    found = anonopt.compare(file, "age,pay", format="parquet", typed=True, **QUICK, **options)
    found.pick(out=tmp_path / "same")
    assert pd.read_parquet(tmp_path / "same/release/table.parquet")["age"].dtype.kind in "if"
    people(400)[1:].to_csv(file, index=False)
    with pytest.raises(anonopt.InputError, match="changed since the comparison"):
        found.pick(out=tmp_path / "changed")
    assert not (tmp_path / "changed").exists()


@pytest.mark.parametrize(("ruled_out", "limit"), [(None, 0.6), ("it is past the limit", None)])
@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
def test_a_picked_projection_is_held_to_the_limit_that_its_point_met(run, ruled_out, limit):
    found = stored(run)
    point = {"command": "project", "settings": {"max_leak": 0.1}, "ruled_out": ruled_out}
    found = ComparisonFile.read(found | {"points": [found["points"][0] | point], "chosen": 0}, "")
    options = CompareOptions(qi=("age",), keep=("pay",), target="rich")
    assert point_job(found, None, options, {}).options.max_membership == limit


def test_a_picked_table_is_held_to_the_limit_though_all_rows_fill_finer_classes(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    members, others = (
        pd.DataFrame({"zip": rng.integers(40, size=3600), "job": rng.integers(10, size=3600)}).map(
            "c{:02}".format
        )
        for _ in range(2)
    )
    members.to_csv("people.csv", index=False)
    (tmp_path / "trees").mkdir()
    (tmp_path / "trees/zip.csv").write_text("".join(f"c{n:02};*\n" for n in range(40)))
    (tmp_path / "trees/job.csv").write_text("".join(f"c{n:02};*\n" for n in range(10)))
    words = ["--qi", "zip,job", "--hierarchies", "trees", "--methods", "levels", "--jobs", 1]
    assert command("compare", "people.csv", *words, "--max-membership", 0.55, "--out", "run") == 0
    point = next(own for own in stored(tmp_path / "run")["points"] if own["settings"]["k"] == 5)
    assert not point["ruled_out"]
    assert command("pick", "run", "--point", point["point"], "--out", "out") == 0

    sizes = pd.read_csv("out/release/table.csv").value_counts().to_dict()
    scores = [[sizes.get(tuple(row), 0) for row in own.to_numpy()] for own in (members, others)]
    assert mannwhitneyu(*scores).statistic / 3600**2 <= 0.55


def test_the_first_format_is_still_picked_from(tmp_path):
    folder = shutil.copytree(SAMPLES / "compare-1", tmp_path / "compare")
    assert command("pick", folder, "--out", tmp_path / "out") == 0
    assert stored(tmp_path / "out", "result.json")["guarantee"]["verified"]


def test_on_a_public_table_the_private_rows_play_no_part(example_installed):
    everyone, options = (
        people(1500),
        QUICK | {"methods": "smudge", "set": {"smudge.evaluations": 4}},
    )
    public = everyone[:900]
    found = anonopt.compare(everyone[900:], "age,pay", public=public, **options)
    assert found._stored.rows == (675, 225) and "not paid for" not in repr(found)
    assert "an attacker who knows a person's age, pay." in repr(found)
    result = found.pick()
    assert result.guarantee.kind == "differential" and len(result.table) == 600
    found._job = found._job.changed(chosen_on_private=True)
    assert found.pick(chosen_on_private=False).guarantee.kind == "none"
    with pytest.raises(anonopt.InputError, match="also in the protected table"):
        anonopt.compare(everyone, "age,pay", public=public, **options)


@pytest.mark.parametrize(
    ("option", "column"),
    [
        (None, "age"),
        ("cuts.hierarchies", "age"),
        ("anonymize.hierarchies", "age"),
        (None, "father_age"),  # The trials lack that column, and would take its file for age's.
    ],
)
def test_a_comparison_on_public_rows_takes_no_hierarchy_made_from_private_ones(
    tmp_path, option, column
):
    everyone = people(1200).assign(father_age=lambda rows: rows["age"])
    private, public = everyone[900:], everyone[:900]
    tree = build_hierarchy(column, private[column].astype(str))
    write_hierarchy(tree, tmp_path / f"{column}.csv")
    given = {"set": {option: str(tmp_path)}} if option else {"hierarchies": tmp_path}
    with pytest.raises(anonopt.InputError, match="do not count as public"):
        anonopt.compare(private, "age,pay", public=public, **given, **QUICK)


def test_a_comparison_on_public_rows_checks_a_public_table_that_is_set_for_one_method(tmp_path):
    everyone = people(1800)
    private, public = everyone[900:], everyone[:900]
    private.to_csv(tmp_path / "own.csv", index=False)
    given = {"set": {"synthesize.public": str(tmp_path / "own.csv")}, "methods": "synthesize"}
    with pytest.raises(anonopt.InputError, match="Use a public table of other people"):
        anonopt.compare(private, "age,pay", public=public, **given, **QUICK)


def test_a_killed_comparison_keeps_its_trials(people_file, monkeypatch):
    calls, real, out = [], Bench.run, people_file.with_name("run")

    def failing(self, contender, settings, final):
        calls.append(final)
        if calls == [False, True]:
            os.close(-1)
        return real(self, contender, settings, final)

    monkeypatch.setattr(Bench, "run", failing)
    assert command("compare", people_file, *FLAGS, "--methods", "cuts", "--out", out) == 2
    assert command("resume", out) == 0
    assert calls == [False, True, True] and len(stored(out)["points"]) == 1


class Copying(TableOperator):
    space = Space([Choice("nothing", (0, 1))])

    def __init__(self, covers):
        self.covers = covers

    def simulate(self, genes, rows, rng):
        return rows

    def publish(self, genes, rows):
        return Release(Guarantee("empirical", "Trust me.", covers=self.covers), table=rows)


@pytest.mark.parametrize(
    ("covers", "cause"), [(("age",), "does not cover"), (("age", "pay", "zip"), "past the limit")]
)
def test_a_plug_in_that_publishes_the_raw_rows_does_not_win(covers, cause, monkeypatch):
    class Copy(Method):
        command, options = "copy", TaskOptions

        def build(self, options, data):
            return Copying(covers)

    monkeypatch.setattr(registry, "plug_ins", lambda: ["copy"])
    monkeypatch.setattr(registry, "method", lambda command: Copy())
    with pytest.raises(anonopt.RequirementError, match=cause):
        anonopt.compare(people(), "age,pay,zip", methods="copy", max_membership=0.6, jobs=1)


def entered(**options):
    return contenders(CompareOptions.parse({"qi": "age", "target": "rich", **options}))


def test_a_stated_k_or_epsilon_bounds_the_ladders_and_rules_other_methods_out():
    fitting, unfit = entered(k=12, sensitive="job", l_diversity=2)
    assert {"synthesize", "project"} <= unfit.keys()
    assert {min(rung["k"] for rung in own.rungs) for own in fitting} == {12}
    (only,), _ = entered(epsilon=0.7)
    assert max(rung["epsilon"] for rung in only.rungs) == 0.7
    assert {"local", "synthesize"} <= {own.name for own in entered(k=12, epsilon=1)[0]}
    with pytest.raises(anonopt.InputError, match="no method 'locl'"):
        entered(methods="locl")


def test_the_columns_go_to_the_roles_that_a_method_has():
    options = CompareOptions.parse({"qi": "a,b", "sensitive": "s", "target": "y", "l_diversity": 2})
    projection = job_of("project", {}, options).options
    assert (projection.private, projection.keep) == (("s",), ("a", "b"))
    assert job_of("synthesize", {"epsilon": 1}, options).options.keep == ("a", "b", "s")
    assert job_of("anonymize", {}, options).options.l_diversity == 2


def test_a_person_s_rows_stay_on_one_side_and_a_tiny_table_is_refused():
    job = registry.make_job("compare", {"qi": "age", "person": "id"})
    bench = Bench(job.options, job.load(people().assign(id=[*range(200)] * 2)), None)
    (heat, judges), (final, last) = bench.split(False), bench.split(True)
    assert not set(final % 200) & set(last % 200) and not set(heat % 200) & set(judges % 200)
    assert sorted([*heat, *judges]) == sorted(final)
    with pytest.raises(anonopt.InputError, match="at least 100 people"):
        anonopt.compare(people(60), "age")


def test_the_attacker_reads_a_quasi_identifier_off_a_kept_column():
    rng = np.random.default_rng(0)
    clinics = pd.Series(rng.integers(60, size=600))
    table = pd.DataFrame(
        {"county": (clinics // 3).map("k{}".format), "clinic": clinics.map("c{}x".format)}
    ).assign(age=rng.integers(20, 80, 600))
    assert (table.groupby("clinic")["county"].nunique() == 1).all()
    options = {"keep": ["clinic"], "methods": ["levels"], "evaluations": 1, "jobs": 1}
    found = anonopt.compare(table, ["age", "county"], **options)
    assert "the county shown by clinic" in found._stored.points[0].attacks["known"]


def test_the_attacker_narrows_the_labels_that_a_kept_record_number_links():
    rng, count = np.random.default_rng(0), 800
    homes = "x" + pd.DataFrame(rng.integers(28, size=(count, 2)), columns=["town", "job"]).astype(
        str
    )
    table = homes.loc[homes.index.repeat(8)].reset_index(names="id").astype(str)
    table["ward"] = rng.choice(list("abcd"), len(table), p=[0.7, 0.1, 0.1, 0.1])
    table["record"] = rng.permutation(count).repeat(8)
    job = {"qi": ["town", "job", "ward"], "person": "id", "keep": ["record"], "k": 3, "jobs": 1}
    compared = registry.make_job("compare", {**job, "methods": ["cells"]})
    bench, (cells,) = (
        Bench(compared.options, compared.load(table), None),
        contenders(compared.options)[0],
    )
    trial = bench.run(cells, {"recoding": "cells", "k": 3, "evaluations": 5}, True)

    inside, outside = (table.iloc[rows] for rows in bench.split(True))
    released = anonopt.anonymize(inside, **job, recoding="cells", evaluations=5).table.astype(str)
    shown = released.mask(released == "*").groupby("record")[["town", "job"]].first().value_counts()
    members, others = (
        shown.reindex(pd.MultiIndex.from_frame(own[["town", "job"]][::8])).fillna(0)
        for own in (inside, outside)
    )
    counted = mannwhitneyu(members, others).statistic / len(members) / len(others)
    assert counted > 0.65
    assert trial.membership_auc > counted - 0.04
