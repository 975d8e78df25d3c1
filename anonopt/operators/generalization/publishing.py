"""From a recoded table to a release: its cells, its plan, its evidence and its claims."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from anonopt.hierarchy import write_hierarchy
from anonopt.hierarchy.files import file_stem
from anonopt.hierarchy.labels import MOST_SPELT_OUT
from anonopt.operators.generalization.averages import class_averages
from anonopt.operators.generalization.cells import wording as stars
from anonopt.operators.generalization.claims import class_claim, guarantee
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.exposure import wording
from anonopt.operators.generalization.exposure.kept import interval_names
from anonopt.operators.generalization.labelling import Labels, Recoded
from anonopt.operators.generalization.measures import figures, measure
from anonopt.operators.generalization.modelling.transform import Labeller
from anonopt.operators.generalization.naming import labels_claim
from anonopt.operators.generalization.options import BY_CLASS
from anonopt.operators.generalization.plan import written_plan
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.pseudonyms import key_check, pseudonymize, read_key
from anonopt.operators.generalization.surveys.date_order import DateOrder
from anonopt.privacy.claims import KeyedPseudonyms
from anonopt.privacy.counts import ValueCounts, class_ids, tally
from anonopt.privacy.lists import shared_item_warnings
from anonopt.privacy.risk import most_exposed, percent
from anonopt.privacy.spellings import marker_warnings
from anonopt.release.release import Release
from anonopt.tables.dataset import NEARLY_UNIQUE
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import is_missing, names_nobody, plain_ids, strings

# Above this loss, the owner is told that little is left.
NEARLY_ALL_LOST = 0.8
LEAST_ROWS_TO_TELL = 20


def make_release(
    problem: Problem,
    recoded: Recoded,
    recoding: str,
    notes: Mapping[str, Mapping[str, Any]],
    planned: Mapping[str, Collection[str]] | None = None,
) -> Release:
    """`notes` is what the operator adds to each column's entry in the plan.

    `planned` holds each column's labels that an earlier run has made safe.
    """
    measures = measure(problem, recoded)
    key = read_key(problem.key_file) if problem.key_file and problem.pseudonyms else b""
    labelled = _table(problem, recoded, key)
    order = DateOrder.of(problem, labelled)
    table = order.narrowed(labelled)
    treatments = {
        column.name: f"quasi-identifier, the {problem.averages[column.name]} of the row's class, "
        "which need not be the row's own value"
        + " but is often one person's exact value"
        * (problem.averages[column.name] == "median")
        if column.name in problem.averages
        else _treatment(column, recoded, recoding, notes.get(column.name, {}))
        for column in problem.columns
    }
    for name in {name for pair in order.narrowing for name in pair}:
        if not table[name].astype("str").equals(labelled[name].astype("str")):
            treatments[name] = (
                f"quasi-identifier, {table[name].nunique():,} ranges of dates, narrowed to what "
                "the order of the row's dates leaves possible"
            )
    has_spans = recoding != "cells" or any(column.floor for column in problem.columns)
    claim = replace(class_claim(problem, measures), has_spans=has_spans)
    promised = guarantee(claim, problem, measures)
    plan = written_plan(problem, recoding, notes, key_check(key) if key else None)
    rules = (measures["determined"] or {}).get("columns", {})
    if rules := rules | measures.get("narrowed_by_dates", {}):
        plan["determined"] = rules
    release = Release(
        replace(promised, limits=(*promised.limits, *order.limits())),
        table=table,
        claims=(
            claim,
            replace(labels_claim(problem, planned or {}), share_ends=order.narrowing),
            KeyedPseudonyms(problem.pseudonyms, key),
        ),
        columns={
            name: (treatments.get(name) or _role(problem, name)) + _as_read(problem.schema[name])
            for name in problem.published
        },
        plan=plan,
        transform=Labeller(problem, recoded, labelled, recoding in BY_CLASS, key, order),
        date_order=order.pairs,
        measures=measures,
        figures=figures(measures, problem),
        warnings=(
            *input_warnings(problem),
            *_warnings(problem, recoded, measures),
            *_list_warnings(problem, table),
        ),
        alarms=tuple(wording.alarms(problem.requirement, measures, problem.person)),
        has_tight_labels=bool(problem.tight),
        attachments={
            f"hierarchies/{file_stem(name)}.csv": partial(write_hierarchy, hierarchy)
            for name, hierarchy in problem.hierarchies.items()
        },
    )
    return stars.with_star_counts(release, problem, recoded) if recoding == "cells" else release


def input_warnings(problem: Problem) -> list[str]:
    """What the owner should know whichever plan is chosen."""
    warnings, rows = [*problem.warnings, *_blank_warnings(problem)], problem.total
    if problem.tight:
        warnings.append(
            f"The labels of {', '.join(problem.tight)} are tight: each end of an interval and each "
            "member of a set is the exact value of someone in that class. They can show who is in "
            "the table, and spell out whole records, whatever k is. Leave out --labels free."
        )
    if problem.obstacle:
        warnings.append(f"Accuracy was not measured: {problem.obstacle}.")
    for name in dict.fromkeys(model.column for model in problem.requirement.models):
        warnings += marker_warnings(name, problem.features[name].values)
    if problem.person in problem.pseudonyms:
        ids = strings(problem.features[problem.person].values)
        ids = ids.filter(~names_nobody(ids))
        if len(plain_ids(ids).unique()) < len(ids):
            warnings.append(
                f"In {problem.person}, some ids differ only in letter case, spacing or a final .0. "
                "They count as one person here, but get different pseudonyms, so the release "
                "seems to hold more people than it does. Spell each id in one way."
            )
    protected = {*problem.qi, *problem.sensitive, *problem.pseudonyms, *problem.clustered}
    for name in problem.published:
        values = len(problem.features[name].values)
        if problem.merging and name in problem.merging.carried:
            values = problem.merging.values.get(name, 0)
        if name not in protected and rows >= LEAST_ROWS_TO_TELL and values > NEARLY_UNIQUE * rows:
            warnings.append(
                f"{name} is published unchanged and has {values:,} different values in {rows:,} "
                "rows. Anyone who knows it can single a row out, whatever k is."
            )
    return warnings


def _blank_warnings(problem: Problem) -> list[str]:
    """An id, a partition's value or NA can fill a row that is nobody. Only the owner can tell."""
    names = {*problem.qi, *problem.sensitive, *filter(None, [problem.target])}
    if len(names) < 2:
        return []
    features = (problem.features[name] for name in names)
    blank = np.logical_and.reduce([is_missing(own.values)[own.codes] for own in features])
    if not (count := int(problem.weight[blank].sum())):
        return []
    return [
        f"No quasi-identifier, sensitive column or target has a value in {count:,} of the rows. "
        "They count as people. If they are not, remove them: they make up a class and hide nobody."
    ]


