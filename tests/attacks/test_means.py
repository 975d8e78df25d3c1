"""What a register learns from the means of small classes."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.attacks.means import _cancelling

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QI = ["pay", "height"]


def people(seed):
    rng = np.random.default_rng(seed)
    columns = {"pay": (20_000, 90_000), "height": (1500, 2000), "pulse": (50, 100)}
    return pd.DataFrame({name: rng.integers(*ends, 180) for name, ends in columns.items()})


def in_threes(table):
    table = table.assign(band=table["pay"].rank(method="first").sub(1) // 30)
    table = table.sort_values(["band", "height"]).drop(columns="band")
    return table.assign(**table.groupby(np.arange(len(table)) // 3)[QI].transform("mean").round(2))


def test_the_sets_that_add_up_are_those_of_brute_force():
    gaps = np.random.default_rng(0).normal(0, 2, (11, 2))
    fitting = {own for own in combinations(range(11), 4) if abs(gaps[[*own]].sum(0)).max() <= 1}
    assert {tuple(np.flatnonzero(own)) for own in _cancelling(gaps, 4)} == fitting != set()


def test_means_prove_their_members_and_link_their_rows():
    members, others = people(0), people(1)
    found = anonopt.attack(in_threes(members), members=members, others=others, qi=QI)
    assert found.members_proven > 150 and found.register.auc.value > 0.9
    assert found.linkage.members.value > 0.6 > 0.2 > found.linkage.others.value


def test_the_means_of_strangers_prove_nothing():
    found = anonopt.attack(in_threes(people(2)), members=people(0), others=people(1), qi=QI)
    assert found.members_proven == 0 and found.register.auc.low < 0.5
    assert found.linkage.harm.low < 0
