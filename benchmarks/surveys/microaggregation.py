"""Microaggregation, judged from the written files.

python benchmarks/surveys/microaggregation.py loss census.csv tarragona.csv --time 10
python benchmarks/surveys/microaggregation.py scale 50000 200000
python benchmarks/surveys/microaggregation.py eusilc eusilc.csv
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd


def anonopt(*arguments: object) -> tuple[float, float]:
    """Run a command, and return its CPU seconds and its peak memory in MB."""
    command = [sys.executable, "-m", "anonopt", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def loss_of(points: np.ndarray, means: np.ndarray) -> float:
    return 100 * float((((points - means) ** 2).mean(axis=0) / points.var(axis=0)).mean())


def mdav(points: np.ndarray, k: int) -> np.ndarray:
    """Each row's means under the usual heuristic, maximum distance to average vector."""
    scores, means = (points - points.mean(axis=0)) / points.std(axis=0), points.copy()
    left, last = np.arange(len(points)), None
    while len(left) >= 2 * k:
        origin = scores[left].mean(axis=0) if last is None else last
        farthest = scores[left[((scores[left] - origin) ** 2).sum(axis=1).argmax()]]
        order = np.argsort(((scores[left] - farthest) ** 2).sum(axis=1), kind="stable")
        means[left[order[:k]]] = points[left[order[:k]]].mean(axis=0)
        left, last = left[order[k:]], farthest if last is None else None
    means[left] = points[left].mean(axis=0)
    return means


def clustered(table: Path, k: int, out: Path, *more: object) -> str:
    frame = pd.read_csv(table)
    flags = ["--qi", ",".join(frame), "-k", k, "--recoding", "clusters", "--keep-order"]
    seconds, memory = anonopt("anonymize", table, *flags, "--out", out, *more)
    assert pd.read_csv(out / "release/table.csv").value_counts().min() >= k
    loss = loss_of(frame.to_numpy(float), pd.read_csv(out / "in-order.csv").to_numpy(float))
    return f"{loss:.3f} in {seconds:.1f} CPU s and {memory:.0f} MB"


def loss(given: argparse.Namespace, folder: Path) -> None:
    for table in map(Path, given.inputs):
        points = pd.read_csv(table).to_numpy(float)
        for k in 3, 5, 10:
            budget = ["--time", given.time, "--seed", given.seed]
            found = clustered(table, k, folder / f"{table.stem}{k}", *budget)
            print(f"{table.stem}, k = {k}: {found}; MDAV {loss_of(points, mdav(points, k)):.3f}")


def scale(given: argparse.Namespace, folder: Path) -> None:
    """Thirteen skewed amounts that all follow a firm's size."""
    for rows in map(int, given.inputs):
        rng, table = np.random.default_rng(given.seed), folder / f"{rows}.csv"
        amounts = np.exp(10 + rng.normal(size=(rows, 1)) + rng.normal(0, 0.5, (rows, 13)))
        pd.DataFrame(amounts.round().astype(int)).add_prefix("x").to_csv(table, index=False)
        budget = ["--evaluations", given.evaluations, "--jobs", 1]
        found = clustered(table, 3, folder / str(rows), *budget)
        print(f"{rows:,} rows: {found}")


def gini(frame: pd.DataFrame) -> float:
    incomes, weights = frame.sort_values("eqIncome")[["eqIncome", "rb050"]].to_numpy().T
    sums = incomes * weights
    return 100 * (sums @ (2 * weights.cumsum() - weights) / (weights.sum() * sums.sum()) - 1)


def weighted_means(frame: pd.DataFrame, names: list[str]) -> pd.Series:
    return (frame.rb050 @ frame[names].fillna(0)) / (frame.rb050 @ frame[names].notna())


def eusilc(given: argparse.Namespace, folder: Path) -> None:
    """`inspect`'s draft with k = 3 and its suggested lines switched on; or with amounts kept."""
    before = pd.read_csv(given.inputs[0])
    anonopt("inspect", given.inputs[0], "--write", folder / "draft.toml")
    draft = (folder / "draft.toml").read_text().replace("\nk = 5", "\nk = 3")
    unweighted = re.sub("# (microaggregate|keep_zeros) =", r"\1 =", draft)
    jobs = {
        "microaggregated": unweighted.replace('# "eqIncome" =', '"eqIncome" ='),
        "without the weight of eqIncome": unweighted,
        "kept": draft.replace("keep = []", "").replace("# microaggregate =", "keep ="),
    }
    for name, job in jobs.items():
        (folder / "job.toml").write_text(job)
        budget = ["--evaluations", given.evaluations, "--seed", given.seed, "--jobs", 1]
        anonopt("anonymize", folder / "job.toml", *budget, "--out", folder / name)
        after = pd.read_csv(folder / name / "release/table.csv")
        keys = ["hsize", "db040", "age", "rb090", "pl030", "pb220a", "rb050"]
        amounts = [column for column in after if column not in (*keys, "db030")]
        sizes = [sorted(own.db030.value_counts()) for own in (before, after)]
        regions = [own.groupby("db040") for own in (before, after)]
        pairs = {
            "regional totals": [own.rb050.sum() for own in regions],
            "mean incomes": [weighted_means(own, amounts) for own in (before, after)],
            "regional eqIncome": [own.apply(weighted_means, ["eqIncome"]) for own in regions],
        }
        print(f"{name}: k with the weight = {after.groupby(keys, dropna=False).size().min()}")
        print(f"  households whole: {sizes[0] == sizes[1]}")
        for figure, (old, new) in pairs.items():
            print(f"  {figure}: at most {np.abs((new / old).to_numpy() - 1).max():.2%} off")
        print(f"  Gini {gini(before):.2f} -> {gini(after):.2f}")
        print(f"  zero wages {(before.py010n == 0).sum()} -> {(after.py010n == 0).sum()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["loss", "scale", "eusilc"])
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("--time", type=float, default=10, help="for loss")
    parser.add_argument("--evaluations", type=int, default=400, help="for the other parts")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        {"loss": loss, "scale": scale, "eusilc": eusilc}[arguments.part](arguments, Path(temporary))
