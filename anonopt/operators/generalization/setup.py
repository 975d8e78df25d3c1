"""Check an `anonymize` job against its table, and pose it as a problem for the operators."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, TypeVar

import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy, hierarchies_for
from anonopt.operators.generalization.averages import positions
from anonopt.operators.generalization.columns import Column, make_column
from anonopt.operators.generalization.problem import Merging, Problem
from anonopt.operators.generalization.pseudonyms import check_key_file
from anonopt.privacy.models import Requirement
from anonopt.privacy.options import parse_models
from anonopt.tables import find_columns
from anonopt.tables.frames import unnamed
from anonopt.utility.features import Feature, Floats
from anonopt.utility.objective import NEED_TARGET, parse_objective

if TYPE_CHECKING:
    from anonopt.commands.anonymize import AnonymizeJob

Value = TypeVar("Value")


@dataclass(frozen=True)
class Roles:
    """The job's columns, spelt as the table spells them."""

    qi: tuple[str, ...]
    sensitive: tuple[str, ...]
    target: str | None
    person: str | None
    pseudonyms: tuple[str, ...]
    published: tuple[str, ...]


def pose(job: AnonymizeJob, frame: pd.DataFrame, merging: Merging | None = None) -> Problem:
    if len(frame) == 0:
        raise InputError(f"The table has {frame.shape[1]} columns and 0 rows: nothing to publish.")
    roles = find_roles(job, frame)
    requirement = _requirement(job, roles)
    weight, carried = (merging.weight, merging.carried) if merging else (None, {})
    hierarchies = _hierarchies(job, frame, roles, requirement, weight)
    columns = _columns(job, frame, roles, hierarchies, weight)
    hierarchies |= {column.name: column.hierarchy for column in columns if column.hierarchy}
    features = {column.name: column.feature for column in columns}
    features |= {
        name: carried.get(name) or Feature.of(frame[name], weight)
        for name in roles.published
        if name not in features
    }

    warnings = [warning for hierarchy in hierarchies.values() for warning in hierarchy.warnings]
    problem = Problem(
        frame=frame,
        columns=columns,
        published=roles.published,
        features=features,
        requirement=requirement,
        objective={},
        sensitive=roles.sensitive,
        target=roles.target,
        person=roles.person,
        hierarchies=hierarchies,
        date_format=job.date_format,
        seed=job.seed,
        averages=_averages(job, frame, roles, features),
        pseudonyms=roles.pseudonyms,
        key_file=job.key_file,
        warnings=(*warnings, *_key_warnings(job)),
        merging=merging,
    ).predicting(job.classifier)
    return replace(problem, objective=_objective(job, roles, problem.obstacle))


def find_roles(job: AnonymizeJob, frame: pd.DataFrame) -> Roles:
    if not job.qi:
        raise InputError("Name at least one quasi-identifier, with qi.")
    if not job.project and (job.max_leak, job.min_cosine) != (None, None):
        raise InputError(
            "max_leak and min_cosine apply to projected columns; name them in project."
        )
    named = {
        "qi": job.qi,
        "sensitive": job.sensitive,
        "target": () if job.target is None else (job.target,),
        "person": () if job.person is None else (job.person,),
        "keep": job.keep,
        "project": job.project,
        "pseudonyms": job.pseudonyms,
    }
    found = {role: tuple(dict.fromkeys(find_columns(n, frame))) for role, n in named.items()}
    unchanged = {"sensitive", "target", "keep"}
    for one, other in combinations(found, 2):
        shared = [name for name in found[one] if name in found[other]]
        if shared and not {one, other} <= unchanged and {one, other} != {"person", "pseudonyms"}:
            raise InputError(f"The column {shared[0]!r} is named in both {one} and {other}.")
    shown = {name for role in (*unchanged, "qi") for name in found[role]}
    if job.keep_rest:
        shown |= set(frame.columns) - {*found["person"], *found["project"], *unnamed(list(frame))}
    return Roles(
        found["qi"],
        found["sensitive"],
        next(iter(found["target"]), None),
        next(iter(found["person"]), None),
        found["pseudonyms"],
        tuple(name for name in frame.columns if name in shown or name in found["pseudonyms"]),
    )


