"""The short account of a result that ends a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from anonopt.privacy.guarantee import SECRETS_MAY_FOLLOW, STATED
from anonopt.release.release import Release
from anonopt.report.text import printable

Point = Mapping[str, Any]
_POINT_STYLES = {"k": "", "cost": ".4f", "loss": ".4f", "suppressed": ",", "average_risk": ".2%"}

_MAY_FOLLOW = (
    "If one of those can be worked out from the quasi-identifiers, or tells one of them, k does "
    "not hold."
)
_EITHER_MAY_FOLLOW = SECRETS_MAY_FOLLOW.replace("If a", "If one of those or a", 1)
_LOOKED = "The run looks for such columns, and can miss one."
_NOT_LOOKED = "This run did not look for such columns."
_MEANS_TELL = (
    "The means of small groups can prove who is in the table, to someone who has everyone's "
    "values. Where being in it is a secret, do not publish them at a small k."
)
_MEASURED = (
    "The attacks' figures are measurements, not proofs: a better attacker may find more. They are "
    "from a part of the table, and this release may tell more, even above a limit on the AUC."
)
_KNOWN_BESIDE_VECTORS = (
    "The figures for membership and for finding rows are for an attacker who knows a person's {}. "
    "One who also knows, or can work out, another column that is published or projected may do "
    "far better, up to certainty."
)


def summary(release: Release, left_out: Sequence[str], search: Mapping[str, Any]) -> str:
    guarantee = release.guarantee
    verified = "Verified only as far as this" if release.alarms else "Verified"
    lines = [f"At risk: {alarm}" for alarm in release.alarms]
    lines.append(f"{verified if guarantee.verified else STATED}: {guarantee.statement}")
    if not guarantee.verified:
        lines += [f"Verified: {part.statement}" for part in guarantee.parts if part.verified]
    if guarantee.not_covered:
        lines.append(f"Published but not covered: {', '.join(guarantee.not_covered)}.")
    caveat = _MAY_FOLLOW if _may_be_undone(release) else ""
    if any(SECRETS_MAY_FOLLOW in own.limits for own in (guarantee, *guarantee.parts)):
        caveat = _EITHER_MAY_FOLLOW if caveat else SECRETS_MAY_FOLLOW
    if caveat:
        lines.append(f"{caveat} {_LOOKED if _has_looked(release) else _NOT_LOOKED}")
    if release.columns:
        lines += ["", *aligned([("Column", "What was done"), *release.columns.items()])]
    if left_out:
        lines.append(f"Left out (no role): {', '.join(left_out)}.")
    if release.figures:
        figures = [(figure.label, figure.before, figure.after) for figure in release.figures]
        lines += ["", *aligned([("", "Before", "After"), *figures])]
    if (attacks := release.measures.get("attacks")) is not None:
        lines += filter(None, [_MEASURED, attacks.get("assumption")])
        if attacks.get("vector_linkage"):
            lines.append(_KNOWN_BESIDE_VECTORS.format(", ".join(attacks["known"])))
    if "microaggregation" in release.measures:
        lines.append(_MEANS_TELL)
    return "\n".join(map(printable, lines + _search_lines(search)))


def unchecked_columns(release: Release) -> str:
    """What must follow the uncovered columns, where no exact count would have raised an alarm."""
    is_unchecked = _may_be_undone(release) and not _has_looked(release)
    return f"{_MAY_FOLLOW} {_NOT_LOOKED}" if is_unchecked else ""


def _may_be_undone(release: Release) -> bool:
    guarantee = release.guarantee
    has_k = any(own.kind == "syntactic" for own in (guarantee, *guarantee.parts))
    return bool(guarantee.not_covered) and (has_k or _has_looked(release))


def _has_looked(release: Release) -> bool:
    return "determined" in release.measures.get("generalization", release.measures)


def front_summary(points: Sequence[Point], objective: str, search: Mapping[str, Any]) -> str:
    rows: list[tuple[str, ...]] = [
        ("k", f"Cost ({objective})", "Loss", "Suppressed", "Average risk")
    ]
    rows += [
        tuple(format(point[key], style) for key, style in _POINT_STYLES.items())
        for point in some_points(points, 15)
    ]
    span = f"from k = {points[0]['k']} to k = {points[-1]['k']}"
    lines = [f"The front has {len(points)} point{'s' * (len(points) > 1)}, {span}.", ""]
    return "\n".join(map(printable, lines + aligned(rows) + _search_lines(search)))


def some_points(points: Sequence[Point], most: int, chosen: int | None = None) -> list[Point]:
    """Points spread evenly over a front, with both its ends and the one whose k is `chosen`."""
    places = {round(step * (len(points) - 1) / (most - 1)) for step in range(most)}
    return [point for place, point in enumerate(points) if place in places or point["k"] == chosen]


def _search_lines(search: Mapping[str, Any]) -> list[str]:
    if not search.get("evaluations"):
        return []
    ending = ", ended by Ctrl-C" if search["interrupted"] else ""
    best = "proven optimal" if search["proven_optimal"] else "the best found, and not proven best"
    effort = f"{search['evaluations']:,} evaluations in {search['seconds']:.1f} s"
    return [
        "",
        f"Search: {search['method']}, {effort}{ending}.",
        f"Objective: {search['objective']}; {best}.",
    ]


def aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
