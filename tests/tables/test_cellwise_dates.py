"""Under differential privacy, one cell's precision must not change the day of another."""

import numpy as np
import pytest

from anonopt.tables.schema import ColumnSchema


@pytest.mark.parametrize("word", ["now", "today"])
@pytest.mark.parametrize("fraction", ["5", "123456789"])
def test_a_word_for_the_present_is_no_date_beside_any_cell(word, fraction):
    column = ColumnSchema(kind="date", date_format="%d.%m.%Y %H:%M:%S.%f")
    days = column.numbers([f"02.01.1970 10:00:00.{fraction}", word])
    np.testing.assert_array_equal(days, [1, np.nan])
