"""Publish dates with a secret shift."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.generalization.exposure.kept import linking_dates
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.surveys.publishing import with_columns
from anonopt.privacy.dependence.cells import Cells, sampled_positions
from anonopt.privacy.dependence.search import determined_columns
from anonopt.privacy.surveys.shifted_dates import MOST_DAYS, ShiftedDates, owners_of, secret_shifts
from anonopt.release import gate
from anonopt.release.release import Release
from anonopt.tables.dataset import Dataset
from anonopt.tables.distinct import first_rows
from anonopt.tables.schema.moments import day_of, spell_days
from anonopt.utility.features import Mask

#: What databases and spreadsheets write for no date, beside the far past and future.
_PLACEHOLDERS = [day_of(text) for text in ("1899-12-30", "1899-12-31", "1900-01-01")]
_EARLIEST, _LATEST = day_of("1800-01-01"), day_of("2200-01-01")
#: A date that so many people share, and such a share of them, is worth a guess.
_COMMON_OWNERS, _COMMON_SHARE = 10, 0.1
_LIMITS = (
    "The dates in {names} are artificial. All those of one {unit} were moved by the same secret "
    "1 to {most} days, forward or back, and times of day were left out. Order and intervals hold "
    "for one {unit}; weekdays, seasons and the order between two do not.",
    "k does not cover shifted dates. Their intervals are exact, and can single a person out. "
    "Whoever knows one true date of a row learns all that were moved with it. Other published "
    "dates, the ends of the period that the table covers, and a second release narrow the shift.",
    "A shifted date is within a year of the true one, so it can narrow a label, as a date of birth "
    "does a band of ages.",
)


def check_dates(data: Dataset) -> tuple[str, ...]:
    """The columns to shift. What would give a shift away is refused, before the search."""
    for name in data.columns("shift_dates"):
        schema = data.schema[name]
        if schema.kind != "date" or schema.unit:
            raise InputError(
                f"shift_dates needs dates with days, and {name!r} was not read as such. If it "
                "holds them, say how they are written with --date-format."
            )
        days, sides = schema.ends(data.frame[name])
        telling = (
            (sides != 0) | np.isin(days, _PLACEHOLDERS) | (days < _EARLIEST) | (days > _LATEST)
        )
        if telling.any():
            raise InputError(
                f"In {name!r}, {data.frame[name][telling].iloc[0]!r} is open-ended or stands for "
                "no date. Anyone could guess it, and so work out the shift. List it in --missing."
            )
    return data.columns("shift_dates")


def with_shifted_dates(release: Release, problem: Problem, kept: Mask) -> Release:
    household = problem.survey.household if problem.survey else None
    unit = "person" if problem.person else "household" if household else "row"
    claim = ShiftedDates(problem.shifted, problem.person or household)
    owners = owners_of(problem.frame, claim.owner)[kept]
    shifts, cells = secret_shifts(owners.max() + 1)[owners], {}
    warnings = list(_other_columns(problem))
    for name in problem.shifted:
        days = problem.schema[name].ends(problem.frame[name])[0][kept]
        known = ~np.isnan(days)
        cells[name] = np.full(len(days), "", dtype=object)
        cells[name][known] = spell_days((days + shifts)[known], None)
        holders = pd.Series(owners[known]).groupby(days[known]).nunique().to_numpy().max(initial=0)
        if holders >= max(_COMMON_OWNERS, _COMMON_SHARE * len(np.unique(owners[known]))):
            warnings.append(
                f"{holders:,} people have the same date in {name}. Whoever guesses it can undo "
                "their shifts. Leave the column out, or list that date in --missing."
            )
    done = f"date, artificial: shifted by a secret number of days for each {unit}"
    release = with_columns(release, problem, cells, done, claim)
    words = {"names": ", ".join(problem.shifted), "unit": unit, "most": MOST_DAYS}
    limits = [limit.format(**words) for limit in _LIMITS]
    limits += [
        f"A person's rows show the same shifted {name}, which links them as a pseudonym would. "
        "Someone who knows several of them, or only how many there are, may single that person out."
        for name in linking_dates(problem)
    ]
    assert release.table is not None
    for name, parts in _true_parts(problem, release.table, kept, owners):
        limits.append(
            f"The true {name} shows in {', '.join(parts)}. That narrows the shift, and a few such "
            "cells together can give it away."
        )
        warnings.append(f"{limits[-1]} Leave out {', '.join(parts)}.")
    release = gate.limited(release, limits)
    return replace(release, warnings=(*release.warnings, *warnings))


def _true_parts(
    problem: Problem, table: pd.DataFrame, kept: Mask, owners: np.ndarray
) -> Iterator[tuple[str, list[str]]]:
    """Each shifted date, with the exact columns that follow from it, as its month would."""
    among = first_rows(pd.factorize(owners)[0])
    among = among[sampled_positions(len(among))]
    frame = problem.frame.iloc[np.flatnonzero(kept)[among]]

    def cells(name: str) -> Cells:
        codes, values = pd.factorize(frame[name])
        return Cells.of(codes, values, problem.schema[name])

    exact = {
        name: cells(name)
        for name in problem.published
        if problem.schema[name].kind != "date"
        and (frame[name].to_numpy() == table[name].to_numpy()[among]).mean() > 0.5
    }
    for name in problem.shifted:
        if parts := determined_columns({name: cells(name)}, exact):
            yield name, list(parts)


def _other_columns(problem: Problem) -> Iterator[str]:
    if dates := [name for name in problem.published if problem.schema[name].kind == "date"]:
        yield (
            f"The dates in {', '.join(dates)} are not shifted. If they are near the shifted ones, "
            "they give the shift away, and may seem to be out of order. Shift them too."
        )
    if problem.pseudonyms and not problem.person:
        yield (
            "Rows that share a pseudonym get different shifts. To keep the order of one person's "
            "rows, name the id with --person too."
        )
