"""Find a person's own row among those of their class, by its vector."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from anonopt.attacks.images import Images, by_class
from anonopt.attacks.neighbours import Nearest
from anonopt.attacks.rates import Contrast, Rate
from anonopt.attacks.scene import Scene
from anonopt.tables.distinct import number_rows
from anonopt.tables.vectors import Floats, Rows

_MOST_RIVALS, _MOST_PAIRS, _PAIRS_AT_ONCE = 2_000, 100_000_000, 2**21
#: What a record's vector may be, each with its chance.
Cases = list[tuple[float, Images]]


def linked_rows(
    scene: Scene, nearest: Nearest, classes: Rows, owners: Rows, people: Rows
) -> Contrast:
    """How often the nearest row is a member's own: any of theirs, if `people` have several.

    Others have no row, so theirs is the chance of hitting a member's by lot within the class.
    """
    records, is_scored = scene.record_of[owners], scene.scored(nearest.asked)[owners]
    found, whose = nearest.points[records, 0], people[owners]
    right = (found >= 0) & (whose[found] == whose)
    rows = scene.by_record(np.bincount(classes, minlength=len(scene.sizes))[scene.pairs.classes])
    together = number_rows([classes, whose], len(owners))
    chance = np.bincount(together)[together] / np.maximum(rows[records], 1)
    return Contrast(Rate.of(right[is_scored]), Rate.of(np.minimum(chance, 1)[is_scored]))


def likeliest_rows(
    scene: Scene, cases: Cases, classes: Rows, vectors: Floats, seed: int
) -> Nearest:
    """For each record, the row that it explains better than others do whom its class covers.

    A row near the middle of its class is near everybody, so the nearest is seldom the best guess.
    """
    centre, white, rng = vectors.mean(axis=0), cases[0][1].white, np.random.default_rng(seed)
    rows, priors = (vectors - centre) @ white, np.log([share for share, _ in cases])
    expected = np.array([(images.of_records - centre) @ white for _, images in cases])
    crowding, groups = np.zeros(len(rows)), []
    most = min(_MOST_RIVALS, _MOST_PAIRS // len(rows)) // len(cases) + 1
    people = scene.members + scene.others
    for records, _, own in by_class(scene.links(), classes):
        groups.append((records, own))
        if not len(records):
            continue
        rivals = expected[:, rng.permutation(records.repeat(people[records]))[:most]]
        weights, rivals = (
            priors.repeat(rivals.shape[1]) - np.log(rivals.shape[1]),
            np.concatenate(rivals),
        )
        for part in np.array_split(own, 1 + len(own) * len(rivals) // _PAIRS_AT_ONCE):
            logs = weights - cdist(rows[part], rivals, "sqeuclidean") / 2
            crowding[part] = logsumexp(logs, axis=1)
    # As one more coordinate, it adds to the squared distance what it takes from the log odds.
    rows = np.c_[rows, np.sqrt(2 * (crowding - crowding.min()))]
    # One seed for every case, so that all of them ask the same records.
    found = [
        Nearest.among(np.pad(own, ((0, 0), (0, 1))), rows, groups, np.random.default_rng(seed))
        for own in expected
    ]
    costs = np.array([own.distances[:, 0] ** 2 / 2 for own in found]) - priors[:, None]
    best = costs.argmin(axis=0), np.arange(costs.shape[1])
    return replace(found[0], points=np.array([own.points for own in found])[best])
