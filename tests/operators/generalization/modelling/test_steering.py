import contextlib

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC

from anonopt.commands.registry import make_job
from anonopt.engine.optimize import optimize
from anonopt.utility.accuracy import Prediction
from anonopt.utility.critic import Critic
from anonopt.utility.features import Feature
from tests.engine.test_checkpoints import saving
from tests.toys import Unplugged, at_call, unplug

RECODINGS = ["cuts", "local"]


def bowl(rows=2600):
    """`bent` tells most of the target, but only `straight` tells a linear model anything."""
    rng = np.random.default_rng(0)
    bent, straight = rng.integers(4, size=(2, rows))
    target = 5 * np.abs(bent - 1.5) + straight + rng.normal(0, 0.1, rows)
    return pd.DataFrame({"bent": bent, "straight": straight, "y": target.round(3)})


def operator(recoding, table=None, **more):
    options = {"qi": "bent,straight", "k": 560, "target": "y", "objective": "accuracy"}
    options |= {"recoding": recoding, "labels": "free", "classifier": "linear"}
    made = make_job("anonymize", options | more).operator(bowl() if table is None else table)
    made.steer_effort = min(made.steer_effort, 25)  # So that a short search is steered.
    return made


def table_of(made, outcome):
    return made.release(outcome.plan).table


@pytest.mark.parametrize("recoding", RECODINGS)
def test_detail_goes_to_the_column_that_the_users_model_can_use(recoding):
    scores = []
    for rounds in (0, 4):
        made = operator(recoding)
        made.steer_rounds, made.finalists = rounds, 0
        outcome = optimize(made, evaluations=400, jobs=1)
        scores.append(made.release(outcome.plan).measures["prediction"]["retained"])
        assert outcome.evaluations <= 400
    assert scores[1] > scores[0] + 0.05


@pytest.mark.parametrize("recoding", RECODINGS)
def test_threads_and_breaks_change_nothing(recoding, tmp_path, saving_always):
    made, outcome, breaks = operator(recoding), None, 0
    expected = optimize(made, evaluations=220, jobs=2)
    while outcome is None:
        with contextlib.suppress(Unplugged):
            breaks, watch = breaks + 1, at_call(2, unplug)
            checkpoint = saving(tmp_path)
            outcome = optimize(made, evaluations=220, jobs=1, checkpoint=checkpoint, watch=watch)
    assert breaks > 4
    assert "correction" in outcome.plan.detail
    assert table_of(made, outcome).equals(table_of(made, expected))


@pytest.mark.parametrize("recoding", RECODINGS)
def test_the_test_rows_target_steers_nothing(recoding):
    honest, table = operator(recoding), bowl()
    table.loc[honest.problem.prediction.test, "y"] *= -1
    one, other = (
        table_of(made, optimize(made, evaluations=200, jobs=1)).drop(columns="y")
        for made in (honest, operator(recoding, table))
    )
    assert one.equals(other)


def test_a_budget_too_small_for_a_round_goes_to_the_search():
    made = make_job("anonymize", {"qi": "bent,straight", "target": "y", "classifier": "linear"})
    outcome = optimize(made.operator(bowl()), evaluations=300, jobs=1)
    assert not outcome.plan.detail
    assert outcome.evaluations == 300


def test_steered_plans_meet_the_requirement():
    table = bowl().assign(ill=np.arange(2600) % 7)
    made = operator("local", table, sensitive="ill", l_diversity=6, max_suppression=0)
    classes = table_of(made, optimize(made, evaluations=200, jobs=1)).groupby(["bent", "straight"])
    assert classes.size().sum() == 2600
    assert classes.size().min() >= 560
    assert classes["ill"].nunique().min() >= 6


@pytest.mark.parametrize("classifier", ["logistic", LinearSVC()], ids=str)
def test_the_critic_blames_the_column_that_was_scrambled(classifier):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(rng.integers(10, size=(3000, 2)), columns=["a", "b"])
    target = Feature.of(pd.Series(np.where(cells.sum(axis=1) > 9, "yes", "no")))
    features = {name: Feature.of(cells[name].astype(str)) for name in cells}
    task, kept = Prediction(features, target, classifier=classifier, seed=0), np.ones(3000, bool)
    critic = Critic.fitted(task, ["a", "b"])
    blurred = critic.critique([{"b": rng.permutation(features["b"].codes)}], kept)
    assert critic.critique([{}], kept).cost == 0
    assert blurred.cost > 0.5
    assert blurred.bias[1] > max(0.25, blurred.bias[0])
    assert critic.importance() == pytest.approx([0.5, 0.5], abs=0.1)
