"""Every search on every task, in equal CPU time: the median cost over seeds.

python -m benchmarks.ablation DATA [--seeds 20] [--parts] [--only WORD]
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np

from anonopt.commands.registry import make_job
from anonopt.engine.backends import threads
from anonopt.engine.budget import Budget
from anonopt.engine.loop import Loop
from anonopt.engine.operator import Operator
from anonopt.errors import RequirementError
from anonopt.search import hybrid
from anonopt.search.outline_hybrid import OutlineHybrid
from anonopt.search.steps import Stepper
from benchmarks.tasks import adult, creditcard, data_parser, housing, operator, registry

Method = Callable[[Operator, float, int], float]


def tasks(data: Path) -> dict[str, tuple[Callable[[], Operator], float]]:
    """Each with its CPU seconds. A small lattice gets few, or every search would finish it."""
    levels, free = {"recoding": "levels"}, {"labels": "free"}
    discernibility, ten = {"objective": "discernibility"}, {"k": 10}
    generalizations = {
        "Adult, levels, loss, k = 10": (adult(data) | levels | ten, 0.05),
        "creditcard, levels, loss": (creditcard(data) | levels, 0.2),
        "housing, levels, discernibility, k = 10": (housing() | levels | discernibility | ten, 0.1),
        "Adult, tree cuts, discernibility": (adult(data) | discernibility, 0.7),
        "Adult, free cuts, loss": (adult(data) | free, 0.7),
        "Adult, free cuts, a target": (adult(data) | free | {"target": "salary-class"}, 0.7),
        "housing, free cuts, loss, k = 10": (housing() | ten, 0.7),
        "registry, cuts, loss": (registry(), 0.7),
    }
    made = {name: (partial(operator, own), time) for name, (own, time) in generalizations.items()}
    return {**made, "breast cancer, projection": (projection, 0.5)}


def projection() -> Operator:
    from sklearn.datasets import load_breast_cancer

    table = load_breast_cancer(as_frame=True).frame
    options = {"private": ["mean fractal dimension"], "target": "target", "keep_rest": True}
    return make_job("project", options).operator(table)


class CpuBudget(Budget):
    """By the process's own clock, so that a busy machine does not matter."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds, None)
        self.started = process_time()

    @property
    def seconds(self) -> float:
        return process_time() - self.started


def search(name: str, task: Operator, seconds: float, seed: int) -> float:
    """The product's own loop, up to the point where a dearer score would take over."""
    task.finalists = task.steer_rounds = 0
    with threads(task, 1) as backend:
        try:
            outcome = Loop(task, backend, CpuBudget(seconds), seed).run(name, None)
        except RequirementError:
            return math.inf
    return float(outcome.scores.objectives[0, 0])


def annealer_alone(task: Operator, seconds: float, seed: int) -> float:
    """The compiled annealer of `cuts`, again and again on its best plan. Elsewhere, a plain one."""
    if not task.refine_effort:
        return plain_annealer(task, seconds, seed)
    budget, rng, best = CpuBudget(seconds), np.random.default_rng(seed), task.starts()[:1]
    mark = task.evaluate(best)
    while budget.used() < 1:
        # Longer runs suit it better than the hybrid's do.
        effort = min(20 + budget.spent // 4, 300)
        another = task.refine(best[0], effort, int(rng.integers(2**63)))[None]
        budget.spent += effort
        if not mark.beats(scores := task.evaluate(another))[0]:
            best, mark = another, scores
    return float(mark.objectives[0, 0])


def plain_annealer(task: Operator, seconds: float, seed: int) -> float:
    """Simulated annealing, with the hybrid's own steps and a memory, from the best start."""
    budget, rng = CpuBudget(seconds), np.random.default_rng(seed)
    stepper, known, starts = Stepper(task.space, rng), {}, task.starts()
    there = here = starts[task.evaluate(starts).order()[:1]]
    energy = best = math.inf
    while budget.used() < 1:
        if there.tobytes() not in known:
            scores = task.evaluate(there)
            cost, violation = scores.objectives[0, 0], scores.violations[0]
            known[there.tobytes()] = math.log(max(cost, 1e-12)) + 5 * violation
            best = min(best, cost if violation == 0 else math.inf)
        if known[there.tobytes()] <= energy + 0.03 * 0.01 ** budget.used() * rng.exponential():
            here, energy = there, known[there.tobytes()]
        there = task.repair(task.space.snap(stepper.step(here)))
    return float(best)


def without(way: int, sizes: dict[str, Any], task: Operator, seconds: float, seed: int) -> float:
    """The hybrid with one part switched off. The other parts get its time."""
    usual = hybrid.HybridSearch.shares

    def shares(search: hybrid.HybridSearch) -> np.ndarray:
        own = np.where(np.arange(3) == way, 0, usual(search))
        return own / own.sum()

    with (
        patch.object(hybrid.HybridSearch, "shares", shares),
        patch.multiple(OutlineHybrid, **sizes),
    ):
        return search("hybrid", task, seconds, seed)


PARTS: dict[str, Method] = {
    "No GA": partial(without, hybrid.BREED, {"crosses": 0, "mutants": 0}),
    "No swarm": partial(without, hybrid.FLY, {"particles": 0}),
}
RIVALS: dict[str, Method] = {
    "Annealer alone": annealer_alone,
    **{name: partial(search, name) for name in ("ga", "pso", "clpso", "random")},
}


def cell(costs: list[float], hybrids: list[float]) -> str:
    """The median, marked where a rank test puts it behind the hybrid (+) or ahead (-), at 5%."""
    from scipy.stats import mannwhitneyu

    test, mark = mannwhitneyu(costs, hybrids), ""
    if test.pvalue < 0.05:
        mark = " +" if test.statistic > len(costs) ** 2 / 2 else " -"
    return f"{np.median(costs):.4g}{mark}"


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--parts", action="store_true", help="also take the hybrid apart")
    parser.add_argument("--only", default="", help="the tasks whose title has this word")
    arguments = parser.parse_args()
    methods = {"hybrid": partial(search, "hybrid")} | (PARTS if arguments.parts else {}) | RIVALS
    print("| Task | CPU, s |", " | ".join(methods), "|")
    print("| --- " * (len(methods) + 2) + "|")
    for title, (make, seconds) in tasks(arguments.data).items():
        if arguments.only not in title:
            continue
        task, costs = make(), {name: [] for name in methods}
        # Turn about, since the machine's speed drifts.
        for seed in range(arguments.seeds):
            for name, method in methods.items():
                costs[name].append(method(task, seconds, seed))
        cells = [cell(own, costs["hybrid"]) for own in costs.values()]
        print(f"| {title} | {seconds} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