def _table(problem: Problem, recoded: Recoded, key: bytes) -> pd.DataFrame:
    cells, averages = {}, class_averages(problem, recoded)
    for name in problem.published:
        if name in averages:
            cells[name] = pd.array(averages[name].texts, dtype="str").take(averages[name].codes)
        elif shown := recoded.labels.get(name):
            # Coded, a long set is held once until it gets its short name.
            is_coded = problem.merging or len(problem.features[name].values) > MOST_SPELT_OUT
            texts = pd.array(shown.texts, dtype="category" if is_coded else "str")
            cells[name] = texts.take(shown.codes)
        elif name in problem.pseudonyms:
            cells[name] = pseudonymize(problem.frame[name][recoded.kept], key).array
        elif not (problem.merging and name in problem.merging.carried):
            cells[name] = problem.frame[name].array[recoded.kept]
    return pd.DataFrame(cells, index=np.flatnonzero(recoded.kept), copy=False)


def _treatment(column: Column, recoded: Recoded, recoding: str, note: Mapping[str, Any]) -> str:
    """This goes in the datasheet, so it describes only what the published column shows."""
    labels, weight = recoded.labels[column.name], column.feature.weight
    if recoding == "cells":
        return stars.treatment(column, labels)
    if (labels.covered == 1).all() and set(labels.texts) <= set(column.feature.values):
        return "quasi-identifier, unchanged"
    if len(labels.texts) == 1:
        return "quasi-identifier, one label for all rows"
    weight = None if weight is None else weight[recoded.kept]
    exact = np.average(labels.covered[labels.codes] == 1, weights=weight)
    how = {"tree": "hierarchy labels", "ordered": "intervals", "set": "sets"}[column.kind]
    if "level" in note:
        how = f"level {note['level']} of its hierarchy"
    how += ", chosen for each class" if recoding == "local" else ""
    share = "over 99%" if 0.99 < exact < 1 else "under 1%" if 0 < exact < 0.01 else f"{exact:.0%}"
    return f"quasi-identifier, {how}: {len(labels.texts):,} labels, {share} of cells exact"


