"""Swapping some cells between rows hides nobody whose other cells still match."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import anonopt

RNG, ROWS, QI = np.random.default_rng(0), 180, list("abcdef")
MEMBERS, OTHERS, STRANGERS = (
    pd.DataFrame(RNG.integers(15, size=(ROWS, len(QI))), columns=QI) for _ in range(3)
)


@pytest.mark.parametrize("swapped", ["a", "ab"])
def test_the_attack_does_as_well_as_a_count_of_matching_cells(swapped):
    rng = np.random.default_rng(1)
    release = MEMBERS.assign(**{name: rng.permutation(MEMBERS[name]) for name in swapped})
    everyone = np.vstack([MEMBERS, OTHERS])
    matches = (everyone[:, None] == release.to_numpy()).sum(axis=2).max(axis=1)
    plain = roc_auc_score(np.arange(2 * ROWS) < ROWS, matches)
    found = anonopt.attack(release, members=MEMBERS, others=OTHERS, qi=QI)
    assert found.membership_auc > plain - 0.02 > 0.9


def test_matching_cells_find_nothing_in_an_independent_sample():
    assert anonopt.attack(STRANGERS, members=MEMBERS, others=OTHERS, qi=QI).membership_auc < 0.58
