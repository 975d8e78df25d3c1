"""Whether the quasi-identifiers pick out a person's row within their class, by its vector.

Squared error misses this: a projected birthday adds nothing to the birth date's R² beside its
year, and yet finds the row.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from anonopt.attacks.images import Images, KnownMechanism, linked_rows
from anonopt.attacks.neighbours import Nearest
from anonopt.attacks.scene import Scene
from anonopt.hierarchy.covers import Domain
from anonopt.operators.generalization.exposure.rules import determined
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.records import Records
from anonopt.privacy.dependence.cells import sampled_positions
from anonopt.privacy.surveys.shifted_dates import owners_of
from anonopt.tables.distinct import number_rows
from anonopt.tables.schema import UNKNOWN
from anonopt.tables.vectors import Flags, Floats, Rows
from anonopt.utility.features import Feature

_CLASS, _MOST_ROWS, _MOST_PUBLISHED = "\0class", 10_000, 50_000
_DONORS, _EXAMPLES_EACH = 16, 2
_MOST_RIVALS, _MOST_PAIRS, _PAIRS_AT_ONCE = 2_000, 100_000_000, 2**21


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
    published: Floats | None = None,
) -> float:
    """The share of people whose own row is found from what is `known` of them, less chance's.

    The attacker has the mechanism, since a regression on the vectors would not learn its clipping.
    Until there are `published` vectors, the noise is drawn here.
    """
    rng, classes = np.random.default_rng(problem.seed), number_rows(groups.values(), len(kept))
    # Whole classes are taken, since a part of one would be easier to link.
    order = rng.permutation(classes.max() + 1)[classes]
    most = _MOST_ROWS if published is None else _MOST_PUBLISHED
    chosen = np.flatnonzero(kept & (order <= np.sort(order[kept])[:most][-1]))
    clean = mechanism.clean(records.features[chosen])
    names = pd.Series(classes[chosen]).map("class {}".format)
    people = known.iloc[chosen].reset_index(drop=True).assign(**{_CLASS: names})
    domains = [Domain(name, people[name], problem.schema.get(name, UNKNOWN)) for name in people]
    everyone, rows = np.ones(len(chosen), dtype=bool), np.arange(len(chosen))
    scene = Scene(people[[_CLASS]], domains, everyone, {}, everyone)

    def drawn(rows: Rows) -> Floats:
        normals = rng.normal(size=(len(rows), max(mechanism.draws, mechanism.m)))
        return clean[rows] + mechanism.noise(normals)

    unknown = ~np.isin(records.encoder.names, list(known))[records.encoder.owners]
    expected = _expected(records.features[chosen], unknown, mechanism, rng)
    left = clean - expected
    spread = mechanism.noise_covariance() + np.cov(left, rowvar=False, bias=True)
    worked_out = KnownMechanism(list(known), pd.DataFrame(expected + left.mean(axis=0)), spread)
    guesses = [Images.exact(scene, worked_out)]
    if mechanism.matrix[unknown].any():
        # The unknown columns may go with the known ones, which only examples show.
        examples = np.tile(rows, _EXAMPLES_EACH)
        guesses.append(Images.learnt(scene, domains, examples, drawn(examples), rng))
    vectors = drawn(rows) if published is None else published[chosen]
    owners = owners_of(problem.frame, problem.person)[chosen]
    found = (
        linked_rows(scene, own, scene.class_of, rows, owners).harm.value
        for images in guesses
        for own in (
            images.nearest_rows(scene, scene.class_of, vectors, rng),
            _likeliest_rows(scene, images, vectors, rng),
        )
    )
    return max(*found, 0.0)


def _expected(
    features: Floats, unknown: Flags, mechanism: Mechanism, rng: np.random.Generator
) -> Floats:
    """Each record's mean vector, with the unknown coordinates of some people in turn."""
    total = np.zeros((len(features), mechanism.m))
    for donor in rng.choice(features, _DONORS):
        total += mechanism.clean(np.where(unknown, donor, features))
    return total / _DONORS


def _likeliest_rows(
    scene: Scene, images: Images, vectors: Floats, rng: np.random.Generator
) -> Nearest:
    """For each record, the row that it explains best in comparison with its classmates.

    A row near the middle of its class is near everybody, so the nearest is seldom the best guess.
    """
    centre = vectors.mean(axis=0)
    expected, rows = ((own - centre) @ images.white for own in (images.of_records, vectors))
    crowding, groups = np.empty(len(rows)), []
    most = min(_MOST_RIVALS, _MOST_PAIRS // len(rows) + 1)
    for own in pd.Series(scene.class_of).groupby(scene.class_of).indices.values():
        groups.append((np.unique(scene.record_of[own]), own))
        rivals = expected[scene.record_of[rng.permutation(own)[:most]]]
        for part in np.array_split(own, 1 + len(own) * len(rivals) // _PAIRS_AT_ONCE):
            logs = -cdist(rows[part], rivals, "sqeuclidean") / 2
            crowding[part] = logsumexp(logs, axis=1)
    # As one more coordinate, it adds to the squared distance what it takes from the log odds.
    apart = np.sqrt(2 * (crowding - crowding.min()))
    return Nearest.among(np.pad(expected, ((0, 0), (0, 1))), np.c_[rows, apart], groups, rng)
