"""The rows keep what was measured, and invent nothing that was not."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.operators.synthetic.fitting import Rows
from anonopt.operators.synthetic.marginals import Binning, Layout, Measurement
from tests.operators.synthetic.patients import cells, distance, patients, synthesized
from tests.paths import ROOT
from tests.toys import command


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.lists(st.permutations(range(4)), min_size=1, max_size=4))
def test_counts_are_those_of_a_plain_histogram(seed, orders):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 9, 4)
    table = rng.integers(sizes[:, None], size=(4, 60)).astype(np.uint16)
    axes = [Binning(n, np.arange(size) // rng.integers(1, 3)) for n, size in enumerate(sizes)]
    layout = Layout([tuple(axes[n] for n in own[: rng.integers(1, 4)]) for own in orders])
    for marginal, counts in layout.split(layout.count(table)).items():
        plain = np.zeros([axis.size for axis in marginal], int)
        np.add.at(plain, tuple(axis.bins[table[axis.column]] for axis in marginal), 1)
        assert counts.tolist() == plain.ravel().tolist()


def test_a_chain_of_measurements_gives_the_table_of_greatest_entropy():
    """With a-b and b-c measured, that is p(a, b) p(c | b), and d stays apart from all three."""
    a, b, c, d = (Binning(n, range(2)) for n in range(4))
    first, second = np.array([[0.4, 0.1], [0.1, 0.4]]), np.array([[0.15, 0.35], [0.45, 0.05]])
    shares = [np.array(own) for own in ([0.5, 0.5], [0.5, 0.5], [0.6, 0.4], [0.3, 0.7])]
    rows = Rows(shares, 20_000, 20_000, 1, np.random.default_rng(0))
    for marginal, own in (((a, b), first), ((b, c), second), ((d,), shares[3])):
        rows.add(Measurement(marginal, 20_000 * own.ravel(), 5))
    rows.fit([range(4)] * 40)
    found = np.histogramdd(rows.table.T, bins=2)[0] / 20_000
    wanted = np.einsum("ab,bc,d->abcd", first, second / 0.5, shares[3])
    assert np.abs(found - wanted).sum() / 2 < 0.015


@pytest.mark.parametrize("rows", [None, 700, 30_000])
def test_relations_are_kept_and_none_is_invented(rows):
    real, made = patients(), cells(patients(), rows=rows, target="ill")
    assert len(made) == (rows or pytest.approx(4000, abs=60))
    real, made = (own.assign(age=own["age"].astype(int) >= 50) for own in (real, made))
    sampling = len(made) ** -0.5
    assert distance(real[["age", "ill", "ward"]], made[["age", "ill", "ward"]]) < 0.03 + sampling
    assert distance(real, made) < 0.04 + 2 * sampling


def test_the_search_improves_on_its_start_and_the_reported_error_is_a_plain_count():
    real = patients()[["ill", "ward"]]
    result = synthesized(real, 0.5, evaluations=14)
    assert result.search["evaluations"] == 14
    assert result.search["history"][-1]["best"] <= result.search["history"][0]["best"]
    reported = result.measures["marginal_error"]["pairs"]
    assert reported["release"] == pytest.approx(distance(real, result.table))
    assert reported["independent"] > 0.3


def test_the_stored_job_runs_and_can_be_repeated_but_not_applied(tmp_path, capsys):
    sample, table = ROOT / "tests/samples/synthesize-1.toml", tmp_path / "patients.csv"
    patients(1500).to_csv(table, index=False)
    (tmp_path / "job.toml").write_text(sample.read_text())
    assert command("synthesize", tmp_path / "job.toml", "--out", tmp_path / "one") == 0
    assert "Verified: Synthetic rows" in capsys.readouterr().out
    assert command("synthesize", tmp_path / "one/job.toml", "--out", tmp_path / "two") == 0
    one, two = (pd.read_csv(tmp_path / run / "release/table.csv") for run in ("one", "two"))
    assert (list(one), len(one), one["age"].dtype) == (["age", "ill", "town"], 900, np.int64)
    assert not one.equals(two)
    assert command("apply", tmp_path / "one", table, "--out", tmp_path / "three") == 2
    assert "cannot be applied" in capsys.readouterr().err
