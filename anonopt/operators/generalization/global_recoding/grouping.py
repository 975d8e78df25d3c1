"""Which rows share a label, as plain arrays. This outlives any layout of genes.

kept         per row: whether it is published
values_N     for quasi-identifier N, per value in order of first appearance: its group
classes      per row: its class, where some column's label does not follow from its value
classes_N    for such a column, per class: its group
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
from anonopt.operators.generalization.problem import Problem
from anonopt.search.space import Bit
from anonopt.tables.distinct import number_rows


def pack(operator: Generalization, plan: Plan, recoded: Recoded) -> bytes:
    """A compressed `.npz` file."""
    kept, columns = recoded.kept, operator.problem.columns
    is_global = isinstance(operator, GlobalRecoding)
    arrays: dict[str, Any] = {"kept": kept, "levels": np.full(len(columns), -1)}
    if not is_global:
        arrays["classes"] = np.zeros(len(kept), dtype=np.int32)
        labels = (own.codes for own in recoded.labels.values())
        arrays["classes"][kept] = number_rows(labels, int(kept.sum()))
    for number, column in enumerate(columns):
        owners = pd.factorize(column.feature.codes)[0] if is_global else arrays["classes"]
        groups = np.zeros(owners.max() + 1, dtype=np.int32)
        groups[owners[kept]] = recoded.labels[column.name].codes
        arrays[f"{'values' if is_global else 'classes'}_{number}"] = groups
        if isinstance(operator, GlobalRecoding) and operator.level(plan, number) is not None:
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
        return {} if self.recoding == "local" else super().describe(plan, recoded)

    def _labelled(self, arrays: Mapping[str, NDArray[Any]]) -> Recoded:
        kept, labels, plan = arrays["kept"].astype(bool), {}, Plan(self.space.low)
        classes = arrays.get("classes")
        for number, column in enumerate(self.problem.columns):
            if classes is None:
                groups = arrays[f"values_{number}"][pd.factorize(column.feature.codes)[0]]
            else:
                groups = arrays[f"classes_{number}"][classes]
            labels[column.name] = label_groups(column, groups, kept, self.level(plan, number))
        return Recoded(kept, labels)
