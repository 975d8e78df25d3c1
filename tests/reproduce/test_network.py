import pandas as pd

from anonopt.reproduce.network import housing, reproduce


def test_the_experiments_tables_share_no_row():
    data = housing()
    assert (len(data.private), len(data.public), len(data.test)) == (16_000, 2000, 2640)
    assert set(data.private.groupby("user").size()) == {8}
    whole = pd.concat([data.private, data.public, data.test])
    assert whole.index.is_unique
    assert whole["east"].sum() == 11_726


def test_reproduce_draws_both_figures_and_meets_the_accuracy_targets(tmp_path):
    text = reproduce(tmp_path, quick=True)
    assert "from 18 users" in text
    assert len(list(tmp_path.glob("*.png"))) == 2
    curves = pd.read_csv(tmp_path / "accuracy-by-hops.csv")
    final = curves.groupby(["epsilon", "trust"])["accuracy"].last()
    assert final[1, "central"] > final[1, "network"] > final[1, "local"]
    assert final[1, "network"] >= 0.92
    assert final[10, "network"] >= 0.955
