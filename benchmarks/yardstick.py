"""Loss and discernibility of any program's release, from its text alone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from anonopt.hierarchy import hierarchies_for


def score(
    original: pd.DataFrame, in_order: pd.DataFrame, qi: Sequence[str], hierarchies: Path
) -> dict[str, float]:
    """`in_order` has the original's rows in their order, a suppressed one as `*` throughout."""
    losses = []
    for name, hierarchy in hierarchies_for(original, qi, hierarchies).items():
        covered = {label: _covered(label, hierarchy.chains) for label in in_order[name].unique()}
        losses.append((in_order[name].map(covered).mean() - 1) / (len(hierarchy.chains) - 1))
    kept = in_order[(in_order[list(qi)] != "*").any(axis=1)]
    sizes, rows = kept.groupby(list(qi)).size(), len(original)
    return {
        "k": int(sizes.min()),
        "loss": sum(losses) / len(losses),
        "discernibility": int((sizes**2).sum()) + (rows - len(kept)) * rows,
    }


def _covered(label: str, chains: Sequence[Sequence[str]]) -> int:
    if label.startswith("{"):  # The benchmark's values need no escapes.
        return label.count("|") + 1
    if interval := re.fullmatch(r"\[(\d+), (\d+)\]", label):
        return sum(int(interval[1]) <= int(chain[0]) <= int(interval[2]) for chain in chains)
    return sum(label == "*" or label in chain for chain in chains)
