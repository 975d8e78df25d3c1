"""A search that goes on from its checkpoint is the search that was never broken."""

import contextlib

import numpy as np
import pytest

from anonopt.engine import budget, saved
from anonopt.engine.optimize import optimize
from anonopt.runs.checkpoint import Checkpoint
from anonopt.search.scores import Scores
from tests.toys import Bowl, Picky, Thorough, Unplugged, at_call, summary, unplug


class TwoWays(Bowl):
    def evaluate(self, genomes):
        cost = super().evaluate(genomes)
        return Scores(np.column_stack([cost.objectives, -genomes[:, 1]]), cost.violations)


def saving(home):
    saved = Checkpoint(home)
    saved.begin({})
    return saved


def broken(operator, home, call, **options):
    with pytest.raises(Unplugged):
        optimize(operator, **options, checkpoint=saving(home), watch=at_call(call, unplug))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((Bowl, {"search": name}) for name in ("hybrid", "ga", "pso", "clpso", "random")),
        (Bowl, {"preset": "paper"}),
        (Bowl, {"evaluations": None}),
        (lambda: Bowl(genes=0), {}),
        (Thorough, {}),
        (Picky, {}),
        (TwoWays, {}),
    ],
)
def test_breaking_after_every_save_changes_nothing(kind, options, tmp_path, saving_always):
    options = {"evaluations": 400, "seed": 5, "jobs": 1} | options
    whole, pieces = kind(), kind()
    expected, outcome, breaks = optimize(whole, **options), None, -1
    while outcome is None:
        breaks += 1
        with contextlib.suppress(Unplugged):
            watch = at_call(2, unplug)
            outcome = optimize(pieces, **options, checkpoint=saving(tmp_path), watch=watch)
    assert summary(outcome) == summary(expected)
    assert breaks >= 1
    assert len(pieces.scored) <= 2 * len(whole.scored)


def test_a_finished_search_is_not_run_or_confirmed_again(tmp_path):
    first, again = optimize(Picky(), evaluations=200, checkpoint=saving(tmp_path)), Picky()
    assert summary(optimize(again, evaluations=200, checkpoint=saving(tmp_path))) == summary(first)
    assert (again.scored, again.confirmed) == ([], [])


def test_a_time_budget_goes_on_with_what_is_left(tmp_path, saving_always, monkeypatch):
    first, second = Bowl(), Bowl()
    monkeypatch.setattr(budget, "perf_counter", lambda: float(len(first.scored)))
    broken(first, tmp_path, 11, time=300, jobs=1)
    monkeypatch.setattr(budget, "perf_counter", lambda: 1e6 + len(second.scored))
    outcome = optimize(second, time=300, jobs=1, checkpoint=saving(tmp_path))
    assert 300 <= outcome.seconds == outcome.evaluations <= 316
    assert len(second.scored) <= 316 - len(first.scored) + 16


def damage_by_cutting(file):
    file.write_bytes(file.read_bytes()[:900])


def damage_by_flipping(file):
    content = bytearray(file.read_bytes())
    content[content.index(b"search.members") + 400] ^= 0xFF
    file.write_bytes(content)


def drop_an_array(file):
    with np.load(file) as arrays:
        kept = {name: arrays[name] for name in arrays if name != "search.credit"}
    np.savez(file, **kept)


def add_a_pickle(file):
    with np.load(file) as arrays:
        kept = dict(arrays)
    np.savez(file, **kept | {"search.credit": np.array([1.0, 1.0, 1.0], dtype=object)})


@pytest.mark.parametrize(
    "damage",
    [
        damage_by_cutting,
        damage_by_flipping,
        drop_an_array,
        add_a_pickle,
        lambda f: f.write_text(""),
    ],
)
def test_a_damaged_state_starts_again(damage, tmp_path, saving_always):
    broken(Bowl(), tmp_path, 5, evaluations=200)
    damage(tmp_path / "checkpoint" / "search-0.npz")
    operator, saved = Bowl(), saving(tmp_path)
    outcome = optimize(operator, evaluations=200, checkpoint=saved)
    assert summary(outcome) == summary(optimize(Bowl(), evaluations=200))
    assert (len(operator.scored), saved.searches[0].was_unfit) == (200, True)


def test_a_state_for_other_genes_starts_again(tmp_path, saving_always):
    broken(Bowl(genes=3), tmp_path, 5, evaluations=200)
    outcome = optimize(Bowl(), evaluations=200, checkpoint=saving(tmp_path))
    assert summary(outcome) == summary(optimize(Bowl(), evaluations=200))


def test_slow_saves_are_made_rarely(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(saved, "perf_counter", lambda: clock[0])
    file, saves = saving(tmp_path).next_search(Bowl(), "hybrid"), 0

    def slow_arrays():
        clock[0] += 1
        return {}

    while clock[0] < 1000:
        clock[0] += 0.5
        if file.is_due():
            file.save(slow_arrays)
            saves += 1
    assert 10 <= saves <= 21
