"""What the peers' wrappers share: each peer runs in a process of its own. Linux only."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True)
class PeerRun:
    """One task, run one or more times in one process.

    table:          the first run's release in input order, a suppressed row as `*` in every
                    quasi-identifier, and labels as anonopt writes them
    seconds:        each run's search, without reading or writing; the first run is the cold one
    cpu_seconds:    the same in CPU time of the searching thread, which a busy machine distorts less
    peak_bytes:     the process's peak resident memory, up to the end of the first search
    plans_checked:  where the peer counts them
    """

    table: pd.DataFrame
    seconds: list[float]
    cpu_seconds: list[float]
    peak_bytes: int
    plans_checked: int | None = None


def run_peer(command: Callable[[Path], Sequence[str | Path]]) -> PeerRun:
    """Run `command(release)`, which writes that CSV file and prints JSON as its last line."""
    with tempfile.TemporaryDirectory() as folder:
        release = Path(folder) / "release.csv"
        figures = json.loads(call(command(release)).splitlines()[-1])
        return PeerRun(pd.read_csv(release, dtype=str, keep_default_na=False), **figures)


def call(command: Sequence[str | Path]) -> str:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=one_thread, check=False)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def separator_of(table: str | Path) -> str:
    with Path(table).open(encoding="utf-8") as file:
        return max(",;", key=file.readline().count)


def hierarchy_file(folder: str | Path, column: str) -> Path:
    """`COLUMN.csv` or `*_COLUMN.csv`, in ARX's form: semicolons, leaf first, no header."""
    files = [file for file in Path(folder).glob("*.csv") if f"_{file.stem}".endswith(f"_{column}")]
    if not files:
        raise FileNotFoundError(f"{folder} has no hierarchy for {column!r}.")
    return min(files, key=lambda file: len(file.stem))
