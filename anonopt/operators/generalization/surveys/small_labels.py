"""Which small labels may have a weighted total of their own.

The total of a few rows shows their old weights, and so their strata. That is no news where the
keys that the weights follow are published as they are.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from anonopt.operators.generalization.problem import Problem
from anonopt.tables.distinct import number_rows
from anonopt.utility.features import Floats, Mask

#: The weights follow a key that explains this share of the variance of their logarithms.
_EXPLAINED = 0.1


def telling_rows(problem: Problem, table: pd.DataFrame, kept: Mask, weights: Floats) -> Mask:
    """The published rows whose old weight would tell something of a key that their label hides."""
    codes = {name: problem.features[name].codes[kept] for name in problem.qi}
    hidden = {
        name: problem.frame[name].to_numpy()[kept] != table[name].to_numpy() for name in codes
    }
    everyone, logarithms = np.zeros(len(table), dtype=np.intp), np.log(weights[kept])
    # A key's small effect shows only once the large ones of the exact keys are taken out.
    exact = number_rows([everyone, *(codes[n] for n in codes if not hidden[n].any())], len(table))
    found = np.zeros(len(table), dtype=bool)
    for name, own in codes.items():
        if hidden[name].any() and any(_follow(logarithms, own, by) for by in (everyone, exact)):
            found |= hidden[name]
    return found


def _follow(numbers: Floats, codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether, within groups, rows that are neighbours in `codes` have nearer numbers than any two.

    Ties are broken at random, since the members of a household stand together and share a weight.
    """
    ties = np.random.default_rng(0).permutation(len(numbers))

    def scatter(*keys: np.ndarray) -> float:
        order = np.lexsort((ties, *keys, groups))
        return float(np.square(np.diff(numbers[order])[np.diff(groups[order]) == 0]).sum())

    return scatter(codes) < (1 - _EXPLAINED) * scatter()
