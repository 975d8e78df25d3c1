"""Whether the quasi-identifiers pick out a person's row within their class, by its vector.

Squared error misses this: a projected birthday adds nothing to the birth date's R² beside its
year, and yet finds the row.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from anonopt.attacks.battery import Battery
from anonopt.attacks.images import KnownMechanism
from anonopt.operators.generalization.exposure.rules import determined
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.records import Records
from anonopt.privacy.dependence.cells import sampled_positions
from anonopt.privacy.surveys.shifted_dates import owners_of
from anonopt.tables.distinct import number_rows
from anonopt.tables.vectors import Flags, Rows
from anonopt.utility.features import Feature

_CLASS, _MOST_ROWS = "\0class", 10_000


def knowable(problem: Problem, projected: pd.DataFrame) -> pd.DataFrame:
    """The quasi-identifiers, and the projected columns that could be looked up from them."""
    rows = sampled_positions(len(projected))
    features = {name: Feature.of(cells) for name, cells in projected.iloc[rows].items()}
    following = projected[[n for n in determined(problem, rows, features) if n in projected]]
    return problem.frame[problem.qi].assign(**dict(following.items()))


def added_linkage(
    problem: Problem,
    known: pd.DataFrame,
    groups: Mapping[str, Rows],
    kept: Flags,
    records: Records,
    mechanism: Mechanism,
) -> float:
    """The share of people whose own row is found from what is `known` of them, less chance's.

    The attacker has the mechanism, since a regression on the vectors would not learn its clipping.
    """
    classes = number_rows(groups.values(), len(kept))
    # Whole classes are taken, since a part of one would be easier to link.
    order = np.random.default_rng(problem.seed).permutation(classes.max() + 1)[classes]
    chosen = np.flatnonzero(kept & (order <= np.sort(order[kept])[:_MOST_ROWS][-1]))
    names = pd.Series(classes[chosen]).map("class {}".format)
    people = known.iloc[chosen].reset_index(drop=True).assign(**{_CLASS: names})
    vectors = pd.DataFrame(mechanism.clean(records.features[chosen])).add_prefix("\0")
    used = np.unique(records.encoder.owners[mechanism.matrix.any(axis=1)])
    columns = [records.encoder.names[place] for place in used]
    owners = owners_of(problem.frame, problem.person)[chosen]
    attacks = Battery(
        vectors.assign(**{_CLASS: names}),
        people,
        people,
        list(people),
        mechanism=KnownMechanism(columns, pd.concat([vectors] * 2), mechanism.noise_covariance()),
        schema=problem.schema,
        people=np.r_[owners, owners + owners.max() + 1],
        seed=problem.seed,
    )
    assert attacks.vector_linkage is not None
    return max(attacks.vector_linkage.harm.value, 0.0)
