import numpy as np
import pandas as pd
import pytest

from anonopt.errors import InputError
from anonopt.reproduce.projection import reproduce


def hospital(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((rows, 28)).round(2)).add_prefix("test ").astype(str)
    table.iloc[::7, 0] = "EMPTY"
    private = {"AGE": rng.integers(20, 90, rows), "GENDER": rng.choice(["M", "F"], rows)}
    return table.assign(
        **private, **{"DURATION OF STAY": rng.integers(1, 9, rows), "MRD No.": range(rows)}
    )


def test_the_papers_adversary_does_worse_than_guessing_and_honest_ones_do_not(tmp_path):
    hospital(1200).to_csv(tmp_path / "hospital.csv", index=False)
    text = reproduce(tmp_path / "out", table=tmp_path / "hospital.csv", quick=True)
    results = pd.read_csv(tmp_path / "out/projection.csv").query("data == 'synthetic'")
    means = results.groupby(["family", "adversary"]).mean(numeric_only=True)
    blind = means["displacement"].xs("random inverse", level=1)[["NRP", "PCA", "BRP", "ASUP-style"]]
    assert list(blind) == pytest.approx([1.41, 1.28, 1.22, 0.51], abs=0.07)
    assert means["displacement"]["NRP", "mean guess"] == pytest.approx(1, abs=0.03)
    assert means["leak"]["NRP", "learned"] > 0.5
    assert "0.799" in text
    assert "Hospital data" in text
    assert len(list((tmp_path / "out").glob("*.png"))) == 2


def test_a_table_that_is_not_the_hospitals_is_refused(tmp_path):
    for table, cause in (
        (hospital(100), "100 patients"),
        (hospital(100).drop(columns="AGE"), "AGE"),
    ):
        table.to_csv(tmp_path / "other.csv", index=False)
        with pytest.raises(InputError, match=cause):
            reproduce(tmp_path / "out", table=tmp_path / "other.csv")
