"""Who is unique after all: by kept columns that follow from the others, or by linked rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from anonopt.operators.generalization.exposure.kept import (
    showing_columns,
    shown_ones,
    stretches,
    unchanged_columns,
)
from anonopt.operators.generalization.exposure.links import linked_groups, tying_pseudonyms
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.surveys.housemates import narrowed_labels
from anonopt.privacy.counts import ValueCounts, people_per_class, tally
from anonopt.privacy.dependence.derived import all_derived
from anonopt.privacy.dependence.search import shown_name
from anonopt.privacy.disclosure import meets
from anonopt.privacy.risk import (
    average_risk,
    class_risk,
    given_away,
    given_away_together,
    linked_risk,
    risks_by_rows_owned,
)
from anonopt.privacy.surveys.shifted_dates import owners_of
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.values import is_missing, names_nobody
from anonopt.utility.features import Mask

MOST_VALUES_GIVEN_AWAY = 5


def singled_out(
    problem: Problem,
    recoded: Recoded,
    labels: Sequence[np.ndarray],
    columns: Mapping[str, Sequence[str]],
    personal: Mapping[str, str],
) -> dict[str, Any]:
    """The risk with the determined `columns` counted, then with the labels that linked rows and
    shifted dates narrow too, and each person's by their linked rows. `labels` has the codes of
    each quasi-identifier, and `personal` is what `personal_columns` finds."""
    found: dict[str, Any] = {"determined": None, "linked_people": {}}
    kept, k = recoded.kept, problem.requirement.k
    for date in problem.shifted:
        if wide := [name for name in columns.get(date, ()) if is_wide(problem, recoded, name)]:
            found.setdefault("narrowed_by_dates", {})[date] = wide
    columns = {name: own for name, own in columns.items() if name not in problem.shifted}
    rows, classes, weight = narrow = _classes(problem, labels, kept, columns)
    if columns:
        found["determined"] = _counted(problem, rows, classes, weight, columns)
    cells = dict(zip(problem.qi, labels, strict=True))
    links: dict[str, list[str]] = {}
    groups = list(linked_groups(problem, personal))
    tying, tied = tying_pseudonyms(problem, kept) or ([], None)
    if tied is not None:
        groups.append((tying[-1], tied))
    for link, owners in groups:
        for name, codes in narrowed_labels(problem, recoded, owners).items():
            is_again = any(name in own for own in links.values())
            cells[name] = number_rows([cells[name], codes], len(codes)) if is_again else codes
            links[link] = list(dict.fromkeys([*links.get(link, ()), name]))
    if links:
        narrow = _classes(problem, list(cells.values()), kept, columns)
        found["narrowed"] = _counted(problem, *narrow, columns | _shown_by(links))
        found["narrowed"]["links"] = links
    if dates := found.get("narrowed_by_dates"):
        # How much a date tells depends on its secret shift, so the worst case is counted.
        exact = [_at_worst(problem, name)[kept] for names in dates.values() for name in names]
        rows, classes, weight = narrow = _classes(problem, [*cells.values(), *exact], kept, columns)
        found["at_worst"] = _counted(problem, *narrow, columns | _shown_by(links, dates))
    for name in problem.pseudonyms:
        ids = problem.features[name]
        known = ~names_nobody(ids.values)[ids.codes[rows]]
        owners = ids.codes[rows][known]
        if (tally(owners, weight[known]) > 1).any():
            people = people_per_class(narrow[1], problem.frame[name].iloc[narrow[0]])
            found["linked_people"][name] = {
                **linked_risk(owners, classes[known], weight[known], k),
                "fewest_in_a_class": int(people.min()),
                "average_risk": average_risk(people, tally(*narrow[1:])),
                **owned(replace(problem, person=name), *narrow, people),
                "is_person": name == problem.person,
            }
    for name, kind in personal.items():
        owners = owners_of(problem.frame, problem.person)[rows]
        found["linked_people"][name] = {**linked_risk(owners, classes, weight, k), kind: True}
    if tied is not None:
        own = linked_risk(tied[rows], classes, weight, k)
        found["tied_rows"] = {"columns": tying, "groups": own.pop("people"), **own}
    return found | disclosed_together(problem, *narrow)


def _shown_by(*narrowed: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """The quasi-identifiers that each column narrows, by what they are called once counted."""
    pairs = (pair for own in narrowed for pair in own.items())
    return {shown_name(" and ".join(names), [column]): names for column, names in pairs}


def _at_worst(problem: Problem, name: str) -> np.ndarray:
    """Codes of the exact values. A tail such as `90+` has lost them, so its rows stand alone."""
    own = problem.features[name]
    return np.where(_in_tail(problem, name), len(own.values) + np.arange(len(own.codes)), own.codes)


def _in_tail(problem: Problem, name: str) -> Mask:
    own = problem.features[name]
    return (problem.schema[name].sides(own.values) != 0)[own.codes]


def is_wide(problem: Problem, recoded: Recoded, name: str) -> bool:
    """Whether some published cells of a quasi-identifier hide their exact values."""
    return bool(
        name in problem.averages
        or (recoded.labels[name].covered > 1).any()
        or problem.schema[name].sides(problem.features[name].values).any()
    )


def _classes(
    problem: Problem, labels: Sequence[np.ndarray], kept: Mask, columns: Mapping[str, Sequence[str]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By the labels and the determined `columns`: a frame row, a class and a weight."""
    shown = shown_ones(columns)
    exact = (own.feature.codes[kept] for own in problem.columns if own.name in shown.values())
    classes = number_rows([*labels, *exact], int(kept.sum()))
    parting = {name: kept for name in columns if name not in shown}
    for name, own in shown.items():
        # Tails and blanks have lost their exact values, so what shows them tells those rows apart.
        feature = problem.features[own]
        if (is_lost := _in_tail(problem, own) | is_missing(feature.values)[feature.codes]).any():
            for source in showing_columns(problem, name, own):
                parting[source] = is_lost | parting.get(source, False)
    if parting:
        return _parted(problem, classes, kept, parting)
    return np.flatnonzero(kept), classes, problem.weight[kept]


