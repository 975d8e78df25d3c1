"""The three functions and commands, as a user calls them.

Release noise comes from the operating system, so results are checked to six standard errors.
"""

import copy
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.cli import main
from anonopt.commands.registry import read_job
from anonopt.privacy import noise
from anonopt.release import gate
from tests.operators.network.studies import people
from tests.paths import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")

PRIVATE, PUBLIC = people(), people(200, seed=1)
STUDY = {"user": "id", "epsilon": 2, "delta": 1e-6, "evaluations": 12, "jobs": 1}
SUM = STUDY | {"column": "age", "bounds": (0, 100), "rows_per_user": 3}
JOBS = STUDY | {"column": "job", "bins": "cook,nurse,pilot,clerk", "rows_per_user": 3}
MODEL = STUDY | {"target": "ill", "keep_rest": True, "public": PUBLIC}
FLAGS = ["--user", "id", "--epsilon", "2", "--delta", "1e-6", "--evaluations", "6"]


@pytest.fixture(autouse=True)
def quick_noise(monkeypatch):
    monkeypatch.setattr(noise, "has_opendp", lambda: False)


@pytest.fixture
def edges(tmp_path):
    """Each of 100 users knows 90 others."""
    pairs = [(f"u{u}", f"u{(u + step) % 100}") for u in range(100) for step in range(1, 46)]
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(tmp_path / "edges.csv", index=False)
    return tmp_path / "edges.csv"


def document(result):
    return next(iter(result.documents.values()))


def predictions(model, frame):
    columns = pd.get_dummies(frame, columns=["job"], prefix_sep="=")
    return (
        columns[list(model["coefficients"])] @ pd.Series(model["coefficients"])
        > -model["intercept"]
    )


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["network", *map(str, arguments)])
    return stop.value.code


def test_trust_orders_the_error_of_a_sum():
    errors = []
    for options in ({"trust": "central"}, {}, {"topology": "complete"}, {"trust": "local"}):
        estimate = document(anonopt.network_sum(PRIVATE, **SUM | options))
        assert abs(estimate["value"] - PRIVATE["age"].sum()) < 6 * estimate["standard_error"]
        errors.append(estimate["standard_error"])
    assert errors == sorted(errors) and errors[0] < errors[1] < errors[3]


def test_dealt_users_give_the_reference_error():
    table = pd.DataFrame({"x": np.random.default_rng(0).random(10_000)})
    study = {"column": "X", "users": 1000, "bounds": "0,1", "epsilon": 1, "delta": 1e-6}
    for visits, error in ((10, 46.28), (None, 20)):
        result = anonopt.network_sum(table, **study, visits=visits)
        assert document(result)["standard_error"] == pytest.approx(error, rel=1e-3)
    assert any("number of rows" in sentence for sentence in result.guarantee.assumptions)


def test_a_user_counts_for_no_more_than_its_cap_and_gaps_add_nothing():
    table = pd.DataFrame({"id": list("aaaabcd"), "age": [10, 20, 30, 40, 500, None, -3]})
    with pytest.warns(anonopt.AnonoptWarning, match="leaves out 2 of 6"):
        result = anonopt.network_sum(table, **SUM | {"rows_per_user": 2, "epsilon": 1e6})
    assert document(result)["value"] == pytest.approx(2 * 25 + 100, abs=2)


def test_public_rows_tighten_wide_bounds():
    wide = SUM | {"column": "pay", "bounds": (0, 1e6), "evaluations": 80}
    alone, tuned = (
        document(anonopt.network_sum(PRIVATE, **wide, public=p)) for p in (None, PUBLIC)
    )
    assert tuned["standard_error"] < alone["standard_error"] / 100
    assert abs(tuned["value"] - PRIVATE["pay"].sum()) < 7 * tuned["standard_error"]


def test_a_handful_of_public_rows_does_not_overrule_bounds():
    assert document(anonopt.network_sum(PRIVATE, **SUM, public=PUBLIC[:6]))["bounds"] == [0, 100]


def test_a_stray_word_does_not_turn_a_numeric_feature_into_a_category():
    public = PUBLIC.assign(pay=["unknown", *PUBLIC["pay"][1:]])
    with pytest.raises(anonopt.InputError, match="'pay' holds text"):
        anonopt.network_sgd(PRIVATE, **MODEL | {"public": public})


