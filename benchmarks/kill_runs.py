"""Kill runs at random moments, and check that each resumes to the release of an unbroken run.

python benchmarks/kill_runs.py [--runs 100] [--rows 1500]
"""

from __future__ import annotations

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.process import BaseProcess
from pathlib import Path
from signal import SIGKILL

from anonopt.bundled import bundled
from anonopt.cli import main as command
from anonopt.tables import read_table

# Each run starts with its imports done, so that the kills fall where there is something to break.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["anonopt.cli", "anonopt.runs.anonymize", "anonopt.runs.resume", "anonopt.report.charts"]
)
QI = "sex,age,race,marital-status,education,workclass"
JOBS = {
    "levels": ["--recoding", "levels", "--evaluations", "1500"],
    "cuts": ["--recoding", "cuts", "--evaluations", "8000"],
    "local": ["--recoding", "local", "--evaluations", "400"],
}
SOUND = (
    "had no folder yet",
    "had published",
    "resumed from the start",
    "resumed from a checkpoint",
)


def launch(*words: object) -> BaseProcess:
    process = PROCESSES.Process(target=command, args=([*map(str, words), "--quiet"],))
    process.start()
    return process


def start(table: Path, job: str, out: Path) -> BaseProcess:
    return launch("anonymize", table, "--qi", QI, *JOBS[job], "--out", out, "--jobs", 1)


def release(run: Path) -> dict[str, bytes] | None:
    folder = run / "release"
    return {file.name: file.read_bytes() for file in folder.iterdir()} if folder.exists() else None


def unbroken(table: Path, job: str, run: Path) -> tuple[dict[str, bytes] | None, float]:
    """The release, and the seconds that it took."""
    process, began = start(table, job, run), time.perf_counter()
    process.join()
    if process.exitcode:
        sys.exit(f"The unbroken {job} run failed.")
    return release(run), time.perf_counter() - began


def ending(run: Path, expected: dict[str, bytes] | None) -> str:
    if not run.exists():
        return SOUND[0]
    if release(run) not in (None, expected):
        return "LEFT A PARTIAL RELEASE"
    how = 1 if release(run) else 3 if any(run.glob("checkpoint/*.npz")) else 2
    resumed = launch("resume", run)
    resumed.join()
    if resumed.exitcode or release(run) != expected or (run / "checkpoint").exists():
        return "DID NOT RESUME TO THE SAME RELEASE"
    return SOUND[how]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, endings = random.Random(options.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        table = home / "adult.csv"
        read_table(bundled("datasets/adult.csv.gz"))[: options.rows].to_csv(table, index=False)
        for job in JOBS:  # Compiling would stretch the span that the moments are drawn from.
            unbroken(table, job, home / f"warm-{job}")
        whole = {job: unbroken(table, job, home / job) for job in JOBS}
        while endings.total() < options.runs:
            job, run = rng.choice(list(JOBS)), home / f"killed-{rng.getrandbits(64)}"
            expected, seconds = whole[job]
            process = start(table, job, run)
            process.join(rng.uniform(0, seconds))
            process.kill()
            process.join()
            if process.exitcode != 0:  # One that was quicker than the kill does not count.
                endings[ending(run, expected) if process.exitcode == -SIGKILL else "FAILED"] += 1
                print(f"{endings.total()}: {dict(endings)}", file=sys.stderr)
    for result, count in endings.most_common():
        print(f"{count:4}  {result}")
    sys.exit(any(result not in SOUND for result in endings))


if __name__ == "__main__":
    main()
