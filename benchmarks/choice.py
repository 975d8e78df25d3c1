"""`compare` on half of Adult, and whether the picked release bears out its point on the other half.

python -m benchmarks.choice DATA [--time 120] [--seed 0] [--picture docs/images/compare.svg]

The trials are timed by the CPU on one thread, so that other work on the machine does not count.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import anonopt
from anonopt.attacks.battery import Battery
from anonopt.commands.comparison import trials
from anonopt.hierarchy.covers import definitions
from anonopt.release.gate import as_written
from anonopt.report.comparison import chart
from anonopt.utility.yardstick import Measured, Yardstick

TARGET = "salary-class"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-membership", type=float, default=0.53)
    parser.add_argument("--picture", type=Path)
    given = parser.parse_args()
    folder = given.data / "adult"
    parts = [pd.read_csv(folder / name, dtype=str) for name in ("train.csv", "test.csv")]
    adult = pd.concat(parts).sample(frac=1, random_state=given.seed, ignore_index=True)
    members, others = np.array_split(np.arange(len(adult)), 2)
    qi = [name for name in adult if name != TARGET]
    with patch.object(trials, "perf_counter", time.process_time):
        found = anonopt.compare(
            adult.iloc[members],
            qi,
            target=TARGET,
            hierarchies=folder / "hierarchies",
            max_membership=given.max_membership,
            time=given.time,
            seed=given.seed,
            jobs=1,
        )
    for trial in found._stored.trials:
        print(trial.method, trial.settings, trial.accuracy, trial.membership_auc, trial.seconds)
    print(found, flush=True)
    if given.picture:
        head = '<svg xmlns="http://www.w3.org/2000/svg" '
        head += 'style="background:#fff" font-family="sans-serif" '
        given.picture.write_text(head + str(chart(found._stored.model_dump()))[len("<svg ") :])

    release = found.pick(attack=False)._release
    table, words = as_written(release.table), definitions(release.hierarchies)
    measured = Measured(Yardstick(adult, TARGET), table, members, not release.artificial, words)
    attack = Battery(table, adult.iloc[members], adult.iloc[others], qi, hierarchies=words)
    print(
        f"Picked, on the other half: accuracy {measured.score(others)[0]:.4f}, marginal error "
        f"{measured.marginal_error(3):.4f}, membership AUC {attack.membership.auc.value:.4f}"
    )


if __name__ == "__main__":
    main()