def _role(problem: Problem, name: str) -> str:
    if name in problem.pseudonyms:
        return "pseudonym, keyed (HMAC-SHA-256)"
    if name in problem.clustered:
        return "microaggregated: the mean of a group of like rows, which is not the row's class"
    roles = ["sensitive"] * (name in problem.sensitive) + ["target"] * (name == problem.target)
    return f"{' and '.join(roles) or 'kept'}, unchanged"


def _as_read(schema: ColumnSchema) -> str:
    """What the schema did to the cells before anything else."""
    done = []
    if schema.top is not None:
        done.append(f"values from {schema.top} on are given as >={schema.top}")
    if schema.bottom is not None:
        done.append(f"values below {schema.bottom} are given as <{schema.bottom}")
    if schema.missing:
        done.append("codes for a missing value are blank")
    if schema.strays:
        done.append("cells of another kind than the rest are blank")
    return f", but {' and '.join(done)}" if done else ""


def _list_warnings(problem: Problem, table: pd.DataFrame) -> list[str]:
    warnings = []
    for name in (name for name in problem.sensitive if problem.schema[name].separator):
        classes = class_ids(table, problem.qi)
        counts = ValueCounts.of(classes, table[name], schema=problem.schema[name])
        warnings += shared_item_warnings(name, counts, tally(classes, problem.weight[table.index]))
    return warnings


def _is_wiped_out(problem: Problem, name: str, labels: Labels) -> bool:
    return len(labels.texts) == 1 and labels.covered[0] > 1 and name not in problem.averages


def _against_deduction(problem: Problem, recoded: Recoded, records: int) -> str:
    remedies = []
    if limited := [own.name for own in problem.columns if own.tree and own.ceiling < own.tree.top]:
        remedies.append(
            f"lift --max-level from {', '.join(limited)} (or set it to 0 for every "
            "quasi-identifier, so that such rows are removed)"
        )
    assert recoded.spelt_out is not None
    rows = recoded.spelt_out[recoded.kept]
    labelled = ((own, recoded.labels.get(own.name)) for own in problem.columns)
    can_widen = any(
        labels and (labels.covered[labels.codes[rows]] < own.domain).any()
        for own, labels in labelled
    )
    remedies = remedies or ["raise --max-suppression"] * (can_widen and len(problem.columns) > 1)
    return (
        "A wide class must hold a record that made it so. Whoever knows the columns' values can "
        f"thus deduce {records:,} of the rare records. To prevent "
        f"that, {', or '.join([*remedies, 'use --recoding cuts'])}."
    )


def _warnings(problem: Problem, recoded: Recoded, measures: Mapping[str, Any]) -> list[str]:
    warnings = wording.warnings(
        problem.qi, problem.requirement, measures, interval_names(problem), problem.person
    )
    if measures.get("rare_records_deduced"):
        warnings.append(_against_deduction(problem, recoded, measures["rare_records_deduced"]))
    wiped = [name for name, own in recoded.labels.items() if _is_wiped_out(problem, name, own)]
    if measures["loss"] >= NEARLY_ALL_LOST:
        warnings.append(
            f"Almost nothing is left of the quasi-identifiers (loss {measures['loss']:.2f}). "
            + (
                "Name fewer of them, or relax k_map or delta_presence."
                if problem.requirement.counts_population
                else "Name fewer of them, lower k, or try the recoding 'local'."
            )
        )
    elif wiped:
        warnings.append(
            f"Nothing is left of {', '.join(wiped)}: every row has the same label. To keep a "
            "column's detail, raise its --weights, lower k, or name fewer quasi-identifiers."
        )
    modelled = {model.column for model in problem.requirement.models}
    worst = most_exposed(measures)
    for name in problem.sensitive:
        if name not in modelled and (share := worst["homogeneous"][name]) > 0:
            values = worst["given_away"][name].items()
            listed = ", ".join(f"{value[:60]!r} for {rows:,}" for value, rows in values)
            warnings.append(
                f"{percent(share)} of the published rows are in classes that give away {name} "
                f"({listed}). "
                "To prevent that, require l-diversity or t-closeness."
            )
    return warnings
