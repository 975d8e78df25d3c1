"""The yardstick against plain pandas, closed forms, and generalization's own figures."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.utility.readings import Original
from anonopt.utility.yardstick import Measured, Yardstick

MEMBERS, OTHERS = np.arange(1500), np.arange(1500, 2000)


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    age, job = rng.integers(20, 38, 2000), rng.choice(["cook", "nurse", "poet", "spy"], 2000)
    ill = np.where((age > 29) ^ (job == "spy"), "yes", "no")
    town = rng.choice(["Bern", "Lima", "Oslo"], 2000, p=[0.6, 0.3, 0.1])
    return pd.DataFrame({"age": age, "job": job, "town": town, "ill": ill}).astype(str)


@pytest.fixture(scope="module")
def yardstick(people):
    return Yardstick(people, "ill")


@pytest.mark.parametrize("order", [2, 3])
def test_marginal_error_is_a_plain_count(people, yardstick, order):
    synthetic, real = people[1500:], people[:1500]
    distances = [
        real.value_counts(list(names), normalize=True)
        .sub(synthetic.value_counts(list(names), normalize=True), fill_value=0)
        .abs()
        .sum()
        / 2
        for names in combinations(people, order)
    ]
    found = Measured(yardstick, synthetic, MEMBERS).marginal_error(order)
    assert found == pytest.approx(np.mean(distances))


def test_the_raw_table_is_perfect_and_stars_are_a_blind_guess(people, yardstick):
    raw = Measured(yardstick, people[:1500], MEMBERS, aligned=True)
    assert raw.likeness() == pytest.approx({"pair_error": 0, "marginal_error": 0, "cosine": 1})
    assert raw.score(OTHERS) == (1, 0)
    blind = (people["ill"][1500:] == people["ill"][:1500].mode()[0]).mean()
    assert yardstick.blind_score(MEMBERS, OTHERS) == pytest.approx(blind)
    stars = Measured(yardstick, people[:1500].assign(age="*", job="*", town="*"), MEMBERS, True)
    assert stars.loss() == 1 and stars.discernibility() == 1 and stars.cosine() < 0.05
    assert stars.score(OTHERS)[0] < blind + 0.1


def test_an_empty_release_is_the_worst(people, yardstick):
    empty = Measured(yardstick, people[:0], MEMBERS, aligned=True)
    assert (empty.loss(), empty.cosine(), empty.marginal_error(3)) == (1, 0, 1)
    assert empty.discernibility() == empty.classification() == 1
    assert empty.score(OTHERS)[0] < 0.6


def test_it_agrees_with_a_generalization_s_own_figures(people):
    qi = ["age", "job", "town"]
    result = anonopt.anonymize(
        people, qi, 30, target="ill", objective="loss", evaluations=40, jobs=1
    )
    ours = Measured(Yardstick(people, "ill"), result._release.table, np.arange(2000), True)
    theirs = result.measures
    assert 0 < theirs["loss"] == pytest.approx(ours.loss())
    assert ours.cosine() == pytest.approx(theirs["cosine"])
    assert ours.classification() == pytest.approx(theirs["classification"])
    assert ours.discernibility() * 2000**2 == pytest.approx(theirs["discernibility"])


@pytest.mark.parametrize("spelt", [float, str])
def test_noise_costs_something_by_every_measure(people, yardstick, spelt):
    rng, costs = np.random.default_rng(1), []
    for scale in (0.01, 2, 20):
        age = people["age"][:1500].astype(int) + rng.laplace(0, scale, 1500)
        noisy = Measured(yardstick, people[:1500].assign(age=age.astype(spelt)), MEMBERS, True)
        own = noisy.loss(), -noisy.cosine(), noisy.discernibility(), noisy.classification()
        costs.append([*own, noisy.marginal_error(3), -noisy.score(OTHERS)[0]])
    assert (np.diff(costs, axis=0) > 0).all()


def test_wrong_categories_are_not_taken_for_a_relabelling(people, yardstick):
    swapped = people[:1500].replace({"cook": "spy", "spy": "cook", "Bern": "Oslo", "Oslo": "Bern"})
    assert Measured(yardstick, swapped, MEMBERS, aligned=True).cosine() < 0.6


def test_a_model_of_vectors_is_asked_about_vectors(people, yardstick):
    vectors = pd.DataFrame(
        {"z1": np.where(people["ill"] == "yes", 0.5, -0.5), "ill": people["ill"]}
    )
    measured = Measured(yardstick, vectors[:1500], MEMBERS, aligned=True)
    assert measured.score(OTHERS, vectors[1500:].reset_index(drop=True))[0] == 1
    assert set(measured.likeness().values()) == {None}


def test_a_numeric_target_is_scored_by_r2(people):
    paid = people.assign(pay=(people["age"].astype(int) * 100 + np.arange(2000) % 7).astype(str))
    yardstick = Yardstick(paid, "pay")
    assert yardstick.score_name == "r2" and yardstick.raw_score(MEMBERS, OTHERS) > 0.99
    assert abs(yardstick.blind_score(MEMBERS, OTHERS)) < 0.02


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.sets(st.integers(0, 9), min_size=1), min_size=1, max_size=5))
def test_draws_are_even_over_just_the_values_under_a_label(sets):
    original = Original("x", pd.Series([str(value) for value in range(10)]))
    labels = pd.Series(["{" + "|".join(map(str, own)) + "}" for own in sets]).repeat(2000)
    cells = original.read(labels, {})
    for own, drawn in zip(
        sets, cells.draw(np.random.default_rng(0)).reshape(-1, 2000), strict=True
    ):
        assert set(drawn) == own and np.bincount(drawn).max() < 2000 / len(own) + 120
    for value in range(10):
        held = cells.hold(np.full(len(labels), value))[::2000]
        assert held.tolist() == [value in own for own in sets]
