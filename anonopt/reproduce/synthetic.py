"""Synthetic agents, who each observe 50 linear measurements, of which 12 are private."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

N, PRIVATE = 50, 12
COLUMNS = tuple(f"y{place + 1}" for place in range(N))
_NOISE = 0.1


def papers_records(agents: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """The paper's set: one parameter vector, which each agent sees once through its own matrix."""
    models = rng.uniform(-0.5, 0.5, (agents, N, N))
    return models @ rng.standard_normal(N) + _NOISE * rng.standard_normal((agents, N))


def benchmark_table(seed: int, agents: int = 200, records: int = 50) -> pd.DataFrame:
    """One matrix for all agents, a parameter vector for each record, and a label linear in it."""
    rng, count = np.random.default_rng(seed), agents * records
    model, direction = rng.uniform(-0.5, 0.5, (N, N)), rng.standard_normal(N)
    parameters = rng.standard_normal((count, N))
    observed = parameters @ model.T + _NOISE * rng.standard_normal((count, N))
    return pd.DataFrame(observed, columns=COLUMNS).assign(
        label=(parameters @ direction > 0).astype(int), agent=np.arange(count) // records
    )
