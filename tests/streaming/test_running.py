"""When a table is streamed, what is on disk meanwhile, and who does the work."""

import errno
import gc
import stat

import duckdb
import pandas as pd
import pytest
from typer.testing import CliRunner

import anonopt
from anonopt.commands.registry import make_job
from anonopt.errors import InputError, RequirementError
from anonopt.parallel import workers
from anonopt.parallel.cluster import connect
from anonopt.parallel.faults import FaultError
from anonopt.streaming import reading, sorting, spill, spool, stream
from tests.streaming.registry import QI, anonymized, files_of, is_streamed, registry, saved

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")


def job(**options):
    return make_job("anonymize", {"qi": QI} | options)


def partitioned(folder):
    registry(900).to_parquet(folder / "registry", partition_cols=["days"], index=False)
    return folder / "registry"


def test_large_files_and_folders_are_streamed_by_themselves(tmp_path, monkeypatch):
    text, typed = saved(registry(), tmp_path), tmp_path / "registry.parquet"
    registry().to_parquet(typed)
    assert is_streamed(job(), partitioned(tmp_path))
    assert not is_streamed(job(), text) and not is_streamed(job(), typed)
    monkeypatch.setattr(reading, "LARGE_BYTES", text.stat().st_size)
    monkeypatch.setattr(reading, "LARGE_CELLS", registry().size)
    assert is_streamed(job(), text) and is_streamed(job(), typed)
    assert not is_streamed(job(stream=False), text)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"recoding": "local"}, "local"),
        ({"means": "age"}, "means"),
        ({"project": "days"}, "projected"),
        ({"format": "xlsx"}, "Excel"),
    ],
)
def test_what_cannot_stream_is_read_whole_or_refused(tmp_path, monkeypatch, options, reason):
    monkeypatch.setattr(reading, "LARGE_BYTES", 1)
    path = saved(registry(), tmp_path)
    assert not is_streamed(job(**options), path)
    with pytest.raises(InputError, match=f"cannot be streamed: .*{reason}"):
        job(stream=True, **options).load(path)


def test_a_frame_cannot_be_streamed():
    with pytest.raises(InputError, match="Only a file or a folder"):
        anonymized(registry(), stream=True)


def test_the_switch(tmp_path):
    from anonopt.cli import build_app

    path, words = saved(registry(), tmp_path), ["--qi", "age", "--out", str(tmp_path / "run")]
    words += ["--stream", "--evaluations", "9"]
    done = CliRunner().invoke(build_app(), ["anonymize", str(path), *words])
    assert "Verified: 5-anonymous" in done.output
    assert "stream = true" in (tmp_path / "run" / "job.toml").read_text()
    assert pd.read_csv(tmp_path / "run" / "release" / "table.csv").value_counts().min() >= 5


def test_carried_columns_are_not_in_the_search(tmp_path):
    own, frame = job(stream=True, keep_rest=True), registry()
    problem = own.operator(saved(frame, tmp_path)).problem
    assert sorted(problem.weight) == sorted(frame.value_counts(QI))
    assert problem.frame.drop(columns=QI).memory_usage(index=False, deep=True).sum() == 0
    assert not any(len(problem.features[name].codes) for name in frame if name not in QI)


def test_spill_files_are_private_and_go_with_the_result(tmp_path, spills, monkeypatch):
    modes, verify = {}, stream.verify_file

    def watching(*given):
        modes.update({file: stat.S_IMODE(file.stat().st_mode) for file in spills.rglob("*")})
        verify(*given)

    monkeypatch.setattr(stream, "verify_file", watching)
    result = anonymized(saved(registry(), tmp_path), stream=True, keep_rest=True)
    assert any(file.suffix == ".arrow" for file in modes)
    assert all(mode == (0o600 if file.suffix else 0o700) for file, mode in modes.items())
    assert [file.name for file in spills.glob("*/*")] == ["table.csv"]
    del result
    gc.collect()
    assert not any(spills.iterdir())


