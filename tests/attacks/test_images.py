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


@pytest.mark.parametrize("in_order", [True, False])
def test_labels_prove_no_order_among_members_who_are_sorted_by_them(in_order):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(600, 3)).round(3)).add_prefix("x")
    people["sex"] = rng.choice(["F", "M"], 600)
    members = people[:300].sort_values("sex", ignore_index=True)
    release = members[["sex"]].assign(
        z1=members["x0"] + members["x1"] + 3 * (members["sex"] == "F"),
        z2=members["x1"] - members["x2"],
    )
    if not in_order:
        release = release.sort_values(list(release), ignore_index=True)
    found = anonopt.attack(release, members=members, others=people[300:], qi=list(people))
    assert (found.membership_auc > 0.95) == in_order
    assert any("vectors were not attacked" in own for own in found.warnings) != in_order
