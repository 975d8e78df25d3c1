"""The folder `checkpoint/`, from which a run that was killed can go on.

input.json     checksums of the job and of all that it reads; without it nothing is resumed
search-N.npz   how far the run's Nth search has got
noise-drawn    there from just before differential privacy's noise is drawn
"""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

from anonopt.engine.saved import SavedSearches
from anonopt.errors import InputError
from anonopt.storage.durable import PARTIAL, write_whole
from anonopt.storage.stored import read_json, to_json

FOLDER = "checkpoint"
INPUT = "input.json"
NOISE = "noise-drawn"

Checksums = Mapping[str, str | None]


class Checkpoint(SavedSearches):
    def __init__(self, run: Path) -> None:
        super().__init__(run / FOLDER)

    def begin(self, checksums: Checksums) -> None:
        self.path.mkdir(mode=0o700, exist_ok=True)
        write_whole(self.path / INPUT, to_json({"sha256": checksums, "round_borders": True}))

    def checksums(self) -> Checksums:
        stored = read_json(self.path / INPUT).get("sha256")
        if not isinstance(stored, dict):
            raise InputError(f"{self.path / INPUT} is damaged: it holds no checksums.")
        return stored

    @property
    def has_round_borders(self) -> bool:
        """The first checkpoints are of searches that could part a column between any two values."""
        return bool(read_json(self.path / INPUT).get("round_borders"))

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

    def remove(self) -> None:
        # First, so that a kill cannot leave a run that may be resumed and has forgotten its noise.
        (self.path / INPUT).unlink(missing_ok=True)
        shutil.rmtree(self.path, ignore_errors=True)
