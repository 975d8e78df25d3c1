from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from anonopt.hierarchy.builders import build_hierarchy
from anonopt.hierarchy.files import read_hierarchy
from anonopt.hierarchy.tree import Hierarchy
from anonopt.tables import encode


def hierarchies_for(
    frame: pd.DataFrame,
    columns: Sequence[str],
    source: Any,
    *,
    builders: Mapping[str, str] | None = None,
    date_format: str | None = None,
) -> dict[str, Hierarchy]:
    if isinstance(source, str | Path):
        files = sorted(Path(source).glob("*.csv"))
        source = {c: f for c in columns for f in files if f"_{f.stem}".endswith(f"_{c}")}
    found = {}
    for column in columns:
        given = (source or {}).get(column)
        if given is None:
            if builders and column in builders:
                found[column] = build_hierarchy(column, frame[column], builders[column])
            continue
        if isinstance(given, str | Path):
            given = read_hierarchy(given, column)
        chains = [tuple(chain) for chain in getattr(given, "chains", given)]
        leaves = {chain[0] for chain in chains}
        for value in encode(frame[column])[1]:
            if value not in leaves:
                chains.append((value,) * (len(chains[0]) - 1) + chains[0][-1:])
        found[column] = Hierarchy(column, tuple(chains))
    return found
