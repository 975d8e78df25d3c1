"""Time the verifier and the audit beside one pandas group count of the same table.

python benchmarks/verifier_speed.py [ROWS]
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from anonopt import audit
from anonopt.privacy.models import Requirement
from anonopt.privacy.options import parse_models
from anonopt.privacy.verifier import verify_generalized
from anonopt.tables import sort_rows

QI = ["income", "town", "sex"]
MODELS = {
    "l_diversity": [2, "entropy:2", "recursive:9,2"],
    "t_closeness": [1, "ordered:0.9"],
    "beta_likeness": 1e6,
    "alpha": 0.9,
}


def tables(rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Classes of ten rows, each with an interval of its own, and 5,000 sensitive values."""
    rng = np.random.default_rng(0)
    income = rng.permutation(rows)
    group = income // 10
    original = pd.DataFrame(
        {
            "income": income,
            "town": group % 1000 + rng.integers(2, size=rows),
            "sex": rng.choice(["f", "m"], rows),
            "bill": rng.integers(5000, size=rows),
        }
    ).astype(str)
    release = original.assign(
        income=[f"[{10 * g}, {10 * g + 9}]" for g in group],
        town=[f"{{{g % 1000}|{g % 1000 + 1}}}" for g in group],
        sex="*",
    )
    return original, release


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main(rows: int) -> None:
    original, release = tables(rows)
    published = sort_rows(release)
    requirement = Requirement(2, models=parse_models("bill", **MODELS))
    given = {"original": original, "aligned": release, "requirement": requirement}
    timings = {
        "group count": seconds(lambda: published.groupby(QI).size()),
        "verifier": seconds(lambda: verify_generalized(published, qi=QI, hierarchies={}, **given)),
        "audit": seconds(lambda: audit(published, qi=QI, sensitive="bill", k=2, **MODELS)),
    }
    for name, took in timings.items():
        print(f"{name:<12}{took:6.2f} CPU s{took / timings['group count']:6.0f} x")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
