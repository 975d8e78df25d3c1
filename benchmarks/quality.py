"""Score recodings of a table with an outside judge, as one Markdown row per run.

    python benchmarks/quality.py JUDGE TRAIN --hierarchies DIR --recoding cuts|local
        [--target COL --test CSV]

JUDGE is a script that takes `ORIGINAL RELEASE --qi ...` and prints its measures as JSON. Without a
target the objective is loss; with one it is the default for a target.
"""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ADULT = "sex,age,race,marital-status,education,native-country,workclass,occupation"
MEASURES = (
    "suppressed",
    "untruthful",
    "global",
    "loss",
    "discernibility",
    "homogeneous",
    "retained",
)


def flags(args: argparse.Namespace, *names: str) -> list[str]:
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    return [f"--{name}={value}" for name, value in given.items()]


def judged(args: argparse.Namespace, labels: str, k: int) -> dict[str, Any]:
    task = flags(args, "qi", "hierarchies", "target")
    search = flags(args, "time", "evaluations", "jobs", "seed", "objective", "recoding")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [sys.executable, "-m", "anonopt", "anonymize", args.table, *task, *search]
        command += [f"-k{k}", f"--labels={labels}", f"--out={out}"]
        subprocess.run([*command, "--keep-order", "--quiet"], check=True, stdout=subprocess.DEVNULL)
        judge = [sys.executable, args.judge, args.table, out / "in-order.csv", *task]
        scores = json.loads(subprocess.check_output([*judge, *flags(args, "test")]))
        return scores | json.loads((out / "result.json").read_text())["search"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("judge")
    parser.add_argument("table")
    parser.add_argument("--qi", default=ADULT)
    parser.add_argument("-k", type=int, nargs="+", default=[5, 10, 50])
    parser.add_argument("--labels", nargs="+", default=["hierarchy", "free"])
    for name in (
        "hierarchies",
        "target",
        "test",
        "objective",
        "time",
        "evaluations",
        "jobs",
        "seed",
        "recoding",
    ):
        parser.add_argument(f"--{name}")
    args = parser.parse_args()

    columns = ("k", *MEASURES, "evaluations", "seconds")
    print("| labels |", " | ".join(columns), "|\n|", " --- |" * (len(columns) + 1))
    for labels, k in itertools.product(args.labels, args.k):
        scores = judged(args, labels, k)
        print(f"| {labels} |", " | ".join(str(scores.get(c, "")) for c in columns), "|", flush=True)


if __name__ == "__main__":
    main()
