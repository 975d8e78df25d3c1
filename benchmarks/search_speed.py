"""How fast plans are scored, as ratios from one run.

python -m benchmarks.search_speed DATA [--arx CLASSPATH]
"""

from __future__ import annotations

import subprocess
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from anonopt.commands.registry import make_job
from anonopt.engine.backends import threads
from anonopt.engine.budget import Budget
from anonopt.engine.optimize import optimize
from anonopt.engine.scoring import Scorer
from benchmarks.peers.arx import run_arx
from benchmarks.tasks import adult, creditcard, data_parser, operator

EVALUATIONS = 3000


def fastest(work: Callable[[], Any], repeats: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def against_pandas(task: dict[str, Any]) -> None:
    """The whole search, with every plan scored in full: refinement is switched off."""
    frame = pd.read_csv(task["table"])
    count = fastest(lambda: frame.groupby(list(task["qi"])).size(), 20)
    print(f"one pandas group count: {count * 1e3:.1f} ms")
    for name, options in (("levels", {"recoding": "levels"}), ("cuts", {"labels": "free"})):
        ready = operator(task | options)
        ready.refine_effort = 0
        runs = [optimize(ready, evaluations=EVALUATIONS, jobs=1) for _ in range(3)]
        each = min(run.seconds / run.evaluations for run in runs)
        print(f"search of {name}: {each * 1e3:.3f} ms a plan, {count / each:.0f} times as fast")


def refinement_charge(task: dict[str, Any]) -> None:
    ready = operator(task | {"labels": "free"})
    best = optimize(ready, evaluations=EVALUATIONS, jobs=1).plan.genome
    whole = fastest(lambda: ready.evaluate(np.tile(best, (1000, 1))))
    refined = fastest(lambda: [ready.refine(best, 100, seed) for seed in range(10)])
    print(f"an evaluation charged to refinement takes {refined / whole:.2f} times a whole one")


def two_threads(name: str, task: dict[str, Any]) -> None:
    """Scoring alone; cluster_speed.py times whole searches."""
    ready = operator(task)
    plans = ready.repair(ready.space.sample(np.random.default_rng(0), 2400))

    def seconds(jobs: int, batches: int) -> float:
        with threads(ready, jobs) as backend:
            scorer = Scorer(backend, Budget(None, None))
            return fastest(lambda: [scorer.evaluate(batch) for batch in np.split(plans, batches)])

    for batches in (1, 50):
        gain = seconds(1, batches) / seconds(2, batches)
        print(f"{name}, {len(plans) // batches} plans at a time: two threads gain {gain:.2f} times")


def machine_ceiling() -> None:
    """Two cores that share hardware are not twice one, whatever runs on them."""
    numbers = np.random.default_rng(0).random(20_000)

    def work(_: int) -> None:
        for _ in range(200):
            np.sort(numbers, kind="stable")

    with ThreadPoolExecutor(2) as pool:
        one = fastest(lambda: list(map(work, range(2))))
        two = fastest(lambda: list(pool.map(work, range(2))))
    print(f"control: two threads sort {one / two:.2f} times as fast as one")


def exact_against_arx(task: dict[str, Any], classpath: str) -> None:
    """Ours includes coding the table and reading its hierarchies; ARX's includes its coding."""
    job = make_job("anonymize", task | {"recoding": "levels"})
    data = job.load()
    ours = fastest(lambda: optimize(job.method.build(job.options, data), search="exact", jobs=1), 5)
    theirs = min(run_arx(classpath, **task, k=5, repeats=5).seconds)
    print(f"exact: {ours:.3f} s; warm ARX: {theirs:.3f} s; {theirs / ours:.1f} times as fast")


def start_up() -> None:
    def seconds(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        return fastest(lambda: subprocess.run(command, check=True, capture_output=True), 5)

    ours, theirs = seconds("-m", "anonopt", "--help"), seconds("-c", "import sklearn")
    print(f"anonopt --help: {ours:.2f} s, {ours / theirs:.2f} of importing scikit-learn")


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--arx", help="the class path of an installed ARX")
    arguments = parser.parse_args()
    task = adult(arguments.data)
    against_pandas(task)
    refinement_charge(task)
    two_threads("Adult, levels", task | {"recoding": "levels"})
    two_threads("Adult, cuts", task | {"labels": "free"})
    two_threads("creditcard, levels", creditcard(arguments.data) | {"recoding": "levels"})
    machine_ceiling()
    if arguments.arx:
        exact_against_arx(task, arguments.arx)
    start_up()


if __name__ == "__main__":
    main()
