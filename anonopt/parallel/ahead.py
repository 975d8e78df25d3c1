"""Work on the next stretches of a table while the last one is used."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from anonopt.parallel.thread_limits import default_jobs

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_END: Any = object()
# Each thread holds a stretch in memory, and more of them would mostly wait for Python's lock.
_MOST_THREADS = 4


def one_ahead(items: Iterator[Item], jobs: int | None) -> Iterator[Item]:
    """The same items and errors in the same order. Given two cores, a second thread makes them."""
    if (jobs or default_jobs()) == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, "anonopt-reading") as thread:
        coming = thread.submit(next, items, _END)
        while (item := coming.result()) is not _END:
            coming = thread.submit(next, items, _END)
            yield item


def map_ahead(
    task: Callable[[Item], Outcome], items: Iterable[Item], jobs: int | None
) -> Iterator[Outcome]:
    """`map` on a few threads. An interrupt waits for the running tasks, so each must be short."""
    if (count := min(jobs or default_jobs(), _MOST_THREADS)) == 1:
        yield from map(task, items)
        return
    with ThreadPoolExecutor(count, "anonopt-stretches") as threads:
        running: deque[Future[Outcome]] = deque()
        for item in items:
            running.append(threads.submit(task, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
