"""Which rows share a label, as plain arrays. This outlives any layout of genes.

kept         per row: whether it is published
values_N     for quasi-identifier N, per value in order of first appearance: its group
classes      per row: its class, in a local recoding, where a label does not follow from its value
levels       per quasi-identifier: its hierarchy level, or -1 for the tightest label
"""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.engine.operator import Plan
from anonopt.errors import InputError
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.generalization.labelling import Recoded, label_groups
from anonopt.operators.generalization.local.deduction import label_classes
from anonopt.operators.generalization.local.recoding import LocalRecoding
from anonopt.operators.generalization.options import BY_CLASS
from anonopt.operators.generalization.problem import Problem
from anonopt.search.space import Bit


def pack(operator: Generalization, plan: Plan, recoded: Recoded) -> bytes:
    """A compressed `.npz` file."""
    kept, columns = recoded.kept, operator.problem.columns
    arrays: dict[str, Any] = {"kept": kept, "levels": np.full(len(columns), -1)}
    if isinstance(operator, LocalRecoding):
        arrays["classes"] = operator.classes(plan)
    elif isinstance(operator, GlobalRecoding):
        for number, column in enumerate(columns):
            owners = pd.factorize(column.feature.codes)[0]
            groups = np.zeros(owners.max() + 1, dtype=np.int32)
            groups[owners[kept]] = recoded.labels[column.name].codes
            arrays[f"values_{number}"] = groups
            if operator.level(plan, number) is not None:
                arrays["levels"][number] = operator.level(plan, number)
    file = io.BytesIO()
    np.savez_compressed(file, **arrays)
    return file.getvalue()


class Unpacked(GlobalRecoding):
    """An operator with one plan, the stored one. It can release it, and cannot search."""

    def __init__(self, problem: Problem, recoding: str, packed: bytes) -> None:
        Generalization.__init__(self, problem, [Bit("stored")])
        self.recoding = recoding
        try:
            with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
                self._levels = arrays["levels"].tolist()
                self._recoded = self._labelled(arrays)
        except (LookupError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            raise InputError("The stored point is damaged. Run the front again.") from None

    def recode(self, plan: Plan) -> Recoded:
        return self._recoded

    def level(self, plan: Plan, column: int) -> int | None:
        return None if self._levels[column] < 0 else self._levels[column]

    def describe(self, plan: Plan, recoded: Recoded) -> dict[str, dict[str, Any]]:
        return {} if self.recoding in BY_CLASS else super().describe(plan, recoded)

    def _labelled(self, arrays: Mapping[str, NDArray[Any]]) -> Recoded:
        kept, labels, plan = arrays["kept"].astype(bool), {}, Plan(self.space.low)
        k = self.problem.requirement.k
        if "classes" in arrays:
            return label_classes(self.problem, arrays["classes"], kept, k)
        for number, column in enumerate(self.problem.columns):
            groups = arrays[f"values_{number}"][pd.factorize(column.feature.codes)[0]]
            labels[column.name] = label_groups(column, groups, kept, k, self.level(plan, number))
        return Recoded(kept, labels)
