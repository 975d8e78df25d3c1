"""Everything that an operator of your own needs. See docs/operators.md."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

import pandas as pd

from anonopt.commands.keywords import RunKeywords
from anonopt.engine.compose import Composed
from anonopt.engine.method import Method
from anonopt.engine.operator import Operator, Plan
from anonopt.options.base import option
from anonopt.options.groups import RunOptions
from anonopt.options.kinds import Name, Names
from anonopt.privacy.claims import ClassRequirements
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.models import Requirement
from anonopt.release.release import Figure, Release
from anonopt.runs.job import Table
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result
from anonopt.search.scores import Scores
from anonopt.search.space import Bit, Choice, Integer, Real, Space
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

__all__ = [
    "Bit",
    "Choice",
    "ClassRequirements",
    "Composed",
    "Dataset",
    "Figure",
    "Guarantee",
    "Integer",
    "Method",
    "Name",
    "Names",
    "Needs",
    "Operator",
    "Plan",
    "Real",
    "Release",
    "Requirement",
    "RunOptions",
    "Scores",
    "Space",
    "option",
    "tune",
]


@dataclass(frozen=True)
class _Unregistered(Method[RunOptions]):
    make: Callable[[pd.DataFrame], Operator]
    command, options, plans = "own operator", RunOptions, ("own operator",)

    def needs(self, options: RunOptions) -> Needs:
        return Needs({"keep": options.keep}, rest="keep" if options.keep_rest else None)

    def build(self, options: RunOptions, data: Dataset) -> Operator:
        return self.make(data.frame)


def tune(
    make: Callable[[pd.DataFrame], Operator], table: Table, **options: Unpack[RunKeywords]
) -> Result:
    """Search the space of `make(frame)`, release the best plan and verify it.

    `frame` is `table` with every cell as text. The options are those of any search: `search`,
    `time`, `evaluations`, `seed`, `jobs`, `scheduler`, `keep_order`, `format` and the table's.
    """
    return call(_Unregistered(make), table, options)
