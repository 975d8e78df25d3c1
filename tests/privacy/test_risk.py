import numpy as np
import pandas as pd
import pytest

from anonopt.privacy.risk import given_away_together, homogeneous_share, risk
from anonopt.tables.schema import UNKNOWN


@pytest.mark.parametrize("person", [None, "id"])
def test_risk_matches_a_plain_count(person):
    cells = np.random.default_rng(0).choice(["a", "b", "", "?", None], (400, 3))
    frame = pd.DataFrame(cells, columns=list("xyz")).assign(id=[str(i % 9) for i in range(400)])
    groups = frame.groupby(list("xyz"), dropna=False)
    sizes = groups["id"].transform("nunique" if person else "size")
    assert risk(frame, list("xyz"), person=person) == pytest.approx(
        {
            "k": sizes.min(),
            "classes": groups.ngroups,
            "unique_rows": (sizes == 1).sum(),
            "highest_risk": (1 / sizes).max(),
            "average_risk": (1 / sizes).mean(),
        }
    )


def test_classes_of_a_wide_table_do_not_collide():
    frame = pd.DataFrame(np.eye(130, dtype=int).astype(str))
    assert risk(frame, list(frame.columns))["unique_rows"] == 130


def test_a_table_of_no_rows():
    empty = pd.DataFrame({"x": [], "ill": []}, dtype=str)
    assert set(risk(empty, ["x"]).values()) == {0}
    assert homogeneous_share(empty, ["x"], "ill") == 0


def test_a_blank_does_not_hide_a_shared_value():
    frame = pd.DataFrame({"x": list("aaabbcc"), "ill": ["flu", "flu", "", "flu", "gout", "", "?"]})
    assert homogeneous_share(frame, ["x"], "ill") == 3 / 7


def test_what_classes_give_away_together_is_a_plain_intersection():
    rng, total = np.random.default_rng(0), 0
    for _ in range(60):
        rows = rng.integers(1, 60)
        who, classes = rng.integers(-1, 15, rows), pd.factorize(rng.integers(10, size=rows))[0]
        cells = np.array(["flu", "FLU", "hiv", "gout", "pox", "", "?", "*"], dtype=object)
        ill = rng.choice(cells, 16)[who]
        ill = pd.Series(np.where(rng.random(rows) < 0.15, rng.choice(cells, rows), ill))
        plain = ill.str.lower().where(~ill.isin(["", "?", "*"]), "")
        possible = [set(plain[classes == own]) - {""} for own in classes]
        expected = sum(
            set.intersection(*(possible[row] for row in own.index)) == set(own)
            for person, own in plain.groupby(who)
            if person >= 0 and own.nunique() == 1
        )
        assert given_away_together(who, classes, ill, UNKNOWN) == expected
        total += expected
    assert total > 30
