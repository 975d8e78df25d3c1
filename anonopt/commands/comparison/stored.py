"""`compare.json`: a comparison's points, its choice, and all that `pick` needs to release one."""

from __future__ import annotations

from typing import Any, Self

from pydantic import Field, model_validator

from anonopt.operators.generalization.plan import Stored, Text

FILE = "compare.json"


class Trial(Stored):
    """One release of part of the rows, measured on rows that it was not made from.

    accuracy:        R² for a numeric target. Each `_error` of a figure is its standard error
    marginal_error:  over triples of columns; `pair_error` is that over pairs
    ruled_out:       why it is not within the limits, if it is not
    """

    method: Text
    command: Text
    settings: dict[Text, Any]
    accuracy: float | None = None
    accuracy_error: float | None = None
    marginal_error: float | None = None
    pair_error: float | None = None
    cosine: float | None = None
    membership_auc: float | None = None
    membership_auc_error: float | None = None
    guarantee: Text = "none"
    verified: bool = False
    statement: Text = ""
    not_covered: tuple[Text, ...] = ()
    ruled_out: Text | None = None
    seconds: float = 0.0
    attacks: dict[Text, Any] | None = None

    @property
    def usefulness(self) -> float:
        """With no target, a release is as useful as its triples are true."""
        if self.accuracy is not None:
            return self.accuracy
        assert self.marginal_error is not None
        return 1 - self.marginal_error


class Point(Trial):
    """A finalist, made anew. `point` is its place in the list, from 0."""

    point: int
    on_front: bool
    membership_auc: float


class Baselines(Stored):
    """`score` is `accuracy` or `r2`. `fresh_sample` is the marginal error of the held-out rows."""

    score: Text | None = None
    classifier: Text | None = None
    raw: float | None = None
    blind_guess: float | None = None
    fresh_sample: float


class ComparisonFile(Stored):
    """
    on_public:  it was made on the public table, and the private rows played no part
    sha256:     of the private table's columns that have a role
    rows:       how many the points were made from, and how many they were measured on
    """

    points: tuple[Point, ...] = Field(min_length=1)
    chosen: int = Field(ge=0)
    why: tuple[Text, ...]
    max_membership: float | None
    on_public: bool
    baselines: Baselines
    rows: tuple[int, int]
    sha256: Text
    skipped: dict[Text, Text]
    trials: tuple[Trial, ...]

    @model_validator(mode="after")
    def _has_its_choice(self) -> Self:
        if self.chosen >= len(self.points):
            raise ValueError("chosen is not one of the points")
        return self
