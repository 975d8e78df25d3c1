"""The method behind `anonopt project`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from anonopt.attacks.images import KnownMechanism
from anonopt.engine.method import Dial, Method
from anonopt.errors import InputError
from anonopt.operators.projection.apply import apply_plan, known_mechanism, reread
from anonopt.operators.projection.options import PREFIX_FAMILIES, ProjectOptions
from anonopt.operators.projection.plan import ProjectionPlan
from anonopt.operators.projection.publishing import ProjectionOperator
from anonopt.operators.projection.records import RecordColumns, Records
from anonopt.operators.projection.requirement import (
    FAMILIES,
    MAX_LEAK,
    MIN_COSINE,
    PLAIN_NOISE_FAMILIES,
    Limits,
    PrivacyBudget,
    objective_weights,
)
from anonopt.options.groups import ApplyOptions
from anonopt.privacy.separation import check_separate
from anonopt.release.release import Release
from anonopt.tables.columns import folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema import Schema, guess_schema, read_frame, with_plain_numbers
from anonopt.tables.schema.declaring import restored
from anonopt.utility.classifiers import make_model

_NOT_PUBLIC = (
    "A matrix fitted on protected records gives no differential privacy: use a public table of "
    "other people, or leave out --epsilon for an empirical guarantee."
)
_SPECIAL = ("private", "target", "agent", "floor_column")


class Project(Method[ProjectOptions]):
    command, options, plans = "project", ProjectOptions, ("projection",)

    def needs(self, options: ProjectOptions) -> Needs:
        shared = ("private", "keep", "target")
        return Needs(
            {role: getattr(options, role) for role in (*_SPECIAL, "keep")},
            rest="keep" if options.keep_rest else None,
            may_share=[{role, "keep"} for role in _SPECIAL],
            tables={} if options.public is None else {"public": (options.public, shared)},
            copied=("agent", "floor_column"),
            groups_rows=False,
            spends_epsilon=options.epsilon is not None,
        )

    def build(self, options: ProjectOptions, data: Dataset) -> ProjectionOperator:
        columns, limits = _columns(data), _limits(options)
        frame = _with_plain_target(data.frame, data.schema, columns.target)
        make_model(options.classifier, options.seed)
        reading: dict[str, Any] = {"seed": options.seed, "schema": data.schema}
        reading |= {"classifier": options.classifier, "epsilon": options.epsilon}
        if (public := data.tables.get("public")) is None:
            records = Records.read(frame, columns, floor=limits.min_cosine, **reading)
            return ProjectionOperator(frame, records, limits, options.seed)
        public = _with_plain_target(public, data.schema, columns.target)
        if columns.agent:  # The public table need not name agents.
            public = public.assign(**{columns.agent: public.get(columns.agent, "")})
        try:  # What the job leaves open may be guessed from public rows.
            reading["schema"] = guess_schema(
                public[[*columns.features, columns.target]], data.schema
            )
            public = read_frame(public, reading["schema"])
            records = Records.read(public, columns, floor=limits.min_cosine, **reading)
        except InputError as error:
            raise InputError(f"The public table cannot be used. {error}") from None
        if frame.empty:
            raise InputError("The table has no rows to sanitize.")
        coded = records.features, records.encoder.encode(frame, alone=True)
        theirs, ours = (pd.DataFrame(rows.round(5) + 0.0) for rows in coded)
        check_separate(theirs, ours, _NOT_PUBLIC)
        return ProjectionOperator(frame, records, limits, options.seed)

    def needs_to_apply(self, plan: Mapping[str, Any], options: ApplyOptions) -> Needs:
        for name in ("max_suppression", "key_file"):
            if getattr(options, name) is not None:
                raise InputError(f"{name} is for a generalization, and this plan is a projection.")
        saved = ProjectionPlan.read(plan)
        noisy = saved.differential is not None
        schema = restored(plan.get("schema", {})) | saved.read_by
        needed = {"planned": saved.needed}
        return Needs(needed, groups_rows=False, spends_epsilon=noisy, schema=schema)

    def apply(self, plan: Mapping[str, Any], options: ApplyOptions, data: Dataset) -> Release:
        frame = _with_plain_target(data.frame, data.schema, plan.get("target"))
        return apply_plan(reread(plan, data.schema), frame)

    def sends_rows_alone(self, options: ProjectOptions) -> bool:
        return True

    def dials(self, options: ProjectOptions) -> list[Dial]:
        """The search holds its own estimate of the AUC to a limit, which the dial lowers."""
        advantage = (options.max_membership or 1.0) - 0.5
        return [
            lambda step: {"max_membership": round(0.5 + advantage / (1 + step), 3)} if step else {}
        ]

    def mechanism(self, plan: Mapping[str, Any], people: pd.DataFrame) -> KnownMechanism:
        return known_mechanism(plan, people)


def _with_plain_target(frame: pd.DataFrame, schema: Schema, target: str | None) -> pd.DataFrame:
    own = {name: column for name, column in schema.items() if folded(name) == folded(target or "")}
    return with_plain_numbers(frame, own)


def _columns(data: Dataset) -> RecordColumns:
    private, target, special = (
        data.roles["private"],
        data.roles["target"][0],
        data.columns(*_SPECIAL),
    )
    if re.fullmatch(r"z[0-9]+", target.casefold()):
        raise InputError(f"The vectors are published as z1, z2, …; rename the target {target!r}.")
    if not (others := [name for name in data.columns("keep") if name not in special]):
        raise InputError(
            "There is nothing to project but the private columns. Name the other features "
            "with --keep a,b, or take them all with --keep-rest."
        )
    agent, floors = data.column("agent"), data.column("floor_column")
    return RecordColumns((*private, *others), private, target, agent, floors, tuple(others))


def _limits(options: ProjectOptions) -> Limits:
    budget = None
    if options.epsilon is not None and options.delta is not None:
        budget = PrivacyBudget(options.epsilon, options.delta)
    # With a budget the leak is bounded anyway.
    max_leak, weights = MAX_LEAK if budget is None else 1.0, objective_weights(options.objective)
    # The cosine is only an objective, unless an option makes no sense without a floor.
    needs_floor = options.floor_mode != "mean" or options.floor_column or "paper" in weights
    min_cosine = MIN_COSINE if needs_floor and budget is None else 0.0
    every = FAMILIES if budget is None else PLAIN_NOISE_FAMILIES
    every = PREFIX_FAMILIES if options.floor_mode == "prefix" else every
    fixed = {name: getattr(options, name) for name in ("m", "sigma", "norm_bound", "clip")}
    return Limits(
        max_leak=max_leak if options.max_leak is None else options.max_leak,
        min_cosine=min_cosine if options.min_cosine is None else options.min_cosine,
        mode=options.floor_mode,
        families=every if options.family is None else (options.family,),
        fixed=options.fix | {name: value for name, value in fixed.items() if value is not None},
        cell=options.cell,
        budget=budget,
        weights=weights,
        classifier=options.classifier,
        max_membership=options.max_membership,
    )
