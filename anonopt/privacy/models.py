"""What a user can require of the classes of a generalized table.

These are definitions only. The search's kernels and the verifier each implement them on their own.

Every model of a sensitive column looks at its known values alone: a missing one adds nothing, and
a class with no known value fails. `p` below is a value's share of the known values in the whole
table, and `q` its share in one class. The whole table is the published one, which is what an
attacker and an audit see, and also the input, from which suppression may have moved it: a class
must pass against both.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, ClassVar, Literal

# Rounding that a comparison of shares or entropies forgives, so that an exact tie is a tie.
TOLERANCE = 1e-10
#: δ-presence has no k of its own, and labels must still not quote the population's rare values.
_LEAST_HOLDERS = 5
_IF_GIVEN = ("k_map", "delta_presence", "max_risk")


@dataclass(frozen=True)
class SensitiveModel:
    """A condition on the values of one sensitive column within each class."""

    name: ClassVar[str]
    column: str

    def describe(self) -> str:
        raise NotImplementedError

    def to_json(self) -> dict[str, Any]:
        return {"model": self.name, **vars(self)}


@dataclass(frozen=True)
class DistinctDiversity(SensitiveModel):
    """At least l different values."""

    name = "distinct-l-diversity"
    l: int

    def describe(self) -> str:
        return f"distinct {self.l}-diversity of {self.column}"


@dataclass(frozen=True)
class EntropyDiversity(SensitiveModel):
    """-Σ q ln q ≥ ln l.

    The search takes a tie only where the counts are equal. Others, such as (4, 1, 1, 1, 1) at
    l = 4, pass or fail an outside check by its rounding, so they are not published.
    """

    name = "entropy-l-diversity"
    l: float

    def describe(self) -> str:
        return f"entropy {self.l:g}-diversity of {self.column}"


@dataclass(frozen=True)
class RecursiveDiversity(SensitiveModel):
    """With counts r1 ≥ r2 ≥ ..., r1 < c (r_l + r_(l+1) + ...)."""

    name = "recursive-l-diversity"
    c: float
    l: int

    def describe(self) -> str:
        return f"recursive ({self.c:g}, {self.l})-diversity of {self.column}"


@dataclass(frozen=True)
class Closeness(SensitiveModel):
    """The earth mover's distance from q to p is at most t (Li, Li & Venkatasubramanian 2007).

    Two different values lie 1 apart (`equal`); |i - j| / (m - 1) apart, as the i-th and j-th of
    the whole table's m distinct numbers (`ordered`); or as far apart as the level at which their
    lines of the hierarchy meet, over its top level (`hierarchical`).
    """

    name = "t-closeness"
    t: float
    distance: Literal["equal", "ordered", "hierarchical"] = "equal"

    def describe(self) -> str:
        return f"{self.t:g}-closeness of {self.column} ({self.distance} distance)"


@dataclass(frozen=True)
class BetaLikeness(SensitiveModel):
    """(q - p) / p ≤ β for every value; if `enhanced`, also ≤ -ln p (Cao & Karras 2012)."""

    name = "beta-likeness"
    beta: float
    enhanced: bool = False

    def describe(self) -> str:
        return f"{'enhanced' if self.enhanced else 'basic'} {self.beta:g}-likeness of {self.column}"


@dataclass(frozen=True)
class DeltaDisclosure(SensitiveModel):
    """|ln(q / p)| < δ for every value of the table, so each must occur in every class."""

    name = "delta-disclosure"
    delta: float

    def describe(self) -> str:
        return f"{self.delta:g}-disclosure privacy of {self.column}"


@dataclass(frozen=True)
class AlphaAnonymity(SensitiveModel):
    """q ≤ α for every value: with k, (α,k)-anonymity."""

    name = "alpha-k-anonymity"
    alpha: float

    def describe(self) -> str:
        return f"no value of {self.column} above a share of {self.alpha:g} in any class"


@dataclass(frozen=True)
class Requirement:
    """Everything that a generalized table must meet.

    k counts rows, or distinct people where the job names a person column. Average risk is the mean,
    over the published rows, of one over that same count for the row's class.

    `k_map` is the fewest people of a population's table who may fit a class's labels.
    `delta_presence` bounds the share of them who are in the class. Whoever fits no class has a
    presence of 0, so a lower bound above that leaves no row to suppress. The suppressed rows are
    among those people, and may be no greater a share of them than the upper bound.

    `max_risk` has limits on a sample's estimated risk, by the names in `surveys/limits.py`.
    """

    k: int
    max_suppression: float = 0.05
    models: tuple[SensitiveModel, ...] = ()
    max_average_risk: float | None = None
    k_map: int | None = None
    delta_presence: tuple[float, float] | None = None
    max_risk: Mapping[str, float] = field(default_factory=dict, hash=False)

    @property
    def counts_population(self) -> bool:
        return bool(self.k_map or self.delta_presence)

    @property
    def looks_to_population(self) -> bool:
        """Whether people hide among the population too, counted or estimated."""
        return self.counts_population or bool(self.max_risk)

    @property
    def naming_k(self) -> int:
        """How many people must hold a private value before a label may name it."""
        if self.counts_population:
            return max(self.k, self.k_map or _LEAST_HOLDERS)
        # An interval that ends at one person's own value would show them, whatever its risk.
        return max(self.k, 2) if self.max_risk else self.k

    def suppressible(self, rows: int) -> int:
        """The most rows that may be left out. At least one row is always published."""
        if self.delta_presence and self.delta_presence[0] > 0:
            return 0
        # Through the decimal that was typed: in floating point, 0.29 * 100 is below 29.
        return min(math.floor(Fraction(str(self.max_suppression)) * rows), rows - 1)

    def to_json(self) -> dict[str, Any]:
        stored = {name: own for name, own in vars(self).items() if own or name not in _IF_GIVEN}
        return stored | {"models": [model.to_json() for model in self.models]}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Requirement:
        kinds = {kind.name: kind for kind in SensitiveModel.__subclasses__()}
        models = tuple(
            kinds[model["model"]](**{key: model[key] for key in model if key != "model"})
            for model in stored["models"]
        )
        return replace(cls(**stored), models=models)
