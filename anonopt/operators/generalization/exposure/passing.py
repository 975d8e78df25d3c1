"""Which rows meet the requirement, where no search has counted their classes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import ValueCounts, people_per_class
from anonopt.privacy.disclosure import meets
from anonopt.privacy.models import TOLERANCE
from anonopt.utility.features import Mask


def passing(problem: Problem, classes: np.ndarray, among: Mask) -> Mask:
    """Of the rows `among`, those whose classes meet the requirement without the other rows."""
    classes = pd.factorize(classes[among])[0]
    frame, requirement, rows = problem.frame[among], problem.requirement, np.bincount(classes)
    sizes = people_per_class(classes, frame[problem.person]) if problem.person else rows
    passes = sizes >= requirement.k
    for model in requirement.models:
        cells, schema = problem.frame[model.column], problem.schema[model.column]
        whole = ValueCounts.of(np.zeros(len(cells), dtype=np.intp), cells, schema=schema)
        counts = ValueCounts.of(classes, cells[among], schema=schema)
        passes &= meets(model, counts, whole.totals(), problem.hierarchies)
    # Suppression moves the published table's shares and its average risk, so it may need more.
    while passes.any():
        before = passes.sum()
        for model in requirement.models:
            kept, schema = passes[classes], problem.schema[model.column]
            renumbered = (np.cumsum(passes) - 1)[classes[kept]]
            counts = ValueCounts.of(renumbered, frame[model.column][kept], schema=schema)
            passes[passes] = meets(model, counts, counts.totals(), problem.hierarchies)
        passes[_too_risky(passes, sizes, rows, requirement.max_average_risk)] = False
        if passes.sum() == before:
            break
    found = among.copy()
    found[among] = passes[classes]
    return found


def _too_risky(
    passes: Mask, sizes: np.ndarray, rows: np.ndarray, limit: float | None
) -> np.ndarray:
    """The smallest classes, as few as leave the average risk within its limit."""
    largest_first = np.flatnonzero(passes)[np.argsort(-sizes[passes], kind="stable")]
    risks = np.cumsum((rows / sizes)[largest_first]) / np.cumsum(rows[largest_first])
    return largest_first[risks > (limit or 1.0) + TOLERANCE / 2]
