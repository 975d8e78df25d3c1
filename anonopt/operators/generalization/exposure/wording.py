"""The exact counts in words, for the data's owner."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from anonopt.operators.generalization.exposure.kept import blank_name, shown_ones
from anonopt.operators.generalization.exposure.removed import GRAVE_SHARE
from anonopt.privacy.dependence import shown_name


def undoing_columns(measures: Mapping[str, Any]) -> list[str]:
    """The determined columns, if some row fails k or a model once they are counted."""
    found = measures["determined"]
    return (
        list(found["columns"]) if found and (found["rows_below_k"] or found["rows_failing"]) else []
    )


def alarms(k: int, measures: Mapping[str, Any]) -> list[str]:
    """What is worse than the guarantee makes it sound."""
    found = []
    if names := undoing_columns(measures):
        risk = measures["determined"]
        counted = f"With {', '.join(names)} counted,"
        if risk["rows_below_k"]:
            found.append(
                f"{counted} k is {risk['k']:,}, not {k:,}: {risk['unique_rows']:,} rows are "
                f"unique, and {risk['rows_below_k']:,} are in classes of fewer than {k:,}."
            )
        for model, rows in risk["rows_failing"].items():
            found.append(f"{counted} {rows:,} rows are in classes that fail {model}.")
    # Where determined columns part the classes, that is no fault of counting rows.
    smallest = min(k, measures["determined"]["k"]) if measures["determined"] else k
    for name, risk in measures["linked_people"].items():
        links = "shifted dates" if risk.get("is_date") else "pseudonyms"
        if risk["below_k"]:
            found.append(
                f"{risk['unique']:,} of {risk['people']:,} people are unique by their rows "
                f"together, which the {links} of {name} link, and {risk['below_k']:,} are in "
                f"groups of fewer than {k:,}."
            )
        if (fewest := risk.get("fewest_in_a_class", k)) < smallest:
            found.append(f"k counts rows: by {name}, the smallest class has {fewest:,}, not {k:,}.")
    return found


def warnings(
    qi: Sequence[str], measures: Mapping[str, Any], intervals: Collection[str]
) -> list[str]:
    """The causes of the alarms and how to mend them, and whom suppression hit.

    `intervals` names the times between shifted dates, which are no columns.
    """
    found = []
    if names := undoing_columns(measures):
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
        blanks = [name for name in names if name.startswith(blank_name(""))]
        if blanks:
            warning += " Give labels that part who has a value from who has none, or leave it out."
        if columns := [name for name in names if name not in (*intervals, *blanks, *shown)]:
            warning += (
                f" Use --qi {shlex.quote(','.join([*qi, *columns]))} and give "
                f"{', '.join(columns)} no other role, or publish less."
            )
        if shown:
            listed = ", ".join(dict.fromkeys(showing.values()))
            warning += f" Name {listed} in --qi too, or publish less."
        if set(names) & set(intervals):
            warning += " A shift keeps the time between two dates, so leave one of them out."
        found.append(warning)
    for name, risk in measures["linked_people"].items():
        if risk.get("is_date"):
            found.append(
                f"A person's rows all show the same shifted {name}, so it links them as a "
                f"pseudonym would. By such rows together {risk['unique']:,} people are unique, "
                f"whatever k is. Leave {name} out, or name it in --qi instead."
            )
            continue
        found.append(
            f"{measures['linked_rows'][name]:,} published rows share their pseudonym of {name} "
            f"with another. By such rows together {risk['unique']:,} people are unique, whatever k "
            f"is. If {name} stands for people, name it with --person and not with --pseudonyms, or "
            "publish one row for each."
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
