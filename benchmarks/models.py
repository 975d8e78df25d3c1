"""What a model builder gets: the meta-estimator on Adult, and boosting on housing's class means.

python -m benchmarks.models DATA [--tasks adult housing] [--seeds 0 1 2]
"""

from __future__ import annotations

import itertools
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import anonopt
from anonopt.tables import read_table
from benchmarks.tasks import data_parser, housing

TRAINING_ROWS = 15_000


def on_adult(data: Path, recoding: str, seed: int) -> tuple[float, float]:
    train, test = (read_table(data / "adult" / name) for name in ("train.csv", "test.csv"))
    boosting = HistGradientBoostingClassifier(random_state=seed)
    model = anonopt.AnonymizedModel(boosting, k=10, recoding=recoding, options={"seed": seed})
    target = train.pop("salary-class")
    score = model.fit(train, target).score(test, test["salary-class"])
    return model.result_.measures["prediction"]["release"]["accuracy"], score


def on_housing(data: Path, recoding: str, seed: int) -> tuple[float, float]:
    table = pd.read_csv(housing()["table"]).sample(frac=1, random_state=seed)
    train, test, qi = table[:TRAINING_ROWS], table[TRAINING_ROWS:], list(table.columns[:-1])
    result = anonopt.anonymize(train, qi, 10, target="value", means=qi, recoding=recoding)
    release = result.table.astype(float)
    model = HistGradientBoostingRegressor(random_state=seed).fit(release[qi], release["value"])
    return result.measures["prediction"]["release"]["r2"], model.score(test[qi], test["value"])


def main() -> None:
    tasks, parser = {"adult": on_adult, "housing": on_housing}, data_parser(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--recodings", nargs="+", default=["cuts", "local"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    args = parser.parse_args()
    warnings.simplefilter("ignore", anonopt.AnonoptWarning)
    print("| task | recoding | seed | reported | on other rows |\n|", " --- |" * 5)
    for task, recoding, seed in itertools.product(args.tasks, args.recodings, args.seeds):
        reported, found = tasks[task](args.data, recoding, seed)
        print(f"| {task} | {recoding} | {seed} | {reported:.4f} | {found:.4f} |", flush=True)


if __name__ == "__main__":
    main()
