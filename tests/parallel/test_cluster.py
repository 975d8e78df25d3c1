"""A real `dask scheduler` and `dask worker` processes, all on loopback."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import nullcontext

import pytest

import anonopt
from anonopt.commands.registry import make_job
from anonopt.engine.optimize import optimize
from anonopt.engine.saved import SearchFile
from anonopt.parallel import cluster
from anonopt.parallel.faults import FaultError
from anonopt.runs import pipeline
from tests.paths import ROOT
from tests.toys import (
    QI,
    Bowl,
    Fragile,
    Thorough,
    anonymizing,
    at_call,
    command,
    contents,
    people,
    summary,
)

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, home):
        self.home, self.workers, self.client = home, {}, None
        file = home / "scheduler.json"
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False, timeout=5)

    def _dask(self, *words):
        path = {"PYTHONPATH": str(ROOT), "TMPDIR": str(self.home)}
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *map(str, words), *LOOPBACK],
            env=os.environ | path,
            stderr=subprocess.DEVNULL,
        )

    def grow_to(self, count):
        while len(self.workers) < count:
            worker = self._dask("worker", self.address, "--nthreads", "1", "--no-nanny")
            self.workers[worker.pid] = worker
        self.client.wait_for_workers(count, timeout=120)

    def kill(self, pid):
        worker = self.workers.pop(pid)
        worker.kill()
        worker.wait()

    def kill_one_at_work(self):
        """Freeze the worker that first got the data, until it has been given a task."""
        pids = self.client.run(os.getpid)
        address = next(
            holders[0] for key, holders in self.client.who_has().items() if "operator" in key
        )
        os.kill(pids[address], signal.SIGSTOP)

        def kill_when_busy():
            while not self.client.processing()[address]:
                time.sleep(0.01)
            self.kill(pids[address])

        threading.Thread(target=kill_when_busy, daemon=True).start()

    def close(self):
        self.client.close()
        for process in (*self.workers.values(), self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    started = []
    yield started
    for own in started:
        own.close()


@pytest.fixture
def real(clusters, tmp_path_factory):
    if not clusters or clusters[-1].scheduler.poll() is not None:
        clusters.append(Cluster(tmp_path_factory.mktemp("dask")))
    return clusters[-1]


def released(watch=None, **options):
    job, frame = make_job("anonymize", {"qi": QI, "seed": 2, **options}), people()
    return pipeline.run(job, frame, display=lambda _: nullcontext(watch)).table.to_csv()


@pytest.mark.parametrize(
    "options",
    [
        {"recoding": "levels", "search": "exact"},
        {"recoding": "local", "evaluations": 300},
        {"target": "rich", "classifier": "logistic", "evaluations": 600},
    ],
    ids=["exact", "local", "accuracy"],
)
def test_threads_and_workers_give_one_release(options, real):
    real.grow_to(2)
    alone = released(**options, jobs=1)
    assert released(**options, jobs=2) == alone
    assert released(**options, scheduler=real.address) == alone


def test_projection_and_network_plans_are_the_same_on_workers(real):
    real.grow_to(2)

    def plans(**where):
        options = {"evaluations": 30, **where}
        privacy = {"users": 40, "epsilon": 1, "delta": 1e-6, "public": people(300)}
        projecting = {"keep": "pay,hours", "max_leak": 0.9, "min_cosine": 0.1, **options}
        return (
            anonopt.network_sum(people(), column="pay", **privacy, **options).plan,
            anonopt.project(people(), "age", "rich", **projecting).search["history"][-1]["best"],
        )

    with pytest.warns(anonopt.AnonoptWarning):
        assert plans(scheduler=real.client) == plans(jobs=1)
    assert real.client.status == "running"


def test_the_data_is_sent_once_shared_out_and_dropped(real, monkeypatch):
    real.grow_to(2)
    keys, submit = [], real.client.submit

    def noting(*arguments, key, **options):
        keys.append((key.split("-")[1], *options.get("workers", ())))
        return submit(*arguments, key=key, **options)

    monkeypatch.setattr(real.client, "submit", noting)
    generations = []
    optimize(Bowl(), evaluations=100, scheduler=real.client, watch=generations.append)
    assert keys.count(("operator",)) == 1
    for worker in real.client.nthreads():
        assert abs(keys.count(("plans", worker)) - len(generations)) <= 3
    deadline = time.monotonic() + 30
    while any(real.client.has_what().values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_classifier_that_raises_on_a_worker_keeps_the_search(real, people_file):
    real.grow_to(2)
    options = {"target": "rich", "classifier": Fragile(str(people_file)), "evaluations": 50}
    with pytest.raises(anonopt.InputError, match=r"(?s)no licence.*anonopt resume"):
        anonopt.anonymize(
            people_file, QI, **options, scheduler=real.address, out=people_file.with_name("run")
        )


def test_workers_that_lack_a_module_are_explained(real, tmp_path, monkeypatch):
    real.grow_to(2)
    (tmp_path / "only_here.py").write_text("class Own: pass")
    monkeypatch.syspath_prepend(tmp_path)
    operator = Bowl()
    operator.own = __import__("only_here").Own()
    with pytest.raises(FaultError, match="No module named 'only_here'"):
        optimize(operator, scheduler=real.address)


def test_a_worker_killed_midway_does_not_change_the_release(real):
    real.grow_to(2)
    watch = at_call(3, real.kill_one_at_work)
    assert released(watch, evaluations=1500, scheduler=real.client) == released(evaluations=1500)
    assert len(real.workers) == 1


def test_the_data_outlives_every_worker(real):
    def replace_all():
        for pid in list(real.workers):
            real.kill(pid)
        real.grow_to(1)

    real.grow_to(1)
    watch = at_call(3, replace_all)
    outcome = optimize(Thorough(), evaluations=300, scheduler=real.address, watch=watch)
    assert summary(outcome) == summary(optimize(Thorough(), evaluations=300))


def test_a_lost_scheduler_leaves_a_run_to_resume(real, people_file, unbroken, monkeypatch, capfd):
    real.grow_to(1)
    run, save = people_file.with_name("run"), SearchFile.save
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "CONNECT_SECONDS", 2)
        patch.setattr(SearchFile, "save", lambda *given: (save(*given), real.scheduler.kill()))
        assert command(*anonymizing(people_file, run, "--scheduler", real.address)) == 2
    real.scheduler.wait()
    message = capfd.readouterr().err
    assert "scheduler was lost" in message
    assert f"anonopt resume {run}" in message
    assert command("resume", run, "--scheduler", "none") == 0
    assert contents(run / "release") == unbroken


def test_a_scheduler_that_cannot_be_reached_leaves_nothing(people_file, monkeypatch, capsys):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    run = people_file.with_name("run")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert command(*anonymizing(people_file, run, "--scheduler", address)) == 2
    assert f"Cannot reach the scheduler at {address}" in capsys.readouterr().err
    assert not run.exists()


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(anonopt.InputError, match=r"anonopt\[dask\]"):
        optimize(Bowl(), scheduler="local")


def test_the_local_cluster_is_closed_to_others_and_leaves_its_host_alone(monkeypatch):
    import psutil

    def host():
        loggers = map(logging.getLogger, ("", "distributed", "tornado"))
        settings = [(own.level, own.handlers[:], own.propagate) for own in loggers]
        return dict(os.environ), settings, {child.pid for child in psutil.Process().children()}

    before = host()
    with cluster.connect("Local", 1) as client:
        (worker,) = map(psutil.Process, client.run(os.getpid).values())
        sockets = [*psutil.Process().net_connections(), *worker.net_connections()]
        assert {own.laddr.ip for own in sockets} == {"127.0.0.1"}
        assert client.scheduler.address.startswith("tls://")
        outcome = optimize(Thorough(), evaluations=100, scheduler=client)
        assert summary(outcome) == summary(optimize(Thorough(), evaluations=100))
        worker.kill()
        monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 0.2)
        with pytest.raises(FaultError, match="no worker"):
            optimize(Bowl(), scheduler=client)
    assert host() == before
