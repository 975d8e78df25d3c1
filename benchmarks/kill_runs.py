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
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from signal import SIGKILL

from anonopt.cli import main as command
from anonopt.storage.bundled import bundled
from anonopt.tables import read_table

# Runs start with imports and kernels loaded, so that kills fall where there is something to break.
PROCESSES = multiprocessing.get_context("fork")
QI = "sex,age,race,marital-status,education,workclass"
JOBS = {
    "levels": ["--recoding", "levels", "--evaluations", "500"],
    "cuts": ["--recoding", "cuts", "--evaluations", "3000"],
    "local": ["--recoding", "local", "--evaluations", "200"],
}
SOUND = (
    "had no folder yet",
    "had published",
    "resumed from the start",
    "resumed from a checkpoint",
)


def launch(*words: str) -> BaseProcess:
    process = PROCESSES.Process(target=command, args=([*words, "--quiet"],))
    process.start()
    return process


def arguments(table: Path, job: str, out: Path) -> list[str]:
    return ["anonymize", str(table), "--qi", QI, *JOBS[job], "--out", str(out), "--jobs", "1"]


def release(run: Path) -> dict[str, bytes] | None:
    folder = run / "release"
    return {file.name: file.read_bytes() for file in folder.iterdir()} if folder.exists() else None


def unbroken(table: Path, job: str, run: Path) -> tuple[dict[str, bytes] | None, float]:
    """The release, and the seconds that it took."""
    process, began = launch(*arguments(table, job, run)), time.perf_counter()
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
    resumed = launch("resume", str(run))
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
        for job in JOBS:
            with suppress(SystemExit):
                command([*arguments(table, job, home / f"warm-{job}"), "--quiet"])
        whole = {job: unbroken(table, job, home / job) for job in JOBS}
        while endings.total() < options.runs:
            job, run = rng.choice(list(JOBS)), home / f"killed-{rng.getrandbits(64)}"
            expected, seconds = whole[job]
            process = launch(*arguments(table, job, run))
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
