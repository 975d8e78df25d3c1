"""Noisy vectors are attacked about as well as by someone who knows how they were made."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

import anonopt

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")


@pytest.mark.parametrize(("width", "groups"), [(16, 1), (10, 20)])
def test_noisy_vectors_are_weighed_within_their_classes(width, groups):
    rng, count = np.random.default_rng(1), 1000
    records, group = rng.normal(size=(2 * count, width)), rng.integers(groups, size=2 * count)
    vectors = records[:count] + rng.normal(size=(count, width))
    ratios = np.exp((vectors**2).sum(axis=1) / 4 - cdist(records, vectors, "sqeuclidean") / 2)
    scores = (ratios * (group[:, None] == group[:count])).sum(axis=1)
    best = roc_auc_score(np.arange(2 * count) < count, scores)

    people = pd.DataFrame(records.round(3)).add_prefix("x")
    release = pd.DataFrame(vectors).add_prefix("z")
    if groups > 1:
        people["group"] = [f"g{own}" for own in group]
        release["group"] = people["group"][:count]
    found = anonopt.attack(release, members=people[:count], others=people[count:], qi=list(people))
    assert found.membership_auc > best - 0.03 > 0.65
