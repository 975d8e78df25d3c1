"""What a search reports on its way, and at its end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from anonopt.engine.operator import Plan
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes


@dataclass(frozen=True)
class Progress:
    """`best` is the first objective of the best feasible plan; `used` is None without a budget.

    A `note` is a sentence for the user to read now, in place of the figures.
    """

    evaluations: int
    seconds: float
    best: float | None
    used: float | None = None
    note: str | None = None


Watch = Callable[[Progress], None]


@dataclass(frozen=True)
class Outcome:
    """The winner, and how it was found.

    `front` holds the feasible genomes that no other beats; with one objective, the winner alone.
    """

    plan: Plan
    scores: Scores
    evaluations: int
    seconds: float
    history: tuple[Progress, ...]
    front: Genomes
    front_scores: Scores
    proven_optimal: bool = False
    interrupted: bool = False
