"""anonopt beside its peers on Adult, on one thread: quality against the search's time.

python -m benchmarks.compare DATA [--peers PYTHON] [--arx CLASSPATH] [-k 5] [--plot FILE.png]
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from anonopt.engine.optimize import optimize
from anonopt.tables import read_table
from benchmarks.peers.arx import run_arx
from benchmarks.peers.python_peers import run_anjana, run_anonypy
from benchmarks.tasks import adult, data_parser, operator
from benchmarks.yardstick import score

MEASURES = ("loss", "discernibility")
SECONDS = (0.3, 1, 5)
OURS = {
    "anonopt cuts, free labels": {"labels": "free"},
    "anonopt local, hierarchy labels": {"recoding": "local"},
    "anonopt local, free labels": {"recoding": "local", "labels": "free"},
}

#: The program, the measures that it is scored by, its seconds and its release in input order.
Run = tuple[str, tuple[str, ...], float, pd.DataFrame]


def our_runs(task: dict[str, Any], index: pd.Index) -> Iterator[Run]:
    searches = [("anonopt levels, exact", {"recoding": "levels"}, [{"search": "exact"}])]
    searches += [(name, own, [{"time": time} for time in SECONDS]) for name, own in OURS.items()]
    for measure in MEASURES:
        for name, options, budgets in searches:
            ready = operator(task | options | {"objective": measure})
            for budget in budgets:
                outcome = optimize(ready, jobs=1, **budget)
                table = ready.release(outcome.plan).table.reindex(index, fill_value="*")
                yield name, (measure,), outcome.seconds, table


def peer_runs(task: dict[str, Any], arguments: argparse.Namespace) -> Iterator[Run]:
    if arguments.arx:
        for measure in MEASURES:
            run = run_arx(arguments.arx, **task, objective=measure, repeats=4)
            yield "ARX optimum", (measure,), min(run.seconds), run.table
        run = run_arx(arguments.arx, **task, local_rounds=100, repeats=2)
        yield "ARX local", MEASURES, min(run.seconds), run.table
    if arguments.peers:
        run = run_anjana(arguments.peers, **task)
        yield "anjana", MEASURES, min(run.seconds), run.table
        run = run_anonypy(arguments.peers, task["table"], qi=task["qi"], k=task["k"])
        yield "anonypy", MEASURES, min(run.seconds), run.table


def plot(points: pd.DataFrame, k: int) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for axes, measure in zip(figure.subplots(1, 2), MEASURES, strict=True):
        for name, own in points[points["measure"] == measure].groupby("program"):
            style = "o-" if str(name).startswith("anonopt") else "X"
            axes.loglog(own["seconds"], own["value"], style, label=name)
        axes.set(xlabel="seconds of search", title=f"Adult, k = {k}: {measure} (lower is better)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return figure


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--peers", help="a Python interpreter that has anjana and anonypy")
    parser.add_argument("--arx", help="the class path of an installed ARX")
    parser.add_argument("-k", type=int, default=5)
    parser.add_argument("--plot", type=Path, default=Path("runs/quality-against-time.png"))
    arguments = parser.parse_args()
    task = adult(arguments.data) | {"k": arguments.k}
    original, points = read_table(task["table"]), []
    for runs in (our_runs(task, original.index), peer_runs(task, arguments)):
        for name, measures, seconds, table in runs:
            scores = score(original, table, task["qi"], task["hierarchies"])
            if scores["k"] < arguments.k:
                raise SystemExit(f"{name} gave a table whose k is {scores['k']}")
            for measure in measures:
                points.append((name, measure, seconds, scores[measure]))
                print(f"{name:32} {seconds:6.2f} s  {measure} {scores[measure]:,.7g}", flush=True)
    table = pd.DataFrame(points, columns=["program", "measure", "seconds", "value"])
    plot(table, arguments.k).savefig(arguments.plot)


if __name__ == "__main__":
    main()
