"""A streamed column's values counted for its schema."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from anonopt.parallel.ahead import map_ahead
from anonopt.streaming.spool import Part
from anonopt.tables.schema import Tally


def tally_of(parts: Sequence[Part], jobs: int | None, name: str, rows: int | None) -> Tally:
    """Of the column's first `rows` rows, or of all."""

    def of_part(part: Part) -> Tally:
        codes, values = part.read([name])[name]
        own = Tally.coded(codes[: rows and rows - part.first], values)
        return own._replace(first=own.first + part.first)

    tallies: list[Tally] = []
    for tally in map_ahead(of_part, [p for p in parts if rows is None or p.first < rows], jobs):
        tallies.append(tally)
        # Joined whenever the later ones outweigh the first, which takes linear time in all.
        if sum(len(later.values) for later in tallies[1:]) > len(tallies[0].values):
            tallies = [_joined(tallies)]
    return _joined(tallies)


def _joined(tallies: Sequence[Tally]) -> Tally:
    values, counts, first = zip(*tallies, strict=True)
    joined = Tally.of(pa.concat_arrays(values), np.concatenate(counts))
    return joined._replace(first=np.concatenate(first)[joined.first])
