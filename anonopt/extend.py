"""Everything that an operator of your own needs. See docs/operators.md."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Unpack

import pandas as pd

from anonopt.commands.keywords import TuneKeywords
from anonopt.engine.compose import Composed
from anonopt.engine.operator import Operator, Plan
from anonopt.operators.plugins.method import PlugIn as Method
from anonopt.operators.plugins.operator import TableOperator
from anonopt.operators.plugins.options import TaskOptions, TuneOptions
from anonopt.options.base import option
from anonopt.options.groups import RunOptions
from anonopt.options.kinds import Name, Names
from anonopt.privacy.claims import ClassRequirements
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.laplace import Grid, LaplaceNoise
from anonopt.privacy.models import Requirement
from anonopt.release.attack_limit import AttackLimit
from anonopt.release.release import Figure, Release
from anonopt.runs.job import Table
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result
from anonopt.search.scores import Scores
from anonopt.search.space import Bit, Choice, Integer, Real, Space
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

__all__ = [
    "AttackLimit",
    "Bit",
    "Choice",
    "ClassRequirements",
    "Composed",
    "Dataset",
    "Figure",
    "Grid",
    "Guarantee",
    "Integer",
    "LaplaceNoise",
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
    "TableOperator",
    "TaskOptions",
    "option",
    "tune",
]


@dataclass(frozen=True)
class _Unregistered(Method[TuneOptions]):
    make: Callable[[pd.DataFrame], Operator]
    command, options, plans = "own operator", TuneOptions, ("own operator",)

    def needs(self, options: TuneOptions) -> Needs:
        return replace(super().needs(options), spends_epsilon=options.spends_epsilon)

    def build(self, options: TuneOptions, data: Dataset) -> Operator:
        return self.make(data.frame)


def tune(
    make: Callable[[pd.DataFrame], Operator], table: Table, **options: Unpack[TuneKeywords]
) -> Result:
    """Search the space of `make(frame)`, release the best plan and verify it.

    `frame` is `table` with every cell as text. The options are those of any search, and:

    target, classifier:  report how well a model trained on the release predicts this column
    objective:           the stock objective that scores a `TableOperator`
    public:              a table on which a `TableOperator` is built and tuned in place of `table`
    spends_epsilon:      the release draws the noise of differential privacy
    """
    return call(_Unregistered(make), table, options)
