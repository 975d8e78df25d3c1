"""A made-up clinic's table, and ways to run and count that do not go through anonopt's own."""

import json
import warnings

import numpy as np
import pandas as pd

import anonopt
from anonopt.cli import main

QI = ["age", "town", "sex"]
TOWNS = [
    [town, region, "*"]
    for region, towns in {"North": "Ash Birch Cedar", "South": "Date Elm Fir"}.items()
    for town in towns.split()
]
QUICK = {"evaluations": 150, "jobs": 1}


def clinic(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 80, rows)
    return pd.DataFrame(
        {
            "patient": [f"P{number:04}" for number in rng.integers(rows // 2, size=rows)],
            "age": age,
            "town": rng.choice([line[0] for line in TOWNS], rows),
            "sex": rng.choice(["f", "m"], rows),
            "illness": rng.choice(["flu", "gout", "mumps"], rows),
            "frail": np.where(age + rng.normal(0, 5, rows) > 50, "yes", "no"),
        }
    ).astype(str)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", anonopt.AnonoptWarning)
        return function(*arguments, **options)


def anonymize(frame, qi=QI, k=4, **options):
    return quietly(anonopt.anonymize, frame, qi, k, **QUICK | options)


def command(*words):
    """The exit status."""
    try:
        main([str(word) for word in words])
    except SystemExit as stop:
        return stop.code
    return 0


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def stored(path):
    return json.loads(path.read_text(encoding="utf-8"))


def smallest_class(table, qi=QI):
    return table.groupby(qi).size().min()
