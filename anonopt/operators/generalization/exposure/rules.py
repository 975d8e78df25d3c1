"""Which published columns follow from a generalization's quasi-identifiers, or show one."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from anonopt.operators.generalization.exposure.kept import (
    group_pseudonyms,
    interval_names,
    intervals,
    shown_ones,
    unchanged_columns,
)
from anonopt.operators.generalization.exposure.singling import is_wide
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.dependence.cells import Cells, one_row_each
from anonopt.privacy.dependence.derived import all_derived, blank_in, determined_derived
from anonopt.privacy.dependence.in_part import partial_rules
from anonopt.privacy.dependence.search import determined_columns, shown_columns
from anonopt.tables.coded import Coded
from anonopt.tables.values import names_nobody, strings
from anonopt.utility.features import Feature


def determined(
    problem: Problem, rows: np.ndarray, kept_cells: Mapping[str, Feature]
) -> dict[str, tuple[str, ...]]:
    """From a sample: the unchanged columns that follow from quasi-identifiers, and from which.

    So too the pseudonyms of groups; what is derived from the others, such as a blank or a part of
    a code; the quasi-identifiers that they show, each as following from itself; and the shifted
    dates, each with the quasi-identifiers that it tells to within a year.
    """
    unchanged, kept_cells = kept_cells, {**kept_cells, **dict(intervals(problem, rows))}
    groups = group_pseudonyms(problem)
    if not kept_cells and not groups and not problem.shifted:
        return _known_rules(problem)
    among = _one_row_each(problem, rows)
    qi = {column.name: _cells(column.feature, rows[among]) for column in problem.columns}
    kept = {name: _cells(own, among) for name, own in kept_cells.items()}
    kept |= {name: Cells(problem.features[name].codes[rows[among]]) for name in groups}
    published = {
        name: Coded(own.codes[among], strings(own.values))
        for name, own in unchanged.items()
        if name in problem.published
    }
    blanks = {name: blank_in(name) for name in published if kept[name].is_blank is not None}
    found = determined_columns(
        qi, kept | {own.name: Cells(own.of(published).codes) for own in blanks.values()}
    )
    for name in blanks.keys() & found.keys():
        found.pop(blanks[name].name, None)
    unfound = {name: own for name, own in published.items() if name not in found}
    shown = shown_columns(qi, kept, found)
    # What follows from quasi-identifiers that are counted exactly adds nothing to them.
    derived = determined_derived(qi, unfound, problem.schema)
    found |= {name: own for name, own in derived.items() if set(own) - {*shown.values()}}
    found |= {name: (own,) for name, own in shown.items()}
    if problem.shifted:
        exact = {name: kept[name] for name in unchanged}
        # What an interval or a kept column tells exactly is counted, and a date adds nothing to it.
        counted = {*shown.values()}
        counted |= {
            own[0] for n, own in found.items() if n in interval_names(problem) and not own[1:]
        }
        found |= _told_by_dates(problem, rows[among], exact, counted)
    return _known_rules(problem) | found


def partly_determined(
    problem: Problem,
    recoded: Recoded,
    rows: np.ndarray,
    kept_cells: Mapping[str, Feature],
    counted: Mapping[str, Sequence[str]],
) -> dict[str, list[str]]:
    """From a sample: the other unchanged columns that undo wide labels in only some of the rows."""
    if not (names := [name for name in kept_cells if name not in counted]):
        return {}
    among, shown = _one_row_each(problem, rows), shown_ones(counted).values()
    wide = [name for name in problem.qi if name not in shown and is_wide(problem, recoded, name)]
    if not wide:
        return {}
    qi = {column.name: _cells(column.feature, rows[among]) for column in problem.columns}
    undone: dict[str, set[str]] = {}
    for rule in partial_rules(qi, {name: _cells(kept_cells[name], among) for name in names}):
        if rule.is_plain and (own := {*rule.sources} & {*wide}):
            undone.setdefault(rule.column, set()).update(own)
    return {column: [name for name in wide if name in own] for column, own in undone.items()}


def _one_row_each(problem: Problem, rows: np.ndarray) -> np.ndarray:
    if not (people := problem.people()):
        return np.arange(len(rows))
    return one_row_each(people.codes[rows], names_nobody(people.values)[people.codes[rows]])


def _known_rules(problem: Problem) -> dict[str, tuple[str, ...]]:
    """The plan's rules, less those of columns that have been edited out of it."""
    if not problem.known_rules:
        return {}
    unchanged = unchanged_columns(problem)
    names = {*unchanged, *problem.pseudonyms, *problem.shifted, *interval_names(problem)}
    counted = {*names, *all_derived(unchanged, problem.schema)}
    counted |= {
        shown for shown in shown_ones(problem.known_rules) if any(n in shown for n in names)
    }
    rules = problem.known_rules.items()
    return {name: own for name, own in rules if name in counted and set(own) <= {*problem.qi}}


def _told_by_dates(
    problem: Problem, rows: np.ndarray, unchanged: Mapping[str, Cells], counted: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """By shifted date, the quasi-identifiers that it follows from or that follow from it, as an
    age does from a birth date, or a birth date from an admission and the age at it."""
    qi = {column.name: _cells(column.feature, rows) for column in problem.columns}
    dates = {}
    for name in problem.shifted:
        days = problem.schema[name].ends(problem.frame[name].iloc[rows])[0]
        # The shift hides a date's month and weekday, so rows are alike if their years are.
        years = np.nan_to_num(days).astype(int).astype("datetime64[D]").astype("datetime64[Y]")
        codes = np.unique(years, return_inverse=True)[1] + 1
        dates[name] = Cells(np.where(np.isnan(days), 0, codes), days, is_blank=np.isnan(days))
    forwards = determined_columns(qi, dates)
    backwards = determined_columns({**unchanged, **dates}, qi)
    told = {
        date: tuple(
            name
            for name in qi
            if name not in counted
            and (name in forwards.get(date, ()) or date in backwards.get(name, ()))
        )
        for date in dates
    }
    return {date: names for date, names in told.items() if names}


def _cells(feature: Feature, rows: np.ndarray) -> Cells:
    return Cells.of(feature.codes[rows], feature.values, feature.schema)
