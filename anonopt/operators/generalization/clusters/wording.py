"""What a release says and claims of its microaggregated columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anonopt.operators.generalization.averages import own_numbers, variance_lost
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.claims import ClassRequirements
from anonopt.privacy.counts import class_ids, people_per_class
from anonopt.privacy.substitutes import GroupMeans
from anonopt.release.release import Figure, Release


def with_means(release: Release, problem: Problem, recoded: Recoded) -> Release:
    found, k, apart = _measured(problem, recoded), problem.requirement.k, problem.microaggregated
    zeros = [name for name in problem.keep_zeros if name not in found["zeros_lost"]]
    blocks = [
        GroupMeans(
            names,
            problem.group_size(names[0]),
            problem.owner,
            [name for name in zeros if name in names],
        )
        for names in map(list, recoded.blocks)
    ]
    classes, *others = release.claims
    assert isinstance(classes, ClassRequirements) and release.table is not None
    classes, changes = replace(classes, blocks=blocks), list(_changes(found))
    promised, of_labels = classes.guarantee(), replace(classes, blocks=()).guarantee().limits
    limits = [text for text in release.guarantee.limits if text not in of_labels]
    limits += [*promised.limits, *_limits(problem, zeros), *(text for text, _ in changes)]
    figures, alarms = [], []
    if apart:
        lost = np.mean([found["variance_lost"][name] for name in apart])
        figures.append(Figure("Variance lost by microaggregation", f"{lost:.2%}", "0"))
        if problem.requirement.looks_to_population:  # k may be 1, and still promise something.
            k = max(k, 2)
        ids = class_ids(release.table, [*problem.qi, *apart])
        people = problem.person and problem.frame[problem.person][recoded.kept]
        sizes = (np.bincount(ids) if people is None else people_per_class(ids, people))[ids]
        found |= {"unique_rows": int((sizes == 1).sum()), "rows_below_k": int((sizes < k).sum())}
        if found["rows_below_k"]:
            alarms.append(
                f"To someone who also knows the microaggregated amounts, even roughly, "
                f"{found['unique_rows']:,} of {len(ids):,} rows are unique, and "
                f"{found['rows_below_k']:,} are in classes of fewer than {k:,}."
            )
    return replace(
        release,
        guarantee=replace(release.guarantee, statement=promised.statement, limits=tuple(limits)),
        claims=(classes, *others),
        measures={**release.measures, "microaggregation": found},
        figures=(*release.figures, *figures),
        alarms=(*release.alarms, *alarms),
        warnings=(*release.warnings, *(f"{text} {advice}" for text, advice in changes)),
    )


def _measured(problem: Problem, recoded: Recoded) -> dict[str, Any]:
    """By column: SSE / SST, and the counts of cells that became something of another sort."""
    found: dict[str, Any] = {"variance_lost": {}, "zeros_lost": {}, "blanked": {}, "filled": {}}
    of_published = np.where(recoded.kept, problem.worth, 0)
    for name, means in recoded.means.items():
        feature = problem.features[name]
        before, after = own_numbers(feature)[recoded.kept], means.centres[means.codes]
        found["variance_lost"][name] = variance_lost(feature, means, recoded.kept, of_published)
        cells = {
            "blanked": ~np.isnan(before) & np.isnan(after),
            "filled": np.isnan(before) & ~np.isnan(after),
        }
        if name in problem.keep_zeros:
            cells["zeros_lost"] = (before == 0) & (after != 0)
        for key, own in cells.items():
            if own.any():
                found[key][name] = int(own.sum())
    return found


def _changes(found: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """For the recipient, what happened to rows with a rare pattern; for the owner, how much."""
    sentences = {
        "zeros_lost": "Some zeros of {} are not kept, as too few rows share their row's pattern "
        "of zeros.",
        "blanked": "Some known values of {} are blank, as too few in their group are known.",
        "filled": "Some blanks of {} have their group's mean, as too few rows share their row's "
        "pattern of blanks.",
    }
    for key, sentence in sentences.items():
        if counts := found[key]:
            advice = (
                "Name fewer columns in --keep-zeros"
                if key == "zeros_lost"
                else "Name fewer columns"
            )
            yield (
                sentence.format(", ".join(counts)),
                f"That is {sum(counts.values()):,} of the cells. {advice}, or lower k.",
            )


def _limits(problem: Problem, zeros: list[str]) -> Iterator[str]:
    yield (
        f"{', '.join(problem.clustered)}: a cell is the rounded mean of a group of rows that were "
        "chosen for being alike. A group keeps its sum, but variances and inequality shrink, and "
        "correlations are overstated."
    )
    yield (
        "A mean does not keep an amount secret. It is near each of its group's values, and is "
        "everybody's own if they are equal. Where no value is negative, a mean of 0 shows that "
        "each is 0, and one outlier may make up nearly all of its group's sum. Given all of a "
        "group's values but one, the mean gives the last away."
    )
    if zeros:
        yield (
            f"Zeros are kept in {', '.join(zeros)}, so the release shows who has none. That can "
            "undo a star or narrow a label: only the employed have a wage."
        )
