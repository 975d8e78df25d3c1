"""The exact counts in words, for the data's owner."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from anonopt.operators.generalization.exposure.kept import shown_ones
from anonopt.operators.generalization.exposure.removed import GRAVE_SHARE
from anonopt.privacy.dependence.derived import blank_in, is_derived_name
from anonopt.privacy.dependence.search import shown_name
from anonopt.privacy.models import TOLERANCE, Requirement, SensitiveModel
from anonopt.privacy.risk import (
    AT_WORST,
    in_part_sentence,
    linked_units,
    linking_cells,
    most_exposed,
    narrowing_by_dates,
    tied_sentence,
    told_together,
)


def undoing_columns(requirement: Requirement, measures: Mapping[str, Any]) -> list[str]:
    """The determined columns, if the requirement fails once they are counted."""
    found = measures["determined"]
    return list(found["columns"]) if found and _failures(requirement, found) else []


def narrowing(requirement: Requirement, measures: Mapping[str, Any]) -> dict[str, list[str]]:
    """By the column that links rows, the labels that it narrows, if the requirement may fail."""
    found = measures.get("narrowed")
    if found and (_failures(requirement, found) or requirement.looks_to_population):
        return dict(found["links"])
    return {}


def _diversity_undone(
    requirement: Requirement, measures: Mapping[str, Any]
) -> dict[str, tuple[int, int]]:
    """Of `told_together`, the columns that give somebody away and were required not to."""
    diverse = {model.column for model in requirement.models if _asks_for_diversity(model)}
    return {
        name: own for name, own in told_together(measures).items() if own[0] and name in diverse
    }


def _asks_for_diversity(model: SensitiveModel) -> bool:
    """t and β let a class have one value, if that is common enough."""
    own = model.to_json()
    return bool(own.get("l", 1) > 1 or own.get("alpha", 1) < 1 or "delta" in own)


def _failures(requirement: Requirement, risk: Mapping[str, Any]) -> list[str]:
    found, k = [], requirement.k
    if risk["rows_below_k"]:
        found.append(
            f"k is {risk['k']:,}, not {k:,}: {risk['unique_rows']:,} rows are "
            f"unique, and {risk['rows_below_k']:,} are in classes of fewer than {k:,}."
        )
    for model, rows in risk["rows_failing"].items():
        found.append(f"{rows:,} rows are in classes that fail {model}.")
    return found + _excess_risk(requirement, risk)


def _excess_risk(requirement: Requirement, risk: Mapping[str, Any]) -> list[str]:
    limit, average = requirement.max_average_risk, risk.get("average_risk", 0.0)
    if limit is None or average <= limit + TOLERANCE:
        return []
    return [f"the average risk is {average:.3g}, above the limit of {limit:g}."]


def alarms(requirement: Requirement, measures: Mapping[str, Any], person: str | None) -> list[str]:
    """What is worse than the guarantee makes it sound."""
    found, k, worst = [], requirement.k, most_exposed(measures)
    if names := undoing_columns(requirement, measures):
        failures = _failures(requirement, measures["determined"])
        found += [f"With {', '.join(names)} counted, {own}" for own in failures]
    if in_part := measures.get("partly_determined"):
        found.append(in_part_sentence(in_part))
    if narrowed := narrowing(requirement, measures):
        causes = [
            f"{link} narrows the labels of {', '.join(own)}, which the rows that it links share."
            for link, own in narrowed.items()
        ]
        failures = _failures(requirement, measures["narrowed"])
        effects = [f"With that counted, {own}" for own in failures]
        if requirement.looks_to_population:
            effects.append("The population was counted by the labels as they stand.")
        found.append(" ".join([*causes, *effects]))
    if causes := narrowing_by_dates(measures):
        effects = [f"Then {own}" for own in _failures(requirement, worst)]
        found.append(" ".join([*causes, AT_WORST, *effects]))
    found += [
        f"Each class is checked alone: the classes of one person's rows together give away {name} "
        f"for {told:,} of {people:,} people."
        for name, (told, people) in _diversity_undone(requirement, measures).items()
    ]
    if (tied := measures.get("tied_rows")) and tied["below_k"]:
        found.append(tied_sentence(tied))
    if deduced := measures.get("rare_records_deduced"):
        found.append(
            f"Wide labels spell out {deduced:,} exact record{'s' * (deduced > 1)} that fewer than "
            f"{k:,} people share."
        )
    # Where the labels are undone, that is no fault of counting rows.
    smallest, counted = min(k, worst["k"]), "people" if person else "rows"
    for name, risk in measures["linked_people"].items():
        links = linking_cells(risk)
        who = f"people are unique by their rows together, which the {links} of {name} link"
        if linked_units(risk) != "people":
            who = f"pseudonyms of {name} are unique by their rows together"
        if risk["below_k"]:
            found.append(
                f"{risk['unique']:,} of {risk['people']:,} {who}, and {risk['below_k']:,} are in "
                f"groups of fewer than {k:,}."
            )
        if (fewest := risk.get("fewest_in_a_class", k)) < smallest:
            found.append(
                f"k counts {counted}: by {name}, the smallest class has {fewest:,}, not {k:,}."
            )
        if not _excess_risk(requirement, worst):
            found += [
                f"Risk counts {counted}: by {name}, {own}"
                for own in _excess_risk(requirement, risk)
            ]
    return found


def warnings(
    qi: Sequence[str],
    requirement: Requirement,
    measures: Mapping[str, Any],
    intervals: Collection[str],
    person: str | None,
) -> list[str]:
    """The causes of the alarms and how to mend them, and whom suppression hit.

    `intervals` names the times between shifted dates, which are no columns.
    """
    found = []
    if names := undoing_columns(requirement, measures):
        risk = measures["determined"]
        shown = shown_ones(risk["columns"])
        showing = {name: name.removeprefix(shown_name(own)) for name, own in shown.items()}
        rules = (
            f"{shown.get(name, name)} follows from {showing.get(name) or ' and '.join(own)}"
            for name, own in risk["columns"].items()
        )
        warning = (
            f"{'; '.join(rules)}, exactly or nearly. Once published, that undoes the labels: "
            f"k is {risk['k']:,}, and {risk['unique_rows']:,} rows are unique."
        )
        derived = [name for name in names if is_derived_name(name) and name not in shown]
        blanks = [name for name in derived if name.startswith(blank_in("").name)]
        if blanks:
            warning += " Give labels that part who has a value from who has none, or leave it out."
        if made := ", ".join(name for name in derived if name not in blanks):
            warning += f" Name in --qi too the columns that give {made}, or publish less."
        if columns := [name for name in names if name not in (*intervals, *derived, *shown)]:
            warning += (
                f" Use --qi {shlex.quote(','.join([*qi, *columns]))} and give "
                f"{', '.join(columns)} no other role, or publish less."
            )
        timed = [name for name in names if any(interval in name for interval in intervals)]
        if telling := [own for name, own in showing.items() if name not in timed]:
            warning += f" Name {', '.join(dict.fromkeys(telling))} in --qi too, or publish less."
        if timed:
            warning += " A shift keeps the time between two dates, so leave one of them out."
        found.append(warning)
    if dates := ", ".join(measures.get("narrowed_by_dates", ())):
        found.append(
            f"A shift does not hide what {dates} tells of the quasi-identifiers. Leave {dates} "
            "out, or name it in --qi instead."
        )
    if lasting := ", ".join(_diversity_undone(requirement, measures)):
        found.append(
            f"Whoever knows several of a person's rows can look for the one value of {lasting} "
            "that all their classes share. To prevent that, publish one row for each person."
        )
    for name, risk in measures["linked_people"].items():
        if linking_cells(risk) != "pseudonyms":
            shifted = "shifted " * risk.get("is_date", False)
            found.append(
                f"A person's rows all show the same {shifted}{name}, so it links them as a "
                f"pseudonym would. By such rows together {risk['unique']:,} people are unique, "
                f"whatever k is. Leave {name} out, or name it in --qi instead."
            )
            continue
        remedy = (
            f"Leave {name} out of --pseudonyms"
            if name == person
            else f"If {name} stands for people, name it with --person and not with --pseudonyms"
            if person is None
            else f"To link no rows, leave {name} out"
        )
        found.append(
            f"{measures['linked_rows'][name]:,} published rows share their pseudonym of {name} "
            f"with another. By such rows together {risk['unique']:,} {linked_units(risk)} are "
            f"unique, whatever k is. {remedy}, or publish one row for each."
        )
    if in_part := measures.get("partly_determined"):
        found.append(
            f"Some values of {', '.join(in_part)} follow from a quasi-identifier, which k does not "
            "cover. Name such a column in --qi instead, or leave it out."
        )
    if tied := measures.get("tied_rows"):
        found.append(
            f"An id gets the same pseudonym in {' and '.join(tied['columns'])}, which ties rows "
            "to one another. Publish only one of those columns or, if their ids are alike by "
            "accident, give each column's a prefix of its own."
        )
    return found + _skew(measures)


def _skew(measures: Mapping[str, Any]) -> list[str]:
    groups = [
        f"{group['removed']:,} of the {group['rows']:,} rows where {group['text']}"
        for group in measures["hardest_hit"]
        if group["removed"] >= GRAVE_SHARE * group["rows"]
    ]
    if not groups:
        return []
    return [
        f"Suppression is skewed: it removes {'; '.join(groups)}. An analysis of the release will "
        "be biased against those groups. Lower --max-suppression to keep them."
    ]
