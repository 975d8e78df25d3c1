"""Two threads or workers against one, and what checkpoints cost. It needs two idle cores.

python benchmarks/cluster_speed.py [threads] [workers] [checkpoints]
"""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

from sklearn.ensemble import RandomForestClassifier

from anonopt.commands.registry import read_job
from anonopt.engine.operator import Operator
from anonopt.engine.optimize import optimize
from anonopt.engine.saved import SearchFile
from anonopt.parallel.cluster import connect
from anonopt.runs.checkpoint import Checkpoint
from anonopt.storage.bundled import bundled

EVALUATIONS = {"levels": 3000, "cuts": 3000, "local": 300}


def adult(**options: Any) -> Operator:
    job = read_job(bundled("datasets/adult.toml"), overrides=options)
    operator = job.operator()
    operator.warm_up()
    return operator


def seconds(action: Callable[[], object]) -> float:
    before = perf_counter()
    action()
    return perf_counter() - before


def compare(name: str, one: Callable[[], object], two: Callable[[], object], repeats: int) -> None:
    times = [(seconds(one), seconds(two)) for _ in range(repeats)]
    alone, paired = map(min, zip(*times, strict=True))
    print(f"{name}: one {alone:.2f} s, two {paired:.2f} s, {alone / paired:.2f} times as fast")


def threads(repeats: int) -> None:
    for recoding, evaluations in [*EVALUATIONS.items(), ("cuts", 20_000)]:
        operator = adult(recoding=recoding, objective="loss")
        search = partial(optimize, operator, evaluations=evaluations)
        name = f"threads, {recoding}, {evaluations:,} evaluations"
        compare(name, partial(search, jobs=1), partial(search, jobs=2), repeats)


def workers(repeats: int) -> None:
    """From sending the data to the confirmed winner, with a forest of 100 trees."""
    search = partial(optimize, adult(classifier=RandomForestClassifier()), evaluations=1000)
    with connect("local", 1) as one, connect("local", 2) as two:
        for client in (one, two):  # Imports and compiled kernels are loaded once per worker.
            optimize(adult(classifier="naive-bayes"), evaluations=50, scheduler=client)
        compare("workers", partial(search, scheduler=one), partial(search, scheduler=two), repeats)


def checkpoints(repeats: int) -> None:
    class Timed(SearchFile):
        spent = 0.0

        def save(self, arrays: Any) -> None:
            self.spent += seconds(partial(super().save, arrays))

    class TimedCheckpoint(Checkpoint):
        def next_search(self, operator: Operator, search: str) -> SearchFile:
            self.timed = Timed(self.path / "search-0.npz", "")
            return self.timed

    for recoding in EVALUATIONS:
        with tempfile.TemporaryDirectory() as run:
            saved = TimedCheckpoint(Path(run))
            saved.begin({})
            operator = adult(recoding=recoding, objective="loss")
            taken = optimize(operator, time=4 * repeats, checkpoint=saved).seconds
            print(f"checkpoints, {recoding}: {saved.timed.spent / taken:.1%} of {taken:.1f} s")


def main() -> None:
    parts = {part.__name__: part for part in (threads, workers, checkpoints)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for name in options.parts:
        parts[name](options.repeats)


if __name__ == "__main__":
    main()
