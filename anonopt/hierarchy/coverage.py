"""Fit a supplied hierarchy to the values that its column really holds."""

from __future__ import annotations

import re
from dataclasses import replace
from decimal import Decimal

from anonopt.errors import InputError
from anonopt.hierarchy.tree import Chain, Hierarchy
from anonopt.tables.columns import a_few, folded
from anonopt.tables.schema import UNKNOWN, ColumnSchema, guess_column
from anonopt.tables.values import NUMBER, is_missing


def covering(
    hierarchy: Hierarchy, values: list[str], source: str, schema: ColumnSchema = UNKNOWN
) -> Hierarchy:
    """The hierarchy with every value as a leaf, or an error that names the ones it lacks."""
    leaves = {chain[0] for chain in hierarchy.chains}
    absent = [value for value in values if value not in leaves]
    if not absent:
        return hierarchy
    apart = ("*", f">={schema.top}", f"<{schema.bottom}")
    gaps = [v for v, gap in zip(absent, is_missing(absent), strict=True) if gap or v in apart]
    others = [value for value in absent if value not in gaps]
    chains = _respelt(hierarchy, others, set(values), schema) if others else hierarchy.chains
    leaves = {chain[0] for chain in chains}
    if uncovered := [value for value in others if value not in leaves]:
        raise InputError(
            f"The hierarchy of {hierarchy.column!r} ({source}) lacks {len(uncovered):,} of the "
            f"column's {len(values):,} values: {a_few(uncovered)}. Add a line for each."
        )
    return replace(hierarchy, chains=(*chains, *(_under_root(gap, chains) for gap in gaps)))


def _respelt(
    hierarchy: Hierarchy, absent: list[str], held: set[str], schema: ColumnSchema
) -> tuple[Chain, ...]:
    """Leaves in the table's spelling, where just one leaf means the same: `male`, `34.0`, a day."""
    leaves = [chain[0] for chain in hierarchy.chains]
    leaf_meanings, value_meanings = _meanings(leaves, schema), _meanings(absent, schema)
    owners: dict[object, list[str]] = {}
    for leaf, meaning in zip(leaves, leaf_meanings, strict=True):
        owners.setdefault(meaning, []).append(leaf)
    spellings: dict[str, list[str]] = {}
    for value, meaning in zip(absent, value_meanings, strict=True):
        if len(alike := owners.get(meaning, [])) == 1:
            spellings.setdefault(alike[0], alike * (alike[0] in held)).append(value)
    return tuple(
        (spelling, *above)
        for leaf, *above in hierarchy.chains
        for spelling in spellings.get(leaf, [leaf])
    )


def _meanings(texts: list[str], schema: ColumnSchema) -> list[object]:
    """A hierarchy may spell its numbers and dates in another way than the table does."""
    own = guess_column("", texts, ColumnSchema(date_format=schema.date_format))
    own = schema if own.doubt else own
    plain = own.plain(texts) if own.is_scale else [""] * len(texts)
    sides = own.sides(texts) if own.is_scale else [0] * len(texts)
    spelt = (
        end if end and not side else t for t, end, side in zip(texts, plain, sides, strict=True)
    )
    return [Decimal(text) if re.fullmatch(NUMBER, text) else folded(text) for text in spelt]


def _under_root(value: str, chains: tuple[Chain, ...]) -> Chain:
    """The value repeated, unless a label has that text (NA for North America): then the root."""
    depth, root = len(chains[0]), chains[0][-1]
    taken = (level for level in range(1, depth) if any(c[level] == value for c in chains))
    repeats = next(taken, depth - 1)
    return (value,) * repeats + (root,) * (depth - repeats)
