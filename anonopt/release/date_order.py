"""Put the means or draws of generalized dates in the order that the codebook states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from anonopt.tables.vectors import Flags, Floats


@dataclass
class Dates:
    """For each row, in days since 1970: the date that was read, and the ends of its label.

    may_lack:  the label also stands for a missing date
    """

    read: Floats
    first: Floats
    last: Floats
    may_lack: Flags


def put_in_order(
    columns: Mapping[str, Dates], pairs: Sequence[tuple[str, str]], rng: np.random.Generator | None
) -> None:
    """Each date stays within its label. `pairs` holds an earlier and a later column.

    A date that the row's other labels rule out is drawn again or, without `rng`, centred again.
    If they rule out all the dates of a label, the date is missing.
    """
    rounds = [(columns[early], columns[late]) for early, late in pairs] * len(columns)
    for early, late in rounds:
        for own in late, early:
            is_ruled_out = (early.first > late.last) & ~np.isnan(early.read + late.read)
            own.read = np.where(is_ruled_out & own.may_lack, np.nan, own.read)
        known = ~np.isnan(early.read + late.read)
        late.first = np.where(known, np.clip(early.first, late.first, late.last), late.first)
        early.last = np.where(known, np.clip(late.last, early.first, early.last), early.last)
    for own in columns.values():
        read = np.clip(own.read, own.first, own.last)
        rows = np.flatnonzero((np.abs(read - own.read) > 0) & np.isfinite(own.last - own.first))
        first, last = own.first[rows], own.last[rows]
        offsets = (last - first) / 2 if rng is None else rng.random(len(rows)) * (last - first + 1)
        read[rows] = np.clip(np.floor(first + offsets), first, last)
        own.read = read
    # Both ends of the labels are now in order, so two reversed dates fit each other's label.
    for early, late in rounds:
        swap = (early.read > late.read) & (early.first <= late.read) & (early.read <= late.last)
        early.read, late.read = (
            np.where(swap, late.read, early.read),
            np.where(swap, early.read, late.read),
        )
