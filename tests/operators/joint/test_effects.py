"""Pay tells age only to someone who knows what is usual for the other published columns."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from anonopt.attacks.attackers import CONFIRMING
from anonopt.commands.registry import make_job
from anonopt.operators.joint.leak import only_kept

ROWS = 4000
RNG = np.random.default_rng(0)
AGE, JOBS, (FIRMS, TOWNS) = (
    RNG.integers(20, 80, ROWS),
    RNG.integers(200, size=ROWS),
    RNG.integers(14, size=(2, ROWS)),
)
USUAL, NOISE = RNG.normal(0, 150, 200), RNG.normal(0, 5, ROWS)


def words(codes):
    return [f"w{code}" for code in codes]


def measured_and_recounted(columns, role, cells, pay):
    table = pd.DataFrame({"age": AGE, "pay": pay.round(2), "other": NOISE[::-1], **columns})
    roles = {"qi": ["age", *columns]} if role == "qi" else {"qi": "age", "keep": list(columns)}
    job = make_job("anonymize", {"k": 1, "recoding": "levels", "project": "pay,other", **roles})
    joint = job.operator(table)
    own = joint.vectors
    raw = own.space.decode(own.starts()[0]) | {"family": "drop", "clip": 8.0}
    sent = own.trial.simulate(
        own.designer.mechanism(own.space.encode(raw)), np.arange(ROWS), 9
    ).sent
    groups = {name: pd.factorize(table[name])[0] for name in columns} | {"age": AGE // 20}
    kept = np.ones(ROWS, dtype=bool)
    batches = own.trial.for_reporting(own.designer.mechanism(own.space.encode(raw)), sent)
    found = joint.leak.attack(only_kept(batches, kept), groups, kept, CONFIRMING)

    def error(*more):
        inputs = np.hstack([pd.get_dummies(cells), pd.get_dummies(AGE // 20), *more], dtype=float)
        return np.mean((cross_val_predict(Ridge(1e-3), inputs, AGE, cv=4) - AGE) ** 2)

    return found.by_column["age"], 1 - error(sent.vectors) / error()


@pytest.mark.parametrize(
    ("columns", "role", "cells"),
    [
        ({"job": words(JOBS)}, "keep", JOBS),
        ({"job": JOBS}, "keep", JOBS),
        ({"job": words(JOBS)}, "qi", JOBS),
        ({"firm": words(FIRMS), "town": words(TOWNS)}, "qi", 14 * FIRMS + TOWNS),
    ],
    ids=["kept", "codes", "labels", "classes"],
)
def test_the_leak_is_that_of_a_regression_on_every_value(columns, role, cells):
    measured, recounted = measured_and_recounted(columns, role, cells, USUAL[cells] + AGE + NOISE)
    assert recounted > 0.2
    assert measured == pytest.approx(recounted, abs=0.08)


def test_the_effects_invent_no_leak():
    pay = USUAL[JOBS] + NOISE
    assert measured_and_recounted({"job": words(JOBS)}, "keep", JOBS, pay)[0] < 0.04
