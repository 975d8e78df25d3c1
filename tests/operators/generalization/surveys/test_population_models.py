import itertools
import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.cli import main
from anonopt.errors import InputError, RequirementError, VerificationError
from anonopt.operators.generalization.base import Generalization
from anonopt.release import gate
from tests.operators.generalization.plain import random_table

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
QI = ["a", "b", "c"]
QUICK = {"evaluations": 300, "jobs": 1}


def least_loss(sample, people, trees, k, k_map, presence, allowed):
    """Over all levels, from the definitions; None if no plan meets them."""
    (low, high), losses = presence or (0, 1), []
    for levels in itertools.product(*(range(len(trees[name][0])) for name in QI)):
        label = [{c[0]: c[at] for c in trees[name]} for name, at in zip(QI, levels, strict=True)]
        f, fits = (
            Counter(tuple(map(dict.get, label, row)) for row in own[QI].to_numpy())
            for own in (sample, people)
        )
        kept = [c for c in f if f[c] >= k and fits[c] >= k_map and low <= f[c] / fits[c] <= high]
        removed = len(sample) - sum(f[c] for c in kept)
        others = len(people) - sum(fits[c] for c in kept)
        if removed <= min(allowed, high * others + 1e-9) and not (low and others):
            loss = 0
            for place, own in enumerate(label):
                leaves, most = Counter(own.values()), len(own) - 1
                lost = sum(f[c] * (leaves[c[place]] - 1) for c in kept) + removed * most
                loss += lost / max(most, 1) / len(sample) / len(QI)
            losses.append(loss)
    return min(losses, default=None)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 1, 2]),
    st.sampled_from([1, 3, 8]),
    st.sampled_from([None, (0, 0.25), (0, 0.4), (0.1, 0.5)]),
    st.sampled_from([0, 0.2]),
)
def test_exact_finds_what_brute_force_does(seed, k, k_map, presence, share):
    people, trees = random_table(np.random.default_rng(seed), 150)
    sample, trees = people[:30], {name: trees[name] for name in QI}
    options = {"population": people, "k_map": k_map, "delta_presence": presence, "jobs": 1}
    options |= {"hierarchies": trees, "max_suppression": share}
    found = anonopt.anonymize(sample, QI, k, recoding="levels", search="exact", **options)
    best = least_loss(sample, people, trees, k, k_map, presence, 30 * share)
    assert found.measures["loss"] == pytest.approx(best)