@pytest.mark.parametrize("out", [None, "run"])
def test_an_unmeetable_requirement_leaves_nothing(tmp_path, spills, out):
    with pytest.raises(RequirementError) as _kept_traceback:
        anonymized(saved(registry(), tmp_path), stream=True, k=401, out=out and tmp_path / out)
    assert not any(spills.iterdir())


@pytest.mark.parametrize("module", [spool, sorting])
def test_a_full_disk(tmp_path, spills, monkeypatch, module):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(module, "create", full)
    with pytest.raises(FaultError, match=r"No space left.*TMPDIR"):
        anonymized(saved(registry(), tmp_path), stream=True, out=tmp_path / "run")
    assert not any(spills.iterdir())
    assert not (tmp_path / "run" / "release").exists()


def test_the_folder_of_a_killed_run_is_removed_and_that_of_a_live_one_is_not(spills):
    live, dead, other = spill.Spill(), spills / f"{spill.PREFIX}dead", spills / "other"
    for folder in (live.path, dead, other):
        folder.mkdir(exist_ok=True)
        (folder / "rows").touch()
    new = spill.Spill()
    assert set(spills.iterdir()) == {live.path, new.path, other}


def test_the_engine_stays_in_its_folder(tmp_path, spills):
    with spill.engine(spills, 1) as engine:
        engine.execute(f"COPY (SELECT 1) TO '{spills / 'inside.csv'}'")
        with pytest.raises(duckdb.PermissionException):
            engine.execute(f"COPY (SELECT 1) TO '{tmp_path / 'outside.csv'}'")
        query = "SELECT name, value FROM duckdb_settings()"
        settings = dict(engine.execute(query).fetchall())
    for name in ("autoinstall_known_extensions", "autoload_known_extensions"):
        assert settings[name] == "false"
    assert settings["temp_directory"].startswith(str(spills))


def test_ranges_join_into_the_sorted_table(tmp_path, monkeypatch):
    path, options = saved(registry(), tmp_path), {"stream": True, "keep_rest": True}
    whole = files_of(anonymized(path, **options), tmp_path / "whole")
    monkeypatch.setattr(workers, "Workers", lambda jobs, made=workers.Workers: made(None, 7, jobs))
    assert files_of(anonymized(path, **options), tmp_path / "ranges") == whole


@pytest.fixture(scope="module")
def client():
    with connect("local", 2) as client:
        yield client


def test_a_data_set_is_reduced_and_written_on_the_workers(tmp_path, spills, client, monkeypatch):
    path, options = partitioned(tmp_path), {"keep": "fee,note,days", "keep_order": True}
    expected = files_of(anonymized(path, stream=False, **options), tmp_path / "memory")
    tasks, submit = [], client.submit

    def noting(task, *given, **named):
        tasks.append(getattr(getattr(task, "func", task), "__name__", ""))
        return submit(task, *given, **named)

    monkeypatch.setattr(client, "submit", noting)
    result = anonymized(path, scheduler=client, **options)
    assert files_of(result, tmp_path / "workers") == expected
    counts = [tasks.count(name) for name in ("_spool_piece", "_count", "_stage", "_write_range")]
    assert counts == [5, 5, 5, 2]


def test_workers_that_cannot_see_the_files_only_search(tmp_path, client, monkeypatch):
    monkeypatch.setattr(client, "run", lambda *given: {"one": True, "other": False})
    data = job(scheduler=client).load(partitioned(tmp_path))
    assert data.merging and "read and written on this machine" in data.notes[-1]


def test_a_streamed_run_resumes(tmp_path, monkeypatch):
    path, options = saved(registry(), tmp_path), {"stream": True, "keep": "note"}
    expected = files_of(anonymized(path, **options), tmp_path / "unbroken")

    def interrupted(*given):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stream, "write_sorted", interrupted)
        anonymized(path, out=tmp_path / "run", **options)
    anonopt.resume(tmp_path / "run")
    assert (tmp_path / "run/release/table.csv").read_bytes() == expected["release/table.csv"]


def test_private_rows_go_nowhere_else_if_tmpdir_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "not-mounted"))
    with pytest.raises(FaultError, match="not-mounted"):
        anonymized(saved(registry(), tmp_path), stream=True)
