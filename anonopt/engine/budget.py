"""When a search must end: time, evaluations, convergence, or Ctrl-C."""

from __future__ import annotations

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Budget:
    """The clock starts when this is made. Setting `stop` uses the budget up."""

    def __init__(
        self, time: float | None, evaluations: int | None, stop: threading.Event | None = None
    ) -> None:
        self.time, self.evaluations = time, evaluations
        self.spent = 0
        self.stop = stop or threading.Event()
        self.started = perf_counter()

    def go_on_from(self, spent: int, seconds: float) -> None:
        """Count what an earlier process has used. The time since it ended is free."""
        self.spent, self.started = spent, perf_counter() - seconds

    @property
    def interrupted(self) -> bool:
        return self.stop.is_set()

    @property
    def seconds(self) -> float:
        return perf_counter() - self.started

    @property
    def is_set(self) -> bool:
        return self.time is not None or self.evaluations is not None

    def used(self) -> float:
        """The share that is gone, of whichever limit is nearer."""
        by_time = self.seconds / self.time if self.time else 0.0
        by_count = self.spent / self.evaluations if self.evaluations else 0.0
        return 1.0 if self.interrupted else min(max(by_time, by_count), 1.0)

    def capacity(self) -> float:
        """The evaluations that the whole budget holds, at the pace so far."""
        by_time = self.spent * self.time / self.seconds if self.time else math.inf
        return min(by_time, self.evaluations or math.inf)

    def affordable(self, wanted: int) -> int:
        return wanted if self.evaluations is None else min(wanted, self.evaluations - self.spent)

    @contextmanager
    def ended_by_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C uses the budget up; a second one interrupts as usual.

        A host that has its own handler for the signal keeps it.
        """
        in_main = threading.current_thread() is threading.main_thread()
        if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def end(*_: object) -> None:
            self.stop.set()
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, end)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
