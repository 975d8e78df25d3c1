"""A sample's risk against sdcMicro's and the truth, and the least loss under population models.

python benchmarks/survey_risk.py testdata.csv testdata_risk.csv adult.csv adult/hierarchies
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import anonopt
from anonopt.privacy.counts import class_ids
from anonopt.privacy.surveys.individual import household_risk, individual_risk

KEYS = ["urbrur", "roof", "walls", "water", "electcon", "relat", "sex"]
LIMITS = {
    "individual_risk": 0.1,
    "expected_reidentifications": 50,
    "population_uniques": 30,
    "expected_matches": 30,
}


def against_sdcmicro(table: pd.DataFrame, theirs: pd.DataFrame) -> None:
    risks = individual_risk(class_ids(table, KEYS), table["household_weights"].to_numpy())
    ours = {"risk": risks, "hier_risk": household_risk(risks, pd.factorize(table["ori_hid"])[0])}
    for name, own in ours.items():
        error = np.abs(own / theirs[name] - 1).max()
        print(f"{name}: total {own.sum():.6f}, greatest relative difference {error:.1e}")


def against_the_truth(population: pd.DataFrame) -> None:
    qi = [name for name in population if name != "salary-class"]
    classes, errors = class_ids(population, qi), []
    for seed in range(10):
        sample = population.sample(frac=0.1, random_state=seed)
        sizes = np.bincount(classes)[classes[sample.index]][~sample.duplicated(qi, keep=False)]
        found = anonopt.audit(sample, qi=qi, population_size=len(population)).sample
        uniques = {"reported": found} | found["estimates"]
        errors.append(
            {name: own["population_uniques"] / (sizes == 1).sum() for name, own in uniques.items()}
            | {"matches": found["expected_matches"] / (1 / sizes).sum()}
        )
    table = pd.DataFrame(errors) - 1
    summary = {"mean": table.mean(), "absolute": table.abs().mean(), "worst": table.abs().max()}
    print(pd.DataFrame(summary).map("{:.1%}".format))


def population_models(population: pd.DataFrame, hierarchies: Path) -> None:
    qi = [name for name in population if name != "salary-class"]
    searches = [{"recoding": "levels", "search": "exact"}, {"evaluations": 4000}]
    common = {"population": population, "hierarchies": hierarchies, "jobs": 1}
    for model in {"k_map": 5}, {"delta_presence": "0,0.2"}, {"delta_presence": "0,0.5"}, {"k": 5}:
        found = [
            anonopt.anonymize(population[:3000], qi, max_suppression=share, **common | model | own)
            for share in (0, 0.05)
            for own in searches
        ]
        print(model, *(f"{result.measures['loss']:.4f}" for result in found))


def risk_limits(population: pd.DataFrame, hierarchies: Path) -> None:
    qi = [name for name in population if name != "salary-class"]
    sample, common = population.sample(3000, random_state=0), {"hierarchies": hierarchies}
    options = {"population_size": len(population), "evaluations": 3000, "jobs": 1}
    for name, limit in LIMITS.items():
        result = anonopt.anonymize(sample, qi, 1, max_risk={name: limit}, **common | options)
        true = anonopt.audit(result.table, qi=qi, population=population, **common).sample
        true["individual_risk"] = 1 / true["k_map"]
        figures = result.measures["loss"], result.measures["risk"][name], true[name]
        print(f"{name}={limit}: loss, estimate, truth", *(f"{own:.4g}" for own in figures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("testdata", "risks", "adult", "hierarchies"):
        parser.add_argument(argument, type=Path)
    paths = parser.parse_args()
    against_sdcmicro(pd.read_csv(paths.testdata), pd.read_csv(paths.risks))
    adult = pd.read_csv(paths.adult, sep=None, engine="python")
    against_the_truth(adult)
    population_models(adult, paths.hierarchies)
    risk_limits(adult, paths.hierarchies)
