"""The verifier passes a sound release, and catches each kind of breach of it."""

import pandas as pd
import pytest

from anonopt.errors import VerificationError
from anonopt.hierarchy import Hierarchy
from anonopt.privacy.models import Requirement
from anonopt.privacy.options import parse_models
from anonopt.privacy.verifier import verify_generalized
from anonopt.tables import read_written, sort_rows, write_table

JOBS = Hierarchy(
    "job", (("cook", "food", "*"), ("baker", "food", "*"), ("nurse", "care", "*"), ("?", "?", "*"))
)
ORIGINAL = pd.DataFrame(
    {
        "age": ["20", "25", "30", "61", "?", "65", "99"],
        "job": ["cook", "baker", "cook", "nurse", "nurse", "?", "cook"],
        "ill": ["flu", "flu", "gout", "flu", "gout", "", "gout"],
        "id": ["a", "b", "c", "d", "e", "f", "g"],
    }
)
RELEASE = pd.DataFrame(
    {
        "age": ["[20, 30]"] * 3 + ["{[61, 65]|?}"] * 3,
        "job": ["food"] * 3 + ["{nurse|?}"] * 3,
        "ill": ORIGINAL["ill"][:6],
    }
)


def verify(aligned=RELEASE, *, published=None, original=ORIGINAL, k=3, limits=None, **options):
    requirement = Requirement(k, **{"max_suppression": 0.15} | (limits or {}))
    verify_generalized(
        sort_rows(aligned) if published is None else published,
        original=original,
        aligned=aligned,
        requirement=requirement,
        **{"qi": ["age", "job"], "hierarchies": {"job": JOBS}} | options,
    )


def rejected(why):
    return pytest.raises(VerificationError, match=why)


def requiring(**settings):
    return {"models": parse_models(["ill"], **settings)}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_a_sound_release_passes_once_written_and_read_back(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    write_table(sort_rows(RELEASE), path)
    verify(published=read_written(path))
    with rejected("k is 3, not 4: 2 of 2 classes"):
        verify(published=read_written(path), k=4)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda table: table[::-1], "not sorted"),
        (lambda table: table[1:], "5 rows, not 6"),
        (lambda table: table.assign(row=list("123456")), "has the columns"),
        (lambda table: table[["job", "age", "ill"]], "has the columns"),
        (lambda table: table.iloc[[0, 2, 2, 3, 4, 5]], "not those of the release"),
        (lambda table: table.assign(ill=list(table["ill"][::-1])), "not those of the release"),
    ],
)
def test_a_file_that_is_not_the_sorted_release(spoil, why):
    with rejected(why):
        verify(published=spoil(sort_rows(RELEASE)))


@pytest.mark.parametrize("index", [[0, 0, 2, 3, 4, 5], [0, 1, 2, 3, 4, 7], [-7, 1, 2, 3, 4, 5]])
def test_rows_that_are_repeated_or_invented(index):
    with rejected("different row of the input"):
        verify(RELEASE.set_axis(index))


def test_too_much_suppression():
    with rejected("1 of 7 rows are suppressed; the limit is 0"):
        verify(limits={"max_suppression": 0.14})
    with rejected("no rows"):
        verify(RELEASE[:0], limits={"max_suppression": 1})


@pytest.mark.parametrize(
    ("column", "label", "untrue"),
    [
        ("age", "{[61, 65]|?}", "[61, 65]"),
        ("age", "[20, 30]", "[21, 30]"),
        ("age", "[20, 30]", "[20, 29.9]"),
        ("age", "[20, 30]", "20-30"),
        ("job", "food", "care"),
        ("job", "food", "cook"),
        ("job", "{nurse|?}", "{nurse|}"),
    ],
)
def test_an_untrue_label(column, label, untrue):
    with rejected(f"cells of '{column}' do not cover"):
        verify(RELEASE.replace({column: {label: untrue}}))


def test_a_changed_column_needs_an_exemption():
    changed = RELEASE.replace({"ill": {"gout": "*"}})
    with rejected("2 cells of 'ill' were changed, the first in row 3"):
        verify(changed)
    verify(changed, exempt=["ill"])
    with rejected("'extra' is not in the input"):
        verify(RELEASE.assign(extra="x"))


def test_an_exempt_quasi_identifier_still_counts():
    verify(RELEASE.assign(age=["25"] * 3 + ["63"] * 3), exempt=["age"])
    with rejected("k is 1"):
        verify(RELEASE.assign(age=["25"] * 3 + ["63", "63", "64"]), exempt=["age"])


@pytest.mark.parametrize("jobs", [["cook", "cook", ""], ["", "", "?"], ["cook", "cook", None]])
def test_a_missing_value_is_a_class_of_its_own(jobs):
    table = pd.DataFrame({"job": jobs})
    with rejected("k is 1"):
        verify(table, original=table, qi=["job"], k=2)


@pytest.mark.parametrize(
    ("ids", "people"),
    [(["a", "a", "c"], 2), (["", "?", "NA"], 1), (["a", "b", ""], 2), (["a", "b", "d"], 3)],
)
def test_k_counts_people(ids, people):
    original = ORIGINAL.assign(id=[*ids, "d", "e", "f", "g"])
    verify(original=original, person="id", k=people)
    with rejected(f"k is {people}, .* too few people"):
        verify(original=original, person="id", k=people + 1)


def test_average_risk():
    verify(limits={"max_average_risk": 1 / 3})
    with rejected("average risk is 0.333"):
        verify(limits={"max_average_risk": 0.33})
    with rejected("average risk is 0.666"):
        original = ORIGINAL.assign(id=list("aaadefg"))
        verify(original=original, person="id", k=1, limits={"max_average_risk": 0.6})


@pytest.mark.parametrize(
    ("option", "met", "unmet"),
    [
        ("l_diversity", 2, 3),
        ("l_diversity", "entropy:1.88", "entropy:1.9"),
        ("l_diversity", "recursive:2.01,2", "recursive:2,2"),
        ("t_closeness", 1 / 6, 0.09),
        ("beta_likeness", 1 / 3, 0.2),
        ("delta_disclosure", 0.41, 0.2),
        ("alpha", 2 / 3, 0.66),
    ],
)
def test_each_model(option, met, unmet):
    verify(limits=requiring(**{option: met}))
    with rejected("classes fail the requirement of .*ill.* the published table"):
        verify(limits=requiring(**{option: unmet}))


def test_a_class_must_also_be_close_to_the_input():
    # Suppressing a row of gout moved the share of flu from 1/2 to 3/5; the first class has 2/3.
    with rejected("1 of 2 classes .* against the input"):
        verify(limits=requiring(t_closeness=0.11))


def test_a_model_of_an_unpublished_column_does_not_pass():
    with rejected("'ill' is not in the file"):
        verify(RELEASE[["age", "job"]], limits=requiring(l_diversity=2))


def test_merged_rows_count_by_their_weight():
    original = ORIGINAL.assign(n=["5", "4", "1", "3", "3", "4", "2"])
    merged = {"aligned": RELEASE.assign(n=original["n"]), "original": original, "weight": "n"}
    verify(**merged, k=10, limits=requiring(alpha=0.9))
    with rejected("k is 10"):
        verify(**merged, k=11)
    with rejected("above a share"):
        verify(**merged, limits=requiring(alpha=0.89))
    with rejected("2 of 22 rows are suppressed"):
        verify(**merged, limits={"max_suppression": 0.09})
    with rejected("k is 3"):
        verify(**merged, k=4, person="id")
    with rejected("weights"):
        verify(**merged | {"weight": "ill"})
