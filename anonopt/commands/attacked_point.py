"""Attack what a front's rehearsal cannot stand for: a point's own projection, labels or links."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from anonopt.commands.front_file import FrontFile, Point
from anonopt.engine.method import Dial
from anonopt.engine.operator import Plan
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError, RequirementError
from anonopt.operators.generalization.global_recoding.grouping import Unpacked
from anonopt.operators.generalization.plan import StoredPlan
from anonopt.operators.joint.method import Anonymize
from anonopt.operators.joint.options import AnonymizeOptions
from anonopt.operators.joint.setup import joint_operator
from anonopt.release.rehearsed import Rehearsal, deduction_alarm
from anonopt.release.release import Release
from anonopt.runs.membership_limit import MembershipLimit
from anonopt.runs.rehearsal import Stage, with_rehearsal
from anonopt.tables import find_columns
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Roles

#: A smaller estimate from look-alikes is within a rehearsal's own error, and raises no alarm.
_CLEAR_DRIFT = 0.02


@dataclass(frozen=True)
class _Settled(Anonymize):
    """A joint job whose search is over, so that a limit can only pass or refuse its release."""

    release: Release

    def solve(self, options: AnonymizeOptions, data: Dataset, tuner: Tuner) -> Release:
        return self.release

    def dials(self, options: AnonymizeOptions) -> list[Dial]:
        return [lambda step: {}]


def joint_release(front: FrontFile, point: Point, table: Unpacked, data: Dataset) -> Release:
    """The attackers are run here for the first time, so this may refuse the point."""
    assert front.project is not None
    project, seed = front.project, table.problem.seed
    projected = data.frame[list(find_columns(project.columns, data.frame))]
    joint = joint_operator(
        table,
        table.problem.frame.assign(**dict(projected.items())),
        columns=project.columns,
        max_leak=project.max_leak,
        min_cosine=project.min_cosine,
        seed=seed,
    )
    space = joint.vectors.space
    try:
        # A setting that came with a later release takes its first value.
        vectors = space.encode(space.decode(joint.vectors.starts()[0]) | (point.projection or {}))
    except (ValueError, TypeError):
        raise InputError("The point's projection is damaged. Run the front again.") from None
    release = joint.release(Plan(np.concatenate([table.space.low, space.snap(vectors)])))

    limit = front.rehearsal.measures.get("limit") if front.rehearsal else None
    options = AnonymizeOptions.model_construct(
        project=tuple(projected), seed=seed, max_membership=limit
    )
    data = replace(data, roles={**_roles(front.plan), "project": options.project})
    stage = Stage(_Settled(release), options, data, Tuner(options))
    if limit is None:
        return with_rehearsal(stage, release)
    try:
        return MembershipLimit(stage, may_sample=False).release()[0]
    except RequirementError as refusal:
        raise RequirementError(
            f"The point k = {point.k} is past the front's limit: pick a greater k. {refusal}"
        ) from None


def checked_point(front: FrontFile, release: Release, data: Dataset) -> Release:
    """A release that repeats its front's rehearsal, with what can be learnt of it alone."""
    options = AnonymizeOptions.model_construct()
    stage = Stage(Anonymize(), options, replace(data, roles=_roles(front.plan)), Tuner(options))
    release = _with_drift(stage, release, front)
    deduced = stage.deduced(release, release.measures["attacks"]["records_deduced"])
    if deduced is None:
        return release
    return Rehearsal(
        {**release.measures["attacks"], "records_deduced": deduced, "deduced_from": "release"},
        {"Records deduced from the release itself": f"{deduced:,}"},
        warnings=(),
        alarms=(deduction_alarm(deduced),) if deduced else (),
    ).added_to(release)


def _with_drift(stage: Stage, release: Release, front: FrontFile) -> Release:
    """A point's labels may be finer than the rehearsal's, and so tell more, as may linked rows."""
    rehearsed = release.measures["attacks"]
    auc, limit = rehearsed["membership_auc"], rehearsed.get("limit")
    real, then = (release, np.ones(stage.data.rows, dtype=bool)), front.lookalike_auc
    by_part = stage.drift_of_part(front.labels_per_row or {}, auc, *real)
    by_labels = 0.0 if then is None else stage.drift_of_labels(then, auc, real)
    drift = max(by_part, by_labels)
    if not drift:
        return release
    own = min(auc + drift, 1.0)
    alarm = (
        f"This point is estimated to tell who is in the table with an AUC of {own:.2f}, "
        f"where the front's rehearsal had {auc:.2f}."
    )
    if limit is not None and own > limit:
        raise RequirementError(f"{alarm} That is past the limit of {limit:g}: pick a greater k.")
    raised = {
        "membership_auc": own,
        "membership_auc_interval": [
            min(end + drift, 1.0) for end in rehearsed["membership_auc_interval"]
        ],
    }
    if own > (rehearsed["register_auc"] or 0.0):
        raised |= {key.replace("membership", "register"): figure for key, figure in raised.items()}
    alarms = (alarm,) if by_part or by_labels > _CLEAR_DRIFT else ()
    figures = {"Membership AUC, estimated for this point": f"{own:.3f}"}
    found = Rehearsal({**rehearsed, **raised}, figures, alarms, alarms, alarms if limit else ())
    return found.added_to(release)


def _roles(plan: StoredPlan) -> Roles:
    """As the front's job gave them."""
    single = {"target": plan.target, "person": plan.person}
    roles = {
        "qi": tuple(plan.columns),
        "sensitive": plan.sensitive,
        "pseudonyms": plan.pseudonyms,
        "microaggregate": plan.microaggregate,
        **{role: (name,) for role, name in single.items() if name},
        **plan.remade,
    }
    named = {name for names in roles.values() for name in names}
    return {**roles, "keep": tuple(name for name in plan.published if name not in named)}
