"""The cells that are published unchanged, whether in memory or on disk.

The time between two shifted dates is among them, since the shift leaves it as it is.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.dependence.cells import are_groups, sampled_positions
from anonopt.privacy.dependence.search import shown_name
from anonopt.privacy.surveys.shifted_dates import date_pairs, owners_of
from anonopt.tables.coded import Coded
from anonopt.tables.dataset import NEARLY_UNIQUE, Stretch
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import is_missing, strings
from anonopt.utility.features import Feature

_DAYS = ColumnSchema(kind="number")


def unchanged_columns(problem: Problem) -> list[str]:
    return [name for name in problem.published if name not in (*problem.qi, *problem.pseudonyms)]


def group_pseudonyms(problem: Problem) -> list[str]:
    """The pseudonyms that many people share, such as a clinic's. A register undoes them by who is
    in each group, so they tell as much as an unchanged column."""
    if not (names := [name for name in problem.pseudonyms if name != problem.person]):
        return []
    people = owners_of(problem.frame, problem.person).max() + 1 if problem.person else problem.total
    return [name for name in names if are_groups(len(problem.features[name].values), people)]


def personal_columns(problem: Problem) -> dict[str, str]:
    """All but pseudonyms that links a person's rows, each with its mark in `linked_people`."""
    dates = dict.fromkeys(linking_dates(problem), "is_date")
    return dates | dict.fromkeys(_linking_columns(problem), "is_unchanged")


def linking_dates(problem: Problem) -> list[str]:
    """The shifted dates that most people have just one of, such as a birth's. All of a person's
    rows show it alike, so it links them as a pseudonym would."""
    if not problem.person or problem.person in problem.pseudonyms or not problem.shifted:
        return []
    owners, found = owners_of(problem.frame, problem.person), []
    for name in problem.shifted:
        days = pd.Series(problem.schema[name].ends(problem.frame[name])[0]).groupby(owners)
        different = days.nunique()[days.count() > 1]
        if (different == 1).sum() > len(different) / 2:
            found.append(name)
    return found


def _linking_columns(problem: Problem) -> list[str]:
    """The unchanged columns in which most people have one value, and that their own, such as a
    record number or a salary. Those too link a person's rows."""
    if not problem.person or problem.person in problem.pseudonyms:
        return []
    owners = owners_of(problem.frame, problem.person)
    if owners.max() + 1 == problem.total:
        return []
    names = (name for name in unchanged_columns(problem) if name not in problem.clustered)
    return [name for name in names if _is_personal(problem, name, owners)]


def _is_personal(problem: Problem, name: str, owners: np.ndarray) -> bool:
    people = owners.max() + 1
    # For each person: the hash of one of their values, their known cells, and whether those differ.
    held, known, varies = (np.zeros(people, kind) for kind in (np.uint64, int, bool))
    for rows, cells in stretches(problem, [name]):
        codes, values = cells[name].codes, cells[name].values
        is_known = ~is_missing(values)[codes]
        whose = owners[rows[is_known]]
        hashes = pd.util.hash_array(values.to_numpy(zero_copy_only=False))[codes[is_known]]
        is_new = known[whose] == 0
        held[whose[is_new]] = hashes[is_new]
        varies[whose[held[whose] != hashes]] = True
        np.add.at(known, whose, 1)
    is_steady = 2 * varies.sum() < (known > 1).sum()
    return bool(is_steady and len(pd.unique(held[known > 0])) > NEARLY_UNIQUE * people)


def shown_ones(determined: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Those of the determined that are quasi-identifiers, each with its column's own name."""
    return {n: own[0] for n, own in determined.items() if n.startswith(shown_name(own[0]))}


def showing_columns(problem: Problem, shown: str, qi: str) -> list[str]:
    """The columns and intervals that one of the `shown_ones` is named after."""
    listed = f" and {shown.removeprefix(shown_name(qi))} and "
    names = *unchanged_columns(problem), *group_pseudonyms(problem), *interval_names(problem)
    return [name for name in names if f" and {name} and " in listed]


def interval_names(problem: Problem) -> dict[str, tuple[str, str]]:
    return date_pairs(problem.shifted)


def intervals(problem: Problem, rows: np.ndarray | slice) -> Iterator[tuple[str, Feature]]:
    """For these rows of the frame, the days between each two shifted dates."""
    days = {n: problem.schema[n].ends(problem.frame[n].iloc[rows])[0] for n in problem.shifted}
    for name, (first, second) in interval_names(problem).items():
        numbers, codes = np.unique(days[second] - days[first], return_inverse=True)
        yield name, Feature(codes.astype(np.int32), list(map(str, numbers)), numbers, None, _DAYS)


def stretches(problem: Problem, names: Sequence[str]) -> Iterator[Stretch]:
    """Every row of the table, a stretch at a time."""
    if problem.merging:
        yield from problem.merging.read(names)
        return
    between = {name: own for name, own in intervals(problem, slice(None)) if name in names}
    features = (between.get(name) or problem.features[name] for name in names)
    cells = (Coded(own.codes, strings(own.values)) for own in features)
    yield Stretch(np.arange(len(problem.frame)), dict(zip(names, cells, strict=True)))


def sample(problem: Problem) -> tuple[np.ndarray, dict[str, Feature]]:
    """Rows at random: the row of the frame that stands for each, and their unchanged cells."""
    names, chosen = unchanged_columns(problem), sampled_positions(problem.total)
    first, rows, cells = 0, [], []
    is_searched = names or problem.shifted or group_pseudonyms(problem)
    for stretch in stretches(problem, names) if is_searched else ():
        among = chosen[(first <= chosen) & (chosen < first + len(stretch.rows))] - first
        rows.append(stretch.rows[among])
        cells.append([stretch.cells[name].take(among).texts() for name in names])
        first += len(stretch.rows)
    features = {
        name: Feature.of(pa.concat_arrays(own), None, problem.schema[name])
        for name, own in zip(names, zip(*cells, strict=True), strict=True)
    }
    return np.concatenate(rows or [chosen[:0]]), features
