"""Where a release shows which rows belong together, look for a person's rows as a whole.

The classes of such rows are a history. It fits a person if each of them covers as many of the
person's rows as the history has there. A member's own history fits them, even if some of their
rows were suppressed; a long one fits hardly anybody else.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from anonopt.attacks.scene import Scene
from anonopt.tables.vectors import Floats, Rows

#: The people who are compared at once, with one bit for each.
_BLOCK = 512


def fitting_histories(scene: Scene, whose: Rows, linked: Rows) -> Floats:
    """For each row of the people: the share of that person's rows that their best history
    accounts for, and how surprising it is that the history fits.

    `whose` numbers the people's rows, and `linked` the release's.
    """
    whose, linked = pd.factorize(whose)[0], pd.factorize(linked)[0]
    surprise = np.bincount(linked, -np.log(scene.sizes / scene.sizes.sum())[scene.class_of])
    lengths = np.bincount(linked)
    order = np.lexsort((-surprise, -lengths))
    histories = _counts(np.argsort(order)[linked], scene.class_of, len(scene.sizes))
    # A need is a class, with the number of rows that some history has in it.
    needs, need_of = np.unique([histories.indices, histories.data], axis=1, return_inverse=True)
    people, links = _counts(whose, scene.record_of, len(scene.members)), scene.links()
    best = np.full(people.shape[0], -1)
    for first in range(0, len(best), _BLOCK):
        covered = (people[first : first + _BLOCK] @ links)[:, needs[0]].tocoo()
        is_met = covered.data >= needs[1][covered.col]
        person, need = covered.row[is_met], covered.col[is_met]
        meeting = np.zeros((needs.shape[1], _BLOCK // 64), dtype="<u8")
        np.bitwise_or.at(meeting, (need, person // 64), np.uint64(1) << (person % 64).astype("<u8"))
        fitting = np.bitwise_and.reduceat(meeting[need_of.ravel()], histories.indptr[:-1])
        # The histories run from the best to the worst, so only the first that fits counts.
        fitting[1:] &= ~np.bitwise_or.accumulate(fitting)[:-1]
        found = np.flatnonzero(fitting.any(axis=1))
        bits = np.unpackbits(fitting[found].view(np.uint8), axis=1, bitorder="little")
        history, person = np.nonzero(bits)
        best[first + person] = order[found[history]]
    share = np.minimum(lengths[best] / np.bincount(whose), 1)
    return (np.column_stack([share, surprise[best]]) * (best >= 0)[:, None])[whose]


def _counts(groups: Rows, kinds: Rows, width: int) -> csr_array:
    """How many rows each group has of each kind."""
    ones = np.ones(len(groups), dtype=np.int64)
    return csr_array((ones, (groups, kinds)), shape=(groups.max() + 1, width))