def _requirement(job: AnonymizeJob, roles: Roles) -> Requirement:
    models = parse_models(
        roles.sensitive,
        l_diversity=job.l_diversity,
        t_closeness=job.t_closeness,
        beta_likeness=job.beta_likeness,
        delta_disclosure=job.delta_disclosure,
        alpha=job.alpha,
    )
    return Requirement(job.k, job.max_suppression, models, job.max_average_risk)


def _hierarchies(
    job: AnonymizeJob,
    frame: pd.DataFrame,
    roles: Roles,
    requirement: Requirement,
    weight: Floats | None,
) -> dict[str, Hierarchy]:
    by_tree = [m.column for m in requirement.models if vars(m).get("distance") == "hierarchical"]
    names = tuple(dict.fromkeys([*roles.qi, *by_tree]))
    builders = _by_column("builders", job.builders, frame, names)
    hierarchies = hierarchies_for(
        frame, names, job.hierarchies, builders=builders, date_format=job.date_format, weight=weight
    )
    for name in set(by_tree) - set(hierarchies):
        raise InputError(f"Hierarchical t-closeness needs a hierarchy for {name!r}.")
    return hierarchies


def _columns(
    job: AnonymizeJob,
    frame: pd.DataFrame,
    roles: Roles,
    hierarchies: Mapping[str, Hierarchy],
    row_weight: Floats | None,
) -> tuple[Column, ...]:
    weights = _by_column("weights", job.weights, frame, roles.qi)
    floors = _by_column("min_level", job.min_level, frame, roles.qi)
    ceilings = _by_column("max_level", job.max_level, frame, roles.qi)
    if not any(weights.get(name, 1.0) for name in roles.qi):
        raise InputError("At least one quasi-identifier needs a weight above 0.")
    return tuple(
        make_column(
            name,
            frame[name],
            hierarchies.get(name),
            labels=job.labels,
            needs_tree=job.recoding == "levels",
            floor=floors.get(name),
            ceiling=ceilings.get(name),
            weight=weights.get(name, 1.0),
            row_weight=row_weight,
            date_format=job.date_format,
        )
        for name in roles.qi
    )


def _by_column(
    option: str, values: Mapping[str, Value], frame: pd.DataFrame, allowed: tuple[str, ...]
) -> dict[str, Value]:
    found = {find_columns([name], frame)[0]: value for name, value in values.items()}
    for name in set(found) - set(allowed):
        raise InputError(f"{option} names {name!r}, which is not a quasi-identifier.")
    return found


def _averages(
    job: AnonymizeJob, frame: pd.DataFrame, roles: Roles, features: Mapping[str, Feature]
) -> dict[str, str]:
    means = _by_column("means", dict.fromkeys(job.means, "mean"), frame, roles.qi)
    medians = _by_column("medians", dict.fromkeys(job.medians, "median"), frame, roles.qi)
    for name in means.keys() & medians.keys():
        raise InputError(f"The column {name!r} is named in both means and medians.")
    for name in means | medians:
        positions(name, features[name].values, job.date_format)
    return means | medians


def _key_warnings(job: AnonymizeJob) -> list[str]:
    if bool(job.pseudonyms) != (job.key_file is not None):
        raise InputError(
            "pseudonyms and key_file go together: name the identifiers, and a file outside the "
            "run folder for their secret key. A new file gets a random key."
        )
    return [] if job.key_file is None else check_key_file(job.key_file)


def _objective(job: AnonymizeJob, roles: Roles, obstacle: str | None) -> dict[str, float]:
    if job.objective is None:
        return parse_objective("accuracy,cosine" if roles.target and not obstacle else "loss")
    objective = parse_objective(job.objective)
    for measure in objective:
        if measure in NEED_TARGET and roles.target is None:
            raise InputError(f"The objective {measure} needs a target column.")
    if "accuracy" in objective and obstacle:
        raise InputError(f"Accuracy cannot be the objective here: {obstacle}.")
    return objective
