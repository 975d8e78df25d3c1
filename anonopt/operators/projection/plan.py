"""A projection as it is stored in plan.json: all that sanitizing a new record takes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from anonopt.errors import InputError
from anonopt.operators.projection.amounts import bands_of, numbers_in
from anonopt.operators.projection.design import Designer
from anonopt.operators.projection.encoding import Column, Encoder
from anonopt.operators.projection.floors import Mode
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.records import Records, class_codes
from anonopt.operators.projection.requirement import PrivacyBudget
from anonopt.search.space import Genomes
from anonopt.tables.columns import folded
from anonopt.tables.frames import cell_text
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.vectors import Rows

Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=0, le=1e100)]
Matrix = tuple[tuple[Annotated[float, Field(ge=-1e100, le=1e100)], ...], ...]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Differential(_Stored):
    """The budget, and the classes among which a label is randomized."""

    epsilon: float = Field(gt=0)
    delta: float = Field(gt=0, lt=1)
    label_share: float = Field(gt=0, lt=1)
    classes: tuple[str, ...] = Field(min_length=2)

    @property
    def budget(self) -> PrivacyBudget:
        return PrivacyBudget(self.epsilon, self.delta)

    @property
    def random_share(self) -> float:
        return self.budget.random_share(len(self.classes), self.label_share)


class Evidence(_Stored):
    """The attack that the plan withstood, and the floors and the target's classes that it met.

    folds:   on how many splits of the table it was made
    margin:  how far above `leak` the true figure may lie by the chance of the test rows
    """

    leak: Share
    attackers: tuple[str, ...]
    training_rows: int
    test_rows: int
    highest_floor: Share
    classes: tuple[str, ...]
    folds: int = 1
    margin: Share | None = None


class ProjectionPlan(_Stored):
    """`genes` is only for the reader; the mechanism is in the fields from `columns` on.

    A numeric target has `target_borders`, the ends of its bands. Under a budget, the classes are
    then the numbers that are published for the bands.
    """

    operator: Literal["projection"] = "projection"
    family: str
    genes: dict[str, Any] = Field(default_factory=dict)
    private: tuple[str, ...]
    target: str | None = None
    target_borders: tuple[float, ...] | None = None
    agent: str | None = None
    mode: Mode
    min_cosine: Share
    floor_column: str | None = None
    max_leak: Share
    differential: Differential | None = None
    evidence: Evidence | None = None
    columns: tuple[Column, ...] = Field(min_length=1)
    sigma: tuple[Size, ...] = Field(min_length=1)
    clip: float | None = Field(None, gt=0)
    caps: tuple[Size, ...] = ()
    matrix: Matrix
    jitter: Matrix | None = None

    @classmethod
    def of(cls, records: Records, designer: Designer, genome: Genomes) -> Self:
        mechanism, genes = designer.mechanism(genome), designer.genes(genome)
        need, roles, differential = designer.requirement, records.roles, None
        if need.budget is not None:
            classes, share = records.classes, genes["label_share"]
            if records.amounts:
                answers = records.amounts.answers(need.budget.random_share(len(classes), share))
                classes = tuple(cell_text(float(f"{answer:.12g}")) for answer in answers)
            differential = Differential(**vars(need.budget), label_share=share, classes=classes)
        return cls(
            family=genes["family"],
            genes=dict(compress(designer.space.decode(genome).items(), designer.active(genome)))
            | designer.fixed,
            private=roles.private,
            target=roles.target,
            target_borders=records.amounts.borders.tolist() if records.amounts else None,
            agent=roles.agent,
            mode=need.mode,
            min_cosine=need.min_cosine,
            floor_column=roles.floor_column,
            max_leak=need.max_leak,
            differential=differential,
            columns=records.encoder.columns,
            sigma=mechanism.sigma.tolist(),
            clip=mechanism.clip if mechanism.clip < math.inf else None,
            caps=mechanism.caps,
            matrix=mechanism.matrix.tolist(),
            jitter=None if mechanism.jitter is None else mechanism.jitter.tolist(),
        )

    @classmethod
    def read(cls, stored: Any) -> Self:
        if isinstance(stored, Mapping):  # The table's schema has been used when it was read.
            stored = {key: value for key, value in stored.items() if key != "schema"}
        try:
            plan = cls.model_validate(stored)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "the projection"
            raise InputError(f"The plan is damaged at {where}: {problem['msg']}.") from None
        if plan.evidence is None:
            raise InputError("The plan is damaged: it does not say what leak was measured.")
        return plan

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        n, m = self.encoder.width, len(self.sigma)
        rows = (*self.matrix, *(self.jitter or ()))
        if len(self.matrix) != n or any(len(row) != m for row in rows) or len(self.caps) > m:
            raise ValueError(f"the matrix should have {n} rows of {m} numbers")
        if self.jitter == ():
            raise ValueError("jitter should have rows, or be null")
        if self.mode == "prefix":
            matrix = self.mechanism.matrix
            changes = self.mechanism.draws or self.clip or self.caps
            if changes or m != n or not np.allclose(matrix.T @ matrix, np.eye(m), atol=1e-8):
                raise ValueError("the mode prefix needs an orthonormal basis, and no noise or clip")
        if self.differential and (self.mode != "mean" or self.clip is None or min(self.sigma) == 0):
            raise ValueError("differential privacy needs a clip, noise and the mode mean")
        borders, budget = self.target_borders, self.differential
        if budget and borders is not None and len(borders) + 1 != len(budget.classes):
            raise ValueError("the target should have one class more than it has borders")
        return self

    def transform(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each row's whole vector before its noise, and its target if it has one."""
        vectors = pd.DataFrame(
            self.mechanism.clean(self.encoder.encode(self.completed(rows))), columns=self.names
        )
        return vectors.join(rows[[name for name in rows if name == self.target]])

    @property
    def needed(self) -> list[str]:
        """The columns that new records must have. A floor is on the cosine of all of them."""
        has_floor = self.min_cosine or self.floor_column or self.mode != "mean"
        masked = [] if has_floor else self.masked
        return [name for name in self.encoder.names if name not in masked]

    def absent(self, rows: pd.DataFrame) -> list[str]:
        """The columns that these records lack, and can do without."""
        present, needed = set(map(folded, rows)), self.needed
        return [n for n in self.encoder.names if n not in needed and folded(n) not in present]

    def completed(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**dict.fromkeys(self.absent(rows), ""))

    def class_codes(self, target: pd.Series, classes: Sequence[str]) -> Rows:
        """Each cell's position among `classes`, or its band; -1 if it has none."""
        if self.target_borders is None:
            return class_codes(target, classes)
        return bands_of(numbers_in(target), self.target_borders)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.columns)

    @property
    def read_by(self) -> dict[str, ColumnSchema]:
        """The schema of the columns that are projected as numbers."""
        return {column.name: column.known for column in self.columns if column.kind != "category"}

    @cached_property
    def mechanism(self) -> Mechanism:
        jitter = None if self.jitter is None else np.array(self.jitter)
        matrix, sigma = np.array(self.matrix), np.array(self.sigma)
        return Mechanism(matrix, sigma, self.clip or math.inf, self.caps, jitter)

    @property
    def names(self) -> list[str]:
        return vector_names(len(self.sigma))

    @property
    def masked(self) -> list[str]:
        """The columns that the vectors do not depend on."""
        unused, owners = np.abs(self.mechanism.matrix).sum(axis=1) == 0, self.encoder.owners
        return [name for i, name in enumerate(self.encoder.names) if unused[owners == i].all()]


def vector_names(m: int) -> list[str]:
    return [f"z{place + 1}" for place in range(m)]
