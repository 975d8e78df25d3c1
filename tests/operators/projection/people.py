"""Small tables whose leaks are known."""

import numpy as np
import pandas as pd

import anonopt

QUICK = {"keep_rest": True, "evaluations": 16, "jobs": 1}


def people(rows=1200, seed=0, agents=24):
    """`twin` is nearly the secret; a to f are free of it, and a and b make the label."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((rows, 7)), columns=["secret", *"abcdef"])
    table["twin"] = table["secret"] + 0.2 * rng.standard_normal(rows)
    score = table["a"] + table["b"] + 0.3 * rng.standard_normal(rows)
    return table.round(4).assign(
        ill=np.where(score > 0, "yes", "no"), who=[f"p{row % agents}" for row in range(rows)]
    )


def project(table, **options):
    """The limit is loose, so that no draw of the release's noise can fail it."""
    usual = QUICK | {"agent": "who", "max_leak": 0.2, "min_cosine": 0.5}
    return anonopt.project(table, "secret", "ill", **usual | options)


def in_order(result):
    return result._release.table


def encoded(plan, table):
    """The plan's numeric features, worked out with plain pandas."""
    columns = [(table[c["name"]] - c["centre"][0]) / c["scale"] for c in plan["columns"]]
    return pd.concat(columns, axis=1).to_numpy()


def cosines(result, table):
    published = in_order(result)
    records = encoded(result.plan, table.reset_index(drop=True).loc[published.index])
    matrix, z = np.array(result.plan["matrix"]), published.filter(regex=r"^z\d").fillna(0)
    rebuilt = z.to_numpy() @ np.linalg.inv(matrix.T @ matrix) @ matrix.T
    lengths = np.linalg.norm(records, axis=1) * np.linalg.norm(rebuilt, axis=1)
    return pd.Series((records * rebuilt).sum(axis=1) / lengths, index=published.index)
