"""What a household's id tells of one member's quasi-identifiers.

The id shows the household's size, and one member's exact region is that of all. So labels can be
narrowed from the release alone, and it takes no knowledge of the other members to use that. A
pseudonym does the same for one person's rows.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.surveys.households import shared_columns


def narrowed_labels(
    problem: Problem, recoded: Recoded, households: np.ndarray
) -> dict[str, np.ndarray]:
    """The quasi-identifiers that the id narrows, with the code of each published row's new label.

    `households` numbers the input's rows.
    """
    homes, kept, found = pd.factorize(households)[0], recoded.kept, {}
    shared, sizes = shared_columns(
        {name: problem.features[name].codes for name in problem.qi}, homes
    )
    for name in shared:
        codes = problem.features[name].codes[kept]
        labels = None if name in problem.averages else recoded.labels[name]
        if name in sizes:
            if labels is None or (labels.covered > 1).any():
                found[name] = codes
        elif labels is not None:
            order = np.lexsort((labels.codes, labels.covered[labels.codes]))
            alike, cells = [homes[kept][order], codes[order]], labels.codes.copy()
            cells[order] = pd.Series(labels.codes[order]).groupby(alike).transform("first")
            if (cells != labels.codes).any():
                found[name] = cells
    return found
