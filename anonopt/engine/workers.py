"""Score plans on a Dask cluster: the operator is sent once, and each thread gets one batch."""

from __future__ import annotations

import pickle
import threading
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from threadpoolctl import ThreadpoolController

from anonopt.engine.backends import Backend, Work
from anonopt.engine.operator import Operator
from anonopt.errors import InputError
from anonopt.parallel.cluster import gather, worker_slots
from anonopt.parallel.faults import FaultError
from anonopt.parallel.thread_limits import thread_limits

if TYPE_CHECKING:
    from distributed import Client, Future


@contextmanager
def workers(operator: Operator, client: Client) -> Iterator[Backend]:
    parcel = _send(operator, client)
    try:
        with thread_limits(ThreadpoolController()):
            yield _Workers(client, parcel)
    finally:
        parcel.release()


def _send(operator: Operator, client: Client) -> Future:
    """As a task, which the scheduler can run again. Scattered data is lost with its workers."""
    import cloudpickle

    try:
        content = cloudpickle.dumps(operator)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The job cannot be sent to the workers: {error}. Run it without a scheduler."
        ) from None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_Parcel, content, version("anonopt"), key=_key("operator"))


class _Workers:
    task_seconds = 0.5

    def __init__(self, client: Client, parcel: Future) -> None:
        self._client, self._parcel = client, parcel
        self.width = len(worker_slots(client))
        try:
            self.spread(_nothing, range(self.width))  # Before the clock starts, each warms up.
        except (ImportError, RuntimeError) as error:
            if client.status != "running":
                raise
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise FaultError(
                f"The cluster cannot load the job: {reason}. The scheduler and every worker need "
                "anonopt, and the module of any classifier of your own."
            ) from error

    def spread(self, function: Work, tasks: Sequence[Any]) -> list[Any]:
        slots = worker_slots(self._client)
        self.width, count = len(slots), min(len(slots), len(tasks))
        # Left to itself, the scheduler would put every task where the parcel already is.
        futures = [
            self._client.submit(
                _Batch(function, list(tasks[place::count])),
                self._parcel,
                key=_key("plans"),
                workers=[slots[place]],
                allow_other_workers=True,
            )
            for place in range(count)
        ]
        results: list[Any] = [None] * len(tasks)
        try:
            for place, part in enumerate(gather(self._client, futures)):
                results[place::count] = part
        finally:
            # Not left to the garbage collector: the scheduler keeps the parcel while any is held.
            for future in futures:
                future.release()
        return results


class _Parcel:
    """An operator on a worker. It travels between workers as it came, and is opened once."""

    def __init__(self, content: bytes, sender: str) -> None:
        self._content, self._sender = content, sender
        self._lock = threading.Lock()
        self._opened: tuple[Operator, ThreadpoolController] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._content, self._sender)

    def __sizeof__(self) -> int:
        return 2 * len(self._content)

    def open(self) -> tuple[Operator, ThreadpoolController]:
        with self._lock:
            if self._opened is None:
                if (own := version("anonopt")) != self._sender:
                    raise FaultError(
                        f"A worker has anonopt {own}, and this machine has {self._sender}. "
                        "Install the same version on both."
                    )
                operator = pickle.loads(self._content)
                operator.warm_up()
                self._opened = operator, ThreadpoolController()
            return self._opened


class _Batch:
    """An object, because Dask would search lists and tuples of arguments for tasks of its own."""

    def __init__(self, function: Work, tasks: list[Any]) -> None:
        self._function, self._tasks = function, tasks

    def __call__(self, parcel: _Parcel) -> list[Any]:
        operator, libraries = parcel.open()
        with thread_limits(libraries):
            return [self._function(operator, task) for task in self._tasks]


def _key(kind: str) -> str:
    return f"anonopt-{kind}-{uuid.uuid4().hex}"


def _nothing(operator: Operator, task: Any) -> None:
    return
