"""Which of the finalists wins, and why, in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from anonopt.commands.comparison.race import on_front
from anonopt.commands.comparison.stored import Baselines, Point, Trial
from anonopt.errors import RequirementError
from anonopt.report.comparison import described
from anonopt.utility.yardstick import SCORE_WORDS


def as_points(finals: Sequence[Trial]) -> list[Point]:
    """From the least risk to the most."""
    risks = [(own.membership_auc, own) for own in finals if own.membership_auc is not None]
    risks.sort(key=lambda pair: pair[0])
    flags = on_front([(own.usefulness, risk) for risk, own in risks])
    return [
        Point(**dict(own), point=place, on_front=flags[place])
        for place, (_, own) in enumerate(risks)
    ]


def winner(points: Sequence[Point]) -> Point:
    """The most useful within the limits; of equals, that with the least risk."""
    if allowed := [point for point in points if point.ruled_out is None]:
        return max(allowed, key=lambda point: point.usefulness)
    safest = points[0]
    raise RequirementError(
        f"No release is within the limits. The least risky, {_named(safest)}, has a membership AUC "
        f"of {safest.membership_auc:.3f} ± {safest.membership_auc_error:.3f}, and is ruled out: "
        f"{safest.ruled_out}. Relax the limits, or try more rows or other methods."
    )


def reasons(
    points: Sequence[Point], chosen: Point, limit: float | None, baselines: Baselines
) -> Iterator[str]:
    def figure(point: Point) -> str:
        if baselines.score is None:
            return f"marginal error {point.marginal_error:.3f}"
        return f"{SCORE_WORDS[baselines.score]} {point.accuracy:.3f}"

    allowed = [point for point in points if point.ruled_out is None]
    beside = f"a fresh sample of people has {baselines.fresh_sample:.3f}"
    if baselines.score:
        beside = f"the raw table gives {baselines.raw:.3f}"
        beside += f", and a blind guess {baselines.blind_guess:.3f}"
    rank = f"the most useful of the {len(allowed)} points" if len(allowed) > 1 else "the only point"
    yield (
        f"Point {chosen.point}, {_named(chosen)}, is {rank} within the limits: "
        f"{figure(chosen)}, where {beside}."
    )
    risk = f"Its membership AUC is {chosen.membership_auc:.3f} ± {chosen.membership_auc_error:.3f}"
    if limit is None:
        yield f"{risk} (0.5 is chance). No limit was set on that; --max-membership sets one."
    else:
        yield f"{risk}, under the limit of {limit:g} (0.5 is chance)."
    if chosen.attacks:
        yield (
            f"That is for an attacker who knows a person's {', '.join(chosen.attacks['known'])}. "
            "One who also knows columns that are kept or projected may do far better."
        )
        yield from filter(None, [chosen.attacks.get("assumption")])
    error = chosen.accuracy_error or 0.0
    if rivals := [point for point in allowed if point.method != chosen.method]:
        rival = max(rivals, key=lambda point: point.usefulness)
        close = " That is within a standard error, so choose between them by their guarantees."
        yield (
            f"The best of another method is point {rival.point}, {_named(rival)}: {figure(rival)}."
            + (close if chosen.usefulness - rival.usefulness <= error else "")
        )
    best = max(points, key=lambda point: point.usefulness)
    if best.usefulness > chosen.usefulness:
        yield f"Point {best.point}, {_named(best)}, has {figure(best)}, but {best.ruled_out}."
    if baselines.blind_guess is not None and chosen.usefulness < baselines.blind_guess + 2 * error:
        yield "Even the winner predicts the target little better than a blind guess."
    if chosen.not_covered:
        yield f"The winner also publishes {', '.join(chosen.not_covered)}, outside its guarantee."


def _named(point: Point) -> str:
    return described(point.method, point.settings)
