"""Tune an operator: set up where its plans are scored, and run the loop."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from anonopt.engine.backends import Backend, threads
from anonopt.engine.budget import Budget
from anonopt.engine.loop import Loop
from anonopt.engine.operator import Operator
from anonopt.engine.outcome import Outcome, Progress, Watch
from anonopt.engine.saved import SavedSearches
from anonopt.parallel.cluster import connect

__all__ = ["Outcome", "Progress", "optimize"]


def optimize(
    operator: Operator,
    *,
    search: str = "hybrid",
    preset: str | None = None,
    time: float | None = None,
    evaluations: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
    watch: Watch | None = None,
    checkpoint: SavedSearches | None = None,
    stop: Event | None = None,
) -> Outcome:
    """Find the best plan that meets the operator's requirement, or raise RequirementError.

    `scheduler` is a Dask scheduler's address, "local" or a `distributed.Client`. With a
    `checkpoint`, the search goes on from what is saved there, and saves as it goes.
    """
    operator.warm_up()
    saved = checkpoint.next_search(operator, search) if checkpoint else None
    with _backend(operator, jobs, scheduler) as backend:
        loop = Loop(operator, backend, Budget(time, evaluations, stop), seed, watch, saved)
        with loop.budget.ended_by_ctrl_c():
            return loop.exact() if search == "exact" else loop.run(search, preset)


@contextmanager
def _backend(operator: Operator, jobs: int | None, scheduler: Any) -> Iterator[Backend]:
    if scheduler is None:
        with threads(operator, jobs) as backend:
            yield backend
        return
    from anonopt.engine.workers import workers

    with connect(scheduler, jobs) as client, workers(operator, client) as backend:
        yield backend