@pytest.mark.system_randomness
def test_the_seed_does_not_reach_the_noise():
    assert len({document(anonopt.network_sum(PRIVATE, **SUM, seed=1))["value"] for _ in "ab"}) == 2


@pytest.mark.parametrize(
    "options", [{}, {"trust": "central"}, {"trust": "local"}, {"topology": "complete"}]
)
def test_a_histogram_is_near_a_plain_count(options):
    result = anonopt.network_histogram(PRIVATE, **JOBS | options)
    estimate = document(result)
    for job, count in PRIVATE["job"].value_counts().items():
        assert abs(estimate["value"][job] - count) < 7 * estimate["standard_error"][job]
    assert ("weaker local figure" in str(result.guarantee)) == ("topology" in options)


def exact_histogram(**options):
    exact = {"trust": "central", "epsilon": 1e6, "rows_per_user": 3}
    counts = document(anonopt.network_histogram(PRIVATE, **STUDY | exact | options))["value"]
    return {label: round(count) for label, count in counts.items()}


def test_every_way_of_giving_bins():
    age = PRIVATE["age"]
    assert exact_histogram(column="age", bins="20,50,79") == {
        "[20, 50)": age.between(20, 49).sum(),
        "[50, 79]": (age >= 50).sum(),
    }
    assert exact_histogram(column="age", bins=2, bounds=(0, 100))["[0, 50)"] == (age < 50).sum()
    assert exact_histogram(column="ill", categories=[1]) == {"1": PRIVATE["ill"].sum()}
    assert exact_histogram(column="job", public=PUBLIC) == PRIVATE["job"].value_counts().to_dict()
    assert sum(exact_histogram(column="age", public=PUBLIC).values()) == len(age)


@pytest.mark.parametrize("public", [None, people(2000, seed=2)], ids=["synthetic", "public"])
def test_more_noise_gives_wider_bins(public):
    options = {"column": "pay", "bounds": (0, 8000), "public": public, "evaluations": 30}
    fine, coarse = (exact_histogram(**options, epsilon=epsilon) for epsilon in (20, 0.1))
    assert 2 <= len(coarse) < len(fine)
    assert all(float(label[1:].split(",")[0]) % 100 == 0 for label in fine)


def test_bins_are_a_cut_of_a_hierarchy_and_never_a_private_value(tmp_path):
    lines = ["cook;home;*", "clerk;home;*", "pilot;rare;*", "diver;rare;*", "spy;rare;*"]
    (tmp_path / "job.csv").write_text("\n".join(lines))
    public = people(3000, seed=3).replace({"job": {"pilot": "nurse"}})
    options = {"column": "job", "hierarchies": tmp_path, "public": public, "evaluations": 30}
    assert set(exact_histogram(**options, epsilon=0.5)) == {"cook", "clerk", "rare"}


@pytest.mark.parametrize(("method", "accountant"), [("walk", "walk"), ("rounds", "ring")])
def test_the_model_predicts_from_the_input_columns(method, accountant):
    result = anonopt.network_sgd(PRIVATE, **MODEL | {"epsilon": 20, "method": method})
    model, fresh = document(result), people(seed=4)
    assert (predictions(model, fresh) == fresh["ill"]).mean() > 0.85
    assert (predictions(model, PRIVATE) == PRIVATE["ill"]).mean() == result.measures["accuracy"]
    assert model["privacy"]["accountant"] == accountant
    assert method == "rounds" or result.measures["published_bound"]["epsilon"] > 0


def test_a_model_without_public_rows_is_scaled_by_bounds():
    options = {"public": None, "keep_rest": False, "keep": "age,pay", "epsilon": 20}
    result = anonopt.network_sgd(PRIVATE, **MODEL | options, bounds="age=0:100,pay=0:6000")
    assert result.measures["accuracy"] > 0.75
    assert document(result)["missing_as"] == {"age": 50, "pay": 3000}


def test_a_warm_start_holds_up_where_the_noise_drowns_the_rows():
    result = anonopt.network_sgd(PRIVATE, **MODEL | {"epsilon": 0.2}, warm_start=True)
    assert result.measures["accuracy"] > 0.85
    assert document(result)["start"] != "zero"


