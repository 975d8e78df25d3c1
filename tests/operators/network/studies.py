"""Small studies and tables for the network tests."""

import numpy as np
import pandas as pd

from anonopt.privacy.network.graph import metropolis_weights
from anonopt.privacy.network.study import Study


def study(users, trust="network", topology="complete", *, epsilon=1.0, delta=1e-6, colluders=1):
    """On "graph", everybody knows everybody, except that the first few are strangers."""
    weights = None
    if topology == "graph":
        edges = [(u, v) for u in range(users) for v in range(u) if u > users // 4]
        weights = metropolis_weights(users, np.array(edges))
    return Study(epsilon, delta, users, trust, topology, colluders, weights)


def people(users=300, rows=3, seed=0):
    generator, count = np.random.default_rng(seed), users * rows
    age, pay = generator.integers(18, 80, count), generator.gamma(4, 500, count).round(2)
    job = generator.choice(["cook", "nurse", "pilot", "clerk"], count, p=[0.5, 0.3, 0.15, 0.05])
    score = (age - 49) / 18 - (pay - 2000) / 1000 + (job == "nurse") - 0.3
    return pd.DataFrame(
        {
            "id": np.repeat([f"{'u' * (seed + 1)}{user}" for user in range(users)], rows),
            "age": age,
            "pay": pay,
            "job": job,
            "ill": (score + generator.normal(0, 0.2, count) > 0).astype(int),
        }
    )
