"""The saved state of a run's searches, from which they go on after a kill."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import TypeVar

import numpy as np

from anonopt.engine.operator import Operator
from anonopt.engine.state import Arrays
from anonopt.storage.durable import replacing
from anonopt.storage.stored import FORMAT_VERSION

#: Saves are this many seconds apart, or so far that they take only this share of the time.
LEAST_SECONDS = 1.0
TIME_SHARE = 0.02
Restored = TypeVar("Restored")


class SavedSearches:
    """The files `search-N.npz` in the folder `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.searches: list[SearchFile] = []

    def next_search(self, operator: Operator, search: str) -> SearchFile:
        return self.next_file(type(operator).__name__, search, operator.space.genes)

    def next_file(self, subject: str, search: str, genes: object) -> SearchFile:
        """A run makes its searches in one order, so their numbers are the same on resuming."""
        # Saved scores are only trusted to the code that worked them out.
        kind = (FORMAT_VERSION, version("anonopt"), subject, search)
        fit = hashlib.sha256(repr((kind, genes)).encode()).hexdigest()
        self.searches.append(SearchFile(self.path / f"search-{len(self.searches)}.npz", fit))
        return self.searches[-1]


class SearchFile:
    """The saved state of one search. `fit` stands for all that the state's meaning depends on."""

    def __init__(self, path: Path, fit: str) -> None:
        self.path, self.fit = path, fit
        self.was_unfit = False
        self._due = 0.0

    def restore(self, read: Callable[[Arrays], Restored]) -> Restored | None:
        """What `read` makes of the saved arrays; None if there are none, or they do not fit."""
        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                if str(arrays["fit"]) == self.fit:
                    return read(dict(arrays))
        except (EOFError, KeyError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile):
            pass
        self.was_unfit = True
        return None

    def is_due(self) -> bool:
        return perf_counter() >= self._due

    def save(self, arrays: Callable[[], Arrays]) -> None:
        started = perf_counter()
        head = {"format_version": np.array(FORMAT_VERSION), "fit": np.array(self.fit)}
        with replacing(self.path) as file:
            np.savez(file, **head, **arrays())  # type: ignore[arg-type]
        self._due = started + max(LEAST_SECONDS, (perf_counter() - started) / TIME_SHARE)
