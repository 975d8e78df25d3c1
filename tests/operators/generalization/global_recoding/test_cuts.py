"""`cuts` against brute force, and its incremental score against the whole one."""

import itertools

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.engine.operator import Plan
from anonopt.operators.generalization.global_recoding import annealing, genes
from anonopt.operators.generalization.global_recoding.scoring import (
    ACCURACY,
    CLASSIFICATION,
    COSINE,
)
from tests.operators.generalization.plain import operator, random_table

QI = ["a", "b", "c"]


def partitions(values):
    if not values:
        yield []
        return
    for rest in partitions(values[1:]):
        yield [[values[0]], *rest]
        for place in range(len(rest)):
            yield [*rest[:place], [values[0], *rest[place]], *rest[place + 1 :]]


def intervals(values):
    for borders in itertools.product([0, 1], repeat=len(values) - 1):
        yield [part.tolist() for part in np.split(values, np.flatnonzero(borders) + 1)]


@pytest.mark.parametrize("seed", range(3))
def test_free_cuts_reach_the_brute_force_optimum(seed):
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.binomial(5, 0.4, 60), rng.binomial(3, 0.4, 60)])
    frame = pd.DataFrame({"age": rows[:, 0], "job": np.array(list("wxyz"))[rows[:, 1]]})
    best = np.inf
    for plan in itertools.product(intervals(np.unique(rows[:, 0])), partitions([0, 1, 2, 3])):
        cells = [
            np.sum([n * np.isin(column, part) for n, part in enumerate(parts)], axis=0)
            for column, parts in zip(rows.T, plan, strict=True)
        ]
        sizes = np.bincount(cells[0] * 4 + cells[1])
        suppressed = sizes[sizes < 6].sum()
        if suppressed <= 3:
            best = min(best, (sizes[sizes >= 6] ** 2).sum() + 60 * suppressed)
    result = anonopt.anonymize(
        frame, ["age", "job"], 6, objective="discernibility", evaluations=3000, jobs=1
    )
    assert result.measures["discernibility"] == best


@pytest.mark.parametrize("seed", range(4))
def test_tree_cuts_are_never_worse_than_the_best_levels(seed):
    frame, trees = random_table(np.random.default_rng(seed), 120)
    options = {"hierarchies": {name: trees[name] for name in QI}, "jobs": 1}
    levels = anonopt.anonymize(frame, QI, 4, recoding="levels", search="exact", **options)
    cuts = anonopt.anonymize(frame, QI, 4, evaluations=2000, **options)
    assert cuts.measures["loss"] <= levels.measures["loss"] + 1e-12


@pytest.mark.parametrize("labels", ["hierarchy", "free"])
@pytest.mark.parametrize(
    "options",
    [
        {"objective": "loss", "weights": "a=3,c=0.5"},
        {"objective": "discernibility", "l_diversity": "entropy:2", "max_average_risk": 0.1},
        {"objective": "loss,classification,accuracy:2", "alpha": 0.7},
    ],
    ids=["loss", "models", "mix"],
)
def test_the_incremental_score_equals_the_whole_one(labels, options, monkeypatch):
    desks, new_desk = [], annealing.new_desk
    monkeypatch.setattr(annealing, "new_desk", lambda *a: desks.append(new_desk(*a)) or desks[-1])
    frame, trees = random_table(np.random.default_rng(7), 400)
    hierarchies = {name: trees[name] for name in QI}
    task = operator(
        frame, qi=QI, sensitive="s", target="y", hierarchies=hierarchies, labels=labels, **options
    )
    for seed, start in enumerate(task.repair(task.space.sample(np.random.default_rng(1), 12))):
        before, after = (task.evaluate(g[None]) for g in (start, task.refine(start, 300, seed)))
        assert desks[-1].state["best_cost"][0] == pytest.approx(after.objectives[0, 0])
        assert desks[-1].state["best_violation"][0] == pytest.approx(after.violations[0], abs=1e-9)
        assert after.violations[0] <= before.violations[0] + 1e-12


def test_cosine_classification_and_the_cheap_accuracy_match_pandas():
    frame, _ = random_table(np.random.default_rng(3), 300)
    task = operator(frame, qi=QI, target="y", k=1, objective="cosine,classification,accuracy")
    genome = task.repair(task.space.sample(np.random.default_rng(5), 1))[0]
    release = task.release(Plan(genome))
    table, costs = release.table, task.costs(genome[None])[0]

    age = frame["a"].astype(float)
    parts = {"a": ((age - age.mean()) / age.std(ddof=0)).to_frame()}
    parts |= {n: (hot := pd.get_dummies(frame[n], dtype=float)) - hot.mean() for n in "bc"}
    own = np.hstack(list(parts.values()))
    published = np.hstack([part.groupby(table[n]).transform("mean") for n, part in parts.items()])
    lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(published, axis=1)
    cosine = ((own * published).sum(axis=1) / lengths).mean()
    assert 0.1 < cosine < 0.999
    assert (1 - costs[COSINE], release.measures["cosine"]) == pytest.approx((cosine, cosine))

    def minority_share(rows):
        return 1 - rows.groupby([*QI, "y"]).size().groupby(QI).max().sum() / len(rows)

    prediction = task.problem.prediction
    assert release.measures["classification"] == pytest.approx(minority_share(table))
    assert costs[CLASSIFICATION] == pytest.approx(minority_share(table[~prediction.hidden]))
    signal = pd.Series(prediction.signal(QI, np.arange(300))[:, 0])
    between = signal.groupby([table[name] for name in QI]).transform("mean")
    assert costs[ACCURACY] == pytest.approx(1 - between.var() / signal.var())


def test_columns_with_very_many_values_are_lumped_and_stay_true(monkeypatch):
    monkeypatch.setattr(genes, "MOST_ATOMS", 128)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"pay": rng.integers(10**6, size=3000), "town": rng.zipf(1.3, 3000) % 400})
    frame["town"] = "town " + frame["town"].astype(str)
    result = anonopt.anonymize(frame, ["pay", "town"], labels="free", evaluations=1500)
    assert result.table.groupby(["pay", "town"]).size().min() >= 5
    assert result.measures["loss"] < 0.3


def test_one_seed_and_budget_give_one_release_at_any_number_of_threads():
    frame, _ = random_table(np.random.default_rng(2), 500)
    results = [anonopt.anonymize(frame, QI, 9, evaluations=900, jobs=jobs) for jobs in (1, 2, 5)]
    assert all(result.table.equals(results[0].table) for result in results)
    assert {result.search["evaluations"] for result in results} == {900}
