"""Whether the quasi-identifiers pick out a person's row within their class, by its vector.

Squared error misses this: a projected birthday adds nothing to the birth date's R² beside its
year, and yet finds the row.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from anonopt.attacks.images import Images, KnownMechanism, shown_part
from anonopt.attacks.linking import Cases, likeliest_rows, linked_rows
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
_DONORS, _EXAMPLES_EACH, _MOST_CASES = 16, 2, 16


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
    features = records.features[chosen]
    names = pd.Series(classes[chosen]).map("class {}".format)
    people = known.iloc[chosen].reset_index(drop=True).assign(**{_CLASS: names})
    domains = [Domain(name, people[name], problem.schema.get(name, UNKNOWN)) for name in people]
    everyone, rows = np.ones(len(chosen), dtype=bool), np.arange(len(chosen))
    scene = Scene(people[[_CLASS]], domains, everyone, {}, everyone)

    def drawn(rows: Rows) -> Floats:
        normals = rng.normal(size=(len(rows), max(mechanism.draws, mechanism.m)))
        return mechanism.clean(features[rows]) + mechanism.noise(normals)

    unknown = ~np.isin(records.encoder.names, list(known))[records.encoder.owners]
    unknown &= mechanism.matrix.any(axis=1)
    guesses = list(_worked_out(scene, features, unknown, mechanism, rng))
    examples = np.tile(rows, _EXAMPLES_EACH)
    if unknown.any():
        # The unknown columns may go with the known ones, which only examples show.
        guesses.append([(1.0, Images.learnt(scene, domains, examples, drawn(examples), rng))])
    vectors = drawn(rows) if published is None else published[chosen]
    guessed = [likeliest_rows(scene, own, scene.class_of, vectors, problem.seed) for own in guesses]
    guessed.append(guesses[0][0][1].nearest_rows(scene, scene.class_of, vectors, rng))
    shown = [
        Domain(name, problem.frame[name].iloc[chosen], problem.schema.get(name, UNKNOWN))
        for name in problem.published
        if name not in known and unknown.any()
    ]
    if (part := shown_part(domains, shown, rows, mechanism.clean(features), rng)) is not None:
        rest = Images.learnt(scene, domains, examples, drawn(examples) - part[examples], rng)
        guessed.append(
            likeliest_rows(scene, [(1.0, rest)], scene.class_of, vectors - part, problem.seed)
        )
    owners = owners_of(problem.frame, problem.person)[chosen]
    found = (linked_rows(scene, own, scene.class_of, rows, owners).harm.value for own in guessed)
    return max(*found, 0.0)


def _worked_out(
    scene: Scene, features: Floats, unknown: Flags, mechanism: Mechanism, rng: np.random.Generator
) -> Iterator[Cases]:
    """With the unknown coordinates as noise, and again with those of few values tried in turn.

    A yes or no that is mixed into a vector blurs it far less than noise of the same variance.
    """
    donors = rng.choice(features, _DONORS)

    def expected(given: Floats, blurred: Flags) -> Floats:
        own = donors if blurred.any() else donors[:1]
        total = np.zeros((len(given), mechanism.m))
        for donor in own:
            total += mechanism.clean(np.where(blurred, donor, given))
        return total / len(own)

    few = unknown & np.array([len(pd.unique(own)) <= _MOST_CASES for own in features.T])
    # With no known coordinate in the vectors, the cases would be the same for everybody.
    is_worth_trying = few.any() and mechanism.matrix[~unknown].any()
    for tried in [np.zeros_like(few), *([few] if is_worth_trying else [])]:
        blurred = unknown & ~tried
        left = mechanism.clean(features) - expected(features, blurred)
        spread = mechanism.noise_covariance() + np.cov(left, rowvar=False, bias=True)
        kinds = features[:, tried] @ rng.random(tried.sum())
        firsts, counts = np.unique(kinds.round(9), return_index=True, return_counts=True)[1:]
        cases = []
        for case in np.argsort(-counts, kind="stable")[:_MOST_CASES]:
            given = np.where(tried, features[firsts[case]], features)
            means = expected(given, blurred) + left.mean(axis=0)
            images = Images.exact(scene, KnownMechanism((), pd.DataFrame(means), spread))
            cases.append((counts[case] / len(features), images))
        yield cases
