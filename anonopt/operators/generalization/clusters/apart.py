"""Amounts that are microaggregated apart from the quasi-identifiers, once those are settled."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anonopt.errors import RequirementError
from anonopt.operators.generalization.averages import group_means
from anonopt.operators.generalization.clusters.axes import Axes, with_gaps
from anonopt.operators.generalization.clusters.grouping import TURNS, Grouping, plain_gate
from anonopt.operators.generalization.clusters.strata import by_gaps, people_in
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.values import is_missing
from anonopt.utility.features import Codes, Feature, Mask

#: The rounds of annealing are about this many over the rows, within these bounds.
ROW_ROUNDS, FEWEST_ROUNDS, MOST_ROUNDS = 600_000, 10, 60


def with_blocks(problem: Problem, recoded: Recoded) -> Recoded:
    """A column that all of an owner's rows share, as a household's income is, stays shared: such
    columns form a block of their own, in which owners are grouped and not rows."""
    kept, names = recoded.kept, problem.microaggregated
    owners = replace(problem, person=problem.owner).people()
    rows = units = np.arange(int(kept.sum()))
    if owners:
        owners = replace(owners, codes=owners.codes[kept])
        is_nobody = is_missing(owners.values)[owners.codes]
        units = number_rows(
            [np.where(is_nobody, len(owners.values) + rows, owners.codes)], len(rows)
        )
    firsts = np.flatnonzero(kept)[first_rows(units)[units]]
    codes = {name: problem.features[name].codes for name in names}
    shared = [name for name in names if (codes[name][kept] == codes[name][firsts]).all()]
    blocks = [
        group_means(problem, own, _grouped(problem, own, kept, grouped, owners))
        for own, grouped in (([n for n in names if n not in shared], rows), (shared, units))
        if own
    ]
    return replace(recoded, blocks=(*recoded.blocks, *blocks))


def _grouped(
    problem: Problem, names: Sequence[str], kept: Mask, units: np.ndarray, owners: Feature | None
) -> Codes:
    """Each row's group, or -1. `units` numbers the kept rows that must stay together."""
    first, k, axes = first_rows(units), problem.group_size(names[0]), Axes.of(problem, names)
    gate = plain_gate(k, len(first), owners and replace(owners, codes=owners.codes[first]))
    if not people_in(gate, np.zeros(len(first), int), 1)[0]:
        unit = f"different values of {problem.owner}" if problem.owner else "rows"
        raise RequirementError(
            f"Each mean of {', '.join(names)} needs {k:,} {unit}, and fewer are published. "
            "Lower k, or leave the amounts out."
        )
    numbers = axes.numbers[kept][first]
    gaps = axes.gaps(numbers)
    strata = by_gaps(gaps, np.ones(len(first), dtype=bool), gate)
    grouping = Grouping(with_gaps(axes.standardized(numbers), gaps), strata, gate)
    found = grouping.built(TURNS, problem.seed)
    rounds = int(np.clip(ROW_ROUNDS / len(first), FEWEST_ROUNDS, MOST_ROUNDS))
    for turn in range(1, rounds + 1):
        found = grouping.improved(
            found, turn / rounds, problem.seed + turn, lambda own: [*map(grouping.refined, own)]
        )
    groups = np.full(len(kept), -1, np.int32)
    groups[kept] = found[units]
    return groups
