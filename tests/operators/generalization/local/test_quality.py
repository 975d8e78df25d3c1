"""Local recoding serves its objective, and gives one result for one seed."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from anonopt.engine.operator import Plan
from anonopt.engine.optimize import optimize
from anonopt.operators.generalization.local import LocalRecoding
from anonopt.operators.generalization.measures import measure
from tests.operators.generalization.local.tables import (
    QI,
    column_loss,
    loss,
    operator,
    people,
    published,
    solve,
)


def least_loss(frame, k):
    """The optimum over every partition of the rows, by recursion on subsets."""
    ages = np.unique(frame.age.astype(int), return_inverse=True)[1]
    towns, jobs = frame.town.str[1].astype(int).to_numpy(), frame.job.to_numpy()

    def cost(rows):
        leaves = next(size for size in (1, 2, 4, 8) if len(set(towns[rows] // size)) == 1)
        sets = (len(set(jobs[rows])) - 1) / (len(set(jobs)) - 1)
        return len(rows) * ((leaves - 1) / 7 + np.ptp(ages[rows]) / ages.max() + sets)

    def best(rows):
        if len(rows) < 2 * k:
            return cost(rows)
        groups = ([rows[0], *c] for n in range(k - 1, 2 * k - 1) for c in combinations(rows[1:], n))
        rests = ((group, [row for row in rows if row not in group]) for group in groups)
        return min(cost(group) + best(rest) for group, rest in rests if len(rest) >= k)

    return best(list(range(len(frame)))) / len(frame) / 3


@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_table_gets_the_brute_force_optimum(seed):
    frame = people(10, seed)
    table, _ = solve(frame, evaluations=None, k=3)
    assert loss(frame, table) == pytest.approx(least_loss(frame, 3))


def test_refining_beats_the_construction():
    frame = people(600)
    local = operator(frame)
    outcome = optimize(local, evaluations=150, jobs=1)
    built = loss(frame, published(local, Plan(outcome.plan.genome)))
    assert loss(frame, published(local, outcome.plan)) < 0.9 * built
    assert outcome.evaluations <= 150


def test_threads_do_not_change_the_result():
    frame = people(1500)
    pd.testing.assert_frame_equal(solve(frame, 30, jobs=1)[0], solve(frame, 30, jobs=3)[0])


def test_discernibility_counts_equal_labels_as_one_class():
    frame = pd.concat([people(30)] * 8, ignore_index=True)
    table, outcome = solve(frame, k=3, objective="discernibility")
    squares = (table.groupby(QI).size() ** 2).sum() + (240 - len(table)) * 240
    assert outcome.scores.objectives[0, 0] * 240**2 == pytest.approx(squares)
    assert squares < 0.7 * (frame.groupby(QI).size() ** 2).sum()


def test_a_heavy_column_loses_less():
    frame = people()
    plain, weighted = solve(frame)[0], solve(frame, weights={"age": 10})[0]
    assert column_loss(frame, weighted, "age") < column_loss(frame, plain, "age") / 2


def test_cosine_keeps_more_direction_than_loss_does():
    cosines = {}
    for objective in ("loss", "cosine"):
        local = operator(people(), objective=objective, k=10)
        plan = optimize(local, evaluations=100, jobs=1).plan
        cosines[objective] = measure(local.problem, local.recode(plan))["cosine"]
    assert cosines["cosine"] > cosines["loss"]


@pytest.mark.parametrize("objective", ["accuracy", "classification", "accuracy,cosine"])
def test_the_predictive_column_is_kept_and_own_labels_are_not_sorted_by(objective):
    frame = people(1000).sort_values("rich", ignore_index=True)
    table, _ = solve(frame, k=20, target="rich", objective=objective)
    old = (frame.age.astype(int) > 40)[table.index]
    classes = table.assign(old=old, rich=table.rich == "yes").groupby(QI)
    assert (classes.old.transform("nunique") == 1).mean() > 0.9
    # A fifth of the labels are noise. Sorting by them would bring this to nothing.
    rich = classes.rich.transform("mean")
    assert np.minimum(rich, 1 - rich).mean() > 0.15


def test_sets_of_many_values_are_scored_exactly():
    frame = people(700).assign(job=[f"j{number % 350}" for number in range(700)])
    options = {"qi": ["age", "job"], "labels": "free", "evaluations": 20}
    for k in (5, 200):
        table, outcome = solve(frame, k=k, **options)
        expected = np.mean([column_loss(frame, table, name) for name in ("age", "job")])
        assert outcome.scores.objectives[0, 0] == pytest.approx(expected)


def test_a_front_gives_a_valid_table_for_each_k():
    frame = people()
    local = LocalRecoding(replace(operator(frame, k=2).problem, greatest_k=30))
    outcome = optimize(local, evaluations=150, jobs=1)
    assert len(outcome.front) >= 5
    for genome, (cost, _) in zip(outcome.front, outcome.front_scores.objectives, strict=True):
        table = published(local, Plan(genome))
        assert table.groupby(QI).size().min() >= genome[-1]
        assert cost == pytest.approx(loss(frame, table))
