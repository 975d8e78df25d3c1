import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from anonopt import AnonymizedModel, InputError

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QUICK = {"evaluations": 100, "jobs": 1}


def clients(rows, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "pay": rng.lognormal(8, 0.5, rows).round(2),
            "town": rng.choice(list("abcde"), rows),
            "visits": rng.poisson(2, rows),
        }
    )
    risk = table["age"] / 10 + 2 * table["town"].isin(["a", "b"]) + table["visits"] / 2
    return table, (risk + rng.normal(0, 0.3, rows)).rename("risk")


(X, RISK), (NEW, NEW_RISK) = clients(900, 0), clients(3000, 1)


def wrapped(estimator, qi=("age", "pay", "town"), k=10, **more):
    return AnonymizedModel(estimator, qi, k, **{"options": QUICK} | more)


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])
def test_it_scores_on_raw_rows_as_the_run_reports(recoding):
    table, risk = clients(5000, 2)
    model = wrapped(LogisticRegression(), recoding=recoding).fit(table, risk > 6.5)
    reported = model.result_.measures["prediction"]["release"]["accuracy"]
    assert model.score(NEW, NEW_RISK > 6.5) == pytest.approx(reported, abs=0.025)
    assert reported > 0.85
    assert model.result_.table.groupby(["age", "pay", "town"]).size().min() >= 10


def test_it_learns_nothing_from_a_column_that_the_release_hides():
    model = wrapped(LinearRegression(), "age", 900).fit(X[["age"]], RISK)
    assert abs(model.score(NEW[["age"]], NEW_RISK)) < 0.05


def test_it_is_cross_validated_and_tuned_in_a_pipeline():
    inner = wrapped(LinearRegression(), [0], recoding="local")
    pipeline, numbers = make_pipeline(StandardScaler(), inner), X[["age", "visits"]]
    assert is_regressor(pipeline) and not hasattr(pipeline, "predict_proba")
    assert cross_val_score(pipeline, numbers, RISK, cv=2).min() > 0.7
    grid = GridSearchCV(pipeline, {"anonymizedmodel__k": [400, 5]}, cv=2).fit(numbers, RISK)
    assert grid.best_params_ == {"anonymizedmodel__k": 5}


def test_a_classifier_keeps_its_classes_and_gives_probabilities():
    model = wrapped(HistGradientBoostingClassifier(max_iter=8, max_leaf_nodes=8), recoding="local")
    with pytest.raises(NotFittedError):
        model.predict(NEW)
    classes = np.where(RISK > 6.5, 7, -1)
    assert is_classifier(model)
    assert cross_val_score(model, X, classes, cv=2, scoring="roc_auc").min() > 0.8
    fitted = clone(model).fit(X, classes)
    assert list(fitted.classes_) == [-1, 7]
    odd = pd.DataFrame({"visits": [1], "town": ["unheard of"], "pay": [None], "age": [200]})
    assert fitted.predict_proba(odd).shape == (1, 2)


def test_dates_amounts_and_missing_codes_are_read_alike_in_fitting_and_predicting():
    def as_typed(table):
        born = pd.Timestamp("2020-01-01") - pd.to_timedelta(table["age"] * 365, "D")
        pay = table["pay"].map("${:,.2f}".format).mask(table.index % 9 == 0, "-9")
        return table.drop(columns="age").assign(born=born.dt.strftime("%d.%m.%Y"), pay=pay)

    options = QUICK | {"missing": "pay=-9", "means": "born"}
    model = wrapped(LinearRegression(), ["born", "pay"], options=options).fit(as_typed(X), RISK)
    new = as_typed(NEW)
    assert model.score(new, NEW_RISK) > 0.9
    assert model.predict(new[:1]) == pytest.approx(model.predict(new)[:1])


def test_an_estimator_with_its_own_encoder_gets_named_columns():
    columns = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["age"]))
    model = wrapped(make_pipeline(columns, LinearRegression()), recoding="local").fit(X, RISK)
    assert model.estimator_[-1].coef_[-1] == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("options", [{}, {"labels": "free"}, {"means": "pay"}])
def test_a_saved_model_holds_no_value_that_few_people_have(options):
    table = X.assign(town=X["town"].mask(X.index == 5, "Tinyville"))
    towns = OneHotEncoder(handle_unknown="ignore"), ["town"]
    columns = make_column_transformer(towns, remainder="passthrough")
    remembering = make_pipeline(columns, KNeighborsRegressor())
    model = wrapped(remembering, recoding="local", options=QUICK | options)
    saved = pickle.dumps(model.fit(table, RISK))
    assert b"Tinyville" not in saved
    # A mean of ten pays may happen to be somebody's.
    assert sum(np.float64(pay).tobytes() in saved for pay in table["pay"]) < 5
    assert not any(str(pay).encode() in saved for pay in table["pay"])
    assert list(pickle.loads(saved).predict(table)) == list(model.predict(table))


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        (wrapped(LinearRegression(), "agee"), RISK, "agee"),
        (wrapped(LinearRegression(), [9]), RISK, "9"),
        (wrapped(LinearRegression(), options={"project": "pay"}), RISK, "does not take 'project'"),
        (wrapped(LinearRegression()), RISK.mask(RISK > 9), "missing values"),
    ],
)
def test_bad_input_names_its_cause(model, target, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(X, target)
