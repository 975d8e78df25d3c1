"""The compiled loops. A table is an array of codes with one line for each column.

A marginal has three axes, of which some may be idle. Each axis is a column and the start of that
column's stretch of `offsets`; a row's cell is the sum of the offsets of its three codes.
"""

from __future__ import annotations

import numpy as np

from anonopt.kernels.compiling import inner


@inner
def count(
    table: np.ndarray, columns: np.ndarray, starts: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    """Add each row to its cell of every marginal."""
    for marginal in range(len(columns)):
        a, b, c = columns[marginal]
        first, second, third = table[a], table[b], table[c]
        a, b, c = starts[marginal]
        by_first, by_second, by_third = offsets[a:], offsets[b:], offsets[c:]
        for row in range(table.shape[1]):
            out[
                np.uint32(by_first[first[row]] + by_second[second[row]] + by_third[third[row]])
            ] += 1


@inner
def sweep(
    table: np.ndarray,
    column: int,
    columns: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    springs: np.ndarray,
    proposals: np.ndarray,
    allowances: np.ndarray,
    first_row: int,
    moved: np.ndarray,
) -> None:
    """Offer each row a new code in `column`, the first axis of all these marginals.

    A cell's spring is the slope of the energy in its count, and the slope's rise for each row. An
    offer is taken if it raises the energy by less than its allowance. `moved` is scratch space.
    """
    rows = table.shape[1]
    for step in range(rows):
        row = np.uint32(step + first_row if step + first_row < rows else step + first_row - rows)
        old, new = table[column, row], proposals[step]
        if old == new:
            continue
        rise = 0.0
        for term in range(len(columns)):
            rest = (
                offsets[starts[term, 1] + table[columns[term, 1], row]]
                + offsets[starts[term, 2] + table[columns[term, 2], row]]
            )
            source = np.uint32(rest + offsets[starts[term, 0] + old])
            sink = np.uint32(rest + offsets[starts[term, 0] + new])
            moved[term, 0], moved[term, 1] = source, sink
            if source != sink:
                rise += springs[sink, 0] - springs[source, 0]
                rise += (springs[sink, 1] + springs[source, 1]) / 2
        if rise < allowances[step]:
            table[column, row] = new
            for term in range(len(columns)):
                source, sink = moved[term, 0], moved[term, 1]
                springs[source, 0] -= springs[source, 1]
                springs[sink, 0] += springs[sink, 1]
