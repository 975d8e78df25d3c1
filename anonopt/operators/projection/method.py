"""The job `project`, and its Python function."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from anonopt.engine.operator import Operator
from anonopt.errors import InputError
from anonopt.operators.projection.design import read_settings
from anonopt.operators.projection.floors import Mode
from anonopt.operators.projection.operator import ProjectionOperator
from anonopt.operators.projection.records import RecordColumns, Records
from anonopt.operators.projection.requirement import (
    FAMILIES,
    MAX_LEAK,
    MIN_COSINE,
    PLAIN_NOISE_FAMILIES,
    PREFIX_FAMILIES,
    Limits,
    PrivacyBudget,
    objective_weights,
)
from anonopt.privacy.gaussian import check_budget
from anonopt.privacy.separation import check_separate
from anonopt.runs.job import AnyCase, Job, Names
from anonopt.runs.result import Result
from anonopt.runs.run import Table, run
from anonopt.tables import as_text, find_columns, read_table
from anonopt.utility.classifiers import make_classifier

_Name = Annotated[str, BeforeValidator(str)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Size = Annotated[float, Field(ge=1e-6, le=1e6)]
_NOT_PUBLIC = (
    "A matrix fitted on protected records gives no differential privacy: use a public table of "
    "other people, or leave out --epsilon for an empirical guarantee."
)


class ProjectJob(Job):
    command: ClassVar[str] = "project"

    private: Names
    target: _Name
    agent: _Name | None = None
    date_format: str | None = None

    max_leak: _Share | None = None
    min_cosine: _Share | None = None
    floor_column: _Name | None = None
    floor_mode: Annotated[Mode, AnyCase] = "mean"
    objective: str | dict[str, float] = "accuracy:10,cosine:1"
    classifier: Any = "logistic"

    family: Annotated[Literal["nrp", "brp", "pca", "asup", "drop", "shaped"] | None, AnyCase] = None
    m: int | None = Field(None, ge=1)
    sigma: float | None = Field(None, ge=0, le=1e6)
    norm_bound: _Size | None = None
    clip: _Size | None = None
    cell: float | None = Field(None, ge=0)
    fix: Annotated[dict[str, bool | float], BeforeValidator(read_settings)] = Field(
        default_factory=dict
    )

    epsilon: float | None = None
    delta: float | None = None
    public: Path | pd.DataFrame | None = None

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if not self.private:
            raise ValueError("Name at least one private column.")
        if self.floor_mode == "prefix":
            self._refuse_beside("the floor mode prefix", "m", "sigma", "norm_bound", "clip", "cell")
            if self.family not in (None, *PREFIX_FAMILIES):
                raise ValueError(f"The floor mode prefix needs {' or '.join(PREFIX_FAMILIES)}.")
        if (self.epsilon, self.delta) == (None, None) and self.public is None:
            return self
        if self.epsilon is None or self.delta is None or self.public is None:
            raise ValueError(
                "Differential privacy needs --epsilon, --delta and --public together: a matrix "
                "that is fitted on the protected records would void it. Leave all three out for "
                "an empirical guarantee."
            )
        check_budget(self.epsilon, self.delta)
        self._refuse_beside("epsilon", "sigma", "floor_column")
        if self.family == "asup":
            raise ValueError("The family asup has noise of its own, and does not go with epsilon.")
        if self.floor_mode != "mean":
            raise ValueError(
                f"The floor mode {self.floor_mode} looks at each record to decide what is sent, "
                "so it cannot be differentially private. Use mean, or leave out --epsilon."
            )
        return self

    def named_columns(self) -> tuple[str, ...]:
        single = (self.target, self.agent, self.floor_column)
        return self.private + self.keep + tuple(name for name in single if name is not None)

    def operator(self, frame: pd.DataFrame) -> Operator:
        roles, requirement = self._roles(frame), self._requirement()
        make_classifier(self.classifier, self.seed)
        options: dict[str, Any] = {"seed": self.seed, "date_format": self.date_format}
        if self.public is None:
            records = Records.read(frame, roles, floor=requirement.min_cosine, **options)
            return ProjectionOperator(frame, records, requirement, self.seed)
        try:
            public = self._public_table(self.public, roles)
            records = Records.read(public, roles, floor=requirement.min_cosine, **options)
        except InputError as error:
            raise InputError(f"In the public table: {error}") from None
        if frame.empty:
            raise InputError("The table has no rows to sanitize.")
        coded = records.features, records.encoder.encode(frame, alone=True)
        theirs, ours = (pd.DataFrame(rows.round(5) + 0.0) for rows in coded)
        check_separate(theirs, ours, _NOT_PUBLIC)
        return ProjectionOperator(frame, records, requirement, self.seed)

    def _refuse_beside(self, cause: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise ValueError(f"{name} cannot be set together with {cause}.")

    def _roles(self, frame: pd.DataFrame) -> RecordColumns:
        private = tuple(dict.fromkeys(find_columns(self.private, frame)))
        (target,) = find_columns([self.target], frame)
        agent, floors = (
            None if name is None else find_columns([name], frame)[0]
            for name in (self.agent, self.floor_column)
        )
        taken = [*private, *filter(None, [target, agent, floors])]
        if twice := [name for name in taken if taken.count(name) > 1]:
            raise InputError(
                f"The column {twice[0]!r} has two roles. It can be private, the target, the agent "
                "or the floors, but only one of them."
            )
        if re.fullmatch(r"z[0-9]+", target.casefold()):
            raise InputError(
                f"The vectors are published as z1, z2, …; rename the target {target!r}."
            )
        kept = find_columns(self.keep, frame)
        others = [n for n in frame.columns if n not in taken and (self.keep_rest or n in kept)]
        if not others:
            raise InputError(
                "There is nothing to project but the private columns. Name the other features "
                "with --keep a,b, or take them all with --keep-rest."
            )
        return RecordColumns((*private, *others), private, target, agent, floors)

    def _requirement(self) -> Limits:
        budget = None
        if self.epsilon is not None and self.delta is not None:
            budget = PrivacyBudget(self.epsilon, self.delta)
        # With a budget the usual floor is out of reach, and the leak is bounded anyway.
        max_leak, min_cosine = (MAX_LEAK, MIN_COSINE) if budget is None else (1.0, 0.0)
        every = FAMILIES if budget is None else PLAIN_NOISE_FAMILIES
        every = PREFIX_FAMILIES if self.floor_mode == "prefix" else every
        fixed = {name: getattr(self, name) for name in ("m", "sigma", "norm_bound", "clip")}
        return Limits(
            max_leak=max_leak if self.max_leak is None else self.max_leak,
            min_cosine=min_cosine if self.min_cosine is None else self.min_cosine,
            mode=self.floor_mode,
            families=every if self.family is None else (self.family,),
            fixed=self.fix | {name: value for name, value in fixed.items() if value is not None},
            cell=self.cell,
            budget=budget,
            weights=objective_weights(self.objective),
            classifier=self.classifier,
        )

    def _public_table(self, source: Path | pd.DataFrame, roles: RecordColumns) -> pd.DataFrame:
        """Under the protected table's spelling of the names. It need not name agents."""
        needed = [*roles.features, self.target]
        if isinstance(source, pd.DataFrame):
            public = as_text(source, decimal=self.decimal)
        else:
            layout = self.model_dump(include={"encoding", "separator", "decimal"})
            public = read_table(source, columns=self.columns, wanted=needed, **layout)
        names = [*roles.features, str(roles.target)]
        table = public[list(find_columns(names, public))].set_axis(names, axis=1)
        if roles.agent:
            table[roles.agent] = public.get(roles.agent, "")
        return table


def project(table: Table, private: Sequence[str] | str, target: str, **options: Any) -> Result:
    """Turn records into vectors that still predict `target`, and tell little of `private`.

    `table` is a DataFrame or a path. The options are the flags of `anonopt project`, with
    underscores. The most used:

    keep, keep_rest:          the other columns to project; any that has no role is left out
    agent:                    the column that says whose record a row is
    max_leak:                 the most R² that an attacker may reach, 0.1 by default
    min_cosine, floor_mode:   the utility floor, 0.6 by default; "mean", "gate" or "prefix"
    family, m, sigma:         fix what the search would otherwise tune
    epsilon, delta, public:   differential privacy, fitted on a public table
    time, evaluations, seed:  the search's budget; without one it runs until it has converged

    Without `epsilon` the guarantee is empirical: it names the attackers that were tried.
    Raises InputError for bad input, and RequirementError if no release meets the requirement.
    """
    return run(ProjectJob.parse({"private": private, "target": target, **options}), table)
