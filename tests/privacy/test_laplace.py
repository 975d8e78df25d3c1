"""The stock Laplace claim: its noise has the stated size, and its check can fail."""

import math

import numpy as np
import pandas as pd
import pytest

from anonopt import InputError, VerificationError
from anonopt.extend import Dataset, Grid, LaplaceNoise, Release
from anonopt.release import gate
from anonopt.tables import sort_rows

ROWS = 6000


@pytest.mark.parametrize("simulated", [False, True])
def test_each_column_has_the_distribution_that_its_share_of_epsilon_allows(simulated):
    rows = pd.DataFrame({"a": ["-50"] * ROWS, "b": ["1e9"] * ROWS})
    grids = {"a": Grid(0, 0.1, 3, share=3), "b": Grid(0, 1, 1)}
    rng = np.random.default_rng(0)
    table = (
        LaplaceNoise.simulate(rows, grids, 2, rng)
        if simulated
        else LaplaceNoise(rows, grids, 2).table
    )
    q = math.exp(-1.5 / 3)
    wanted = {"0": 1, "0.1": q * (1 - q), "0.2": q**2 * (1 - q), "0.3": q**3}
    found = table["a"].value_counts(normalize=True).to_dict()
    assert found == pytest.approx({key: own / (1 + q) for key, own in wanted.items()}, abs=0.035)
    # One step is randomized response, whose odds are e to the column's ε.
    assert (table["b"] == "1").mean() == pytest.approx(1 / (1 + math.exp(-0.5)), abs=0.035)


def test_a_cell_is_read_alone():
    cells = pd.Series(["7", "", "many", "1e999", "-1e999", "3.2"])
    assert Grid(0, 2, 10).places(cells).tolist() == [4, 5, 5, 10, 0, 2]
    assert Grid(0, 2, 10).places(cells[1:3]).tolist() == [5, 5]


@pytest.mark.parametrize(
    "tamper",
    [
        lambda table, rows: rows,
        lambda table, rows: table[rows["pay"].astype(int) < 50],
        lambda table, rows: table.assign(job=rows["pay"]),
        lambda table, rows: table.assign(hint=rows["pay"]),
    ],
    ids=["no noise", "rows chosen by value", "a changed column", "a new column"],
)
def test_the_gate_passes_the_draws_and_nothing_else(tamper):
    rows = pd.DataFrame({"pay": [str(pay) for pay in range(100)], "job": "cook"})
    noise, data = LaplaceNoise(rows, {"pay": Grid(0, 1, 100)}, 1), Dataset(rows, under_epsilon=True)

    def check(table, claim=noise):
        gate.check(Release(table=table, claims=[claim]), gate.as_written(sort_rows(table)), data)

    check(noise.table)
    with pytest.raises(VerificationError):
        check(tamper(noise.table, rows))
    mixed = LaplaceNoise(rows.assign(pay=rows["pay"][0]), {"pay": Grid(0, 1, 100)}, 1)
    with pytest.raises(VerificationError, match="other values"):
        check(mixed.table, mixed)


@pytest.mark.parametrize(
    "grid", [(0, 0, 1), (0, 1, 0), (0, 1, 1.5), (math.nan, 1, 1), (0, 1, 1, 0)]
)
def test_an_unsound_grid_is_refused(grid):
    with pytest.raises(InputError):
        Grid(*grid)
