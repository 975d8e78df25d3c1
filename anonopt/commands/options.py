"""The options of the commands that are no operator's own."""

from __future__ import annotations

import re
from typing import Any, Self

from pydantic import field_validator, model_validator

from anonopt.operators.generalization.options import BuilderOptions
from anonopt.operators.joint.options import AnonymizeOptions
from anonopt.options.base import option
from anonopt.options.groups import DateOptions, FollowUpOptions, ReadingOptions, SampleOptions
from anonopt.options.kinds import Names, Share, TableSource

_RANGE = re.compile(r"\s*([0-9]{1,15})\s*(?:\.{2,3}|[-–…:,]|to)\s*([0-9]{1,15})\s*")
_OF_ONE_RELEASE = (
    "population",
    "k_map",
    "delta_presence",
    "max_risk",
    "microaggregate",
    "keep_zeros",
)


class FrontOptions(AnonymizeOptions):
    """Find the most useful release for each k in a range, in one search."""

    without_flag = frozenset({"table", "stream", *_OF_ONE_RELEASE})

    k: tuple[int, int] = option((2, 100), "The range of k. Default: 2..100.", "LO..HI", short="-k")  # type: ignore[assignment]
    min_accuracy: Share | None = option(
        None, "Release the greatest k whose validation accuracy, or R², is this.", "A", gt=0
    )

    @model_validator(mode="before")
    @classmethod
    def _is_left_out(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name in _OF_ONE_RELEASE:
            if given.get(name) is not None and (name == "population" or given[name]):
                raise ValueError(f"A front does not take {name}. Give it to anonymize.")
        return given

    @field_validator("recoding")
    @classmethod
    def _has_labels(cls, given: str) -> str:
        if given == "clusters":
            raise ValueError(
                "A front does not take the recoding clusters. Run anonymize for each k."
            )
        return given

    @field_validator("k", mode="before")
    @classmethod
    def _as_range(cls, given: Any) -> tuple[int, int]:
        ends = [*given[:1], *given[-1:]] if isinstance(given, range) else given
        text = "..".join(map(str, ends)) if isinstance(ends, list | tuple) else str(ends)
        match = _RANGE.fullmatch(text)
        if not match or not 1 <= int(match[1]) < int(match[2]):
            raise ValueError(f"k is {given!r}, but a front needs a rising range, as in -k 2..100.")
        return int(match[1]), int(match[2])


class PickOptions(FollowUpOptions):
    """Release one point of a front or of a comparison."""

    without_flag = frozenset({"run"})

    k: int | None = option(
        None,
        "Of a front: the least k; the best point that has it is released.",
        "K",
        short="-k",
        ge=1,
    )
    point: int | None = option(
        None, "Of a comparison: its number. Default: the chosen one.", "N", ge=0
    )


class AuditOptions(ReadingOptions, SampleOptions):
    """Measure a table's k, l, t and risk. Exit 1 if a stated requirement fails."""

    k: int | None = option(None, "Require classes of at least this size.", "K", short="-k", ge=1)
    max_suppression: Share | None = option(
        None, "A limit on rows with * in every quasi-identifier.", "SHARE"
    )
    hierarchies: Any = option(
        None,
        "For hierarchical distance, and for labels to be found in --population.",
        "DIR",
        rare=True,
    )

    @model_validator(mode="after")
    def _counts_or_estimates(self) -> Self:
        if self.population is not None and self.is_sample:
            raise ValueError(
                "With population, risk is counted for each row and not estimated. Leave out "
                "sample_weight and household."
            )
        if self.person and self.is_sample:
            raise ValueError(
                "The estimates of risk need one row for each person, so in an audit sample_weight "
                "and household do not go with person."
            )
        return self


class AttackOptions(ReadingOptions, DateOptions):
    """Measure what a generalized, projected or synthetic table gives away."""

    members: TableSource = option(..., "The table from which the release was made.", "TABLE")
    others: TableSource = option(..., "People like them who are not in that table.", "TABLE")
    qi: Names = option(..., "The columns that the attacker knows of a person.", "a,b,c")
    sensitive: Names = option((), "Columns whose values the attacker tries to infer.", "s,t")
    person: str | None = option(None, "The id of a person, if one may have several rows.", "COL")
    hierarchies: Any = option(None, "What the labels that are words stand for.", "DIR")
    seed: int = option(0, "The attackers' seed.", "N", rare=True, ge=0)


class InspectOptions(ReadingOptions, BuilderOptions):
    """Describe a table's columns, likely identifiers and risk, and draft a job for it."""
