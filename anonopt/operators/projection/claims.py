"""The guarantee of a projected table, worded no more strongly than it is true."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from anonopt.operators.projection.plan import Differential, Evidence, ProjectionPlan
from anonopt.operators.projection.sanitizing import Sanitized
from anonopt.privacy.claims import Written
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.noise import noise_statement
from anonopt.privacy.separation import ACCEPTED_INPUT
from anonopt.tables.dataset import Dataset

NOT_A_PROOF = (
    "This is a measurement, not a proof, and not differential privacy. An attacker with more "
    "data, a better model or knowledge from elsewhere may learn more."
)
AN_AVERAGE = (
    "The leak is an average over records; some single records are read far better, and so may be "
    "a value that few records hold."
)
SENT_ONCE = "Each record is sanitized once. Several noisy copies of one record can be averaged."
NOT_MEASURED_HERE = (
    "The leak was measured when the plan was made, on other records. It carries over only as far "
    "as these records are like those."
)
NO_NOISE = (
    "The vectors are exact, with no noise. Recorded values are rounded, so someone who knows the "
    "matrix may solve a vector for them; none of the attackers tried that."
)
_FAMILIES = {
    "nrp": "Gaussian random projection",
    "brp": "orthonormal random projection",
    "pca": "principal components",
    "drop": "the public columns",
    "asup": "ASUP-style perturbation",
    "shaped": "shaped projection",
}


@dataclass(frozen=True)
class SanitizedVectors:
    """The file holds the vectors that were measured, with the noise that the plan states.

    `applied` means that the records are not those that the plan was measured on.
    """

    sanitized: Sanitized
    applied: bool = False

    def guarantee(self) -> Guarantee:
        plan = self.sanitized.plan
        target = (plan.target,) if plan.target and plan.target in self.sanitized.table else ()
        if plan.differential:
            return _differential(plan, plan.differential, target)
        assert plan.evidence is not None
        return _empirical(plan, plan.evidence, target, self.applied)

    def check(self, written: Written, data: Dataset) -> None:
        self.sanitized.verify(written.table)


def describe_columns(plan: ProjectionPlan, *, with_target: bool = True) -> dict[str, str]:
    vector = "z1" if len(plan.sigma) == 1 else f"z1..z{len(plan.sigma)}"
    steps = [_FAMILIES.get(plan.family, plan.family)]
    steps += [f"clipped to length {plan.clip:.3g}"] if plan.clip else []
    steps += [f"noise of deviation up to {max(plan.sigma):.3g}"] if max(plan.sigma) else []
    steps += ["cut to the shortest prefix that meets the floor"] * (plan.mode == "prefix")
    columns = {vector: ", ".join(steps)}
    for name in plan.encoder.names:
        done = "not used" if name in plan.masked else f"projected into {vector}"
        columns[name] = f"private, {done}" if name in plan.private else done
    if plan.target and with_target:
        columns[plan.target] = _describe_target(plan)
    return columns


def _describe_target(plan: ProjectionPlan) -> str:
    if plan.differential is None:
        kind = "class" if plan.target_borders is None else "number (90 for 90+ or >=90)"
        return f"target, in one spelling for each {kind} and one blank for gaps"
    share, count = plan.differential.random_share, len(plan.differential.classes)
    if plan.target_borders is None:
        return f"target, replaced by a random class with chance {share:.3g}"
    return (
        f"target, not the record's own number: one of {count} that stand for its band, or with "
        f"chance {share:.3g} for a random one, spaced so that means and regressions stay right"
    )


def attack_summary(evidence: Evidence, unused: str = "that the search never used") -> str:
    crossed, margin = "", ""
    if evidence.folds > 1:
        crossed = (
            f", and again by {evidence.folds}-fold cross-validation. The figure is the greater of "
            "the folds' mean and the first score, with what the target alone tells counted on all "
            "the rows; a single split may have shown more"
        )
    if evidence.margin is not None:
        points = 100 * rounded_up(evidence.margin)
        margin = (
            f" By chance, their true leak may be about {points:.1f} points higher "
            "(95% confidence), and more than that for a value that few records hold."
        )
    return (
        f"The attackers were {', '.join(evidence.attackers[:-1])} and {evidence.attackers[-1]}. "
        f"They knew the mechanism, learnt from {evidence.training_rows:,} records, and were scored "
        f"on {evidence.test_rows:,} {unused}{crossed}.{margin}"
    )


def rounded_up(leak: float) -> float:
    return math.ceil(leak * 1000) / 1000


def _empirical(
    plan: ProjectionPlan, evidence: Evidence, target: tuple[str, ...], applied: bool
) -> Guarantee:
    when = "When this plan was made, no" if applied else "No"
    statement = (
        f"Empirical protection. {when} attacker tried explained more than "
        f"{rounded_up(evidence.leak):.1%} of the variance of any of {', '.join(plan.private)} "
        f"(the limit is {plan.max_leak:.1%}). {attack_summary(evidence)}"
    )
    private = [column for column in plan.columns if column.name in plan.private]
    # Of three values, any group is one of them or all but one, and so has been attacked.
    if grouped := [column.name for column in private if column.width > 3]:
        statement += (
            f" The figure is for single values of {', '.join(grouped)}: which group of values a "
            "record is in may be read far better, even with certainty. To protect such a group, "
            "make it a private column of its own."
        )
    limits = [
        *[NOT_MEASURED_HERE] * applied,
        NOT_A_PROOF,
        AN_AVERAGE,
        *[NO_NOISE] * (min(plan.sigma) == 0),
        "Only the columns named private are protected. The others may be readable from the "
        "vectors, and someone who knows them may find a person's row.",
    ]
    if any(column.kind == "category" for column in private):
        limits.append("The rare values of a private category were attacked together, not singly.")
    if any(column.kind == "date" for column in private):
        limits.append(
            "A private date was attacked as a number of days, and by any weekday or month that the "
            "columns plainly show. Another part of it, such as its hour, may be readable."
        )
    if plan.mode == "gate":
        limits.append(
            "Records under their cosine floor are withheld; an absence may tell something."
        )
    return Guarantee(
        kind="empirical",
        statement=statement,
        parameters={
            "max_leak": plan.max_leak,
            "leak": rounded_up(evidence.leak),
            "attackers": evidence.attackers,
            "private": plan.private,
            "min_cosine": plan.min_cosine,
            "floor_mode": plan.mode,
        },
        covers=tuple(plan.names),
        not_covered=target,
        assumptions=(
            "An attacker sees a record's vector and its target, and knows nothing else about it.",
            "An attacker cannot tell which records are one agent's, and so cannot pool them.",
            SENT_ONCE,
        ),
        limits=tuple(limits),
    )


def _differential(plan: ProjectionPlan, dp: Differential, target: tuple[str, ...]) -> Guarantee:
    label_epsilon = dp.epsilon * dp.label_share
    statement = (
        f"({dp.epsilon:g}, {dp.delta:g})-differentially private for each record: replacing one "
        "whole record, with its target, changes the release by no more than that."
    )
    limits = [
        "The guarantee is for one record. The records of one agent or person compose, and so do "
        "several releases of one record.",
        "The number of records is not hidden, and nor is anything about the public table.",
    ]
    if dp.epsilon > 10:
        limits.append(f"An epsilon of {dp.epsilon:g} is large, and promises little.")
    return Guarantee(
        kind="differential",
        statement=statement,
        parameters={
            "epsilon": dp.epsilon,
            "delta": dp.delta,
            "epsilon_vector": dp.epsilon - label_epsilon,
            "epsilon_target": label_epsilon,
            "clip": plan.clip,
            "sensitivity": 2 * (plan.clip or np.inf),
            "sigma": max(plan.sigma),
            "target_random_share": dp.random_share,
            "unit": "record",
        },
        covers=(*plan.names, *target),
        assumptions=(
            "The coding, the matrix, the clip and the target's classes were fitted on a public "
            "table alone. That table and the job's settings owe nothing to the protected records.",
            "The noise stays secret; the matrix need not.",
            ACCEPTED_INPUT,
            noise_statement(),
        ),
        limits=tuple(limits),
    )
