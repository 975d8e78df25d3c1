"""CPU time to read a clean CSV of Adult's columns, as a ratio to pandas in the same run."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from anonopt.datasets import load_adult
from anonopt.tables import read_table, write_table


def seconds(work: Callable[[], object]) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "people.csv")
        write_table(load_adult().sample(rows, replace=True, random_state=0), path)
        ours = seconds(lambda: read_table(path))
        as_text = seconds(lambda: pd.read_csv(path, dtype=str, na_filter=False))
        typed = seconds(lambda: pd.read_csv(path))
    print(f"{rows:,} rows in {ours:.2f} s")
    print(f"{ours / as_text:.2f} times pandas reading them as text")
    print(f"{ours / typed:.2f} times pandas with its defaults")


if __name__ == "__main__":
    main()
