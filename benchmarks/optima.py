"""Proven optima of `levels`, how often the hybrid finds them, and how well cheap scores rank plans.

python -m benchmarks.optima DATA
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.stats import spearmanr

from anonopt.engine.optimize import optimize
from benchmarks.tasks import ADULT_QI, adult, creditcard, data_parser, operator

LEVELS = {"recoding": "levels"}
DISCERNIBILITY = {"objective": "discernibility"}
OCCUPATION = {"qi": ADULT_QI[:7], "sensitive": "occupation"}
REQUIREMENTS = [
    *({"k": k} | objective for objective in ({}, DISCERNIBILITY) for k in (5, 10, 50)),
    {"max_suppression": 0},
    {"max_suppression": 0} | DISCERNIBILITY,
    *(OCCUPATION | {"l_diversity": l} for l in ("distinct:3", "entropy:4", "recursive:3,4")),
    OCCUPATION | {"t_closeness": 0.2},
]


def optima(task: dict[str, Any]) -> None:
    for options in REQUIREMENTS:
        ready = operator(task | LEVELS | options)
        outcome = optimize(ready, search="exact", jobs=1)
        value = ready.release(outcome.plan).measures[options.get("objective", "loss")]
        named = {name: own for name, own in options.items() if name != "qi"}
        print(f"{named}: {round(value, 6):,}, proven in {outcome.evaluations} evaluations")


def hit_rates(task: dict[str, Any]) -> None:
    for k in (5, 10, 50):
        ready = operator(task | LEVELS | {"k": k})
        optimum = optimize(ready, search="exact").scores
        found = (optimize(ready, evaluations=700, seed=seed, jobs=1).scores for seed in range(20))
        hits = sum(not optimum.beats(scores)[0] for scores in found)
        print(
            f"k = {k}: the hybrid finds the optimum within 700 evaluations for {hits} of 20 seeds"
        )


def wide_table(task: dict[str, Any]) -> None:
    ready = operator(task | LEVELS)
    runs = (optimize(ready, time=4, seed=seed, jobs=1) for seed in range(5))
    print("creditcard, 4 s, one thread:", *(f"{run.scores.objectives[0, 0]:.4f}" for run in runs))


def cheap_against_real(task: dict[str, Any]) -> None:
    """Over feasible plans of every quality: random ones of `levels`."""
    ready = operator(task | LEVELS | {"target": "salary-class", "objective": "accuracy"})
    genomes = ready.space.sample(np.random.default_rng(0), 400)
    genomes = genomes[ready.evaluate(genomes).feasible][:30]
    cheap, real = (score(genomes).objectives[:, 0] for score in (ready.evaluate, ready.confirm))
    print(f"cheap against boosting, {len(genomes)} plans: Spearman {spearmanr(cheap, real)[0]:.2f}")


def main() -> None:
    data = data_parser(__doc__).parse_args().data
    optima(adult(data))
    hit_rates(adult(data))
    wide_table(creditcard(data))
    cheap_against_real(adult(data))


if __name__ == "__main__":
    main()
