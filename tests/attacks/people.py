"""An invented population, and releases of it that are made without anonopt."""

import numpy as np
import pandas as pd

QI = ["age", "town", "sex", "job"]


def people(rows, seed):
    rng = np.random.default_rng(seed)
    age = np.clip(rng.normal(45, 15, rows), 18, 90).astype(int)
    job = (age // 12 + rng.integers(6, size=rows)) % 12
    table = {
        "age": age,
        "town": np.char.add("town ", (rng.zipf(1.4, rows) % 30).astype(str)),
        "sex": rng.choice(["f", "m"], rows),
        "job": np.char.add("job ", job.astype(str)),
        "illness": np.where(rng.random(rows) < age / 150, "yes", "no"),
        "stay": rng.integers(40, size=rows),
    }
    return pd.DataFrame(table).astype(str)


def tight(table, k=5, by=("sex", "job", "town")):
    """Rows are sorted and cut into classes of k, each with the tightest labels."""
    order = table.assign(age=table["age"].astype(int)).sort_values([*by, "age"]).index
    rows = table.loc[order, QI].to_numpy()
    for own in np.array_split(rows, len(rows) // k):
        low, high = min(own[:, 0], key=int), max(own[:, 0], key=int)
        own[:, 0] = low if low == high else f"[{low}, {high}]"
        for cells in own.T[1:]:
            if len(set(cells)) > 1:
                cells[:] = "{" + "|".join(sorted(set(cells))) + "}"
    return table.assign(**pd.DataFrame(rows, order, QI))


def coarse(table):
    decade = table["age"].astype(int) // 20 * 20
    return table.assign(age=[f"[{low}, {low + 20}[" for low in decade], town="*", job="*")


def projected(table, noise, seed=0):
    """Six coordinates, by a matrix that is the same for every table."""
    matrix = np.random.default_rng(7).normal(size=(45, 6))
    town, job = (table[name].str.split().str[1].astype(int) for name in ("town", "job"))
    vectors = np.outer(table["age"].astype(float) / 15, matrix[0]) + matrix[1 + town]
    vectors += matrix[31 + job] + matrix[43 + (table["sex"] == "f")]
    vectors += noise * np.random.default_rng(seed).normal(size=vectors.shape)
    return pd.DataFrame(vectors).add_prefix("z").assign(illness=table["illness"])
