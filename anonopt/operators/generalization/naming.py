"""Which columns' labels are held to the rule that they name no rare value, and its claim."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from anonopt.hierarchy.labels import ends_of
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.holders import Holders
from anonopt.operators.generalization.labelling import label_groups
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.cells import set_members
from anonopt.privacy.claims import SafeLabels


def with_holders(problem: Problem, recoding: str) -> Problem:
    """A column needs none if its values are public, if its labels are not published, or if they are
    tight: drawn round each class of a local recoding."""
    shown = [column for column in problem.columns if column.name not in problem.averages]
    tight = tuple(c.name for c in shown if recoding == "local" and c.kind != "tree")
    private = {c.name for c in shown if c.hierarchy is None or c.hierarchy.built} - set(tight)
    person = problem.frame[problem.person] if problem.person else None
    columns = (
        replace(c, holders=Holders(c.everyone or c.feature, person, problem.requirement.naming_k))
        if c.name in private
        else c
        for c in problem.columns
    )
    return replace(problem, columns=tuple(columns), tight=tight)


def labels_claim(problem: Problem, public: Mapping[str, Collection[str]]) -> SafeLabels:
    """`public` holds the labels that were fixed before the table was read."""
    return SafeLabels(
        [name for name in problem.qi if name not in (*problem.averages, *problem.tight)],
        problem.requirement.naming_k,
        problem.hierarchies,
        problem.person,
        public,
        among="population" if problem.requirement.counts_population else None,
    )


def made_safe(column: Column, texts: list[str], trusted: Collection[str], k: int) -> list[str]:
    """Each value's label, but drawn anew where it names a value that k people do not hold."""
    holders, values = column.holders, column.feature.values
    if holders is None or k == 1 or (column.hierarchy and column.hierarchy.origin == "declared"):
        return texts
    nameable = {"*", *np.array(values, dtype=object)[~holders.rare(k)]}

    def is_safe(label: str) -> bool:
        members = set_members(label)
        if label in nameable or members is None:
            return label in nameable or not ends_of(label) or is_round(label)
        return all(member in nameable or is_round(member) for member in members)

    def is_round(interval: str) -> bool:
        ends = ends_of(interval)
        return bool(ends and holders.allow(*ends, k))

    labels, label_of = np.unique(np.array(texts, dtype=object), return_inverse=True)
    is_unsafe = np.array([label not in trusted and not is_safe(label) for label in labels])
    codes = column.feature.codes
    if not (rows := is_unsafe[label_of][codes]).any():
        return texts
    anew = label_groups(column, label_of[codes].astype(np.int32), rows, k)
    safe = np.array(texts, dtype=object)
    safe[codes[rows]] = np.array(anew.texts, dtype=object)[anew.codes]
    return safe.tolist()
