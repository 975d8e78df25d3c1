"""Questions put to many rows at once. A stretch is a whole table, or part of a streamed one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from anonopt.tables.coded import Coded
from anonopt.tables.header import Row

Stretch = Sequence[Coded]
CellTest = Callable[[pa.Array], np.ndarray]


def length(stretch: Stretch) -> int:
    return len(stretch[0].codes)


def rows_at(stretch: Stretch, numbers: np.ndarray) -> list[Row]:
    texts = (values.take(codes[numbers]).to_pylist() for codes, values in stretch)
    return [list(row) for row in zip(*texts, strict=True)]


def passing(column: Coded, test: CellTest) -> np.ndarray:
    return test(column.values)[column.codes]


def all_passing(stretch: Stretch, tests: Iterable[CellTest]) -> np.ndarray:
    """Which rows pass each column's test. Columns of few values go first, and rule most out."""
    rows = np.arange(length(stretch))
    for column, test in sorted(zip(stretch, tests, strict=True), key=lambda p: len(p[0].values)):
        if len(rows):
            among = column.take(rows) if len(rows) < len(column.values) else column
            passed = passing(among, test)
            rows = rows[passed[rows] if among is column else passed]
    marked = np.zeros(length(stretch), bool)
    marked[rows] = True
    return marked
