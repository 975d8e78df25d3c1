"""`cuts` is never behind the proven optimum of `levels`, however poor its own search is."""

import numpy as np
import pytest

from anonopt.engine.optimize import optimize
from anonopt.search.outline_hybrid import OutlineHybrid
from tests.operators.generalization.plain import operator, random_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
JOBS = [
    {},
    {"objective": "discernibility", "max_suppression": 0},
    {"sensitive": "s", "l_diversity": "entropy:2", "weights": "a=3"},
    {"min_level": "b=1", "objective": "loss,cosine"},
    {"labels": "free", "qi": ["b", "c"]},
    {"hierarchies": None},
]


def tasks(seed, options):
    frame, trees = random_table(np.random.default_rng(seed), 150)
    options = {"qi": ["a", "b", "c"], "k": 6, "hierarchies": trees} | options
    return (operator(frame, recoding=name, **options) for name in ("levels", "cuts"))


def cost(task, **options):
    return optimize(task, jobs=1, **options).scores.objectives[0, 0]


@pytest.mark.parametrize("options", JOBS)
@pytest.mark.parametrize("seed", range(5))
def test_a_search_that_finds_nothing_still_ends_at_the_best_levels(seed, options, monkeypatch):
    monkeypatch.setattr(OutlineHybrid, "propose", lambda search: search.starts[:1])
    monkeypatch.setattr(OutlineHybrid, "worth_refining", lambda search: search.nobody)
    levels, cuts = tasks(seed, options)
    assert cost(cuts) <= cost(levels, search="exact") + 1e-12


@pytest.mark.parametrize("options", JOBS)
def test_seeds_agree_and_none_is_behind_levels(options):
    levels, cuts = tasks(7, options)
    costs = [cost(cuts, evaluations=600, seed=seed) for seed in range(4)]
    assert max(costs) <= min(cost(levels, search="exact"), 1.1 * min(costs)) + 1e-12
