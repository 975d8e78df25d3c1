"""The stars that `--recoding cells` needs with no row removed, beside a greedy rule's.

python -m benchmarks.surveys.cells DATA [--time SECONDS] [--seed S]

DATA has adult/train.csv, surveys/testdata.csv and surveys/eusilc.csv. Stars and k are counted in
the published table, by pandas.
"""

from __future__ import annotations

import argparse
from itertools import combinations
from pathlib import Path

import pandas as pd

import anonopt
from anonopt.tables import read_table
from benchmarks.tasks import ADULT_QI

TABLES = {
    "adult/train.csv": [name for name in ADULT_QI if name != "age"],
    "surveys/testdata.csv": ["urbrur", "roof", "walls", "water", "electcon", "relat", "sex"],
    "surveys/eusilc.csv": ["db040", "hsize", "age", "rb090", "pl030", "pb220a"],
}


def greedy_stars(table: pd.DataFrame, k: int) -> int:
    """Star no column, then one, and so on, each time those that put the most rows in classes."""
    left, stars = table.assign(everyone=0), 0
    for count in range(table.shape[1] + 1):
        patterns = set(combinations(table, count))
        while patterns and len(left):
            placed = {
                own: left.groupby([name for name in left if name not in own]).transform("size") >= k
                for own in sorted(patterns)
            }
            best = max(placed, key=lambda own: placed[own].sum())
            patterns.remove(best)
            left, stars = left[~placed[best]], stars + count * int(placed[best].sum())
    return stars + table.shape[1] * len(left)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    search = {"time": args.time, "seed": args.seed}
    print("| Table | k | Greedy | `cells` |\n|" + " --- |" * 4)
    for file, qi in TABLES.items():
        table = read_table(args.data / file)[qi]
        anonopt.anonymize(table.head(200), qi, recoding="cells", evaluations=20)  # Loads kernels.
        for k in (3, 5):
            found = anonopt.anonymize(table, qi, k, recoding="cells", max_suppression=0, **search)
            published = found.table
            assert len(published) == len(table)
            assert published.groupby(qi).size().min() >= k
            stars = int((published == "*").to_numpy().sum())
            greedy = greedy_stars(table, k)
            print(f"| {file} | {k} | {greedy:,} | {stars:,} |", flush=True)


if __name__ == "__main__":
    main()
