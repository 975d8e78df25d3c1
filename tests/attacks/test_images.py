"""Noisy vectors are attacked about as well as by someone who knows how they were made."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import anonopt
from anonopt.attacks.battery import Battery
from anonopt.attacks.images import KnownMechanism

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


@pytest.mark.parametrize("is_of_members", [True, False])
def test_a_register_weighs_each_vector_against_everybody(is_of_members):
    rng = np.random.default_rng(0)
    # Many small crowds, which a model of the release cannot learn and a register holds.
    points = rng.normal(0, 8, (60, 3))[rng.geometric(0.06, 1500) % 60] + rng.normal(size=(1500, 3))
    table = pd.DataFrame(points.round(4), columns=[*"abc"])
    sent = table[:500] if is_of_members else table[1000:]
    vectors = sent.to_numpy() + rng.normal(0, 0.4, (500, 3))
    mechanism = KnownMechanism([*"abc"], table[:1000].add_prefix("z"), 0.16 * np.eye(3))
    release, people = pd.DataFrame(vectors, columns=["za", "zb", "zc"]), table.astype(str)
    found = Battery(release, people[:500], people[500:1000], [*"abc"], mechanism=mechanism).run()
    chances = softmax(-cdist(table[:1000], vectors, "sqeuclidean") / 0.32, axis=0).sum(axis=1)
    exact = roc_auc_score(np.arange(1000) < 500, chances)
    assert found.register.by_attacker.get("register's likelihood", 0.5) == pytest.approx(
        exact, abs=0.01 if is_of_members else 0.05
    )
    assert (found.register.auc.low > 0.5) == is_of_members
    assert not is_of_members or found.register.auc.value > found.membership_auc + 0.02
