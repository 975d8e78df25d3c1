"""Every search on every task, at equal evaluations: the median cost over seeds.

python -m benchmarks.ablation DATA [--seeds 20] [--parts]
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anonopt.engine.operator import Operator
from anonopt.engine.optimize import optimize
from anonopt.search import hybrid
from anonopt.search.base import Search
from anonopt.search.catalogue import make_search
from anonopt.search.steps import Stepper
from benchmarks.tasks import adult, creditcard, data_parser, housing, operator, registry

Method = Callable[[Operator, int, int], float]


def tasks(data: Path) -> dict[str, tuple[dict[str, Any], int]]:
    levels, free = {"recoding": "levels"}, {"labels": "free"}
    discernibility = {"objective": "discernibility"}
    return {
        "Adult, levels, loss, k = 10": (adult(data) | levels | {"k": 10}, 150),
        "Adult, tree cuts, discernibility, k = 5": (adult(data) | discernibility, 2000),
        "Adult, free cuts, loss, k = 5": (adult(data) | free, 2000),
        "creditcard, levels, loss, k = 5": (creditcard(data) | levels, 500),
        "housing, levels, discernibility, k = 10": (
            housing() | levels | discernibility | {"k": 10},
            300,
        ),
        "housing, free cuts, loss, k = 10": (housing() | {"k": 10}, 2000),
        "registry, cuts, loss, k = 5": (registry(), 2000),
    }


def whole_plans(make: Callable[..., Search], task: Operator, budget: int, seed: int) -> float:
    """A search on its own, without the operator's refinement."""
    search = make(task.space, seed, starts=task.starts(), repair=task.repair)
    while budget and len(genomes := search.ask()[:budget]):
        search.tell(task.evaluate(genomes))
        budget -= len(genomes)
    return float(search.archive_scores.objectives[0, 0])


def as_shipped(task: Operator, budget: int, seed: int) -> float:
    return float(optimize(task, evaluations=budget, seed=seed, jobs=1).scores.objectives[0, 0])


def annealing(task: Operator, budget: int, seed: int) -> float:
    """Simulated annealing, with the hybrid's own steps and a memory, from the coarsest plan."""
    rng = np.random.default_rng(seed)
    stepper, known = Stepper(task.space, rng), {}
    here, energy, best = task.starts()[:1], math.inf, math.inf
    for turn in range(20 * budget):
        there = task.repair(task.space.snap(stepper.step(here)) if turn else here)
        if there.tobytes() not in known:
            scores = task.evaluate(there)
            cost, violation = scores.objectives[0, 0], scores.violations[0]
            known[there.tobytes()] = math.log(max(cost, 1e-12)) + 5 * violation
            best = min(best, cost if violation == 0 else math.inf)
        heat = 0.03 * 0.01 ** max(len(known) / budget, turn / (20 * budget))
        if known[there.tobytes()] <= energy + heat * rng.exponential():
            here, energy = there, known[there.tobytes()]
        if len(known) == budget:
            break
    return float(best)


def refinement_alone(task: Operator, budget: int, seed: int) -> float:
    """The compiled annealer of `cuts`, again and again on its best plan, with no population."""
    if not task.refine_effort:
        return math.nan
    rng, best = np.random.default_rng(seed), task.starts()[:1]
    mark = task.evaluate(best)
    for _ in range(budget // (task.refine_effort + 1)):
        another = task.refine(best[0], task.refine_effort, int(rng.integers(2**63)))[None]
        if not mark.beats(scores := task.evaluate(another))[0]:
            best, mark = another, scores
    return float(mark.objectives[0, 0])


def without(way: int) -> Method:
    class Lesser(hybrid.HybridSearch):
        def shares(self) -> np.ndarray:
            shares = super().shares() * (np.arange(3) != way)
            return shares / shares.sum()

    return partial(whole_plans, Lesser)


def named(name: str, preset: str | None = None) -> Method:
    return partial(whole_plans, partial(make_search, name, preset=preset))


SEARCHES = {
    "hybrid": as_shipped,
    "hybrid, unrefined": named("hybrid"),
    **{name: named(name) for name in ("ga", "pso", "clpso", "random")},
    "annealing": annealing,
    "refinement alone": refinement_alone,
}
PARTS = {
    "hybrid, unrefined": named("hybrid"),
    "no flying": without(hybrid.FLY),
    "no breeding": without(hybrid.BREED),
    "no stepping": without(hybrid.STEP),
}


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--parts", action="store_true", help="take the hybrid apart instead")
    arguments = parser.parse_args()
    methods = PARTS if arguments.parts else SEARCHES
    print("| Task | Evaluations |", " | ".join(methods), "|")
    print("| --- " * (len(methods) + 2) + "|")
    for title, (options, budget) in tasks(arguments.data).items():
        task = operator(options)
        medians = [
            float(np.median([method(task, budget, seed) for seed in range(arguments.seeds)]))
            for method in methods.values()
        ]
        best = np.nanmin(medians) * (1 + 1e-9)
        cells = [f"**{m:.4g}**" if m <= best else f"{m:.4g}".replace("nan", "") for m in medians]
        print(f"| {title} | {budget:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
