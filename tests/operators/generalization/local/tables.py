"""Small tables, and plain counts of what a release says about them."""

import numpy as np
import pandas as pd

from anonopt.commands.registry import make_job
from anonopt.engine.optimize import optimize

QI = ["town", "age", "job"]
TOWNS = [[f"t{n}", f"county{n // 2}", f"state{n // 4}", "*"] for n in range(8)]


def people(rows=300, seed=0):
    """`town` has a hierarchy, `age` takes intervals and `job` takes sets."""
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 60, rows)
    return pd.DataFrame(
        {
            "town": rng.choice([line[0] for line in TOWNS], rows),
            "age": age.astype(str),
            "job": rng.choice(list("abcdef"), rows, p=[0.4, 0.2, 0.2, 0.1, 0.05, 0.05]),
            "illness": rng.choice(["flu", "gout", "mumps"], rows, p=[0.5, 0.3, 0.2]),
            "rich": np.where(rng.random(rows) < np.where(age > 40, 0.8, 0.2), "yes", "no"),
            "patient": rng.integers(rows // 3 + 1, size=rows).astype(str),
        }
    )


def operator(frame, **options):
    defaults = {"qi": QI, "recoding": "local"}
    if "qi" not in options:
        # One column of each kind: a limit on its level keeps `town` to its hierarchy.
        defaults |= {"hierarchies": {"town": TOWNS}, "labels": "free", "min_level": {"town": 0}}
    job, frame = make_job("anonymize", defaults | options), frame
    return job.operator(frame)


def solve(frame, evaluations=60, jobs=1, **options):
    """The published table, indexed by the input's rows, and the search's outcome."""
    local = operator(frame, **options)
    outcome = optimize(local, evaluations=evaluations, jobs=jobs)
    return published(local, outcome.plan), outcome


def published(local, plan):
    recoded = local.recode(plan)
    cells = {name: np.array(own.texts)[own.codes] for name, own in recoded.labels.items()}
    return local.problem.frame[recoded.kept].assign(**cells)


def covered(frame, name, label):
    """The values that a label stands for, read from its text."""
    values = set(frame[name])
    if name == "town":
        return {line[0] for line in TOWNS if label in line}
    if label.startswith("["):
        low, high = map(int, label[1:-1].split(", "))
        return {value for value in values if low <= int(value) <= high}
    return values if label == "*" else set(label.strip("{}").split("|"))


def column_loss(frame, table, name):
    domain = len(covered(frame, name, "*"))
    widths = {label: len(covered(frame, name, label)) - 1 for label in set(table[name])}
    lost = table[name].map(widths).sum() + (len(frame) - len(table)) * (domain - 1)
    return lost / max(domain - 1, 1) / len(frame)


def loss(frame, table):
    return np.mean([column_loss(frame, table, name) for name in QI])


def is_truthful(frame, table):
    return all(
        set(frame.loc[rows, name]) <= covered(frame, name, label)
        for name in QI
        for label, rows in table.groupby(name).groups.items()
    )
