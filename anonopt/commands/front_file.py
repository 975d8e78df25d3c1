"""`front.json`: a front's points, and all that `pick` needs to release one of them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import Field

from anonopt.operators.generalization.plan import Stored, StoredPlan, Text
from anonopt.release.rehearsed import Rehearsal


class Point(Stored):
    """`cost` is the search's objective. `projection` holds a joint point's settings by name."""

    k: int = Field(ge=1, le=2**53)
    cost: float
    loss: float
    suppressed: int
    classes: int
    average_risk: float
    validation_accuracy: float | None = None
    projection: dict[str, bool | int | float | str] | None = None

    @property
    def file(self) -> str:
        return f"points/k{self.k}.npz"

    def figures(self) -> dict[str, Any]:
        return self.model_dump(exclude={"projection"}, exclude_none=True)


class Input(Stored):
    """`reading` holds the job's options for reading the table. A path is relative to the folder."""

    table: Path | None = None
    reading: dict[str, Any] = Field(default_factory=dict)
    rows: int
    sha256: str


class Projected(Stored):
    columns: tuple[Text, ...] = Field(min_length=1)
    max_leak: float = Field(ge=0, le=1)
    min_cosine: float | None = Field(None, ge=0, le=1)
    objective: dict[str, float]


class FrontFile(Stored):
    """`plan` is what the points share: a generalization's plan without its groups.

    `lookalike_auc` and `labels_per_row` are the rehearsal's, with which a picked point is compared.
    """

    objective: Text
    points: tuple[Point, ...] = Field(min_length=1)
    input: Input
    project: Projected | None = None
    rehearsal: Rehearsal | None = None
    lookalike_auc: float | None = Field(None, ge=0, le=1)
    labels_per_row: dict[str, float] | None = None
    crosstab: tuple[tuple[Text, ...], ...] | None = None
    plan: StoredPlan

    @property
    def needed_columns(self) -> tuple[str, ...]:
        return self.plan.needed_columns + (self.project.columns if self.project else ())

    def outline(self, chosen: int | None = None) -> dict[str, Any]:
        """The front as result.json and the report show it."""
        points = [point.figures() for point in self.points]
        return {"objective": self.objective, "chosen": chosen, "points": points}
