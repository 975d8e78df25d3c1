"""The folder `checkpoint/`, from which a run that was killed can go on.

input.json     checksums of the job and of all that it reads; without it nothing is resumed
search-N.npz   how far the run's Nth search has got
noise-drawn    there from just before differential privacy's noise is drawn
"""

from __future__ import annotations

import hashlib
import shutil
import zipfile
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from time import perf_counter
from typing import TypeVar

import numpy as np

from anonopt.errors import InputError
from anonopt.operators.base import Operator
from anonopt.runs.durable import PARTIAL, replacing, write_whole
from anonopt.runs.standing import Arrays
from anonopt.runs.stored import FORMAT_VERSION, read_json, to_json

FOLDER = "checkpoint"
INPUT = "input.json"
NOISE = "noise-drawn"
#: Saves are this many seconds apart, or so far that they take only this share of the time.
LEAST_SECONDS = 1.0
TIME_SHARE = 0.02

Checksums = Mapping[str, str | None]
Restored = TypeVar("Restored")


class Checkpoint:
    def __init__(self, run: Path) -> None:
        self.path = run / FOLDER
        self.searches: list[SearchFile] = []

    def begin(self, checksums: Checksums) -> None:
        self.path.mkdir(mode=0o700, exist_ok=True)
        write_whole(self.path / INPUT, to_json({"sha256": checksums}))

    def checksums(self) -> Checksums:
        stored = read_json(self.path / INPUT).get("sha256")
        if not isinstance(stored, dict):
            raise InputError(f"{self.path / INPUT} is damaged: it holds no checksums.")
        return stored

    @property
    def has_begun(self) -> bool:
        return (self.path / INPUT).is_file()

    @property
    def has_progress(self) -> bool:
        return any(self.path.glob("search-*.npz"))

    @property
    def is_bare(self) -> bool:
        """Whether it holds no more than `begin` writes."""
        names = {INPUT, INPUT + PARTIAL}
        return self.path.is_dir() and all(file.name in names for file in self.path.iterdir())

    @property
    def noise_was_drawn(self) -> bool:
        return (self.path / NOISE).exists()

    def note_noise(self) -> None:
        write_whole(self.path / NOISE, "Do not resume this run: it has drawn its noise.\n")

    def next_search(self, operator: Operator, search: str) -> SearchFile:
        """A run makes its searches in one order, so their numbers are the same on resuming."""
        # Saved scores are only trusted to the code that worked them out.
        kind = (FORMAT_VERSION, version("anonopt"), type(operator).__name__, search)
        fit = hashlib.sha256(repr((kind, operator.space.genes)).encode()).hexdigest()
        self.searches.append(SearchFile(self.path / f"search-{len(self.searches)}.npz", fit))
        return self.searches[-1]

    def remove(self) -> None:
        # First, so that a kill cannot leave a run that may be resumed and has forgotten its noise.
        (self.path / INPUT).unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)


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
