"""Swapping some cells between rows hides nobody whose other cells still match."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import anonopt
from anonopt.attacks.battery import Battery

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


@pytest.mark.parametrize("independent", [False, True])
def test_the_columns_that_were_not_swapped_tell_as_much_as_by_themselves(independent):
    rng = np.random.default_rng(2)
    sizes = {"zip": 150, **dict.fromkeys("abcdefg", 3), "ill": 4}
    table = pd.DataFrame({name: rng.integers(size, size=450) for name, size in sizes.items()})
    table = table.assign(h=rng.integers(3, size=450), i=rng.integers(3, size=450)).astype(str)
    members, others, release = table[:150], table[150:300], table[300 * independent :][:150]
    release = release.assign(**{n: rng.permutation(release[n]) for n in ("zip", "a", "e")})
    qi, true = [name for name in table if name != "ill"], list("bcdfghi")
    found = Battery(release, members, others, qi, sensitive=["ill"]).run()
    if independent:
        assert found.membership.auc.low < 0.5 and found.members_proven == 0
        assert found.linkage.harm.low <= 0 and found.inference["ill"].harm.low <= 0
        return
    fits = table[:300].set_index(true).index.isin(release.set_index(true).index)
    assert found.membership_auc > roc_auc_score(np.arange(300) < 150, fits) - 0.02 > 0.9
    alone = (~members.duplicated(true, keep=False)).mean()
    assert found.linkage.members.value == pytest.approx(alone)
    assert found.inference["ill"].members.value >= alone
    shared = members.set_index(true).index.isin(others.set_index(true).index)
    assert found.members_proven == (~shared).sum()


def test_matching_cells_find_nothing_in_an_independent_sample():
    assert anonopt.attack(STRANGERS, members=MEMBERS, others=OTHERS, qi=QI).membership_auc < 0.58


@pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
@pytest.mark.parametrize("change", ["swapped", "noisy", "renamed", None])
def test_one_changed_column_hides_no_row_that_the_other_kept_columns_find(change):
    rng = np.random.default_rng(3)
    changed = {
        "swapped": rng.permutation(MEMBERS["d"]),
        "noisy": MEMBERS["d"] + rng.normal(0, 0.1, ROWS),
        "renamed": "code " + MEMBERS["d"].astype(str),
        None: MEMBERS["d"],
    }
    bands = np.where(MEMBERS["a"] < 8, "[0, 7]", "[8, 14]")
    release = MEMBERS[["b", "c"]].assign(a=bands, d=changed[change])
    alone = ~release.duplicated(list("abc" if change else "abcd"), keep=False)
    found = anonopt.attack(release, members=MEMBERS, others=OTHERS, qi=["a"])
    assert found.linkage.members.value == pytest.approx(alone.mean())
    assert any("owners' own 'd'." in own for own in found.warnings) == bool(change)


def test_columns_that_are_nearly_constant_do_not_crowd_out_those_that_tell():
    rng = np.random.default_rng(4)
    people = pd.concat([MEMBERS, OTHERS], ignore_index=True)
    is_filled = np.arange(2 * ROWS) % 10 == 0
    for name in "vwxyz":
        people[name] = np.where(is_filled, rng.integers(1, 9999, 2 * ROWS), 0)
    members, others = people[:ROWS], people[ROWS:]
    found = anonopt.attack(members.assign(a="*"), members=members, others=others, qi=["a"])
    is_shown = people.set_index(QI[1:]).index.isin(members.set_index(QI[1:]).index)
    assert found.informed.value > roc_auc_score(people.index < ROWS, is_shown) - 0.02 > 0.95


def test_a_changed_column_hides_no_row_beside_means():
    means = MEMBERS["a"].groupby(MEMBERS["a"] < 8).transform("mean") + 0.01
    release = MEMBERS[["b", "c"]].assign(a=means, d="code " + MEMBERS["d"].astype(str))
    alone = ~release.duplicated(list("abc"), keep=False)
    found = anonopt.attack(release, members=MEMBERS, others=OTHERS, qi=["a"])
    assert found.linkage.members.value == pytest.approx(alone.mean(), abs=0.1)
