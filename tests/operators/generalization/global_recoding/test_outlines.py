"""Outlines against a plain count of the labels, and on a table whose columns are all wide."""

import numpy as np
import pandas as pd
import pytest

from anonopt.engine.operator import Plan
from anonopt.engine.optimize import optimize
from anonopt.operators.generalization.global_recoding.outlines import detail, ladder
from anonopt.search.outline_hybrid import OutlineHybrid
from tests.operators.generalization.plain import operator, random_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")


@pytest.mark.parametrize("labels", ["hierarchy", "free"])
@pytest.mark.parametrize("seed", range(3))
def test_a_ladder_rises_from_one_label_and_its_detail_is_the_labels_entropy(seed, labels):
    frame, trees = random_table(np.random.default_rng(seed), 400)
    task = operator(frame, qi=["a", "b", "c"], k=2, hierarchies=trees, labels=labels)
    for place, name in enumerate("abc"):
        details = []
        for genes in ladder(task.coding, place):
            genome = task.starts()[0].copy()
            genome[slice(*task.coding.first_gene[place : place + 2])] = genes
            shares = pd.Series(task.recode(Plan(genome)).labels[name].codes).value_counts() / 400
            details.append(detail(task.coding, place, genes))
            assert details[-1] == pytest.approx(-(shares * np.log(shares)).sum(), abs=0.03)
        assert details[0] == pytest.approx(0)
        assert details[-1] == max(details) > 0


def test_no_seed_stars_a_column_and_each_beats_the_best_levels():
    rng, rows = np.random.default_rng(0), 6000
    frame = pd.DataFrame(
        {
            "day": rng.integers(20_000, size=rows),
            "zip": np.char.zfill(rng.integers(100_000, size=rows).astype(str), 5),
            "code": [f"{chr(65 + n // 100)}{n % 100:02}" for n in rng.integers(1200, size=rows)],
        }
    )
    levels = optimize(operator(frame, qi=list(frame), recoding="levels"), search="exact", jobs=1)
    task = operator(frame, qi=list(frame), recoding="cuts")
    for seed in range(6):
        found = optimize(task, evaluations=700, seed=seed, jobs=1)
        assert found.scores.objectives[0, 0] <= levels.scores.objectives[0, 0]
        assert all(len(own.texts) > 1 for own in task.recode(found.plan).labels.values())


def wide_task(**options):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({name: rng.integers(40, size=800) for name in "abc"})
    frame["job"] = rng.choice(list("pqrstuvw"), 800)
    return operator(frame, qi=list(frame), **options)


def generations(search, task, count):
    asked = []
    for _ in range(count):
        asked.append(search.ask())
        search.tell(task.evaluate(asked[-1]))
        if len(chosen := search.worth_refining()):
            refined = np.array([task.refine(genome, 5, 0) for genome in chosen])
            search.adopt(refined, task.evaluate(refined))
    return np.vstack(asked)


@pytest.mark.parametrize("labels", ["hierarchy", "free"])
@pytest.mark.parametrize("stop", [1, 14, 33])
def test_the_hybrid_asks_for_legal_plans_and_goes_on_from_a_saved_state(labels, stop):
    task = wide_task(labels=labels)
    options = {"outlines": task.outlines, "starts": task.starts(), "repair": task.repair}
    original, copy = (OutlineHybrid(task.space, seed, **options) for seed in (0, 9))
    generations(original, task, stop)
    copy.restore(original.state())
    asked = generations(original, task, 8)
    assert np.array_equal(asked, generations(copy, task, 8))
    assert np.array_equal(asked, task.repair(task.space.snap(asked)))


def test_drawing_gives_the_details_asked_for_and_leaves_other_columns_alone():
    task = wide_task()
    genome = task.repair(task.space.sample(np.random.default_rng(0), 1))
    wanted = np.log([[2, 5, 1, 1]])
    drawn = task.outlines.drawn(wanted, genome[0], {0, 1})
    assert task.outlines.details(drawn)[0, :2] == pytest.approx(wanted[0, :2], abs=0.02)
    rest = task.coding.first_gene[2]
    assert np.array_equal(drawn[:, rest:], genome[:, rest:])
