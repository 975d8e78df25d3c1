"""The compiled walk against a plain numpy loop, and calibrating σ against reading the users' file.

python benchmarks/network/speed.py
"""

import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from anonopt.operators.network.sgd import Examples, SgdProtocol
from anonopt.privacy.network.study import Study, walk_account
from anonopt.privacy.noise import SimulatedRandomness
from anonopt.reproduce.network import DELTA, HOPS, ROWS_EACH, TARGET, USERS, housing
from anonopt.tables import read_table


def plain_walk(protocol: SgdProtocol, examples: Examples) -> np.ndarray:
    """The same walk with the same draws, one numpy step for each hop."""
    account, generator = protocol.account, np.random.default_rng(0)
    holders = generator.integers(USERS, size=account.hops + account.closing)
    noise = account.sigma * generator.standard_normal((len(holders), examples.rows.shape[1]))
    token, visits = np.zeros(examples.rows.shape[1]), [0] * USERS
    for hop, user in enumerate(holders.tolist()):
        step = noise[hop]
        if hop < account.hops and visits[user] < account.contributions:
            rows = examples.rows[examples.first[user] : examples.end[user]]
            pulls = np.minimum(1 / (1 + np.exp(rows @ token)), protocol.clip)
            step = step + pulls @ rows / len(rows)
        visits[user] += 1
        token = token + protocol.step_size * step
        if (norm := np.linalg.norm(token)) > protocol.radius:
            token *= protocol.radius / norm
    return token


def milliseconds(*calls: Callable[[], object]) -> list[float]:
    """The least CPU time of each call, taken in turns so that all meet the same machine."""
    rounds = [
        [timeit.timeit(c, timer=time.process_time, number=1) for c in calls] for _ in range(9)
    ]
    return (1000 * np.min(rounds, axis=0)).tolist()


def compare_walks(table: pd.DataFrame) -> None:
    features = table.drop(columns=[TARGET, "user"])
    rows = ((features - features.mean()) / features.std()).assign(one=1).to_numpy()
    rows = rows * ((2 * table[TARGET].to_numpy() - 1) / np.linalg.norm(rows, axis=1))[:, None]
    first = np.arange(USERS) * ROWS_EACH
    examples = Examples(np.ascontiguousarray(rows), first, first + ROWS_EACH)
    shape = {"hops": HOPS, "visits": 12, "closing": 100}
    protocol = SgdProtocol.calibrated(
        Study(1, DELTA, USERS), **shape, clip=0.4, step_size=0.003, radius=50.0
    )

    def compiled() -> np.ndarray:
        return protocol.run(examples, np.zeros(rows.shape[1]), SimulatedRandomness(0)).tokens[-1]

    np.testing.assert_allclose(compiled(), plain_walk(protocol, examples), atol=1e-8)
    ours, plain = milliseconds(compiled, lambda: plain_walk(protocol, examples))
    print(
        f"{HOPS:,} hops, with route and noise: compiled {ours:.1f} ms, numpy loop {plain:.0f} ms, "
        f"{plain / ours:.0f} times as fast"
    )


def compare_calibration(table: pd.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "users.csv")
        table.to_csv(path, index=False)
        # A new study each time, so that nothing is cached.
        solving, reading, pandas = milliseconds(
            lambda: walk_account(Study(1, DELTA, USERS), 12, 100),
            lambda: read_table(path),
            lambda: pd.read_csv(path),
        )
    print(
        f"σ for {USERS:,} users: {solving:.1f} ms, which is {solving / reading:.2f} of reading "
        f"their file ({reading:.1f} ms) and {solving / pandas:.2f} of pandas.read_csv"
    )


if __name__ == "__main__":
    private = housing().private
    compare_walks(private)
    compare_calibration(private)