@pytest.fixture(scope="module")
def people():
    """Many towns and incomes are rare, and most of those are not in the first 300 rows."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"pay": rng.integers(1000, 90000, 3000), "sex": rng.choice([*"fm"], 3000)})
    table["town"] = [f"town{n}x" for n in np.minimum(rng.zipf(1.6, 3000), 150)]
    table["ill"] = rng.choice(["no", "yes"], 3000)
    return table


def fitting(label, cells, labels):
    """Which cells a label covers. Its unnamed members are those that no label names."""
    if interval := re.fullmatch(r"\[(\d+), (\d+)\]", label):
        return cells.between(*map(int, interval.groups()))
    named = {member for own in labels for member in own.strip("{}").split("|")}
    members, cells = label.strip("{}").split("|"), cells.astype(str)
    return cells.isin(members) | (~cells.isin(named) & ("*" in members))


@pytest.mark.parametrize(
    "options",
    [
        {"k_map": 20},
        {"k_map": 20, "recoding": "levels"},
        {"delta_presence": "0,0.2", "k": 2, "sensitive": "ill", "l_diversity": 2},
        {"delta_presence": "0.05,0.2", "target": "ill", "classifier": "naive-bayes"},
    ],
)
def test_the_written_labels_fit_enough_people_and_name_no_rare_value(people, tmp_path, options):
    qi, sample = ["pay", "sex", "town"], people[:300]
    anonopt.anonymize(sample, qi, population=people, out=tmp_path / "run", **QUICK, **options)
    table = pd.read_csv(tmp_path / "run/release/table.csv", dtype=str)
    rows = table.value_counts(qi)
    covers = {(n, x): fitting(x, people[n], set(table[n])) for n in qi for x in set(table[n])}
    fits = np.array([np.all([covers[x] for x in zip(qi, c, strict=True)], 0) for c in rows.index])
    chances = (rows.to_numpy() / fits.sum(axis=1)) @ fits
    low, high = map(float, options.get("delta_presence", "0,1").split(","))
    assert len(rows) > 5 and fits.sum(axis=1).min() >= options.get("k_map", 1)
    assert low <= chances.min() and chances.max() <= high

    text = "".join(file.read_text() for file in (tmp_path / "run/release").iterdir())
    holders = people["town"].value_counts()
    assert holders[list(set(re.findall(r"town\d+x", text)))].ge(options.get("k_map", 5)).all()
    assert {int(end) % 5 for end in re.findall(r"\d+", " ".join(table["pay"]))} <= {0, 4}


def test_k_is_not_required_unless_it_is_given(people):
    def released(**more):
        return anonopt.anonymize(people[:300], "pay,sex", population=people, **QUICK, **more)

    alone, both, neither = released(k_map=5), released(k_map=5, k=5), released(recoding="levels")
    assert alone.measures["k"] == 1 and alone.measures["risk"]["k_map"] >= 5
    assert repr(alone).startswith("Verified: 5-map.") and "k is 1" in alone.guarantee.statement
    assert both.measures["k"] >= 5 and "5-anonymous" in both.guarantee.statement
    assert neither.measures["k"] >= 5 and neither.measures["risk"]["k_map"] > 20


def test_amounts_are_still_averaged_in_groups_of_5(people):
    options = {"population": people, "k_map": 9, "microaggregate": "pay", **QUICK}
    found = anonopt.anonymize(people[:100], "sex", **options)
    assert found.table["pay"].value_counts().min() >= 5


def test_labels_do_not_close_in_on_the_sample():
    """`30`, or `[30, 32]`, would tell which of the class's people to look among."""
    ages = pd.DataFrame({"age": [30, 32, 41, 42, *np.repeat([30, 31, 32, 33, 40, 41, 42, 43], 5)]})
    found = anonopt.anonymize(ages[:4], "age", population=ages, k_map=22, **QUICK)
    assert set(found.table["age"]) == {"[30, 34]", "[40, 44]"}


def test_suppression_may_not_show_who_was_sampled():
    """Dropping town c would cost least, and then its two people would be the two missing rows."""
    towns = pd.DataFrame({"town": [*"cc", *"ab" * 100]})
    options = {"delta_presence": "0,0.3", "max_suppression": 0.1, "recoding": "levels"}
    tree = {"town": [["a", "a", "*"], ["b", "south", "*"], ["c", "south", "*"]]}
    found = anonopt.anonymize(towns[:42], "town", population=towns, hierarchies=tree, **options)
    assert Counter(found.table["town"]) == {"a": 20, "south": 22}

    exact = towns[2:42]
    with pytest.raises(VerificationError, match="2 of the 2 people who fit no class"):
        gate.check(replace(found._release, table=exact), exact.sort_values("town"), found._data)


@pytest.mark.parametrize("limit", [{"k_map": 40}, {"delta_presence": (0, 0.11)}])
def test_the_gate_counts_for_itself(people, limit):
    found = anonopt.anonymize(people[:300], "pay,sex", population=people, k_map=5, **QUICK)
    classes, *others = found._release.claims
    classes = replace(classes, requirement=replace(classes.requirement, **limit))
    with pytest.raises(VerificationError, match=r"(k-map|δ-presence) fails"):
        gate.check(replace(found._release, claims=(classes, *others)), found.table, found._data)


