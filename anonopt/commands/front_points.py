"""From a search over k to the points of a front, and the point that an accuracy floor allows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from anonopt.commands.front_file import Point
from anonopt.commands.front_search import Candidate
from anonopt.engine.operator import Operator, Plan
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.exposure.kept import personal_columns, sample
from anonopt.operators.generalization.exposure.rules import determined
from anonopt.operators.generalization.exposure.wording import alarms
from anonopt.operators.generalization.global_recoding.grouping import Unpacked, pack
from anonopt.operators.generalization.measures import outline, singled_out
from anonopt.operators.generalization.surveys.households import (
    TooManyHouseholds,
    as_asked,
    in_whole_households,
)
from anonopt.privacy.risk import most_exposed

Option = TypeVar("Option", Candidate, Point)
Settled = tuple[dict[int, tuple[Point, bytes]], list[str]]

#: Accuracy is taken not to rise with k by more than this many standard errors.
STANDARD_ERRORS = 3


def settled(
    operator: Operator, generalization: Generalization, found: Sequence[Candidate]
) -> Settled:
    """By k, the points that no other beats; and warnings of what their k does not count.

    A point's k is counted, and may exceed its gene's.
    """
    problem, genes = generalization.problem, len(generalization.space)
    points: list[tuple[Point, bytes]] = []
    warnings, following = {}, determined(problem, *sample(problem))
    personal = personal_columns(problem)
    for candidate in _from_the_top(found):
        if points and candidate.cost >= points[-1][0].cost:
            continue
        plan = Plan(candidate.plan.genome[:genes], candidate.plan.detail)
        try:
            recoded = in_whole_households(
                as_asked(problem, candidate.k), generalization.recode(plan)
            )
        except TooManyHouseholds:
            continue
        packed = pack(generalization, plan, recoded)
        k = min(outline(problem, recoded)["k"], problem.greatest_k or candidate.k)
        # What a label may name depends on k, so the figures are those of the point as it is picked.
        at_k = replace(problem, requirement=replace(problem.requirement, k=k), greatest_k=None)
        picked = Unpacked(at_k, generalization.recoding, packed).recode(plan)
        figures = outline(problem, picked) | {"k": k}
        exposed = singled_out(at_k, picked, following, personal)
        figures["average_risk"] = most_exposed(figures | exposed)["average_risk"]
        warnings[k] = [
            f"The point of k = {k} is at risk, and others may be. {own}"
            for own in alarms(at_k.requirement, figures | exposed, problem.person)
        ]
        if operator is not generalization:
            settings = list(operator.space.decode(candidate.plan.genome).items())[genes:]
            figures["projection"] = {name.partition(".")[2]: value for name, value in settings}
        points.append((Point(cost=candidate.cost, **figures), packed))
    if not points:
        raise TooManyHouseholds("With their households, every point suppresses too many rows.")
    packed_as = {id(point): packed for point, packed in points}
    front = {own.k: (own, packed_as[id(own)]) for own in _unbeaten([own for own, _ in points])}
    return front, next((warnings[k] for k in front if warnings[k]), [])


def _from_the_top(options: Sequence[Option]) -> list[Option]:
    return sorted(options, key=lambda option: (-option.k, option.cost))


def _unbeaten(options: Sequence[Option]) -> list[Option]:
    """In order of k, those that cost less than every one with a k as great."""
    front: list[Option] = []
    for option in _from_the_top(options):
        if not front or option.cost < front[-1].cost:
            front.append(option)
    return front[::-1]


def greatest_accurate(
    ks: Sequence[int], accuracy: Callable[[int], tuple[float, float]], floor: float
) -> int | None:
    """The greatest k whose accuracy reaches the floor. `accuracy` also gives its standard error.

    Accuracy falls with k only roughly, and each figure costs three fits. So bisection skips the ks
    that are clearly below the floor, and the rest are tried from the top.
    """
    low, high, middle = -1, len(ks), len(ks) - 1
    while high - low > 1:
        found, error = accuracy(ks[middle])
        low, high = (low, middle) if found + STANDARD_ERRORS * error < floor else (middle, high)
        middle = (low + high) // 2
    return next((k for k in reversed(ks[: low + 1]) if accuracy(k)[0] >= floor), None)
