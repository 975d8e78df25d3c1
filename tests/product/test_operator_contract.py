"""What every operator must do."""

import pickle
from functools import partial

import frictionless
import numpy as np
import pandas as pd
import pytest

from anonopt import VerificationError, read_release
from anonopt.commands.registry import make_job
from anonopt.engine.optimize import optimize
from anonopt.extend import Composed, Guarantee, Integer, Operator, Release, Scores, Space, tune
from anonopt.release import gate
from anonopt.runs.result import Result
from anonopt.tables import as_text
from tests.operators.network.studies import people

GENERALIZE = {"qi": "age,job", "k": 4}
NETWORK = {"user": "id", "rows_per_user": 3, "epsilon": 2, "delta": 1e-5}
JOBS = {
    "levels": ("anonymize", GENERALIZE | {"recoding": "levels"}),
    "cuts": ("anonymize", GENERALIZE),
    "local": ("anonymize", GENERALIZE | {"recoding": "local"}),
    "cells": ("anonymize", GENERALIZE | {"recoding": "cells"}),
    "clusters": ("anonymize", {"qi": "age,pay", "k": 4, "recoding": "clusters"}),
    "microaggregate": ("anonymize", GENERALIZE | {"microaggregate": "pay,x"}),
    "joint": ("anonymize", GENERALIZE | {"project": "pay,x", "max_leak": 0.5}),
    "projection": (
        "project",
        {"private": "age", "target": "ill", "keep": "pay,x", "max_leak": 0.7, "min_cosine": 0.2},
    ),
    "synthetic": ("synthesize", {"keep": "age,ill", "epsilon": 8, "delta": 1e-6}),
    "sum": ("network sum", NETWORK | {"column": "pay", "bounds": "0,6000"}),
    "histogram": ("network histogram", NETWORK | {"column": "age", "bins": "0,30,60,99"}),
    "sgd": (
        "network sgd",
        NETWORK | {"target": "ill", "keep": "age,pay", "public": people(100, seed=1)},
    ),
}


@pytest.fixture(scope="module", params=JOBS)
def posed(request):
    command, options = JOBS[request.param]
    frame = as_text(people(200).assign(x=np.random.default_rng(5).normal(size=600).round(3)))
    job = make_job(command, options)
    data = job.load(frame)
    return job, data, job.method.build(job.options, data)


def some_genomes(operator):
    drawn = operator.space.sample(np.random.default_rng(0), 3)
    return operator.repair(np.vstack([operator.starts()[:2], drawn]))


def test_starts_are_legal_and_repair_is_settled_after_one_pass(posed):
    operator = posed[2]
    genomes = some_genomes(operator)
    assert np.allclose(operator.space.snap(operator.starts()), operator.starts())
    assert np.allclose(operator.space.snap(genomes), genomes)
    assert np.array_equal(operator.repair(genomes), genomes)


def test_a_score_depends_on_neither_batch_nor_order_nor_process(posed):
    operator = posed[2]
    genomes = some_genomes(operator)
    together = operator.evaluate(genomes).packed()
    copy = pickle.loads(pickle.dumps(operator))
    alone = Scores.join([copy.evaluate(genome[None]) for genome in genomes[::-1]]).packed()
    assert np.array_equal(together, alone[::-1])


def test_the_winner_is_released_and_its_verifier_can_fail(posed, tmp_path):
    job, data, operator = posed
    outcome = optimize(operator, evaluations=30, jobs=1)
    assert outcome.scores.feasible[0]
    release = operator.release(outcome.plan)
    result = Result(job, data, release, {})
    assert result.guarantee.kind != "none"
    assert result.guarantee.verified
    assert result.guarantee.assumptions or result.guarantee.parts
    assert "operator" in result.plan
    damaged = {} if result.table is None else as_text(result.table).iloc[:2]
    with pytest.raises(VerificationError):
        gate.check(release, damaged, data)
    if result.table is not None:
        folder = result.save(tmp_path / "run") / "release"
        assert frictionless.validate(str(folder / "datapackage.json")).flatten(["note"]) == []
        assert read_release(folder, "draw").shape == result.table.shape


class AtLeast(Operator):
    def __init__(self, least):
        self.least, self.space = least, Space([Integer("n", 0, 30)])

    def evaluate(self, genomes):
        return Scores(genomes[:, 0], self.least - genomes[:, 0])

    def release(self, plan):
        raise NotImplementedError


class Pair(Composed):
    def __init__(self, frame, verify):
        super().__init__({"a": AtLeast(len(frame)), "b": AtLeast(11)})
        self.verify = verify

    def release(self, plan):
        genes = {name: genome[0] for name, genome in self.split(plan.genome).items()}
        return Release(Guarantee("none", "None."), self.verify, documents={"estimate.json": genes})


def test_composed_operators_are_tuned_together_and_pass_the_gate(tmp_path):
    frame, seen = pd.DataFrame({"x": range(7)}), []
    result = tune(partial(Pair, verify=seen.append), frame, evaluations=400)
    assert result.documents == seen[0] == {"estimate.json": {"a": 7, "b": 11}}
    assert (result.save(tmp_path / "run") / "release" / "estimate.json").exists()
    assert len(seen) == 2


class Hopeful(AtLeast):
    """Its cheap score asks for 9 less than its dear one, which only a retreat makes up."""

    finalists = 1

    def confirm(self, genomes):
        return Scores(genomes[:, 0], self.least + 9 - genomes[:, 0])

    def safer(self, genome):
        return genome + np.array([[4], [9], [12]])


def test_only_the_refused_part_of_a_composed_operator_retreats():
    class Both(Composed):
        release = None

    both = Both({"hopeful": Hopeful(5), "sure": AtLeast(11)})
    assert optimize(both, evaluations=600, jobs=1).plan.genome.tolist() == [14, 11]
    pair = Both({"refused": Hopeful(5), "passed": Hopeful(0)})
    assert pair.safer(np.array([5.0, 10.0])).tolist() == [[9, 10], [14, 10], [17, 10]]