def test_a_kept_column_that_undoes_the_labels_is_an_alarm(people):
    table = people.assign(age=people["pay"] // 1000, born=2000 - people["pay"] // 1000)
    found = anonopt.anonymize(table[:300], "age", keep="born", population=table, k_map=99, **QUICK)
    assert repr(found).startswith("At risk: Once published, born")
    assert "does not hold once born" in found.guarantee.statement


def test_weights_and_households_go_with_it(people):
    sample = people[:300].assign(w=10, home=np.arange(300) // 2)
    options = {"sample_weight": "w", "household": "home", "delta_presence": "0,0.2"}
    found = anonopt.anonymize(sample, "pay,sex", population=people, **options, **QUICK)
    assert len(found.table) == 300 and found.measures["risk"]["greatest_presence"] <= 0.2


def test_a_job_file_is_resumed_with_the_same_population_alone(people, tmp_path, monkeypatch):
    people[:300].to_csv(tmp_path / "sample.csv", index=False)
    people.rename(columns=str.title).to_csv(tmp_path / "all.csv", sep=";", index=False)
    job = 'table="sample.csv"\nqi="pay,sex"\npopulation="all.csv"\nk_map=9\ndelta_presence=[0,0.3]'
    (tmp_path / "job.toml").write_text(job)
    run, words = tmp_path / "run", ["anonymize", str(tmp_path / "job.toml"), "--evaluations", "99"]
    with monkeypatch.context() as patch, pytest.raises((ZeroDivisionError, SystemExit)):
        patch.setattr(Generalization, "release", lambda *_: 1 / 0)
        main([*words, "--jobs", "1", "--out", str(run)])
    whole = (tmp_path / "all.csv").read_text()
    (tmp_path / "all.csv").write_text(whole + "5;f;x;no\n")
    with pytest.raises(InputError, match=r"all\.csv has changed"):
        anonopt.resume(run)
    (tmp_path / "all.csv").write_text(whole)
    assert anonopt.resume(run).guarantee.statement.startswith("9-map.")
    assert json.loads((run / "result.json").read_text())["measures"]["risk"]["k_map"] >= 9
    with pytest.raises(InputError, match="cannot carry over"):
        anonopt.apply(run, people[300:600])


AGES = pd.DataFrame({"age": [*range(20, 40)] * 3})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"population": None}, InputError, "need the table of the population"),
        ({"population": AGES[:9]}, InputError, "has 9 rows and the table 10"),
        ({"population": AGES[AGES["age"] != 23]}, InputError, r"row 4 \('23'\), whose age"),
        ({"population": AGES.replace(39, "old")}, InputError, "holds 'old'"),
        ({"population": AGES.rename(columns={"age": "x"})}, InputError, "cannot be used"),
        ({"hierarchies": {"age": [[n, "*"] for n in range(30)]}}, InputError, "population.*lacks"),
        ({"recoding": "local"}, InputError, "need the recoding 'cuts' or 'levels'"),
        ({"means": "age"}, InputError, "leave out means"),
        ({"recoding": "clusters", "k_map": None}, InputError, "fit an average"),
        ({"max_membership": 0.6}, InputError, "does not go with"),
        ({"k_map": 61}, RequirementError, "only 60 people"),
        ({"delta_presence": "0,0.1"}, RequirementError, r"is 0\.167"),
        ({"delta_presence": "0.2,1"}, RequirementError, r"is 0\.167"),
        ({"k_map": 4, "max_level": {"age": 0}}, RequirementError, "relax k_map"),
    ],
)
def test_what_cannot_be_done_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        anonopt.anonymize(AGES[:10], "age", **{"population": AGES, "k_map": 2, **QUICK, **options})


def test_the_population_may_spell_its_numbers_in_another_way():
    plain, with_points = (
        anonopt.anonymize(AGES[:10], "age", population=own, k_map=7, **QUICK).table
        for own in (AGES, AGES.astype(str) + ".0")
    )
    pd.testing.assert_frame_equal(plain, with_points)


def test_a_front_takes_no_population():
    with pytest.raises(InputError, match="A front does not take population"):
        anonopt.front(AGES[:10], "age", population=AGES, k_map=2)
