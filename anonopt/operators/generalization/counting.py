"""The kernel that sorts rows into classes. It compares whole keys, so its counts are exact."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.compiling import helper, inner
from anonopt.operators.generalization.global_recoding.decoding import Mapping, decode
from anonopt.operators.generalization.global_recoding.genes import Coding
from anonopt.operators.generalization.rows import Rows
from anonopt.search.space import Genomes

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_KEY_LIMIT = 2.0**62


class Classes(NamedTuple):
    """Each row's class, and one row of each class. The rest is scratch."""

    of_row: NDArray[np.uint32]
    first_row: NDArray[np.uint32]
    keys: NDArray[np.uint64]
    table: NDArray[np.uint32]
    used: NDArray[np.uint32]


def new_classes(rows: int) -> Classes:
    size = 16
    while size < 3 * rows:
        size *= 2
    return Classes(
        np.empty(rows, np.uint32),
        np.empty(rows, np.uint32),
        np.empty(rows, np.uint64),
        np.zeros(size, np.uint32),
        np.empty(rows, np.uint32),
    )


@helper
def classify(coding: Coding, rows: Rows, mapping: Mapping, skip: int, classes: Classes) -> int:
    """Group the rows by their labels in every column but `skip`; return the number of classes."""
    keys, span = classes.keys, 1.0
    keys[:] = 0
    for column in range(len(coding.kind)):
        count = mapping.label_count[column]
        if count == 1 or column == skip:
            continue
        if span * count >= _KEY_LIMIT:
            span = float(_number(classes, span))
            for row in range(len(keys)):
                keys[row] = classes.of_row[row]
        codes, label = rows.codes[column], mapping.label[coding.first_atom[column] :]
        factor = np.uint64(count)
        if count == coding.first_atom[column + 1] - coding.first_atom[column]:
            for row in range(len(keys)):  # Every atom is its own label, and this vectorizes.
                keys[row] = keys[row] * factor + codes[row]
        else:
            for row in range(len(keys)):
                keys[row] = keys[row] * factor + label[codes[row]]
        span *= count
    return _number(classes, span)


@helper
def _number(classes: Classes, span: float) -> int:
    """Number the distinct keys. The table holds a class plus one, and is left empty again."""
    keys, table, first_row, count = classes.keys, classes.table, classes.first_row, 0
    mask, direct = np.uint64(len(table) - 1), span <= len(table)
    for row in range(len(keys)):
        key = place = keys[row]
        if not direct:
            mixed = (key ^ (key >> np.uint64(31))) * _GOLDEN
            place = (mixed >> np.uint64(32)) & mask
            while table[place] != 0 and keys[first_row[table[place] - np.uint64(1)]] != key:
                place = (place + np.uint64(1)) & mask
        if table[place] == 0:
            first_row[count], classes.used[count] = row, place
            count += 1
            table[place] = count
        classes.of_row[row] = table[place] - 1
    for place in classes.used[:count]:
        table[place] = 0
    return count


@inner
def sort_by_group(
    group_of: NDArray[np.uint32], groups: int, starts: NDArray[np.int64], members: NDArray[np.int64]
) -> None:
    """A counting sort: group g's rows become `members[starts[g] : starts[g + 1]]`."""
    starts[: groups + 2] = 0
    for group in group_of:
        starts[group + 2] += 1
    for group in range(groups):
        starts[group + 2] += starts[group + 1]
    for row in range(len(group_of)):
        members[starts[group_of[row] + 1]] = row
        starts[group_of[row] + 1] += 1


@inner
def classify_plan(
    coding: Coding, rows: Rows, genome: Genomes, mapping: Mapping, classes: Classes
) -> int:
    """Decode a genome and group the rows by it; return the number of classes."""
    for column in range(len(coding.kind)):
        decode(coding, column, genome, mapping)
    return classify(coding, rows, mapping, -1, classes)
