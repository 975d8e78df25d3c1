"""The requirement as arrays. Columns whose values are counted per class are called tallied."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.operators.generalization.trees import Tree
from anonopt.privacy import models
from anonopt.tables import is_missing
from anonopt.utility.features import Codes, Feature, Floats

# The models from EQUAL on compare a class with the whole table.
DISTINCT, ENTROPY, RECURSIVE, ALPHA, EQUAL, ORDERED, HIERARCHICAL, BETA, DELTA = range(9)


class Rules(NamedTuple):
    """Each value of a tallied column has a slot, and so has each node above it that is needed.

    models:      one row each: its kind, its tallied column and two parameters
    first_slot:  per tallied column, and one more; the last slot of each column is spare
    values:      per tallied column, how many of its slots are values
    parent:      the slot above a slot, or -1 just below the root
    number:      a slot's number, in an ordered column
    person:      the tallied column of people, or -1; `target` likewise
    k_map:       the fewest people of the population that a class may stand for; 0 if not asked
    least_presence, most_presence:  limits on the share of them that are its rows
    most_risk:   a limit on its rows' individual risk
    """

    models: Floats
    first_slot: NDArray[np.int64]
    values: NDArray[np.int64]
    parent: NDArray[np.int64]
    number: Floats
    person: int
    target: int
    k_map: float = 0.0
    least_presence: float = 0.0
    most_presence: float = 1.0
    most_risk: float = 1.0


def make_rules(
    required: tuple[models.SensitiveModel, ...],
    features: Mapping[str, Feature],
    hierarchies: Mapping[str, Hierarchy],
    person: Feature | None,
    target: Codes | None,
    rows: int,
) -> tuple[Rules, Codes]:
    """The rules, and each row's slot in each tallied column. `target` is -1 where it is hidden."""
    names = list(dict.fromkeys(model.column for model in required))
    by_tree = {m.column for m in required if getattr(m, "distance", "") == "hierarchical"}
    trees = {name: Tree.of(hierarchies[name], features[name].values) for name in by_tree}
    columns = [(_known(features[n]), features[n].numbers, trees.get(n)) for n in names]
    people = None if person is None else _known(person)
    columns += [(codes, None, None) for codes in (people, target) if codes is not None]

    first_slot, values, parents, numbers = [0], [], [np.empty(0, np.int64)], [np.empty(0)]
    tallied = np.empty((len(columns), rows), dtype=np.int32)
    for position, (codes, column_numbers, tree) in enumerate(columns):
        start, count = first_slot[-1], int(codes.max(initial=-1)) + 1
        parent = np.append(_parents(tree, count), -1)
        number = np.zeros(len(parent))
        if column_numbers is not None:
            number[:count] = column_numbers[:count]
        tallied[position] = np.where(codes < 0, -1, codes + start)
        parents.append(np.where(parent < 0, -1, parent + start))
        numbers.append(number)
        values.append(count)
        first_slot.append(start + len(parent))

    table = [_row(m, names.index(m.column), features[m.column], trees) for m in required]
    rules = Rules(
        np.array(table, dtype=float).reshape(-1, 4),
        np.array(first_slot, dtype=np.int64),
        np.array(values, dtype=np.int64),
        np.concatenate(parents),
        np.concatenate(numbers),
        -1 if person is None else len(names),
        -1 if target is None else len(columns) - 1,
    )
    return rules, tallied


def if_any(rules: Rules) -> Rules | None:
    """None where only k is counted: numba then skips compiling the models' kernels."""
    return rules if len(rules.values) or rules.k_map else None


def compares_with_whole(rules: Rules) -> bool:
    return any(kind >= EQUAL for kind in rules.models[:, 0].tolist())


def monotone_part(rules: Rules) -> Rules:
    """The rules that a class cannot break by growing, even when others are suppressed."""
    distinct = rules.models[rules.models[:, 0] == DISTINCT]
    return rules._replace(models=distinct, least_presence=0.0, most_presence=1.0)


def is_monotone(rules: Rules) -> bool:
    has_presence = (rules.least_presence, rules.most_presence) != (0, 1)
    return not has_presence and bool((rules.models[:, 0] == DISTINCT).all())


def _known(feature: Feature) -> Codes:
    return np.where(is_missing(feature.values)[feature.codes], -1, feature.codes).astype(np.int32)


def _parents(tree: Tree | None, values: int) -> NDArray[np.int64]:
    """Slots for the values and then for every node between them and the root."""
    if tree is None or tree.top < 2 or values == 0:
        return np.full(values, -1, dtype=np.int64)
    inner, slot_of = np.unique(tree.node_of[1:-1, :values], return_inverse=True)
    slots = np.vstack([np.arange(values), values + slot_of.reshape(-1, values)])
    parent = np.full(values + len(inner), -1, dtype=np.int64)
    parent[slots[:-1]] = slots[1:]
    return parent


def _row(
    model: models.SensitiveModel, column: int, feature: Feature, trees: Mapping[str, Tree]
) -> tuple[float, ...]:
    match model:
        case models.DistinctDiversity():
            return DISTINCT, column, model.l, 0
        case models.EntropyDiversity():
            return ENTROPY, column, model.l, 0
        case models.RecursiveDiversity():
            return RECURSIVE, column, model.c, model.l
        case models.AlphaAnonymity():
            return ALPHA, column, model.alpha, 0
        case models.Closeness(distance="equal"):
            return EQUAL, column, model.t, 0
        case models.Closeness(distance="ordered"):
            if feature.numbers is None:
                raise InputError(
                    f"Ordered t-closeness needs an order, and {model.column!r} has text. "
                    f"Give it one: --order {model.column}=a,b,c."
                )
            return ORDERED, column, model.t, 0
        case models.Closeness():
            return HIERARCHICAL, column, model.t, max(trees[model.column].top, 1)
        case models.BetaLikeness():
            return BETA, column, model.beta, model.enhanced
        case models.DeltaDisclosure():
            return DELTA, column, model.delta, 0
    raise TypeError(f"no kernel checks {model!r}")
