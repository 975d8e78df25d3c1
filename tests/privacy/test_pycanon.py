"""The audit against pycanon's figures, as benchmarks/pycanon_figures.py recorded them."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest

from anonopt.commands.audit import audit
from anonopt.storage.bundled import bundled

CASES = json.loads(Path(__file__).with_name("pycanon_figures.json").read_text())["cases"]


@pytest.fixture(scope="module")
def complete():
    adult = pd.read_csv(bundled("datasets/adult.csv.gz"), dtype=str)
    return adult[(adult != "?").all(axis=1)]


@pytest.fixture(params=CASES, ids=lambda case: "-".join([*case["qi"], case["sensitive"]]))
def case(request, complete):
    peer = request.param
    qi, column = peer["qi"], peer["sensitive"]
    table = complete[[*qi, column]][: peer["rows"]]
    return peer, table, lambda **stated: audit(table, qi=qi, sensitive=[column], **stated)


def test_figures_with_the_same_definition_agree(case):
    peer, _, run = case
    result = run()
    ours = result.sensitive[peer["sensitive"]] | {"k": result.k}
    for name in peer.keys() & {"k", "l", "alpha", "t", "t_ordered", "beta"}:
        assert ours[name] == pytest.approx(peer[name], abs=1e-12), name
    assert math.floor(ours["entropy_l"]) == peer["entropy_l"]


def test_delta_agrees_unless_a_class_lacks_a_value(case):
    peer, table, run = case
    # pycanon skips the values that a class lacks; by the definition they make delta infinite.
    everywhere = peer["l"] == table[peer["sensitive"]].nunique()
    expected = pytest.approx(peer["delta"]) if everywhere else None
    assert run().sensitive[peer["sensitive"]]["delta"] == expected
    assert run(delta_disclosure=peer["delta"] + 1e-6).passed == everywhere


def test_each_model_passes_at_pycanon_s_figure_and_fails_just_past_it(case):
    peer, _, run = case
    kind, t = ("equal", peer["t"]) if "t" in peer else ("ordered", peer["t_ordered"])
    checks = run(
        l_diversity=[peer["l"], peer["l"] + 1]
        + [f"entropy:{l}" for l in (peer["entropy_l"], peer["entropy_l"] + 1)],
        t_closeness=[f"{kind}:{t}", f"{kind}:{t - 1e-6}"],
        beta_likeness=[peer["beta"], peer["beta"] - 1e-6],
        alpha=[peer["alpha"], peer["alpha"] - 1e-6],
    ).checks
    assert [check.passed for check in checks] == [True, False] * 5


def test_enhanced_likeness_is_at_least_as_strict_as_pycanon_s(case):
    peer, _, run = case
    # pycanon does not hold each value to its own -ln p.
    assert not run(beta_likeness=f"enhanced:{peer['enhanced_beta'] - 1e-6}").passed


def test_recursive_diversity_ranks_counts_from_the_commonest(complete):
    # pycanon ranks them from the rarest, and so finds c = 1 where a class is 98% one value.
    (peer,) = (case for case in CASES if case["sensitive"] == "salary-class")
    needed = peer["alpha"] / (1 - peer["alpha"])
    checks = audit(
        complete[: peer["rows"]],
        qi=peer["qi"],
        sensitive="salary-class",
        l_diversity=[f"recursive:{c},2" for c in (peer["c"], needed, needed + 1e-6)],
    ).checks
    assert [check.passed for check in checks] == [False, False, True]
