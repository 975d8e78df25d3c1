"""What a study computes, as public settings, and the step that a party takes on its own rows.

A party may get these from a stranger's file, so no setting can make a step exceed its sensitivity.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy.special import expit

from anonopt.operators.network.bins import MOST_CELLS, Binning, Categories, Intervals
from anonopt.operators.network.features import (
    MOST_FEATURES,
    ScaledColumn,
    Target,
    linear_model,
    signed_rows,
    standardized,
)
from anonopt.operators.network.options import MOST_ROUNDS, MOST_ROWS_PER_USER, parse_bounds
from anonopt.operators.network.routes import Floats
from anonopt.operators.network.users import Users, numbers
from anonopt.tables.columns import a_few

#: From the totals of the rounds so far, the vector that some rows add in the next one.
Step = Callable[[Sequence[Floats]], Floats]
Cap = Annotated[int, Field(ge=1, le=MOST_ROWS_PER_USER)]
MOMENTUM = 0.8


class Public(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _OneRound(Public):
    column: str
    rows_per_user: Cap

    @property
    def rounds(self) -> int:
        return 1

    @property
    def columns(self) -> list[str]:
        return [self.column]


class Sum(_OneRound):
    task: Literal["sum"] = "sum"
    bounds: tuple[float, float]

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        parse_bounds((min(self.bounds[0], 0), max(self.bounds[1], 0)))
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("the lower bound must come first")
        return self

    @property
    def description(self) -> str:
        return f"the sum of {self.column!r}, clipped to {list(self.bounds)}"

    @property
    def width(self) -> int:
        return 1

    @property
    def sensitivity(self) -> tuple[float, float]:
        """In the L2 and the L1 norm. A missing row adds 0, so 0 is always in the range."""
        span = self.rows_per_user * (max(self.bounds[1], 0) - min(self.bounds[0], 0))
        return span, span

    def step(self, frame: pd.DataFrame, users: Users) -> Step:
        values = numbers(frame[self.column])
        known = ~np.isnan(values)
        totals = users[known].totals(np.clip(values[known], *self.bounds), self.rows_per_user)
        return lambda _: np.array([math.fsum(totals)])

    def document(self, totals: Sequence[Floats], error: float) -> dict[str, Any]:
        settings = self.model_dump(include={"column", "bounds", "rows_per_user"})
        return {"value": float(totals[0][0]), "standard_error": error, **settings}


class Histogram(_OneRound):
    """The cells lie between `edges`, or else are the `categories`. `groups` has each one's bin."""

    task: Literal["histogram"] = "histogram"
    bins: tuple[str, ...] = Field(min_length=1, max_length=MOST_CELLS)
    edges: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    groups: tuple[Annotated[int, Field(ge=0)], ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _has_a_bin_for_each_cell(self) -> Self:
        if len(self.groups) != self._binning().cells or max(self.groups) >= len(set(self.bins)):
            raise ValueError("each cell needs one of the bins")
        return self

    @property
    def description(self) -> str:
        return f"the counts of {self.column!r} in {self.width:,} bins: {a_few(self.bins)}"

    @property
    def width(self) -> int:
        return len(self.bins)

    @property
    def sensitivity(self) -> tuple[float, float]:
        return math.sqrt(2) * self.rows_per_user, 2 * self.rows_per_user

    def step(self, frame: pd.DataFrame, users: Users) -> Step:
        cells = self._binning().locate(frame[self.column])
        weights = users[cells >= 0].weights(self.rows_per_user)
        counts = np.bincount(np.array(self.groups)[cells[cells >= 0]], weights, self.width)
        return lambda _: counts.astype(float)

    def document(self, totals: Sequence[Floats], error: float) -> dict[str, Any]:
        return {
            "value": dict(zip(self.bins, totals[0].tolist(), strict=True)),
            "standard_error": dict.fromkeys(self.bins, error),
            **self.model_dump(include={"column", "bins", "rows_per_user"}),
        }

    def _binning(self) -> Binning:
        return Intervals(self.edges) if self.edges else Categories(self.categories)


class Descent(Public):
    """Logistic regression by gradient descent, with one pooled gradient in each round.

    basis:   the map from a standardized row and a 1 to the space in which the model is trained
    people:  about how many there are, which scales the steps
    """

    task: Literal["sgd"] = "sgd"
    features: tuple[ScaledColumn, ...] = Field(min_length=1, max_length=MOST_FEATURES)
    target: Target
    basis: list[list[float]]
    start: list[float]
    people: int = Field(ge=1)
    rounds: int = Field(ge=1, le=MOST_ROUNDS)
    clip: float = Field(ge=1e-6, le=1)
    step_size: float = Field(gt=0, le=1e6)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if {len(self.basis), len(self.start), *map(len, self.basis)} != {self.width}:
            raise ValueError("the basis and the start need an entry for each feature, and one more")
        if not all(feature.spread > 0 for feature in self.features):
            raise ValueError("each feature needs a spread above 0")
        return self

    @property
    def columns(self) -> list[str]:
        return [self.target.column, *dict.fromkeys(own.column for own in self.features)]

    @property
    def description(self) -> str:
        target, *features = map(repr, self.columns)
        return (
            f"a model of whether {target} is {self.target.meaning}, from {', '.join(features)}, "
            f"and its gradient in each of {self.rounds} rounds"
        )

    @property
    def width(self) -> int:
        return len(self.features) + 1

    @property
    def sensitivity(self) -> tuple[float, None]:
        return 2 * self.clip, None

    def step(self, frame: pd.DataFrame, users: Users) -> Step:
        cells = frame[self.target.column]
        labels = Target.of(cells, self.target.positive, None).labels(cells)
        rows, known = standardized(frame, self.features), labels != 0
        with np.errstate(all="ignore"):
            rows = signed_rows(rows[known], labels[known], np.array(self.basis))
            rows[~(np.linalg.norm(rows, axis=1) <= 1 + 1e-12)] = 0
        return self.gradients(rows, users[known].weights(1))

    def gradients(self, rows: Floats, weights: Floats) -> Step:
        """`rows` are signed and of norm 1, and each person's `weights` add up to 1 at most."""

        def descent(totals: Sequence[Floats]) -> Floats:
            pulls = np.minimum(expit(-(rows @ self._tokens(totals)[-1])), self.clip)
            return (pulls * weights) @ rows

        return descent

    def token(self, totals: Sequence[Floats]) -> Floats:
        """The model: the mean of the last few, which costs no ε and averages noise away."""
        return self._tokens(totals)[-1 - len(totals) // 4 :].mean(axis=0)

    def document(self, totals: Sequence[Floats], error: float) -> dict[str, Any]:
        return linear_model(self.features, np.array(self.basis) @ self.token(totals)) | {
            "target": self.target.column,
            "positive": self.target.meaning,
            "radius": None,
            "start": "fitted to the tuning rows" if any(self.start) else "zero",
            **self.model_dump(include={"clip", "step_size", "rounds", "people"}),
        }

    def _tokens(self, totals: Sequence[Floats]) -> Floats:
        """The model at the start and after each round. By momentum, a gradient keeps pushing."""
        ages = np.maximum(np.arange(len(totals) + 1)[:, None] - np.arange(len(totals)), 0)
        pushes = (1 - MOMENTUM**ages) / (1 - MOMENTUM) * self.step_size / self.people
        moved = pushes @ np.reshape(totals, (len(totals), self.width))
        # Bounded, since an overflow would give a gradient that is not a number.
        return np.clip(self.start + moved, -1e100, 1e100)


Statistic = Sum | Histogram | Descent
