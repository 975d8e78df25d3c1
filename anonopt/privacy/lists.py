"""Sensitive cells that are lists. `HIV` and `HIV,asthma` are two values, and both tell of HIV."""

from __future__ import annotations

import numpy as np
import pandas as pd

from anonopt.privacy.counts import ValueCounts
from anonopt.tables.columns import a_few, folded


def items_of(value: str, separator: str) -> dict[str, str]:
    """Each item as it is compared, and as it was typed."""
    return {folded(item): item.strip() for item in value.split(separator) if item.strip()}


def shared_items(counts: ValueCounts, separator: str) -> pd.DataFrame:
    """Each `group` and `item` such that every known value of that class lists the item."""
    spellings: dict[str, str] = {}
    listed = [
        (code, spellings.setdefault(key, item))
        for code, value in enumerate(counts.values)
        for key, item in items_of(value, separator).items()
    ]
    held = pd.DataFrame({"group": counts.group, "value": counts.value})
    pairs = held.merge(pd.DataFrame(listed, columns=["value", "item"]), on="value")
    sizes = pairs.groupby(["group", "item"]).size().reset_index(name="size")
    return sizes[sizes["size"] == counts.distinct_values()[sizes["group"]]][["group", "item"]]


def shared_item_warnings(name: str, counts: ValueCounts, rows: np.ndarray) -> list[str]:
    """`rows` counts each class's rows."""
    if not counts.schema.separator:
        return []
    shared = shared_items(counts, counts.schema.separator)
    shared = shared[counts.distinct_values()[shared["group"]] > 1]
    if shared.empty:
        return []
    return [
        f"The cells of {name} are lists. {rows[shared['group'].unique()].sum():,} rows are in "
        f"classes whose values differ, but all share {a_few(shared['item'].value_counts().index)}. "
        "The privacy models count whole cells, so that is given away. Give each item a column of "
        "its own."
    ]
