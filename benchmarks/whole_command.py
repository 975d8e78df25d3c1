"""Whole processes side by side: anonopt against ARX, and a first demo against an older checkout's.

python -m benchmarks.whole_command DATA [--arx CLASSPATH] [--before CHECKOUT]

It needs Linux, and two idle cores for the wall times.
"""

from __future__ import annotations

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

from benchmarks.peers.arx import arx_command
from benchmarks.tasks import adult, data_parser

CHECKOUT = Path(__file__).parents[1]
#: Given an empty folder for its output, the words of a command.
Command = Callable[[Path], Sequence[str | Path]]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost(command: Command, checkout: Path = CHECKOUT, *, first_run: bool = False) -> Cost:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        if first_run:
            environment["NUMBA_CACHE_DIR"] = f"{folder}/kernels"
        words, start = command(Path(folder)), perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=environment, stdout=output, stderr=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = perf_counter() - start
        if process.returncode:
            output.seek(0)
            raise SystemExit(output.read().decode())
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def anonopt(*words: str | Path) -> Command:
    return lambda folder: [sys.executable, "-m", "anonopt", *words, "--out", folder / "run"]


def show(name: str, pairs: list[tuple[Cost, Cost]]) -> None:
    ours, theirs = (map(median, zip(*side, strict=True)) for side in zip(*pairs, strict=True))
    figures = zip(("s", "CPU s", "MB"), ours, theirs, strict=True)
    print(
        name, *(f"{a:.1f} against {b:.1f} {unit}: {a / b:.2f}" for unit, a, b in figures), sep="; "
    )


def against_arx(data: Path, classpath: str) -> None:
    """Each reads the table, proves the optimum of loss at k = 5, and writes every column."""
    task = adult(data.resolve())
    flags = ["--qi", ",".join(task["qi"]), "--hierarchies", task["hierarchies"], "--keep-rest"]
    flags += ["--recoding", "levels", "--search", "exact"]

    def pair(table: Path) -> tuple[Cost, Cost]:
        arx = arx_command(classpath, **task | {"table": table}, k=5)
        ours = cost(anonopt("anonymize", table, *flags))
        return ours, cost(lambda folder: arx(folder / "release.csv"))

    cost(anonopt("anonymize", task["table"], *flags))  # It may have to compile.
    show("Adult", [pair(task["table"]) for _ in range(3)])
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "million.csv")
        subprocess.run([sys.executable, "-m", "benchmarks.large_tables", table], check=True)
        show("1,000,000 rows", [pair(table) for _ in range(2)])


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--arx", help="the class path of an installed ARX")
    parser.add_argument("--before", type=Path, help="a checkout of an earlier version")
    arguments = parser.parse_args()
    checkouts = [CHECKOUT, *([arguments.before.resolve()] if arguments.before else [])]
    for checkout in checkouts:  # As pip does when it installs.
        compileall.compile_dir(checkout / "anonopt", quiet=1)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    if arguments.arx:
        against_arx(arguments.data, arguments.arx)
    if arguments.before:
        ours, theirs = (cost(anonopt("demo"), own, first_run=True) for own in checkouts)
        show("First demo", [(ours, theirs)])


if __name__ == "__main__":
    main()
