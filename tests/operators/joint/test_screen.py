"""The cheap estimate of what vectors add to a label."""

import numpy as np
import pytest

from anonopt.operators.joint.screen import ColumnScreen


@pytest.mark.parametrize("seed", range(8))
def test_cells_add_nothing_where_the_class_already_tells_the_value(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(2, size=300)
    screen = ColumnScreen(values, rng.normal(size=(2, 1))[values], values, luck=0.0)
    leak = screen.by_cells(np.zeros(2, dtype=np.intp), rng.integers(4, size=300))
    assert leak == pytest.approx(0, abs=1e-3)