def test_the_positive_class_is_named_by_public_rows_or_by_the_user():
    words = {"ill": {0: "well", 1: "Ill"}}
    options = MODEL | {"public": PUBLIC.replace(words), "epsilon": 20, "positive": "ill"}
    model = document(anonopt.network_sgd(PRIVATE.replace(words), **options))
    assert model["coefficients"]["age"] > 0 > model["coefficients"]["pay"]


def test_tuning_on_private_rows_is_labelled(tmp_path):
    result = anonopt.network_sum(PRIVATE, **SUM | {"bounds": None}, tune_on_private=True)
    assert str(result.guarantee).startswith("ε excludes tuning")
    assert (result.guarantee.kind, result.guarantee.covers) == ("none", ())
    for file in (result.save(tmp_path / "run") / "release").iterdir():
        assert "has the stated ε" not in file.read_text(encoding="utf-8").replace("\\u03b5", "ε")


@pytest.mark.parametrize(
    ("function", "options"),
    [("sum", SUM | {"visits": 8}), ("histogram", JOBS), ("sgd", MODEL | {"visits": 8})],
)
def test_a_walk_on_a_given_graph(function, options, edges):
    result = getattr(anonopt, f"network_{function}")(people(100), **options, topology=edges)
    privacy = document(result)["privacy"]
    assert (privacy["topology"], privacy["users"]) == ("graph", 100)
    assert privacy["accountant"] == ("response" if function == "histogram" else "walk")
    assert privacy["hops"] >= 100


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (anonopt.network_sum, SUM | {"rows_per_user": None}),
        (anonopt.network_sum, SUM | {"topology": "complete", "bounds": None, "public": PUBLIC}),
        (anonopt.network_histogram, JOBS | {"bins": None, "public": PUBLIC, "trust": "local"}),
        (anonopt.network_sgd, MODEL),
    ],
)
def test_only_the_noised_result_depends_on_the_private_rows(function, options, tmp_path):
    odd = pd.DataFrame({"id": "u7", "age": [1e300] * 40, "pay": None, "job": "spy", "ill": 1})
    neighbour = pd.concat([PRIVATE[PRIVATE["id"] != "u7"], odd]).sample(frac=1, random_state=0)
    releases = []
    for name, table in (("one", PRIVATE), ("other", neighbour)):
        release = function(table, **options).save(tmp_path / name) / "release"
        (file,) = release.glob("*.json")
        content = json.loads(file.read_text())
        noised = ["value", "coefficients", "intercept"] + ["standard_error"] * ("bins" in content)
        for key in content.keys() & noised:
            content[key] = list(content[key]) if isinstance(content[key], dict) else None
        releases.append((content, (release / "datasheet.md").read_text().split("## Files")[0]))
    assert releases[0] == releases[1]
    assert "only simulates the network" in releases[0][1]
    assert ("not floating-point safe" in releases[0][1]) == (
        content["privacy"]["accountant"] == "walk"
    )


@pytest.mark.parametrize(
    ("function", "options", "changes"),
    [
        (
            anonopt.network_sum,
            SUM,
            {
                "sigma": 0.99,
                "closing": 0,
                "bounds": (0, 101),
                "accountant": "central",
                "value": None,
            },
        ),
        (anonopt.network_histogram, JOBS, {"gamma": 0.98, "closing": 0, "rows_per_user": 4}),
        (
            anonopt.network_sgd,
            MODEL | {"closing_hops": 30},
            {"sigma": 0.99, "closing": 0, "clip": 1.01, "step_size": 9, "users": 301},
        ),
    ],
)
def test_the_verifier_rejects_a_document_that_does_not_meet_its_epsilon(function, options, changes):
    """A float scales the stated figure; anything else replaces it."""
    result = function(PRIVATE, **options)
    for key, change in changes.items():
        documents = copy.deepcopy(result.documents)
        (content,) = documents.values()
        place = content if key in content else content["privacy"]
        place[key] = place[key] * change if isinstance(change, float) else change
        with pytest.raises(anonopt.VerificationError):
            gate.check(result._release, documents, result._data)


