"""What "useful" means: one of five measures, or a weighted mix of them."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping, Sequence

from anonopt.errors import InputError

#: Each is turned into a cost from 0 (the raw table) to 1 (nothing left) before it is weighted.
MEASURES = ("loss", "discernibility", "classification", "accuracy", "cosine")
NEED_TARGET = ("classification", "accuracy")


def parse_objective(
    spelling: str | Mapping[str, float], measures: Sequence[str] = MEASURES
) -> dict[str, float]:
    """Weights that sum to 1, from `loss`, `accuracy:2,cosine:1` or a mapping."""
    if isinstance(spelling, str):
        terms = [term.replace("=", ":").partition(":") for term in spelling.split(",")]
        pairs = [(name, weight if colon else "1") for name, colon, weight in terms]
    else:
        pairs = [(name, str(weight)) for name, weight in spelling.items()]
    weights: dict[str, float] = {}
    for name, weight in pairs:
        measure = _measure(name, measures)
        weights[measure] = weights.get(measure, 0.0) + _weight(measure, weight)
    total = sum(weights.values())
    if not 0 < total < math.inf:
        raise InputError("The objective needs a measure with a weight above 0.")
    return {measure: weight / total for measure, weight in weights.items() if weight}


def _measure(spelling: str, measures: Sequence[str]) -> str:
    name = spelling.strip().lower()
    if name not in measures:
        nearest = difflib.get_close_matches(name, measures, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Use {', '.join(measures)}."
        raise InputError(f"There is no objective {spelling!r}. {hint}")
    return name


def _weight(measure: str, text: str) -> float:
    try:
        if float(text) >= 0:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"The weight of {measure} must be a number of 0 or more, not {text!r}.")
