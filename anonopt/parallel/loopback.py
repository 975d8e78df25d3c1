"""The cluster of `--scheduler local`: a scheduler in this process, and workers beside it.

The workers are plain `dask worker` processes. LocalCluster's own would change the host's
environment, run its main script again, and die of the Ctrl-C that should only end the search.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep

import dask
from distributed import Client, LocalCluster, Security

from anonopt.parallel.faults import FaultError
from anonopt.parallel.thread_limits import default_jobs

HOST = "127.0.0.1"
_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


@contextmanager
def loopback_cluster(workers: int | None) -> Iterator[Client]:
    # Other users of this machine can reach a loopback port too, so it takes a throwaway key.
    security = Security.temporary()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="anonopt-")))
        key = scratch / "key.pem"
        key.write_text(security.tls_worker_key + security.tls_worker_cert, encoding="ascii")
        cluster = stack.enter_context(_scheduler(security, scratch))
        client = stack.enter_context(Client(cluster, set_as_default=False))
        processes = [
            stack.enter_context(_worker(cluster.scheduler_address, key))
            for _ in range(workers or default_jobs())
        ]
        while len(client.nthreads()) < len(processes):
            if any(process.poll() is not None for process in processes):
                raise FaultError("A local Dask worker did not start. Run without --scheduler.")
            sleep(0.05)
        yield client


def _scheduler(security: Security, scratch: Path) -> LocalCluster:
    settings = {"temporary-directory": str(scratch), "distributed.scheduler.http.routes": []}
    with dask.config.set(settings):
        return LocalCluster(
            n_workers=0,
            processes=True,
            host=HOST,
            security=security,
            # Without an address it would serve HTTP on every interface.
            dashboard_address=f"{HOST}:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=False,
        )


@contextmanager
def _worker(scheduler: str, key: Path) -> Iterator[subprocess.Popen[bytes]]:
    """A worker that ends with this block, or by itself once the scheduler is gone."""
    command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", scheduler]
    command += ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]
    command += ["--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--death-timeout", "60"]
    command += ["--tls-ca-file", str(key), "--tls-cert", str(key), "--tls-key", str(key)]
    command += ["--local-directory", str(key.parent)]
    # With this process's path, a worker can import the module of a user's own classifier.
    path = {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)}
    with subprocess.Popen(
        command,
        env=os.environ | _WORKER_ENVIRONMENT | path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
