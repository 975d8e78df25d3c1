"""The kernels that score whole plans of a global recoding."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.compiling import helper, inner
from anonopt.operators.generalization import checks
from anonopt.operators.generalization.checks import Tally
from anonopt.operators.generalization.counting import (
    Classes,
    classify_plan,
    new_classes,
    sort_by_group,
)
from anonopt.operators.generalization.global_recoding import decoding
from anonopt.operators.generalization.global_recoding.decoding import Mapping
from anonopt.operators.generalization.global_recoding.genes import Coding, Integers
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules
from anonopt.search.space import Genomes
from anonopt.utility.features import Floats

# The first five are the costs of `anonopt.utility.objective.MEASURES`, in that order.
LOSS, DISCERNIBILITY, CLASSIFICATION, ACCURACY, COSINE, SUPPRESSED, RISK = range(7)
SIZE, PEOPLE, MAJORITY, WORTH, STANDS_FOR, SIGNAL = range(6)


class Workspace(NamedTuple):
    """One thread's arrays. After `suppress`, `passes` and `figures` describe each class."""

    mapping: Mapping
    classes: Classes
    tally: Tally
    passes: NDArray[np.bool_]
    figures: Floats
    kept: NDArray[np.bool_]
    starts: Integers
    members: Integers


def new_workspace(coding: Coding, rows: Rows, rules: Rules) -> Workspace:
    count = len(rows.weight)
    return Workspace(
        decoding.new_mapping(coding),
        new_classes(count),
        checks.new_tally(rules, rows),
        np.empty(count, np.bool_),
        np.empty((SIGNAL + rows.signal.shape[1], count)),
        np.empty(count, np.bool_),
        np.empty(max(count, coding.first_atom[-1]) + 2, np.int64),
        np.empty(count, np.int64),
    )


@inner
def score_plans(
    coding: Coding,
    rows: Rows,
    rules: Rules | None,
    genomes: Genomes,
    ks: Floats,
    with_cosine: bool,
    space: Workspace,
    costs: Floats,
) -> None:
    """Fill one row of `costs` per genome. `space` is left describing the last."""
    total, labelled = 0.0, 0.0
    for row in range(len(rows.weight)):
        total += rows.weight[row]
        if rules is not None:
            is_labelled = rules.target >= 0 and rows.tallied[rules.target, row] >= 0
            labelled += rows.weight[row] * is_labelled
    for plan in range(len(genomes)):
        count = suppress(coding, rows, rules, genomes[plan], ks[plan], space)
        _measure(coding, rows, space, count, total, labelled, costs[plan])
        if rules is not None:
            _charge_for_absence(rules, space, count, total, costs[plan])
        if with_cosine:
            costs[plan, COSINE] = 1 - _sum_cosines(coding, rows, space) / total


@helper
def suppress(
    coding: Coding, rows: Rows, rules: Rules | None, genome: Genomes, k: float, space: Workspace
) -> int:
    """Form the plan's classes, mark those that may be published, and return their number."""
    count = classify_plan(coding, rows, genome, space.mapping, space.classes)
    class_of, sizes = space.classes.of_row, space.figures[SIZE]
    _sum_by_class(class_of, rows.weight, sizes[:count])
    for number in range(count):
        space.passes[number] = sizes[number] >= k
        space.figures[PEOPLE, number], space.figures[MAJORITY, number] = sizes[number], 0.0
    if rules is not None:
        if rules.k_map > 0:
            people = space.figures[STANDS_FOR]
            _sum_by_class(class_of, rows.stands_for, people[:count])
            for number in range(count):
                if space.passes[number]:
                    hides = checks.hides_in_population(rules, sizes[number], people[number])
                    space.passes[number] = hides
        if len(rules.values) == 0:
            return count
        sort_by_group(class_of, count, space.starts, space.members)
        space.kept[:] = True
        checks.describe_whole(rules, rows, space.kept, space.tally.whole[checks.PUBLISHED])
        _check_classes(rows, rules, k, space, count)
        # Suppression moves the published table's shares, which may fail further classes.
        while checks.needs_whole(rules):
            for row in range(len(class_of)):
                space.kept[row] = space.passes[class_of[row]]
            checks.describe_whole(rules, rows, space.kept, space.tally.whole[checks.PUBLISHED])
            if not _check_classes(rows, rules, k, space, count):
                break
    return count


