"""A comparison's summary, chart and page. Each takes the content of `compare.json`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from anonopt.report.charts import AFTER, BEFORE, MARK, WIDE, Numbers
from anonopt.report.context import Context
from anonopt.report.plot import Axis, Plot
from anonopt.report.summary import aligned
from anonopt.report.text import printable

Content = Mapping[str, Any]

UNPAID = (
    "This comparison read the private rows, so a release under ε that you pick will say that the "
    "choice was not paid for, and has no formal guarantee. Compare on --public to avoid that."
)
KINDS = {
    "syntactic": "Each row hides in a group. It holds against someone who knows only the "
    "quasi-identifiers, and sees one release.",
    "differential": "It bounds what any attacker can learn of one person, whatever else they know.",
    "empirical": "Named attackers were tried, and failed. A better one may not.",
    "composite": "Each part of the table has a guarantee of its own.",
    "none": "Nothing is promised.",
}
_SCORES = {"accuracy": "Accuracy", "r2": "R²"}
_NAME_WIDTH, _NAME_HEIGHT = 0.3, 0.042
_UNSHOWN = ("evaluations", "recoding", "min_cosine")


def described(method: str, settings: Content) -> str:
    """As in `local (k = 20)`."""
    shown = [
        f"{'ε' if name == 'epsilon' else name} = {str(value).removesuffix('.0')}"
        for name, value in settings.items()
        if name not in _UNSHOWN
    ]
    return f"{method} ({', '.join(shown)})" if shown else method


def comparison_summary(content: Content, search: Content) -> str:
    head, rows = _table(content)
    lines = [*aligned([head, *rows]), "", *content["why"], *_cautions(content)]
    lines += [f"Left out: {name}. {why}" for name, why in content["skipped"].items()]
    ending = ", ended by Ctrl-C" if search["interrupted"] else ""
    effort = f"{search['trials']} trials and {len(rows)} finals in {search['seconds']:.0f} s"
    return "\n".join(map(printable, [*lines, "", f"Search: {effort}{ending}."]))


def comparison_page(content: Content, warnings: Sequence[str], context: Context) -> str:
    from anonopt.report.page import render  # Here, because it brings in the template engine.

    chosen, (head, rows) = content["points"][content["chosen"]], _table(content)
    return render(
        "comparison.html",
        context,
        headline="Nothing is released yet: the best choice is "
        + described(chosen["method"], chosen["settings"]),
        warnings=[*warnings, *_cautions(content)],
        front=None,
        comparison=content,
        chosen=chosen,
        chart=chart(content),
        head=head,
        rows=rows,
        kinds={own["guarantee"]: KINDS[own["guarantee"]] for own in content["points"]},
    )


def chart(content: Content) -> Markup:
    points, limit, score = (
        content["points"],
        content["max_membership"],
        content["baselines"]["score"],
    )
    key, title = ("accuracy", _SCORES[score]) if score else ("marginal_error", "Marginal error")
    risks, values = (np.array([own[name] for own in points]) for name in ("membership_auc", key))
    raw = [content["baselines"]["raw"]] if score else []
    # A limit far to the right would squeeze the points together.
    limits = [limit] if limit is not None and limit < risks.max() + 0.1 else []
    across = Axis.over(
        "membership AUC (0.5 is chance; more risk to the right)", [0.5, *risks, *limits], 9
    )
    plot = Plot(across, Axis.over(title, [*values, *raw]), WIDE, 270)
    if raw:
        plot.line([across.low, across.high], 2 * raw, BEFORE, "raw table")
    if limits:
        plot.rules(limits, MARK, "limit")
    front = np.array([own["on_front"] for own in points])
    plot.line(np.repeat(risks[front], 2)[1:], np.repeat(values[front], 2)[:-1], AFTER, "front")
    plot.dots(risks[[content["chosen"]]], values[[content["chosen"]]], MARK, 11, "chosen")
    plot.dots(risks, values, AFTER, 5)
    heights = _clear_heights(across.shares(risks), plot.y.shares(values))
    for own, risk, height in zip(points, risks, heights, strict=True):
        name = f"{own['point']}: {described(own['method'], own['settings'])}"
        plot.note(risk, plot.y.low + height * (plot.y.high - plot.y.low), name)
    return plot.svg()


def _clear_heights(across: Numbers, up: Numbers) -> list[float]:
    """Each name goes above its point, off the front's line, or else below; all as axis shares."""
    heights: list[float] = []
    for x, y in zip(across, up, strict=True):
        near = [own for own, at in zip(heights, across, strict=False) if abs(at - x) < _NAME_WIDTH]
        is_beside = (abs(across - x) < _NAME_WIDTH) & (up != y)
        near += up[is_beside].tolist()
        places = [y + lines * _NAME_HEIGHT for lines in (0.7, -0.7, 1.8, -1.8)]
        clear = (own for own in places if all(abs(own - other) > _NAME_HEIGHT for other in near))
        heights.append(next(clear, places[0]))
    return heights


def _table(content: Content) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    score = content["baselines"]["score"]
    figures = {"accuracy": _SCORES[score]} if score else {}
    figures |= {"marginal_error": "Marginal error", "membership_auc": "Membership AUC"}
    rows = [
        (
            str(own["point"]),
            described(own["method"], own["settings"]),
            *("" if own[key] is None else f"{own[key]:.3f}" for key in figures),
            _guarantee(own, content),
            _standing(own, content),
        )
        for own in content["points"]
    ]
    return ("Point", "Method", *figures.values(), "Guarantee", "Standing"), rows


def _guarantee(point: Content, content: Content) -> str:
    remarks = [] if point["verified"] else ["stated by the operator"]
    if point["guarantee"] == "differential" and not content["on_public"]:
        remarks.append("choice unpaid")
    return ", ".join([point["guarantee"], *remarks])


def _standing(point: Content, content: Content) -> str:
    if point["point"] == content["chosen"]:
        return "chosen"
    if point["ruled_out"]:
        return "ruled out"
    return "on the front" if point["on_front"] else ""


def _cautions(content: Content) -> list[str]:
    spends = any(own["guarantee"] == "differential" for own in content["points"])
    return [UNPAID] if spends and not content["on_public"] else []
