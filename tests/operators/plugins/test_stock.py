"""The stock objectives and `target=`, through `extend.tune`."""

import json

import numpy as np
import pytest

from anonopt import InputError, VerificationError
from anonopt.extend import (
    Choice,
    ClassRequirements,
    Grid,
    Guarantee,
    LaplaceNoise,
    Operator,
    Release,
    Requirement,
    Scores,
    Space,
    TableOperator,
    tune,
)
from tests.toys import people


class HideOne(TableOperator):
    """Hides pay, which tells who is rich, or nothing but age, which does not."""

    def __init__(self, frame):
        self.space, self.seen = Space([Choice("hidden", (("pay",), ("age",), ("age", "pay")))]), []

    def simulate(self, genes, rows, rng):
        return rows[["age", "pay", "rich"]].assign(**dict.fromkeys(genes["hidden"], "*"))

    def publish(self, genes, rows):
        claim = ClassRequirements(["age", "pay"], Requirement(k=1))
        return Release(table=self.simulate(genes, rows, None), claims=[claim], plan=genes)


@pytest.mark.parametrize(
    "objective", ["loss", "discernibility", "classification", "cosine", "marginals", "accuracy"]
)
def test_each_objective_keeps_what_it_can(objective):
    result = tune(HideOne, people(), target="rich", objective=objective, jobs=1)
    assert len(result.plan["hidden"]) == 1
    if objective in ("accuracy", "classification"):
        assert result.plan["hidden"] == ["age"]
        assert result.measures["prediction"]["release"]["accuracy"] > 0.8


def test_the_search_is_not_shown_the_test_rows():
    seen = set()

    class Watching(HideOne):
        def simulate(self, genes, rows, rng):
            if hasattr(self, "_judge") and rng is not None:
                seen.update(rows["id"])
            return super().simulate(genes, rows, rng)

    result = tune(Watching, people().assign(id=range(400)), target="rich", jobs=1)
    assert 0 < len(seen) <= 400 - result.measures["prediction"]["test_rows"]


class Copies(HideOne):
    """Its "made-up" rows are the real ones, so a model that saw the test rows would show it."""

    artificial = True

    def publish(self, genes, rows):
        return Release(table=rows[["age", "pay", "rich"]])


def test_made_up_rows_get_no_credit_for_the_test_rows():
    random = people().assign(rich=np.random.default_rng(0).choice(["yes", "no"], 400))
    options = {"target": "rich", "classifier": "DecisionTreeClassifier", "jobs": 1}
    measures = tune(Copies, random, objective="marginals", **options).measures
    assert measures["prediction"]["release"]["accuracy"] < 0.7 and measures["cosine"] is None
    with pytest.raises(InputError, match="Made-up rows have no cosine"):
        tune(Copies, random, objective="cosine", **options)


class Noisy(Operator):
    def __init__(self, frame):
        self.rows, self.space = frame[["pay", "rich"]], Space([Choice("step", (10, 20))])

    def evaluate(self, genomes):
        return Scores(genomes[:, 0])

    def release(self, plan):
        noise = LaplaceNoise(self.rows, {"pay": Grid(0, 10, 10)}, 20)
        return Release(table=noise.table, claims=[noise])


def test_an_operator_with_its_own_score_gets_accuracy_but_no_objective():
    result = tune(Noisy, people(), target="rich", spends_epsilon=True)
    assert result.measures["prediction"]["release"]["accuracy"] > 0.75
    for refused in ({"objective": "loss"}, {"public": people(50)}):
        with pytest.raises(InputError, match="scores its own plans"):
            tune(Noisy, people(), spends_epsilon=True, **refused)
    with pytest.raises(InputError, match="does not publish the target"):
        tune(Noisy, people(), target="job", spends_epsilon=True)


def test_tuning_is_unpaid_unless_the_operator_says_that_it_reads_no_rows():
    class Blind(Noisy):
        tunes_on_private = False

    class Stating(Noisy):
        def release(self, plan):
            return Release(Guarantee("differential", "ε = 1."), table=self.rows)

    tuned = tune(Noisy, people(), spends_epsilon=True).guarantee
    assert tuned.kind == "none" and "not paid for" in tuned.statement
    assert "not paid for" in tune(Stating, people()).guarantee.statement
    assert tune(Blind, people(), spends_epsilon=True).guarantee.kind == "differential"
    Stating.tunes_on_private = False
    assert "guessed from its private rows" in tune(Stating, people()).guarantee.statement
    assert "not paid" not in tune(Stating, people(), spends_epsilon=True).guarantee.statement
    with pytest.raises(VerificationError, match="spends a privacy budget"):
        tune(Blind, people())


@pytest.mark.parametrize(("steps", "kind"), [((4,), "differential"), ((4, 8), "none")])
def test_a_choice_by_the_stock_objectives_is_unpaid_whatever_the_operator_says(steps, kind):
    class Rounding(TableOperator):
        tunes_on_private = False

        def __init__(self, frame):
            self.space = Space([Choice("age", [Grid(0, 100 / own, own) for own in steps])])

        def simulate(self, genes, rows, rng):
            return LaplaceNoise.simulate(rows[["age"]], genes, 1, rng)

        def publish(self, genes, rows):
            noise = LaplaceNoise(rows[["age"]], genes, 1)
            return Release(table=noise.table, claims=[noise])

    assert tune(Rounding, people(), spends_epsilon=True, jobs=1).guarantee.kind == kind


@pytest.mark.parametrize("declared", [True, False])
def test_the_size_of_the_input_is_not_published_beside_an_operators_own_epsilon(tmp_path, declared):
    class Sampling(Noisy):
        def release(self, plan):
            return Release(Guarantee("differential", "ε = 1."), table=self.rows[:123])

    result = tune(Sampling, people(), spends_epsilon=declared)
    release = result.save(tmp_path / "run") / "release"
    package = json.loads((release / "datapackage.json").read_text())
    assert package["rowsRemoved"] is None and "tuned on private rows" in result.plan["unpaid"]
    assert not any("kind" in field for field in package["resources"][0]["schema"]["fields"])
    assert "123 rows are published. How many" in (release / "datasheet.md").read_text()
