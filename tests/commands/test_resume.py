"""`anonopt resume` finishes a run wherever it was killed, or refuses and says why."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import anonopt
from anonopt.operators.network import sum_operator
from anonopt.runs.result import Result
from tests.paths import SAMPLES
from tests.toys import QI, Fragile, anonymizing, command, contents, people

SUM = ["--column", "pay", "--users", 40, "--bounds", "0,100", "--epsilon", 1, "--delta", 1e-6]


def moments(words, run, monkeypatch):
    """Copies of the run folder as a kill would leave it, at each flush of a file or folder."""
    copies, real = [], os.fsync

    def sync(handle):
        if run.exists():
            copies.append(shutil.copytree(run, run.with_name(f"killed-{len(copies)}")))
        real(handle)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert command(*words) == 0
    return list({frozenset(contents(copy)): copy for copy in copies}.values())


@pytest.fixture
def stop_at_publishing(monkeypatch):
    def run(*words):
        with monkeypatch.context() as patch:
            patch.setattr(Result, "_write", lambda *_: os.close(-1))
            assert command(*words) == 2

    return run


def test_a_generalization_resumes_from_any_moment(people_file, unbroken, monkeypatch):
    run = people_file.with_name("run")
    killed = moments(anonymizing(people_file, run), run, monkeypatch)
    assert len(killed) >= 6
    for folder in killed:
        assert contents(folder / "release") in ({}, unbroken)
        assert command("resume", folder, "--quiet") == 0
        assert contents(folder / "release") == unbroken
        assert contents(folder).keys() == contents(run).keys()
    assert not (run / "checkpoint").exists()


def test_a_kill_while_claiming_an_empty_folder_is_harmless(people_file, unbroken, monkeypatch):
    run = people_file.with_name("run")
    run.mkdir()
    killed = moments(anonymizing(people_file, run), run, monkeypatch)
    early = [folder for folder in killed if not (folder / "job.toml").exists()]
    assert early
    for folder in early:
        assert command(*anonymizing(people_file, folder)) == 0
        assert contents(folder).keys() == contents(run).keys()
        assert contents(folder / "release") == unbroken


def test_noise_is_never_drawn_twice(people_file, monkeypatch, capsys):
    run, draws, real = people_file.with_name("run"), [], sum_operator.SumOperator.release

    def release(self, plan):
        draws.append(shutil.copytree(run, run.with_name(f"drawing-{len(draws)}")))
        return real(self, plan)

    monkeypatch.setattr(sum_operator.SumOperator, "release", release)
    words = ["network", "sum", people_file, *SUM, "--evaluations", 20, "--out", run]
    killed, endings = moments(words, run, monkeypatch), set()
    for folder in [draws[0], *killed]:
        has_drawn = folder == draws[0] or any(folder.glob("*/estimate.json"))
        before, was_released = len(draws), (folder / "release").exists()
        status = command("resume", folder, "--quiet")
        assert len(draws) - before <= (not has_drawn)
        assert (status == 2) == ("privacy noise" in capsys.readouterr().err)
        assert (status == 0) == (folder / "release" / "estimate.json").exists()
        endings.add((has_drawn, was_released, status))
    assert endings >= {(False, False, 0), (True, False, 2), (True, True, 0)}


@pytest.mark.parametrize("job", ["network", "project"])
def test_a_fault_after_the_noise_is_final(job, people_file, stop_at_publishing, capsys):
    run, public = people_file.with_name("run"), people_file.with_name("public.csv")
    people(300).to_csv(public, index=False)
    words = ["network", "sum", people_file, *SUM]
    if job == "project":
        words = ["project", people_file, "--private", "age", "--target", "rich", *SUM[-4:]]
        words += ["--keep", "pay,hours", "--public", public]
    stop_at_publishing(*words, "--evaluations", 20, "--out", run)
    assert "cannot be resumed" in capsys.readouterr().err
    assert command("resume", run) == 2
    assert "privacy noise" in capsys.readouterr().err
    assert sorted(path.name for path in run.iterdir()) == ["checkpoint", "job.toml"]


def test_a_really_killed_run_resumes_and_a_live_one_is_refused(people_file, capsys):
    run = people_file.with_name("run")
    options = ["--evaluations", 6000]
    words = map(str, anonymizing(people_file, run, *options))
    with subprocess.Popen([sys.executable, "-m", "anonopt", *words]) as process:
        try:
            while not (run / "checkpoint" / "search-0.npz").exists():
                assert process.poll() is None
                time.sleep(0.005)
            process.send_signal(signal.SIGSTOP)
            assert command("resume", run) == 2
            assert "still running" in capsys.readouterr().err
            assert command(*anonymizing(people_file, run)) == 2
            assert "already in use" in capsys.readouterr().err
        finally:
            process.kill()
    assert not (run / "release").exists()
    assert {path.stat().st_mode & 0o077 for path in run.rglob("*")} == {0}
    assert command("resume", run, "--jobs", 1) == 0
    assert command(*anonymizing(people_file, run.with_name("whole"), *options)) == 0
    assert contents(run / "release") == contents(run.with_name("whole") / "release")


@pytest.mark.parametrize(
    "changed", ["people.csv", "trees/job.csv", "run/job.toml", "trees/age.csv"]
)
def test_changed_input_is_refused(changed, people_file, stop_at_publishing, capsys):
    home = people_file.parent
    (home / "trees").mkdir()
    jobs = "cook;hands;*\nsmith;hands;*\nnurse;care;*\ntutor;care;*\npilot;air;*\n"
    (home / "trees" / "job.csv").write_text(jobs)
    stop_at_publishing(*anonymizing(people_file, home / "run", "--hierarchies", home / "trees"))
    with (home / changed).open("a") as file:
        file.write("\n")
    before = contents(home)
    assert command("resume", home / "run") == 2
    assert f"{home / changed} has changed" in capsys.readouterr().err
    assert contents(home) == before


def test_a_changed_public_table_is_refused(people_file, monkeypatch, capsys):
    run, public = people_file.with_name("run"), people_file.with_name("public.csv")
    people(300).to_csv(public, index=False)
    words = ["network", "sum", people_file, *SUM, "--public", public, "--evaluations", 20]
    first = moments([*words, "--out", run], run, monkeypatch)[0]
    people(301).to_csv(public, index=False)
    assert command("resume", first) == 2
    assert f"{public} has changed" in capsys.readouterr().err


def test_a_moved_table_can_be_named(people_file, unbroken, stop_at_publishing, capsys):
    run = people_file.with_name("run")
    stop_at_publishing(*anonymizing(people_file, run))
    (run / "notes.txt").write_text("mine")
    moved = people_file.rename(people_file.with_name("moved.csv"))
    assert command("resume", run) == 2
    assert "--table" in capsys.readouterr().err
    assert command("resume", run, "--table", moved) == 0
    assert contents(run / "release") == unbroken
    assert (run / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("search", ["exact", "front"])
def test_other_kinds_of_search_resume(search, people_file, monkeypatch):
    run = people_file.with_name("run")
    words = anonymizing(people_file, run, "--recoding", "levels", "--search", "exact")
    if search == "front":
        words = ["front", *anonymizing(people_file, run, "-k", "2..6")[1:]]
    killed = moments(words, run, monkeypatch)
    folder = [copy for copy in killed if not (copy / "plan.json").exists()][-2]
    assert command("resume", folder, "--quiet") == 0
    name = "front.json" if search == "front" else "release/table.csv"
    assert contents(folder)[name] == contents(run)[name]


def test_a_run_from_python_survives_a_classifier_that_raises(tmp_path):
    frame, run, flag = people(), tmp_path / "run", tmp_path / "flag"
    options = {"target": "rich", "classifier": Fragile(str(flag)), "evaluations": 200}
    flag.touch()
    with pytest.raises(anonopt.InputError, match=r"(?s)no licence.*anonopt resume"):
        anonopt.anonymize(frame, QI, **options, out=run)
    flag.unlink()
    with pytest.raises(anonopt.InputError, match="classifier came from Python"):
        anonopt.resume(run, frame)
    again = {"classifier": options["classifier"]}
    with pytest.raises(anonopt.InputError, match="started on a DataFrame"):
        anonopt.resume(run, **again)
    with pytest.raises(anonopt.InputError, match="has changed"):
        anonopt.resume(run, frame.assign(age=frame.age[::-1].to_numpy()), **again)
    with pytest.raises(anonopt.InputError, match="keeps its options"):
        anonopt.resume(run, frame, k=2, **again)
    result = anonopt.resume(run, frame, **again)
    assert result.table.equals(anonopt.anonymize(frame, QI, **options).table)
    assert (run / "release" / "table.csv").exists()
    assert anonopt.resume(run) is None


def test_a_folder_that_is_no_run_is_refused(tmp_path, capsys):
    assert command("resume", tmp_path / "nothing") == 2
    assert "not a run folder" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_the_first_checkpoint_format_still_resumes(tmp_path):
    sample = SAMPLES / "checkpoint-1"
    run = shutil.copytree(sample, tmp_path / "sample") / "run"
    with np.load(run / "checkpoint" / "search-0.npz") as saved:
        spent, seconds = saved["spent"].item(), saved["history"][:, 1].tolist()
    assert 0 < spent < 600
    assert command("resume", run, "--quiet") == 0
    assert command("audit", run / "release" / "table.csv", "--qi", QI, "-k", 5) == 0
    search = json.loads((run / "result.json").read_text())["search"]
    assert spent < search["evaluations"] <= 600
    # A search that began again would have timings of its own.
    assert seconds == [step["seconds"] for step in search["history"]][: len(seconds)] != []


def test_a_polite_kill_removes_the_spill_and_keeps_the_checkpoint(people_file):
    run, spills = people_file.with_name("run"), people_file.with_name("spills")
    spills.mkdir()
    words = map(str, anonymizing(people_file, run, "--stream", "--evaluations", 10**7))
    environment = os.environ | {"TMPDIR": str(spills)}
    with subprocess.Popen([sys.executable, "-m", "anonopt", *words], env=environment) as process:
        try:
            while not (run / "checkpoint" / "search-0.npz").exists():
                assert process.poll() is None
                time.sleep(0.005)
            assert any(spills.iterdir())
        finally:
            process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not any(spills.iterdir())
    assert sorted(path.name for path in run.iterdir()) == ["checkpoint", "job.toml"]


def test_a_change_in_a_linked_partition_is_refused(tmp_path, stop_at_publishing, capsys):
    table, elsewhere, run = tmp_path / "table", tmp_path / "elsewhere", tmp_path / "run"
    for folder in (table, elsewhere):
        folder.mkdir()
    people(300).to_parquet(elsewhere / "a.parquet")
    (table / "year=2020").symlink_to(elsewhere)
    stop_at_publishing(*anonymizing(table, run))
    people(400).to_parquet(elsewhere / "a.parquet")
    assert command("resume", run) == 2
    assert "changed" in capsys.readouterr().err
