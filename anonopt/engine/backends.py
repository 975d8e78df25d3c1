"""Where plans are scored. Results never depend on the back end or on how work is split."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController

from anonopt.engine.operator import Operator
from anonopt.parallel.thread_limits import default_jobs, thread_limits

Work = Callable[[Any, Any], Any]


class Backend(Protocol):
    #: How many tasks run at once. A cluster's changes as workers come and go.
    width: int
    #: How long a task should take: its overhead is then small, and a time budget is still kept.
    task_seconds: float

    def spread(self, function: Work, tasks: Sequence[Any]) -> list[Any]:
        """`[function(operator, task) for task in tasks]`."""


@contextmanager
def threads(operator: Operator, jobs: int | None) -> Iterator[Backend]:
    width, libraries = jobs or default_jobs(), ThreadpoolController()

    def one_thread_each() -> None:  # OpenMP's limit is kept per thread.
        libraries.select(user_api="openmp").limit(limits=1)

    pool = ThreadPoolExecutor(max(width - 1, 1), "anonopt", one_thread_each)
    with thread_limits(libraries), pool:
        yield _Threads(operator, pool, width)


class _Threads:
    """The calling thread takes tasks too, which spares waking one thread and being woken by it."""

    task_seconds = 0.1

    def __init__(self, operator: Operator, pool: ThreadPoolExecutor, width: int) -> None:
        self._operator, self._pool, self.width = operator, pool, width

    def spread(self, function: Work, tasks: Sequence[Any]) -> list[Any]:
        results: list[Any] = [None] * len(tasks)
        waiting = deque(enumerate(tasks))

        def work() -> None:
            try:
                for place, task in _drained(waiting):
                    results[place] = function(self._operator, task)
            finally:
                waiting.clear()  # After an error, no thread begins another task.

        helpers = [self._pool.submit(work) for _ in range(min(self.width, len(tasks)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return results


def _drained(queue: deque[Any]) -> Iterator[Any]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()
