"""The table as kernels see it: integer codes, with equal rows merged."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.tables.distinct import first_rows
from anonopt.utility.features import Codes, Floats


class Rows(NamedTuple):
    """
    codes:    [quasi-identifier, row]
    tallied:  [tallied column, row]: a slot of `Rules`, or -1 for a value that is not known
    weight:   how many rows of the table this one stands for
    signal:   [row, dimension]: their summed signal, for the cheap accuracy score. It is centred,
              and scaled so that its squares over the table's rows sum to 1
    worth:    their summed sample weights, scaled to a mean of 1; empty if all rows count alike
    stands_for:  how many people of the population; empty if the requirement does not ask. Those
              of a population's table are rows of their own, with a `weight` of 0
    """

    codes: NDArray[np.uint32]
    tallied: Codes
    weight: Floats
    signal: Floats
    worth: Floats = np.empty(0)
    stands_for: Floats = np.empty(0)


def merged(rows: Rows, numbers: NDArray[np.intp]) -> Rows:
    """One row for each number, with the codes of the first that has it."""
    first = first_rows(numbers)
    signal = np.zeros((len(first), rows.signal.shape[1]))
    for dimension, values in enumerate(rows.signal.T):
        signal[:, dimension] = np.bincount(numbers, weights=values)
    weight, worth, stands_for = (
        np.bincount(numbers, weights=own).astype(float) if len(own) else own
        for own in (rows.weight, rows.worth, rows.stands_for)
    )
    codes, tallied = rows.codes.take(first, axis=1), rows.tallied.take(first, axis=1)
    return Rows(codes, tallied, weight, signal, worth, stands_for)
