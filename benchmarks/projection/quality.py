"""Tuned projections of the synthetic benchmark, beside random search and the paper's NRP."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import pandas as pd

import anonopt
from anonopt.operators.projection.requirement import MAX_LEAK
from anonopt.reproduce.synthetic import COLUMNS, PRIVATE, benchmark_table

MEASURES = ("leak", "cosine", "balanced_accuracy", "raw_balanced_accuracy")


def one_run(table: pd.DataFrame, **options: Any) -> dict[str, Any]:
    try:
        result = anonopt.project(
            table, COLUMNS[:PRIVATE], "label", agent="agent", keep_rest=True, **options
        )
    except anonopt.RequirementError as error:
        return {"released": False, "why": str(error)}
    figures = {name: result.measures[name] for name in MEASURES}
    return {"released": True, "evaluations": result.search["evaluations"], **figures}


def possible_draws() -> Iterator[tuple[int, pd.DataFrame]]:
    """The label is published, so where it alone passes the limit no method can meet it."""
    for draw in count():
        table = benchmark_table(draw)
        private = table[list(COLUMNS[:PRIVATE])]
        alone = (private.groupby(table["label"]).transform("mean").var() / private.var()).max()
        if alone > MAX_LEAK:
            print(f"Draw {draw} is left out: its label alone leaks {alone:.3f}.", flush=True)
        else:
            yield draw, table.astype(str)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--time", type=float, default=60)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--methods", nargs="+", default=["hybrid", "random", "nrp"])
    arguments = parser.parse_args()
    methods: dict[str, dict[str, Any]] = {
        "hybrid": {"time": arguments.time, "min_cosine": 0.6},
        "random": {"time": arguments.time, "min_cosine": 0.6, "search": "random"},
        # NRP cannot keep a floor under this leak limit, so it is given none.
        "nrp": {
            "family": "nrp",
            "objective": "accuracy",
            "evaluations": 400,
        },
    }
    runs = []
    for draw, table in islice(possible_draws(), arguments.draws):
        for method in arguments.methods:
            found = one_run(table, seed=draw, jobs=arguments.jobs, **methods[method])
            runs.append({"draw": draw, "method": method, **found})
            print(runs[-1], flush=True)
    by_method = pd.DataFrame(runs).groupby("method", sort=False)
    print(by_method[["released", "evaluations", *MEASURES]].mean().round(3).to_string())
    print(by_method.agg(worst_leak=("leak", "max"), worst_cosine=("cosine", "min")).round(3))


if __name__ == "__main__":
    main()
