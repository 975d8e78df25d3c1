"""Each fault ends in the right release or a clear message, and harms nothing else."""

import errno
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import anonopt
from anonopt.commands.registry import make_job
from anonopt.engine.scoring import Scorer
from anonopt.operators.generalization.base import Generalization
from anonopt.runs import ownership
from anonopt.runs.folder import RunFolder
from anonopt.runs.job import Job
from anonopt.runs.result import Result
from tests.toys import QI, anonymizing, command, contents, failing_sync, people

FULL = OSError(errno.ENOSPC, "No space left on device")


def test_a_disk_that_fills_at_any_write(people_file, unbroken, monkeypatch, capsys):
    table, endings = people_file.read_bytes(), set()
    for number in range(1, 100):
        run = people_file.with_name(f"run-{number}")
        with monkeypatch.context() as patch:
            failing_sync(patch, number, OSError(*FULL.args))
            if (status := command(*anonymizing(people_file, run))) == 0:
                break
        message = capsys.readouterr().err
        assert (status, "No space left" in message) == (2, True)
        assert run.exists() == ("anonopt resume" in message)
        endings.add(run.exists())
        if run.exists():
            assert sorted(path.name for path in run.iterdir()) == ["checkpoint", "job.toml"]
            kept = run
    assert endings == {False, True}
    assert command("resume", kept) == 0
    assert contents(kept / "release") == unbroken
    assert people_file.read_bytes() == table
    assert not list(people_file.parent.glob(".*"))


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
def test_a_write_that_the_system_cuts_short(form, people_file, monkeypatch, capsys):
    resource = pytest.importorskip("resource")
    limits, real = resource.getrlimit(resource.RLIMIT_FSIZE), Result._write

    def publish(self, folder):
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
        try:
            real(self, folder)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(Result, "_write", publish)
    run = people_file.with_name("run")
    assert command(*anonymizing(people_file, run, "--format", form)) == 2
    message = capsys.readouterr().err
    assert "File too large" in message
    assert "anonopt resume" in message
    assert not (run / "release").exists()


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (MemoryError(), 2, "Out of memory"),
        (KeyboardInterrupt(), 130, "Interrupted"),
        (ZeroDivisionError("\x1b[2J"), 3, "ZeroDivisionError: \\x1b[2J"),
    ],
)
def test_a_fault_after_the_search_says_how_to_resume(
    error, status, words, people_file, unbroken, monkeypatch, capsys
):
    def release(self, plan):
        raise error

    run = people_file.with_name("my run")
    with monkeypatch.context() as patch:
        patch.setattr(Generalization, "release", release)
        assert command(*anonymizing(people_file, run)) == status
    message = capsys.readouterr().err
    assert words in message
    assert f"anonopt resume '{run}'" in message
    monkeypatch.setattr(Scorer, "evaluate", None)  # The search is not done again.
    assert command("resume", run) == 0
    assert contents(run / "release") == unbroken


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--sensitive", "nope"], 2),
        (["--search", "exact"], 2),
        (["--scheduler", "nonsense"], 2),
        (["-k", 1000], 1),
        (["--max-level", "age=0,zip=0", "--recoding", "levels"], 1),
    ],
)
def test_bad_input_and_unmeetable_requirements_leave_nothing(flags, status, people_file):
    home = people_file.parent
    (home / "empty").mkdir()
    for out in (home / "new" / "run", home / "empty"):
        assert command(*anonymizing(people_file, out, *flags)) == status
        assert sorted(path.name for path in home.rglob("*")) == ["empty", "people.csv"]


def test_a_release_that_fails_its_verifier_on_disk_is_not_published(tmp_path):
    result = anonopt.anonymize(people(), QI, evaluations=100)
    result._release = replace(result._release, table=result._release.table.iloc[:3])
    with pytest.raises(anonopt.VerificationError):
        result.save(tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("out", ["earlier", "people.csv", "people.csv/run"])
def test_a_folder_that_cannot_be_had_is_refused_before_reading(
    out, people_file, monkeypatch, capsys
):
    home = people_file.parent
    (home / "earlier" / "checkpoint").mkdir(parents=True)
    (home / "earlier" / "checkpoint" / "weights.bin").write_text("someone's work")
    before = contents(home)
    monkeypatch.setattr(Job, "load", None)
    assert command(*anonymizing(people_file, home / out)) == 2
    assert str(home / out) in capsys.readouterr().err
    assert contents(home) == before


def test_a_run_folder_stays_out_of_its_data_set(tmp_path, capsys):
    people().to_parquet(tmp_path / "set.parquet", partition_cols=["job"])
    assert command(*anonymizing(tmp_path / "set.parquet", tmp_path / "set.parquet" / "run")) == 2
    assert "part of the data set" in capsys.readouterr().err


@pytest.mark.parametrize("exists", [False, True])
def test_of_two_runs_that_reach_for_one_folder_one_gets_it(exists, tmp_path, monkeypatch):
    run, meeting, real = tmp_path / "run", threading.Barrier(2, timeout=30), ownership.locked
    if exists:
        run.mkdir()
    monkeypatch.setattr(ownership, "locked", lambda *given: (meeting.wait(), real(*given))[1])

    def claim(k):
        try:
            with RunFolder.create(run, make_job("anonymize", {"qi": QI, "k": k})) as folder:
                folder.write("plan.json", f"k = {k}")
        except anonopt.InputError as error:
            assert "already in use" in str(error)
            return None
        return k

    with ThreadPoolExecutor(2) as pool:
        (winner,) = filter(None, pool.map(claim, [3, 4]))
    assert [f"k = {winner}" in text.decode() for text in contents(run).values()] == [True, True]
    assert list(tmp_path.iterdir()) == [run]


def test_only_the_release_is_open_to_others(people_file):
    run, mask = people_file.with_name("run"), os.umask(0o022)
    try:
        assert command(*anonymizing(people_file, run, "--keep-order")) == 0
    finally:
        os.umask(mask)
    shared = {path for path in run.rglob("*") if path.stat().st_mode & 0o077}
    assert shared == {run / "release", *(run / "release").iterdir()}
    assert sorted(contents(run / "release")) == ["datapackage.json", "datasheet.md", "table.csv"]


def test_a_reader_that_has_left_does_not_fail_the_run(people_file, unbroken):
    run = people_file.with_name("run")
    words = [str(word) for word in anonymizing(people_file, run) if word != "--quiet"]
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        ended = subprocess.run(
            [sys.executable, "-m", "anonopt", *words], stdout=pipe, stderr=subprocess.PIPE
        )
    assert ended.returncode == 0
    assert all(line.startswith(b"Warning") for line in ended.stderr.splitlines())
    assert contents(run / "release") == unbroken
