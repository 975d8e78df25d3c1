"""What `max_risk` limits: figures of `measures.risk`, read so that no model's gap helps a release.

A search goes wherever a model is wrong. sdcMicro's looks at one class alone, and so takes a row
with an exact income and a large weight for safe. And a fit that fails gives no figure at all. So
a unique row counts by the worse of the models, and as certainly matched if either has no fit.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from anonopt.privacy.models import TOLERANCE
from anonopt.privacy.surveys.individual import household_risk, individual_risk
from anonopt.privacy.surveys.sample import Sample
from anonopt.tables.distinct import number_rows

#: These limit every row. The others limit a sum over the rows.
OF_EACH_ROW = ("individual_risk", "household_risk")
#: These are 0 where no row is unique.
OF_UNIQUE_ROWS = ("population_uniques", "expected_matches")
CAVEAT = (
    "The limits on risk are estimates, by models that may be wrong for this population. They "
    "suppose an attacker who does not know who took part."
)
_WORDS = {
    "individual_risk": "each row's chance of being re-identified",
    "household_risk": "each household's chance of having a member re-identified",
    "expected_reidentifications": "the expected number of re-identifications",
    "household_reidentifications": "the expected number of re-identifications through households",
    "population_uniques": "the number of rows that are unique in the population",
    "expected_matches": "the expected number of correct matches among unique rows",
}


def row_risks(keys: Sequence[np.ndarray], sample: Sample) -> dict[str, np.ndarray]:
    """Under each limit's name, what every row adds. `keys` has each quasi-identifier's codes."""
    classes = number_rows(keys, len(keys[0]))
    alone, matched = _of_unique_rows(keys, classes, sample.weights)
    risks = np.maximum(individual_risk(classes, sample.weights), matched)
    found = of_individuals(risks, sample.households)
    return found | {"population_uniques": alone, "expected_matches": matched}


def of_individuals(risks: np.ndarray, households: np.ndarray | None) -> dict[str, np.ndarray]:
    """The part of `row_risks` that follows from each row's individual risk."""
    found = {"individual_risk": risks, "expected_reidentifications": risks}
    if households is not None:
        together = household_risk(risks, households)
        found |= {"household_risk": together, "household_reidentifications": together}
    return found


def figure(name: str, of_rows: np.ndarray) -> float:
    return float(of_rows.max() if name in OF_EACH_ROW else of_rows.sum())


def verdicts(
    limits: Mapping[str, float], table: pd.DataFrame, sample: Sample
) -> Iterator[tuple[str, bool, str]]:
    """Each limit, whether it holds, and its figure. `table` has just the quasi-identifiers."""
    risks = row_risks([pd.factorize(table[name])[0] for name in table], sample)
    for name, limit in limits.items():
        found = figure(name, risks[name])
        yield f"{name} at most {limit:g}", found <= limit + TOLERANCE, f"{found:.6g}"


def statement(limits: Mapping[str, float]) -> str:
    parts = (f"{_WORDS[name]} is at most {limit:g}" for name, limit in limits.items())
    found = f"As estimated for an attacker who does not know who took part, {'; '.join(parts)}."
    if limits.keys() & {"household_risk", "household_reidentifications"}:
        found += (
            " That takes a household's members as matched one at a time. It does not limit the "
            "chance of matching them all at once, which may be far greater."
        )
    return found


def _of_unique_rows(
    keys: Sequence[np.ndarray], classes: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's chances of being unique in the population, and unique here and matched."""
    sizes = np.bincount(classes)
    is_unique = sizes[classes] == 1
    alone, matched = is_unique.astype(float), is_unique.astype(float)
    if weights is None or not is_unique.any() or round(weights.sum()) == len(weights):
        return alone, matched
    # Here, because most runs need not wait for scipy.
    from anonopt.privacy.surveys.uniques import log_linear_chances, pitman

    tree = log_linear_chances(keys, weights, is_unique)
    if tree is None or (by_sizes := pitman(sizes, weights.sum())) is None:
        return alone, matched
    # Pitman's model does not say which rows, so what it finds beyond the tree is spread over all.
    more = max(by_sizes["population_uniques"] - tree[0].sum(), 0.0)
    alone[is_unique] = tree[0] + more * (1 - tree[0]) / ((1 - tree[0]).sum() or 1.0)
    matched[is_unique] = np.maximum(tree[1], alone[is_unique])
    return alone, matched
