"""The kernels and the exact search against brute force."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.datasets import load_adult
from anonopt.engine.optimize import optimize
from anonopt.operators.generalization.global_recoding import levels as levels_module
from anonopt.operators.generalization.global_recoding.scoring import (
    DISCERNIBILITY,
    LOSS,
    SUPPRESSED,
)
from anonopt.storage.bundled import bundled
from tests.operators.generalization.plain import level_plans, operator, random_table

QI = ["a", "b", "c"]
MODELS = [
    None,
    ("l_diversity", "distinct:3"),
    ("l_diversity", "entropy:2.1"),
    ("l_diversity", "recursive:2,2"),
    ("t_closeness", "0.2"),
    ("t_closeness", "ordered:0.12"),
    ("beta_likeness", "0.8"),
    ("delta_disclosure", "0.9"),
    ("alpha", "0.6"),
]


@pytest.mark.parametrize("model", MODELS, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_every_plan_scores_as_in_plain_python_and_exact_finds_the_best(seed, model, monkeypatch):
    monkeypatch.setattr(levels_module, "ROWS_PER_ROLL_UP", 5)
    frame, trees = random_table(np.random.default_rng(seed), 150)
    k, person, objective = (
        2 + seed,
        "who" if seed == 3 else None,
        ["loss", "discernibility"][seed % 2],
    )
    task = operator(
        frame,
        **dict([model] if model else []),
        qi=QI,
        sensitive="s",
        hierarchies={name: trees[name] for name in QI},
        recoding="levels",
        k=k,
        person=person,
        objective=objective,
        max_suppression=0.3,
    )
    plans, costs, suppressed = zip(*level_plans(frame, trees, QI, k, model, person), strict=True)
    scored = task.costs(np.array(plans, dtype=float))
    assert scored[:, SUPPRESSED].tolist() == list(suppressed)
    assert scored[:, LOSS] == pytest.approx([cost["loss"] for cost in costs])
    assert scored[:, DISCERNIBILITY] == pytest.approx([cost["discernibility"] for cost in costs])

    feasible = [cost[objective] for cost, rows in zip(costs, suppressed, strict=True) if rows <= 45]
    if feasible:
        outcome = optimize(task, search="exact", jobs=1)
        assert outcome.proven_optimal
        assert outcome.scores.objectives[0, 0] == pytest.approx(min(feasible))
    else:
        with pytest.raises(anonopt.RequirementError):
            optimize(task, search="exact", jobs=1)


@pytest.fixture(scope="module")
def adult_levels():
    qi = ["sex", "age", "race", "marital-status", "education", "workclass", "occupation"]
    frame = load_adult().iloc[:6000]
    task = operator(frame, qi=qi, hierarchies=bundled("hierarchies/adult"), recoding="levels")
    everything = np.array(list(np.ndindex(*(task.space.high + 1).astype(int))), dtype=float)
    scores = task.evaluate(everything)
    return task, len(everything), scores.objectives[scores.feasible].min()


def test_exact_prunes_most_of_a_real_lattice(adult_levels):
    task, plans, optimum = adult_levels
    outcome = optimize(task, search="exact")
    assert outcome.scores.objectives[0, 0] == optimum
    assert outcome.evaluations < plans / 4


def test_the_hybrid_finds_the_optimum_within_700_evaluations(adult_levels):
    task, _, optimum = adult_levels
    found = [optimize(task, evaluations=700, seed=seed, jobs=1).scores for seed in range(5)]
    assert sum(scores.objectives[0, 0] == optimum for scores in found) >= 4


def test_exact_stopped_early_claims_no_proof(adult_levels):
    outcome = optimize(adult_levels[0], search="exact", evaluations=10)
    assert outcome.evaluations <= 10
    assert outcome.scores.feasible[0]
    assert not outcome.proven_optimal


def test_counts_stay_exact_when_a_key_would_overflow():
    rng = np.random.default_rng(0)
    distinct = rng.integers(50, size=(300, 40))
    distinct[150:, 1:] = distinct[:150, 1:]  # Twins that differ only in the first column.
    frame = pd.DataFrame(distinct[rng.integers(300, size=900)]).astype(str).add_prefix("c")
    task = operator(frame, qi=list(frame), recoding="levels", k=3, max_suppression=1)
    sizes = frame.groupby(list(frame)).size()
    assert task.costs(task.space.low[None])[0, SUPPRESSED] == sizes[sizes < 3].sum()
    with pytest.raises(anonopt.InputError, match="exact search takes at most"):
        optimize(task, search="exact")


def test_an_entropy_tie_passes_only_with_equal_counts():
    frame = pd.DataFrame({"a": ["x"] * 4 + ["y"] * 8, "s": list("pqrs" + "ppppqrst")})
    task = operator(frame, qi="a", sensitive="s", l_diversity="entropy:4", k=2, recoding="levels")
    assert task.costs(task.space.low[None])[0, SUPPRESSED] == 8
