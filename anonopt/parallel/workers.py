"""Where the parts of a table are worked on: in this process, or on a Dask cluster."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from anonopt.parallel import cluster
from anonopt.parallel.ahead import map_ahead

if TYPE_CHECKING:
    from distributed import Client, Future

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Workers:
    """Tasks hand their rows on through files, and return only what is small.

    jobs:  the threads that one task, or this process, may use
    """

    client: Client | None = None
    count: int = 1
    jobs: int | None = 1

    def map_parts(
        self, task: Callable[[Item], Outcome], parts: Iterable[Item]
    ) -> Iterator[Outcome]:
        """As `map`. A part is small, so with no cluster this process takes a few at a time."""
        return self.map(task, parts) if self.client else map_ahead(task, parts, self.jobs)

    def map(self, task: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
        """The outcomes in order. Few tasks run ahead, so that outcomes do not pile up."""
        if self.client is None:
            yield from map(task, items)
            return
        running: deque[Future] = deque()
        for item in items:
            running.append(self.client.submit(task, item, pure=False))
            if len(running) > 2 * self.count:
                yield from cluster.gather(self.client, [running.popleft()])
        while running:
            yield from cluster.gather(self.client, [running.popleft()])


@contextmanager
def workers_for(scheduler: Any, jobs: int | None, shared: Sequence[Path]) -> Iterator[Workers]:
    """The scheduler's workers if they all can enter the `shared` folders, or else this process."""
    if scheduler is None:
        yield Workers(jobs=jobs)
        return
    with cluster.connect(scheduler, jobs) as client:
        count = len(cluster.worker_slots(client))
        seen = client.run(_can_enter, [str(path.resolve()) for path in shared])
        yield Workers(client, count) if all(seen.values()) else Workers(jobs=jobs)


def _can_enter(folders: list[str]) -> bool:
    return all(os.access(folder, os.R_OK | os.X_OK) for folder in folders)
