"""A sample's risk in figures, under the keys of `audit --json` and of `measures.risk`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from anonopt.privacy.risk import linked_risk
from anonopt.privacy.surveys.individual import individual_risk
from anonopt.privacy.surveys.limits import figure, of_individuals
from anonopt.privacy.surveys.sample import Sample
from anonopt.tables.distinct import number_rows

_LABELS = {
    "population_size": "people in the population",
    "individual_risk": "greatest individual risk",
    "household_risk": "greatest household risk, member by member",
    "expected_reidentifications": "expected re-identifications",
    "household_reidentifications": "re-identifications through single members",
    "unique_households": "households unique as a whole",
    "population_uniques": "rows unique in the population too",
    "expected_matches": "correct matches among unique rows",
    "k_map": "fewest people who fit a class",
    "least_presence": "least chance of being in the table",
    "greatest_presence": "greatest chance of being in the table",
}


def sample_risk(table: pd.DataFrame, qi: Sequence[str], sample: Sample) -> dict[str, Any]:
    """A key is absent if the sample lacks what it needs, and None if no model could be fitted."""
    keys = [pd.factorize(table[name])[0] for name in qi]
    classes = number_rows(keys, len(table))
    risks = of_individuals(individual_risk(classes, sample.weights), sample.households)
    found: dict[str, Any] = {name: figure(name, own) for name, own in risks.items()}
    if sample.households is not None:
        linked = linked_risk(sample.households, classes, np.ones(len(table)), 2)
        found |= {
            "households": linked["people"],
            "unique_households": linked["unique"],
        }
    if sample.weights is not None:
        found["population_size"] = round(sample.weights.sum())
        found |= _in_population(keys, classes, sample.weights)
    return found


def risk_lines(risk: Mapping[str, Any]) -> dict[str, str]:
    """The figures for a person to read, by their labels."""
    return {label: _spelt(risk[key]) for key, label in _LABELS.items() if key in risk}


def household_alarms(risk: Mapping[str, Any]) -> list[str]:
    if not (unique := risk.get("unique_households")):
        return []
    return [
        f"{unique:,} of {risk['households']:,} households are unique by their members together. "
        "k does not hold for households."
    ]


def _spelt(figure: float | None) -> str:
    if figure is None:
        return "unavailable"
    if isinstance(figure, int):
        return f"{figure:,}"
    return f"{figure:,.1f}" if figure >= 1 else f"{figure:.2g}"


def _in_population(
    keys: Sequence[np.ndarray], classes: np.ndarray, weights: np.ndarray
) -> dict[str, Any]:
    sizes = np.bincount(classes)
    is_unique = sizes[classes] == 1
    if not is_unique.any() or round(weights.sum()) == len(weights):
        counted = float(is_unique.sum())
        return {"population_uniques": counted, "expected_matches": counted, "estimates": {}}
    # Here, because most runs need not wait for scipy.
    from anonopt.privacy.surveys.uniques import log_linear, pitman

    tree = log_linear(keys, weights, is_unique)
    estimates = {"pitman": pitman(sizes, weights.sum()), "log_linear": tree}
    uniques = [own["population_uniques"] for own in estimates.values() if own]
    return {
        "population_uniques": max(uniques, default=None),
        # Whoever is unique in the population is matched for certain.
        "expected_matches": tree and max(tree["expected_matches"], *uniques),
        "estimates": estimates,
    }
