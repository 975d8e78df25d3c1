"""Nested columns and suppression, beside an attacker who knows the true distribution."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from anonopt.attacks import dependence
from anonopt.attacks.battery import Battery
from anonopt.attacks.dependence import Dependence

QI, ROWS, CLINICS, AGES = ["county", "clinic", "age"], 2000, 120, 12
CLINIC_SHARES = np.random.default_rng(0).dirichlet(np.full(CLINICS, 2.0))
COUNTIES = np.random.default_rng(0).integers(15, size=CLINICS)


def people(seed):
    rng = np.random.default_rng(seed)
    clinic = rng.choice(CLINICS, ROWS, p=CLINIC_SHARES)
    table = pd.DataFrame({"county": COUNTIES[clinic], "clinic": clinic}).astype(str)
    return ("no " + table).assign(age=rng.integers(AGES, size=ROWS).astype(str))


MEMBERS, OTHERS, STRANGERS = map(people, (1, 2, 3))
EVERYONE, IS_MEMBER = pd.concat([MEMBERS, OTHERS]), np.arange(2 * ROWS) < ROWS


def is_rare(table):
    return table.groupby(QI)["age"].transform("size") < 3


def starred(table):
    """Rare rows lose their age, and then their clinic, and then their county."""
    for name in reversed(QI):
        table = table.assign(**{name: table[name].mask(is_rare(table), "*")})
    return table


def thinned(table):
    return table[~is_rare(table)]


@cache
def attacked(release, independent=False):
    return Battery(release(STRANGERS if independent else MEMBERS), MEMBERS, OTHERS, QI).run()


def informed_area(release):
    """Over the classes that cover a person: their rows over their true share."""
    cells = np.array([(f"no {COUNTIES[n]}", f"no {n}") for n in range(CLINICS)])
    scores, known = np.zeros(2 * ROWS), EVERYONE.to_numpy(str)
    for labels, rows in release.value_counts().items():
        labels = np.array(labels)
        clinics = ((cells == labels[:2]) | (labels[:2] == "*")).all(axis=1)
        share = CLINIC_SHARES[clinics].sum() / (1 if labels[2] == "*" else AGES)
        scores += ((known == labels) | (labels == "*")).all(axis=1) * rows / share
    return roc_auc_score(IS_MEMBER, scores)


@pytest.mark.parametrize("release", [starred, thinned])
def test_the_release_alone_gives_nearly_what_the_true_shares_do(release):
    found, informed = attacked(release), informed_area(release(MEMBERS))
    areas = dict(found.membership.by_attacker)
    narrowest, _ = areas.pop("narrowest class"), areas.pop("trained")
    assert narrowest > max(informed - 0.015, max(areas.values()) + 0.015)
    assert found.register.auc.value > informed


def test_a_register_tells_more_once_people_are_sought_in_their_narrowest_class():
    areas = attacked(starred).register.by_attacker
    assert areas["register's narrowest class"] > areas["register"] + 0.005


@pytest.mark.parametrize("release", [starred, thinned])
def test_nothing_is_found_in_a_release_of_other_people(release):
    found = attacked(release, independent=True)
    for area in (found.membership.auc, found.register.auc):
        assert area.low < 0.5 < area.high


def test_untrained_scores_use_neither_the_marks_nor_the_register_s_counts():
    release, crowd = starred(MEMBERS), pd.concat([OTHERS, *[OTHERS[:20]] * 50])
    marked, moved = (
        Battery(release, members, others, QI)._evidence.scores
        for members, others in ((MEMBERS, OTHERS), (pd.concat([MEMBERS, crowd]), OTHERS))
    )
    for name, scores in marked.items():
        assert moved[name] == pytest.approx(scores)


def test_a_class_s_share_is_a_plain_sum_over_the_tree(monkeypatch):
    monkeypatch.setattr(dependence, "_BLOCK", 5000)
    scene = Battery(starred(MEMBERS), MEMBERS, OTHERS, QI).scene
    model = Dependence(scene, np.random.default_rng(0))
    cells = np.indices([own.domain.size for own in scene.columns]).reshape(len(QI), -1)
    shares = model._shares[0][cells[0]]
    for parent, child, table in model._edges:
        shares = shares * table[cells[parent], cells[child]]
    pairs = scene.covering(cells)
    assert shares.sum() == pytest.approx(1)
    sums = np.bincount(pairs.classes, shares[pairs.records])
    assert model._classes == pytest.approx(sums, rel=1e-3)


def test_a_value_is_drawn_from_those_that_its_bin_and_its_label_share():
    table = pd.DataFrame({"x": np.arange(20).astype(str)})
    release = pd.DataFrame({"x": ["[3, 11]", "0.5", "{1|2|6|9|19}", "*"]})
    [column] = Battery(release, table, table, ["x"]).scene.columns
    covered = [set(range(3, 12)), set(), {1, 2, 6, 9, 19}, set(range(20))]
    bins, rng = np.arange(20) // 5, np.random.default_rng(0)
    for label, chosen in np.ndindex(4, 4):
        in_bin = set(np.flatnonzero(bins == chosen))
        drawn = column.draw_in(np.full(100, label), bins, np.full(100, chosen), rng)
        assert set(drawn) == (in_bin & covered[label] or in_bin)
        share = column.cover(np.array([label]), bins)[0, chosen]
        assert share == pytest.approx(len(in_bin & covered[label]) / 5, abs=1e-6)
