"""The conditions on the public table that differential privacy rests on, as far as they show."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.projection.mechanism import Floats


def check_separate(public: Floats, protected: Floats) -> None:
    """Refuse a public table that shares more records with the protected one than chance explains.

    A stranger matches a protected record about as often as those match each other (Good-Turing).
    """
    theirs, ours = (
        pd.util.hash_pandas_object(pd.DataFrame(np.round(rows, 5) + 0.0), index=False)
        for rows in (public, protected)
    )
    shared = theirs.isin(ours).mean()
    if len(public) == len(protected) and np.array_equal(np.sort(theirs), np.sort(ours)):
        raise _not_public(1.0)
    # Either table may be a small part of the other, so look from both sides.
    for own, other in ((theirs, ours), (ours, theirs)):
        chance = other.duplicated(keep=False).mean()
        doubt = math.sqrt(chance * (1 - chance) * (1 / len(own) + 2 / len(other)))
        slack = 5 * doubt + 0.2 * min(chance, 1 - chance) + 3 / len(other) + 3 / len(own)
        if own.isin(other).mean() > chance + slack:
            raise _not_public(shared)


def _not_public(shared: float) -> InputError:
    return InputError(
        f"{shared:.0%} of the public table's records are also in the protected table. A matrix "
        "fitted on protected records gives no differential privacy: use a public table of other "
        "people, or leave out --epsilon for an empirical guarantee."
    )
