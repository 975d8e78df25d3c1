"""Sanitize new records, or a new agent's, with a saved plan. Nothing is refitted."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from anonopt.attacks.images import KnownMechanism
from anonopt.errors import InputError, RequirementError
from anonopt.operators.projection import claims
from anonopt.operators.projection.amounts import Amounts, numbers_in
from anonopt.operators.projection.encoding import Encoder, categories
from anonopt.operators.projection.floors import LEAST_RECORDS, Floors, read_floors
from anonopt.operators.projection.leak import share
from anonopt.operators.projection.plan import ProjectionPlan
from anonopt.operators.projection.publishing import (
    check_floors,
    composing,
    cosine_figure,
    cosine_measures,
    shape_measures,
)
from anonopt.operators.projection.records import MOST_CLASSES, indicators
from anonopt.operators.projection.sanitizing import Sanitized, sanitize
from anonopt.operators.projection.screen import unexplained
from anonopt.operators.projection.split import LEAST_ROWS, agent_codes
from anonopt.release.release import Figure, Release
from anonopt.tables import find_columns, is_missing
from anonopt.tables.columns import a_few, folded
from anonopt.tables.schema import Schema
from anonopt.tables.vectors import Floats

_CHECKED_ROWS = 50_000


def apply_plan(plan: Mapping[str, Any], frame: pd.DataFrame) -> Release:
    """The table needs the plan's features. Its target, agent and floor columns may be absent."""
    saved = ProjectionPlan.read(plan)
    target = _optional(saved.target, frame)
    absent, frame = saved.absent(frame), saved.completed(frame)
    sanitized, floors = sanitize_new(saved, frame, None if target is None else frame[target])
    if saved.differential is None:
        _check_leak(sanitized, frame)
    released, agents = len(sanitized.table), agent_codes(frame, _optional(saved.agent, frame))
    measures = {
        "rows": len(frame),
        "withheld": len(frame) - released,
        **shape_measures(saved),
    }
    figures, warnings = (
        [Figure("Rows", f"{released:,}", f"{len(frame):,}")],
        composing(saved, agents),
    )
    if not absent:  # The cosine is that of the whole record.
        measures |= cosine_measures(sanitized.sent, floors)
        figures.append(cosine_figure(measures))
    elif unchecked := [name for name in absent if name in saved.private and not saved.differential]:
        warnings.append(f"The table has no {a_few(unchecked)}, so the leak was not checked again.")
    return Release(
        table=sanitized.table,
        claims=[claims.SanitizedVectors(sanitized, applied=True)],
        columns=claims.describe_columns(saved, with_target=target is not None),
        plan=saved.model_dump(),
        transform=saved.transform,
        measures=measures,
        figures=tuple(figures),
        warnings=(*new_record_warnings(sanitized), *warnings),
    )


def known_mechanism(plan: Any, people: pd.DataFrame) -> KnownMechanism:
    """What anyone who has the plan can work out: each person's vector, short of its noise."""
    saved = ProjectionPlan.read(plan)
    features = saved.encoder.encode(saved.completed(people), alone=saved.differential is not None)
    vectors = pd.DataFrame(saved.mechanism.clean(features), columns=saved.names)
    used = [name for name in saved.encoder.names if name not in saved.masked]
    return KnownMechanism(used, vectors, saved.mechanism.noise_covariance())


def reread(plan: Any, schema: Schema) -> Any:
    """The plan for a table of this schema, whose dates may be written in another way."""
    alike = {folded(name): column for name, column in schema.items()}
    columns = []
    for column in ProjectionPlan.read(plan).columns:
        own = schema.get(column.name) or alike.get(folded(column.name))
        if own and column.kind != "category":
            own.refuse_doubt()
            if not own.has_order:
                raise InputError(
                    f"The plan projects {column.name!r} as numbers, not as {own.kind}."
                )
            column = column.model_copy(update={"read_as": own})
        columns.append(column.model_dump())
    return {**plan, "columns": columns}


