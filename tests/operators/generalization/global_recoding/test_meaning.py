"""The measure `meaning` against a plain count, and the table that it gives."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.engine.operator import Plan
from anonopt.operators.generalization.measures import plain_costs
from tests.operators.generalization.plain import operator, random_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
JOBS = [["nurse", "care", "*"], ["doctor", "care", "*"], ["mason", "trade", "*"]]
JOBS += [["roofer", "trade", "*"], ["joiner", "trade", "*"]]


@pytest.mark.parametrize("seed", range(5))
def test_a_set_costs_what_the_lowest_node_above_it_does(seed):
    rng = np.random.default_rng(seed)
    frame, trees = random_table(rng, 200)
    task = operator(
        frame, qi=["b", "c"], k=1, hierarchies=trees, labels="free", objective="meaning:3,loss"
    )
    for genome in task.repair(task.space.sample(rng, 8)):
        recoded, costs = task.recode(Plan(genome)), []
        for name in "bc":
            chains = {chain[0]: chain for chain in trees[name]}
            for _, cells in frame[name].groupby(recoded.labels[name].codes):
                paths = [chains[value] for value in set(cells)]
                level = next(n for n in range(9) if len({path[n] for path in paths}) == 1)
                leaves = sum(chain[level] == paths[0][level] for chain in chains.values())
                covered = 0.75 * leaves + 0.25 * len(paths)
                costs += [(covered - 1) / max(len(chains) - 1, 1)] * len(cells)
        assert task.evaluate(genome[None]).objectives[0, 0] == pytest.approx(np.mean(costs))


def test_with_no_hierarchy_the_kernel_and_the_labels_agree():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice(list("pqrstuvw"), 400) for name in "bc"})
    task, gaps = operator(frame, qi=["b", "c"], k=1, objective="meaning"), []
    for genome in task.repair(task.space.sample(rng, 8)):
        costs = plain_costs(task.problem, task.recode(Plan(genome)))
        assert task.evaluate(genome[None]).objectives[0, 0] == pytest.approx(costs["meaning"])
        gaps.append(costs["meaning"] - costs["loss"])
    assert min(gaps) >= 0
    assert max(gaps) > 0.1


def published_jobs(counts, **options):
    frame = pd.DataFrame({"job": np.repeat(list(counts), list(counts.values()))})
    options |= {"hierarchies": {"job": JOBS}, "labels": "free", "evaluations": 300, "jobs": 1}
    return set(anonopt.anonymize(frame, ["job"], 10, **options).table["job"])


def test_loss_joins_the_smallest_values_and_meaning_the_related_ones():
    counts = {"nurse": 11, "doctor": 8, "mason": 10, "roofer": 8, "joiner": 40}
    assert "{doctor|roofer}" in published_jobs(counts, objective="loss")
    assert published_jobs(counts, objective="meaning") == {"care", "{mason|roofer}", "joiner"}


def test_a_set_takes_its_heading_though_a_member_is_not_published():
    counts = {"nurse": 30, "doctor": 30, "mason": 6, "roofer": 6}
    assert published_jobs(counts, objective="meaning") == {"nurse", "doctor", "trade"}
    assert published_jobs(counts, objective="loss") == {"nurse", "doctor", "{mason|roofer}"}


def test_the_default_for_a_target_keeps_a_column_that_says_nothing_about_it():
    rng, rows = np.random.default_rng(0), 1200
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "hours": rng.integers(60, size=rows),
            "born": rng.choice(list("abcdefg"), rows, p=[0.82] + [0.03] * 6),
        }
    )
    frame["rich"] = np.where(frame["age"] + frame["hours"] + rng.normal(0, 5, rows) > 80, "y", "n")

    def labels(**options):
        options |= {"target": "rich", "classifier": "logistic", "evaluations": 1000, "jobs": 1}
        return anonopt.anonymize(frame, ["age", "hours", "born"], 15, **options).table["born"]

    assert set(labels(objective="accuracy,cosine")) == {"*"}
    assert "a" in set(labels())


def test_meaning_is_refused_where_labels_belong_to_classes():
    frame, _ = random_table(np.random.default_rng(0), 50)
    with pytest.raises(anonopt.InputError, match="cuts and levels"):
        anonopt.anonymize(frame, ["b"], recoding="local", objective="meaning")
