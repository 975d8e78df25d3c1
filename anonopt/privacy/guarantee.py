"""What a release promises, as a value. Every summary and datasheet prints this and no more."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

STATED = "Stated by the operator, and not verified"
SECRETS_MAY_FOLLOW = (
    "If a sensitive column can be worked out from the quasi-identifiers, or tells one of them, "
    "neither k nor the models hold."
)


@dataclass(frozen=True)
class Guarantee:
    """A privacy claim with its limits. It is published, so it must hold no private value.

    kind:         syntactic (k, l, t), differential (ε, δ), empirical (attackers were tried),
                  composite (see `parts`) or none
    statement:    the claim in plain words
    parameters:   the claim in figures, such as `k` or `epsilon`
    covers:       the published columns (or results) that the claim is about
    not_covered:  the published columns that it is not about
    assumptions:  what must hold for the claim to be true, a sentence each
    limits:       what a reader might think is promised and is not, a sentence each
    verified:     set by the gate: True if it checked the claim, False if it is the operator's word
    """

    kind: Literal["syntactic", "differential", "empirical", "composite", "none"]
    statement: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    covers: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    parts: tuple[Guarantee, ...] = ()
    verified: bool | None = None

    def __str__(self) -> str:
        return f"{STATED}: {self.statement}" if self.verified is False else self.statement

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


NO_GUARANTEE = Guarantee("none", "Nothing is promised.")
