"""Two ways to keep within `max_risk`: suppress the riskiest classes, or ask for a greater k."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import numpy as np

from anonopt.errors import RequirementError
from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.operators.generalization.surveys.design import Survey
from anonopt.privacy.surveys.individual import risk_in_class
from anonopt.privacy.surveys.limits import (
    OF_EACH_ROW,
    OF_UNIQUE_ROWS,
    figure,
    of_individuals,
    row_risks,
)
from anonopt.privacy.surveys.sample import Sample
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.utility.features import Floats, Mask


def too_risky(keys: Sequence[np.ndarray], sample: Sample, limits: Mapping[str, float]) -> Mask:
    """The rows of the riskiest classes, as few as would meet the limits if no other risk changed.

    The models are fitted on the rows that are published, so ask again of those that are left.
    """
    risks, classes = row_risks(keys, sample), number_rows(keys, len(keys[0]))
    own, barred = risks["individual_risk"], np.zeros(classes.max() + 1, dtype=bool)
    for name, limit in limits.items():
        if (excess := figure(name, risks[name]) - limit) <= 0:
            continue
        blame = risks[name]
        if name == "household_risk":
            assert sample.households is not None
            worst_first = np.argsort(-own, kind="stable")
            worst = worst_first[first_rows(number_rows([sample.households[worst_first]], len(own)))]
            barred[classes[worst[blame[worst] > limit]]] = True
        elif name in OF_EACH_ROW:
            barred[classes[blame > limit]] = True
        else:
            if name == "household_reidentifications":
                assert sample.households is not None
                blame = blame * own / np.bincount(sample.households, own)[sample.households]
                blame *= np.bincount(sample.households)[sample.households]
            sums = np.bincount(classes, blame)
            order = np.lexsort((first_rows(classes), -sums / np.bincount(classes)))
            barred[order[: np.searchsorted(np.cumsum(sums[order]), excess) + 1]] = True
    return barred[classes]


def within_max_risk(
    options: GeneralizationOptions, survey: Survey | None, rows: int
) -> tuple[GeneralizationOptions, list[str]]:
    """The options, with a greater k where the search cannot aim at the limits; and warnings."""
    if survey is None or not (limits := options.max_risk):
        return options, []
    if options.recoding not in ("levels", "cuts") or options.means or options.medians:
        if (k := _least_k(survey.sample, rows, limits, options.k)) > options.k:
            return options.model_copy(update={"k": k}), [
                f"To meet max_risk, k was raised from {options.k:,} to {k:,}. Only the recodings "
                "'cuts' and 'levels', without averages, weigh each class's own risk."
            ]
    elif options.k > 1 and (idle := [name for name in limits if name in OF_UNIQUE_ROWS]):
        return options, [
            f"At k = {options.k:,} no row is unique, so the limit on {' and '.join(idle)} changes "
            "nothing. To publish unique rows within it, give -k 1."
        ]
    return options, []


def _least_k(sample: Sample, rows: int, limits: Mapping[str, float], k: int) -> int:
    """The least k from this one on at which any classes meet the limits, however they are formed.

    At worst, each row shares its class with the lightest others. No row is unique.
    """
    weights = stood_for(sample, rows)
    lightest = np.cumsum(np.sort(weights))

    def is_enough(size: int) -> bool:
        worst = risk_in_class(np.full(rows, size), weights + lightest[size - 2])
        risks = of_individuals(worst, sample.households)
        return all(figure(name, risks[name]) <= limits[name] for name in risks.keys() & limits)

    sizes = range(max(k, 2), rows + 1)
    if (place := bisect_left(sizes, True, key=is_enough)) == len(sizes):
        raise RequirementError(
            f"No k from {k:,} to the table's {rows:,} rows is enough for max_risk; relax them."
        )
    return sizes[place]


def stood_for(sample: Sample, rows: int) -> Floats:
    """How many people each row stands for. Scaling may leave a weight a hair below 1."""
    return np.ones(rows) if sample.weights is None else np.maximum(sample.weights, 1.0)
