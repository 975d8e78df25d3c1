"""Time and memory of whole streamed runs, by rows and carried columns. Linux only.

It fits the model of docs/benchmarks.md to them, and sets them beside pandas and, if given, ARX.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from anonopt.storage.bundled import bundled
from benchmarks.large_tables import QI, TARGET, write_large_table
from benchmarks.peers.arx import run_arx

COPY = "import pandas, sys; pandas.read_csv(sys.argv[1]).to_csv(sys.argv[2], index=False)"
SHAPES = "250000x0,1000000x0,3000000x0,10000000x0,2000000x6,250000x48"


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost_of(*words: object) -> Cost:
    """Of a Python process, start-up included. A fresh interpreter starts it and takes the figures,
    since a child's peak memory is never reported below its parent's."""
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)"
    )
    command = [sys.executable, "-c", meter, sys.executable, *map(str, words)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, env=one_thread, check=True)
    return Cost(time.perf_counter() - start, *map(float, done.stdout.split()))


def anonymized(table: Path, *options: object) -> tuple[Cost, dict]:
    """The whole command on one thread, and its result.json."""
    out = table.with_name("run")
    usual = ("--qi", ",".join(QI), "--stream", "--jobs", 1, "--quiet", "--out", out)
    cost = cost_of("-m", "anonopt", "anonymize", table, *usual, *options)
    result = json.loads((out / "result.json").read_text())
    shutil.rmtree(out)
    return cost, result


def measure(folder: Path, rows: int, carried: int, options: argparse.Namespace) -> dict:
    table = write_large_table(folder / "table.csv", rows, carried)
    search = ("--recoding", options.recoding, "--evaluations", options.evaluations)
    cost, result = anonymized(table, "--keep-rest", *search)
    line = {"rows": rows, "carried": carried, "file_mb": table.stat().st_size / 1e6}
    line |= {"distinct": result["measures"]["before"]["classes"], **cost._asdict()}
    if rows == options.pandas_rows:
        copy = cost_of("-c", COPY, table, folder / "copy.csv")
        line |= {f"pandas_{name}": figure for name, figure in copy._asdict().items()}
    print(line, flush=True)
    return line


def fit(runs: pd.DataFrame) -> None:
    millions = runs["rows"] / 1e6
    work = {"million rows": millions, "million carried cells": millions * runs["carried"]}
    models = {"cpu_s": work, "peak_mb": {"million distinct rows": runs["distinct"] / 1e6}}
    for figure, terms in models.items():
        prices, runs[f"{figure} from the others"] = _fitted(runs[figure], {"fixed": 1.0} | terms)
        print(figure, prices)
    print(runs.round(1).to_string(index=False))


def _fitted(measured: pd.Series, terms: dict) -> tuple[dict[str, float], list[float]]:
    """Prices with the least squared relative errors, and each run as the others predict it."""
    amounts, places = pd.DataFrame(terms).to_numpy(), np.arange(len(measured))
    relative = amounts / measured.to_numpy()[:, None]

    def prices(among: np.ndarray) -> np.ndarray:
        return nnls(relative[among], np.ones(among.sum()))[0]

    predicted = [amounts[run] @ prices(places != run) for run in places]
    return dict(zip(terms, prices(places >= 0).round(2).tolist(), strict=True)), predicted


def beside_arx(folder: Path, classpath: str, hierarchies: Path) -> None:
    table = write_large_table(folder / "table.csv", 1_000_000)
    exact = ("--hierarchies", hierarchies, "--recoding", "levels", "--search", "exact")
    cost, result = anonymized(table, *exact, "--keep", TARGET)
    arx = run_arx(classpath, table, qi=QI, hierarchies=hierarchies, k=5, repeats=2)
    seconds, loss = result["search"]["seconds"], result["measures"]["loss"]
    print(f"anonopt: search {seconds:.2f} s, loss {loss:.6f}, whole command {cost}")
    print(f"ARX, warm: search {arx.seconds[-1]:.2f} s (CPU {arx.cpu_seconds[-1]:.2f} s)")
    print(
        f"ARX: {arx.peak_bytes / 1e6:.0f} MB, {(arx.table[QI] == '*').all(axis=1).sum()} suppressed"
    )
    print(f"anonopt: {result['measures']['suppressed']} suppressed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", default=SHAPES, help="ROWSxCARRIED, with commas between")
    parser.add_argument("--recoding", default="cuts")
    parser.add_argument("--evaluations", type=int, default=200)
    parser.add_argument("--pandas-rows", type=int, default=10_000_000)
    parser.add_argument("--arx", metavar="CLASSPATH", help="compare the exact search instead")
    parser.add_argument("--hierarchies", type=Path, default=bundled("hierarchies/adult"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.arx:
            return beside_arx(folder, options.arx, options.hierarchies)
        # This leaves the kernels compiled.
        anonymized(
            write_large_table(folder / "table.csv", 500),
            "--recoding",
            options.recoding,
            "--evaluations",
            200,
        )
        shapes = (map(int, shape.split("x")) for shape in options.shapes.split(","))
        runs = pd.DataFrame([measure(folder, rows, carried, options) for rows, carried in shapes])
    return fit(runs) if len(runs) > 4 else None


if __name__ == "__main__":
    main()
