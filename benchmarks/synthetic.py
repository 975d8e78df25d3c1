"""Error, accuracy, CPU time and memory of `anonopt synthesize`, each run in a process of its own.

synthetic.py adult DATA [--epsilon 1 --runs 5]    nine columns, ages in fives, public categories
synthetic.py table FILE [--epsilon 1]             any table, with nothing public
synthetic.py large ROWS                           a table like Adult, with nothing public
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from large_tables import TARGET, write_large_table
from peers.process import separator_of
from sklearn.ensemble import HistGradientBoostingClassifier

MOST_BANDS = 20


def synthesized(
    table: Path, epsilon: float, *flags: str | Path
) -> tuple[pd.DataFrame, dict[str, float]]:
    with tempfile.TemporaryDirectory() as out:
        words = [sys.executable, "-m", "anonopt", "synthesize", table, "--keep-rest", "--quiet"]
        words += ["--epsilon", str(epsilon), "--delta", "1e-9", "--jobs", "1", "--out", out, *flags]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        _, status, usage = os.wait4(subprocess.Popen(words, env=one_thread).pid, 0)
        if status:
            raise RuntimeError("anonopt failed")
        cost = {"cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": usage.ru_maxrss / 1024}
        return pd.read_csv(Path(out) / "release" / "table.csv"), cost


def coded(real: pd.DataFrame, *others: pd.DataFrame) -> list[np.ndarray]:
    """Shared codes. A column of many numbers is cut at the real one's quantiles."""
    both, columns = pd.concat([real, *others], ignore_index=True), []
    for name, cells in both.items():
        if real[name].dtype.kind in "if" and real[name].nunique() > MOST_BANDS:
            edges = np.unique(real[name].quantile(np.arange(1, MOST_BANDS) / MOST_BANDS))
            cells = pd.Series(np.searchsorted(edges, cells))
        columns.append(pd.factorize(cells, sort=True, use_na_sentinel=False)[0])
    return np.split(
        np.array(columns), np.cumsum([len(own) for own in (real, *others)])[:-1], axis=1
    )


def errors(real: pd.DataFrame, made: pd.DataFrame) -> dict[str, float]:
    """The total-variation distance, averaged over all pairs and over all triples of columns."""
    tables, found = coded(real, made), {}
    sizes = np.maximum(*(own.max(axis=1) for own in tables)) + 1
    for name, order in (("pairs", 2), ("triples", 3)):
        distances = []
        for columns in map(list, itertools.combinations(range(len(sizes)), order)):
            cells = (np.ravel_multi_index(own[columns], sizes[columns]) for own in tables)
            ours, theirs = (np.bincount(c, minlength=sizes[columns].prod()) / len(c) for c in cells)
            distances.append(np.abs(ours - theirs).sum() / 2)
        found[name] = float(np.mean(distances))
    return found


def accuracy(made: pd.DataFrame, test: pd.DataFrame) -> float:
    """Of boosting that is trained on the synthetic rows, on real rows that were held out."""
    held, train = coded(test, made)
    model = HistGradientBoostingClassifier(
        categorical_features=[name != "age" for name in test.columns[:-1]], random_state=0
    )
    return float(model.fit(train[:-1].T, train[-1]).score(held[:-1].T, held[-1]))


def adult(data: Path, home: Path, epsilon: float, *flags: str) -> dict[str, float]:
    train, test = (
        pd.read_csv(data / "adult" / name).assign(age=lambda rows: rows["age"] // 5 * 5)
        for name in ("train.csv", "test.csv")
    )
    train.to_csv(home / "train.csv", index=False)
    public = "--hierarchies", data / "adult" / "hierarchies"
    made, cost = synthesized(home / "train.csv", epsilon, *public, "--target", TARGET, *flags)
    return errors(train, made) | {"accuracy": accuracy(made, test)} | cost


def any_table(table: Path, epsilon: float, *flags: str) -> dict[str, float]:
    made, cost = synthesized(table, epsilon, *flags)
    real, rng = pd.read_csv(table, sep=separator_of(table)), np.random.default_rng(0)
    unrelated = errors(real, real.apply(lambda cells: rng.permutation(cells.to_numpy())))
    return errors(real, made) | {f"shuffled_{name}": own for name, own in unrelated.items()} | cost


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=["adult", "table", "large"])
    parser.add_argument("source")
    parser.add_argument("--epsilon", type=float, default=1)
    parser.add_argument("--runs", type=int, default=1)
    given, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        home, source = Path(folder), Path(given.source)
        if given.task == "large":
            source = write_large_table(home / "large.csv", int(given.source))
        runs = pd.DataFrame(
            adult(source, home, given.epsilon, *flags)
            if given.task == "adult"
            else any_table(source, given.epsilon, *flags)
            for _ in range(given.runs)
        )
    print(runs.agg(["mean", "min", "max"]).round(4).to_string())


if __name__ == "__main__":
    main()