@helper
def _sum_by_class(class_of: NDArray[np.uint32], figures: Floats, sums: Floats) -> None:
    sums[:] = 0.0
    for row in range(len(class_of)):
        sums[class_of[row]] += figures[row]


@helper
def _charge_for_absence(
    rules: Rules, space: Workspace, count: int, total: float, costs: Floats
) -> None:
    """δ-presence also binds the people who fit no published class. A breach counts as suppression.

    A least presence allows none of them. And they hold the suppressed rows, whose number may be
    known, so those must not be too great a share of them.
    """
    if rules.least_presence == 0 and rules.most_presence == 1:
        return
    people = 0.0
    for number in range(count):
        if not space.passes[number]:
            people += space.figures[STANDS_FOR, number]
    if rules.least_presence > 0:
        costs[SUPPRESSED] = people
    elif costs[SUPPRESSED] > (rules.most_presence + checks.LENIENT) * people:
        costs[SUPPRESSED] += total


@helper
def _check_classes(rows: Rows, rules: Rules, k: float, space: Workspace, count: int) -> bool:
    """Check the classes that have passed so far; return whether any now fails."""
    failed = False
    for number in range(count):
        if space.passes[number]:
            members = space.members[space.starts[number] : space.starts[number + 1]]
            passes, people, majority = checks.inspect_class(rules, rows, members, space.tally)
            if rules.person >= 0:
                space.figures[PEOPLE, number] = people
            space.figures[MAJORITY, number] = majority
            if not passes or space.figures[PEOPLE, number] < k:
                space.passes[number], failed = False, True
    return failed


@helper
def _measure(
    coding: Coding,
    rows: Rows,
    space: Workspace,
    count: int,
    total: float,
    labelled: float,
    costs: Floats,
) -> None:
    figures, mapping, dimensions = space.figures, space.mapping, rows.signal.shape[1]
    for dimension in range(dimensions):
        sums = figures[SIGNAL + dimension]
        sums[:count] = 0.0
        for row in range(len(rows.weight)):
            sums[space.classes.of_row[row]] += rows.signal[row, dimension]
    worth = figures[WORTH if len(rows.worth) else SIZE]
    if len(rows.worth):
        _sum_by_class(space.classes.of_row, rows.worth, worth[:count])
    kept = kept_worth = loss = squares = majority = explained = risk = 0.0
    for number in range(count):
        if not space.passes[number]:
            continue
        size, row, row_loss = figures[SIZE, number], space.classes.first_row[number], 0.0
        for column in range(len(coding.kind)):
            first = coding.first_atom[column]
            row_loss += mapping.loss[first + mapping.label[first + rows.codes[column, row]]]
        kept += size
        kept_worth += worth[number]
        loss += worth[number] * row_loss
        squares += size * size
        majority += figures[MAJORITY, number]
        risk += size / figures[PEOPLE, number]
        for dimension in range(dimensions):
            explained += figures[SIGNAL + dimension, number] ** 2 / worth[number]
    for column in range(len(coding.kind)):
        loss += (total - kept_worth) * coding.loss[column, 1]
    costs[LOSS] = loss / total
    costs[DISCERNIBILITY] = (squares + (total - kept) * total) / total**2
    costs[CLASSIFICATION] = 1 - majority / max(labelled, 1.0)
    costs[ACCURACY], costs[COSINE] = 1 - explained, 0.0
    costs[SUPPRESSED], costs[RISK] = total - kept, risk / max(kept, 1.0)


@helper
def _sum_cosines(coding: Coding, rows: Rows, space: Workspace) -> float:
    terms = space.mapping.cosine
    for column in range(len(coding.kind)):
        decoding.price_cosine(coding, column, space.mapping)
    cosines, worth = 0.0, rows.worth if len(rows.worth) else rows.weight
    for row in range(len(rows.weight)):
        if space.passes[space.classes.of_row[row]]:
            dot = own = published = 0.0
            for column in range(len(coding.kind)):
                atom = np.uint64(coding.first_atom[column] + rows.codes[column, row])
                dot += terms[atom, decoding.DOT]
                own += terms[atom, decoding.OWN]
                published += terms[atom, decoding.PUBLISHED]
            if own * published > 1e-24:
                cosines += worth[row] * dot / math.sqrt(own * published)
            elif own < 1e-12:
                cosines += worth[row]
    return cosines
