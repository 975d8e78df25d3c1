"""Whether a published column names anything beyond its top or its bottom.

It takes labels apart with the verifier's own parser, and asks the schema only what one value means.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from anonopt.privacy.cells import set_members
from anonopt.privacy.verifier import rejected
from anonopt.tables.schema import ColumnSchema

_INTERVAL = re.compile(r"[\[(\]](.+?), ?(.+)[\])\[]")
_RANGE = re.compile(r"(-?[0-9.]+) *(?:-|–|to|\.\.) *(-?[0-9.]+)")
_BOUND = re.compile(r"[<>]=?(.+)")


def beyond_tails(cells: Iterable[str], schema: ColumnSchema) -> list[str]:
    """Those of a column's distinct cells that name a value above its top or below its bottom."""
    owners: list[str] = []
    ends: list[str] = []
    values = []
    for cell in cells:
        for part in set_members(cell) or [cell]:
            found = _INTERVAL.fullmatch(part) or _BOUND.fullmatch(part)
            if not found and schema.kind == "number":
                found = _RANGE.fullmatch(part)
            if found:
                owners += [cell] * len(found.groups())
                ends += found.groups()
            else:
                values.append((cell, part))
    # A label's ends are spelt plainly, and a value as the input had it.
    plain = ColumnSchema(kind=schema.kind, unit=schema.unit, decimal=".")
    bottom, top = plain.ends([schema.bottom or "", schema.top or ""])[0]
    named = np.concatenate([plain.ends(ends)[0], schema.ends(part for _, part in values)[0]])
    owners += [cell for cell, _ in values]
    return list(
        dict.fromkeys(owners[at] for at in np.flatnonzero((named > top) | (named < bottom)))
    )


def verify_tails(name: str, cells: Iterable[str], schema: ColumnSchema) -> None:
    if beyond := beyond_tails(cells, schema):
        raise rejected(f"{len(beyond):,} of the values of {name!r} lie beyond its top or bottom")
