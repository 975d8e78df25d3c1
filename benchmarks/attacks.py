"""How well a rehearsal predicts the full-size attack, what it costs, and the loss under a limit.

    python benchmarks/attacks.py MEMBERS.csv OTHERS.csv HIERARCHIES [CASE ...]

The tables are two random halves of Adult's complete rows, with the target last. A case such as
`0.57:1` is a limit and a seed.
"""

from __future__ import annotations

import sys
import time
import warnings
from typing import Any

import pandas as pd

import anonopt
from anonopt.runs import rehearsal

LOCAL: dict[str, Any] = {"recoding": "local", "evaluations": 500}
LIMITED: dict[str, Any] = {"recoding": "local", "time": 30, "jobs": 2}
CASES: dict[str, dict[str, Any]] = {
    "cuts": {"labels": "free", "evaluations": 3000},
    "local": LOCAL,
    "tight": LOCAL | {"labels": "free"},
    "project": {"private": "sex", "keep_rest": True, "min_cosine": 0.35, "evaluations": 100},
    **{
        f"{limit}:{seed}": LIMITED | {"max_membership": limit, "seed": seed}
        for limit in (0.57, 0.55)
        for seed in range(3)
    },
}


def main(members_file: str, others_file: str, hierarchies: str, *cases: str) -> None:
    warnings.simplefilter("ignore", anonopt.AnonoptWarning)
    members, others = (pd.read_csv(file, dtype=str) for file in (members_file, others_file))
    *qi, target = members
    rehearse, spent = rehearsal.with_rehearsal, [0.0]

    def timed(*arguments: Any) -> Any:
        started = time.process_time()
        release = rehearse(*arguments)
        spent[0] = time.process_time() - started
        return release

    rehearsal.with_rehearsal = timed  # type: ignore[assignment]
    for case in cases or CASES:
        options = {"attack": True, "jobs": 1} | CASES[case]
        began, started, spent[0] = time.monotonic(), time.process_time(), 0.0
        if case == "project":
            result = anonopt.project(members, target=target, **options)
        else:
            result = anonopt.anonymize(
                members, qi, sensitive=target, hierarchies=hierarchies, **options
            )
        seconds, rehearsed = time.process_time() - started, result.measures["attacks"]
        elapsed = time.monotonic() - began
        found = anonopt.attack(result, members=members, others=others, qi=qi)
        print(
            f"{case}: loss {result.measures.get('loss', float('nan')):.4f}, AUC rehearsed "
            f"{rehearsed['membership_auc']:.3f}, at full size {found.membership_auc:.3f}; "
            f"{elapsed:.0f} s; {seconds:.1f} CPU s, of which the rehearsal {spent[0]:.1f};",
            rehearsed.get("chosen", ""),
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