def _counted(
    problem: Problem,
    rows: np.ndarray,
    classes: np.ndarray,
    weight: np.ndarray,
    columns: Mapping[str, Sequence[str]],
) -> dict[str, Any]:
    sizes = counts = tally(classes, weight)
    if problem.person:
        sizes = people_per_class(classes, problem.frame[problem.person].iloc[rows])
    return {
        "columns": {name: list(sources) for name, sources in columns.items()},
        **class_risk(sizes, counts),
        "rows_below_k": int(counts[sizes < problem.requirement.k].sum()),
        **disclosed(problem, rows, classes, weight),
        **owned(problem, rows, classes, weight, sizes),
        "rows_failing": _failing(problem, rows, classes, weight),
    }


def owned(
    problem: Problem, rows: np.ndarray, classes: np.ndarray, weight: np.ndarray, sizes: np.ndarray
) -> dict[str, Any]:
    """`by_rows_owned`, where some person has more rows of a class than others."""
    if not problem.person:
        return {}
    found = risks_by_rows_owned(classes, problem.frame[problem.person].iloc[rows], weight, sizes)
    return {"by_rows_owned": found} if found else {}


def disclosed(
    problem: Problem, rows: np.ndarray, classes: np.ndarray, weight: np.ndarray
) -> dict[str, Any]:
    """For each secret, the share of rows whose class gives it away, and the commonest values."""
    sizes, shares, values = tally(classes, weight), {}, {}
    for name in _secrets(problem):
        total, told = given_away(_value_counts(problem, name, rows, classes, weight), sizes)
        shares[name] = total / max(int(sizes.sum()), 1)
        values[name] = told.head(MOST_VALUES_GIVEN_AWAY).to_dict()
    return {"homogeneous": shares, "given_away": values}


