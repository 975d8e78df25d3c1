"""Kill runs at random moments, and check that each resumes to the release of an unbroken run.

python benchmarks/kill_runs.py [--runs 100] [--rows 3000]
"""

from __future__ import annotations

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from anonopt.bundled import bundled
from anonopt.tables import read_table

ANONOPT = [sys.executable, "-m", "anonopt"]
QI = "sex,age,race,marital-status,education,workclass"
JOBS = {
    "levels": ["--recoding", "levels", "--evaluations", "1500"],
    "cuts": ["--recoding", "cuts", "--evaluations", "12000"],
    "local": ["--recoding", "local", "--evaluations", "600"],
}
SOUND = (
    "had no folder yet",
    "had published",
    "resumed from the start",
    "resumed from a checkpoint",
)


def start(table: Path, job: str, out: Path) -> subprocess.Popen[bytes]:
    words = ["anonymize", str(table), "--qi", QI, *JOBS[job], "--out", str(out), "--quiet"]
    return subprocess.Popen([*ANONOPT, *words, "--jobs", "1"], stderr=subprocess.DEVNULL)


def release(run: Path) -> dict[str, bytes] | None:
    folder = run / "release"
    return {file.name: file.read_bytes() for file in folder.iterdir()} if folder.exists() else None


def wait_for_folder(process: subprocess.Popen[bytes], run: Path) -> None:
    while not run.exists() and process.poll() is None:
        time.sleep(0.002)


def unbroken(table: Path, job: str, run: Path) -> tuple[dict[str, bytes] | None, float]:
    """The release, and the seconds from the folder's appearing to the end."""
    with start(table, job, run) as process:
        wait_for_folder(process, run)
        began = time.perf_counter()
    if process.returncode:
        sys.exit(f"The unbroken {job} run failed.")
    return release(run), time.perf_counter() - began


def ending(run: Path, expected: dict[str, bytes] | None) -> str:
    if not run.exists():
        return SOUND[0]
    if release(run) not in (None, expected):
        return "LEFT A PARTIAL RELEASE"
    how = 1 if release(run) else 3 if any(run.glob("checkpoint/*.npz")) else 2
    resumed = subprocess.run([*ANONOPT, "resume", str(run), "--quiet"], capture_output=True)
    if resumed.returncode or release(run) != expected or (run / "checkpoint").exists():
        return f"DID NOT RESUME TO THE SAME RELEASE {resumed.stderr.decode()}"
    return SOUND[how]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rows", type=int, default=3000)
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
        for number in range(options.runs):
            job, run = list(JOBS)[number % len(JOBS)], home / f"killed-{number}"
            expected, seconds = whole[job]
            with start(table, job, run) as process:
                # Most of the time before the folder appears goes on imports, so few die there.
                if rng.random() < 0.95:
                    wait_for_folder(process, run)
                time.sleep(rng.uniform(0, seconds))
                was_alive = process.poll() is None
                process.kill()
            result = ending(run, expected)
            endings[result if was_alive or result not in SOUND else "had exited"] += 1
            print(f"{number + 1}: {dict(endings)}", file=sys.stderr)
    for result, count in endings.most_common():
        print(f"{count:4}  {result}")
    sys.exit(any(result not in (*SOUND, "had exited") for result in endings))


if __name__ == "__main__":
    main()
