"""Write a large table like Adult: its rows resampled, with 15% of the cells drawn anew."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from anonopt.datasets import load_adult
from anonopt.tables import as_text

QI = [
    *("sex", "age", "race", "marital-status"),
    *("education", "native-country", "workclass", "occupation"),
]
TARGET = "salary-class"
REDRAWN = 0.15
STRETCH_ROWS = 250_000


def stretches(rows: int, carried: int = 0, seed: int = 0) -> Iterator[pd.DataFrame]:
    """The eight quasi-identifiers, the target, and `carried` copies of Adult's other columns."""
    adult, rng = as_text(load_adult()), np.random.default_rng(seed)
    adult = adult[(adult != "?").all(axis=1)].astype("category")
    others = [name for name in adult if name not in (*QI, TARGET)]
    origins = {name: name for name in (*QI, TARGET)}
    origins |= {f"carried-{n + 1}": others[n % len(others)] for n in range(carried)}
    for start in range(0, rows, STRETCH_ROWS):
        count = min(STRETCH_ROWS, rows - start)
        picked, columns = rng.integers(len(adult), size=count), {}
        for name, origin in origins.items():
            anew = rng.integers(len(adult), size=count)
            own = np.where(rng.random(count) < REDRAWN, anew, picked)
            columns[name] = adult[origin].array.take(own)
        yield pd.DataFrame(columns)


def write_large_table(path: Path, rows: int, carried: int = 0, seed: int = 0) -> Path:
    """A CSV file or, for a path without a suffix, a folder of Parquet files."""
    for number, frame in enumerate(stretches(rows, carried, seed)):
        if path.suffix:
            frame.to_csv(path, mode="a" if number else "w", header=not number, index=False)
        else:
            path.mkdir(exist_ok=bool(number))
            frame.to_parquet(path / f"part-{number:05}.parquet", index=False)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a CSV file, or a new folder for Parquet files")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--carried", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    write_large_table(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
