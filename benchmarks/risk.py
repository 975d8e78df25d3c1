"""Loss beside risk: release half of Adult, and attack it with the other half.

    python -m benchmarks.risk DATA JUDGE [--arx CLASSPATH] [--seed 0]

JUDGE is as for `quality.py`.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import anonopt
from anonopt.tables import read_table
from benchmarks.peers.arx import run_arx
from benchmarks.tasks import ADULT_QI, adult, data_parser

#: Each release's options, and whether it is given the hierarchies.
OURS: dict[str, tuple[dict[str, Any], bool]] = {
    "`levels`, hierarchies": ({"recoding": "levels", "search": "exact"}, True),
    "`cuts`, no hierarchies": ({"evaluations": 20_000}, False),
    "`local`, hierarchies": ({"recoding": "local"}, True),
    "`local`, no hierarchies": ({"recoding": "local"}, False),
    "`local --labels free`, no hierarchies": ({"recoding": "local", "labels": "free"}, False),
}


def releases(
    members: Path, hierarchies: Path, arguments: argparse.Namespace
) -> Iterator[tuple[str, pd.DataFrame, Path | None]]:
    """Each in the members' order, a suppressed row as `*`; and the hierarchies that it used."""
    task = {"qi": ADULT_QI, "k": arguments.k}
    for name, (options, is_given) in OURS.items():
        trees = hierarchies if is_given else None
        with tempfile.TemporaryDirectory() as scratch:
            more = {"keep_rest": True, "keep_order": True, "jobs": 1, "out": Path(scratch, "run")}
            anonopt.anonymize(members, **task, **options, **more, hierarchies=trees)
            yield name, pd.read_csv(Path(scratch, "run/in-order.csv"), dtype=str), trees
    for name, rounds in (("ARX's optimum", None), ("ARX's local recoding", 100)):
        if arguments.arx:
            run = run_arx(
                arguments.arx, members, **task, hierarchies=hierarchies, local_rounds=rounds
            )
            yield name, run.table, hierarchies


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("judge")
    parser.add_argument("--arx", help="the class path of an installed ARX")
    parser.add_argument("-k", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", anonopt.AnonoptWarning)
    people = pd.concat(read_table(arguments.data / "adult" / n) for n in ("train.csv", "test.csv"))
    halves = np.array_split(np.random.default_rng(arguments.seed).permutation(len(people)), 2)
    members, others = (people.iloc[half].reset_index(drop=True) for half in halves)
    print(
        "| Release | Loss | Membership AUC | Records deduced | Members proven |\n|" + " --- |" * 5
    )
    with tempfile.TemporaryDirectory() as scratch:
        original, in_order = Path(scratch, "members.csv"), Path(scratch, "release.csv")
        members.to_csv(original, index=False)
        for name, table, trees in releases(
            original, adult(arguments.data)["hierarchies"], arguments
        ):
            table.to_csv(in_order, index=False)
            judge = [
                sys.executable,
                arguments.judge,
                original,
                in_order,
                "--qi",
                ",".join(ADULT_QI),
            ]
            judge += ["--hierarchies", trees] if trees else []
            scores = json.loads(subprocess.check_output(judge))
            if scores["untruthful"] or scores["k"] < arguments.k:
                raise SystemExit(f"{name} is not a true {arguments.k}-anonymous table: {scores}")
            published = table[(table[list(ADULT_QI)] != "*").any(axis=1)]
            found = anonopt.attack(
                published, members=members, others=others, qi=ADULT_QI, hierarchies=trees
            )
            print(
                f"| {name} | {scores['loss']:.3f} | {found.membership_auc:.3f} | "
                f"{found.records_deduced:,} | {found.members_proven:,} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
