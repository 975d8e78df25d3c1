import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, root_mean_squared_error

import anonopt
from anonopt.utility.accuracy import Prediction
from anonopt.utility.features import Feature

QUICK = {"target": "pay", "classifier": "linear", "evaluations": 200, "jobs": 1}


@pytest.fixture(scope="module")
def staff():
    rng = np.random.default_rng(0)
    age, desk = rng.integers(20, 66, 900), rng.integers(1, 60, 900)
    pay = (1000 * age + rng.normal(0, 4000, 900)).round(2)
    return pd.DataFrame({"age": age, "desk": desk, "pay": pay})


def prediction(frame, classifier="linear"):
    age, pay = (Feature.of(frame[name].astype(str)) for name in ("age", "pay"))
    return Prediction({"age": age}, pay, classifier=classifier, seed=0)


def test_reported_figures_equal_scikit_learns_own(staff):
    task, everyone = prediction(staff, LinearRegression()), np.ones(900, dtype=bool)
    train, test = staff.iloc[task.tuning], staff.iloc[task.test]
    guesses = LinearRegression().fit(train[["age"]], train["pay"]).predict(test[["age"]])
    report = task.report([{}], everyone)
    assert report["raw"]["r2"] == pytest.approx(r2_score(test["pay"], guesses))
    assert report["raw"]["rmse"] == pytest.approx(root_mean_squared_error(test["pay"], guesses))
    mean = np.full(len(test), train["pay"].mean())
    assert report["mean_guess"] == pytest.approx(r2_score(test["pay"], mean))


@pytest.mark.parametrize(
    ("values", "classifier", "score"),
    [
        (2, "boosting", "accuracy"),
        (10, "linear", "accuracy"),
        (40, "boosting", "r2"),
        (40, "neural-net", "r2"),
        (40, "naive-bayes", "accuracy"),
        (40, LogisticRegression(), "accuracy"),
        (5, "RandomForestRegressor", "r2"),
    ],
    ids=str,
)
def test_few_numbers_are_classes_unless_the_model_says_otherwise(staff, values, classifier, score):
    task = prediction(staff.assign(pay=staff["desk"] % values), classifier)
    assert task.target.score_name == score


@pytest.mark.parametrize(
    ("values", "kind", "score"), [(5, "number", "r2"), (40, "category", "accuracy")]
)
def test_a_declared_kind_settles_the_task(staff, values, kind, score):
    table = staff.assign(pay=staff["age"] % values)
    result = anonopt.anonymize(table, "age", 5, kind={"pay": kind}, **QUICK)
    assert result.measures["prediction"]["score"] == score


def test_a_regressor_is_refused_for_words(staff):
    with pytest.raises(anonopt.InputError, match="needs a target of numbers"):
        prediction(staff.assign(pay="high"), LinearRegression())


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])
def test_the_column_that_predicts_is_kept_and_r_squared_is_reported(staff, recoding):
    gaps = staff.assign(pay=staff["pay"].mask(staff.index % 10 == 0))
    result = anonopt.anonymize(gaps, "age,desk", 60, recoding=recoding, **QUICK)
    assert result.measures["prediction"]["release"]["r2"] > 0.8
    assert "Held-out R²" in repr(result)


@pytest.mark.parametrize("recoding", ["cuts", "local"])
def test_the_search_never_sees_the_test_rows_numbers(staff, recoding):
    changed = staff.copy()
    changed.loc[prediction(staff).test, "pay"] *= -3
    one, other = (
        anonopt.anonymize(frame, "age,desk", 20, recoding=recoding, **QUICK)
        for frame in (staff, changed)
    )
    assert one.table[["age", "desk"]].equals(other.table[["age", "desk"]])
    assert other.measures["prediction"]["release"]["r2"] < 0


def test_a_front_takes_the_greatest_k_that_keeps_r_squared(staff):
    options = QUICK | {"evaluations": 2000, "objective": "accuracy", "min_accuracy": 0.75}
    found = anonopt.front(staff, "age,desk", (50, 900), **options)
    points, k = found.points.set_index("k")["validation_accuracy"], found.result.measures["k"]
    assert 50 < k < 450
    assert points[k] >= 0.75 > points[points.index > k].max()
    assert "Validation R²" in repr(found.result)
