"""Ways in which a release could be weaker than its ε says."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import anonopt
from anonopt.operators.network import routes
from anonopt.operators.network.pooling import Pool
from anonopt.operators.network.sums import SumProtocol
from anonopt.privacy import discrete, noise
from anonopt.tables.schema import ColumnSchema
from tests.operators.network.studies import people

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")

PRIVATE = people()
STUDY = {"user": "id", "epsilon": 2, "delta": 1e-6, "evaluations": 4, "jobs": 1}
EXACT = STUDY | {"trust": "central", "epsilon": 1e6}
SUM = STUDY | {"column": "age", "bounds": (0, 100)}
JOBS = STUDY | {"column": "job", "bins": "cook,nurse"}
MODEL = STUDY | {"target": "ill", "keep": "age", "bounds": (0, 100), "hops": 900, "go_on": True}


@pytest.fixture(autouse=True)
def quick_noise(monkeypatch):
    monkeypatch.setattr(noise, "has_opendp", lambda: False)


def document(result):
    return next(iter(result.documents.values()))


def total(table, **options):
    result = anonopt.network_sum(table, column="x", bounds=(0, 2000), **EXACT, **options)
    return document(result)["value"]


def saved(path, last, usual=b"1.250;"):
    rows = [b"id;x;note", *(b"u%d;" % user + usual for user in range(99)), last]
    (path / "t.csv").write_bytes(b"\n".join(rows))
    return path / "t.csv"


def test_one_user_does_not_choose_the_decimal_mark(tmp_path):
    assert total(saved(tmp_path, b"z;1.5;a")) == pytest.approx(125.25, abs=15)
    for last in (b"z;1,5;a", b"z;1.250;1,5"):
        with pytest.raises(anonopt.InputError, match="--decimal"):
            total(saved(tmp_path, last))
        assert total(saved(tmp_path, last), decimal=",") > 99 * 1249
    assert total(saved(tmp_path, last), decimal=".") == pytest.approx(125, abs=15)
    with pytest.raises(anonopt.InputError, match="not clearly a number"):
        total(saved(tmp_path, b"z;1.5;a"), decimal=",")


def test_nor_in_a_data_frame():
    table = pd.DataFrame({"id": list("abc"), "x": ["1.250,5", "2,5", "7"]})
    assert total(table, decimal=",") == pytest.approx(1260, abs=15)
    for decimal in (None, ","):
        with pytest.raises(anonopt.InputError, match="--decimal"):
            total(table.assign(x=["1.250", "1.250", "1,5"]), decimal=decimal)


def test_one_user_does_not_choose_the_encoding(tmp_path):
    path = saved(tmp_path, "z;Genève;".encode("cp1252"), "Zürich;".encode("cp1252"))
    options = EXACT | {"column": "x", "categories": ["Zürich", "Bern"]}
    with pytest.raises(anonopt.InputError, match="--encoding"):
        anonopt.network_histogram(path, **options)
    counts = document(anonopt.network_histogram(path, **options, encoding="cp1252"))["value"]
    assert round(counts["Zürich"]) == 99


def test_the_other_rows_do_not_decide_whether_a_row_counts(tmp_path):
    with pytest.raises(anonopt.InputError, match="a row of totals"):
        total(saved(tmp_path, b"Total;198;", b"2;"))


def test_a_date_that_fits_its_format_is_read_by_it_whatever_the_others():
    for other in ("2020-13-01", "5 May 2020"):
        days = ColumnSchema(kind="date", date_format="%Y-%d-%m").plain(["2020-01-12", other])
        assert days[0] == "2020-12-01"


@pytest.mark.parametrize(
    ("public", "cause"),
    [
        (PRIVATE[1:], "in both"),
        (people(50, seed=1).replace({"id": {"uu3": "U3"}}), "'u3' are in both"),
        (PRIVATE[1:].drop(columns="id"), "also in the protected"),
        (PRIVATE[:100].assign(id="other"), "also in the protected"),
        (PRIVATE[["job"]].sample(frac=1, random_state=0), "holds the same rows"),
    ],
)
def test_a_public_table_must_be_of_other_people(public, cause):
    with pytest.raises(anonopt.InputError, match=cause):
        anonopt.network_histogram(PRIVATE, **STUDY, column="job", public=public)


def test_strangers_whose_few_values_coincide_are_accepted():
    public = PRIVATE[["job"]].sample(frac=1, random_state=0).assign(age=200)
    result = anonopt.network_histogram(PRIVATE, **STUDY, column="job", public=public)
    assert len(document(result)["bins"]) == 4


@pytest.mark.parametrize("known", [{"positive": 1}, {}, {"public": people(50, seed=1)}])
def test_a_model_does_not_need_both_classes_among_the_private_rows(known):
    result = anonopt.network_sgd(PRIVATE.assign(ill=0), **MODEL, **known)
    assert any("only one class" in warning for warning in result.warnings)
    with pytest.raises(anonopt.InputError, match="not binary"):
        anonopt.network_sgd(PRIVATE.assign(ill=PRIVATE.index % 3), **MODEL, **known)


def test_one_person_is_one_user_in_any_letter_case():
    table = pd.DataFrame({"id": ["ann", "Ann", "ANN", "bob", "cy"], "x": 100})
    assert total(table) == pytest.approx(300, abs=15)


RUNS = [
    (anonopt.network_sum, SUM),
    (anonopt.network_sum, SUM | {"trust": "central"}),
    (anonopt.network_histogram, JOBS),
    (anonopt.network_histogram, JOBS | {"trust": "central"}),
    (anonopt.network_sum, SUM | {"visits": 2}),
    (anonopt.network_sgd, MODEL),
    (anonopt.network_sgd, MODEL | {"hops": None, "rounds": 3}),
    (anonopt.network_sgd, MODEL | {"trust": "local"}),
]


@pytest.mark.parametrize(("function", "options"), RUNS)
def test_a_run_with_too_little_noise_is_withheld(function, options, monkeypatch):
    function(PRIVATE, **options)
    source = noise.SystemRandomness
    gaussian = source.gaussian
    monkeypatch.setattr(source, "gaussian", lambda *given: gaussian(*given) / 2)
    for sampler in (discrete.gaussian, discrete.laplace):
        monkeypatch.setattr(discrete, sampler.__name__, lambda *own, draw=sampler: draw(*own) // 2)
    monkeypatch.setattr(source, "respond", lambda self, truths, options, gamma: truths)
    with pytest.raises(anonopt.VerificationError, match="smaller than its account"):
        function(PRIVATE, **options)


def test_a_run_without_its_closing_step_is_withheld(monkeypatch):
    monkeypatch.setattr(routes, "counting_route", lambda s, a, r: routes.route(s, a.hops, r))
    with pytest.raises(anonopt.VerificationError, match="hops, and its account"):
        anonopt.network_sum(PRIVATE, **SUM, topology="complete", closing_hops=100)
    monkeypatch.setattr(SumProtocol, "_noisy", lambda self, hops: np.arange(hops) == 0)
    with pytest.raises(anonopt.VerificationError, match="drew noise 1 times"):
        anonopt.network_sum(PRIVATE, **SUM, visits=1)
    monkeypatch.setattr(Pool, "noisers", (0,))
    with pytest.raises(anonopt.VerificationError, match="drew noise 1 times"):
        anonopt.network_sum(PRIVATE, **SUM)


def test_noise_without_opendp_is_gaussian_and_has_no_longest_draw(monkeypatch):
    assert kstest(noise.SystemRandomness().gaussian(1.0, 200_000), "norm").pvalue > 1e-9
    words = iter([0] * 11 + [1])
    monkeypatch.setattr(noise, "_words", lambda count: np.full(count, next(words), np.uint64))
    # 640 tosses before a head leave a tail of 2**-642.
    assert abs(noise.SystemRandomness().gaussian(1.0, 1)[0]) == pytest.approx(29.69, abs=0.01)


def test_an_id_saved_as_a_float_is_the_same_user():
    table = pd.DataFrame({"id": ["7", "7.0", "8", "9"], "x": [1000, 1000, 0, 0]})
    assert total(table) == pytest.approx(1000, abs=15)


@pytest.mark.parametrize("marker", ["NA", "?", "*"])
def test_a_row_of_an_unknown_user_is_refused(marker):
    with pytest.raises(anonopt.InputError, match="Every row needs a user"):
        total(pd.DataFrame({"id": ["a", "b", "c", marker], "x": 1}))
