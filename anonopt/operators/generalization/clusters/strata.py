"""Which rows may share a group: those that have their zeros and blanks in the same columns."""

from __future__ import annotations

import numpy as np
import pandas as pd

from anonopt.kernels.compiling import inner
from anonopt.operators.generalization.checks import Slots
from anonopt.operators.generalization.local.gate import Gate, admitted
from anonopt.operators.generalization.local.partition_score import gather
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.utility.features import Codes, Mask


def by_gaps(gaps: Mask, kept: Mask, gate: Gate) -> Codes:
    """Each row's stratum, or -1 if it is not `kept`. The kept rows together must pass the gate.

    The patterns that fail it alone share one stratum, with as many of the nearest as that needs.
    """
    patterns = number_rows(gaps.T.astype(np.uint8), len(gaps))
    examples = gaps[first_rows(patterns)]
    is_pooled = people_in(gate, np.where(kept, patterns, -1), len(examples)) == 0
    while (pool := kept & is_pooled[patterns]).any():
        if people_in(gate, np.where(pool, 0, -1), 1)[0]:
            break
        distances = np.abs(examples - gaps[pool].mean(axis=0)).sum(axis=1)
        is_pooled[np.where(is_pooled, np.inf, distances).argmin()] = True
    strata = np.full(len(gaps), -1, np.int32)
    strata[kept] = pd.factorize(np.where(is_pooled[patterns], -1, patterns)[kept])[0]
    return strata


def people_in(gate: Gate, groups: np.ndarray, count: int) -> Slots:
    """For each of `count` groups, how many people it holds, or 0 if it fails the gate."""
    people = np.zeros(count, np.int64)
    _count(gate, *gather(groups), people)
    return people


@inner
def _count(gate: Gate, starts: Slots, members: Slots, people: Slots) -> None:
    for group in range(len(starts) - 1):
        people[group] = admitted(gate, members[starts[group] : starts[group + 1]])
