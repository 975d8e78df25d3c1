"""The example plug-in, installed by pip, has all that a built-in operator has."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import anonopt
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result
from tests.paths import ROOT
from tests.toys import command, people

pytestmark = [pytest.mark.usefixtures("example_installed"), pytest.mark.xdist_group("example")]
OPTIONS = ["--qi", "age,pay", "--keep", "rich", "--epsilon", 8, "--evaluations", 24, "--jobs", 1]


def stored(run, name="result.json"):
    return json.loads((run / name).read_text())


@pytest.fixture
def run(people_file):
    assert command("smudge", people_file, *OPTIONS, "--out", people_file.with_name("run")) == 0
    return people_file.with_name("run")


def test_nothing_in_anonopt_names_it():
    assert not [file for file in (ROOT / "anonopt").rglob("*.py") if "smudge" in file.read_text()]


def test_it_is_a_command(example_site, people_file):
    path = os.pathsep.join([str(example_site), str(ROOT)])
    words = ["smudge", people_file, *OPTIONS, "--target", "rich", "--out", "run"]
    done = subprocess.run(
        [sys.executable, "-m", "anonopt", *map(str, words)],
        cwd=people_file.parent,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Verified" in done.stdout and "Held-out accuracy" in done.stdout
    run = people_file.with_name("run")
    table, grid = pd.read_csv(run / "release/table.csv"), stored(run, "plan.json")["grids"]["pay"]
    assert list(table) == ["age", "pay", "rich"] and len(table) == 400
    assert ((table["pay"] - grid["low"]) / grid["step"]).isin(range(grid["steps"] + 1)).all()
    found = stored(run)["measures"]["prediction"]
    assert found["majority"] + 0.15 < found["release"]["accuracy"]


def test_help_lists_it_and_bad_input_is_refused(people_file, capsys):
    assert command("--help") == 0 and "Round columns of numbers" in capsys.readouterr().out
    out = ["--out", people_file.with_name("run")]
    assert command("smudge", people_file, "--qi", "job", "--epsilon", 1, *out) == 2
    assert command("smudge", people_file, "--qi", "age", "--epsilon", 0, *out) == 2
    assert command("smudge", people_file, *OPTIONS, "--objective", "accuracy", *out) == 2
    assert "needs a target" in capsys.readouterr().err and not out[1].exists()


def test_its_job_file_reads_back_to_the_same_plan_and_new_noise(run):
    again = run.with_name("again")
    assert command("smudge", run / "job.toml", "--out", again) == 0
    assert stored(again, "plan.json") == stored(run, "plan.json")
    assert (again / "release/table.csv").read_text() != (run / "release/table.csv").read_text()


def test_tuning_on_private_rows_is_said_to_be_unpaid_and_apply_repeats_that(run):
    new, applied = run.with_name("new.csv"), run.with_name("applied")
    people(90).rename(columns=str.upper).to_csv(new, index=False)
    assert command("apply", run, new, "--out", applied) == 0
    assert stored(applied, "plan.json") == stored(run, "plan.json")
    assert len(pd.read_csv(applied / "release/table.csv")) == 90
    for folder in (run, applied):
        assert stored(folder)["guarantee"]["kind"] == "none"
        assert "was not paid for" in (folder / "release/datasheet.md").read_text()


def test_apply_keeps_any_other_word_that_a_choice_was_unpaid(tmp_path, monkeypatch):
    from anonopt_smudge import Smudge

    everyone = people(600)
    everyone[:300].to_csv(table := tmp_path / "table.csv", index=False)
    everyone[300:].to_csv(public := tmp_path / "public.csv", index=False)
    options = {"qi": "age", "epsilon": 8, "evaluations": 2, "jobs": 1, "public": public}
    picked = call(Smudge(), table, options | {"chosen_on_private": True})
    assert anonopt.apply(picked, table).guarantee.kind == "none"
    paid, honest = call(Smudge(), table, options), Smudge.apply
    assert anonopt.apply(paid, table).guarantee.kind == "differential"
    monkeypatch.setattr(Smudge, "apply", lambda *own: replace(honest(*own), unpaid="It looked"))
    assert anonopt.apply(paid, table).guarantee.kind == "none"


def test_with_a_public_table_the_plan_does_not_depend_on_the_private_rows(tmp_path, capsys):
    everyone, plans = people(900), []
    everyone[600:].to_csv(public := tmp_path / "public.csv", index=False)
    for name, rows in {"a": everyone[:300], "b": everyone[300:500].assign(pay=77)}.items():
        rows.to_csv(table := tmp_path / f"{name}.csv", index=False)
        assert command("smudge", table, *OPTIONS, "--public", public, "--out", tmp_path / name) == 0
        guarantee = stored(tmp_path / name)["guarantee"]
        assert guarantee["kind"] == "differential" and guarantee["not_covered"] == ["rich"]
        assert len(pd.read_csv(tmp_path / name / "release/table.csv")) == len(rows)
        plans.append(stored(tmp_path / name, "plan.json"))
    assert plans[0] == plans[1]
    assert command("smudge", public, *OPTIONS, "--public", public, "--out", tmp_path / "c") == 2
    assert "same rows" in capsys.readouterr().err


def test_it_resumes_before_its_noise_and_never_after(run, people_file, monkeypatch, capsys):
    from anonopt_smudge import Smudging

    early, late, calls = run.with_name("early"), run.with_name("late"), []

    def counted(self, genes, fail_at=None):
        calls.append(genes)
        if len(calls) == fail_at:
            os.close(-1)
        return 0.0

    with monkeypatch.context() as patch:
        patch.setattr(Smudging, "violation", lambda self, genes: counted(self, genes, 20))
        # A rehearsal's own search would be counted too.
        patch.setattr("anonopt.runs.rehearsal.with_rehearsal", lambda stage, release: release)
        assert command("smudge", people_file, *OPTIONS, "--out", early) == 2
        assert command("resume", early) == 0
    assert len(calls) < 20 + 24
    assert stored(early, "plan.json") == stored(run, "plan.json")
    with monkeypatch.context() as patch:
        patch.setattr(Result, "_write", lambda *_: os.close(-1))
        assert command("smudge", people_file, *OPTIONS, "--out", late) == 2
    capsys.readouterr()
    assert command("resume", late) == 2
    assert "privacy noise" in capsys.readouterr().err and not (late / "release").exists()
