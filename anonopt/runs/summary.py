"""The short account of a result that ends a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anonopt.runs.result import Result


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot drive a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def summary(result: Result) -> str:
    release, guarantee = result._release, result.guarantee
    lines = [f"Verified: {guarantee.statement}"]
    if guarantee.not_covered:
        lines.append(f"Published but not covered: {', '.join(guarantee.not_covered)}.")
    if release.columns:
        lines += ["", *_aligned([("Column", "What was done"), *release.columns.items()])]
    if result.left_out:
        lines.append(f"Left out (no role): {', '.join(result.left_out)}.")
    if release.figures:
        figures = [(figure.label, figure.before, figure.after) for figure in release.figures]
        lines += ["", *_aligned([("", "Before", "After"), *figures])]
    if search := result.search:
        ending = ", proven optimal" if search["proven_optimal"] else ""
        ending = ", ended by Ctrl-C" if search["interrupted"] else ending
        effort = f"{search['evaluations']:,} evaluations in {search['seconds']:.1f} s"
        lines += ["", f"Search: {search['method']}, {effort}{ending}."]
    return "\n".join(map(printable, lines))


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
