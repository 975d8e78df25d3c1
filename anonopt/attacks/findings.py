"""What the attacks found, as data and as lines of text."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from anonopt.attacks.membership import Membership
from anonopt.attacks.rates import Contrast, Rate
from anonopt.attacks.records import Finding
from anonopt.tables.columns import a_few

FORMAT_VERSION = 1
NOT_A_PROOF = "These are measurements, not proofs: a better attacker may find more."
_WIDE_ONLY = "Rows with no wide label show their record as it is, and do not count as deduced."
_NOT_TRUE = (
    "Its cells are not true of the members, as with synthetic rows, means or noise. If values were "
    "only merged or recoded, the figures are too low: say how, with --hierarchies. "
    "So they are if numbers or dates were shifted or rescaled: undo that first."
)


@dataclass(frozen=True, repr=False)
class Attacks:
    """Each attack on members beside the same attack on others. None means that it does not apply.

    kind:            generalized, synthetic (also for means and noise), projected or joint
    membership:      by an attacker who has the release and one person's known columns
    register:        by one who also has those columns of everybody
    linkage:         exactly one row fits a person's known and kept columns
    vector_linkage:  the row whose vector best fits a person's known columns is their own
    rare_inference:  among those who hold a rare value, the release points to that value
    informed:        the membership AUC of one who also knows the unchanged columns `also_known`
    singling_out_of_all:  among all the members, where `singling_out` takes as many as the others
    """

    kind: str
    known: tuple[str, ...]
    members: int
    others: int
    membership: Membership
    register: Membership | None = None
    deduction: Finding | None = None
    proof: Finding | None = None
    singling_out: Contrast | None = None
    linkage: Contrast | None = None
    vector_linkage: Contrast | None = None
    inference: Mapping[str, Contrast] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    rare_inference: Mapping[str, Contrast] = field(default_factory=dict)
    singling_out_of_all: Rate | None = None
    informed: Rate | None = None
    also_known: tuple[str, ...] = ()

    @property
    def membership_auc(self) -> float:
        return self.membership.auc.value

    @property
    def records_deduced(self) -> int | None:
        return self.deduction.count if self.deduction else None

    @property
    def members_proven(self) -> int | None:
        return self.proof.count if self.proof else None

    def with_membership(self, auc: Rate, true_positives: Rate) -> Attacks:
        """With better estimates of these. Whoever knows more does at least as well."""
        found = replace(self.membership, auc=auc, true_positives=true_positives)
        register = self.register and max(self.register, found, key=lambda own: own.auc.value)
        informed = self.informed and max(self.informed, auc, key=lambda own: own.value)
        return replace(self, membership=found, register=register, informed=informed)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "known": list(self.known),
            "members": self.members,
            "others": self.others,
            **_rate("membership_auc", self.membership.auc),
            **_rate("true_positives_at_1_percent", self.membership.true_positives),
            "membership_attackers": dict(self.membership.by_attacker),
            **_rate("register_auc", self.register.auc if self.register else None),
            **_rate("informed_auc", self.informed),
            "also_known": list(self.also_known),
            "records_deduced": self.records_deduced,
            "deduction": _contrast(self.deduction.rates if self.deduction else None),
            "members_proven": self.members_proven,
            "proof": _contrast(self.proof.rates if self.proof else None),
            "singling_out": _contrast(self.singling_out),
            **_rate("singling_out_of_all", self.singling_out_of_all),
            "linkage": _contrast(self.linkage),
            "vector_linkage": _contrast(self.vector_linkage),
            "inference": {name: _contrast(own) for name, own in self.inference.items()},
            "rare_inference": {name: _contrast(own) for name, own in self.rare_inference.items()},
            "warnings": list(self.warnings),
        }

    def lines(self) -> dict[str, str]:
        """Each finding in words, by its name."""
        found = self.membership
        lines = {
            "Membership AUC (0.5 is chance)": _with_interval(found.auc, ".3f"),
            "Members found at 1% false alarms": _with_interval(found.true_positives, ".1%"),
        }
        if self.informed:
            also = f"Membership AUC, knowing also {a_few(self.also_known)}"
            lines[also] = _with_interval(self.informed, ".3f")
        if self.register:
            lines["Membership AUC with a register"] = _with_interval(self.register.auc, ".3f")
        if self.deduction and self.proof:
            lines["Records deduced"] = f"{self.deduction.count:,}"
            lines["Members proven with a register"] = f"{self.proof.count:,}"
        singling = "Descriptions that single out one"
        if self.singling_out_of_all and self.members > self.others:
            of_all = _with_interval(self.singling_out_of_all, ".1%")
            lines[f"{singling} of all {self.members:,} members"] = of_all
        contrasts = {
            f"{singling} of {min(self.members, self.others):,} people": self.singling_out,
            "People whom exactly one row fits": self.linkage,
            "Own row found by its vector": self.vector_linkage,
        }
        for name, guessed in self.inference.items():
            contrasts[f"{name} inferred"] = guessed
            contrasts[f"{name} suspected, if it is rare"] = self.rare_inference.get(name)
        for name, own in contrasts.items():
            if own:
                lines[name] = (
                    f"members {own.members.value:.1%}, others {own.others.value:.1%}; "
                    f"difference {_with_interval(own.harm, '+.1%')}"
                )
        return lines

    def __repr__(self) -> str:
        lines = self.lines()
        width = max(map(len, lines)) + 2
        kind = "synthetic or perturbed" if self.kind == "synthetic" else self.kind
        text = [
            f"A {kind} table; {self.members:,} members and {self.others:,} others.",
            f"The attacker knows a person's {', '.join(self.known)}. Intervals are 95%.",
            "",
            *(f"  {name:<{width}}{figure}" for name, figure in lines.items()),
            "",
            NOT_A_PROOF,
            *([_WIDE_ONLY] if self.deduction else []),
            *([_NOT_TRUE] if self.kind == "synthetic" else []),
        ]
        return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in text)


def _with_interval(rate: Rate, style: str) -> str:
    return f"{rate.value:{style}} ({rate.low:{style}} to {rate.high:{style}})"


def _rate(name: str, rate: Rate | None) -> dict[str, Any]:
    if rate is None:
        return {name: None, f"{name}_interval": None}
    return {name: rate.value, f"{name}_interval": [rate.low, rate.high]}


def _contrast(own: Contrast | None) -> dict[str, Any] | None:
    if own is None:
        return None
    return _rate("members", own.members) | _rate("others", own.others) | _rate("harm", own.harm)