def disclosed_together(
    problem: Problem, rows: np.ndarray, classes: np.ndarray, weight: np.ndarray
) -> dict[str, Any]:
    """For each secret, the people whose classes together give it away, if any has several rows."""
    if not _secrets(problem) or not (people := problem.people()):
        return {}
    owners = np.where(names_nobody(people.values)[people.codes], -1, people.codes)[rows]
    counts = tally(owners[owners >= 0], weight[owners >= 0])
    if not (counts > 1).any():
        return {}
    told = {
        name: given_away_together(
            owners, classes, problem.frame[name].iloc[rows], problem.schema[name]
        )
        for name in _secrets(problem)
    }
    return {"given_away_together": {"people": int(np.count_nonzero(counts)), "columns": told}}


def _failing(
    problem: Problem, rows: np.ndarray, classes: np.ndarray, weight: np.ndarray
) -> dict[str, int]:
    """For each model that some of these classes fail, their rows."""
    sizes, found = tally(classes, weight), {}
    for model in problem.requirement.models:
        counts = _value_counts(problem, model.column, rows, classes, weight)
        is_met = meets(model, counts, counts.totals(), problem.hierarchies)
        found[model.describe()] = int(sizes[~is_met].sum())
    return {model: failing for model, failing in found.items() if failing}


def _secrets(problem: Problem) -> list[str]:
    return list(dict.fromkeys([*problem.sensitive, *filter(None, [problem.target])]))


def _value_counts(
    problem: Problem, name: str, rows: np.ndarray, classes: np.ndarray, weight: np.ndarray
) -> ValueCounts:
    return ValueCounts.of(classes, problem.frame[name].iloc[rows], weight, problem.schema[name])


def _parted(
    problem: Problem, classes: np.ndarray, kept: Mask, names: Mapping[str, Mask]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The published rows, merged where all that counts is equal: a frame row, a class, a weight.

    `names` has the columns that part the classes, each with the frame rows in which it does.
    """
    ids = [problem.features[name].codes[kept] for name in (*problem.pseudonyms, *_secrets(problem))]
    if people := problem.people():
        ids.append(people.codes[kept])
    units = number_rows([classes, *ids], len(classes))
    unit_of_row, firsts = np.full(len(kept), -1), first_rows(units)
    unit_of_row[kept] = units
    counts: list[pd.Series] = []
    columns = unchanged_columns(problem)
    named = [column for column in columns if any(column in name for name in names)]
    derived = {n: own for n, own in all_derived(named, problem.schema).items() if n not in columns}
    read = (own for name in names for own in (derived[name].columns if name in derived else [name]))
    for rows, cells in stretches(problem, list(dict.fromkeys(read))):
        # Stretches each have their own codes, so values are told apart by 64 bits of hash.
        keys = np.zeros(len(rows), dtype=np.uint64)
        for name, is_counted in names.items():
            column = derived[name].of(cells) if name in derived else cells[name]
            values = pd.util.hash_array(column.values.to_numpy(zero_copy_only=False))
            keys = pd.util.hash_array(keys + values[column.codes] * is_counted[rows])
        pairs = pd.DataFrame({"unit": unit_of_row[rows], "key": keys})[kept[rows]]
        counts.append(pairs.value_counts(sort=False))
        if sum(map(len, counts[1:])) > len(counts[0]):
            counts = [_summed(counts)]
    total = _summed(counts)
    first = firsts[total.index.get_level_values("unit")]
    parted = number_rows([classes[first], total.index.codes[1]], len(first))
    return np.flatnonzero(kept)[first], parted, total.to_numpy()


def _summed(counts: Sequence[pd.Series]) -> pd.Series:
    return pd.concat(counts).groupby(level=["unit", "key"], sort=False).sum()
