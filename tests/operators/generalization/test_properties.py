"""No release breaks its requirement or holds an untrue cell. ANONOPT_CASES sets how many to try."""

import os
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from anonopt import InputError, RequirementError, VerificationError
from anonopt.engine.operator import Plan
from anonopt.engine.optimize import optimize
from anonopt.release import gate
from anonopt.tables import as_text, sort_rows
from anonopt.tables.dataset import Dataset
from tests.operators.generalization.plain import meets, operator, random_table, shares

QI = ["a", "b", "c"]
MODELS = st.one_of(
    st.tuples(
        st.just("l_diversity"), st.sampled_from(["distinct:2", "entropy:1.9", "recursive:3,2"])
    ),
    st.tuples(
        st.just("t_closeness"), st.sampled_from(["0.25", "ordered:0.2", "hierarchical:0.25"])
    ),
    st.sampled_from([("beta_likeness", "1"), ("beta_likeness", "enhanced:2"), ("alpha", "0.75")]),
    st.just(("delta_disclosure", "1.2")),
)
JOBS = st.fixed_dictionaries(
    {
        "k": st.integers(1, 7),
        "recoding": st.sampled_from(["levels", "cuts", "local", "cells"]),
        "labels": st.sampled_from([None, "hierarchy", "free"]),
        "max_suppression": st.sampled_from([0, 0.05, 0.3, 1]),
        "objective": st.sampled_from(["loss", "discernibility", "cosine", "loss:2,cosine"]),
        "search": st.sampled_from(["hybrid", "hybrid", "ga", "random"]),
    },
    optional={"person": st.just("who"), "max_average_risk": st.sampled_from([0.1, 0.3])},
)


def covers(label, value, tree):
    if label in ("*", value) or any(chain[0] == value and label in chain for chain in tree):
        return True
    if interval := re.fullmatch(r"\[(\d+), (\d+)\]", label):
        return value.isdigit() and int(interval[1]) <= int(value) <= int(interval[2])
    return label.startswith("{") and any(covers(m, value, tree) for m in label[1:-1].split("|"))


@settings(
    max_examples=int(os.environ.get("ANONOPT_CASES", 200)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.integers(0, 2**32 - 1), st.integers(1, 90), JOBS, st.lists(MODELS, max_size=2).map(dict))
def test_every_release_is_true_and_meets_its_requirement(seed, rows, job, models):
    if job["recoding"] == "cells":
        job["labels"] = None
    rng = np.random.default_rng(seed)
    frame, trees = random_table(rng, rows)
    for name, gap in (("a", ""), ("b", "?"), ("who", "")):
        frame.loc[rng.random(rows) < rng.choice([0, 0.1]), name] = gap
    frame = as_text(frame)
    given_trees = {name: trees[name] for name in QI if rng.random() < 0.6}
    if "hierarchical" in models.get("t_closeness", ""):
        given_trees["s"] = trees["s"]
    try:
        task = operator(
            frame, qi=QI, sensitive="s", hierarchies=given_trees or None, **job, **models
        )
        plan = optimize(task, search=job["search"], evaluations=60, seed=seed, jobs=1).plan
    except RequirementError:
        event("refused")
        assert models or "person" in job or "max_average_risk" in job or rows < job["k"]
        return
    except InputError:
        event("refused")
        assert len(set(frame["s"])) == 2  # One known value, and a marker that may be another.
        assert "?" in set(frame["s"])
        return
    event("released")
    release = task.release(plan)
    table = release.table
    gate.check(release, sort_rows(table), Dataset(task.problem.frame))

    assert rows - len(table) <= job["max_suppression"] * rows + 1e-9
    assert table["s"].tolist() == frame["s"][table.index].tolist()
    for name in QI:
        tree = getattr(task.problem.hierarchies.get(name), "chains", ())
        for label, value in set(zip(table[name], frame[name][table.index], strict=True)):
            assert covers(label, value, tree), (name, label, value)
    risk = 0
    for _, members in table.groupby(QI):
        people = set(frame["who"][members.index]) - {""} if "person" in job else members.index
        assert max(len(people), 1) >= job["k"]
        risk += len(members) / max(len(people), 1) / len(table)
        for option, spec in models.items():
            if not spec.startswith(("hierarchical", "enhanced")):  # These rest on the verifier.
                for whole in (frame["s"], table["s"]):
                    assert meets(option, spec, shares(members["s"]), shares(whole))
    assert risk <= job.get("max_average_risk", 1) + 1e-9


def test_the_gate_stops_a_plan_that_the_search_got_wrong():
    frame, _ = random_table(np.random.default_rng(0), 60)
    task = operator(frame, qi=QI, k=10, max_suppression=1)
    # The genes depend on k, so the lax operator must decode a plan of its own.
    lax = operator(frame, qi=QI, k=1)
    task.recode = lambda plan: lax.recode(Plan(lax.space.high))
    release = task.release(Plan(task.space.high))
    with pytest.raises(VerificationError, match="not 10"):
        gate.check(release, sort_rows(release.table), Dataset(frame))
