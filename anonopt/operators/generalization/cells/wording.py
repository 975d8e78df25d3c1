"""What a release with starred cells says of them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from anonopt.hierarchy.labels import ROOT
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.labelling import Labels, Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.risk import percent
from anonopt.release import gate
from anonopt.release.release import Figure, Release

_LIMITS = (
    "Classes are counted plainly: a * matches only another *, and is not a wildcard. It hides a "
    "cell's value, or that the value is missing. A blank is a missing value, and hides nothing.",
    "The stars are not at random: they fall on rare values and rare combinations, which the other "
    "cells therefore undercount.",
    "If a class's only * is in a column of two values, or the classes beside it show all values "
    "but one, its labels spell out the exact quasi-identifiers of people who may be fewer than k.",
)


def treatment(column: Column, labels: Labels) -> str:
    stars, rows = _stars(labels), len(labels.codes)
    shown = f"level {column.floor} of its hierarchy" if column.floor else "unchanged"
    if not stars:
        return f"quasi-identifier, {shown}"
    return (
        f"quasi-identifier, {stars:,} of {rows:,} cells ({percent(stars / rows)}) hidden by a *, "
        f"which is not a missing value; the others {shown}"
    )


def with_star_counts(release: Release, problem: Problem, recoded: Recoded) -> Release:
    rows = int(recoded.kept.sum())
    stars = {n: _stars(own) for n, own in recoded.labels.items() if n not in problem.averages}

    def figure(label: str, count: int, cells: int) -> Figure:
        return Figure(label, f"{count:,} ({percent(count / max(cells, 1))})")

    figures = [figure("Cells starred, by a plain count", sum(stars.values()), rows * len(stars))]
    figures += [figure(f"  in {name}", count, rows) for name, count in stars.items()]
    warnings = list(release.warnings)
    if mostly := [name for name, count in stars.items() if rows / 2 < count < rows]:
        warnings.append(
            f"Most cells of {', '.join(mostly)} are starred. A column of many values keeps more "
            "in bands or groups: give it a --min-level."
        )
    release = replace(
        release,
        measures={**release.measures, "stars": stars},
        figures=(*release.figures, *figures),
        warnings=tuple(warnings),
    )
    return gate.limited(release, _LIMITS)


def _stars(labels: Labels) -> int:
    return int((np.array(labels.texts) == ROOT)[labels.codes].sum())
