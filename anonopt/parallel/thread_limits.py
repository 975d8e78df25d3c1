"""Process-wide settings that scoring needs, and that the host gets back as they were."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController


class _Shared:
    """A setting that the first thread to come makes, and the last to leave undoes.

    If each run undid its own, two that overlap would leave the second one's view behind.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    @contextmanager
    def held(self, setting: Callable[[], AbstractContextManager[Any]]) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._undo.enter_context(setting())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._undo.close()


_BLAS, _WARNINGS = _Shared(), _Shared()


@contextmanager
def thread_limits(libraries: ThreadpoolController) -> Iterator[None]:
    """One thread for each numerical library: results then cannot depend on the machine's cores."""
    with (
        _BLAS.held(lambda: libraries.select(user_api="blas").limit(limits=1)),
        libraries.select(user_api="openmp").limit(limits=1),
        quiet_classifiers(),
    ):
        yield


def quiet_classifiers() -> AbstractContextManager[None]:
    """Classifiers are stopped early on purpose, so their complaints about it are no news."""
    return _WARNINGS.held(_convergence_ignored)


@contextmanager
def _convergence_ignored() -> Iterator[None]:
    with warnings.catch_warnings():
        # Importing scikit-learn for the category would cost a second in runs that never use it.
        if exceptions := sys.modules.get("sklearn.exceptions"):
            warnings.simplefilter("ignore", exceptions.ConvergenceWarning)
        else:
            warnings.filterwarnings("ignore", category=UserWarning, module=r"sklearn\.")
        yield


def default_jobs() -> int:
    """The cores that this process may use, up to what one generation of plans can keep busy."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, 8)
