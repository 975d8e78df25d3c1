"""A whole task: a method, and its options. Flags, job files and keywords all end up here."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pandas as pd

from anonopt.engine.method import Method
from anonopt.engine.operator import Operator
from anonopt.errors import InputError
from anonopt.options.groups import ReadingOptions
from anonopt.runs.loading import load
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Reading = TypeVar("Reading", bound=ReadingOptions)


@dataclass(frozen=True)
class Job:
    method: Method[Any]
    options: Any

    @classmethod
    def parse(cls, method: Method[Any], given: Mapping[str, Any]) -> Job:
        return cls(method, method.options.parse(given, method.command))

    @property
    def needs(self) -> Needs:
        needs = self.method.needs(self.options)
        if self._asks_for_attacks and not needs.cannot_merge:
            return replace(needs, cannot_merge="attacks need the rows in memory")
        return needs

    @property
    def is_attacked(self) -> bool:
        return self._asks_for_attacks or self.method.is_always_attacked(self.options)

    @property
    def _asks_for_attacks(self) -> bool:
        return any(getattr(self.options, name, None) for name in ("attack", "max_membership"))

    def changed(self, **options: Any) -> Job:
        return replace(self, options=self.options.model_copy(update=options))

    def on(self, table: Table | None) -> tuple[Job, pd.DataFrame | None]:
        """A DataFrame as it is, or else the job with the table's path filled in."""
        options, frame = named_table(self.options, table)
        return replace(self, options=options), frame

    def load(self, table: Table | None = None) -> Dataset:
        job, frame = self.on(table)
        return load(job.options, job.needs, frame)

    def operator(self, table: Table | None = None) -> Operator:
        """The operator alone, for an experiment that makes its own searches."""
        return self.method.build(self.options, self.load(table))


def named_table(options: Reading, table: Table | None) -> tuple[Reading, pd.DataFrame | None]:
    if table is None or isinstance(table, pd.DataFrame):
        return options, table
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"The table must be a DataFrame or a path, not {type(table).__name__}.")
    return options.model_copy(update={"table": Path(table)}), None
