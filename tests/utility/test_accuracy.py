import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score
from sklearn.tree import DecisionTreeClassifier

import anonopt
from anonopt.utility.accuracy import Prediction
from anonopt.utility.features import Feature
from anonopt.utility.objective import parse_objective


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 1200)
    ill = np.where((age > 55) ^ (rng.random(1200) < 0.1), "yes", "no")
    town = rng.choice(list("abcdefgh"), 1200)
    return pd.DataFrame({"age": age, "town": town, "ill": ill}).astype(str)


def prediction(frame, classifier="logistic", **options):
    age, target = Feature.of(frame["age"]), Feature.of(frame["ill"])
    return Prediction({"age": age}, target, classifier=classifier, seed=0, **options)


def test_reported_figures_equal_scikit_learns_own(patients):
    task = prediction(patients)
    report = task.report([{}], np.ones(1200, dtype=bool))
    age = patients[["age"]].astype(float)
    x, y = ((age - age.mean()) / age.std(ddof=0)).to_numpy(), patients["ill"].to_numpy()
    guesses = LogisticRegression().fit(x[task.tuning], y[task.tuning]).predict(x[task.test])
    truth = y[task.test]
    assert report["raw"]["accuracy"] == (guesses == truth).mean()
    assert report["majority"] == (truth == "no").mean()
    assert report["raw"]["classes"]["yes"] == {
        "precision": precision_score(truth, guesses, pos_label="yes"),
        "recall": recall_score(truth, guesses, pos_label="yes"),
    }


def test_a_persons_rows_stay_on_one_side(patients):
    people = np.arange(1200, dtype=np.int32) // 4
    task = prediction(patients, people=people)
    assert len(task.test) == 240
    assert not set(people[task.test]) & set(people[task.tuning])


@pytest.mark.parametrize("recoding", ["cuts", "local"])
@pytest.mark.parametrize("objective", ["accuracy", "classification"])
def test_the_search_never_sees_the_test_rows_labels(patients, objective, recoding):
    flipped = patients.copy()
    test = prediction(patients).test
    flipped.loc[test, "ill"] = np.where(patients["ill"][test] == "yes", "no", "yes")
    options = {"objective": objective, "recoding": recoding, "classifier": "logistic"}
    honest, changed = (
        anonopt.anonymize(frame, "age,town", 20, target="ill", evaluations=200, **options)
        for frame in (patients, flipped)
    )
    assert honest.table[["age", "town"]].equals(changed.table[["age", "town"]])
    accuracies = [run.measures["prediction"]["release"]["accuracy"] for run in (honest, changed)]
    assert sum(accuracies) == pytest.approx(1)


@pytest.mark.parametrize(
    "classifier",
    [
        "logistic",
        "Boosting",
        "naive-bayes",
        "neural-net",
        "RandomForestClassifier",
        DecisionTreeClassifier(max_depth=2),
    ],
    ids=str,
)
def test_the_accuracy_objective_keeps_the_column_that_predicts(patients, classifier):
    options = {"objective": "accuracy", "classifier": classifier, "evaluations": 500}
    result = anonopt.anonymize(patients, "age,town", 100, target="ill", **options)
    assert result.table["age"].nunique() > 1
    assert result.measures["prediction"]["retained"] > 0.85


def test_a_classifier_that_raises_gives_a_message(patients):
    with pytest.raises(anonopt.InputError, match="LogisticRegression failed"):
        prediction(patients, LogisticRegression(C=-1)).report([{}], np.ones(1200, dtype=bool))


def test_a_mix_is_normalized_whatever_its_spelling():
    mix = {"accuracy": 0.75, "cosine": 0.25}
    assert (
        parse_objective("Accuracy:3, cosine")
        == parse_objective({"accuracy": 6, "cosine": 2})
        == mix
    )