def sanitize_new(
    plan: ProjectionPlan, frame: pd.DataFrame, target: pd.Series | None = None
) -> tuple[Sanitized, Floors]:
    if frame.empty:
        raise InputError("The table has no rows to sanitize.")
    agents = agent_codes(frame, _optional(plan.agent, frame))
    values = read_floors(frame, _optional(plan.floor_column, frame), plan.min_cosine, agents)
    floors = Floors(values, agents)
    if plan.differential is None:
        _check_as_measured(plan, values, target)
    features = plan.encoder.encode(frame, alone=plan.differential is not None)
    sanitized = sanitize(plan, features, values, target)
    # Under differential privacy, the records must not decide whether they are published.
    if plan.differential is None:
        check_floors(plan, floors, sanitized.sent, np.arange(len(frame)))
    return sanitized, floors


def new_record_warnings(sanitized: Sanitized) -> tuple[str, ...]:
    features, warnings = sanitized.features, []
    if withheld := len(features) - len(sanitized.table):
        warnings.append(f"{withheld:,} records were under their cosine floor, and are withheld.")
    encoder = sanitized.plan.encoder
    drift = np.sqrt(np.bincount(encoder.owners, features.mean(axis=0) ** 2))
    drift[np.isin(encoder.names, sanitized.plan.masked)] = 0
    if len(features) >= LEAST_RECORDS and drift.max() > 1.5:
        warnings.append(
            f"These records are unlike the plan's: the mean of {encoder.names[drift.argmax()]!r} "
            f"is {drift.max():.1f} standard deviations away. Check its unit, or make a new plan."
        )
    return tuple(warnings)


def _check_as_measured(plan: ProjectionPlan, floors: Floats, target: pd.Series | None) -> None:
    """Refuse what would publish more of a record than the plan's attackers were shown."""
    assert plan.evidence is not None
    if plan.mode == "prefix" and floors.max() > plan.evidence.highest_floor:
        raise RequirementError(
            f"A floor of {floors.max():g} sends longer prefixes than those whose leak was "
            f"measured, at {plan.evidence.highest_floor:g}. Lower it, or make a new plan."
        )
    if target is None:
        return
    if (new := (plan.class_codes(target, plan.evidence.classes) < 0) & ~is_missing(target)).any():
        raise InputError(
            f"The target {plan.target!r} has values that the plan's leak was not measured with: "
            f"{a_few(target[new].unique())}. Correct or blank them, or make a new plan."
        )


def _check_leak(sanitized: Sanitized, frame: pd.DataFrame) -> None:
    """Refuse where even a linear attacker shows that the plan does not suit these records."""
    plan, table = sanitized.plan, sanitized.table.iloc[:_CHECKED_ROWS]
    if len(table) < max(LEAST_ROWS, 4 * len(plan.sigma)):
        return
    private = Encoder([column for column in plan.columns if column.name in plan.private])
    seen = table[plan.names].fillna(0).to_numpy()
    if plan.target in table:
        seen = np.hstack([seen, _target_as_seen(plan, table[plan.target])])
    views, owners, _ = private.with_views(frame.iloc[table.index], seen, np.arange(len(table)))
    secrets = np.nan_to_num(views - pd.DataFrame(views).mean().to_numpy())
    total = secrets.var(axis=0, ddof=1)
    leaks = share(total - unexplained(seen, secrets), total)
    if leaks.max(initial=0.0) > plan.max_leak + 3 / math.sqrt(len(table)):
        raise RequirementError(
            f"The plan does not carry over to these records: linear regression reads "
            f"{private.names[owners[leaks.argmax()]]!r} from them with an R² of "
            f"{leaks.max():.2f}, past the limit of {plan.max_leak:g}. Make a new plan for them."
        )


def _target_as_seen(plan: ProjectionPlan, target: pd.Series) -> Floats:
    if plan.target_borders is None:
        return indicators(categories(target)[0], MOST_CLASSES)
    amounts = Amounts(numbers_in(target), np.array(plan.target_borders))
    return np.hstack([indicators(amounts.bands, MOST_CLASSES), amounts.standardized])


def _optional(name: str | None, frame: pd.DataFrame) -> str | None:
    if name is None or folded(name) not in map(folded, frame.columns):
        return None
    return find_columns([name], frame)[0]
