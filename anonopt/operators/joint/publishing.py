"""A generalized table with projected columns beside it, and what the two guarantees come to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from anonopt.attacks.attackers import REPORTING
from anonopt.engine.operator import Plan
from anonopt.errors import InputError, RequirementError
from anonopt.hierarchy import Hierarchy
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.operators.joint.leak import only_kept
from anonopt.operators.joint.linkage import added_linkage
from anonopt.operators.joint.operator import JointSearch
from anonopt.operators.projection import claims, publishing
from anonopt.operators.projection.accuracy import model_score
from anonopt.operators.projection.apply import new_record_warnings, sanitize_new
from anonopt.operators.projection.leak import share
from anonopt.operators.projection.plan import ProjectionPlan
from anonopt.operators.projection.records import Records
from anonopt.operators.projection.sanitizing import Sanitized, read_vectors, sanitize
from anonopt.operators.projection.screen import unexplained
from anonopt.operators.projection.split import agent_codes
from anonopt.privacy.claims import Written
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.verifier import rejected
from anonopt.release import gate
from anonopt.release.release import Figure, Release
from anonopt.search.space import Genomes
from anonopt.tables import find_columns, sort_rows
from anonopt.tables.dataset import Dataset
from anonopt.tables.vectors import Flags, Floats, Rows

# Every attacker runs twice here, with the vectors and without.
_EFFORT = replace(REPORTING, rows=50_000, layers=(96,), epochs=10, trees=3, rounds=60)


class Joint(JointSearch):
    def release(self, plan: Plan) -> Release:
        table = self.split(plan.genome)["generalization"]
        return publish(self, np.hstack([table, self._settle(plan.genome)[0]]))


def publish(joint: Joint, genome: Genomes) -> Release:
    (table, vectors), own = joint.split(genome).values(), joint.vectors
    records, plan = own.records, ProjectionPlan.of(own.records, own.designer, vectors)
    sanitized, (groups, kept) = (
        sanitize(plan, records.features, records.floors.values),
        joint.groups(table),
    )
    publishing.check_floors(plan, records.floors, sanitized.sent, records.split.test)
    batches = only_kept(own.trial.for_reporting(plan.mechanism, sanitized.sent), kept)
    findings = joint.leak.attack(batches, groups, kept, _EFFORT)
    plan = publishing.with_evidence(plan, findings, batches, records)
    linkage = added_linkage(
        joint.problem, joint.known, groups, kept, records, plan.mechanism, sanitized.sent.vectors
    )
    if linkage > plan.max_leak:
        raise RequirementError(
            f"Nothing is released: the vectors lead {linkage:.1%} more people's quasi-identifiers "
            f"to their own row than chance would, past the limit of {plan.max_leak:g}. Project no "
            "column that the quasi-identifiers determine, lower --min-cosine, or raise k."
        )
    read_back = _read_back(records, sanitized.sent.vectors)
    measures = {
        **publishing.shape_measures(plan),
        **publishing.cosine_measures(batches[2].sent, records.floors),
        **findings.to_json(),
        "added_linkage": linkage,
        "read_back": read_back,
    }
    leak, column, _ = findings.worst
    figures = [
        publishing.cosine_figure(measures, "Mean cosine of the projected columns"),
        Figure(f"Leak that they add (the most, about {column})", f"{leak:.3f}"),
        Figure("Rows that they link to their owner, beyond chance", f"{linkage:.1%}"),
        *(
            Figure(f"{name} reads back (linear R²)", f"{own:.2f}")
            for name, own in read_back.items()
        ),
    ]
    if records.classes:
        after, before = _scores(joint, sanitized, groups, kept)
        key, label = "r2", "R² of labels and vectors (linear)"
        if records.amounts is None:
            key, guess = "balanced_accuracy", f"majority guess {records.chance:.3f}"
            label = f"Balanced accuracy of labels and vectors (logistic; {guess})"
        measures |= {key: after, f"raw_{key}": before}
        figures.append(Figure(label, f"{after:.3f}", f"{before:.3f}"))
    both = _beside(
        joint.generalization.release(Plan(table)), replace(sanitized, plan=plan), measures
    )
    warnings = (*both.warnings, *publishing.weak_evidence(plan))
    return replace(both, figures=(*both.figures, *figures), warnings=warnings)


def _read_back(records: Records, vectors: Floats) -> dict[str, float]:
    """The share of each projected column's variance that a regression on the vectors finds."""
    left, total = (
        np.bincount(records.encoder.owners, own)
        for own in (unexplained(vectors, records.features), records.features.var(axis=0, ddof=1))
    )
    return dict(zip(records.encoder.names, share(total - left, total).tolist(), strict=True))


def apply_beside(generalized: Release, projection: Any, frame: pd.DataFrame) -> Release:
    """Give new rows, which have their labels, the saved projection. The leak is not checked."""
    saved = ProjectionPlan.read(projection)
    if saved.mode != "mean" or saved.differential:
        raise InputError("The plan is damaged: its projection is not that of a joint run.")
    refuse_linked_rows(frame, StoredPlan.read(generalized.plan).pseudonyms)
    sanitized, floors = sanitize_new(saved, frame)
    measures = publishing.shape_measures(saved) | publishing.cosine_measures(sanitized.sent, floors)
    both = _beside(generalized, sanitized, measures, applied=True)
    figure = publishing.cosine_figure(measures, "Mean cosine of the projected columns")
    warnings = (*both.warnings, *new_record_warnings(sanitized))
    return replace(both, figures=(*both.figures, figure), warnings=warnings)


