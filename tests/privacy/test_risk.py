import numpy as np
import pandas as pd
import pytest

from anonopt.privacy.risk import homogeneous_share, risk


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
