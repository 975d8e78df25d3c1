import warnings

import numpy as np
import pandas as pd

import anonopt


def patients(rows=4000, seed=0):
    """Illness follows age, and the ward follows illness. Nothing else is related."""
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 80, rows)
    ill = rng.random(rows) < np.where(age >= 50, 0.8, 0.1)
    return pd.DataFrame(
        {
            "age": age,
            "ill": np.where(ill, "yes", "no"),
            "ward": np.where(ill == (rng.random(rows) < 0.9), "east", "west"),
            "town": rng.choice(["Ayr", "Bath", "Cork"], rows, p=[0.5, 0.3, 0.2]),
        }
    )


def synthesized(table, epsilon=3, **options):
    usual = {"evaluations": 1, "jobs": 1} | ({} if "keep" in options else {"keep_rest": True})
    with warnings.catch_warnings(action="ignore", category=anonopt.AnonoptWarning):
        return anonopt.synthesize(table, epsilon, 1e-9, **usual | options)


def cells(table, epsilon=3, **options):
    return synthesized(table, epsilon, **options).table.astype(str)


def distance(one, other):
    shares = [table.astype(str).value_counts(normalize=True) for table in (one, other)]
    return shares[0].sub(shares[1], fill_value=0).abs().sum() / 2