def refuse_linked_rows(frame: pd.DataFrame, ids: Sequence[str]) -> None:
    """`ids` are the published columns that name a person."""
    for name in find_columns(ids, frame):
        if np.bincount(agent_codes(frame, name)).max() > 1:
            raise InputError(
                f"The column {name!r} would show which rows belong together. Their vectors could "
                "then be averaged, which gives back more than the leak measures. Drop that column, "
                "or keep one row for each of its values."
            )


def _beside(
    generalized: Release, sanitized: Sanitized, measures: dict[str, Any], *, applied: bool = False
) -> Release:
    assert generalized.table is not None
    plan, table = sanitized.plan, generalized.table.join(sanitized.table)
    claim = LabelsAndVectors(generalized, sanitized, applied)
    return replace(
        generalized,
        guarantee=claim.guarantee(),
        claims=[claim],
        table=table,
        transform=partial(_transform, generalized, plan),
        columns={**generalized.columns, **claims.describe_columns(plan, with_target=False)},
        plan={
            "operator": "joint",
            "generalization": generalized.plan,
            "projection": plan.model_dump(),
        },
        measures={**generalized.measures, "projection": measures},
    )


def _transform(generalized: Release, plan: ProjectionPlan, rows: pd.DataFrame) -> pd.DataFrame:
    assert generalized.transform is not None
    return generalized.transform(rows).join(plan.transform(rows)[plan.names])


@dataclass(frozen=True)
class LabelsAndVectors:
    """The labels meet the claims of `generalized`, and the vectors are those that were measured."""

    generalized: Release
    sanitized: Sanitized
    applied: bool

    @property
    def qi(self) -> tuple[str, ...]:
        return self.generalized.quasi_identifiers

    @property
    def hierarchies(self) -> dict[str, Hierarchy]:
        return self.generalized.hierarchies

    def guarantee(self) -> Guarantee:
        return _guarantee(self.generalized.guarantee, self.sanitized.plan, self.applied)

    def check(self, written: Written, data: Dataset) -> None:
        """The vectors come last, so the other columns are still sorted as their claims expect."""
        names, labelled = self.sanitized.plan.names, self.generalized.table
        assert labelled is not None
        table = labelled.join(self.sanitized.table)
        if list(written.table) != list(table):
            raise rejected("the file does not have the release's columns")
        gate.check(self.generalized, written.table.drop(columns=names), data)
        if not np.allclose(read_vectors(written.table[names]), sort_rows(table)[names], 1e-12, 0):
            raise rejected("the file's vectors are not the ones that were measured")
        self.sanitized.verify_vectors()


def _guarantee(syntactic: Guarantee, plan: ProjectionPlan, applied: bool) -> Guarantee:
    assert plan.evidence is not None
    leak, projected = claims.rounded_up(plan.evidence.leak), ", ".join(plan.encoder.names)
    when = "When this plan was made, the" if applied else "The"
    added = (
        f"{when} vectors of {projected} removed at most {leak:.1%} of any tried attacker's "
        f"remaining error about a quasi-identifier (the limit is {plan.max_leak:.1%})."
    )
    attackers = claims.attack_summary(plan.evidence, "that played no part in tuning the projection")
    empirical = Guarantee(
        kind="empirical",
        statement=f"Empirical protection. {added} {attackers}",
        parameters={"max_leak": plan.max_leak, "leak": leak, "attackers": plan.evidence.attackers},
        covers=tuple(plan.names),
        assumptions=(
            "An attacker sees every published column of a row, and knows nothing else about it.",
            "An attacker cannot tell which rows are one person's, and so cannot pool them.",
            claims.SENT_ONCE,
        ),
        limits=(
            *[claims.NOT_MEASURED_HERE] * applied,
            claims.NOT_A_PROOF,
            claims.AN_AVERAGE,
            f"Only the quasi-identifiers are protected from the vectors. {projected} may be "
            "readable from them, and they may tell something of sensitive and other columns.",
        ),
    )
    return Guarantee(
        kind="composite",
        statement=f"{syntactic.statement} Empirically: {added}",
        parameters={**syntactic.parameters, **empirical.parameters},
        covers=(*syntactic.covers, *plan.names),
        not_covered=syntactic.not_covered,
        limits=(
            "The vectors are not k-anonymous: nearly every row has its own. Someone who knows a "
            f"person's {projected} may find that person's row within its class.",
            "l-diversity, t-closeness and their relatives hold for classes of the "
            "quasi-identifiers, and take no account of the vectors.",
        ),
        parts=(replace(syntactic, not_covered=(*syntactic.not_covered, *plan.names)), empirical),
    )


def _scores(
    joint: Joint, sanitized: Sanitized, groups: Mapping[str, Rows], kept: Flags
) -> tuple[float, float]:
    """A linear model's score on the release, and on the raw records."""
    records, split = joint.vectors.records, joint.vectors.records.split
    train = np.concatenate([split.fit, split.validation])[: _EFFORT.rows]
    test = split.test[: _EFFORT.scored_rows]

    def accuracy(parts: list[np.ndarray], shown: Flags) -> float:
        examples = [
            (np.hstack([part[rows] for part in parts]), records.truth[rows])
            for rows in (train[shown[train]], test[shown[test]])
        ]
        return model_score("logistic", examples[0], examples[1], joint.problem.seed)

    raw = [np.nan_to_num(records.plain_secrets), records.features]
    published = [joint.leak.labels(groups), sanitized.sent.vectors]
    return accuracy(published, kept), accuracy(raw, np.ones_like(kept))
