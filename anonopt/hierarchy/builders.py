from __future__ import annotations

from collections.abc import Iterable

from anonopt.hierarchy.labels import ROOT, interval_label, set_label
from anonopt.hierarchy.tree import Hierarchy
from anonopt.tables import encode, is_missing, parse_numbers


def check_builder(spec: str) -> str:
    return spec


def build_hierarchy(
    column: str,
    values: Iterable[str],
    builder: str | None = None,
    *,
    date_format: str | None = None,
) -> Hierarchy:
    distinct = encode(values)[1]
    present = distinct[: int((~is_missing(distinct)).sum())]
    numeric = parse_numbers(present) is not None
    chains = {value: [value] for value in distinct}
    for parts in (16, 8, 4, 2):
        if parts < len(present):
            for part in range(parts):
                group = present[part * len(present) // parts : (part + 1) * len(present) // parts]
                label = interval_label(group[0], group[-1]) if numeric else set_label(group)
                for value in group:
                    chains[value].append(label)
            for value in distinct[len(present) :]:
                chains[value].append(value)
    return Hierarchy(column, tuple((*chain, ROOT) for chain in chains.values()))
