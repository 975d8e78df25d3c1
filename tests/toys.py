"""Small operators, tables and commands for the tests of runs. Workers import this module too."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier

from anonopt.cli import main
from anonopt.engine.operator import Improvement, Operator, Plan
from anonopt.search.scores import Scores
from anonopt.search.space import Integer, Real, Space

QI = "age,zip,job"


class Bowl(Operator):
    """Least at x = 0.3 throughout and n = 4, but n must be 6 or more."""

    patience = 200

    def __init__(self, genes=4, pause=0.0):
        self.space = Space([Integer("n", 0, 20), *(Real(f"x{i}", -1, 1) for i in range(genes))])
        self.pause, self.scored = pause, []

    def evaluate(self, genomes):
        self.scored += genomes.tolist()
        time.sleep(self.pause * len(genomes))
        cost = (genomes[:, 0] - 4) ** 2 + ((genomes[:, 1:] - 0.3) ** 2).sum(axis=1)
        return Scores(cost, 6 - genomes[:, 0])

    def release(self, plan):
        raise NotImplementedError


class Thorough(Bowl):
    """Refines, and then improves by a random walk that it keeps in `Plan.detail`."""

    refine_effort, improve_share = 5, 0.4

    def refine(self, genome, effort, seed):
        return genome + np.random.default_rng(seed).normal(0, 0.02, len(genome))

    def improve(self, plan, progress, seed, spread):
        steps = spread(_step, [seed, seed + 1, seed + 2])
        walk = np.append(plan.detail.get("walk", []), sum(steps) + progress)
        return Improvement(Plan(plan.genome, {"walk": walk}), Scores([np.sin(walk.sum())]), 10)


def _step(operator, seed):
    return np.random.default_rng(seed).normal()


class Picky(Bowl):
    """Its dearer score refuses any n below 9."""

    finalists = 4

    def __init__(self):
        super().__init__()
        self.confirmed = []

    def starts(self):
        return np.array([[15.0, 0, 0, 0, 0]])

    def confirm(self, genomes):
        self.confirmed += genomes.tolist()
        return Scores(genomes[:, 0], 9 - genomes[:, 0])


class Unplugged(Exception):
    pass


class Fragile(DummyClassifier):
    """Fails for as long as a file exists."""

    def __init__(self, flag=""):
        super().__init__()
        self.flag = flag

    def fit(self, X, y, sample_weight=None):
        if Path(self.flag).exists():
            raise RuntimeError("no licence")
        return super().fit(X, y, sample_weight)


def at_call(number, action):
    """A `watch` that acts at its nth call."""
    calls = iter(range(1, 10**9))
    return lambda progress: action() if next(calls) == number else None


def unplug():
    raise Unplugged


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def summary(outcome):
    """All of an outcome that does not depend on the clock."""
    detail = {name: array.tolist() for name, array in outcome.plan.detail.items()}
    history = [(point.evaluations, point.best) for point in outcome.history]
    scores, front = outcome.scores.packed().tolist(), outcome.front.tolist()
    return outcome.plan.genome.tolist(), detail, scores, outcome.evaluations, history, front


def people(rows=400):
    rng = np.random.default_rng(7)
    age, pay = rng.integers(18, 80, rows), rng.integers(10, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "zip": rng.integers(10_000, 10_040, rows),
            "job": rng.choice(["cook", "nurse", "pilot", "smith", "tutor"], rows),
            "pay": pay,
            "hours": pay // 3 + rng.integers(0, 20, rows),
            "rich": np.where(pay + rng.normal(0, 8, rows) > 50, "yes", "no"),
        }
    )


def command(*words):
    """The exit status of `anonopt WORDS`, run in this process."""
    try:
        main([str(word) for word in words])
    except SystemExit as end:
        return end.code
    raise AssertionError("the command did not exit")


def anonymizing(table, out, *more):
    return ["anonymize", table, "--qi", QI, "--evaluations", 600, "--out", out, "--quiet", *more]


def contents(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file()
    }


def failing_sync(monkeypatch, number, error):
    """Make the nth flush of a file to disk fail. Returns the list of those that were made."""
    calls, real = [], os.fsync

    def sync(handle):
        if Path(f"/dev/fd/{handle}").is_dir():
            return
        calls.append(handle)
        if len(calls) == number:
            raise error
        real(handle)

    monkeypatch.setattr(os, "fsync", sync)
    return calls
