import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_score, r2_score

import anonopt
from anonopt.engine.operator import Plan
from anonopt.utility.features import Feature
from anonopt.utility.targets import Classes, Quantity
from tests.operators.generalization.plain import level_plans, operator, random_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
QI = ["a", "b", "c"]


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_exact_gives_the_least_loss_of_the_table_with_each_row_repeated(seed):
    rng = np.random.default_rng(seed)
    frame, trees = random_table(rng, 40)
    frame["w"], trees = rng.choice([1, 2, 30], 40), {name: trees[name] for name in QI}
    # In the repeated table, a person is a row of the sample.
    repeated = frame.assign(who=frame.index).loc[frame.index.repeat(frame["w"])]
    best = min(costs["loss"] for _, costs, _ in level_plans(repeated, trees, QI, 3, person="who"))
    options = {"hierarchies": trees, "recoding": "levels", "search": "exact", "jobs": 1}
    found = anonopt.anonymize(frame, QI, 3, sample_weight="w", max_suppression=1, **options)
    assert found.measures["loss"] == pytest.approx(best) and found.measures["k"] >= 3
    assert found.search["history"][-1]["best"] == pytest.approx(best)


@pytest.fixture(scope="module")
def skewed():
    """The few rows of the old stand for most people."""
    rng = np.random.default_rng(0)
    ages = np.r_[np.arange(30, 60), rng.integers(20, 30, 570)]
    table = pd.DataFrame({"age": ages, "size": rng.integers(0, 40, 600)})
    return table.assign(w=np.where(ages >= 30, 1000, 1), row=table.index)


@pytest.mark.parametrize("options", [{}, {"recoding": "local", "blending": 0}])
def test_the_search_spends_its_detail_on_the_rows_that_weigh_most(skewed, options):
    def loss(**more):
        own = {"keep": "row", "evaluations": 200 if options else 2000, "jobs": 1, **options, **more}
        result = anonopt.anonymize(skewed, "age,size", 8, **own)
        table, lost = result.table.astype({"row": int}).set_index("row"), 0
        for name in ("age", "size"):
            ends = table[name].replace("*", "0 39").str.findall(r"\d+")
            lost += (ends.map(lambda own: int(own[-1]) - int(own[0])) / 39).reindex(
                skewed.index
            ).fillna(1) / 2
        return np.average(lost, weights=skewed["w"]), result

    (weighted, result), (plain, _) = loss(sample_weight="w"), loss()
    assert weighted < 0.95 * plain
    assert result.measures["loss"] == pytest.approx(weighted)
    assert result.search["history"][-1]["best"] == pytest.approx(weighted, rel=0.05)
    assert "Information loss, weighted" in repr(result)


def test_accuracy_is_sought_and_reported_where_the_weight_lies():
    """In the heavy tenth of the rows b tells the target, and in the others a does."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice([*"pq"], 600) for name in "ab"})
    table["part"] = np.where(table.index < 60, "heavy", "light")
    table["y"] = table["b"].where(table.index < 60, table["a"])
    table["w"] = np.where(table.index < 60, 500, 1)
    options = {"qi": "a,b,part", "target": "y", "objective": "accuracy", "recoding": "levels"}
    costs = {}
    for weight in None, "w":
        own = operator(table, sample_weight=weight, **options)
        without_a, without_b = np.diag(own.space.high)[:2]
        costs[weight] = own.evaluate(np.array([without_a, without_b])).objectives[:, 0]
    assert costs[None][0] > 0.7 > 0.3 > costs[None][1]
    assert costs["w"][0] < 0.3 < 0.7 < costs["w"][1]
    assert own.release(Plan(without_a)).measures["prediction"]["release"]["accuracy"] > 0.75


def test_weighted_figures_are_scikit_learns():
    rng, rows = np.random.default_rng(0), np.arange(50)
    truth, guesses, weights = rng.integers(3, size=50), rng.integers(3, size=50), rng.random(50)
    feature, by = Feature.of(pd.Series(truth).astype(str)), {"sample_weight": weights}
    classes, quantity = Classes(feature, weights), Quantity(feature, weights)
    found = classes.figures(guesses[None], rows)
    assert found["accuracy"] == pytest.approx(accuracy_score(truth, guesses, **by))
    precisions = [own["precision"] for own in found["classes"].values()]
    assert precisions == pytest.approx(precision_score(truth, guesses, average=None, **by))
    r2 = pytest.approx(r2_score(truth, guesses, **by))
    assert quantity.figures(guesses[None], rows)["r2"] == r2
    assert quantity.score(quantity.errors(guesses, rows), rows)[0] == r2
