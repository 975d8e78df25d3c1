"""Read the next stretch of a file while the last one is worked on."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from anonopt.parallel.thread_limits import default_jobs

Item = TypeVar("Item")
_END: Any = object()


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
