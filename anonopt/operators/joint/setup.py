"""Check a joint job's columns, and set its operator up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from anonopt.engine.operator import Operator
from anonopt.errors import InputError
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.joint.linkage import knowable
from anonopt.operators.joint.publishing import Joint, refuse_linked_rows
from anonopt.operators.joint.vectors import Vectors
from anonopt.operators.projection.encoding import categories
from anonopt.operators.projection.records import RecordColumns, Records
from anonopt.operators.projection.requirement import MIN_COSINE, PLAIN_NOISE_FAMILIES, Limits
from anonopt.tables import find_columns


def joint_operator(
    generalization: Operator,
    frame: pd.DataFrame,
    *,
    columns: Sequence[str],
    max_leak: float,
    min_cosine: float | None,
    seed: int,
) -> Joint:
    """`generalization` beside a projection of `columns`, which may add at most `max_leak`."""
    if not isinstance(generalization, GlobalRecoding):
        raise InputError(
            "Projected columns go with the recodings levels and cuts. Local recoding changes its "
            "labels after the search, when the leak has been judged."
        )
    problem, names = generalization.problem, tuple(dict.fromkeys(find_columns(columns, frame)))
    if twice := [name for name in names if name in (*problem.published, problem.person)]:
        raise InputError(f"The column {twice[0]!r} cannot be projected and have another role too.")
    if taken := [name for name in problem.published if name[:1] in "zZ" and name[1:].isdigit()]:
        raise InputError(f"The vectors are published as z1, z2, …; rename the column {taken[0]!r}.")
    ids = (problem.person, *problem.pseudonyms)
    refuse_linked_rows(frame, [name for name in problem.published if name in ids])
    for name in (name for name in problem.published if name not in problem.qi):
        # The attackers would take them for one value, and so miss what the spelling tells.
        if len(categories(frame[name])[1]) < frame[name].nunique():
            raise InputError(
                f"The column {name!r} spells one value, or a gap, in several ways, which may tell "
                "rows apart. Spell each in one way."
            )
    floor, prediction = MIN_COSINE if min_cosine is None else min_cosine, problem.prediction
    roles = RecordColumns(
        names, tuple(problem.qi), problem.target if prediction else None, problem.person
    )
    records = Records.read(
        frame,
        roles,
        floor=floor,
        seed=seed,
        schema=problem.schema,
        test=prediction.test if prediction else None,
        classifier=prediction and prediction.classifier,
        # A label hides a threshold only from the few rows whose label spans it, so what the
        # vectors seem to add there is mostly chance.
        thresholds=False,
    )
    requirement = Limits(max_leak=max_leak, min_cosine=floor, families=PLAIN_NOISE_FAMILIES)
    known = knowable(problem, frame[list(records.roles.features)])
    return Joint(generalization, Vectors(records, requirement, replace(problem, seed=seed)), known)
