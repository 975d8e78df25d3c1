"""Which groups of people suppression hit hardest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from anonopt.operators.generalization.exposure.kept import stretches
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import tally
from anonopt.tables import encode
from anonopt.utility.features import Feature, Mask

MOST_GROUPS = 5
#: A group that loses this share comes before any that loses less, however large, and is warned of.
GRAVE_SHARE = 0.25
#: An unchanged column with more values than this is not searched for groups.
_MOST_KEPT_VALUES = 200
#: A group is hit hard if it loses this many times the share that the other rows lose...
_LEAST_RATIO = 3
#: ...and the log-likelihood ratio for that passes this, plus the log of the groups tried.
_LEAST_EVIDENCE = 4


class _Counts(NamedTuple):
    """Per value of one column, its rows and how many of them were removed."""

    values: list[str]
    rows: np.ndarray
    removed: np.ndarray


class _Group(NamedTuple):
    relation: str
    value: str
    rows: int
    removed: int
    evidence: float

    def gravity(self) -> tuple[bool, float]:
        return self.removed >= GRAVE_SHARE * self.rows, self.evidence


def hardest_hit(
    problem: Problem, kept: Mask, sampled: Mapping[str, Feature]
) -> list[dict[str, Any]]:
    """For each column its worst group, if any was hit hard: a value, or one end of the order."""
    if kept.all():
        return []
    share = problem.weight[~kept].sum() / problem.total
    found = []
    for name, counts in _by_value(problem, kept, sampled):
        groups = _hard_hit(counts, problem.schema[name].numbers(counts.values), share)
        if worst := max(groups, key=_Group.gravity, default=None):
            found.append((name, worst))
    found.sort(key=lambda named: named[1].gravity(), reverse=True)
    return [
        {
            "column": name,
            "text": f"{name} {group.relation} {group.value or 'blank'}",
            "rows": group.rows,
            "removed": group.removed,
        }
        for name, group in found[:MOST_GROUPS]
    ]


def _by_value(
    problem: Problem, kept: Mask, sampled: Mapping[str, Feature]
) -> Iterator[tuple[str, _Counts]]:
    for column in problem.columns:
        own = column.feature
        removed = tally(own.codes[~kept], problem.weight[~kept], len(own.values))
        held = np.flatnonzero(own.counts)  # Some values may be a population's alone.
        values = [own.values[code] for code in held]
        yield column.name, _Counts(values, own.counts[held], removed[held])
    names = [name for name, own in sampled.items() if len(own.values) <= _MOST_KEPT_VALUES]
    tallies: dict[str, list[pd.DataFrame]] = {name: [] for name in names}
    for rows, cells in stretches(problem, names) if names else ():
        for name, column_cells in cells.items():
            codes, values = column_cells.codes, column_cells.values.to_pylist()
            both = [tally(own, length=len(values)) for own in (codes, codes[~kept[rows]])]
            tallies[name].append(pd.DataFrame(np.transpose(both), index=values))
    for name, parts in tallies.items():
        total = pd.concat(parts).groupby(level=0).sum()
        values = encode(total.index[total[0] > 0])[1]
        yield name, _Counts(values, *total.loc[values].to_numpy().T)


def _hard_hit(counts: _Counts, numbers: np.ndarray | None, share: float) -> Iterator[_Group]:
    kinds = [("is", np.arange(len(counts.values)), counts.rows, counts.removed)]
    if numbers is not None:
        rising = np.argsort(numbers, kind="stable")[: np.count_nonzero(~np.isnan(numbers))]
        for relation, order in (("is at most", rising), ("is at least", rising[::-1])):
            sums = np.cumsum(counts.rows[order]), np.cumsum(counts.removed[order])
            kinds.append((relation, order, *sums))
    least = _LEAST_EVIDENCE + np.log(len(counts.values))
    for relation, codes, rows, removed in kinds:
        evidence = _excess(removed, rows * share) + _excess(rows - removed, rows * (1 - share))
        rest = (counts.removed.sum() - removed) / np.maximum(counts.rows.sum() - rows, 1)
        is_hard = removed >= rows * np.minimum(_LEAST_RATIO * rest, (1 + share) / 2)
        is_hard &= evidence > least
        for among in (is_hard, is_hard & (removed >= GRAVE_SHARE * rows)):
            if among.any():
                at = int(np.argmax(np.where(among, evidence, 0)))
                value = counts.values[codes[at]]
                yield _Group(relation, value, int(rows[at]), int(removed[at]), evidence[at])


def _excess(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """One term of a log-likelihood ratio; 0 where nothing was found."""
    return found * np.log(np.maximum(found, 1) / expected)
