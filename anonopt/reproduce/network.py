"""Both figures of Cyffers & Bellet 2022, with our accountant beside the paper's bound."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from anonopt.commands.registry import make_job
from anonopt.engine.optimize import optimize
from anonopt.operators.network.features import ScaledColumn, standardized
from anonopt.operators.network.sgd_operator import SgdOperator
from anonopt.operators.network.tuning_rows import Labelled
from anonopt.privacy.gaussian import gaussian_epsilon
from anonopt.privacy.network import published
from anonopt.privacy.network.walk import complete_delays, walk_epsilon
from anonopt.privacy.noise import SimulatedRandomness
from anonopt.storage.bundled import bundled
from anonopt.tables import as_text

USERS, ROWS_EACH, PUBLIC_ROWS, HOPS, DELTA = 2000, 8, 2000, 20_000, 1e-6
TARGET = "east"
TRUSTS, EPSILONS = ("central", "network", "local"), (1, 10)
_POINTS = 100


@dataclass(frozen=True)
class Housing:
    """The experiment's three tables. Only `private` has the column `user`."""

    private: pd.DataFrame
    public: pd.DataFrame
    test: pd.DataFrame


def housing(seed: int = 0) -> Housing:
    """California housing, labelled by whether a block lies east of the mean longitude.

    That label, not the price, gives the accuracy at which the paper's curves level off.
    """
    table = pd.read_csv(bundled("datasets/california_housing.csv.gz"))
    longitude = table.pop("longitude")
    table[TARGET] = (longitude > longitude.mean()).astype(int)
    table = table.iloc[np.random.default_rng(seed).permutation(len(table))].reset_index(drop=True)
    end = USERS * ROWS_EACH
    private = table[:end].assign(user=np.arange(end) // ROWS_EACH)
    return Housing(private, table[end : end + PUBLIC_ROWS], table[end + PUBLIC_ROWS :])


def reproduce(out: Path, *, quick: bool = False) -> str:
    """Write both figures and their data into `out`, and return an account of them."""
    out.mkdir(parents=True, exist_ok=True)
    bounds = pd.DataFrame(_bounds(users) for users in _sizes())
    bounds.to_csv(out / "epsilon-by-users.csv", index=False)
    _plot_bounds(bounds).savefig(out / "epsilon-by-users.png")
    data, runs, evaluations = housing(), (3 if quick else 20), (6 if quick else 300)
    curves = pd.DataFrame(
        point
        for epsilon in EPSILONS
        for trust in TRUSTS
        for point in _curve(data, trust, epsilon, runs, evaluations)
    )
    curves.to_csv(out / "accuracy-by-hops.csv", index=False)
    _plot_curves(curves).savefig(out / "accuracy-by-hops.png")
    return _account(bounds, curves, runs)


def _sizes() -> list[int]:
    return [*range(3, 30), *np.geomspace(30, 10_000, 25).round().astype(int).tolist()]


def _bounds(users: int) -> dict[str, float]:
    """The paper's sum (ε₀ = 0.1 a hop, 100 visits), and a walk with z = 4 and 12 visits."""
    local = gaussian_epsilon(4 / math.sqrt(12), DELTA)
    return {
        "users": users,
        "published_network": published.complete_sum_bound(0.1, users, 100 * users, 100, 1e-7),
        "published_local": published.advanced_composition(0.1, 100, 1e-7),
        "anonopt_network": min(walk_epsilon(4, DELTA, complete_delays(users), 12, 100), local),
        "anonopt_local": local,
    }


def _curve(
    data: Housing, trust: str, epsilon: float, runs: int, evaluations: int
) -> Iterator[dict[str, Any]]:
    """Tune on the public rows as the command does, then train with seeded noise."""
    job = make_job(
        "network sgd",
        {"target": TARGET, "user": "user", "keep_rest": True, "public": data.public}
        | {"epsilon": epsilon, "delta": DELTA, "trust": trust, "hops": HOPS},
    )
    operator = cast(SgdOperator, job.operator(data.private))
    values = operator.space.decode(optimize(operator, evaluations=evaluations).plan.genome)
    test = _test_rows(data, list(operator.features))
    protocol = operator.protocol(values)
    hops = np.linspace(0, HOPS + protocol.account.closing, _POINTS + 1)[1:].astype(int)
    accuracies = np.empty((runs, len(hops)))
    for number in range(runs):
        run, basis = operator.train(values, SimulatedRandomness((1000, number)))
        accuracies[number] = [test.accuracy(basis @ run.tokens[hop - 1]) for hop in hops]
    for hop, column in zip(hops, accuracies.T, strict=True):
        yield {"epsilon": epsilon, "trust": trust, "z": protocol.account.z, "hops": hop} | {
            "accuracy": column.mean(),
            "deviation": column.std(ddof=1),
        }


def _test_rows(data: Housing, features: list[ScaledColumn]) -> Labelled:
    rows = standardized(as_text(data.test), features)
    return Labelled(rows, 2.0 * data.test[TARGET].to_numpy() - 1)


def _plot_bounds(bounds: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    titles = {
        "published": "The paper's bound for a sum (ε₀ = 0.1, 100 visits)",
        "anonopt": "anonopt's walk accountant (z = 4, 12 visits)",
    }
    for axes, (source, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for trust in ("network", "local"):
            colour = f"C{TRUSTS.index(trust)}"
            axes.plot(bounds["users"], bounds[f"{source}_{trust}"], colour, label=trust)
        axes.set(xscale="log", xlabel="users", ylabel="ε", title=title, ylim=(0, None))
        axes.legend()
    return figure


def _plot_curves(curves: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, epsilon in zip(figure.subplots(1, 2, sharey=True), EPSILONS, strict=True):
        for trust in TRUSTS:
            curve = curves[(curves["epsilon"] == epsilon) & (curves["trust"] == trust)]
            mean, spread = curve["accuracy"], curve["deviation"]
            axes.plot(curve["hops"], mean, label=trust)
            axes.fill_between(curve["hops"], mean - spread, mean + spread, alpha=0.2)
        axes.set(xlabel="hops", ylabel="test accuracy", title=f"ε = {epsilon}", ylim=(0.5, 1))
        axes.legend(loc="lower right")
    return figure


def _account(bounds: pd.DataFrame, curves: pd.DataFrame, runs: int) -> str:
    def first_gain(source: str) -> int:
        return int(bounds["users"][bounds[f"{source}_network"] < bounds[f"{source}_local"]].min())

    lines = [
        f"Network beats local privacy from {first_gain('published')} users by the paper's bound, "
        f"and from {first_gain('anonopt')} by anonopt's accountant.",
        "",
        f"Test accuracy on California housing, {USERS:,} users × {ROWS_EACH} rows, {HOPS:,} hops, "
        f"δ = {DELTA:g}; mean ± sd of {runs} runs from zero:",
        "       " + "".join(f"{trust:<16}" for trust in TRUSTS).rstrip(),
    ]
    ends = curves.groupby(["epsilon", "trust"]).last()
    for epsilon in EPSILONS:
        rows = (ends.loc[epsilon, trust] for trust in TRUSTS)
        cells = (f"{row['accuracy']:.3f} ± {row['deviation']:.3f}" for row in rows)
        lines.append(f"ε = {epsilon:<3}" + "   ".join(cells))
    return "\n".join(lines)
