import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.cli import main
from anonopt.errors import InputError, RequirementError, VerificationError
from anonopt.release import gate
from tests.operators.generalization.plain import random_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
QI = ["a", "b", "c"]
QUICK = {"evaluations": 100, "jobs": 1}


def risk(weights):
    """sdcMicro's, for a row of the class with these weights."""
    f, p = len(weights), len(weights) / sum(weights)
    if p == 1 or f > 2:
        return p / (f - 1 + p)
    q = p / (1 - p)
    return -q * math.log(p) if f == 1 else q + q * q * math.log(p)


def least_loss(frame, trees, name, limit, allowed):
    """Over all levels at k = 2, each without as few of its riskiest classes as it takes."""
    losses = []
    for levels in itertools.product(*(range(len(trees[n][0])) for n in QI)):
        label = {n: {c[0]: c[at] for c in trees[n]} for n, at in zip(QI, levels, strict=True)}
        classes = {}
        for *values, weight in frame[[*QI, "w"]].itertuples(index=False):
            classes.setdefault(tuple(map(dict.get, label.values(), values)), []).append(weight)
        kept = sorted((c for c in classes if len(classes[c]) > 1), key=lambda c: risk(classes[c]))
        total = max if name == "individual_risk" else sum
        while kept and total(risk(classes[c]) for c in kept for _ in classes[c]) > limit:
            kept.pop()
        if len(frame) - sum(len(classes[c]) for c in kept) <= allowed:
            saved = sum(
                sum(classes[c]) * (len(own) - [*own.values()].count(x)) / max(len(own) - 1, 1)
                for c in kept
                for x, own in zip(c, label.values(), strict=True)
            )
            varying = sum(len(own) > 1 for own in label.values())
            losses.append((varying - saved / frame["w"].sum()) / len(QI))
    return min(losses)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from([("individual_risk", 0.02), ("expected_reidentifications", 0.5)]),
)
def test_exact_finds_what_brute_force_does(seed, limit):
    rng = np.random.default_rng(seed)
    frame, trees = random_table(rng, 60)
    frame["w"], trees = rng.uniform(1, 30, 60), {name: trees[name] for name in QI}
    options = {"hierarchies": trees, "recoding": "levels", "search": "exact", "jobs": 1}
    options |= {"sample_weight": "w", "max_risk": dict([limit]), "max_suppression": 0.2}
    found = anonopt.anonymize(frame, QI, 2, **options)
    assert found.measures["loss"] == pytest.approx(least_loss(frame, trees, *limit, 12))


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.gamma(9, 2, 6000).astype(int), "b": rng.poisson(3, 6000)})
    table["c"] = rng.choice([*"pqrstu"], 6000, p=[0.5, 0.2, 0.1, 0.1, 0.05, 0.05])
    return table.assign(row=table.index, home=table.index // 3, ill=table.index % 2)


@pytest.fixture(scope="module")
def survey(people):
    return people[:600].assign(w=np.where(people["c"][:600] == "u", 2, 10))


@pytest.mark.parametrize(
    ("name", "limit", "more"),
    [
        ("individual_risk", 0.03, {"sensitive": "ill", "t_closeness": 0.3}),
        ("individual_risk", 0.03, {"means": "a"}),
        ("expected_reidentifications", 4, {"max_suppression": 0.3}),
        ("household_risk", 0.05, {"max_suppression": 0.3}),
        ("household_reidentifications", 12, {"recoding": "levels"}),
        ("household_reidentifications", 12, {"recoding": "local", "evaluations": 10}),
    ],
)
def test_each_limit_holds_in_the_written_rows(survey, name, limit, more):
    roles = {"sample_weight": "w", "household": "home", "keep": "row"}
    found = anonopt.anonymize(survey, QI, 2, max_risk=f"{name}={limit}", **roles, **QUICK | more)
    table = found.table.astype({"row": int}).set_index("row")[QI].join(survey[["w", "home"]])
    own = table.groupby(QI)["w"].transform(lambda weights: risk(weights.tolist()))
    if name.startswith("household"):
        own = 1 - (1 - own).groupby(table["home"]).transform("prod")
    figure = own.max() if name.endswith("_risk") else own.sum()
    assert 0.1 * limit < figure <= limit and found.measures["risk"][name] == pytest.approx(figure)
    assert found.guarantee.verified and f"is at most {limit}" in found.guarantee.statement
    assert any("k was raised" in w for w in found.warnings) == bool(
        {"means", "evaluations"} & {*more}
    )


@pytest.mark.parametrize("name", ["population_uniques", "expected_matches"])
def test_a_limit_on_unique_rows_holds_in_the_true_population(people, name):
    tree = {own: [[value, value // 2, value // 8, "*"] for value in range(60)] for own in "ab"}
    options = {"population_size": 6000, "keep": "row", "hierarchies": tree, "recoding": "levels"}
    options |= {"min_level": {"c": 0}, "max_level": {"c": 0}, "max_risk": {name: 12}}
    found = anonopt.anonymize(people[:600], QI, 1, search="exact", jobs=1, **options)
    widths = {own: 2 ** [0, 1, 3, 9][found.plan["columns"][own]["level"]] for own in "ab"}
    alike = people.groupby([people["a"] // widths["a"], people["b"] // widths["b"], "c"])["row"]
    uniques = found.table["row"][~found.table.duplicated(QI, keep=False)].astype(int)
    sizes = alike.transform("size")[uniques]
    assert len(uniques) > 24 and found.measures["risk"][name] <= 12
    assert ((sizes == 1) if name == "population_uniques" else 1 / sizes).sum() < 18


@pytest.mark.parametrize(
    "limit", ["individual_risk=0.01", "expected_reidentifications=3", "population_uniques=3"]
)
def test_exact_incomes_do_not_pass_for_safe_because_a_model_fails(limit):
    """By sdcMicro's model the raw table's risk is 0.001 a row, and the others have no fit."""
    table = pd.DataFrame({"pay": np.random.default_rng(0).permutation(10**6)[:200] * 10 + 3})
    options = {"population_size": 2 * 10**6, "max_risk": limit}
    raw = anonopt.audit(table, qi="pay", **options)
    assert raw.sample["individual_risk"] < 0.001 and raw.sample["population_uniques"] is None
    assert raw.passed is False
    found = anonopt.anonymize(table, "pay", 1, **options, **QUICK)
    named = found.table["pay"].str.findall(r"\d+").explode().astype(int)
    assert not named.isin(table["pay"]).any() and found.measures["unique_rows"] <= 3
    assert found.measures["loss"] < 0.2


def test_k_stays_5_and_an_idle_limit_is_named(survey):
    found = anonopt.anonymize(survey, QI, sample_weight="w", max_risk="expected-matches=9", **QUICK)
    assert found.measures["k"] >= 5 and any("give -k 1" in own for own in found.warnings)


def test_the_gate_measures_for_itself(survey):
    options = {"sample_weight": "w", "population_size": 3000, "max_risk": "individual_risk=0.1"}
    found = anonopt.anonymize(survey, QI, 2, **options, **QUICK)
    classes, *others = found._release.claims
    limit = {"individual_risk": 0.99 * found.measures["risk"]["individual_risk"]}
    classes = replace(classes, requirement=replace(classes.requirement, max_risk=limit))
    with pytest.raises(VerificationError, match="should have individual_risk at most"):
        gate.check(replace(found._release, claims=(classes, *others)), found.table, found._data)


def test_the_flags_add_up_and_the_plan_does_not_carry_over(survey, tmp_path, capsys):
    survey.to_csv(tmp_path / "survey.csv", index=False)
    words = ["anonymize", str(tmp_path / "survey.csv"), "--qi", "a,b", "--sample-weight", "w"]
    words += ["--max-risk", "individual_risk=0.01", "--max-risk", "expected_reidentifications=2"]
    with pytest.raises(SystemExit, match="0"):
        main([*words, "--evaluations", "50", "--jobs", "1", "--out", str(tmp_path / "run")])
    assert "is at most 0.01; the expected number" in " ".join(capsys.readouterr().out.split())
    with pytest.raises(InputError, match="cannot carry over"):
        anonopt.apply(tmp_path / "run", survey)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_risk": "risk=0.1"}, InputError, "It takes individual_risk"),
        ({"max_risk": 0.1}, InputError, "individual_risk=0.05"),
        ({"max_risk": "0.1"}, InputError, "individual_risk=0.05"),
        ({"max_risk": "individual_risk=5"}, InputError, "is a chance"),
        ({"max_risk": "household_risk=0.1"}, InputError, "needs household"),
        ({"sample_weight": None}, InputError, "needs sample_weight or population_size"),
        ({"person": "row"}, InputError, "Leave out person"),
        ({"max_risk": "individual_risk=1e-6"}, RequirementError, "max_risk"),
        ({"max_risk": "expected_reidentifications=0"}, RequirementError, "max_risk"),
        ({"max_risk": "individual_risk=1e-6", "recoding": "local"}, RequirementError, "No k"),
    ],
)
def test_what_cannot_be_done_is_refused(survey, options, error, message):
    usual = {"sample_weight": "w", "max_risk": "individual_risk=0.1"}
    with pytest.raises(error, match=message):
        anonopt.anonymize(survey, QI, **usual | QUICK | options)