def test_the_command_writes_a_release_and_a_job_that_runs_again(tmp_path):
    PRIVATE.to_csv(tmp_path / "people.csv", index=False, sep=";")
    flags = ["--column", "AGE", "--bounds", "-5,100", "--topology", "Complete", "--colluders", "4"]
    assert command("sum", tmp_path / "people.csv", *FLAGS, *flags, "--out", tmp_path / "a") == 0
    assert command("sum", tmp_path / "a/job.toml", "--out", tmp_path / "b") == 0
    one, other = (
        json.loads((tmp_path / run / "release/estimate.json").read_text()) for run in "ab"
    )
    assert one["privacy"] == other["privacy"]
    assert (one["privacy"]["colluders"], one["bounds"]) == (4, [-5, 100])


@pytest.mark.parametrize(
    ("name", "function", "options"),
    [
        ("sum", anonopt.network_sum, SUM),
        ("histogram", anonopt.network_histogram, JOBS | {"trust": "local"}),
        ("sgd", anonopt.network_sgd, MODEL),
    ],
)
def test_stored_formats_keep_their_keys(name, function, options):
    stored = json.loads((SAMPLES / f"network-{name}-1.json").read_text(encoding="utf-8"))
    result = function(PRIVATE, **options)
    assert stored.keys() <= {"format_version", *document(result)}
    assert stored["privacy"].keys() <= document(result)["privacy"].keys()
    gate.check(result._release, dict.fromkeys(result.documents, stored), result._data)
    assert read_job(SAMPLES / f"network-{name}-1.toml").options.epsilon == 2


SUMMED = "sum --column age --bounds 0,100"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"{SUMMED} --epsilon 0", "epsilon is 0"),
        (f"{SUMMED} --epsilon -1", "epsilon is -1"),
        (f"{SUMMED} --delta 0", "delta is 0"),
        (f"{SUMMED} --delta 1", "delta is 1"),
        (f"{SUMMED} --user ill", "at least three users"),
        (f"{SUMMED} --users 10", "in one way"),
        (f"{SUMMED} --topology ring --colluders 2", "ring cannot withstand colluders"),
        (f"{SUMMED} --colluders 5", "only 5 users"),
        (f"{SUMMED} --topology apart.csv", "disconnected"),
        (f"{SUMMED} --topology short.csv", "no edge reaches the users 'u4'"),
        (f"{SUMMED} --topology star", "neither ring, complete nor"),
        (f"{SUMMED} --hops 50", "hops means nothing"),
        (f"{SUMMED} --public people.csv", "in both the public table and the private"),
        (f"{SUMMED} --public short.csv", "public table cannot be used"),
        ("sum --column age", "Give --bounds"),
        ("sum --column age --bounds 9,1", "lower first"),
        ("sum --column job --bounds 0,1", "must hold numbers"),
        ("sum --column id --bounds 0,1", "both column and user"),
        ("histogram --column job", "needs bins"),
        ("histogram --column age --bins 5", "needs bins"),
        ("histogram --column age --bins 5,3", "rise"),
        ("histogram --column age --bins 0 --bounds 0,9", "from 1 to"),
        ("histogram --column job --bins a,a", "twice"),
        ("sgd --target job --keep age", "not binary"),
        ("sgd --target word --keep age", "--positive"),
        ("histogram --column age --bins 2.5 --bounds 0,9", "whole number"),
        ("sgd --target ill", "needs features"),
        ("sgd --target ill --keep job", "must hold numbers"),
        ("sgd --target ill --keep age --warm-start", "needs --public"),
    ],
)
def test_bad_input_names_its_cause_and_releases_nothing(
    arguments, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    people(5, 8).assign(word=["here", "there"] * 20).to_csv("people.csv", index=False)
    (tmp_path / "apart.csv").write_text("u0,u1\nu1,u2\nu3,u4\n")
    (tmp_path / "short.csv").write_text("u0,u1\nu1,u2\nu2,u3\n")
    task, *flags = arguments.split()
    assert command(task, "people.csv", *FLAGS, *flags, "--out", "run") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_accountants_leave_the_hosts_logging_alone():
    script = """
import logging
from anonopt.privacy.network.study import *
from tests.paths import SAMPLES
from tests.paths import ROOT, SAMPLES
study = Study(1, 1e-6, 50)
walk_account(study, 2, 10), sampled_account(study, 5), blanket_account(study, 1, 2)
assert not logging.root.handlers and logging.root.level == logging.WARNING
assert logging.getLoggerClass() is logging.Logger
"""
    subprocess.run([sys.executable, "-c", script], check=True)
