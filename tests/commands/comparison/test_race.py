"""How a comparison spends its budget, on made-up methods whose true figures are known."""

from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.commands.comparison.contenders import Contender
from anonopt.commands.comparison.contest import Contest
from anonopt.commands.comparison.stored import Baselines, Trial
from anonopt.commands.comparison.verdict import as_points, winner
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError, RequirementError
from anonopt.options.groups import SearchOptions

RUNGS = tuple({"rung": rung} for rung in range(9))


class Bench:
    """Each method has an accuracy at its top rung, and a last rung that is within the limit."""

    def __init__(self, methods, lucky=()):
        self.methods, self.lucky = methods, lucky

    def baselines(self, final):
        return Baselines(raw=0.9, fresh_sample=0)

    def run(self, contender, settings, final):
        name, rung = contender.name, settings["rung"]
        top, last_safe = self.methods[name]
        if name == "unfit":
            raise InputError("It does not fit.")
        if name == "broken":
            raise KeyError("oops")
        if name == "strict" and rung < 6:
            raise RequirementError("Too few rows.")
        is_safe = rung <= last_safe + (name in self.lucky and not final)
        return Trial(
            method=name,
            command=name,
            settings=settings,
            accuracy=top - 0.004 * (8 - rung),
            membership_auc=0.5 + rung / 100,
            membership_auc_error=0.005,
            ruled_out=None if is_safe else "too risky",
            seconds=1.6 if final else 1,
        )


def contested(methods, lucky=(), **budget):
    contenders = [Contender(name, name, RUNGS) for name in methods]
    contest = Contest(Bench(methods, lucky), contenders, Tuner(SearchOptions(**budget)))
    contest.run(None)
    return contest, winner(as_points(list(contest.finals.values())))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0.6, 0.88), st.integers(0, 8)), min_size=1, max_size=4))
def test_it_finds_what_trying_everything_would(methods):
    contest, chosen = contested(dict(zip("abcd", methods, strict=False)))
    best = max(top - 0.004 * (8 - last_safe) for top, last_safe in methods)
    assert chosen.accuracy == best
    assert len(contest.heats) < len(RUNGS) * len(methods)


def test_a_method_with_no_promise_gets_one_trial_and_is_still_shown():
    contest, chosen = contested({"poor": (0.6, 8), "good": (0.88, 6), "fair": (0.7, 2)})
    tried = [entry.method for entry in contest.heats]
    assert tried.count("poor") == tried.count("fair") == 1 and tried.count("good") > 3
    assert {entry.method for entry in contest.finals} == {"poor", "good", "fair"}
    assert (chosen.method, chosen.settings["rung"]) == ("good", 6)


def test_a_heat_that_was_within_the_limit_by_luck_does_not_win():
    _, chosen = contested({"a": (0.88, 5)}, lucky=["a"])
    assert chosen.settings["rung"] == 5


def test_the_budget_holds_with_the_finals_in_it():
    methods = {"a": (0.88, 5), "b": (0.87, 7), "c": (0.86, 1)}
    assert 10 < contested(methods, time=14)[0].seconds <= 14 < contested(methods)[0].seconds
    assert len(contested(methods, evaluations=5)[0].heats) == 5


def test_a_method_that_fails_costs_the_others_nothing():
    contest, chosen = contested(dict.fromkeys(["unfit", "broken", "strict"], (0.8, 7)))
    assert contest.skipped == {
        "unfit": "It does not fit.",
        "broken": "It failed with KeyError('oops').",
    }
    assert (chosen.method, chosen.settings["rung"]) == ("strict", 7)
