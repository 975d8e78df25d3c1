"""Where plans are scored. Results never depend on the back end or on how work is split."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from anonopt.operators.base import Operator, Spread


@dataclass(frozen=True)
class Backend:
    """`spread` runs tasks on the operator, `width` of them at a time."""

    spread: Spread
    width: int


def default_jobs() -> int:
    """The cores that this process may use, up to what one generation of plans can keep busy."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)


@contextmanager
def threads(operator: Operator, jobs: int | None) -> Iterator[Backend]:
    width = jobs or default_jobs()
    # OpenMP's limit is kept per thread, so each of the pool's threads sets its own.
    one_each = partial(threadpool_limits, limits=1, user_api="openmp")
    with threadpool_limits(limits=1), ThreadPoolExecutor(width, initializer=one_each) as pool:

        def spread(function: Callable[[Any, Any], Any], tasks: Sequence[Any]) -> list[Any]:
            mapper = pool.map if width > 1 and len(tasks) > 1 else map
            return list(mapper(partial(function, operator), tasks))

        yield Backend(spread, width)
