"""What the user asks of a projection, apart from the columns' roles."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from anonopt.errors import InputError
from anonopt.operators.projection.floors import Mode
from anonopt.privacy.gaussian import gaussian_sigma
from anonopt.utility.objective import parse_objective

FAMILIES = ("shaped", "nrp", "brp", "pca", "asup", "drop")
#: Without the one whose own noise follows private features, which DP and joint plans do not use.
PLAIN_NOISE_FAMILIES = tuple(family for family in FAMILIES if family != "asup")
MAX_LEAK, MIN_COSINE = 0.1, 0.6


@dataclass(frozen=True)
class PrivacyBudget:
    """One (ε, δ), of which the published label takes a share of ε and the vector all the rest."""

    epsilon: float
    delta: float

    def sigma(self, clip: float, label_share: float) -> float:
        """Replacing a record moves its clipped vector by at most twice the clip."""
        return gaussian_sigma(self.epsilon * (1 - label_share), self.delta, 2 * clip)

    def random_share(self, classes: int, label_share: float) -> float:
        """How often randomized response must answer with a uniformly random class."""
        # Past e^30 the share would be too small for 53 random bits to honour.
        return classes / (math.expm1(min(self.epsilon * label_share, 30.0)) + classes)


@dataclass(frozen=True)
class Limits:
    """`weights` mixes accuracy, cosine and paper (one minus the cosine) into the objective."""

    max_leak: float = MAX_LEAK
    min_cosine: float = MIN_COSINE
    mode: Mode = "mean"
    families: tuple[str, ...] = FAMILIES
    fixed: Mapping[str, Any] = field(default_factory=dict)
    cell: float | None = None
    budget: PrivacyBudget | None = None
    weights: Mapping[str, float] = field(default_factory=lambda: {"accuracy": 10, "cosine": 1})
    classifier: Any = "logistic"
    max_membership: float | None = None


def objective_weights(spelling: str | Mapping[str, float]) -> dict[str, float]:
    """`paper` is the paper's own aim, the least cosine that the floor allows, and stands alone."""
    if isinstance(spelling, str) and spelling.strip().lower() == "paper":
        return {"paper": 1.0}
    weights = parse_objective(spelling)
    if others := weights.keys() - {"accuracy", "cosine"}:
        raise InputError(
            f"A projection has no objective {min(others)!r}. Use accuracy, cosine, a mix of the "
            "two, or paper."
        )
    return weights
