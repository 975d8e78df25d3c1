"""Fill the page's templates. A part is left out where there is nothing for it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
from markupsafe import Markup

from anonopt.privacy.guarantee import STATED, Guarantee
from anonopt.privacy.risk import is_undone
from anonopt.release.release import Figure, Release
from anonopt.report import charts, documents
from anonopt.report.analysis import Sides, statistics
from anonopt.report.context import Context
from anonopt.report.crosstabs import crosstab
from anonopt.report.distributions import distributions
from anonopt.report.readers import in_100, readers
from anonopt.report.summary import some_points, unchecked_columns
from anonopt.report.text import printable

MOST_LISTED = 200
MOST_STEPS = 400
MOST_JOB_CHARACTERS = 4000
_HEADLINES = {
    "syntactic": "Verified: the table meets the stated requirement",
    "differential": "Verified: added noise limits what this release tells",
    "empirical": "Tested against attacks, but not proven private",
    "composite": "Verified in parts: each has a guarantee of its own",
    "none": "This release carries no privacy guarantee",
}
_AT_RISK = "At risk: people are less hidden than the requirement suggests"
#: The figures that stand under the verdict: the first few that an operator has.
_KEY_FIGURES = (
    *("Unique people", "Unique pseudonyms", "Highest risk", "Unique rows", "Information loss"),
    *("Held-out accuracy", "Leak of", "Balanced accuracy", "Standard error"),
)
_TILES = 4


def release_page(
    release: Release, context: Context | None = None, sides: Sides | None = None
) -> str:
    context = context or Context()
    if file := release.file:
        release, context = (
            replace(release, table=file.after),
            replace(context, original=file.before),
        )
    columns, sampled = distributions(release, context.original)
    sizes, front = (_find(release.measures, key) for key in ("class_sizes", "front"))
    counts, attacks = _part_with(release.measures, "hardest_hit"), release.measures.get("attacks")
    return render(
        "release.html",
        context,
        headline=_headline(release.guarantee, at_risk=bool(release.alarms)),
        counts=counts,
        unchecked=unchecked_columns(release),
        is_undone="determined" in counts and is_undone(counts),
        attacks=attacks,
        readers=readers(counts, attacks, _find(release.measures, "added_linkage") is not None),
        in_100=in_100,
        release=release,
        warnings=release.warnings,
        key_figures=_key_figures(release),
        treatments=list(release.columns.items())[:MOST_LISTED],
        columns=columns,
        sampled=sampled,
        sides=sides,
        statistics=statistics(sides) if sides else [],
        crosstabs=[own for names in context.crosstabs if sides and (own := crosstab(sides, names))],
        documents=[documents.describe(*named) for named in release.documents.items()],
        class_sizes=charts.class_sizes(sizes) if _has(sizes, "from", "before", "after") else None,
        front=_front(front) if _has(front, "points", "objective") else None,
    )


def front_page(front: Mapping[str, Any], warnings: Sequence[str], context: Context) -> str:
    """`front` has the `points` and the name of their `objective`."""
    headline = "Nothing is released yet: choose a point on the front"
    return render("front.html", context, headline=headline, warnings=warnings, front=_front(front))


def _headline(guarantee: Guarantee, at_risk: bool) -> str:
    k = guarantee.parameters.get("k")
    if not guarantee.verified and guarantee.kind != "none":
        return f"{STATED}. {_AT_RISK}" if at_risk else STATED
    if at_risk:
        return _AT_RISK
    if guarantee.kind == "syntactic" and isinstance(k, int) and k > 1:
        return f"Verified: each row hides in a group of at least {k:,}"
    return _HEADLINES[guarantee.kind]


def _key_figures(release: Release) -> list[Figure]:
    firsts = (
        next((figure for figure in release.figures if figure.label.strip().startswith(key)), None)
        for key in _KEY_FIGURES
    )
    return [figure for figure in firsts if figure][:_TILES]


def _find(measures: Mapping[str, Any], key: str) -> Any:
    return _part_with(measures, key).get(key)


def _part_with(measures: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """A composed operator keeps each part's measures under the part's name."""
    parts = [measures, *(part for part in measures.values() if isinstance(part, Mapping))]
    return next((part for part in parts if key in part), {})


def _has(value: Any, *keys: str) -> bool:
    return isinstance(value, Mapping) and all(key in value for key in keys)


def _front(front: Mapping[str, Any]) -> dict[str, Any]:
    points, chosen = front["points"], front.get("chosen")
    chart = charts.front(points, front["objective"], chosen)
    return {"chosen": None, **front, "shown": some_points(points, 20, chosen), "chart": chart}


def _convergence(search: Mapping[str, Any]) -> Markup | None:
    history = search.get("history", ())
    steps = [s for s in history if s["best"] is not None and math.isfinite(s["best"])]
    if not steps:
        return None
    steps = [*steps[:: len(steps) // MOST_STEPS + 1], steps[-1]]
    evaluations = [*(step["evaluations"] for step in steps), search["evaluations"]]
    best = [*(step["best"] for step in steps), steps[-1]["best"]]
    return charts.convergence(evaluations, best, search.get("objective", "objective"))


def render(template: str, context: Context, **parts: Any) -> str:
    job = context.job_text
    if len(job) > MOST_JOB_CHARACTERS:
        job = job[:MOST_JOB_CHARACTERS] + "\n# The rest is in job.toml."
    return (_templates().get_template(template)).render(
        context=context,
        job_lines=job.rstrip().split("\n") if job else [],
        convergence=_convergence(context.search),
        version=version("anonopt"),
        **parts,
    )


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("anonopt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
