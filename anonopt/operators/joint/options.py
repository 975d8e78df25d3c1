"""The options of `anonopt anonymize`: a generalization's, and those of projected columns."""

from __future__ import annotations

from typing import Self

from pydantic import model_validator

from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.options.base import option
from anonopt.options.kinds import Names, Share


class AnonymizeOptions(GeneralizationOptions):
    """Generalize a table until it meets k-anonymity and its relatives."""

    project: Names = option(
        (), "Project these numeric columns in the same search.", "c,d", rare=True
    )
    max_leak: Share | None = option(
        None, "The most that they may add about the quasi-identifiers.", "R2", rare=True
    )
    min_cosine: Share | None = option(
        None, "The least mean cosine of the projected columns.", "U", rare=True
    )

    @model_validator(mode="after")
    def _limits_need_projection(self) -> Self:
        if not self.project and (self.max_leak, self.min_cosine) != (None, None):
            raise ValueError(
                "max_leak and min_cosine apply to projected columns; name them in project."
            )
        if self.project and (self.is_sample or self.population is not None or self.shift_dates):
            raise ValueError(
                "project does not go with sample_weight, household, population, population_size or "
                "shift_dates: its attackers do not see what those columns tell."
            )
        if self.max_membership and self.population is not None:
            raise ValueError(
                "max_membership does not go with population. With the population at hand, "
                "delta_presence limits membership by an exact count."
            )
        if self.max_risk and self.max_membership:
            raise ValueError("max_risk does not go with max_membership, which may draw a sample.")
        if self.microaggregate and self.project:
            raise ValueError("microaggregate does not go with project.")
        return self

    @property
    def leak_limit(self) -> float:
        return 0.1 if self.max_leak is None else self.max_leak
