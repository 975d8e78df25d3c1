"""The joint Adult job, beside tuning its two operators one after the other on the same budget.

Both meet the same constraints, and are scored by the joint objective; lower is better.
"""

from __future__ import annotations

import argparse
from typing import Any

import numpy as np
import pandas as pd

from anonopt.commands.registry import read_job
from anonopt.engine.operator import Operator, Plan
from anonopt.engine.optimize import optimize
from anonopt.errors import RequirementError
from anonopt.operators.joint.publishing import Joint
from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes
from anonopt.storage.bundled import bundled


class ProjectionAfterwards(Operator):
    """The joint problem with the generalization already settled, and the same local search."""

    refine_effort = 20

    def __init__(self, joint: Joint, table: Genomes) -> None:
        self.joint, self.table, self.space = joint, table, joint.vectors.space

    def whole(self, genomes: Genomes) -> Genomes:
        return np.hstack([np.tile(self.table, (len(genomes), 1)), genomes])

    def starts(self) -> Genomes:
        return self.joint.vectors.starts()

    def evaluate(self, genomes: Genomes) -> Scores:
        return self.joint.evaluate(self.whole(genomes))

    def refine(self, genome: Genomes, effort: int, seed: int) -> Genomes:
        rng = np.random.default_rng(seed)
        own = self.joint.generalization.evaluate(self.table[None])
        return self.joint.nudged(self.table, own, genome, effort, rng)

    def release(self, plan: Plan) -> Release:
        return self.joint.release(Plan(self.whole(plan.genome[None])[0]))


def in_turn(joint: Joint, half: dict[str, Any], seed: int) -> float:
    """Infinite if no projection suits the generalization that was chosen without it."""
    table = optimize(joint.generalization, seed=seed, jobs=1, **half).plan.genome
    try:
        outcome = optimize(ProjectionAfterwards(joint, table), seed=seed, jobs=1, **half)
    except RequirementError:
        return np.inf
    return outcome.scores.objectives[0, 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--time", type=float, default=30)
    parser.add_argument("--evaluations", type=int, help="a budget in place of --time")
    arguments = parser.parse_args()
    whole, half = {"time": arguments.time}, {"time": arguments.time / 2}
    if count := arguments.evaluations:
        whole, half = {"evaluations": count}, {"evaluations": count // 2}
    runs = []
    for seed in range(arguments.seeds):
        job = read_job(bundled("datasets/adult-joint.toml"), None, {"seed": seed})
        joint = job.operator()
        assert isinstance(joint, Joint)
        joint.finalists = joint.generalization.finalists = 0
        together = optimize(joint, seed=seed, jobs=1, **whole).scores.objectives[0, 0]
        runs.append({"seed": seed, "joint": together, "in turn": in_turn(joint, half, seed)})
        print({name: round(float(value), 4) for name, value in runs[-1].items()}, flush=True)
    table = pd.DataFrame(runs).set_index("seed")
    print(table.agg(["mean", "median", "max"]).round(4).to_string())
    print(f"In turn, no projection was found for {np.isinf(table['in turn']).sum()} seeds.")
    wins = table["joint"] <= table["in turn"]
    print(f"The joint search is at least as good for {wins.sum()} of {len(wins)} seeds.")


if __name__ == "__main__":
    main()
