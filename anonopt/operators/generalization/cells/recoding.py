"""The operator `cells`."""

from __future__ import annotations

from anonopt.operators.generalization.local.recoding import LocalRecoding
from anonopt.operators.generalization.problem import Problem


class CellSuppression(LocalRecoding):
    """The columns are those of `with_stars`, so loss grows by a column's weight with each star."""

    recoding = "cells"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.frozen = True  # A row is removed only if no class could hold it.
