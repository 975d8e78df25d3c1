"""A transformer's time and extra memory, beside the bare matrix product's."""

from __future__ import annotations

import argparse
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from anonopt.projection import NRP


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    records = np.random.default_rng(0).standard_normal((arguments.rows, 50))
    nrp = NRP(25, random_state=0).fit(records[:10_000])
    with threadpool_limits(1):
        pairs = [
            (seconds(lambda: records @ nrp.matrix_), seconds(lambda: nrp.transform(records)))
            for _ in range(arguments.repeats)
        ]
    bare, ours = np.median(pairs, axis=0)
    print(f"bare product {bare:.3f} s, transform {ours:.3f} s of CPU: {ours / bare:.2f} times")
    for rows in (arguments.rows // 10, arguments.rows):
        tracemalloc.start()
        output = nrp.transform(records[:rows]).nbytes
        extra = tracemalloc.get_traced_memory()[1] - output
        tracemalloc.stop()
        print(f"{rows:,} rows: {extra / 1e6:.2f} MB beyond the {output / 1e6:.0f} MB of output")


if __name__ == "__main__":
    main()
