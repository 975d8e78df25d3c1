"""What `apply` and `pick` share: they build on an earlier run, and search nothing."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr, model_validator

from anonopt.errors import InputError
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.runs.job import Job


class FollowUpJob(Job):
    #: The options of every job that mean nothing here. They are refused, and not written.
    unused: ClassVar[frozenset[str]] = frozenset(
        (
            "keep",
            "keep_rest",
            "search",
            "preset",
            "time",
            "evaluations",
            "seed",
            "jobs",
            "scheduler",
        )
    )

    run: Path | None = None
    key_file: Path | None = None
    _needed: tuple[str, ...] = PrivateAttr(())

    @model_validator(mode="after")
    def _nothing_unused(self) -> Self:
        for name in sorted(self.unused & self.model_fields_set):
            raise ValueError(f"{self.command} follows an earlier run, and has no option {name!r}.")
        return self

    def named_columns(self) -> tuple[str, ...]:
        return self._needed

    def needing(self, columns: tuple[str, ...]) -> Self:
        job = self.model_copy()
        job._needed = columns
        return job

    def key_of(self, plan: StoredPlan) -> Mapping[str, Any]:
        """What changes in the plan where another key file is named."""
        if self.key_file is None:
            return {}
        if not plan.pseudonyms:
            raise InputError("The run has no pseudonyms, so it takes no key file.")
        # A key that is still to be made cannot be compared with the plan's.
        check = plan.key_check if self.key_file.exists() else None
        return {"key_file": str(self.key_file), "key_check": check}

    def typed(self, *paths: Path | None, given: str = "table") -> list[str] | None:
        """The command's words: these paths, and then each option that is not at its default."""
        if None in paths:
            return None
        words = [str(path.absolute()) for path in paths if path]
        for name, value in self.model_dump(exclude_defaults=True, exclude={"run", given}).items():
            value = value.absolute() if isinstance(value, Path) else value
            words.append(f"--{name.replace('_', '-')}")
            if value is not True:
                words.append(",".join(value) if isinstance(value, tuple) else str(value))
        return words
