"""Everything that an operator of your own needs. See docs/operators.md."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import pandas as pd
from pydantic import PrivateAttr

from anonopt.engine.compose import Composed
from anonopt.engine.operator import Operator, Plan
from anonopt.privacy.guarantee import Guarantee
from anonopt.release.release import Figure, Release
from anonopt.runs.job import Job
from anonopt.runs.result import Result
from anonopt.runs.run import Table, run
from anonopt.search.scores import Scores
from anonopt.search.space import Bit, Choice, Integer, Real, Space

__all__ = [
    "Bit",
    "Choice",
    "Composed",
    "Figure",
    "Guarantee",
    "Integer",
    "Operator",
    "Plan",
    "Real",
    "Release",
    "Scores",
    "Space",
    "tune",
]


class _OwnJob(Job):
    command: ClassVar[str] = "own operator"
    _make: Callable[[pd.DataFrame], Operator] = PrivateAttr()

    def operator(self, frame: pd.DataFrame) -> Operator:
        return self._make(frame)


def tune(make: Callable[[pd.DataFrame], Operator], table: Table, **options: Any) -> Result:
    """Search the space of `make(frame)`, release the best plan and verify it.

    `frame` is `table` with every cell as text. The options are those of any search: `search`,
    `time`, `evaluations`, `seed`, `jobs`, `scheduler`, `keep_order`, `format` and the table's.
    """
    job = _OwnJob.parse(options)
    job._make = make
    return run(job, table)
