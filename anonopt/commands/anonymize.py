"""The job `anonymize`, and its Python function."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import pandas as pd
from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt

from anonopt.engine.operator import Operator
from anonopt.errors import InputError
from anonopt.operators.generalization.advice import refuse_the_impossible
from anonopt.operators.generalization.base import Generalization
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.setup import pose
from anonopt.runs.job import AnyCase, Job, Names
from anonopt.runs.result import Result
from anonopt.runs.run import Table, run
from anonopt.streaming.frame import stream_of
from anonopt.tables.frames import cell_text

MAX_LEAK = 0.1
_RECODINGS = {
    "levels": "global_recoding.levels:Levels",
    "cuts": "global_recoding.cuts:Cuts",
    "local": "local:LocalRecoding",
}


def _pairs(value: Any) -> Any:
    """`a=1,b=2`, or a list of `a=...`, as a mapping."""
    if isinstance(value, Mapping):
        return {str(name): item for name, item in value.items()}
    if not isinstance(value, str | list | tuple):
        return value
    terms = [
        str(term).partition("=") for term in (value.split(",") if isinstance(value, str) else value)
    ]
    if not all(equals for _, equals, _ in terms):
        raise ValueError(f"{value!r} should be written as COLUMN=VALUE.")
    return {name.strip(): item.strip() for name, _, item in terms}


def _share(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return value.strip().removesuffix("%").strip() + "e-2"
    return value


def _sources(value: Any) -> Any:
    """Hierarchies in forms that job.toml can hold: paths that it anchors, and lines of text."""

    def source(given: Any) -> Any:
        if isinstance(given, pd.DataFrame):
            return [[*map(cell_text, line)] for line in given.itertuples(index=False)]
        return Path(given) if isinstance(given, str) else given

    return {k: source(item) for k, item in value.items()} if isinstance(value, Mapping) else value


Share = Annotated[float, BeforeValidator(_share)]
ByColumn = BeforeValidator(_pairs)
Name = Annotated[str | None, BeforeValidator(str)]


class AnonymizeJob(Job):
    command: ClassVar[str] = "anonymize"
    groups_rows: ClassVar[bool] = True

    qi: Names
    sensitive: Names = ()
    target: Name = None
    person: Name = None

    k: int = Field(5, ge=1)
    max_suppression: Share = Field(0.05, ge=0, le=1)
    l_diversity: Any = None
    t_closeness: Any = None
    beta_likeness: Any = None
    delta_disclosure: Any = None
    alpha: Any = None
    max_average_risk: float | None = Field(None, gt=0, le=1)

    hierarchies: Annotated[Path | dict[Any, Path | Any] | None, BeforeValidator(_sources)] = None
    builders: Annotated[dict[str, str], ByColumn] = Field(default_factory=dict)
    date_format: str | None = None
    recoding: Annotated[Literal["levels", "cuts", "local"], AnyCase] = "cuts"
    labels: Annotated[Literal["hierarchy", "free"] | None, AnyCase] = None
    objective: str | dict[str, float] | None = None
    classifier: Any = "boosting"
    weights: Annotated[dict[str, NonNegativeFloat], ByColumn] = Field(default_factory=dict)
    min_level: Annotated[dict[str, NonNegativeInt], ByColumn] = Field(default_factory=dict)
    max_level: Annotated[dict[str, NonNegativeInt], ByColumn] = Field(default_factory=dict)

    means: Names = ()
    medians: Names = ()
    pseudonyms: Names = ()
    key_file: Path | None = None

    project: Names = ()
    max_leak: float | None = Field(None, ge=0, le=1)
    min_cosine: float | None = Field(None, ge=0, le=1)

    #: None streams a table if it is large, and the job allows.
    stream: bool | None = None

    def named_columns(self) -> tuple[str, ...]:
        single = tuple(name for name in (self.target, self.person) if name is not None)
        return self.qi + self.sensitive + single + self.keep + self.pseudonyms + self.project

    def read(self, path: Path) -> pd.DataFrame:
        from anonopt.streaming.reading import read_merged

        merged = read_merged(self, path)
        return super().read(path) if merged is None else merged

    def problem(self, frame: pd.DataFrame) -> Problem:
        if stream := stream_of(frame):
            return pose(self, pd.DataFrame(frame), stream.merging)
        if self.stream:
            raise InputError("Only a file or a folder can be streamed. Leave out stream.")
        return pose(self, frame)

    def operator(self, frame: pd.DataFrame) -> Operator:
        return self.joined(self.generalization(frame), frame)

    def generalization(self, frame: pd.DataFrame) -> Generalization:
        problem = self.problem(frame)
        refuse_the_impossible(problem)
        kind = pkgutil.resolve_name(f"anonopt.operators.generalization.{_RECODINGS[self.recoding]}")
        return kind(problem)

    def joined(self, generalization: Generalization, frame: pd.DataFrame) -> Operator:
        """The generalization, and in the same search the projection if one is asked for."""
        if not self.project:
            return generalization
        from anonopt.operators.joint.operator import joint_operator

        return joint_operator(
            generalization,
            frame,
            columns=self.project,
            max_leak=MAX_LEAK if self.max_leak is None else self.max_leak,
            min_cosine=self.min_cosine,
            seed=self.seed,
        )


def anonymize(table: Table, qi: Sequence[str] | str, k: int = 5, **options: Any) -> Result:
    """Find the most useful generalization of `table` that is k-anonymous in the columns `qi`.

    `table` is a DataFrame or a path. The options are the flags of `anonopt anonymize`, with
    underscores. The most used:

    sensitive, target, keep:  columns to publish unchanged; any other is left out
    max_suppression:          the share of rows that may be left out, 0.05 by default
    l_diversity, t_closeness: further requirements, such as "distinct:3" and 0.2
    hierarchies:              a folder, or by column a path, a DataFrame or a list of lines
    recoding:                 "levels", "cuts" (the default) or "local"
    objective:                "loss", "accuracy", "accuracy:2,cosine:1" and so on
    classifier:               a name, or any scikit-learn classifier
    means, medians:           quasi-identifiers to publish as their class's mean or median
    pseudonyms, key_file:     identifiers to publish as keyed pseudonyms; a new key file is made
    stream:                   keep a file's rows on disk, as is done by itself for a large one
    time, evaluations, seed:  the search's budget; without one it runs until it has converged

    The result has been verified. Nothing but a new key file is written until `result.save()`.
    Raises InputError for bad input, and RequirementError if no release meets the requirement.
    """
    return run(AnonymizeJob.parse({"qi": qi, "k": k, **options}), table)
