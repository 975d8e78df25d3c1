"""Test accuracy of `anonopt network sgd` with default options, on California housing.

    python benchmarks/network/accuracy.py [--runs 20] [--epsilon 1 10] [-- MORE FLAGS]

Each run has its own split and search seed, goes through the real command, draws release noise, and
is scored from its model.json on rows that the command never saw.
"""

import argparse
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from anonopt.cli import main
from anonopt.reproduce.network import DELTA, TARGET, Housing, housing


def released_accuracy(data: Housing, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as name:
        private, public, out = (Path(name, part) for part in ("private.csv", "public.csv", "run"))
        data.private.to_csv(private, index=False)
        data.public.to_csv(public, index=False)
        roles = ["--user", "user", "--target", TARGET, "--keep-rest", "--delta", str(DELTA)]
        paths = [str(private), "--public", str(public), "--out", str(out)]
        with suppress(SystemExit):
            main(["network", "sgd", *paths, *roles, "--quiet", *flags])
        model = json.loads((out / "release/model.json").read_text(encoding="utf-8"))
    slopes = pd.Series(model["coefficients"])
    scores = data.test[slopes.index] @ slopes + model["intercept"]
    return float(((scores > 0) == data.test[TARGET]).mean())


def plain_accuracy(train: pd.DataFrame, test: pd.DataFrame) -> float:
    features = list(test.columns.drop(TARGET))
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return float(model.fit(train[features], train[TARGET]).score(test[features], test[TARGET]))


def report(label: str, accuracies: list[float]) -> None:
    spread = f"sd {np.std(accuracies):.4f}, least {min(accuracies):.4f}"
    print(f"{label}: mean {np.mean(accuracies):.4f}, {spread}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--epsilon", nargs="+", default=["1", "10"])
    parser.add_argument("flags", nargs="*", help="more flags for the command, after --")
    options = parser.parse_args()
    splits = [housing(seed) for seed in range(options.runs)]
    report("private rows, no privacy", [plain_accuracy(d.private, d.test) for d in splits])
    report("public rows alone", [plain_accuracy(d.public, d.test) for d in splits])
    for epsilon in options.epsilon:
        runs = []
        for seed, data in enumerate(splits):
            flags = ["--epsilon", epsilon, "--seed", str(seed), *options.flags]
            runs.append(released_accuracy(data, flags))
            print(f"  run {seed}: {runs[-1]:.4f}", flush=True)
        report(f"ε = {epsilon}", runs)
