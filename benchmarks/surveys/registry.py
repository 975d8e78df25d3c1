"""The loss of `cuts` from seed to seed on a table of many-valued columns, beside that of `levels`.

python -m benchmarks.surveys.registry TABLE [--time 15] [--seeds 10]

Every column is a quasi-identifier, with no hierarchy. The searches run on one thread.
"""

from __future__ import annotations

import argparse
import warnings
from typing import Any

import anonopt
from anonopt.tables import read_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("-k", type=int, default=5)
    parser.add_argument("--time", type=float, default=15)
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    warnings.simplefilter("ignore", anonopt.AnonoptWarning)
    table = read_table(args.table)

    def loss(**options: Any) -> float:
        return anonopt.anonymize(table, list(table), args.k, jobs=1, **options).measures["loss"]

    print(f"levels, exact: {loss(recoding='levels', search='exact'):.4f}", flush=True)
    for seed in range(args.seeds):
        print(f"cuts, seed {seed}: {loss(time=args.time, seed=seed):.4f}", flush=True)


if __name__ == "__main__":
    main()
