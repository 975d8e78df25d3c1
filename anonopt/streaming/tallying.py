"""A streamed column's values counted for its schema."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from anonopt.streaming.spool import Part
from anonopt.tables.schema import Tally


def tally_of(parts: Sequence[Part], name: str, rows: int | None) -> Tally:
    """Of the column's first `rows` rows, or of all."""
    tallies: list[Tally] = []
    for part in parts:
        if rows is not None and part.first >= rows:
            break
        codes, values = part.read([name])[name]
        own = Tally.coded(codes[: rows and rows - part.first], values)
        tallies.append(own._replace(first=own.first + part.first))
        # Joined whenever the later ones outweigh the first, which takes linear time in all.
        if sum(len(later.values) for later in tallies[1:]) > len(tallies[0].values):
            tallies = [_joined(tallies)]
    return _joined(tallies)


def _joined(tallies: Sequence[Tally]) -> Tally:
    values, counts, first = zip(*tallies, strict=True)
    joined = Tally.of(pa.concat_arrays(values), np.concatenate(counts))
    return joined._replace(first=np.concatenate(first)[joined.first])
