"""Reach a Dask cluster, or start one on this machine, and wait for its results."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any

from anonopt.errors import AnonoptError, InputError
from anonopt.parallel.faults import FaultError

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 10
#: How long a cluster may be without any worker. Dask itself would wait for ever.
WORKERLESS_SECONDS = 60
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\da-f:]+\]):\d{1,5}", re.IGNORECASE)
# Importing `distributed` gives these loggers levels and handlers.
_LOGGERS = (
    "bokeh",
    "distributed",
    "distributed.client",
    "distributed.gc",
    "tornado",
    "tornado.application",
)


@contextmanager
def connect(scheduler: Any, workers: int | None = None) -> Iterator[Client]:
    """A client for an address, for "local" (with `workers` processes), or the caller's own.

    The caller's own client stays open. A cluster that is lost meanwhile raises FaultError.
    """
    if not find_spec("distributed"):
        raise InputError("A scheduler needs Dask: pip install 'anonopt[dask]'.")
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            stack.enter_context(_dask_logs_silenced())
            client = stack.enter_context(_client_for(scheduler.strip(), workers))
        else:
            client = _checked_client(scheduler)
        stack.enter_context(_losses_explained(client))
        yield client


def gather(client: Client, futures: Sequence[Future]) -> list[Any]:
    """The futures' results. The tasks of a lost worker are run again on those that are left."""
    for future in futures:
        while not _finishes_soon(future):
            worker_slots(client)
    return client.gather(list(futures))


def worker_slots(client: Client) -> list[str]:
    """A worker's address for each of its threads, taking workers in turn. It waits for one."""
    deadline = monotonic() + WORKERLESS_SECONDS
    while not (threads := client.nthreads()):
        if monotonic() > deadline:
            raise FaultError(
                f"The scheduler has had no worker for {WORKERLESS_SECONDS} seconds. "
                "Start one with `dask worker`."
            )
        sleep(0.1)
    turns = sorted((turn, address) for address, count in threads.items() for turn in range(count))
    return [address for _, address in turns]


def _finishes_soon(future: Future) -> bool:
    try:
        if not future.done():
            future.exception(timeout=2)
    except TimeoutError:
        return False
    return True


@contextmanager
def _client_for(address: str, workers: int | None) -> Iterator[Client]:
    from distributed import Client

    from anonopt.parallel.loopback import loopback_cluster

    if address.lower() == "local":
        with loopback_cluster(workers) as client:
            yield client
        return
    if not _ADDRESS.fullmatch(address):
        raise InputError(
            f"The scheduler is {address!r}, but should be 'local' or an address such as "
            "tls://host:8786."
        )
    try:
        client = Client(address.lower(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise FaultError(
            f"Cannot reach the scheduler at {address}: {str(error).rstrip('.')}. Check that "
            "`dask scheduler` is running there and, for tls://, that Dask has your certificates."
        ) from error
    with client:
        yield client


def _checked_client(scheduler: Any) -> Client:
    with _dask_logs_silenced():
        from distributed import Client

    if not isinstance(scheduler, Client) or scheduler.asynchronous:
        raise InputError(
            "The scheduler should be an address, 'local' or a synchronous distributed.Client, "
            f"not {type(scheduler).__name__}."
        )
    if scheduler.status != "running":
        raise InputError("The distributed.Client that was given as the scheduler is closed.")
    return scheduler


@contextmanager
def _losses_explained(client: Client) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker as error:
        raise FaultError(
            "Worker after worker died on the same task. They may be short of memory."
        ) from error
    except Exception as error:
        # A client without its scheduler fails in many ways, AttributeError among them.
        is_lost = isinstance(error, CancelledError | CommClosedError)
        if isinstance(error, AnonoptError) or not (is_lost or client.status != "running"):
            raise
        raise FaultError("The connection to the scheduler was lost.") from error


@contextmanager
def _dask_logs_silenced() -> Iterator[None]:
    """Dask logs tracebacks for what reaches the user as one sentence anyway."""
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    saved = [(logger.level, logger.handlers[:], logger.propagate) for logger in loggers]
    import distributed  # noqa: F401

    for logger in loggers:
        logger.handlers, logger.propagate = [logging.NullHandler()], False
    try:
        yield
    finally:
        for logger, (level, handlers, propagate) in zip(loggers, saved, strict=True):
            logger.setLevel(level)
            logger.handlers, logger.propagate = handlers, propagate
