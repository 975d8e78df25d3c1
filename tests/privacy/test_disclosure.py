"""Each model against its definition, worked one class at a time in exact fractions."""

import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.privacy import models
from anonopt.privacy.counts import ValueCounts
from anonopt.privacy.disclosure import meets
from anonopt.privacy.distances import distance

quick = settings(derandomize=True, database=None, deadline=None, max_examples=50)
LINES = {
    "-1": ("-1", "low", "small", "*"),
    "2": ("2", "low", "small", "*"),
    "2.0": ("2.0", "2.0", "small", "*"),
    "10": ("10", "high", "high", "*"),
    "35": ("35", "high", "high", "*"),
}
TREES = {"s": Hierarchy("s", tuple(LINES.values()))}
values = st.sampled_from([*LINES, "", "?"])
tables = st.lists(st.lists(values, min_size=1, max_size=9), min_size=1, max_size=4)


def counted(classes):
    ids = np.repeat(np.arange(len(classes)), [len(members) for members in classes])
    return ValueCounts.of(ids, pd.Series([value for members in classes for value in members]))


def shares(*classes):
    counts = Counter(value for members in classes for value in members if value in LINES)
    return {value: Fraction(count, counts.total()) for value, count in counts.items()}


def holds(model, q, p):
    falling = sorted(q.values(), reverse=True)
    match model:
        case models.DistinctDiversity():
            return len(q) >= model.l
        case models.EntropyDiversity():
            n = math.lcm(*(share.denominator for share in falling))
            return math.prod(share ** -int(share * n) for share in falling) >= model.l**n
        case models.RecursiveDiversity():
            return falling[0] < Fraction(model.c) * sum(falling[model.l - 1 :])
        case models.Closeness():
            return sum(abs(q.get(v, 0) - p[v]) for v in p) / 2 <= Fraction(str(model.t))
        case models.BetaLikeness():
            caps = {v: -math.log(p[v]) if model.enhanced else math.inf for v in p}
            return all((q[v] - p[v]) / p[v] <= min(model.beta, caps[v]) for v in q)
        case models.DeltaDisclosure():
            return all(v in q and abs(math.log(q[v] / p[v])) < model.delta for v in p)
        case models.AlphaAnonymity():
            return falling[0] <= Fraction(str(model.alpha))


MODELS = [
    models.DistinctDiversity("s", 1),
    models.DistinctDiversity("s", 3),
    models.EntropyDiversity("s", 2),
    models.EntropyDiversity("s", 3),
    models.RecursiveDiversity("s", 1, 2),
    models.RecursiveDiversity("s", 2, 3),
    models.RecursiveDiversity("s", 0.5, 1),
    models.Closeness("s", 0),
    models.Closeness("s", 0.3),
    models.BetaLikeness("s", 1),
    models.BetaLikeness("s", 3, enhanced=True),
    models.DeltaDisclosure("s", 0.7),
    models.AlphaAnonymity("s", 0.4),
]


def test_every_model_is_tested():
    assert set(map(type, MODELS)) == set(models.SensitiveModel.__subclasses__())


@settings(quick, max_examples=100)
@given(tables, st.lists(values, max_size=3))
def test_models_match_their_definitions(classes, suppressed):
    counts, whole = counted(classes), counted([*classes, suppressed]).totals()
    p = shares(*classes, suppressed)
    for model in MODELS:
        expected = [bool(q) and holds(model, q, p) for q in map(shares, classes)]
        assert list(meets(model, counts, whole, {})) == expected, model


def ground_distance(kind, a, b, domain):
    if kind == "equal":
        return a != b
    if kind == "hierarchical":
        return [x == y for x, y in zip(LINES[a], LINES[b], strict=True)].index(True) / 3
    numbers = sorted(set(map(float, domain)))
    return abs(numbers.index(float(a)) - numbers.index(float(b))) / max(len(numbers) - 1, 1)


def cheapest_transport(kind, q, p):
    costs = [ground_distance(kind, a, b, p) for a in p for b in p]
    each, ones = np.eye(len(p)), np.ones(len(p))
    amounts = [float(q.get(value, 0)) for value in p] + [float(share) for share in p.values()]
    return linprog(costs, A_eq=[*np.kron(each, ones), *np.kron(ones, each)], b_eq=amounts).fun


@pytest.mark.parametrize("kind", ["equal", "ordered", "hierarchical"])
@quick
@given(tables.filter(lambda classes: shares(*classes)), st.lists(values, max_size=3))
def test_distances_match_a_linear_program(kind, classes, suppressed):
    whole = counted([suppressed, *classes]).totals()
    distances = distance(kind, "s", counted(classes), whole, TREES)
    for members, found in zip(classes, distances, strict=True):
        if q := shares(members):
            expected = cheapest_transport(kind, q, shares(*classes, suppressed))
            assert found == pytest.approx(expected, abs=1e-9)


def test_merged_rows_count_as_the_rows_they_stand_for():
    ids, column, weights = np.array([0, 1, 0, 0]), pd.Series(list("abab")), np.array([2, 3, 4, 5])
    merged = ValueCounts.of(ids, column, weights)
    assert (list(merged.group), list(merged.count)) == ([0, 0, 1], [6, 5, 3])
    assert merged.totals().to_dict() == {"a": 6, "b": 8}


@pytest.mark.parametrize(
    ("kind", "trees", "why"),
    [
        ("ordered", {}, "needs numbers"),
        ("hierarchical", {}, "needs a hierarchy"),
        ("hierarchical", TREES, "lacks 1 of its values"),
    ],
)
def test_a_distance_that_the_column_cannot_have(kind, trees, why):
    counts = counted([["flu", "2"]])
    with pytest.raises(InputError, match=why):
        meets(models.Closeness("s", 1, kind), counts, counts.totals(), trees)
