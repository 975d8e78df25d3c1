"""Shifts, scales and mixes of columns, also within the groups that the rows show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from anonopt.hierarchy.covers import Domain
from anonopt.release.undoing.columns import (
    LEAST_EVIDENCE,
    OF_SPREAD,
    STRETCH,
    is_true,
    shown_numbers,
    true_numbers,
)
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Floats, Rows

#: Groups are fitted apart if there are at most so many.
_MOST_GROUPS = 500


def unmixed_columns(
    table: pd.DataFrame, members: pd.DataFrame, names: Iterable[str], schema: Schema
) -> dict[str, pd.Series]:
    """The columns that follow far more closely from all the changed numbers, or from those within
    the groups that the rows show, than from their own cells: as after a shift for each clinic."""
    owners, domains, numbers = members.iloc[table.index], {}, {}
    for name in (own for own in names if own in table and own in members):
        domain = Domain(name, owners[name].astype(str), schema.get(name, UNKNOWN))
        shown = table[name].astype(str)
        if len(domain.positions) and not is_true(shown, domain, {}):
            domains[name], numbers[name] = domain, shown_numbers(shown, domain)
    inputs = pd.DataFrame(numbers).replace([-np.inf, np.inf], np.nan).dropna(axis=1, how="all")
    if inputs.empty:
        return {}
    most = min(len(table) // LEAST_EVIDENCE, _MOST_GROUPS)
    few = [name for name in table if 1 < table[name].nunique() <= most]
    everyone = np.zeros(len(table), dtype=np.intp)
    sets = [[name] for name in few] + [few] * (len(few) > 1)
    groupings = [table.groupby(own, dropna=False).ngroup().to_numpy() for own in sets]
    groupings = [everyone, *(own for own in groupings if own.max() < most)]
    filled, found = inputs.fillna(inputs.median()), {}
    for name in inputs:
        true = np.where(inputs[name].isna(), np.nan, true_numbers(domains[name]))
        if (is_known := np.isfinite(true)).sum() < max(STRETCH, inputs.shape[1] + 3):
            continue
        alone, true = filled[[name]].to_numpy()[is_known], true[is_known]
        plain = by_lines(alone, true, everyone[is_known])
        guesses = [
            by_lines(terms, true, groups[is_known])
            for terms in (alone, filled.to_numpy()[is_known])
            for groups in groupings
        ]
        errors = [np.abs(true - np.where(np.isnan(own), plain, own)).mean() for own in guesses]
        if min(errors) < OF_SPREAD * errors[0]:
            best = guesses[np.argmin(errors)]
            guessed = np.full(len(table), np.nan)
            guessed[is_known] = np.where(np.isnan(best), plain, best)
            found[name] = _spelt(guessed, table[name].astype(str), domains[name])
    return found


def rescaled_columns(
    table: pd.DataFrame, members: pd.DataFrame, names: Sequence[str], schema: Schema
) -> list[dict[str, pd.Series]]:
    """Made-up numbers, moved to where the members' lie, since no row has an owner to learn from:
    all together, and within the groups of the column that moves them furthest."""
    shared, most = [n for n in table if n in members], len(table) // STRETCH
    few = [name for name in shared if 1 < table[name].nunique() <= most]
    together, apart = {}, {}
    for name in (own for own in names if own in shared):
        domain = Domain(name, members[name].astype(str), schema.get(name, UNKNOWN))
        if len(domain.positions) <= LEAST_EVIDENCE:
            continue
        shown, true = table[name].astype(str), true_numbers(domain)
        numbers = shown_numbers(shown, domain)
        whole = _moved(numbers, true)
        if np.isnan(whole).all():
            continue
        parts = []
        for column in (own for own in few if own != name):
            ours, theirs = (own[column].astype(str).to_numpy() for own in (table, members))
            part = whole.copy()
            for value in pd.unique(ours):
                part[ours == value] = _moved(numbers[ours == value], true[theirs == value])
            parts.append(np.where(np.isnan(part), whole, part))
        together[name] = _spelt(whole, shown, domain)
        if parts:
            furthest = parts[np.argmax([np.nanmean(np.abs(own - whole)) for own in parts])]
            apart[name] = _spelt(furthest, shown, domain)
    return [together] * bool(together) + [together | apart] * bool(apart)


def by_lines(inputs: Floats, true: Floats, groups: Rows) -> Floats:
    """Each row's number by a regression on the other rows of its group; NaN where they are few."""
    guesses = np.full(len(true), np.nan)
    for rows in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))):
        if len(rows) > inputs.shape[1] + 2:
            terms = inputs[rows] - inputs[rows].mean(axis=0)
            terms = np.c_[np.ones(len(rows)), terms / np.maximum(terms.std(axis=0), 1e-300)]
            inverse = np.linalg.pinv(terms, 1e-9)
            others_weight = np.maximum(1 - (terms * inverse.T).sum(axis=1), 1e-3)
            guesses[rows] = (
                true[rows] - (true[rows] - terms @ (inverse @ true[rows])) / others_weight
            )
    return guesses


def _moved(numbers: Floats, true: Floats) -> Floats:
    """By one shift and scale, since matching ranks would put the members' own values in the table.

    NaN where there are too few to go by.
    """
    ours, theirs = (own[np.isfinite(own)] for own in (numbers, true))
    if min(len(ours), len(theirs)) >= STRETCH // 2:
        shares = np.linspace(0, 1, STRETCH + 2)[1:-1]
        ours, theirs = np.quantile(ours, shares), np.quantile(theirs, shares)
        if np.ptp(ours):
            return (numbers - ours.mean()) * theirs.std() / ours.std() + theirs.mean()
    return np.full(len(numbers), np.nan)


def _spelt(numbers: Floats, shown: pd.Series, domain: Domain) -> pd.Series:
    """The numbers as cells; those `shown` where there is none."""
    cells, is_number = shown.to_numpy(dtype=object, copy=True), np.isfinite(numbers)
    cells[is_number] = [*map(domain.schema.spell, numbers[is_number])]
    return pd.Series(cells, shown.index, dtype=str)
