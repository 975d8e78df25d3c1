"""A party's ledger: the ε that it has spent, and every message of each of its studies.

    FINGERPRINT/spent.json   the study's ε and δ, and the table's checksum; written before any step
    FINGERPRINT/NAME.json    a list of whole numbers: a step that was taken, or a message that came

Nothing is sent before it is here. So a party that restarts repeats its answers, and never draws
fresh noise for the same step: two noisy answers could be averaged.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from anonopt.errors import InputError, RequirementError
from anonopt.operators.network.parties.study_file import StudyFile
from anonopt.storage.durable import sync_folder, write_whole
from anonopt.storage.lock import locked
from anonopt.storage.stored import read_json, to_json

_SPENT = "spent.json"
# A great δ buys as much as a great ε does, so a budget of ε alone would limit nothing.
_MOST_BUDGETED_DELTA = 1e-3


@dataclass(frozen=True)
class Ledger:
    """A ledger, open at the page of one study."""

    path: Path
    study: StudyFile

    @property
    def has_spent(self) -> bool:
        return (self._page / _SPENT).exists()

    def total(self) -> tuple[float, float]:
        """The ε and δ of this study and of every other in which a step was taken, added up."""
        epsilon, delta = self.study.epsilon, self.study.delta
        for file in set(self.path.glob(f"*/{_SPENT}")) - {self._page / _SPENT}:
            entry = read_json(file)
            try:
                epsilon, delta = epsilon + entry["epsilon"], delta + entry["delta"]
            except (KeyError, TypeError):
                raise InputError(f"{file} is damaged: it has no epsilon and delta.") from None
        return epsilon, delta

    @contextmanager
    def held(self, table: str, budget: float | None) -> Iterator[None]:
        """For one process at a time. `table` is the checksum of the party's rows."""
        self.path.mkdir(mode=0o700, exist_ok=True)
        with locked(self.path, InputError(f"Another process is using the ledger {self.path}.")):
            if self.has_spent and read_json(self._page / _SPENT).get("table") != table:
                raise InputError(
                    "The table has changed since this party began the study. Put it back as it "
                    "was, or draft a new study, which spends ε again."
                )
            if budget and not self.has_spent:
                self._check(budget)
            self._page.mkdir(mode=0o700, exist_ok=True)
            sync_folder(self.path)
            sync_folder(self.path.parent)
            yield

    def spend(self, table: str) -> None:
        if not self.has_spent:
            entry = self.study.model_dump(include={"epsilon", "delta", "protect"})
            what = {"task": self.study.statistic.task, "columns": self.study.statistic.columns}
            when = {"time": datetime.now(UTC).isoformat(timespec="seconds"), "table": table}
            write_whole(self._page / _SPENT, to_json(entry | what | when))

    def get(self, name: str) -> list[int] | None:
        if not (file := self._page / f"{name}.json").exists():
            return None
        values = read_json(file).get("values")
        if not isinstance(values, list) or not all(type(value) is int for value in values):
            raise InputError(f"{file} is damaged: it holds no list of whole numbers.")
        return values

    def once(self, name: str, make: Callable[[], list[int]]) -> list[int]:
        """What was noted under this name, which `make` works out only if nothing was."""
        if (values := self.get(name)) is None:
            write_whole(self._page / f"{name}.json", to_json({"values": (values := make())}))
        return values

    def _check(self, budget: float) -> None:
        for name, total, most in zip(
            "εδ", self.total(), (budget, _MOST_BUDGETED_DELTA), strict=True
        ):
            if total > most * (1 + 1e-9):
                raise RequirementError(
                    f"This study would bring the ledger to {name} = {total:g}, past the budget of "
                    f"{most:g}. Nothing was sent."
                )

    @property
    def _page(self) -> Path:
        return self.path / self.study.fingerprint
