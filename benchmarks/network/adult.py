"""Test accuracy of `network sgd` at its defaults on Adult, where each of 10,000 users has one row.

    python benchmarks/network/adult.py [--runs 5] [--public 0 200]

Each run has its own rows and search seed, draws release noise, and is scored from its model.json
on Adult's test rows. With no public rows, the categories and the range of age are declared.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import anonopt
from anonopt.datasets import load_adult

TARGET, USERS, TRAINING_ROWS = "salary-class", 10_000, 32_561
CATEGORIES = [
    "sex",
    "race",
    "marital-status",
    "education",
    "native-country",
    "workclass",
    "occupation",
]


def accuracy(train: pd.DataFrame, test: pd.DataFrame, public: int, seed: int) -> float:
    rows = train.sample(frac=1, random_state=seed)
    declared = {"order": {name: sorted(train[name].unique()) for name in CATEGORIES}}
    known = {"public": rows[USERS : USERS + public]} if public else declared
    model = anonopt.network_sgd(
        rows[:USERS],
        target=TARGET,
        positive=">50K",
        keep_rest=True,
        bounds="age=17:90",
        users=USERS,
        epsilon=1,
        delta=1e-6,
        seed=seed,
        **known,
    ).documents["model.json"]
    scores = np.full(len(test), model["intercept"])
    for feature, slope in model["coefficients"].items():
        column, _, level = feature.partition("=")
        scores += slope * (test[column] == level if level else test[column].astype(float))
    return float(((scores > 0) == (test[TARGET] == ">50K")).mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--public", type=int, nargs="+", default=[0, 200])
    options = parser.parse_args()
    warnings.simplefilter("ignore", anonopt.AnonoptWarning)
    adult = load_adult()[["age", *CATEGORIES, TARGET]]
    complete = adult[(adult != "?").all(axis=1)]
    train, test = (complete[(complete.index < TRAINING_ROWS) == part] for part in (True, False))
    for public in options.public:
        runs = [accuracy(train, test, public, seed) for seed in range(options.runs)]
        print(f"{public} public rows: mean {np.mean(runs):.4f}, least {min(runs):.4f}", flush=True)
