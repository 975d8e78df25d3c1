"""The leak reported for Adult's age and sex, beside that of larger attackers trained afresh.

These share no code with anonopt's. They learn from four fifths of the published table itself, and
are scored on the rest.
"""

from __future__ import annotations

import argparse
import tempfile

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

import anonopt
from anonopt.datasets import load_adult

TARGET = "salary-class"


def fresh_leaks(published: pd.DataFrame, adult: pd.DataFrame) -> pd.DataFrame:
    seen = scale(published.assign(**{TARGET: published[TARGET] == ">50K"}).astype(float))
    secrets = pd.DataFrame({"age": adult["age"].astype(float), "sex": adult["sex"] == "Male"})
    known, asked, taught, wanted = train_test_split(
        seen.astype(np.float32), scale(secrets.astype(float)), test_size=0.2, random_state=0
    )
    trees = HistGradientBoostingRegressor(
        learning_rate=0.05, max_iter=1000, max_leaf_nodes=63, min_samples_leaf=50, random_state=0
    )
    net = MLPRegressor(
        hidden_layer_sizes=(256, 128), early_stopping=True, n_iter_no_change=5, random_state=0
    )
    guesses = {
        "trees": np.transpose([trees.fit(known, own).predict(asked) for own in taught.T]),
        "net": net.fit(known, taught).predict(asked),
    }
    leaks = {name: r2_score(wanted, own, multioutput="raw_values") for name, own in guesses.items()}
    return pd.DataFrame(leaks, index=secrets.columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--max-leak", type=float, default=0.1)
    parser.add_argument("--min-cosine", type=float, default=0.35)
    parser.add_argument("--evaluations", type=int, default=1000)
    adult = load_adult()
    options = vars(parser.parse_args()) | {"keep_rest": True, "keep_order": True, "jobs": 1}
    result = anonopt.project(adult, ["age", "sex"], TARGET, **options)
    with tempfile.TemporaryDirectory() as folder:
        published = pd.read_csv(result.save(folder) / "in-order.csv")
    shown = ("m", "sigma", "cosine", "balanced_accuracy", "raw_balanced_accuracy")
    print({name: round(result.measures[name], 3) for name in shown})
    reported = pd.Series(result.measures["leak_by_column"])
    print(fresh_leaks(published, adult).assign(reported=reported).round(3))


if __name__ == "__main__":
    main()
