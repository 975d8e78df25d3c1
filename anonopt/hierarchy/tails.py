"""Fit a supplied hierarchy to a column that has a top or a bottom."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from anonopt.hierarchy.labels import claim_of, open_label
from anonopt.hierarchy.tree import Hierarchy
from anonopt.tables.schema import ColumnSchema


def with_tails(hierarchy: Hierarchy, schema: ColumnSchema) -> Hierarchy:
    """The leaves of a tail become one, and a label that reaches into it is open: `>=80`."""
    if schema.top is not None:
        hierarchy = _with_tail(hierarchy, schema, f">={schema.top}", 1)
    if schema.bottom is not None:
        hierarchy = _with_tail(hierarchy, schema, f"<{schema.bottom}", -1)
    return hierarchy


def _with_tail(hierarchy: Hierarchy, schema: ColumnSchema, tail: str, side: int) -> Hierarchy:
    levels = np.array(hierarchy.chains, dtype=object).T
    plain = np.array(schema.plain(levels[0]), dtype=object)
    # Measured towards the tail, so that one rule serves both sides.
    (ends, sides), limit = schema.ends(levels[0]), side * schema.tails[max(side, 0)]
    along, known = side * ends, ~np.isnan(ends)
    beyond = np.array(schema.read(levels[0]).to_pylist()) == tail
    if not known.any():
        return hierarchy
    inside = schema.spell(side * math.nextafter(limit, math.inf))
    nearest = (
        np.where(beyond, -along, -np.inf) if beyond.any() else np.nan_to_num(along, nan=-np.inf)
    )
    anchor, reaching, chain = int(nearest.argmax()), beyond.copy(), [tail]
    for level in levels[1:-1]:
        if schema.kind == "number":
            claims = {label: claim_of(label) for label in level}
            wide = {label for label, claim in claims.items() if claim and claim(inside)}
            reaching |= known & np.array([label in wide for label in level])
        for label in set(level[reaching]):
            members = level == label
            rest = np.flatnonzero(members & known & ~beyond)
            if not len(rest):
                level[members] = tail
            elif (sides[rest] == -side).any() or label[:1] == ("<" if side > 0 else ">"):
                level[members] = levels[-1, 0]
            else:
                level[members] = open_label(plain[rest[along[rest].argmin()]], side)
            reaching |= members
        chain.append(level[anchor] if reaching[anchor] else tail)
    chains = [*map(tuple, levels.T[~beyond]), (*chain, levels[-1, 0])]
    return replace(hierarchy, chains=tuple(chains))
