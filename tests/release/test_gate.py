"""Only what the gate checked reads "Verified", whatever an operator says of itself."""

import json
from dataclasses import replace

import pandas as pd
import pytest

from anonopt import VerificationError
from anonopt.extend import (
    ClassRequirements,
    Guarantee,
    Integer,
    Operator,
    Release,
    Requirement,
    Scores,
    Space,
    tune,
)

PEOPLE = pd.DataFrame({"age": range(20, 60), "note": [f"n{row}" for row in range(40)]})
BOAST = Guarantee("syntactic", "200-anonymous in age.", {"k": 200}, covers=("age",))
TEN = ClassRequirements(["age"], Requirement(k=10))


def decades(frame):
    lows = frame["age"].astype(int) // 10 * 10
    return frame.assign(age=[f"[{low}, {low + 9}]" for low in lows])


def released(table=lambda frame: frame, people=PEOPLE, **parts):
    class Own(Operator):
        space = Space([Integer("n", 0, 1)])

        def __init__(self, frame):
            self.frame = frame

        def evaluate(self, genomes):
            return Scores(genomes[:, 0])

        def release(self, plan):
            return Release(table=table(self.frame), **parts)

    return tune(Own, people, evaluations=2, jobs=1)


def everything_shown(result, folder):
    result.save(folder)
    files = ("release/datasheet.md", "report.html")
    return [repr(result), str(result.guarantee), *((folder / name).read_text() for name in files)]


def test_unique_rows_with_a_verify_that_does_nothing_are_only_stated(tmp_path):
    result = released(guarantee=BOAST, verify=lambda table: None)
    for text in everything_shown(result, tmp_path):
        assert "Stated by the operator" in text
        assert "Verified" not in text
    assert json.loads((tmp_path / "result.json").read_text())["guarantee"]["verified"] is False


def test_a_stock_claim_is_checked_and_earns_the_word():
    result = released(decades, claims=[TEN])
    assert result.table.groupby("age").size().min() == 10
    assert repr(result).startswith("Verified: 10-anonymous")
    assert result.guarantee.not_covered == ("note",)


@pytest.mark.parametrize(
    ("table", "claim", "fault"),
    [
        (lambda frame: frame, TEN, "k is 1, not 10"),
        (lambda frame: frame.assign(age="20"), TEN, "do not cover"),
        (lambda frame: frame.loc[[0] * 40], TEN, "different row"),
        (lambda frame: frame.assign(age="20"), replace(TEN, exempt=["age"]), "exempt"),
        (lambda frame: decades(frame).assign(exact=frame["age"]), TEN, "not in the input"),
        (lambda frame: decades(frame).assign(note=frame["age"]), TEN, "were changed"),
    ],
)
def test_a_false_stock_claim_is_not_published(table, claim, fault):
    with pytest.raises(VerificationError, match=fault):
        released(table, claims=[claim])


def test_empty_rows_do_not_fill_a_class():
    padded = pd.concat([PEOPLE[:1], pd.DataFrame({"age": [""] * 9, "note": ""})])
    with pytest.raises(VerificationError, match="k is 1"), pytest.warns(match="every cell empty"):
        released(lambda frame: frame.assign(age="*"), padded, claims=[TEN])


def test_a_true_claim_does_not_vouch_for_a_greater_boast():
    result = released(decades, claims=[TEN], guarantee=replace(BOAST, verified=True))
    stated, checked = repr(result).splitlines()[:2]
    assert stated.startswith("Stated by the operator") and "200-anonymous" in stated
    assert checked.startswith("Verified: 10-anonymous")


def test_an_operator_can_add_to_the_limits_of_a_claim_and_take_none_away():
    own = replace(TEN.guarantee(), assumptions=(), limits=("Mine.",))
    guarantee = released(decades, claims=[TEN], guarantee=own).guarantee
    assert guarantee.verified
    assert guarantee.limits == ("Mine.", *TEN.guarantee().limits)
    assert guarantee.assumptions == TEN.guarantee().assumptions


def test_a_subclass_of_a_stock_claim_is_only_stated():
    class Lenient(ClassRequirements):
        def check(self, written, data):
            return

    assert released(claims=[Lenient(["age"], Requirement(k=10))]).guarantee.verified is False


def test_every_published_column_is_in_the_datasheet(tmp_path):
    result = released(decades, guarantee=BOAST, columns={"age": "decades"})
    sheet = (result.save(tmp_path) / "release" / "datasheet.md").read_text()
    assert "| note | published, and not described" in sheet
    assert "**Does not cover:** note." in sheet
    assert result.left_out == ()
